//! A multiplier: sums 64 rows of the tile on the tensor cores.
//!
//! Tensor cores truncate as they add. So each of their sums is short, starts from zero, takes its
//! small terms first, and joins the total through an ordinary, rounded FP32 operation. While one
//! multiplier makes those, the other has the tensor cores.

use super::channels::{Channels, Ring, Stage};
use super::ruling::Ruling;
use super::schedule::for_each_task;
use crate::halves::product::{start_large_terms, start_small_terms};
use crate::halves::truncation::{Gain, SumLength};
use crate::halves::{CORE_BYTES, Halves};
use crate::matmul::split_f16::factors::Factors;
use crate::matmul::split_f16::layout::*;
use crate::matmul::split_f16::task::Task;
use crate::ptx::wgmma::{self, Accumulator, Descriptor};
use crate::ptx::{fma, fresh_thread_id, hopper::WARPGROUP, rolled, warp::LANES};
use core::{array::from_fn, ops::Range};

/// Instructions that it takes to cover a stage, at 16 values of k, or two cores, each.
const PARTS: u32 = STAGE / 16;

/// # Safety
/// A whole warpgroup calls this for each `half` of the tile, while the loader and writer run.
#[inline(always)]
pub unsafe fn run<const COLS: u32, const SUMS: usize>(
    job: &Job,
    channels: Channels<COLS>,
    half: u32,
) where
    [f32; SUMS]: Accumulator,
{
    let (mut ring, results) = (channels.ring(), channels.results(half));
    let mut results_parity = 1;
    // SAFETY: the caller's promise. The finished tile is written between its two signals.
    unsafe {
        for_each_task(
            job,
            channels,
            #[inline(always)]
            |task, ruling| {
                let sums = sum_tile(job, task, ruling, &mut ring, half);
                results.empty.wait(results_parity);
                channels.finished().store(first_sum(half), &sums);
                results.full.arrive();
                results_parity ^= 1;
            },
        );
    }
}

/// The row and column in the tile of this thread's first sum.
#[inline(always)]
fn first_sum(half: u32) -> (u32, u32) {
    let id = fresh_thread_id() % WARPGROUP;
    (half * wgmma::ROWS + id / LANES * 16 + id % LANES / 4, id % 4 * 2)
}

#[inline(always)]
unsafe fn sum_tile<const COLS: u32, const SUMS: usize>(
    job: &Job,
    task: &Task,
    ruling: Ruling,
    ring: &mut Ring<COLS>,
    half: u32,
) -> [f32; SUMS]
where
    [f32; SUMS]: Accumulator,
{
    // SAFETY: the survey has ended. The rest is the caller's promise.
    unsafe {
        let gains = Gain::of_rows(
            &task.a,
            (&job.depth, task.slice),
            first_sum(half).0,
            ruling.b_is_inexact(),
        );
        let mut total = Total { sums: [0.0; SUMS], gains };
        for chunk in job.depth.slice(task.slice) {
            let factors = Factors::<2>::read::<COLS>(task, chunk, first_sum(half));
            let steps = job.depth.steps_of(chunk..chunk + 1).len() as u32;
            let stages = steps * (STEP / STAGE);
            match ruling.sum_length() {
                SumLength::STEP => rolled(
                    steps,
                    #[inline(always)]
                    |_| total.add_step(ring, half),
                ),
                SumLength::STAGE => rolled(
                    stages,
                    #[inline(always)]
                    |_| total.add_stage(ring, half),
                ),
                _ => rolled(
                    stages,
                    #[inline(always)]
                    |_| total.add_stage_in_parts(ring, half),
                ),
            }
            total.sums = from_fn(|i| total.sums[i] * factors.of_sum(0, i));
        }
        total.sums
    }
}

/// This thread's part of the tile so far, in the scales of the current chunk.
struct Total<const SUMS: usize> {
    sums: [f32; SUMS],
    /// For each of its two rows.
    gains: [Gain; 2],
}

/// Each method takes the ring's next stages, reads them once they are full, and then frees them.
impl<const SUMS: usize> Total<SUMS>
where
    [f32; SUMS]: Accumulator,
{
    /// Two stages, as one sum.
    #[inline(always)]
    unsafe fn add_step<const COLS: u32>(&mut self, ring: &mut Ring<COLS>, half: u32) {
        let mut product = [0.0; SUMS];
        let first = next_full(ring);
        // SAFETY: the caller's promise.
        let second = unsafe {
            start_small_terms(&mut product, operands(first, half), 0..PARTS, true);
            let second = next_full(ring);
            start_small_terms(&mut product, operands(second, half), 0..PARTS, false);
            start_large_terms(&mut product, operands(first, half), 0..PARTS);
            start_large_terms(&mut product, operands(second, half), 0..PARTS);
            second
        };
        product.wait();
        free(first);
        free(second);
        self.add(&product, SumLength::STEP);
    }

    /// One stage, as one sum.
    #[inline(always)]
    unsafe fn add_stage<const COLS: u32>(&mut self, ring: &mut Ring<COLS>, half: u32) {
        let stage = next_full(ring);
        // SAFETY: the caller's promise.
        let product = unsafe { multiply(stage, half, 0..PARTS) };
        free(stage);
        self.add(&product, SumLength::STAGE);
    }

    /// One stage, as a sum for each part. Unrolled, it would need registers for two products.
    #[inline(always)]
    unsafe fn add_stage_in_parts<const COLS: u32>(&mut self, ring: &mut Ring<COLS>, half: u32) {
        let stage = next_full(ring);
        rolled(
            PARTS,
            #[inline(always)]
            |part| {
                // SAFETY: the caller's promise.
                self.add(&unsafe { multiply(stage, half, part..part + 1) }, SumLength::PART);
            },
        );
        free(stage);
    }

    #[inline(always)]
    fn add(&mut self, product: &[f32; SUMS], length: SumLength) {
        let gains = [0, 1].map(|row| self.gains[row].next(length.loss()));
        self.sums = from_fn(|i| fma(product[i], gains[i / 2 % 2], self.sums[i]));
    }
}

/// The product of some parts of a full stage.
#[inline(always)]
unsafe fn multiply<const SUMS: usize>(stage: Stage, half: u32, parts: Range<u32>) -> [f32; SUMS]
where
    [f32; SUMS]: Accumulator,
{
    let mut product = [0.0; SUMS];
    // SAFETY: the caller's promise.
    unsafe {
        start_small_terms(&mut product, operands(stage, half), parts.clone(), true);
        start_large_terms(&mut product, operands(stage, half), parts);
    }
    product.wait();
    product
}

#[inline(always)]
fn next_full<const COLS: u32>(ring: &mut Ring<COLS>) -> Stage {
    let stage = ring.next();
    stage.turn.await_contents();
    stage
}

/// Tells both blocks' loaders that this warp has finished with a stage.
#[inline(always)]
fn free(stage: Stage) {
    stage.turn.leave_in_cluster(CLUSTER);
}

/// This multiplier's A and B, for each part of a stage.
#[inline(always)]
fn operands(stage: Stage, half: u32) -> impl Fn(u32) -> [Halves<Descriptor>; 2] {
    move |part| {
        let halves = |address| {
            let first = Descriptor::new(address, CORE_BYTES, CORE_ROW_BYTES);
            Halves::at(first.offset(part * 2 * CORE_BYTES), LOW_OFFSET)
        };
        [halves(stage.a + half * wgmma::ROWS * LINE_BYTES), halves(stage.b)]
    }
}
