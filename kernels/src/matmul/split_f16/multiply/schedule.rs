//! Which tiles a block computes, and how. It lists them as it starts, and then every
//! warpgroup walks the list by itself.

use super::channels::Channels;
use super::ruling::Ruling;
use crate::matmul::split_f16::layout::{CLUSTER, Job, MOST_TASKS, PANEL};
use crate::matmul::split_f16::task::Task;
use crate::ptx::{hopper, pinned, shared, sync_threads_or, warp};
use crate::tile_order::{self, divide};
use cuda_std::thread;

/// Rows of clusters in a band of the tile order: 132 blocks then cover 12×11 tiles.
const BAND: u32 = 6;

/// Stands for the matrix, after the last task.
const END: u32 = u32::MAX;
/// In the list, a task's ruling lies above its slice.
const SLICE_BITS: u32 = 16;

/// Waits for the survey. Then lists the block's tasks, and rules on them, with a thread for each.
/// Says whether its cluster has any left to do.
///
/// # Safety
/// The whole block calls this, and the survey came before.
#[inline(always)]
pub unsafe fn list_tasks<const COLS: u32>(job: &Job, channels: Channels<COLS>) -> bool {
    let shape = (job.a.panels.div_ceil(CLUSTER), job.b.lines.div_ceil(COLS));
    let turn = thread::thread_idx_x();
    let index = (thread::block_idx_x() + turn * thread::grid_dim_x()) / CLUSTER;
    let (layer, tile) = divide(index, shape.0 * shape.1);
    let (matrix, slice) = divide(layer, job.depth.slices);
    let (row, col) = tile_order::locate(tile, shape, BAND);
    let (top, left) = ((row * CLUSTER + hopper::cluster_rank()) * PANEL, col * COLS);
    // Worked out while the survey still runs.
    let place @ [top, left, slice, matrix] = [top, left, slice, matrix].map(pinned);
    hopper::await_previous_launch();
    hopper::release_next_launch();
    let mut is_work = false;
    if turn <= MOST_TASKS {
        // SAFETY: the caller's promise. Only tasks that exist are ruled on, and each has one thread.
        unsafe {
            let mut words = [0, 0, 0, END];
            if (matrix as usize) < job.batch {
                let ruling = Ruling::on(job, &Task::new(job, place));
                words = [top, left, slice | ruling.0 << SLICE_BITS, matrix];
                is_work = !ruling.is_skipped();
            }
            shared::store4!(channels.task(turn), words.map(f32::from_bits));
        }
    }
    warp::agreed(sync_threads_or(is_work))
}

/// Calls `work` with each of the block's tasks that its cluster does not skip.
///
/// # Safety
/// A whole warp calls this, after [`list_tasks`].
#[inline(always)]
pub unsafe fn for_each_task<const COLS: u32>(
    job: &Job,
    channels: Channels<COLS>,
    mut work: impl FnMut(&Task, Ruling),
) {
    for turn in 0.. {
        // SAFETY: the caller's promise.
        let words = unsafe { shared::load4!(channels.task(turn)) };
        // Reading them from lane 0 tells ptxas that the whole warp agrees.
        let [top, left, both, matrix] = words.map(|word| warp::read_lane(word.to_bits(), 0));
        if matrix == END {
            break;
        }
        let (slice, ruling) = (both % (1 << SLICE_BITS), Ruling(both >> SLICE_BITS));
        if !ruling.is_skipped() {
            work(&Task::new(job, [top, left, slice, matrix]), ruling);
        }
    }
}
