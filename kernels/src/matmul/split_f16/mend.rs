//! Mends the [lone](crate::matmul::lone) lines of a warp's strip of a finished tile.
//!
//! Each output's other factor is copied over its sum, and then multiplied by the lone value. The
//! copies need no registers, so the warp waits for memory once. A few lines, as at a triangle's tip,
//! go one by one instead, since no cache holds this code and theirs is the shortest.

use super::layout::{CHUNK, PANEL, STRIP};
use super::strip::{FinishedTile, Strip};
use super::task::Task;
use crate::matmul::lone::{Lines, NONE, RUNS, mended, read};
use crate::ptx::warp::{self, LANES};
use crate::ptx::{async_copy, fma, fresh_thread_id, global, pinned, rolled, shared};
use core::array::from_fn;

/// Rows, or columns, go one by one if at most so many lanes have any.
const FEW: u32 = 3;

/// A word for the line with this lane's number, in each run of 32. The rows are one run.
type ByLane<T = u32> = [T; RUNS];

/// The places along k of the lone values that meet in a strip.
#[derive(Clone, Copy)]
pub struct Lone {
    row: u32,
    cols: ByLane,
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

    /// For a slice that starts at this `chunk`.
    ///
    /// # Safety
    /// As for [`Strip::finish`]. It ends with a barrier.
    #[inline(always)]
    pub unsafe fn mend<const COLS: u32>(self, strip: &Strip<COLS>, chunk: u32) {
        rolled(
            2,
            #[inline(always)]
            |side| {
                let are_rows = side == 0;
                let places = if are_rows { [self.row, NONE, NONE, NONE] } else { self.cols };
                let all = places.iter().fold(NONE, |all, place| all & place);
                let count = warp::ballot(all != NONE).count_ones();
                if count == 0 {
                    return;
                }
                let operands @ [_, (other, _)] =
                    strip.operands(are_rows, chunk as usize * CHUNK as usize);
                // The copies count a stride's bytes in 32 bits.
                let is_vast = (other.row_stride | other.col_stride) >> 30 != 0;
                // SAFETY: the caller's promise, and the survey found those places.
                unsafe {
                    if (count <= FEW) | is_vast {
                        mend_each(strip, are_rows, places, operands);
                    } else {
                        mend_together(strip, are_rows, places, operands);
                    }
                }
                warp::sync();
            },
        );
    }
}

/// Calls `work` for each run of the strip's columns, with its number and this lane's word.
#[inline(always)]
fn for_each_run<const COLS: u32, T: Copy>(mut words: ByLane<T>, mut work: impl FnMut(u32, T)) {
    rolled(
        COLS / LANES,
        #[inline(always)]
        |run| {
            work(run, words[0]);
            words = from_fn(|i| words[(i + 1) % RUNS]);
        },
    );
}

/// The `operands` are the lone lines' and the other.
#[inline(always)]
unsafe fn mend_each<const COLS: u32>(
    strip: &Strip<COLS>,
    are_rows: bool,
    places: ByLane,
    operands: [Lines; 2],
) {
    for_each_run::<COLS, _>(
        places,
        #[inline(always)]
        |run, own| {
            let mut lanes = warp::ballot(own != NONE);
            while lanes != 0 {
                let lane = lanes.trailing_zeros();
                let (line, place) = (run * LANES + lane, warp::read_lane(own, lane));
                let mend = |sum, factors| mended::<true>(sum, place, factors);
                // SAFETY: the caller's promise, and no two of these lines cross.
                unsafe { strip.revise(are_rows, (line, place as usize), operands, mend) };
                lanes &= lanes - 1;
            }
        },
    );
}

/// Likewise.
#[inline(always)]
unsafe fn mend_together<const COLS: u32>(
    strip: &Strip<COLS>,
    are_rows: bool,
    places: ByLane,
    [lone, (other, len)]: [Lines; 2],
) {
    let lines: ByLane = from_fn(|run| run as u32 * LANES + fresh_thread_id() % LANES);
    let present = lines.map(|line| if line < len { line } else { NONE });
    // Between them, an output's row and column give a place and a line of the other operand.
    let [mut rows, mut cols] = if are_rows { [places, present] } else { [present, places] };
    let is_along_k = other.col_stride == 1;
    let stride = if is_along_k { other.row_stride } else { other.col_stride };
    let source = (other.first, 4 * stride as u32);
    // SAFETY: the caller's promise. The sums are read again once every lane's copies have landed.
    unsafe {
        strip.await_sums();
        leave_nan(strip, &mut rows[0], &mut cols);
        warp::sync();
        // L1 takes a cycle for each of its lines that a copy touches, so the lanes go the way that
        // the other operand runs.
        if are_rows == is_along_k {
            gather::<COLS, true>(strip, rows, cols, source);
        } else {
            gather::<COLS, false>(strip, cols, rows, source);
        }
        async_copy::commit();
        let values: ByLane<f32> = from_fn(|run| read(lone, lines[run], places[run]));
        let values = from_fn(|run| if places[run] == NONE { 1.0 } else { values[run] });
        let [rows, cols] = if are_rows { [values, [1.0; RUNS]] } else { [[1.0; RUNS], values] };
        async_copy::wait(0);
        warp::sync();
        scale(strip, rows[0], cols);
    }
}

/// Sets to [`NONE`] this lane's `row` and `cols` that have a NaN. It is in every sum of such a line,
/// since a zero that meets it gives NaN.
#[inline(always)]
unsafe fn leave_nan<const COLS: u32>(strip: &Strip<COLS>, row: &mut u32, cols: &mut ByLane) {
    let lane = fresh_thread_id() % LANES;
    // SAFETY: the caller's promise.
    let is_nan = |row, col| unsafe { f32::is_nan(shared::load!(strip.at(row, col))) };
    let in_row = |row| -> ByLane<bool> {
        from_fn(|run| run as u32 * LANES < COLS && is_nan(row, run as u32 * LANES + lane))
    };
    if warp::any(in_row(0).iter().fold(is_nan(lane, 0), |any, is| any | is)) {
        let mut nan_cols = [NONE; RUNS];
        rolled(
            STRIP,
            #[inline(always)]
            |index| {
                let are_nan = in_row(index);
                nan_cols = from_fn(|run| if are_nan[run] { nan_cols[run] } else { 0 });
                let has_number = are_nan[..(COLS / LANES) as usize].contains(&false);
                if !warp::any(has_number) & (index == lane) {
                    *row = NONE;
                }
            },
        );
        *cols = from_fn(|run| cols[run] | nan_cols[run]);
    }
}

/// Starts to copy `first[own + stride * stepped]` over each sum for which neither is [`NONE`].
///
/// A lane's `own` lines are a row if it `HAS_ROW`, and otherwise columns. The warp steps through the
/// lines that cross those, for 32 copies a lane in each part.
#[inline(always)]
unsafe fn gather<const COLS: u32, const HAS_ROW: bool>(
    strip: &Strip<COLS>,
    own: ByLane,
    stepped: ByLane,
    (first, stride_bytes): (*mut f32, u32),
) {
    let runs = if HAS_ROW { 1 } else { COLS / LANES };
    let from = own.map(|index| first.wrapping_add(index as usize));
    // A bit for each copy. Tested any other way, each would wait 13 cycles for its predicate.
    let owned = (0..runs).fold(0, |bits, run| bits | u32::from(own[run as usize] != NONE) << run);
    let owned = owned * (u32::MAX / ((1 << runs) - 1));
    for_each_run::<COLS, _>(
        if HAS_ROW { stepped } else { [stepped[0]; RUNS] },
        #[inline(always)]
        |part, stepped| {
            let (lane, start) = (fresh_thread_id() % LANES, pinned(part * (LANES / runs)));
            let of_step =
                |step| warp::read_lane(stepped, if HAS_ROW { step } else { start + step });
            let repeat = FinishedTile::<COLS>::repeat;
            let corners = [0, 1, 2, 3, 4, 5, 6, 7].map(|i| match HAS_ROW {
                true => pinned(strip.at(lane, 4 * i) + repeat(0, start)),
                false => pinned(strip.at(i, lane) + repeat(start, 0)),
            });
            let wanted = pinned(owned & warp::ballot(of_step(lane / runs) != NONE));
            // All at once, or each shuffle would queue behind the copy before it.
            let mut indices = [0; LANES as usize];
            for step in 0..LANES / runs {
                indices[step as usize] = of_step(step);
            }
            for copy in 0..LANES {
                let (step, run) = (copy / runs, copy % runs);
                let to = match HAS_ROW {
                    true => corners[step as usize / 4] + 4 * (step % 4),
                    false => corners[step as usize % 8] + repeat(step / 8 * 8, run * LANES),
                };
                let bytes = indices[step as usize] as usize * pinned(stride_bytes) as usize;
                let from = from[run as usize].wrapping_byte_add(bytes);
                // SAFETY: the caller's promise, and each sum has one lane.
                unsafe { async_copy::start_if!(to, from, wanted & 1 << copy) };
            }
        },
    );
}

/// Multiplies each sum by a factor for its `row` and one for its column, of which one is 1.
#[inline(always)]
unsafe fn scale<const COLS: u32>(strip: &Strip<COLS>, row: f32, cols: ByLane<f32>) {
    let lane = fresh_thread_id() % LANES;
    let (top, left) = (lane / 8, lane % 8 * 4);
    let of_lane = |own: f32, lane| f32::from_bits(warp::read_lane(own.to_bits(), lane));
    let rows: [_; STRIP as usize / 4] = from_fn(|i| of_lane(row, top + 4 * i as u32));
    for_each_run::<COLS, _>(
        cols,
        #[inline(always)]
        |run, col| {
            let repeat = FinishedTile::<COLS>::repeat;
            let corners =
                [0, 4].map(|down| pinned(strip.at(top + down, left) + repeat(0, run * LANES)));
            let cell = |i: usize| corners[i % 2] + repeat(i as u32 / 2 * 8, 0);
            let cols = [0, 1, 2, 3].map(|i| of_lane(col, left + i));
            // SAFETY: the caller's promise, and each quad has one lane.
            unsafe {
                let quads: [[f32; 4]; STRIP as usize / 4] = from_fn(|i| shared::load4!(cell(i)));
                for i in 0..quads.len() {
                    shared::store4!(cell(i), from_fn(|j| fma(quads[i][j], rows[i] * cols[j], 0.0)));
                }
            }
        },
    );
}
