//! `split-f16-mma`: a first kernel on the tensor cores, for Ampere and later.
//!
//! `mma.sync` has a warp multiply 16×16 FP16 values by 16×8, from registers: the work of 64 FP32
//! instructions in one. FP16 has too few bits, so each float is first written as two halves,
//! x = hi + lo, and a·b ≈ lo·hi + hi·lo + hi·hi. The two launches that prepare the halves are those
//! of [`split-f16`](super::split_f16). The third is `pipelined` over again, with other operands:
//!
//! ```text
//! halves --(cp.async)--> a ring of stages --(ldmatrix)--> fragments --(mma.sync)--> sums
//! ```
//!
//! Read `block` for the loop, `ring` for the copies, `fragments` for the tensor cores' operands,
//! and `sums` for what keeps their rounding harmless.

#[cfg(feature = "sm_80")]
mod block;
#[cfg(feature = "sm_80")]
mod fragments;
#[cfg(feature = "sm_80")]
mod ring;
#[cfg(feature = "sm_80")]
mod sums;

use super::pipelined::Tiling;
use super::split_f16::{LINE_BYTES, PANEL};

/// Threads in a block, which computes one slice of a 128×128 tile of C.
pub const THREADS: u32 = 256;
/// Stages in shared memory, each with 32 values of k for a panel of A and one of B.
pub const STAGES: u32 = 3;
/// The block's shared memory.
pub const SHARED_BYTES: u32 = STAGES * 2 * PANEL * LINE_BYTES;

/// A tile that the guard refuses is computed by the same block on the FP32 cores, with the tile
/// code of `pipelined`.
pub const FP32_TILING: Tiling = Tiling {
    rows: PANEL,
    cols: PANEL,
    depth: 16,
    stages: 4,
    thread_rows: 8,
    thread_cols: 16,
    lane_rows: 8,
    groups: 2,
    resident_blocks: 1,
}
.checked();

const _: () = {
    assert!(SHARED_BYTES <= 99 * 1024, "a block can have no more on an A10, an L4 or an L40S");
    assert!(FP32_TILING.threads() == THREADS && FP32_TILING.shared_bytes() <= SHARED_BYTES);
};

/// The main kernel's second parameter.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Settings {
    /// As [`Product::run_len`](super::Product::run_len), for a refused tile.
    pub run_len: u32,
    /// Not zero if the tensor cores round as Ampere's and Ada's do, and zero if as Hopper's.
    pub rounds_as_ampere: u32,
}
