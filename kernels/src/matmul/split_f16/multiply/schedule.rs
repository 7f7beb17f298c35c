//! Which tiles a block computes, and how. It lists them as it starts, and then every
//! warpgroup walks the list by itself.

use super::channels::Channels;
use super::format::{self, Format};
use super::ruling::Ruling;
use crate::matmul::split_f16::layout::{BAND, CLUSTER, Job, MOST_TASKS, MULTIPLY_THREADS, PANEL};
use crate::matmul::split_f16::task::Task;
use crate::ptx::{hopper, shared, sync_threads_or, warp};
use crate::tile_order::{self, divide};
use cuda_std::thread;

/// Stands for the matrix, after the last task.
const END: u32 = u32::MAX;

/// Waits for the survey. Then lists the block's tasks, and rules on them, with a thread for each.
/// Gives the format that its last warp elects, and whether the cluster has sums left to take in halves.
///
/// # Safety
/// The whole block calls this, and the survey came before.
#[inline(always)]
pub unsafe fn list_tasks<const COLS: u32>(job: &Job, channels: Channels<COLS>) -> (Format, bool) {
    let shape = (job.a.panels.div_ceil(CLUSTER), job.b.lines.div_ceil(COLS));
    let turn = thread::thread_idx_x();
    let index = (thread::block_idx_x() + turn * thread::grid_dim_x()) / CLUSTER;
    let (layer, tile) = divide(index, shape.0 * shape.1);
    let (matrix, slice) = divide(layer, job.depth.slices);
    let (row, col) = tile_order::locate(tile, shape, BAND);
    let (top, left) = ((row * CLUSTER + hopper::cluster_rank()) * PANEL, col * COLS);
    let is_voter = turn >= MULTIPLY_THREADS - warp::LANES;
    let is_task = turn <= MOST_TASKS && matrix < job.batch;
    let place = if is_voter { format::voter(job) } else { [top, left, slice, matrix] };
    let mut ruling = Ruling::NONE;
    // SAFETY: the caller's promise. Only tasks that exist are ruled on. Each word has one writer, and
    // is read after the barrier.
    unsafe {
        if is_voter || is_task {
            ruling = Ruling::on(job, &Task::new(job, place));
        }
        hopper::await_previous_launch();
        hopper::release_next_launch();
        if is_voter {
            let format = Format::elect::<COLS>(job, ruling);
            if turn == MULTIPLY_THREADS - 1 {
                shared::store!(channels.format(), format.0);
            }
        } else if turn <= MOST_TASKS {
            let words = [top, left, pack(slice, ruling), if is_task { matrix } else { END }];
            shared::store4!(channels.task(turn), words.map(f32::from_bits));
        }
        let has_sums = warp::agreed(sync_threads_or(
            is_task && !ruling.is_skipped() && !ruling.is_selection(),
        ));
        (Format(warp::read_lane(shared::load!(channels.format()), 0)), has_sums)
    }
}

/// Changes the list's rulings for a format other than halves.
///
/// # Safety
/// The whole block calls this after [`list_tasks`], and a barrier follows.
#[inline(always)]
pub unsafe fn amend<const COLS: u32>(channels: Channels<COLS>, format: Format) {
    if thread::thread_idx_x() <= MOST_TASKS {
        let word = channels.task(thread::thread_idx_x()) + 8;
        // SAFETY: the caller's promise, and each task has one thread.
        unsafe {
            let (slice, ruling) = unpack(shared::load!(word));
            shared::store!(word, pack(slice, ruling.rewritten_as(format)));
        }
    }
}

/// In the list, a task's ruling lies above its slice.
#[inline(always)]
fn pack(slice: u32, ruling: Ruling) -> u32 {
    slice | ruling.0 << 16
}

#[inline(always)]
fn unpack(both: u32) -> (u32, Ruling) {
    (both % (1 << 16), Ruling(both >> 16))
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
        let (slice, ruling) = unpack(both);
        if !ruling.is_skipped() {
            work(&Task::new(job, [top, left, slice, matrix]), ruling);
        }
    }
}
