//! The format in which the operands reach the tensor cores. If the guard refuses most of a product,
//! redoing its tiles one by one would be slow, so all of it changes format instead.

use super::ruling::Ruling;
use crate::matmul::split_f16::layout::{Job, PANEL};
use crate::ptx::warp::{self, LANES};
use cuda_std::thread;

#[derive(Clone, Copy, PartialEq)]
pub struct Format(pub u32);

impl Format {
    /// FP16 halves, as the split pass wrote them.
    pub const HALVES: Self = Self(0);
    /// [BF16 thirds](crate::halves::bf16).
    pub const THIRDS: Self = Self(1);
    /// The floats themselves, for [FP64](super::fp64). Only narrow tiles that are judged as one
    /// take these, and so they need no fall-back. Wide ones have no room in their code.
    pub const FLOATS: Self = Self(2);

    /// From the ruling on each lane's [`voter`]. Every block gets the same answer.
    #[inline(always)]
    pub fn elect<const COLS: u32>(job: &Job, ruling: Ruling) -> Self {
        // Thirds take 1.7 times as long as halves and TF32 2.4 times, so they win from about half.
        let votes = warp::ballot(ruling.is_refused() & ruling.suits_thirds()).count_ones();
        if votes > LANES / 2 && job.has_room_for_thirds != 0 {
            Self::THIRDS
        } else if COLS < PANEL && ruling.is_refused() && job.guard.is_one_tile() {
            Self::FLOATS
        } else {
            Self::HALVES
        }
    }
}

/// The top, left, slice and matrix of the tile that votes through this lane. A warp's are spread
/// evenly over the first C, and along k.
#[inline(always)]
pub fn voter(job: &Job) -> [u32; 4] {
    let pick = |step: u32, count: u32| thread::thread_idx_x() * step % LANES * count / LANES;
    let [top, left] = [pick(1, job.a.panels), pick(13, job.b.panels)].map(|panel| panel * PANEL);
    [top, left, pick(7, job.depth.slices), 0]
}
