//! The way out: a warp adds the outliers' products to its strip of a finished tile, mends its
//! [lone](crate::matmul::lone) lines, and writes it.
//!
//! With Ã and B̃ for the operands less their outliers, the tile holds Ã·B̃, and
//! A·B = Ã·B̃ + (A − Ã)·B + Ã·(B − B̃).

use super::layout::*;
use super::mend::Lone;
use super::task::Task;
use crate::matmul::Output;
use crate::ptx::warp::{self, LANES};
use crate::ptx::{fma, fresh_thread_id, global, pinned, rolled, shared};
use core::{array::from_fn, ops::Range};

/// Stores that a thread prepares at a time.
const BATCH: usize = 8;

/// The address of a task's sums in shared memory.
#[derive(Clone, Copy)]
pub struct FinishedTile<const COLS: u32>(pub u32);

impl<const COLS: u32> FinishedTile<COLS> {
    /// The address of a sum. There is no room for padding, so runs of 8 columns change places from
    /// row to row, which spreads a warp's stores over the banks.
    #[inline(always)]
    pub fn at(self, row: u32, col: u32) -> u32 {
        self.0 + (row * COLS + col / 32 * 32 + ((col % 32) ^ (row % 4 * 8))) * 4
    }

    /// Stores a thread's sums for two rows, in the tensor cores' order, from the first one's place.
    ///
    /// # Safety
    /// No other thread touches them until a barrier.
    #[inline(always)]
    pub unsafe fn store<const SUMS: usize>(self, (row, col): (u32, u32), sums: &[f32; SUMS]) {
        for pair in 0..SUMS as u32 / 2 {
            // The pattern repeats every 4 rows and 32 columns, so most of each address is constant.
            let (down, across) = (pair % 2 * 8, pair / 2 * 8);
            let to = self.at(row, col + across % 32) + (down * COLS + across / 32 * 32) * 4;
            // SAFETY: the caller's promise.
            unsafe { shared::store2!(to, sums.as_chunks().0[pair as usize]) };
        }
    }
}

/// One warp's rows of a finished tile.
pub struct Strip<'a, const COLS: u32> {
    job: &'a Job,
    tile: FinishedTile<COLS>,
    /// Its first row in the tile.
    top: u32,
    lane: u32,
}

/// What a strip needs beyond the tensor cores' sums.
pub struct Extras {
    /// The task's, in A and in B.
    outliers: [List; 2],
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
        let mut chunks = job.depth.slice(task.slice);
        chunks.end = pinned(if may_have_outliers { chunks.end } else { 0 });
        // SAFETY: the caller's promise.
        unsafe {
            Self {
                outliers: [task.a, task.b].map(|panel| List::open(&panel, chunks.clone())),
                lone: may_have_lone.then(|| Lone::read::<COLS>(task, top)),
            }
        }
    }
}

impl<'a, const COLS: u32> Strip<'a, COLS> {
    #[inline(always)]
    pub fn new(job: &'a Job, tile: FinishedTile<COLS>, top: u32) -> Self {
        Self { job, tile, top, lane: fresh_thread_id() % LANES }
    }

    /// # Safety
    /// The whole warp calls this, after a barrier that follows the storing of the task's sums. The
    /// strip starts inside C. It and its part of C are this warp's alone.
    #[inline(always)]
    pub unsafe fn finish(&self, task: &Task, Extras { outliers: [of_a, of_b], lone }: Extras) {
        // SAFETY: the caller's promise.
        unsafe {
            let in_strip = |line: u32| line.wrapping_sub(self.top) < STRIP;
            of_a.for_each(in_strip, |line, p| self.add_outlier_of_a(task, line, p));
            let in_tile = |line| line / COLS == task.left % PANEL / COLS;
            of_b.for_each(in_tile, |line, p| self.add_outlier_of_b(task, line % COLS, p));
            if let Some(lone) = lone {
                lone.mend((self.job, task), self.tile, self.top);
            }
            self.write(task);
        }
    }

    /// Adds the outlier times a row of B to its row of the tile.
    #[inline(always)]
    unsafe fn add_outlier_of_a(&self, task: &Task, row: u32, p: usize) {
        let Job { a, b, .. } = self.job;
        // SAFETY: an outlier lies inside its operand, and the test keeps the columns inside B.
        unsafe {
            let value = global::load!(
                a.source.of_matrix(task.matrix).element(((task.top + row) as usize, p))
            );
            let from_b: [f32; (PANEL / LANES) as usize] = from_fn(|run| {
                let within = run as u32 * LANES + self.lane;
                let col = task.left + within;
                global::load_or_zero!(
                    b.source.of_matrix(task.matrix).element((col as usize, p)),
                    within < COLS && col < b.lines
                )
            });
            for run in 0..COLS / LANES {
                self.add(row, run * LANES + self.lane, value, from_b[run as usize]);
            }
        }
    }

    /// Adds a column of Ã times the outlier to its column of the strip.
    #[inline(always)]
    unsafe fn add_outlier_of_b(&self, task: &Task, col: u32, p: usize) {
        let Job { a, b, .. } = self.job;
        let (row, chunk) = (self.top + self.lane, (p / CHUNK as usize) as u32);
        // SAFETY: an outlier lies inside its operand, and the test keeps the rows inside A.
        unsafe {
            let value = global::load!(
                b.source.of_matrix(task.matrix).element(((task.left + col) as usize, p))
            );
            let line = task.top + row;
            let from_a = global::load_or_zero!(
                a.source.of_matrix(task.matrix).element((line as usize, p)),
                line < a.lines
            );
            let left_out: [u32; 4] = global::load4!(task.a.outliers(chunk, row / STRIP));
            let place = Outlier::new(row, (p % CHUNK as usize) as u32).0;
            let is_left_out = left_out.iter().fold(false, |is, &outlier| is | (outlier == place));
            self.add(row, col, if is_left_out { 0.0 } else { from_a }, value);
        }
    }

    #[inline(always)]
    unsafe fn add(&self, row: u32, col: u32, a: f32, b: f32) {
        let output = self.tile.at(row, col);
        // SAFETY: the output is in this warp's strip, and one lane has it until the next barrier.
        unsafe { shared::store!(output, fma(a, b, shared::load!(output))) };
    }

    #[inline(always)]
    unsafe fn write(&self, task: &Task) {
        let mut output = self.job.output.of_slice(task.matrix, task.slice);
        output.c.col_stride = 1;
        // SAFETY: the caller's promise.
        unsafe {
            match (output.is_plain(), output.is_in_quads()) {
                (true, true) => self.copy_out::<4, 8>(task, &output),
                (true, false) => self.copy_out::<1, 16>(task, &output),
                (false, true) => self.write_by::<4>(task, &output),
                (false, false) => self.write_by::<1>(task, &output),
            }
        }
    }

    /// As [`Self::write_by`] for plain results, `N` stores at a time, in a third of the instructions.
    #[inline(always)]
    unsafe fn copy_out<const WIDTH: usize, const N: usize>(&self, task: &Task, output: &Output) {
        let (first, each) = (fresh_thread_id() % LANES * WIDTH as u32, WIDTH as u32 * LANES);
        let (row, col, rows_a_batch) =
            (self.top + first / COLS, first % COLS, N as u32 * each / COLS);
        let Output { c, rows, cols, .. } = output.window(task.top + row, task.left + col);
        let mut to = c.first;
        rolled(STRIP / rows_a_batch, |batch| {
            let step =
                |i: usize| (batch * rows_a_batch + i as u32 * each / COLS, i as u32 * each % COLS);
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
        });
    }

    /// Writes the strip `WIDTH` floats a lane, with neighbouring lanes on neighbouring addresses.
    #[inline(always)]
    unsafe fn write_by<const WIDTH: usize>(&self, task: &Task, output: &Output) {
        let rows_a_batch = (BATCH * WIDTH) as u32 * LANES / COLS;
        let first = fresh_thread_id() % LANES * WIDTH as u32;
        rolled(STRIP / rows_a_batch, |batch| {
            let (row, col) = (self.top + batch * rows_a_batch + first / COLS, first % COLS);
            let steps: [(u32, u32); BATCH] = from_fn(|i| {
                let skipped = (i * WIDTH) as u32 * LANES;
                (skipped / COLS, skipped % COLS)
            });
            let output = output.window(task.top + row, task.left + col);
            let places = steps.map(|(down, across)| output.place(down, across));
            let cells = steps.map(|(down, across)| (row + down, col + across));
            // SAFETY: the cells are in this warp's strip, and each has one lane.
            unsafe {
                let read = |(row, col)| shared::load_floats!(self.tile.at(row, col), WIDTH);
                output.write::<BATCH, WIDTH>(places, cells.map(read));
            }
        });
    }
}

/// A panel's outliers in some chunks. A warp reads 32 strips' lists at a time.
struct List {
    panel: Panel,
    chunks: Range<u32>,
    /// This lane's list. The first is fetched while the tile is still being multiplied.
    mine: [u32; MAX_OUTLIERS as usize],
}

impl List {
    /// # Safety
    /// The split pass has ended, and the chunks exist.
    #[inline(always)]
    unsafe fn open(panel: &Panel, chunks: Range<u32>) -> Self {
        let mut list = Self { panel: *panel, chunks, mine: [0; _] };
        list.fetch();
        list
    }

    #[inline(always)]
    fn fetch(&mut self) {
        let lane = fresh_thread_id() % LANES;
        let chunk = self.chunks.start + lane / STRIPS;
        self.mine = [Outlier::NONE.0; _];
        if chunk < self.chunks.end {
            // SAFETY: the promise of `open`.
            self.mine = unsafe { global::load4!(self.panel.outliers(chunk, lane % STRIPS)) };
        }
    }

    /// Has the whole warp visit each outlier in a wanted line, with a barrier after each. `visit`
    /// gets its line, and its place along the whole of k.
    #[inline(always)]
    fn for_each(mut self, wanted: impl Fn(u32) -> bool, visit: impl Fn(u32, usize)) {
        while !self.chunks.is_empty() {
            // Each round takes the head of every list.
            while warp::any(Outlier(self.mine[0]) != Outlier::NONE) {
                let head = Outlier(self.mine[0]);
                let mut lanes = warp::ballot(head != Outlier::NONE && wanted(head.line()));
                while lanes != 0 {
                    let outlier = Outlier(warp::read_lane(head.0, lanes.trailing_zeros()));
                    let chunk = self.chunks.start + lanes.trailing_zeros() / STRIPS;
                    visit(outlier.line(), chunk as usize * CHUNK as usize + outlier.p() as usize);
                    warp::sync();
                    lanes &= lanes - 1;
                }
                self.mine = from_fn(|i| self.mine.get(i + 1).copied().unwrap_or(Outlier::NONE.0));
            }
            self.chunks.start += LANES / STRIPS;
            self.fetch();
        }
    }
}
