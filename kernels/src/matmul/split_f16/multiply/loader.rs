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
    let (rank, mut ring) = (hopper::cluster_rank(), channels.ring());
    let mut load = |task: &Task, [lows_of_a, lows_of_b]: [bool; 2]| {
        let a_bytes = if lows_of_a { STAGE_BYTES } else { LOW_OFFSET };
        // One block brings B's high halves, and the other its low ones if they are needed.
        let b_bytes = COLS * HALF_LINE_BYTES / if lows_of_b { 1 } else { CLUSTER };
        let skipped = rank * if lows_of_b { LOW_OFFSET } else { b_bytes };
        let steps = job.depth.steps_of(job.depth.slice(task.slice));
        let mut index = steps.start * (STEP / STAGE);
        while index < steps.end * (STEP / STAGE) {
            let stage = ring.next();
            let (a, b) = (task.a.halves(index, 0, 0), task.b.halves(index, task.left % PANEL, 0));
            let (b, full) = (b.wrapping_add(skipped as usize), stage.turn.signals.full);
            stage.turn.await_room();
            full.arrive_expecting(a_bytes + CLUSTER * b_bytes);
            // SAFETY: both blocks have finished with the place, and the tables hold whole stages.
            unsafe {
                bulk_copy!(stage.a, a, a_bytes, full);
                bulk_copy!(stage.b + rank * b_bytes, b, b_bytes, full, blocks = BOTH_BLOCKS);
            }
            index += 1;
        }
    };
    // SAFETY: the caller's promise.
    unsafe {
        for_each_task(job, channels, |task, ruling| {
            if thread::thread_idx_x() == 0 {
                load(task, ruling.needs_lows());
            }
            warp::sync();
        });
    }
}
