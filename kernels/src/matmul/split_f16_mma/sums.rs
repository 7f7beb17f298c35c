//! A thread's outputs so far.
//!
//! The usual way is to let `mma.sync` carry them from one instruction to the next. But tensor cores
//! cut their sums towards zero, and over a long k that is far worse than FP32. So each product of
//! 16 values starts from zero, and joins its total through an ordinary, rounded multiply-add.

use super::fragments::{COLS, Fragments, PATCHES_ACROSS, PATCHES_DOWN};
use crate::halves::piece::Trait;
use crate::halves::truncation::{Census, Gain, Loss, SumLength};
use crate::matmul::guard::Profile;
use crate::matmul::split_f16::Job;
use crate::matmul::split_f16::factors::Factors;
use crate::matmul::split_f16::strip::FinishedTile;
use crate::matmul::split_f16::task::Task;
use crate::ptx::{fma, fresh_thread_id, warp::LANES};
use core::array::from_fn;
use warpline_kit::mma;

/// A lane holds two rows of each patch, and all its rows are 8 apart.
pub const ROWS: usize = 2 * PATCHES_DOWN;

pub struct Sums {
    /// The warp's first row in the tile.
    pub strip: u32,
    /// Four for each patch, in the scales of the current chunk.
    totals: [[f32; 4 * PATCHES_ACROSS]; PATCHES_DOWN],
    gains: [Gain; ROWS],
    loss: Loss,
}

impl Sums {
    /// # Safety
    /// The survey has ended.
    #[inline(always)]
    pub unsafe fn zeroed(job: &Job, task: &Task, strip: u32, loss: Loss) -> Self {
        // SAFETY: the caller's promise.
        let gains = unsafe {
            let b_has_plain = Census::of(task.b, task.slice).any(Trait::Plain);
            Gain::of_rows(&task.a, (&job.depth, task.slice), first_output(strip).0, b_has_plain)
        };
        Self { strip, totals: [[0.0; _]; _], gains, loss }
    }

    /// What each row's products in the next stage are multiplied by, to give back what the tensor
    /// cores lose on average.
    #[inline(always)]
    pub fn next_gains(&mut self) -> [f32; ROWS] {
        from_fn(|row| self.gains[row].next(self.loss))
    }

    /// Adds the product of one part.
    #[inline(always)]
    pub fn add(&mut self, fragments: &Fragments, gains: [f32; ROWS]) {
        for down in 0..PATCHES_DOWN {
            for across in 0..PATCHES_ACROSS {
                let product = fragments.product(down, across);
                for i in 0..4 {
                    let total = &mut self.totals[down][4 * across + i];
                    *total = fma(product[i], gains[2 * down + i / 2], *total);
                }
            }
        }
    }

    /// What [`Self::rescale`] will need at the end of `chunk`.
    ///
    /// # Safety
    /// The survey has ended, and the chunk exists.
    #[inline(always)]
    pub unsafe fn factors(&self, task: &Task, chunk: u32) -> Factors<ROWS> {
        // SAFETY: the caller's promise.
        unsafe { Factors::read::<COLS>(task, chunk, first_output(self.strip)) }
    }

    /// Moves to the next chunk's scales, or after the last to true values.
    #[inline(always)]
    pub fn rescale(&mut self, factors: &Factors<ROWS>) {
        self.totals = from_fn(|down| from_fn(|i| self.totals[down][i] * factors.of_sum(down, i)));
    }

    /// # Safety
    /// No other warp touches this one's `strip` of `tile`.
    #[inline(always)]
    pub unsafe fn store(&self, tile: FinishedTile<COLS>, strip: u32) {
        let (row, col) = first_output(strip);
        for down in 0..PATCHES_DOWN {
            // SAFETY: the caller's promise.
            unsafe { tile.store((row + down as u32 * mma::ROWS, col), &self.totals[down]) };
        }
    }
}

/// The row in the tile, and the column in the warp's part of it, of this lane's first output.
#[inline(always)]
fn first_output(strip: u32) -> (u32, u32) {
    let (row, col) = mma::Sums::places(fresh_thread_id() % LANES)[0];
    (strip + row, col)
}

/// What a sum of 16 values loses in this tile. The figures are fitted: see docs/accuracy.md.
///
/// Ampere keeps a bit less than Hopper, and cuts twice. Products of one sign are all cut the same
/// way, and by more the further they lie below the largest, unless they are short.
///
/// # Safety
/// The survey has ended.
#[inline(always)]
pub unsafe fn loss(as_ampere: bool, task: &Task, [a, b]: [Profile; 2], len: u32) -> Loss {
    // SAFETY: the caller's promise.
    let [of_a, of_b] = [task.a, task.b].map(|panel| unsafe { Census::of(panel, task.slice) });
    if !as_ampere {
        SumLength::PART.loss()
    } else if of_a.many(Trait::Solid) && of_b.many(Trait::Solid) {
        let bits_below_peak = (a.depth + b.depth) / (2 * len) as f32;
        let share = if of_a.any(Trait::Inexact) && of_b.any(Trait::Inexact) { 1.0 } else { 0.72 };
        Loss::of((5.5e-8 + 1e-8 * bits_below_peak).min(9.3e-8) * share)
    } else {
        Loss::of(4e-8)
    }
}
