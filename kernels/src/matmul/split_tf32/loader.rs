//! A loader: a warpgroup that copies every other stage of both operands, well ahead and whichever
//! tile it belongs to, and splits B when it arrives. One would not keep up: a warp by itself starts
//! an instruction only every three or four cycles. Two barely do, so every instruction here shows in
//! the time, and splitting a stage before it has room gains nothing.

use super::channels::{self, CORE_ROW_BYTES, LOW_OFFSET, Stage};
use super::fp64;
use super::layout::*;
use super::schedule::{Pass, Tasks};
use crate::halves::{CORE_BYTES, tf32::split_and_lift};
use crate::ptx::{async_copy, fresh_thread_id, hopper::WARPGROUP, mbarrier, shared};

/// # Safety
/// A whole warpgroup calls this for each `loader`, while the multipliers run.
#[inline(always)]
pub unsafe fn run<const COLS: u32>(job: &Job, tasks: Tasks, loader: u32) {
    let (mut stage, mut pass) = (Stage::<COLS>::default(), Pass::Tf32);
    stage.advance(loader);
    let mut p = loader * STAGE;
    loop {
        // SAFETY: the caller's promise.
        (stage, p) = unsafe { load(job, tasks, pass, stage, p) };
        if !pass.advance(false) {
            return;
        }
    }
}

/// Loads a pass's tasks, from stage `first`, which starts at `p`. Returns the same for the next.
#[inline(always)]
unsafe fn load<const COLS: u32>(
    job: &Job,
    tasks: Tasks,
    pass: Pass,
    first: Stage<COLS>,
    mut p: u32,
) -> (Stage<COLS>, u32) {
    let (mut copied, mut split, mut turn, mut round) = (first, first, 0, 0);
    let (mut a, mut b, mut lines, mut len) = (job.a, job.b, (0, 0), 0_u32);
    // SAFETY: the caller's promise. Splitting a stage frees the places that are filled next, and
    // between passes all are free.
    unsafe {
        loop {
            if round >= Stage::<COLS>::AHEAD / LOADERS {
                if split.count == copied.count {
                    return (split, p - len.next_multiple_of(STAGE));
                }
                split_stage(job, pass, split);
                split.advance(LOADERS);
            }
            while p >= len && turn < tasks.count {
                let task = tasks.get(turn);
                p -= len.next_multiple_of(STAGE);
                (a, b, len) = task.operands(job);
                lines = (job.output.rows - task.top, COLS.min(job.output.cols - task.left));
                len = if tasks.is_in(pass, turn) { len } else { 0 };
                turn += 1;
            }
            if p < len {
                copied.b(job).fill(b.from((0, p as usize)), (lines.1, len - p), false);
                // Along k, the stages beside it are its margins. Across k, so are the rows beside it,
                // if there are no gaps between them.
                let is_inner = p > 0 && len - p >= STAGE + 3;
                let is_dense = job.a.col_stride == job.output.rows as usize;
                let has_margins = is_inner && (job.a.col_stride == 1 || is_dense);
                copied.a(&a).fill(a.from((0, p as usize)), (lines.0, len - p), has_margins);
                copied.advance(LOADERS);
                p += LOADERS * STAGE;
            }
            async_copy::commit();
            round += 1;
        }
    }
}

/// Waits for a stage's copies, writes B's halves, and hands it over. A thread takes one step of one
/// column at a time.
#[inline(always)]
unsafe fn split_stage<const COLS: u32>(job: &Job, pass: Pass, stage: Stage<COLS>) {
    async_copy::wait(Stage::<COLS>::AHEAD / LOADERS - 1);
    channels::warpgroup().sync();
    stage.await_room();
    let id = fresh_thread_id() % WARPGROUP;
    for sweep in 0..(COLS * STEPS).div_ceil(WARPGROUP) {
        let index = sweep * WARPGROUP + id;
        let (col, step) = if index < COLS { (index, 0) } else { (index - COLS, 1) };
        if index < COLS * STEPS {
            let first = col / 8 * CORE_ROW_BYTES + step * (STEP / 4) * CORE_BYTES + col % 8 * 16;
            // SAFETY: the copies have ended, the place is free, and each quad has one thread.
            unsafe {
                let values = stage.b(job).read(col, step * STEP);
                if pass == Pass::Fp64 {
                    fp64::widen(stage, col, step, values);
                    continue;
                }
                let (halves, marks) = split_and_lift(values);
                shared::store!(stage.marks(col, step), marks.0);
                for core in 0..STEP / 4 {
                    let quad: [_; 4] = halves.as_chunks().0[core as usize];
                    let to = stage.halves() + first + core * CORE_BYTES;
                    shared::store4!(to, quad.map(|halves| halves.high));
                    shared::store4!(to + LOW_OFFSET, quad.map(|halves| halves.low));
                }
            }
        }
    }
    mbarrier::yield_to_copies();
    channels::warpgroup().sync();
    if id == 0 {
        stage.hand_over();
    }
}
