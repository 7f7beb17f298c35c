//! The ring of stages in shared memory: one is being multiplied while the others fill.
//!
//! The split pass padded the halves and laid them out as `ldmatrix` wants them, so a stage is two
//! straight copies with no edges.

use super::{SHARED_BYTES, STAGES, THREADS};
use crate::matmul::split_f16::task::Task;
use crate::matmul::split_f16::{Job, STAGE, STAGE_BYTES, STEP};
use crate::ptx::{async_copy, shared, warp::LANES};
use cuda_std::thread;

/// Bytes in one thread's copy.
const WIDTH: u32 = 16;
/// A thread's copies from each operand. A warp's lie together, so that one address serves them all.
const COPIES: u32 = STAGE_BYTES / (THREADS * WIDTH);
/// A place in the ring holds a stage of A, and then one of B.
const PLACE_BYTES: u32 = 2 * STAGE_BYTES;

/// Where the halves of A and of B lie, for 32 values of k.
#[derive(Clone, Copy)]
pub struct Stage {
    pub a: u32,
    pub b: u32,
}

pub struct Ring {
    /// This thread's first bytes of the next stage to copy, in A's halves and in B's.
    from: [*const u8; 2],
    /// Stages still to copy. It goes on below zero.
    left: i32,
    /// The current stage's byte offset.
    place: u32,
}

impl Ring {
    /// Starts to fill every place.
    ///
    /// # Safety
    /// The whole block calls this with one tile, and the dynamic shared memory has no other use.
    #[inline(always)]
    pub unsafe fn start(job: &Job, task: &Task) -> Self {
        let steps = job.depth.steps_of(job.depth.slice(task.slice));
        let from = [task.a, task.b].map(|panel| {
            let first = panel.halves(steps.start * (STEP / STAGE), 0, 0);
            first.wrapping_add(first_copy() as usize).cast_const()
        });
        let mut ring = Self { from, left: (steps.len() as u32 * (STEP / STAGE)) as i32, place: 0 };
        for _ in 0..STAGES {
            // SAFETY: the caller's promise.
            unsafe { ring.refill() };
        }
        ring
    }

    /// Waits for the first stage.
    #[inline(always)]
    pub fn open(&self) {
        async_copy::wait(STAGES - 1);
        thread::sync_threads();
    }

    /// The stage that may be read until the next [`Self::advance`]. After the last, it is zeros.
    #[inline(always)]
    pub fn current(&self) -> Stage {
        let a = shared::dynamic() + self.place;
        Stage { a, b: a + STAGE_BYTES }
    }

    /// Has the whole block leave the current stage, and wait for the next.
    #[inline(always)]
    pub fn advance(&mut self) {
        async_copy::wait(STAGES - 2);
        thread::sync_threads();
        // SAFETY: every thread left the current stage before the barrier.
        unsafe { self.refill() };
    }

    /// Starts to copy into the current place, and moves on to the next. Past the last stage, copies
    /// go on but read nothing, so that the main loop needs no branch.
    ///
    /// # Safety
    /// No thread still reads the current place.
    #[inline(always)]
    unsafe fn refill(&mut self) {
        for operand in 0..2 {
            let stage = self.current().a + operand as u32 * STAGE_BYTES;
            for copy in 0..COPIES {
                let offset = copy * LANES * WIDTH;
                let to = stage + first_copy() + offset;
                let from = self.from[operand].wrapping_add(offset as usize);
                // SAFETY: the caller's promise, and `left` keeps the read inside the slice.
                unsafe { async_copy::start4!(to, from, u32::from(self.left > 0)) };
            }
        }
        async_copy::commit();
        self.from = self.from.map(|from| from.wrapping_add(STAGE_BYTES as usize));
        self.left -= 1;
        self.place += PLACE_BYTES;
        if self.place == SHARED_BYTES {
            self.place = 0;
        }
    }

    /// Waits for the copies that ran past the end, so that the ring's memory can be reused.
    #[inline(always)]
    pub fn close(self) {
        async_copy::wait(0);
        thread::sync_threads();
    }
}

/// Where this thread's first copy lies in an operand's stage.
#[inline(always)]
fn first_copy() -> u32 {
    let id = thread::thread_idx_x();
    (id / LANES * COPIES * LANES + id % LANES) * WIDTH
}
