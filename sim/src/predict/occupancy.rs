//! How many blocks share a multiprocessor.

use super::Gpu;
use super::merges::sums;
use crate::engine::sample::Subject;
use crate::program::Op;
use crate::{Occupancy, Registers};

impl Occupancy {
    pub(super) fn of(
        subject: Subject,
        known: Option<Registers>,
        gpu: &Gpu,
    ) -> Result<Self, String> {
        let (Subject { program, geometry, .. }, room) = (subject, gpu.multiprocessor());
        let registers = known.unwrap_or_else(|| Registers {
            count: estimate(subject).min(Registers::most_for(geometry.warps)),
            spilled_bytes: None,
        });
        let shared_bytes = program.static_shared_bytes as u32 + geometry.dynamic_shared_bytes;
        let (blocks, limited_by) = room.fits(geometry.warps, registers, shared_bytes);
        if blocks == 0 {
            return Err(format!(
                "the {} has too little room in its {limited_by} for a block of {} threads, with {} \
                 registers each and {shared_bytes} bytes of shared memory",
                gpu.name, geometry.threads, registers.count
            ));
        }
        let (warps, most_warps, are_registers_known) =
            (blocks * geometry.warps, room.warps, known.is_some());
        Ok(Self {
            registers,
            are_registers_known,
            shared_bytes,
            blocks,
            warps,
            most_warps,
            limited_by,
        })
    }
}

/// The most values that are live at once in the order of the PTX. ptxas aims for no fewer than 32.
fn estimate(Subject { program, loops, .. }: Subject) -> u32 {
    let sums = sums(program);
    let mut spans = vec![None; program.rows as usize];
    for (pc, note) in program.notes.iter().enumerate() {
        // Parameters, addresses of variables and offsets are operands, and take no register.
        let is_free = note.opcode().starts_with("ld.param") || note.name() == "cvta";
        if !is_free || !matches!(program.code[pc].op, Op::Load(_) | Op::Wide(..)) {
            for register in
                program.outputs(note).filter(|it| *it < program.rows && !sums.contains_key(it))
            {
                spans[register as usize].get_or_insert([pc, pc])[1] = pc;
            }
        }
        for register in program.inputs(note).filter(|&it| it < program.rows) {
            spans[register as usize].iter_mut().for_each(|span| span[1] = pc);
        }
    }
    let mut changes = vec![0_i32; program.code.len() + 1];
    for [start, mut end] in spans.into_iter().flatten() {
        for own in loops.iter().filter(|own| own.header > start) {
            end = if own.holds(program, end) { end.max(own.body[own.body.len() - 1]) } else { end };
        }
        changes[start] += 1;
        changes[end] -= 1;
    }
    let live = changes.iter().scan(0, |live, change| {
        *live += change;
        Some(*live)
    });
    (live.max().unwrap_or(0) as u32).max(32)
}
