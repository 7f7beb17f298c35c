//! What a launch and the kernel agree on: its sizes, and its parameter.

use crate::matmul::Output;
use crate::matmul::guard::Guard;
use crate::view::Strided;

/// Rows in a tile of C: two warpgroups' worth. Each entry has its own number of columns.
pub const ROWS: u32 = 128;
/// Values of k that the tensor cores sum by themselves. They truncate, so longer sums drift.
pub const STEP: u32 = 16;
/// Steps in a stage: what is handed over at a time.
pub const STEPS: u32 = 2;
/// Values of k in a stage.
pub const STAGE: u32 = STEPS * STEP;
/// Threads that multiply. They come first in the block.
pub const MULTIPLIERS: u32 = 256;
/// Threads in a block: those, and then the splitter's and the copier's.
pub const THREADS: u32 = MULTIPLIERS + 2 * 128;
/// The most tasks that a block can take.
pub const MOST_TASKS: u32 = 160;

/// Below this, scaling and splitting a value cannot overflow.
pub const LARGEST_VALUE: f32 = (1_u128 << 90) as f32;
/// Below this, a sum of scaled products cannot.
pub const LARGEST_SUM: f32 = (1_u128 << 79) as f32;

/// Bytes at the start of shared memory that are kept for barriers.
pub const BARRIER_BYTES: u32 = 128;

/// The splitter's threads that share each of a tile's `cols` columns, a step each.
pub const fn sharers(cols: u32) -> u32 {
    if cols <= 64 { STEPS } else { 1 }
}

/// The splitter's threads that have any column.
pub const fn splitters(cols: u32) -> u32 {
    cols * sharers(cols)
}

/// The sizes of the buffers in shared memory, for tiles of so many columns.
#[derive(Clone, Copy)]
pub struct Buffers(pub u32);

impl Buffers {
    /// Places in the ring of raw stages: as many as fit, with their barriers.
    pub const fn raw_places(self) -> u32 {
        if self.0 <= 64 { 5 } else { 7 - self.0 / 32 }
    }

    /// Places in the ring of B's halves.
    pub const fn split_places(self) -> u32 {
        if self.0 > 64 { 2 } else { 3 }
    }

    /// A stage of B's halves, and two words for each thread of the splitter.
    pub const fn split_bytes(self) -> u32 {
        self.0 * STAGE * 8 + 128 * 8
    }

    /// A stage of `lines` rows of A or columns of B, with padding, whichever way they run.
    pub const fn operand_bytes(lines: u32) -> u32 {
        let lines = lines.next_power_of_two();
        let (along, across) = (lines * (STAGE + 4), STAGE * (lines + 8));
        4 * if along > across { along } else { across }
    }

    /// A stage of both.
    pub const fn raw_bytes(self) -> u32 {
        Self::operand_bytes(ROWS) + Self::operand_bytes(self.0)
    }

    /// Eight rows of outputs, with padding: what a warp writes at a time.
    pub const fn strip_bytes(self) -> u32 {
        8 * (self.0 + 8) * 4
    }

    /// All of them.
    pub const fn bytes(self) -> u32 {
        BARRIER_BYTES
            + self.split_places() * self.split_bytes()
            + self.raw_places() * self.raw_bytes()
            + MULTIPLIERS / 32 * self.strip_bytes()
    }
}

/// The kernel's parameter.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Job {
    /// The rows of A.
    pub a: Strided,
    /// The columns of B, as rows.
    pub b: Strided,
    /// Where the first slice's result goes.
    pub output: Output,
    /// With a guard, only the tiles that it refused are computed.
    pub guard: Guard,
    /// The summed size.
    pub k: usize,
    /// The length of every slice but the last.
    pub slice_len: u32,
    /// Slices in k. Each gives its own m×n result.
    pub slices: u32,
    /// Products in the batch.
    pub batch: usize,
}

#[cfg(feature = "sm_90a")]
impl Job {
    #[inline(always)]
    pub(super) fn is_guarded(&self) -> bool {
        !self.guard.verdict.is_null()
    }

    /// Where a slice starts along k, and its length.
    #[inline(always)]
    pub(super) fn slice(&self, slice: u32) -> (usize, u32) {
        let start = slice as usize * self.slice_len as usize;
        (start, (self.k - start).min(self.slice_len as usize) as u32)
    }
}
