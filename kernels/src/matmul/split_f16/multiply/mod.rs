//! The main kernel. A block stays on its multiprocessor and takes tile after tile, and each of its
//! warpgroups has one job:
//!
//! ```text
//! loader --(a ring of stages)--> two multipliers --(one finished tile)--> writer
//! ```
//!
//! Only the multipliers touch the tensor cores, and they never wait for global memory: the loader
//! is stages ahead, and the writer is a tile behind.
//!
//! These gain nothing on large products: A in registers, a 128-byte swizzle, prefetching to L2,
//! other tile orders, streaming hints, fewer bits in the low halves, and slicing k to even out the
//! last wave. Narrow tiles lose by A in registers, and by taking both of B's halves in one product.
//! Thirds gain nothing by A in registers, or by prefetching what is to be rewritten.
//! Mending lone lines in the multipliers loses if they are few, since no cache holds that code. If they
//! are many it gains little.

mod channels;
mod format;
mod fp64;
mod loader;
mod multiplier;
mod rewrite;
mod ruling;
mod schedule;
mod selection;
mod terms;
mod writer;

use super::layout::{CLUSTER, Job, MULTIPLY_THREADS, PANEL};
use crate::ptx::hopper::{self, WARPGROUP};
use crate::ptx::wgmma::Accumulator;
use crate::ptx::{launch_bounds, warp};
use channels::Channels;
use cuda_std::{kernel, thread};
use format::Format;

launch_bounds!(split_f16_wide, threads = MULTIPLY_THREADS, blocks = 1, cluster = CLUSTER);
launch_bounds!(split_f16_narrow, threads = MULTIPLY_THREADS, blocks = 1, cluster = CLUSTER);

/// Tiles of 128×128.
///
/// # Safety
/// The survey came before, and the launch has the shared memory that the layout asks for. No block
/// has more than `MOST_TASKS`.
#[kernel]
pub unsafe fn split_f16_wide(job: Job) {
    // SAFETY: the caller's promise.
    unsafe { run::<PANEL, 64>(job) }
}

/// Tiles of 128×64, for when the wide ones would leave multiprocessors idle.
///
/// # Safety
/// As for [`split_f16_wide`].
#[kernel]
pub unsafe fn split_f16_narrow(job: Job) {
    // SAFETY: the caller's promise.
    unsafe { run::<{ PANEL / 2 }, 32>(job) }
}

/// A tile has `COLS` columns, and a multiplier's thread holds `SUMS` of its outputs.
#[inline(always)]
unsafe fn run<const COLS: u32, const SUMS: usize>(job: Job)
where
    [f32; SUMS]: Accumulator,
{
    // Reading it from lane 0 tells ptxas that the whole warp agrees.
    let warpgroup = warp::read_lane(thread::thread_idx_x() / WARPGROUP, 0);
    // SAFETY: the caller's promise. Each warpgroup takes one branch as a whole.
    unsafe {
        let channels = Channels::<COLS>::open();
        let (format, has_sums) = schedule::list_tasks(&job, channels);
        if core::intrinsics::unlikely(format != Format::HALVES) {
            schedule::amend(channels, format);
            rewrite::run(&job, channels, format);
        }
        // The block has 512 registers for each four threads. A launch seems to fetch only 64 KiB of
        // code ahead, and ptxas lays these out backwards. So what lies beyond is the writer's, which
        // has time to wait for it, and that for selections.
        let is_selection = (format == Format::HALVES) & !has_sums;
        if warp::agreed((warpgroup == 1) | is_selection) {
            if warp::agreed(!is_selection) {
                hopper::shrink_registers::<104>();
                writer::run(&job, channels, format);
            } else {
                selection::run(&job, channels);
            }
        } else if warpgroup == 0 {
            hopper::shrink_registers::<40>();
            if thread::thread_idx_x() < warp::LANES {
                loader::run(&job, channels, format);
            }
        } else {
            hopper::grow_registers::<184>();
            multiplier::run::<COLS, SUMS>(&job, channels, format, warpgroup - 2);
            // A block must outlive its partner's last arrival at its barriers. The writer stays
            // out of this, which would wait for its stores to land.
            hopper::sync_cluster();
        }
    }
}
