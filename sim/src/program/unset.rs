//! Which registers a kernel may read before it has set them.

use super::flow::Register;
use super::order::successors;
use super::{Condition, Program};

/// A function with more words than this in the sets of all its blocks is not examined.
const MOST_WORDS: usize = 1 << 22;

impl Program {
    /// The registers that some path reads before any instruction writes them.
    pub fn find_unset(&self) -> Vec<Register> {
        let mut is_variable = vec![true; (self.rows + self.predicates) as usize];
        let fixed = self.constants.iter().map(|it| it.0).chain(self.specials.iter().map(|it| it.0));
        let reserved = self.rows..self.rows + Condition::RESERVED;
        fixed.chain(reserved).for_each(|register| is_variable[register as usize] = false);
        let starts = self.functions.iter().filter_map(|function| function.start);
        let ends = starts.clone().skip(1).chain([self.code.len()]);
        let live = starts.zip(ends).flat_map(|(start, end)| self.live_at_entry(start, end));
        live.filter(|&register| is_variable[register as usize]).collect()
    }

    /// Liveness, over the runs of instructions that are entered only at their start.
    fn live_at_entry(&self, start: usize, end: usize) -> Vec<Register> {
        let next =
            |pc: usize| successors(&self.code[pc], pc, 0).into_iter().filter(move |&it| it < end);
        let jumps = (start..end).filter(|&pc| !next(pc).eq([pc + 1]));
        let mut heads: Vec<_> =
            jumps.flat_map(|pc| next(pc).chain([pc + 1])).chain([start, end]).collect();
        heads.sort_unstable();
        heads.dedup();
        let words = ((self.rows + self.predicates) as usize).div_ceil(64);
        if heads.len() * words > MOST_WORDS {
            return Vec::new();
        }
        let (mut sets, mut has_grown) = (vec![vec![0_u64; words]; heads.len()], true);
        while std::mem::take(&mut has_grown) {
            for (block, ends) in heads.windows(2).enumerate().rev() {
                let mut live = vec![0; words];
                for after in next(ends[1] - 1).map(|pc| &sets[heads.partition_point(|&it| it < pc)])
                {
                    live.iter_mut().zip(after).for_each(|(own, theirs)| *own |= theirs);
                }
                for (instruction, note) in
                    self.code[ends[0]..ends[1]].iter().zip(&self.notes[ends[0]..ends[1]]).rev()
                {
                    if instruction.guard == Condition::TRUE {
                        self.outputs(note)
                            .for_each(|it| live[it as usize / 64] &= !(1 << (it % 64)));
                    }
                    self.inputs(note).for_each(|it| live[it as usize / 64] |= 1 << (it % 64));
                }
                has_grown |= live != sets[block];
                sets[block] = live;
            }
        }
        (0..self.rows + self.predicates)
            .filter(|&it| sets[0][it as usize / 64] >> (it % 64) & 1 == 1)
            .collect()
    }
}
