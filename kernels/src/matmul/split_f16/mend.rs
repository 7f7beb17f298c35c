//! Mends the [lone](crate::matmul::lone) lines of a warp's strip of a finished tile.
//!
//! One warp issues few instructions a cycle, and this code is seldom in any cache. So it is kept short,
//! and takes a part of the strip at a time, with all that part's loads in flight at once.

use super::layout::{CHUNK, Job, PANEL, STRIP};
use super::strip::FinishedTile;
use super::task::Task;
use crate::matmul::lone::{Lines, NONE, RUNS, mended, read};
use crate::ptx::warp::{self, LANES};
use crate::ptx::{fresh_thread_id, global, pinned, rolled, shared};
use core::array::from_fn;

/// Rows that are mended together.
const ROWS: u32 = 8;

/// The places along k of the lone values that meet in a strip.
#[derive(Clone, Copy)]
pub struct Lone {
    /// For the row that has this lane's number,
    row: u32,
    /// and for that column in each run of 32.
    cols: [u32; RUNS],
}

impl Lone {
    /// For the strip from row `top` of a tile that is `COLS` wide.
    ///
    /// # Safety
    /// The survey has ended.
    #[inline(always)]
    pub unsafe fn read<const COLS: u32>(task: &Task, top: u32) -> Self {
        let (lane, first) = (fresh_thread_id() % LANES, task.left % PANEL);
        // SAFETY: the caller's promise, and the lines lie in the panels.
        unsafe {
            let col = |run: usize| match run as u32 * LANES {
                left if left < COLS => global::load!(task.b.lone(task.slice, first + left + lane)),
                _ => NONE,
            };
            Self { row: global::load!(task.a.lone(task.slice, top + lane)), cols: from_fn(col) }
        }
    }

    /// # Safety
    /// The whole warp calls this, after a barrier, and that strip is its alone, and starts inside C.
    /// It ends with a barrier.
    #[inline(always)]
    pub unsafe fn mend<const COLS: u32>(
        mut self,
        (job, task): (&Job, &Task),
        tile: FinishedTile<COLS>,
        top: u32,
    ) {
        if !warp::any(self.cols.iter().fold(self.row, |all, place| all & place) != NONE) {
            return;
        }
        let start = job.depth.slice(task.slice).start as usize * CHUNK as usize;
        let [a, b] = [(job.a, task.top + top), (job.b, task.left)].map(|(operand, line)| {
            let source = operand.source.of_matrix(pinned(task.matrix));
            (source.from((line as usize, start)), operand.lines.saturating_sub(line))
        });
        // SAFETY: the caller's promise, and the survey found those places.
        unsafe {
            rolled(
                STRIP / ROWS,
                #[inline(always)]
                |part| {
                    let row = part * ROWS + fresh_thread_id() % LANES / 4;
                    let place = warp::read_lane(self.row, row);
                    if place != NONE {
                        mend_row(tile, top, (row, place), [a, b]);
                    }
                },
            );
            warp::sync();
            rolled(
                COLS / LANES,
                #[inline(always)]
                |run| {
                    if warp::any(self.cols[0] != NONE) {
                        mend_cols(tile, top, (run * LANES, self.cols[0]), [a, b]);
                    }
                    self.cols = from_fn(|i| self.cols[(i + 1) % RUNS]);
                },
            );
        }
        warp::sync();
    }
}

/// A lane takes every fourth quad of its `row`. A load then touches few lines of L1, whichever way B
/// is stored.
#[inline(always)]
unsafe fn mend_row<const COLS: u32>(
    tile: FinishedTile<COLS>,
    top: u32,
    (row, place): (u32, u32),
    [a, (b, cols)]: [Lines; 2],
) {
    let (left, quads) = (fresh_thread_id() % 4 * 4, COLS as usize / 16);
    let present = pinned(cols.saturating_sub(left));
    let (mut from, mut from_b) = (b.element((left as usize, place as usize)), [[0.0; 4]; 2 * RUNS]);
    // SAFETY: the caller's promise. The tests keep reads inside B, and each quad has one lane.
    unsafe {
        let value = read(a, row, place);
        if b.transposed().is_in_quads() & cols.is_multiple_of(4) {
            for quad in 0..quads {
                let is_present = 16 * (quad as u32) < present;
                from_b[quad] = global::load4_or_zero!(from.wrapping_add(16 * quad), is_present);
            }
        } else {
            for index in 0..4 * quads {
                let (quad, i) = (index / 4, index % 4);
                from_b[quad][i] = global::load_or_zero!(from, ((16 * quad + i) as u32) < present);
                from = global::ahead(from, b.row_stride * if i == 3 { 13 } else { 1 });
            }
        }
        for half in 0..2 {
            let first = pinned(tile.at(top + row, left + 16 * half as u32));
            let (cell, mut sums) = (|run| first + 4 * LANES * run as u32, [[0.0; 4]; RUNS]);
            for run in 0..quads / 2 {
                sums[run] = shared::load4!(cell(run));
            }
            for run in 0..quads / 2 {
                let (sums, from_b) = (sums[run], from_b[2 * run + half]);
                shared::store4!(
                    cell(run),
                    from_fn(|i| mended::<true>(sums[i], place, [value, from_b[i]]))
                );
            }
        }
    }
}

/// For the run from column `left`, where each lane has the `place` of its own. A lane makes four
/// *combs*, each of every fourth row in a column. They lie so that a load touches few lines of L1.
#[inline(always)]
unsafe fn mend_cols<const COLS: u32>(
    tile: FinishedTile<COLS>,
    top: u32,
    (left, place): (u32, u32),
    [(a, rows), b]: [Lines; 2],
) {
    const TEETH: usize = STRIP as usize / 4;
    let lane = fresh_thread_id() % LANES;
    let corners: [_; 4] = from_fn(|comb| match a.col_stride {
        1 => (comb as u32, lane),
        _ => (lane % 4, 8 * comb as u32 + lane / 4),
    });
    let mut from_a = [[0.0; TEETH]; 4];
    // SAFETY: the caller's promise. Reads stay inside A, and each output has one lane.
    unsafe {
        let value = read(b, left + lane, place);
        // ptxas would wait for each load if it had a test, so those that are not needed read elsewhere.
        for comb in 0..4 {
            let (row, col) = corners[comb];
            let place = warp::read_lane(if place == NONE { 0 } else { place }, col);
            let column = a.from((0, place as usize));
            for tooth in 0..TEETH {
                let row = (row + 4 * tooth as u32).min(rows - 1);
                from_a[comb][tooth] = global::load!(column.element((row as usize, 0)));
            }
        }
        for comb in 0..4 {
            let (row, col) = corners[comb];
            let [value, place] = [value.to_bits(), place].map(|own| warp::read_lane(own, col));
            let first = pinned(tile.at(top + row, left + col));
            let cell = |tooth: usize| first + 4 * tooth as u32 * COLS * 4;
            let sums: [f32; TEETH] = from_fn(|tooth| shared::load!(cell(tooth)));
            for tooth in 0..TEETH {
                let factors = [from_a[comb][tooth], f32::from_bits(value)];
                shared::store!(cell(tooth), mended::<true>(sums[tooth], place, factors));
            }
        }
    }
}
