//! What the code around a race says of its harm.

use std::collections::HashSet;

use super::order::successors;
use super::{AtomicKind, Op, Program, Strength, Value, Window};
use crate::memory::address;

impl Program {
    /// The instructions that `value` comes from, through arithmetic alone, other than that
    /// arithmetic.
    fn sources(&self, value: Value) -> Vec<usize> {
        let arithmetic = (0..self.code.len()).filter(|&pc| self.code[pc].op.is_arithmetic());
        let writes_it = |pc: usize| self.notes[pc].writes.contains(&value.low);
        let mut registers = self.slice(arithmetic, writes_it);
        registers.insert(value.low);
        let is_source = |&pc: &usize| {
            !self.code[pc].op.is_arithmetic()
                && self.outputs(&self.notes[pc]).any(|it| registers.contains(&it))
        };
        (0..self.code.len()).filter(is_source).collect()
    }

    /// Whether these are the two halves of `*p = *p + 1`.
    pub fn is_update(&self, load: usize, store: usize) -> bool {
        let (Op::Load(read), Op::Store(write)) = (&self.code[load].op, &self.code[store].op) else {
            return false;
        };
        read.address == write.address && self.sources(write.values[0]).contains(&load)
    }

    /// Whether it has anything from which a lock could be made.
    pub fn could_lock(&self) -> bool {
        self.code.iter().any(|instruction| match &instruction.op {
            Op::Load(load) => load.ordering.strength > Strength::Volatile,
            op => matches!(op, Op::Atomic(_)),
        })
    }

    /// The pointers from which a store's value is loaded. There are none if it also depends on other
    /// threads, since then all may hold the same total.
    pub fn pointers_behind(&self, store: usize) -> Vec<Value> {
        let Op::Store(store) = &self.code[store].op else { return Vec::new() };
        let pointer = |pc: usize| match &self.code[pc].op {
            Op::Load(load) if address::base_of(load.address.offset) == address::PARAMETERS => {
                Some(None)
            }
            Op::Load(load) if load.address.window == Window::Global => {
                Some(Some(load.address.base))
            }
            _ => None,
        };
        let pointers: Option<Vec<_>> =
            self.sources(store.values[0]).into_iter().map(pointer).collect();
        pointers.into_iter().flatten().flatten().collect()
    }

    /// Whether a thread that passes the test at `load` goes on to count itself, as in
    /// `if (!seen[i]) seen[i] = 1, atomicAdd(n, 1)`. It is then wrong for two to pass.
    pub fn counts_on_passing(&self, load: usize) -> bool {
        let Op::Load(test) = &self.code[load].op else { return false };
        let is_its_branch = |&pc: &usize| self.code[pc].is_conditional_branch();
        let Some(branch) = (load..self.code.len()).find(is_its_branch) else { return false };
        let [first, second] = successors(&self.code[branch], branch, 0)[..] else { return false };
        [(first, second), (second, first)].into_iter().any(|(side, other)| {
            let (mut seen, mut open) = (HashSet::from([branch, other]), vec![side]);
            let (mut sets, mut counts) = (false, false);
            while let Some(pc) = open.pop() {
                if seen.insert(pc) {
                    let op = &self.code[pc].op;
                    sets |= matches!(op, Op::Store(store) if store.address == test.address);
                    counts |= matches!(op, Op::Atomic(it) if it.kind == AtomicKind::Counting);
                    open.extend(successors(&self.code[pc], pc, 0));
                }
            }
            sets && counts
        })
    }
}
