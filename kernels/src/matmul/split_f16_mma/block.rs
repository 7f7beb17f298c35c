//! The main kernel: a block's tile, and the main loop.

use super::fragments::{COLS, Fragments};
use super::ring::Ring;
use super::sums::{self, Sums};
use super::{FP32_TILING, Settings, THREADS};
use crate::matmul::Product;
use crate::matmul::guard::{Profile, Route};
use crate::matmul::pipelined::{self, Runs};
use crate::matmul::split_f16::strip::{Extras, FinishedTile, Strip};
use crate::matmul::split_f16::task::Task;
use crate::matmul::split_f16::{CHUNK, Job, PANEL, STAGE, STEP, STRIP, STRIPS};
use crate::ptx::warp::{self, LANES};
use crate::ptx::{fresh_block_id, fresh_thread_id, hopper, launch_bounds, rolled, shared};
use crate::tile_order;
use cuda_std::{kernel, thread};

launch_bounds!(split_f16_mma, threads = THREADS, blocks = 1);

/// Computes this block's tile on the tensor cores, or in FP32 if the guard refuses it.
///
/// # Safety
/// The survey came before. The launch has the module's threads and shared memory, a block in x for
/// each tile of each C, and one in y for each slice.
#[kernel]
pub unsafe fn split_f16_mma(job: Job, settings: Settings) {
    let (job, (task, strip)) = (&job, find_work(&job));
    let len = job.depth.slice_len(task.slice);
    hopper::overlap_until(job.output.c.first.addr());
    // SAFETY: the caller's promise. The whole block reads the same profiles, and takes one route.
    unsafe {
        let panels = [task.top / PANEL, task.left / PANEL];
        let profiles = Profile::read(job.guard.profiles_at(task.matrix, panels, task.slice));
        if Route::between(profiles, len) != Route::Fp16 {
            if thread::thread_idx_x() == 0 {
                job.guard.refuse(task.matrix);
            }
            let product = in_fp32(job, settings);
            return pipelined::block::run::<FP32_TILING, { Runs::Either }, { Runs::Either }>(
                product,
            );
        }
        let ring = Ring::start(job, &task);
        let loss = sums::loss(settings.rounds_as_ampere != 0, &task, profiles, len);
        let sums = main_loop(job, &task, ring, Sums::zeroed(job, &task, strip, loss));

        // Found again, since the main loop has no registers to keep them in.
        let (task, strip) = find_work(job);
        if task.top + strip < job.output.rows {
            // The ring's memory now takes the results. No warp touches another's.
            let tile = FinishedTile::<COLS>(shared::dynamic() + task.left % PANEL * PANEL * 4);
            let extras = Extras::of::<COLS>(job, &task, strip, [true; 2]);
            sums.store(tile, strip);
            warp::sync();
            Strip::new(job, &task, tile, strip, None).finish(extras);
        }
    }
}

/// The half of the block's tile that has this warp's outputs, and their first row in it. The warps
/// lie four down and two across.
#[inline(always)]
fn find_work(job: &Job) -> (Task, u32) {
    // The order is that of `pipelined`, so both routes agree on which tile is this block's.
    let tiles = (job.a.panels, job.b.panels);
    let (index, slice) = fresh_block_id();
    let (matrix, tile) = tile_order::divide(index, tiles.0 * tiles.1);
    let (row, col) = tile_order::locate(tile, tiles, pipelined::block::BAND_ROWS / PANEL);
    let warp = fresh_thread_id() / LANES;
    let left = col * PANEL + warp / STRIPS % 2 * COLS;
    (Task::new(job, [row * PANEL, left, slice, matrix]), warp % STRIPS * STRIP)
}

/// Sums every stage. Global memory is read some stages ahead, and shared memory one part ahead.
/// Branches in this loop, or copies spread through it, are slower on an H200.
///
/// # Safety
/// The whole block calls this.
#[inline(always)]
unsafe fn main_loop(job: &Job, task: &Task, mut ring: Ring, mut sums: Sums) -> Sums {
    let corner = (sums.strip, task.left % PANEL);
    ring.open();
    // SAFETY: only the ring's current stage is read, and the chunks are the task's.
    unsafe {
        let mut first = Fragments::read(ring.current(), corner, 0);
        for chunk in job.depth.slice(task.slice) {
            let stages = job.depth.steps_of(chunk..chunk + 1).len() as u32 * (STEP / STAGE);
            rolled(
                stages,
                #[inline(always)]
                |_| {
                    let gains = sums.next_gains();
                    let second = Fragments::read(ring.current(), corner, 1);
                    sums.add(&first, gains);
                    // The second part is already in registers, and its work covers the barrier.
                    ring.advance();
                    first = Fragments::read(ring.current(), corner, 0);
                    sums.add(&second.ending_after(&first), gains);
                },
            );
            sums.rescale(&sums.factors(task, chunk));
        }
    }
    ring.close();
    sums
}

/// The same work, as the FP32 kernels take it.
#[inline(always)]
fn in_fp32(job: &Job, settings: Settings) -> Product {
    Product {
        a: job.a.source,
        b: job.b.source.transposed(),
        output: job.output,
        k: job.depth.k,
        batch: job.batch as usize,
        slice_len: (job.depth.slice_chunks * CHUNK) as usize,
        run_len: settings.run_len as usize,
    }
}
