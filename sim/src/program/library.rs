//! What the kernels of Thrust and CUB count on. Only their own instructions get this trust: a
//! user's functor inside them is checked as usual, and so are their bounds and their inputs.
//!
//! - They order blocks by relaxed flags, so those count as releases and acquisitions.
//! - Working in place, they store elements over themselves while a neighbour reads them, so a
//!   store that changes nothing cannot race.
//! - They compute with the spare items of a last tile, so their own registers, local arrays and
//!   shared memory count as set.

use super::{Acquisition, Op, Program, Scope, Strength, Window};
use crate::syntax::Unit;

/// Sets [`Program::is_library`] and [`Note::is_library`](super::Note::is_library), and applies the
/// rules that need no run.
pub(crate) fn trust(program: &mut Program, unit: &Unit) {
    program.is_library = ["_ZN3cub", "_ZN6thrust"].iter().any(|it| program.name.starts_with(it));
    if !program.is_library {
        return;
    }
    for (instruction, note) in program.code.iter_mut().zip(&mut program.notes) {
        let is_theirs = |(file, _)| unit.toolkit.is_empty() || unit.toolkit.contains(&file);
        note.is_library = note.origin.source.is_none_or(is_theirs);
        let is_store = matches!(instruction.op, Op::Store(_));
        if let Op::Load(flag) | Op::Store(flag) = &mut instruction.op
            && note.is_library
            && flag.ordering.strength != Strength::Plain
            && flag.address.window != Window::Shared
        {
            flag.ordering.acquisition = Acquisition::Acquire;
            flag.ordering.release = is_store.then_some(Scope::Device);
            program.can_release |= is_store;
        }
    }
    let own = program.notes.iter().filter(|note| note.is_library);
    let mut is_theirs = vec![false; (program.rows + program.predicates) as usize];
    for register in own.flat_map(|note| program.inputs(note).chain(program.outputs(note))) {
        is_theirs[register as usize] = true;
    }
    program.unset.retain(|&register| !is_theirs[register as usize]);
}
