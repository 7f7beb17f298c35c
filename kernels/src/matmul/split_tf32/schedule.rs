//! Which tiles a block computes: a list, in shared memory, that it makes as it starts.

use super::layout::{Job, MOST_TASKS, ROWS, THREADS};
use crate::matmul::Output;
use crate::matmul::guard::{PANEL, Profile, Route, suits_thirds};
use crate::ptx::shared::{self, Tile};
use crate::ptx::warp::{self, LANES};
use crate::ptx::{fresh_thread_id, hopper, pinned, sync_threads_or};
use crate::tile_order::{self, divide};
use crate::view::Strided;
use core::ops::Range;
use cuda_std::thread;

/// Rows of tiles in a band of the tile order.
const BAND: u32 = 12;
const WARPS: u32 = THREADS / LANES;
/// The first word of a row in the list that follows its task.
const SPOILT: u32 = 4;

/// One slice of one tile of one C.
#[derive(Clone, Copy)]
pub struct Task {
    pub top: u32,
    pub left: u32,
    pub slice: u32,
    pub matrix: u32,
}

/// A block goes through its tasks once, and again if any needs FP64.
#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    Tf32,
    Fp64,
}

impl Pass {
    /// The whole block calls this at the end of a pass. Says whether there is another.
    #[inline(always)]
    pub fn advance(&mut self, needs_fp64: bool) -> bool {
        let is_first = *self == Self::Tf32;
        // Hidden from LLVM, which would copy the code for each pass.
        *self = if pinned(1) == 1 { Self::Fp64 } else { Self::Tf32 };
        is_first && warp::agreed(sync_threads_or(needs_fp64))
    }
}

impl Task {
    /// A and B from its first lines and its first value of k, and how many of those it has.
    #[inline(always)]
    pub fn operands(&self, job: &Job) -> (Strided, Strided, u32) {
        let (start, len) = job.slice(self.slice);
        let from = |operand: Strided, line: u32| {
            operand.of_matrix(self.matrix).from((line as usize, start))
        };
        (from(job.a, self.top), from(job.b, self.left), len)
    }

    /// The rows and columns of C from its corner on.
    #[inline(always)]
    pub fn extent(&self, job: &Job) -> [u32; 2] {
        [job.output.rows - self.top, job.output.cols - self.left]
    }

    /// Its result, from its corner on.
    #[inline(always)]
    pub fn output(&self, job: &Job) -> Output {
        job.output.of_slice(self.matrix, self.slice).window(self.top, self.left)
    }
}

#[derive(Clone, Copy)]
pub struct Tasks {
    /// A row for each: the task, and from [`SPOILT`] on a bit for each warp whose rows need FP64, and
    /// then the same as known from the start.
    list: Tile,
    pub count: u32,
}

impl Tasks {
    /// Lists this block's tasks. Unless there are none, it ends with a barrier. With no guard to
    /// read, it leaves waiting for the launch before to the copier.
    ///
    /// # Safety
    /// The whole block calls this, once. If there is a guard, the survey came before.
    #[inline(always)]
    pub unsafe fn list<const COLS: u32>(job: &Job) -> Self {
        let list = shared::tile!(list[MOST_TASKS][8]);
        let (mut tasks, turn) = (Self { list, count: 0 }, thread::thread_idx_x());
        // SAFETY: the caller's promise, and each turn has one thread.
        unsafe {
            if !job.is_guarded() {
                tasks.count = share_of(each_matrix::<COLS>(job) * job.batch as u32);
                if turn < tasks.count {
                    let index = thread::block_idx_x() + turn * thread::grid_dim_x();
                    tasks.set(turn, locate::<COLS>(job, index), false);
                }
                thread::sync_threads();
            } else {
                hopper::await_previous_launch_with([job.guard.verdict.addr()]);
                hopper::release_next_launch();
                tasks.count = tasks.deal_refused::<COLS>(job, job.guard.read_verdict());
            }
        }
        Self { count: warp::read_lane(tasks.count, 0), ..tasks }
    }

    /// Every block looks at every tile of these matrices, and the refused ones are dealt out in
    /// turn. So the blocks are evenly loaded, wherever those lie.
    #[inline(always)]
    unsafe fn deal_refused<const COLS: u32>(
        self,
        job: &Job,
        (matrices, is_in_thirds): (Range<u32>, bool),
    ) -> u32 {
        if matrices.is_empty() {
            return 0;
        }
        let found = shared::tile!(found[1][WARPS]);
        let (id, each) = (thread::thread_idx_x(), each_matrix::<COLS>(job));
        let (mut first, end, mut dealt) = (matrices.start * each, matrices.end * each, 0);
        // SAFETY: the caller's promise, and only tiles that exist are judged. Each cell has one
        // writer, and barriers part its writes from its reads.
        unsafe {
            while first < end {
                let task = locate::<COLS>(job, (first + id).min(end - 1));
                let (panels, len) =
                    ([task.top / PANEL, task.left / PANEL], job.slice(task.slice).1);
                let profiles =
                    Profile::read(job.guard.profiles_at(task.matrix, panels, task.slice));
                let route = Route::between(profiles, len);
                let is_done =
                    if is_in_thirds { suits_thirds(profiles, len) } else { !route.is_refused() };
                let is_task = first + id < end && !is_done;
                let in_warp = warp::ballot(is_task);
                if id.is_multiple_of(LANES) {
                    shared::store!(found.at(0, id / LANES), in_warp.count_ones());
                }
                thread::sync_threads();
                let mut number = dealt + (in_warp & ((1 << (id % LANES)) - 1)).count_ones();
                for warp in 0..WARPS {
                    let count: u32 = shared::load!(found.at(0, warp));
                    number += if warp < id / LANES { count } else { 0 };
                    dealt += count;
                }
                let (turn, owner) = divide(number, thread::grid_dim_x());
                if is_task && owner == thread::block_idx_x() {
                    self.set(turn, task, route != Route::Tf32);
                }
                thread::sync_threads();
                first += THREADS;
            }
        }
        share_of(dealt)
    }

    #[inline(always)]
    unsafe fn set(self, turn: u32, Task { top, left, slice, matrix }: Task, is_fp64: bool) {
        // SAFETY: the launch has blocks enough for each one's list to fit.
        unsafe {
            shared::store4!(self.list.at(turn, 0), [top, left, slice, matrix].map(f32::from_bits));
            shared::store2!(
                self.list.at(turn, SPOILT),
                [f32::from_bits(if is_fp64 { !0 } else { 0 }); 2]
            );
        }
    }

    /// Reading a task again is cheaper than keeping it in registers.
    ///
    /// # Safety
    /// A whole warp calls this, with a turn below the count.
    #[inline(always)]
    pub unsafe fn get(self, turn: u32) -> Task {
        // SAFETY: the caller's promise.
        let words = unsafe { shared::load4!(self.list.at(turn, 0)) };
        // Reading them from lane 0 tells ptxas that the whole warp agrees.
        let [top, left, slice, matrix] = words.map(|word| warp::read_lane(word.to_bits(), 0));
        Task { top, left, slice, matrix }
    }

    /// Calls `work` with the turn of each task that a pass computes, and the task. Says whether it
    /// left any out.
    ///
    /// # Safety
    /// A whole warp calls this, during that pass.
    #[inline(always)]
    pub unsafe fn for_each(self, pass: Pass, mut work: impl FnMut(u32, Task)) -> bool {
        let mut has_skipped = false;
        for turn in 0..self.count {
            // SAFETY: the caller's promise. Only the first of these words changes, in the first pass.
            let (warps, task): (u32, _) = unsafe {
                (
                    shared::load!(self.list.at(turn, SPOILT + u32::from(pass == Pass::Tf32))),
                    self.get(turn),
                )
            };
            if warp::agreed((warps != 0) == (pass == Pass::Fp64)) {
                work(turn, task);
            } else {
                has_skipped = true;
            }
        }
        has_skipped
    }

    /// Notes that this warp's rows need FP64.
    ///
    /// # Safety
    /// It multiplies, and this is the first pass.
    #[inline(always)]
    pub unsafe fn spoil(self, turn: u32) {
        if warp::elect() {
            // SAFETY: the caller's promise, and the change is atomic.
            unsafe { shared::reduce!("add", self.list.at(turn, SPOILT), own_warp()) };
        }
    }

    /// # Safety
    /// A whole warp that multiplies calls this, in the second pass.
    #[inline(always)]
    pub unsafe fn is_spoilt(self, turn: u32) -> bool {
        // SAFETY: the caller's promise.
        let warps: u32 = unsafe { shared::load!(self.list.at(turn, SPOILT)) };
        warp::agreed(warps & own_warp() != 0)
    }
}

#[inline(always)]
fn own_warp() -> u32 {
    1 << (fresh_thread_id() / LANES)
}

/// How many of `tasks` come to this block, if they are dealt out in turn.
#[inline(always)]
fn share_of(tasks: u32) -> u32 {
    let blocks = thread::grid_dim_x();
    divide(tasks + blocks - 1 - thread::block_idx_x(), blocks).0
}

/// The rows and columns of tiles.
#[inline(always)]
fn tiles<const COLS: u32>(job: &Job) -> (u32, u32) {
    (job.output.rows.div_ceil(ROWS), job.output.cols.div_ceil(COLS))
}

/// The tasks in one product.
#[inline(always)]
fn each_matrix<const COLS: u32>(job: &Job) -> u32 {
    let (down, across) = tiles::<COLS>(job);
    down * across * job.slices
}

/// The `index`th task.
#[inline(always)]
fn locate<const COLS: u32>(job: &Job, index: u32) -> Task {
    let shape = tiles::<COLS>(job);
    let (layer, tile) = divide(index, shape.0 * shape.1);
    let (matrix, slice) = divide(layer, job.slices);
    let (row, col) = tile_order::locate(tile, shape, BAND);
    Task { top: row * ROWS, left: col * COLS, slice, matrix }
}
