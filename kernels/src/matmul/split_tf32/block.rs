//! The entries, and the roles of a block's warpgroups.

use super::channels::Channels;
use super::layout::{Job, MULTIPLIERS, STEPS, THREADS, sharers};
use super::schedule::Tasks;
use super::{copier, multiplier, splitter};
use crate::ptx::hopper::{self, WARPGROUP};
use crate::ptx::wgmma::Accumulator;
use crate::ptx::{launch_bounds, warp};
use cuda_std::{kernel, thread};

macro_rules! entry {
    ($entry:ident, cols = $cols:literal, parts = $parts:literal) => {
        launch_bounds!($entry, threads = THREADS, blocks = 1);

        /// # Safety
        /// `job` describes live memory, and a guard's survey came before. The launch has the shared
        /// memory that the layout asks for, and no block has more than `MOST_TASKS`.
        #[kernel]
        pub unsafe fn $entry(job: Job) {
            // SAFETY: the caller's promise.
            unsafe {
                run::<
                    $cols,
                    { $cols / 2 },
                    { $cols / 2 / $parts },
                    { (STEPS / sharers($cols)) as usize },
                >(&job)
            }
        }
    };
}

entry!(split_tf32_32, cols = 32, parts = 1);
entry!(split_tf32_64, cols = 64, parts = 1);
entry!(split_tf32_96, cols = 96, parts = 1);
// There are no registers for two products of its whole width.
entry!(split_tf32_128, cols = 128, parts = 2);

/// A tile has `COLS` columns. The other sizes are those of each role's `run`.
#[inline(always)]
unsafe fn run<const COLS: u32, const SUMS: usize, const PRODUCT: usize, const SPLIT: usize>(
    job: &Job,
) where
    [f32; PRODUCT]: Accumulator,
{
    // Reading it from lane 0 tells ptxas that the whole warp agrees.
    let warpgroup = warp::read_lane(thread::thread_idx_x() / WARPGROUP, 0);
    // SAFETY: the caller's promise. Each warpgroup takes one branch as a whole.
    unsafe {
        Channels::<COLS>::open();
        let tasks = Tasks::list::<COLS>(job);
        if tasks.count == 0 {
            return;
        }
        // The block has 512 registers for each four threads.
        if warpgroup < MULTIPLIERS / WARPGROUP {
            hopper::grow_registers::<200>();
            multiplier::run::<COLS, SUMS, PRODUCT>(job, tasks);
        } else if warp::agreed(warpgroup == MULTIPLIERS / WARPGROUP) {
            hopper::shrink_registers::<64>();
            splitter::run::<COLS, SPLIT>(job, tasks);
        } else {
            hopper::shrink_registers::<48>();
            copier::run::<COLS>(job, tasks);
        }
    }
}
