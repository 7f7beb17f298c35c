//! The way out: a warp adds the outliers' products to its strip of a finished tile, mends its
//! [lone](crate::matmul::lone) lines, and writes it.

use super::layout::*;
use super::mend::Lone;
use super::outliers::Outliers;
use super::task::Task;
use crate::matmul::Output;
use crate::matmul::lone::{Lines, RUNS, read};
use crate::ptx::{fresh_thread_id, global, pinned, rolled, shared};
use crate::ptx::{mbarrier::Barrier, warp::LANES};
use core::array::from_fn;

/// Stores that a thread prepares at a time.
const BATCH: usize = 8;

/// The address of a task's sums in shared memory.
#[derive(Clone, Copy)]
pub struct FinishedTile<const COLS: u32>(pub u32);

impl<const COLS: u32> FinishedTile<COLS> {
    /// The address of a sum. There is no room for padding, so quads change places from row to row,
    /// which spreads a warp's stores over the banks.
    #[inline(always)]
    pub fn at(self, row: u32, col: u32) -> u32 {
        self.0 + (row * COLS + col / 32 * 32 + ((col % 32) ^ ((row % 4 * 8) | (row & 4)))) * 4
    }

    /// The bytes from any sum to that so far `down` and `across`. The pattern repeats every 8 rows
    /// and 32 columns, and these are multiples of those, so most of each address can be a constant.
    #[inline(always)]
    pub fn repeat(down: u32, across: u32) -> u32 {
        4 * (down * COLS + across)
    }

    /// Stores a thread's sums for two rows, in the tensor cores' order, from the first one's place.
    ///
    /// # Safety
    /// No other thread touches them until a barrier.
    #[inline(always)]
    pub unsafe fn store<const SUMS: usize>(self, (row, col): (u32, u32), sums: &[f32; SUMS]) {
        for pair in 0..SUMS as u32 / 2 {
            let (down, across) = (pair % 2 * 8, pair / 2 * 8);
            let to = self.at(row, col + across % 32) + Self::repeat(down, across / 32 * 32);
            // SAFETY: the caller's promise.
            unsafe { shared::store2!(to, sums.as_chunks().0[pair as usize]) };
        }
    }
}

/// One warp's rows of a finished tile.
pub struct Strip<'a, const COLS: u32> {
    job: &'a Job,
    pub task: &'a Task,
    tile: FinishedTile<COLS>,
    /// Its first row in the tile.
    pub top: u32,
    /// If other warps store its sums, the barrier and parity that say when they have.
    stored: Option<(Barrier, u32)>,
}

/// What a strip needs beyond the tensor cores' sums.
pub struct Extras {
    outliers: Outliers,
    lone: Option<Lone>,
}

impl Extras {
    /// Starts to fetch them, for the strip from row `top`.
    ///
    /// # Safety
    /// The survey has ended.
    #[inline(always)]
    pub unsafe fn of<const COLS: u32>(
        job: &Job,
        task: &Task,
        top: u32,
        [may_have_outliers, may_have_lone]: [bool; 2],
    ) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            Self {
                outliers: Outliers::of(job, task, may_have_outliers),
                lone: may_have_lone.then(|| Lone::read::<COLS>(task, top)),
            }
        }
    }
}

impl<'a, const COLS: u32> Strip<'a, COLS> {
    #[inline(always)]
    pub fn new(
        job: &'a Job,
        task: &'a Task,
        tile: FinishedTile<COLS>,
        top: u32,
        stored: Option<(Barrier, u32)>,
    ) -> Self {
        Self { job, task, tile, top, stored }
    }

    /// Each step calls this as late as it can, so that its code and its loads are fetched meanwhile.
    #[inline(always)]
    pub fn await_sums(&self) {
        if let Some((barrier, parity)) = self.stored {
            barrier.wait(parity);
        }
    }

    /// # Safety
    /// The whole warp calls this, and the task's sums are stored once it has awaited them. The
    /// strip starts inside C. It and its part of C are this warp's alone.
    #[inline(always)]
    pub unsafe fn finish(&self, Extras { outliers, lone }: Extras) {
        // SAFETY: the caller's promise.
        unsafe {
            outliers.add_to(self);
            if let Some(lone) = lone {
                lone.mend(self, self.job.depth.slice(self.task.slice).start);
            }
            self.write();
        }
    }

    /// The address of one of its sums.
    #[inline(always)]
    pub fn at(&self, row: u32, col: u32) -> u32 {
        FinishedTile::<COLS>(self.tile.at(self.top, 0)).at(row, col)
    }

    /// The operands' lines that meet in it, from the `start`th value on.
    #[inline(always)]
    pub fn operands(&self, is_a_first: bool, start: usize) -> [Lines; 2] {
        let Self { job, task, top, .. } = *self;
        [is_a_first, !is_a_first].map(|is_a| {
            let (source, lines, first, most) = match is_a {
                true => (job.a.source, job.a.lines, task.top + top, STRIP),
                false => (job.b.source, job.b.lines, task.left, COLS),
            };
            // Pinned in `split-f16-mma`, it makes ptxas drop uniform registers from both main loops.
            let matrix = if cfg!(feature = "sm_90a") { pinned(task.matrix) } else { task.matrix };
            let source = source.of_matrix(matrix).from((first as usize, start));
            (source, most.min(lines.saturating_sub(first)))
        })
    }

    /// Changes each sum of a row or a column, given the value at `p` in its `line` of the first
    /// operand, and that in the sum's line of the second.
    ///
    /// # Safety
    /// The whole warp calls this, between barriers, and that value exists.
    #[inline(always)]
    pub unsafe fn revise(
        &self,
        is_row: bool,
        (line, p): (u32, usize),
        [(own, _), (other, len)]: [Lines; 2],
        change: impl Fn(f32, [f32; 2]) -> f32,
    ) {
        let lane = fresh_thread_id() % LANES;
        // SAFETY: the caller's promise, and each sum has one lane.
        unsafe {
            let value = global::load!(own.element((line as usize, p)));
            let other = (other.from((0, p)), len);
            let others: [_; RUNS] = from_fn(|run| read(other, run as u32 * LANES + lane, 0));
            let first = if is_row { self.at(line, lane) } else { self.at(lane, line) };
            self.await_sums();
            for run in 0..COLS / LANES {
                let (cell, factors) = (first + 4 * run * LANES, [value, others[run as usize]]);
                if is_row | (run == 0) {
                    shared::store!(cell, change(shared::load!(cell), factors));
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn write(&self) {
        let Self { job, task, .. } = *self;
        let mut output = job.output.of_slice(task.matrix, task.slice);
        output.c.col_stride = 1;
        // SAFETY: the caller's promise.
        unsafe {
            match (output.is_plain(), output.is_in_quads()) {
                (true, true) => self.copy_out::<4, 8>(&output),
                (true, false) => self.copy_out::<1, 16>(&output),
                (false, true) => self.write_by::<4>(&output),
                (false, false) => self.write_by::<1>(&output),
            }
        }
    }

    /// As [`Self::write_by`] for plain results, `N` stores at a time, in a third of the instructions.
    #[inline(always)]
    unsafe fn copy_out<const WIDTH: usize, const N: usize>(&self, output: &Output) {
        let (first, each) = (fresh_thread_id() % LANES * WIDTH as u32, WIDTH as u32 * LANES);
        let (row, col, rows_a_batch) =
            (self.top + first / COLS, first % COLS, N as u32 * each / COLS);
        let Output { c, rows, cols, .. } = output.window(self.task.top + row, self.task.left + col);
        let mut to = c.first;
        self.await_sums();
        rolled(
            STRIP / rows_a_batch,
            #[inline(always)]
            |batch| {
                let step = |i: usize| {
                    (batch * rows_a_batch + i as u32 * each / COLS, i as u32 * each % COLS)
                };
                let cell = |(down, across)| self.tile.at(row + down, col + across);
                // SAFETY: the cells are in this warp's strip, each has one lane, and the test keeps them inside C.
                unsafe {
                    let sums: [[f32; WIDTH]; N] =
                        from_fn(|i| shared::load_floats!(cell(step(i)), WIDTH));
                    for i in 0..N {
                        let (down, across) = step(i);
                        if (down < rows) & (across < cols) {
                            global::store_floats!(to.wrapping_add(across as usize), sums[i]);
                        }
                        if across + each >= COLS {
                            to = global::ahead(to, each.div_ceil(COLS) as usize * c.row_stride);
                        }
                    }
                }
            },
        );
    }

    /// Writes the strip `WIDTH` floats a lane, with neighbouring lanes on neighbouring addresses.
    #[inline(always)]
    unsafe fn write_by<const WIDTH: usize>(&self, output: &Output) {
        let rows_a_batch = (BATCH * WIDTH) as u32 * LANES / COLS;
        let first = fresh_thread_id() % LANES * WIDTH as u32;
        self.await_sums();
        rolled(
            STRIP / rows_a_batch,
            #[inline(always)]
            |batch| {
                let (row, col) = (self.top + batch * rows_a_batch + first / COLS, first % COLS);
                let steps: [(u32, u32); BATCH] = from_fn(|i| {
                    let skipped = (i * WIDTH) as u32 * LANES;
                    (skipped / COLS, skipped % COLS)
                });
                let output = output.window(self.task.top + row, self.task.left + col);
                let places = steps.map(|(down, across)| output.place(down, across));
                let cells = steps.map(|(down, across)| (row + down, col + across));
                // SAFETY: the cells are in this warp's strip, and each has one lane.
                unsafe {
                    let read = |(row, col)| shared::load_floats!(self.tile.at(row, col), WIDTH);
                    output.write::<BATCH, WIDTH>(places, cells.map(read));
                }
            },
        );
    }
}
