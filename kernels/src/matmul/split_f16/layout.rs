//! What the three launches agree on: their sizes and their parameter.

use crate::matmul::Output;
use crate::matmul::guard::{Guard, Profile};

pub use crate::halves::operand::*;

/// The blocks of the split pass that a multiprocessor holds at once.
pub const SPLIT_BLOCKS: u32 = 2;
/// Threads in a block of the main kernel: four warpgroups.
pub const MULTIPLY_THREADS: u32 = 512;
/// The most tasks that one of its blocks can take.
pub const MOST_TASKS: u32 = 127;
/// Blocks in a cluster. They take neighbouring panels of A, and share their reads of B.
pub const CLUSTER: u32 = 2;
/// Rows of clusters in a band of the tile order: 132 blocks then cover 12×11 tiles.
pub const BAND: u32 = 6;

/// Stages that the main kernel keeps in shared memory, for tiles of `cols` columns.
pub const fn ring_stages(cols: u32) -> u32 {
    if cols == PANEL { 5 } else { 8 }
}

/// The main kernel's shared memory: the stages, a finished tile, the tasks, and a few words and barriers.
pub const fn shared_bytes(cols: u32) -> u32 {
    ring_stages(cols) * (PANEL + cols) * LINE_BYTES + PANEL * cols * 4 + (MOST_TASKS + 1) * 16 + 256
}

/// The parameter of all three launches.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Job {
    /// The rows of A.
    pub a: Operand,
    /// The columns of B.
    pub b: Operand,
    /// Where the first slice's result goes. Its column stride is 1.
    pub output: Output,
    /// How k is cut.
    pub depth: Depth,
    /// Where the survey leaves its profiles, and the main kernel the verdict.
    pub guard: Guard,
    /// Products in the batch.
    pub batch: u32,
    /// 1 if the tables of halves have room for thirds. The batch is then one product.
    pub has_room_for_thirds: u32,
    /// How many of the last panels of A, and of B, get their thirds while the first tiles are multiplied.
    pub deferred: [u32; 2],
}

impl Operand {
    /// Bytes that one panel takes in each of its tables, and then in the guard's profiles.
    pub fn panel_bytes(depth: &Depth) -> [u64; 7] {
        let (steps, chunks, slices) =
            (depth.steps as u64, depth.chunks as u64, depth.slices as u64);
        [
            steps * (STEP * PANEL * 4) as u64,
            chunks * (PANEL * 16) as u64,
            chunks * (PANEL * 2) as u64,
            chunks * (STRIPS * MAX_OUTLIERS * 4) as u64,
            slices * (STRIPS * TRAITS as u32 * 4) as u64,
            slices * (PANEL * 4) as u64,
            slices * size_of::<Profile>() as u64,
        ]
    }
}
