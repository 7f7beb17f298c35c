//! A thread's registers, and the room that they take.

/// A multiprocessor has four of these register files, and a warp lives in one.
const REGISTERS_A_SCHEDULER: u32 = 16 << 10;

/// What ptxas gives each thread of a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    /// 32-bit registers.
    pub count: u32,
    /// Bytes that it stores to local memory for want of more, if that is known.
    pub spilled_bytes: Option<u32>,
}

impl Registers {
    /// The warps that a multiprocessor has registers for. They are allotted eight a thread at a time.
    pub fn most_warps(self) -> u32 {
        4 * (REGISTERS_A_SCHEDULER / 32 / self.count.clamp(1, 256).next_multiple_of(8))
    }

    /// The most that a thread can have in a block of so many warps.
    pub(crate) fn most_for(warps: u32) -> u32 {
        (REGISTERS_A_SCHEDULER / 32 / warps.div_ceil(4) / 8 * 8).min(255)
    }
}
