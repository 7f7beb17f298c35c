//! What ptxas folds into accesses: constants added to an address, and neighbouring accesses.

use rustc_hash::FxHashMap;

use crate::engine::sample::Merged;
use crate::program::{Op, Program, RowId, Strength, Window, WordOp};

/// The most additions that are followed back from an address.
const LONGEST_SUM: usize = 4;

/// The 32-bit registers that only ever hold another plus a constant.
pub(super) fn sums(program: &Program) -> FxHashMap<RowId, (RowId, u32)> {
    let constants: FxHashMap<_, _> = program.constants.iter().copied().collect();
    let mut writes = vec![0_u32; program.rows as usize];
    program.notes.iter().flat_map(|note| &note.writes).for_each(|&row| writes[row as usize] += 1);
    let sum = |op: &Op| match *op {
        Op::Word(WordOp::Add, result, [from, added, _]) if writes[result as usize] == 1 => {
            Some((result, (from, *constants.get(&added)?)))
        }
        _ => None,
    };
    program.code.iter().filter_map(|instruction| sum(&instruction.op)).collect()
}

/// The accesses to shared memory that ptxas joins: neighbours that share a base, in straight code.
pub(super) fn merges(program: &Program) -> Vec<Option<Merged>> {
    let sums = sums(program);
    let mut merged = vec![None; program.code.len()];
    let mut open = FxHashMap::<_, Vec<(u64, usize)>>::default();
    for (pc, instruction) in program.code.iter().enumerate() {
        match &instruction.op {
            Op::Load(it) | Op::Store(it)
                if it.address.window == Window::Shared
                    && it.ordering.strength == Strength::Plain
                    && it.bytes() < 16 =>
            {
                let (mut base, mut offset) = (it.address.base.low, it.address.offset);
                for _ in 0..LONGEST_SUM {
                    let Some(&(from, added)) = sums.get(&base) else { break };
                    (base, offset) =
                        (from, offset.wrapping_add(added.into()) & u64::from(u32::MAX));
                }
                let key = (
                    base,
                    it.bytes(),
                    matches!(instruction.op, Op::Load(_)),
                    instruction.guard.predicate,
                );
                open.entry(key).or_default().push((offset, pc));
            }
            Op::Control(_) | Op::Collective(_) | Op::Fence(_) => {
                for ((_, size, ..), mut accesses) in open.drain() {
                    accesses.sort_unstable();
                    for width in [8, 16].into_iter().filter(|&width| width > size) {
                        let groups = accesses
                            .chunk_by(|a, b| a.0 / u64::from(width) == b.0 / u64::from(width));
                        for group in groups.filter(|it| {
                            it.chunk_by(|a, b| a.0 == b.0).count() as u32 * size == width
                        }) {
                            for &(offset, pc) in group {
                                merged[pc] = Some(Merged { width, offset: offset as u32 % width });
                            }
                        }
                    }
                }
            }
            _ => {}
        }
    }
    merged
}
