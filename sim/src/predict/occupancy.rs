//! How many blocks share a multiprocessor.

use super::Gpu;
use crate::engine::sample::Subject;
use crate::program::Op;

/// A multiprocessor has four of these register files, and a warp lives in one.
const REGISTERS_A_SCHEDULER: u32 = 16 << 10;

/// What ptxas gives each thread of a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    /// 32-bit registers.
    pub count: u32,
    /// Bytes that it stores to local memory for want of more.
    pub spilled_bytes: u32,
}

/// How full a multiprocessor can be.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Occupancy {
    /// Those of each thread.
    pub registers: Registers,
    /// False if they are an estimate, and not from ptxas.
    pub are_registers_known: bool,
    /// Static and dynamic, for each block.
    pub shared_bytes: u32,
    /// The blocks that fit at once.
    pub blocks: u32,
    /// Their warps.
    pub warps: u32,
    /// The warps that a multiprocessor can hold.
    pub most_warps: u32,
    /// What leaves no room for another block: `warps`, `blocks`, `registers` or `shared memory`.
    pub limited_by: &'static str,
}

impl Registers {
    /// The warps that a multiprocessor has registers for. They are allotted eight a thread at a time.
    pub fn most_warps(self) -> u32 {
        4 * (REGISTERS_A_SCHEDULER / 32 / self.count.clamp(1, 256).next_multiple_of(8))
    }
}

impl Occupancy {
    pub(super) fn of(
        subject: Subject,
        known: Option<Registers>,
        gpu: &Gpu,
    ) -> Result<Self, String> {
        let (Subject { program, geometry, .. }, room) = (subject, gpu.multiprocessor());
        let registers = known.unwrap_or_else(|| {
            let most = REGISTERS_A_SCHEDULER / 32 / geometry.warps.div_ceil(4);
            Registers { count: estimate(subject).min(most / 8 * 8).min(255), spilled_bytes: 0 }
        });
        let shared_bytes = program.static_shared_bytes as u32 + geometry.dynamic_shared_bytes;
        // From Ampere on, the driver keeps a kibibyte of each block's.
        let taken = shared_bytes + if gpu.capability >= (8, 0) { 1024 } else { 0 };
        let counts = [
            (room.warps / geometry.warps, "warps"),
            (room.blocks, "blocks"),
            (registers.most_warps() / geometry.warps, "registers"),
            ((room.shared << 10) / taken.max(1).next_multiple_of(128), "shared memory"),
        ];
        let (blocks, limited_by) = counts.into_iter().min_by_key(|it| it.0).unwrap_or_default();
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
    let mut spans = vec![None; program.rows as usize];
    for (pc, note) in program.notes.iter().enumerate() {
        // Parameters and addresses of variables are operands, and take no register.
        let is_free = note.opcode().starts_with("ld.param") || note.name() == "cvta";
        if !is_free || !matches!(program.code[pc].op, Op::Load(_) | Op::Wide(..)) {
            for register in program.outputs(note).filter(|&it| it < program.rows) {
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
