//! A warp's operands in registers, and their product on the tensor cores.
//!
//! A warp computes 32×64 outputs, as 2×8 *patches* of 16×8. The halves lie in *cores* of 8 lines by
//! 8 values, and `ldmatrix` deals four cores out to the lanes just as `mma.sync` wants them. A core
//! is 128 contiguous bytes, one from each bank, so no load has a conflict.

use super::ring::Stage;
use crate::halves::{CORE_BYTES, Halves, product};
use crate::matmul::split_f16::{CORE_ROW_BYTES, HALF_LINE_BYTES, LOW_OFFSET, STAGE, STRIP};
use crate::ptx::{mma, warp::LANES};
use core::array::from_fn;
use cuda_std::thread;

/// Columns of a warp's outputs. Its rows are a strip.
pub const COLS: u32 = 64;
pub const PATCHES_DOWN: usize = (STRIP / mma::ROWS) as usize;
pub const PATCHES_ACROSS: usize = (COLS / mma::COLS) as usize;
const _: () = assert!(STAGE == 2 * mma::DEPTH);

/// This lane's share of one of a stage's two *parts*: the 16 values of k that an instruction takes.
#[derive(Clone, Copy)]
pub struct Fragments {
    a: [Halves<[u32; 4]>; PATCHES_DOWN],
    b: [Halves<[u32; 2]>; PATCHES_ACROSS],
}

impl Fragments {
    /// For the warp whose outputs start at `row` and `col` in the tile.
    ///
    /// # Safety
    /// The whole warp calls this. The stage's copies have finished, and a barrier has followed.
    #[inline(always)]
    pub unsafe fn read(stage: Stage, (row, col): (u32, u32), part: u32) -> Self {
        // Each eight lanes address the lines of one core.
        let lane = thread::thread_idx_x() % LANES;
        let (core, in_part) = (lane / 8, part * 2 * CORE_BYTES + lane % 8 * 16);
        // A takes two cores down by two along k. B takes two along k, high and then low.
        let a = stage.a + row * HALF_LINE_BYTES + core % 2 * CORE_ROW_BYTES + core / 2 * CORE_BYTES;
        let b = stage.b + col * HALF_LINE_BYTES + core % 2 * CORE_BYTES + core / 2 * LOW_OFFSET;
        // SAFETY: the caller's promise, and each core lies in the stage.
        unsafe {
            Self {
                a: from_fn(|patch| {
                    let high = a + in_part + patch as u32 * mma::ROWS * HALF_LINE_BYTES;
                    Halves {
                        high: mma::load_cores!(high),
                        low: mma::load_cores!(high + LOW_OFFSET),
                    }
                }),
                b: from_fn(|patch| {
                    let all =
                        mma::load_cores!(b + in_part + patch as u32 * mma::COLS * HALF_LINE_BYTES);
                    Halves { high: [all[0], all[1]], low: [all[2], all[3]] }
                }),
            }
        }
    }

    /// The same, but ptxas must think that its last row of patches depends on `other`. Otherwise it
    /// starts every product first and reads `other` last, and the tensor cores idle at the barrier.
    #[inline(always)]
    pub fn ending_after(mut self, other: &Self) -> Self {
        // The grid has no depth.
        let zero = thread::block_idx_z();
        self.a[PATCHES_DOWN - 1].low[0] |= other.b[PATCHES_ACROSS - 1].high[0] & zero;
        self
    }

    /// This lane's four outputs of one patch.
    #[inline(always)]
    pub fn product(&self, down: usize, across: usize) -> [f32; 4] {
        product::of_warp(self.a[down], self.b[across])
    }
}
