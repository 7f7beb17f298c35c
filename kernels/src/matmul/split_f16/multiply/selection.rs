//! Tiles that need no sums: one operand's lines each have at most one value, as in an embedding, a
//! permutation or a diagonal scaling. Mending a tile of zeros then gives all of it.
//!
//! A cluster that has only such tiles starts no ring, and each of its warps takes strips by itself.

use super::channels::Channels;
use super::schedule::for_each_task;
use crate::matmul::split_f16::layout::{Job, MULTIPLY_THREADS, PANEL, STRIP};
use crate::matmul::split_f16::strip::{Extras, Strip};
use crate::matmul::split_f16::task::Task;
use crate::ptx::hopper::WARPGROUP;
use crate::ptx::warp::{self, LANES};
use crate::ptx::{fresh_thread_id, shared};

/// Columns that a warpgroup takes at a time. Shared memory has room for so many for each.
const WIDTH: u32 = PANEL / 2;

/// # Safety
/// The whole block calls this once its tasks are listed, and each is skipped or a selection.
#[inline(always)]
pub unsafe fn run<const COLS: u32>(job: &Job, channels: Channels<COLS>) {
    // The warpgroups take turns, with each of a tile's parts.
    let (mut first, parts) = (0, COLS / WIDTH);
    // SAFETY: the caller's promise. A strip has one warp, and barriers part its uses.
    unsafe {
        for_each_task(
            job,
            channels,
            #[inline(always)]
            |task, _| {
                let (warp, lane) =
                    (warp::read_lane(fresh_thread_id() / LANES, 0), fresh_thread_id() % LANES);
                let (group, top) =
                    (warp * LANES / WARPGROUP, warp * LANES % WARPGROUP / LANES * STRIP);
                let part = group.wrapping_sub(first);
                first = (first + parts) % (MULTIPLY_THREADS / WARPGROUP);
                let task = &Task { left: task.left + part % parts * WIDTH, ..*task };
                if (part >= parts)
                    | (task.top + top >= job.output.rows)
                    | (task.left >= job.output.cols)
                {
                    return;
                }
                let (tile, extras) = (
                    channels.in_ring::<WIDTH>(group),
                    Extras::of::<WIDTH>(job, task, top, [false, true]),
                );
                for quad in 0..STRIP * WIDTH / 4 / LANES {
                    shared::store4!(tile.at(top, 0) + 16 * (quad * LANES + lane), [0.0; 4]);
                }
                warp::sync();
                Strip::new(job, task, tile, top, None).finish(extras);
                warp::sync();
            },
        );
    }
}
