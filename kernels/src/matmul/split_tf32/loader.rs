//! A loader: a warpgroup that copies every other stage of both operands, well ahead and whichever
//! tile it belongs to, and splits B when it arrives. One would not keep up: a warp by itself starts
//! an instruction only every three or four cycles. Two barely do, so every instruction here shows in
//! the time, and splitting a stage before it has room gains nothing.

use super::channels::{self, CORE_ROW_BYTES, LOW_OFFSET, Stage};
use super::fp64;
use super::layout::*;
use super::schedule::{Pass, Tasks};
use crate::halves::CORE_BYTES;
use crate::halves::tf32::{self, Marks};
use crate::ptx::hopper::{self, WARPGROUP};
use crate::ptx::{async_copy, fresh_thread_id, mbarrier, shared, warp};

/// # Safety
/// A whole warpgroup calls this for each `loader`, while the multipliers run.
#[inline(always)]
pub unsafe fn run<const COLS: u32>(job: &Job, tasks: Tasks, loader: u32) {
    let (mut stage, mut pass) = (Stage::<COLS>::first(), Pass::Tf32);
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
    // A byte for each stage on its way: its columns if it starts a task, and otherwise 0.
    let (mut starts, mut columns) = (0_u32, [Columns { in_doubt: 0, lift: 0.0 }; 2]);
    // SAFETY: the caller's promise. Splitting a stage frees the places that are filled next, and
    // between passes all are free.
    unsafe {
        loop {
            if round >= Stage::<COLS>::AHEAD / LOADERS {
                if split.count == copied.count {
                    return (split, p - len.next_multiple_of(STAGE));
                }
                let cols = starts >> (8 * (Stage::<COLS>::AHEAD / LOADERS - 1)) & 0xff;
                if cols != 0 {
                    columns = [Columns { in_doubt: cols, lift: 0.0 }; 2];
                }
                split_stage(job, pass, split, &mut columns);
                split.advance(LOADERS);
            }
            starts <<= 8;
            while p >= len && turn < tasks.count {
                let task = tasks.get(turn);
                p -= len.next_multiple_of(STAGE);
                (a, b, len) = task.operands(job);
                lines = (job.output.rows - task.top, COLS.min(job.output.cols - task.left));
                len = if tasks.is_in(pass, turn) { len } else { 0 };
                starts = starts & !0xff | lines.1;
                turn += 1;
                hopper::await_previous_launch_with([a.first.addr(), b.first.addr()]);
                hopper::release_next_launch();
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
unsafe fn split_stage<const COLS: u32>(
    job: &Job,
    pass: Pass,
    stage: Stage<COLS>,
    columns: &mut [Columns; 2],
) {
    async_copy::wait(Stage::<COLS>::AHEAD / LOADERS - 1);
    channels::warpgroup().sync();
    stage.await_room();
    let id = fresh_thread_id() % WARPGROUP;
    for sweep in 0..(COLS * STEPS).div_ceil(WARPGROUP) as usize {
        let index = sweep as u32 * WARPGROUP + id;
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
                let lift = columns[sweep].lift(stage, (col, step), values);
                let halves = values.map(|value| tf32::split_and_lift(value, lift));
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

/// What a warp knows of its columns of a task. It examines them only until one step shows each to be
/// dense and fractional. That step's marks then stay in their place, and stand for all later ones.
#[derive(Clone, Copy)]
struct Columns {
    /// How many of the tile's lie inside C, or 0 once they are cleared.
    in_doubt: u32,
    /// For those later steps.
    lift: f32,
}

impl Columns {
    /// The lift of a column's step.
    ///
    /// # Safety
    /// The whole warp calls this, the stage has room, and that step has one thread.
    #[inline(always)]
    unsafe fn lift<const COLS: u32>(
        &mut self,
        stage: Stage<COLS>,
        (col, step): (u32, u32),
        values: [f32; STEP as usize],
    ) -> f32 {
        if self.in_doubt == 0 {
            return self.lift;
        }
        let (marks, lift) = tf32::examine(values);
        // SAFETY: the caller's promise.
        unsafe {
            shared::store!(stage.marks(col, step), marks.0);
            if tf32::needs_low_terms(values, marks) {
                stage.ask_for_low_terms();
            }
        }
        let is_cleared = marks.has(Marks::FRACTIONAL) & (marks.groups().count_ones() >= 3);
        if warp::ballot((col < self.in_doubt) & !is_cleared) == 0 {
            let is_lifted = warp::ballot(marks.has(Marks::LIFTED)) != 0;
            *self = Self { in_doubt: 0, lift: if is_lifted { tf32::DENSE_LIFT } else { 0.0 } };
        }
        lift
    }
}
