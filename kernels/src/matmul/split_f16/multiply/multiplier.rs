//! A multiplier: sums 64 rows of the tile on the tensor cores.
//!
//! Tensor cores truncate as they add. So each of their sums is short, starts from zero, takes its
//! small terms first, and joins the total through an ordinary, rounded FP32 operation. While one
//! multiplier makes those, the other has the tensor cores.

use super::channels::{Channels, Ring, Stage};
use super::format::Format;
use super::fp64;
use super::ruling::Ruling;
use super::schedule::for_each_task;
use super::terms::Terms;
use crate::halves::tf32::UNIT;
use crate::halves::truncation::{Gain, Loss, SumLength};
use crate::matmul::split_f16::factors::Factors;
use crate::matmul::split_f16::layout::*;
use crate::matmul::split_f16::task::Task;
use crate::ptx::wgmma::{self, Accumulator};
use crate::ptx::{Team, fma, fresh_thread_id, hopper::WARPGROUP, rolled};
use core::array::from_fn;

/// Instructions that it takes to cover a stage, at two cores each.
const PARTS: u32 = STAGE / PART;

/// # Safety
/// A whole warpgroup calls this for each `half` of the tile, while the loader and writer run.
#[inline(always)]
pub unsafe fn run<const COLS: u32, const SUMS: usize>(
    job: &Job,
    channels: Channels<COLS>,
    format: Format,
    half: u32,
) where
    [f32; SUMS]: Accumulator,
{
    // SAFETY: the caller's promise, and the loader brings that format.
    unsafe {
        if core::intrinsics::likely(format == Format::HALVES) {
            // The first turn is given here, and the one left over is taken at the end.
            if half == 1 {
                turn_of(0).arrive();
            }
            sum_tiles(
                job,
                channels,
                half,
                #[inline(always)]
                |task, ruling, ring| sum_halves(job, task, ruling, ring, half),
            );
            if half == 0 {
                turn_of(0).sync();
            }
        } else {
            sum_tiles(
                job,
                channels,
                half,
                #[inline(always)]
                |task, ruling, ring| {
                    let stages = job.depth.stages_of(task.slice).len() as u32;
                    if COLS < PANEL && format == Format::FLOATS {
                        fp64::sum_tile(ring, half, stages)
                    } else {
                        Total::new(job, task, ruling, half).of_thirds(ring, half, stages)
                    }
                },
            );
        }
    }
}

/// Hands each task's `sum` to the writer.
#[inline(always)]
unsafe fn sum_tiles<const COLS: u32, const SUMS: usize>(
    job: &Job,
    channels: Channels<COLS>,
    half: u32,
    sum: impl Fn(&Task, Ruling, &mut Ring<COLS>) -> [f32; SUMS],
) {
    let (mut ring, results) = (channels.ring(), channels.results(half));
    let mut results_parity = 1;
    // SAFETY: the caller's promise. The finished tile is written between its two signals.
    unsafe {
        for_each_task(
            job,
            channels,
            #[inline(always)]
            |task, ruling| {
                let sums = sum(task, ruling, &mut ring);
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
    let (row, col) = wgmma::first_sum(fresh_thread_id() % WARPGROUP);
    (half * wgmma::ROWS + row, col)
}

#[inline(always)]
unsafe fn sum_halves<const COLS: u32, const SUMS: usize>(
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
        let mut total = Total::new(job, task, ruling, half);
        for chunk in job.depth.slice(task.slice) {
            let factors = Factors::<2>::read::<COLS>(task, chunk, first_sum(half));
            let steps = job.depth.steps_of(chunk..chunk + 1).len() as u32;
            let (needs_lows, length) = (ruling.needs_lows(), ruling.sum_length());
            if needs_lows != [true; 2] {
                total.add_steps(ring, Terms::<COLS, 2> { half, needs_lows }, length, steps);
            } else if core::intrinsics::unlikely(ruling.needs_low_terms()) {
                total.add_steps(ring, Terms::<COLS, 4> { half, needs_lows }, length, steps);
            } else {
                total.add_steps(ring, Terms::<COLS, 3> { half, needs_lows }, length, steps);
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

/// Each method that has the ring takes its next stages, reads them once they are full, and then frees them.
impl<const SUMS: usize> Total<SUMS>
where
    [f32; SUMS]: Accumulator,
{
    #[inline(always)]
    unsafe fn new(job: &Job, task: &Task, ruling: Ruling, half: u32) -> Self {
        let (slice, row) = ((&job.depth, task.slice), first_sum(half).0);
        // SAFETY: the caller's promise that the survey has ended.
        let gains = unsafe { Gain::of_rows(&task.a, slice, row, ruling.b_has_plain()) };
        Self { sums: [0.0; SUMS], gains }
    }

    /// All of a tile in thirds, as so many `sums` of two parts. It has one scale throughout.
    #[inline(always)]
    unsafe fn of_thirds<const COLS: u32>(
        mut self,
        ring: &mut Ring<COLS>,
        half: u32,
        sums: u32,
    ) -> [f32; SUMS] {
        let terms = Terms::<COLS, 6> { half, needs_lows: [true; 2] };
        // SAFETY: the caller's promise.
        rolled(
            sums,
            #[inline(always)]
            |_| unsafe { self.add_step(ring, terms) },
        );
        self.sums.map(|sum| sum * UNIT)
    }

    #[inline(always)]
    unsafe fn add_steps<const COLS: u32, const N: u32>(
        &mut self,
        ring: &mut Ring<COLS>,
        terms: Terms<COLS, N>,
        length: SumLength,
        steps: u32,
    ) {
        let stages = steps * (STEP / STAGE);
        // SAFETY: the caller's promise.
        unsafe {
            match length {
                SumLength::STEP => rolled(
                    steps,
                    #[inline(always)]
                    |_| self.add_step(ring, terms),
                ),
                SumLength::STAGE => rolled(
                    stages,
                    #[inline(always)]
                    |_| self.add_stage(ring, terms),
                ),
                _ => rolled(
                    stages,
                    #[inline(always)]
                    |_| self.add_stage_in_parts(ring, terms),
                ),
            }
        }
    }

    /// Two stages, as one sum.
    #[inline(always)]
    unsafe fn add_step<const COLS: u32, const N: u32>(
        &mut self,
        ring: &mut Ring<COLS>,
        terms: Terms<COLS, N>,
    ) {
        let mut product = [0.0; SUMS];
        let first = terms.next_full(ring);
        // SAFETY: the caller's promise.
        let second = unsafe {
            terms.start_small(&mut product, first, 0..PARTS, true);
            let second = terms.next_full(ring);
            terms.start_small(&mut product, second, 0..PARTS, false);
            terms.start_large(&mut product, first, 0..PARTS);
            wgmma::commit();
            terms.start_large(&mut product, second, 0..PARTS);
            second
        };
        // With two products the ring holds less time's work, so every early place counts.
        wgmma::commit();
        wgmma::wait_for_all_but::<1>();
        free(first);
        wgmma::wait_for_all_but::<0>();
        product.pin();
        free(second);
        self.add(&product, terms.loss(SumLength::STEP));
    }

    /// One stage, as one sum.
    #[inline(always)]
    unsafe fn add_stage<const COLS: u32, const N: u32>(
        &mut self,
        ring: &mut Ring<COLS>,
        terms: Terms<COLS, N>,
    ) {
        let stage = terms.next_full(ring);
        let mut product = [0.0; SUMS];
        turn_of(terms.half).sync();
        // SAFETY: the caller's promise.
        unsafe { terms.start(&mut product, stage, 0..PARTS) };
        wgmma::commit();
        turn_of(1 - terms.half).arrive();
        wgmma::wait_for_all_but::<0>();
        product.pin();
        free(stage);
        self.add(&product, terms.loss(SumLength::STAGE));
    }

    /// One stage, as a sum for each part. Unrolled, it would need registers for two products.
    #[inline(always)]
    unsafe fn add_stage_in_parts<const COLS: u32, const N: u32>(
        &mut self,
        ring: &mut Ring<COLS>,
        terms: Terms<COLS, N>,
    ) {
        let stage = terms.next_full(ring);
        rolled(
            PARTS,
            #[inline(always)]
            |part| {
                let mut product = [0.0; SUMS];
                // SAFETY: the caller's promise.
                unsafe { terms.start(&mut product, stage, part..part + 1) };
                product.wait();
                self.add(&product, terms.loss(SumLength::PART));
            },
        );
        free(stage);
    }

    #[inline(always)]
    fn add(&mut self, product: &[f32; SUMS], loss: Loss) {
        let gains = [0, 1].map(|row| self.gains[row].next(loss));
        self.sums = from_fn(|i| fma(product[i], gains[i / 2 % 2], self.sums[i]));
    }
}

/// The barrier at which a multiplier waits for the other to have started its products. Left alone,
/// two that take short sums fall into step, and the tensor cores idle while both add. Both have the
/// same rulings, so they take as many turns. Sums of a whole step gain nothing by this.
#[inline(always)]
fn turn_of(half: u32) -> Team {
    Team { barrier: 2 + half, threads: 2 * WARPGROUP }
}

/// Tells both blocks' loaders that this warp has finished with a stage.
#[inline(always)]
fn free(stage: Stage) {
    stage.turn.leave_in_cluster(CLUSTER);
}
