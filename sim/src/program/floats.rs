//! Which loads and stores are known to move floats. Newer compilers write `ld.b32` for an f32, so
//! what computes with the value is asked too.

use super::{Note, Op, Program, rows};
use crate::syntax::{Class, Type};

/// Instructions whose type says nothing of what they move.
const MOVES: [&str; 6] = ["mov", "ld", "ldu", "st", "selp", "shfl"];

/// Sets [`Note::float_bytes`].
pub(crate) fn mark_floats(program: &mut Program) {
    // For each row: how many instructions write it, and the float that it is computed or used as.
    let mut uses = vec![(0_u32, None); program.rows as usize];
    for (instruction, note) in program.code.iter().zip(&program.notes) {
        let [result, inputs] = float_types(note);
        let computes = instruction.op.is_arithmetic() && !MOVES.contains(&note.name());
        note.writes.iter().for_each(|&row| uses[row as usize].0 += 1);
        for (rows, bytes) in [(&note.writes, result), (&note.reads, inputs)] {
            for &row in rows.iter().filter(|&&row| computes && row >= rows::RESERVED) {
                uses[row as usize].1 = uses[row as usize].1.or(bytes);
            }
        }
    }
    for (instruction, note) in program.code.iter().zip(&mut program.notes) {
        let declared = float_types(note)[1];
        note.float_bytes = match &instruction.op {
            Op::Load(transfer) | Op::Store(transfer) => {
                // A register that is written twice may hold two things.
                let used_as = |row: u32| Some(uses[row as usize]).filter(|it| it.0 == 1)?.1;
                let used = transfer.values.iter().find_map(|value| used_as(value.low));
                used.filter(|&bytes| bytes == transfer.element_bytes).or(declared)
            }
            Op::Atomic(_) => declared,
            _ => None,
        };
    }
}

/// The sizes of an instruction's result and of its inputs where they are f32 or f64.
fn float_types(note: &Note) -> [Option<u32>; 2] {
    let mut types = note.opcode().split('.').filter_map(Type::parse);
    let first = types.next();
    let bytes = |of: Option<Type>| {
        of.filter(|of| of.class == Class::Float && of.bits >= 32 && !of.packed).map(Type::bytes)
    };
    [first, types.next_back().or(first)].map(bytes)
}
