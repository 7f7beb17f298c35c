//! What can be said of a program's values and paths without running it.

use std::collections::{HashMap, HashSet};

use super::order::successors;
use super::{
    Address, Collective, Control, Note, Op, Program, Special, Strength, Value, Window, rows,
};
use crate::memory::address;

/// A row or a predicate, numbered together: the predicates come after the rows.
pub(crate) type Register = u32;

impl Program {
    fn registers<'n>(
        &self,
        rows: &'n [u32],
        predicates: &'n [u32],
    ) -> impl Iterator<Item = Register> + Clone + use<'n> {
        let first_predicate = self.rows;
        let rows = rows.iter().copied().filter(|&row| row >= rows::RESERVED);
        rows.chain(predicates.iter().map(move |predicate| first_predicate + predicate))
    }

    pub fn inputs<'n>(&self, note: &'n Note) -> impl Iterator<Item = Register> + Clone + use<'n> {
        self.registers(&note.reads, &note.tests)
    }

    pub fn outputs<'n>(&self, note: &'n Note) -> impl Iterator<Item = Register> + use<'n> {
        self.registers(&note.writes, &note.sets)
    }

    /// The registers on which the `seeds` among these instructions depend, through the others.
    pub fn slice(
        &self,
        instructions: impl Iterator<Item = usize>,
        is_seed: impl Fn(usize) -> bool,
    ) -> HashSet<Register> {
        let (mut writers, mut reached) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for pc in instructions {
            if is_seed(pc) {
                reached.push(pc);
            } else {
                self.outputs(&self.notes[pc])
                    .for_each(|it| writers.entry(it).or_default().push(pc));
            }
        }
        let mut slice = HashSet::new();
        while let Some(pc) = reached.pop() {
            for input in self.inputs(&self.notes[pc]) {
                slice.insert(input);
                reached.extend(writers.remove(&input).unwrap_or_default());
            }
        }
        slice
    }

    /// Whether a path within one function goes from `from` to `to`.
    fn leads(&self, from: usize, to: usize) -> bool {
        let (mut seen, mut open) = (HashSet::new(), vec![from]);
        while let Some(at) = open.pop() {
            open.extend(
                successors(&self.code[at], at, 0).into_iter().filter(|&it| seen.insert(it)),
            );
        }
        seen.contains(&to)
    }

    /// Whether a thread that made `store` and then exited has gone round `barrier`, and has not
    /// just left early.
    pub fn bypasses(&self, barrier: usize, store: usize) -> bool {
        let Op::Store(transfer) = &self.code[store].op else { return false };
        // Compilers merge the last store of an early return with that of the main path.
        let writes_it = |note: &&Note| note.writes.contains(&transfer.values[0].low);
        let is_merged = self.notes.iter().filter(writes_it).count() > 1;
        !is_merged && self.leads(barrier, store) && !self.leads(store, barrier)
    }

    /// Whether every thread computes the same `value`, from constants and parameters alone.
    pub fn is_uniform(&self, value: Value) -> bool {
        self.ignores(value, |_| true)
    }

    /// The same for the threads of one block.
    pub fn is_uniform_in_block(&self, value: Value) -> bool {
        self.ignores(value, |it| {
            matches!(it, Special::Thread(_) | Special::Lane | Special::LaneMask(_))
        })
    }

    /// Whether `value` comes from no memory but parameters, and no special register that `varies`.
    fn ignores(&self, value: Value, varies: fn(Special) -> bool) -> bool {
        let writes_it = |pc: usize| self.notes[pc].writes.contains(&value.low);
        let mut sources = self.slice(0..self.code.len(), writes_it);
        sources.insert(value.low);
        let is_source = |note| self.outputs(note).any(|it| sources.contains(&it));
        let mut writers = self.code.iter().zip(&self.notes).filter(|(_, note)| is_source(note));
        self.specials.iter().all(|&(row, special)| !varies(special) || !sources.contains(&row))
            && writers.all(|(instruction, _)| match &instruction.op {
                Op::Load(load) => address::base_of(load.address.offset) == address::PARAMETERS,
                op => op.is_arithmetic() && !matches!(op, Op::Clock(_)),
            })
    }

    /// Whether these are the two halves of `if (!seen[i]) seen[i] = 1`, or of copies of it.
    pub fn is_test_and_set(&self, load: usize, store: usize) -> bool {
        let sets = |op: &Op, address: Option<Address>| match op {
            Op::Store(store) => {
                address.is_none_or(|it| it == store.address)
                    && store.values.iter().all(|&value| self.is_uniform(value))
            }
            _ => false,
        };
        let Op::Load(test) = &self.code[load].op else { return false };
        sets(&self.code[store].op, None)
            && (load..self.code.len())
                .any(|pc| sets(&self.code[pc].op, Some(test.address)) && self.leads(load, pc))
    }
}

/// Sends to the sink the result of an atomic that nothing reads, and likewise the elements of a
/// vector load, unless that is all of them. Also sets [`Program::is_computed_with`].
pub(crate) fn drop_unused_results(program: &mut Program) {
    let mut is_read = vec![false; program.rows as usize];
    program.notes.iter().flat_map(|note| &note.reads).for_each(|&row| is_read[row as usize] = true);
    program.is_computed_with = vec![false; program.rows as usize];
    for (instruction, note) in program.code.iter().zip(&program.notes) {
        let reads = match &instruction.op {
            Op::Store(store) => &[store.address.base.low],
            _ => &note.reads[..],
        };
        reads.iter().for_each(|&row| program.is_computed_with[row as usize] = true);
        // A `wgmma` reads its sums without waiting for them, so its note leaves them out.
        if let Op::Collective(op) = &instruction.op
            && let Collective::Wgmma(wgmma) = &**op
        {
            wgmma.d.registers.iter().for_each(|&row| is_read[row as usize] = true);
        }
    }
    let is_used = |value: &Value| is_read[value.low as usize];
    for instruction in &mut program.code {
        let results = match &mut instruction.op {
            Op::Load(load) if load.values.iter().any(is_used) => &mut load.values[..],
            Op::Atomic(atomic) => &mut atomic.results[..],
            _ => continue,
        };
        results.iter_mut().filter(|value| !is_used(value)).for_each(|value| *value = Value::SINK);
    }
}

/// Makes an atomic load of each volatile one that a loop's end depends on, and of others from
/// the same address, since compilers peel a loop's first turn.
pub(crate) fn mark_polls(program: &mut Program) {
    let volatile_address = |op: &Op| match op {
        Op::Load(load) if load.ordering.strength == Strength::Volatile => Some(load.address),
        _ => None,
    };
    if program.code.iter().all(|instruction| volatile_address(&instruction.op).is_none()) {
        return;
    }
    // The loop round a function's load may be its caller's.
    let entry_start = program.functions[program.entry].start;
    let starts: Vec<_> = program.functions.iter().filter_map(|function| function.start).collect();
    let is_in_entry =
        |pc| starts[..starts.partition_point(|&it| it <= pc)].last().copied() == entry_start;
    let looped =
        (0..program.code.len()).filter(|&pc| program.code[pc].depth > 0 || !is_in_entry(pc));
    let deciding = program.slice(looped.clone(), |pc| match &program.code[pc].op {
        Op::Control(Control::Branch(target)) => {
            let (own, sides) = (&program.code[pc], [*target, pc + 1].map(|it| &program.code[it]));
            !is_in_entry(pc)
                || sides.iter().any(|next| next.depth < own.depth || next.rank <= own.rank)
        }
        // A result, or any value in a build that keeps its variables on the stack.
        Op::Store(store) => store.address.window == Window::Local,
        _ => false,
    });
    let decides =
        |&pc: &usize| program.outputs(&program.notes[pc]).any(|it| deciding.contains(&it));
    let polled: HashSet<_> =
        looped.filter(decides).filter_map(|pc| volatile_address(&program.code[pc].op)).collect();
    for instruction in &mut program.code {
        if volatile_address(&instruction.op).is_some_and(|address| polled.contains(&address))
            && let Op::Load(load) = &mut instruction.op
        {
            load.ordering.strength = Strength::Device;
        }
    }
}
