//! A warp's operands in registers, and their product on the tensor cores.
//!
//! A warp computes 32×64 outputs, as 2×8 *patches* of 16×8. The halves lie in *cores* of 8 lines by
//! 8 values, and `ldmatrix` deals four cores out to the lanes just as `mma.sync` wants them. A core
//! is 128 contiguous bytes, one from each bank, so no load has a conflict.

use super::ring::Stage;
use crate::halves::{CORE_BYTES, Halves, fp16::Pair, product};
use crate::matmul::split_f16::{CORE_ROW_BYTES, HALF_LINE_BYTES, LOW_OFFSET, STAGE, STRIP};
use core::array::from_fn;
use cuda_std::{f16, thread};
use warpline_kit::mma::{self, A, B, Layout};

/// Columns of a warp's outputs. Its rows are a strip.
pub const COLS: u32 = 64;
pub const PATCHES_DOWN: usize = (STRIP / mma::ROWS) as usize;
pub const PATCHES_ACROSS: usize = (COLS / mma::COLS) as usize;
const _: () = assert!(STAGE == 2 * mma::DEPTH);

/// Halves whose cores follow each other along k, and lie `down` bytes apart across it.
#[derive(Clone, Copy)]
struct Cores {
    first: u32,
    down: u32,
    /// Bytes past `first`: a constant, which goes last so that it joins the instruction.
    at: u32,
}

impl Layout<f16> for Cores {
    #[inline(always)]
    fn offset_of(self, corner: (u32, u32), within: (u32, u32)) -> u32 {
        let (line, k) = (corner.0 + within.0, corner.1 + within.1);
        self.first + line / 8 * self.down + k / 8 * CORE_BYTES + line % 8 * 16 + self.at
    }
}

/// This lane's share of one of a stage's two *parts*: the 16 values of k that an instruction takes.
#[derive(Clone, Copy)]
pub struct Fragments {
    a: [Halves<A<f16>>; PATCHES_DOWN],
    b: [Halves<B<f16>>; PATCHES_ACROSS],
}

impl Fragments {
    /// For the warp whose outputs start at `row` and `col` in the tile.
    ///
    /// # Safety
    /// The whole warp calls this. The stage's copies have finished, and a barrier has followed.
    #[inline(always)]
    pub unsafe fn read(stage: Stage, (row, col): (u32, u32), part: u32) -> Self {
        let (a, b) = (stage.a + row * HALF_LINE_BYTES, stage.b + col * HALF_LINE_BYTES);
        let at = |line| part * 2 * CORE_BYTES + line * HALF_LINE_BYTES;
        // SAFETY: the caller's promise, and each core lies in the stage.
        unsafe {
            Self {
                a: from_fn(|patch| {
                    let high = at(patch as u32 * mma::ROWS);
                    let load = |at| A::load(Cores { first: a, down: CORE_ROW_BYTES, at }, (0, 0));
                    Halves { high: load(high), low: load(high + LOW_OFFSET) }
                }),
                // One load takes two fragments of B, so the low halves stand in for the next lines.
                b: from_fn(|patch| {
                    let both =
                        Cores { first: b, down: LOW_OFFSET, at: at(patch as u32 * mma::COLS) };
                    let [high, low] = B::load_transposed(both, (0, 0));
                    Halves { high, low }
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
        let (ours, theirs) = (&mut self.a[PATCHES_DOWN - 1].low, other.b[PATCHES_ACROSS - 1].high);
        ours.0[0] = Pair::from_bits(ours.0[0].to_bits() | theirs.0.to_bits() & zero);
        self
    }

    /// This lane's four outputs of one patch.
    #[inline(always)]
    pub fn product(&self, down: usize, across: usize) -> [f32; 4] {
        product::of_warp(self.a[down], self.b[across]).0
    }
}
