//! The loader: one warp that keeps the ring full.
//!
//! The split pass wrote each stage as the tensor cores want it, so a stage is two plain bulk
//! copies. The cluster's blocks need the same B: each reads half of it, for both.

use super::channels::Channels;
use super::format::Format;
use super::rewrite;
use super::ruling::Ruling;
use super::schedule::for_each_task;
use crate::matmul::split_f16::layout::*;
use crate::matmul::split_f16::task::Task;
use crate::ptx::{hopper, mbarrier::bulk_copy, rolled, warp};

const BOTH_BLOCKS: u16 = (1 << CLUSTER) - 1;

/// # Safety
/// The first warp of each block calls this, while the multipliers run.
#[inline(always)]
pub unsafe fn run<const COLS: u32>(job: &Job, channels: Channels<COLS>, format: Format) {
    let (rank, mut ring) = (hopper::cluster_rank(), channels.ring());
    let load = |task: &Task, ruling: Ruling| {
        if core::intrinsics::unlikely(format == Format::THIRDS) {
            // SAFETY: the caller's promise.
            unsafe { rewrite::await_deferred(job, task) };
        }
        let Copies { mut from, bytes: [a_bytes, b_bytes], stride, stages } =
            Copies::of::<COLS>(job, task, (format, ruling), rank);
        rolled(stages, |_| {
            let stage = ring.next(format);
            let ([a, b], [to_a, to_b], full) = (from, stage.tiles(), stage.turn.signals.full);
            stage.turn.await_room();
            if warp::elect() {
                full.arrive_expecting(a_bytes + CLUSTER * b_bytes);
                // SAFETY: both blocks have finished with the place, and the tables hold whole stages.
                unsafe {
                    bulk_copy!(to_a, a, a_bytes, full);
                    bulk_copy!(to_b + rank * b_bytes, b, b_bytes, full, blocks = BOTH_BLOCKS);
                }
            }
            from = from.map(|from| from.wrapping_add(stride as usize));
        });
    };
    // SAFETY: the caller's promise.
    unsafe {
        for_each_task(job, channels, load);
    }
}

/// What one block of a cluster copies for a task: all of its A, and half of B.
struct Copies {
    /// For the first stage.
    from: [*mut u8; 2],
    bytes: [u32; 2],
    /// Bytes from one stage to the next in the tables.
    stride: u32,
    stages: u32,
}

impl Copies {
    #[inline(always)]
    fn of<const COLS: u32>(
        job: &Job,
        task: &Task,
        (format, ruling): (Format, Ruling),
        rank: u32,
    ) -> Self {
        let stages = job.depth.stages_of(task.slice);
        let (first, stages, col) = (stages.start, stages.end - stages.start, task.left % PANEL);
        if format == Format::THIRDS {
            let cols = COLS / CLUSTER;
            return Self {
                from: [task.a.thirds(first, 0, 0), task.b.thirds(first, col + rank * cols, 0)],
                bytes: [PANEL, cols].map(|lines| lines * THIRDS_BYTES),
                stride: PANEL * THIRDS_BYTES,
                stages: stages * (STAGE / PART),
            };
        }
        let [lows_of_a, lows_of_b] = ruling.needs_lows();
        // One block brings B's high halves, and the other its low ones if they are needed.
        let b_bytes = COLS * HALF_LINE_BYTES / if lows_of_b { 1 } else { CLUSTER };
        let skipped = rank * if lows_of_b { LOW_OFFSET } else { b_bytes };
        Self {
            from: [
                task.a.halves(first, 0, 0),
                task.b.halves(first, col, 0).wrapping_add(skipped as usize),
            ],
            bytes: [if lows_of_a { STAGE_BYTES } else { LOW_OFFSET }, b_bytes],
            stride: STAGE_BYTES,
            stages,
        }
    }
}
