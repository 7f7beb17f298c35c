//! The loader: one thread that keeps the ring full.
//!
//! The split pass wrote each stage as the tensor cores want it, so a stage is two plain bulk
//! copies. The cluster's blocks need the same B: each reads half of it, for both.

use super::channels::Channels;
use super::schedule::for_each_task;
use crate::matmul::split_f16::layout::*;
use crate::matmul::split_f16::task::Task;
use crate::ptx::{hopper, mbarrier::bulk_copy, warp};
use cuda_std::thread;

const BOTH_BLOCKS: u16 = (1 << CLUSTER) - 1;

/// # Safety
/// The first warp of each block calls this, while the multipliers run.
#[inline(always)]
pub unsafe fn run<const COLS: u32>(job: &Job, channels: Channels<COLS>) {
    let my_cols = hopper::cluster_rank() * (COLS / CLUSTER);
    let mut ring = channels.ring();
    let mut load = |task: &Task| {
        let steps = job.depth.steps_of(job.depth.slice(task.slice));
        let mut index = steps.start * (STEP / STAGE);
        while index < steps.end * (STEP / STAGE) {
            let stage = ring.next();
            let (a, b) =
                (task.a.halves(index, 0, 0), task.b.halves(index, task.left % PANEL + my_cols, 0));
            let full = stage.turn.signals.full;
            stage.turn.await_room();
            full.arrive_expecting(Channels::<COLS>::PLACE_BYTES);
            // SAFETY: both blocks have finished with the place, and the tables hold whole stages.
            unsafe {
                bulk_copy!(stage.a, a, STAGE_BYTES, full);
                let (to, bytes) = (stage.b + my_cols * LINE_BYTES, COLS / CLUSTER * LINE_BYTES);
                bulk_copy!(to, b, bytes, full, blocks = BOTH_BLOCKS);
            }
            index += 1;
        }
    };
    // SAFETY: the caller's promise.
    unsafe {
        for_each_task(job, channels, |task, _| {
            if thread::thread_idx_x() == 0 {
                load(task);
            }
            warp::sync();
        });
    }
}
