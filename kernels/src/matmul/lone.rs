//! A *lone* line has one value that is not zero, as in a permutation, a selection or a diagonal.
//!
//! Each of its outputs is one product, which FP32 rounds correctly and halves do not. So the
//! tensor cores' sums for it are replaced, on their way out, by products of the operands as they
//! are. That reads one value for each such output, and other lines cost nothing. A line is judged
//! in each slice of k by itself: the other slices give exact zeros.

use crate::ptx::warp::{self, LANES};
use crate::ptx::{fma, fresh_thread_id, global, pinned, rolled, shared};
use crate::view::Strided;
use core::array::from_fn;

/// The place of a line that is not lone.
pub const NONE: u32 = u32::MAX;
/// The most columns that a lane has.
const RUNS: usize = 4;
/// Lone rows whose loads are in flight together.
const BATCH: usize = 8;

/// The places along k of the lone values of a warp's outputs.
#[derive(Clone, Copy)]
pub struct Lone {
    /// For the row that has this lane's number.
    pub row: u32,
    /// For this lane's column in each run of 32.
    cols: [u32; RUNS],
}

impl Lone {
    #[cfg(feature = "sm_90a")]
    pub const NONE: Self = Self { row: NONE, cols: [NONE; RUNS] };

    /// From the place of this lane's row, and a way to find that of any of `COLS` columns.
    #[inline(always)]
    pub fn new<const COLS: u32>(row: u32, place_of_col: impl Fn(u32) -> u32) -> Self {
        let lane = fresh_thread_id() % LANES;
        let col =
            |run: u32| if run < COLS / LANES { place_of_col(run * LANES + lane) } else { NONE };
        Self { row, cols: from_fn(|run| col(run as u32)) }
    }

    /// Whether the warp has any.
    #[inline(always)]
    pub fn any(self) -> bool {
        warp::ballot(self.cols.iter().fold(self.row, |all, place| all & place) != NONE) != 0
    }

    /// Replaces the sums of lone lines, among `ROWS`×`COLS` that lie in shared memory at `cell`.
    /// Each operand is given from the first of those lines, with how many it has from there on.
    ///
    /// # Safety
    /// The whole warp calls this, after a barrier, and the sums are its alone. The places are of
    /// values that exist. It ends with a barrier.
    #[inline(always)]
    pub unsafe fn mend<const ROWS: usize, const COLS: u32>(
        mut self,
        [(a, rows), (b, cols)]: [(Strided, u32); 2],
        cell: impl Fn(u32, u32) -> u32,
    ) {
        let lane = fresh_thread_id() % LANES;
        // SAFETY: the caller's promise. The tests keep reads inside the operands, and each column
        // has one lane.
        unsafe {
            let read = |operand: Strided, (line, lines): (u32, u32), place: u32| -> f32 {
                let from = operand.element((line as usize, place as usize));
                global::load_or_zero!(from, (place != NONE) & (line < lines))
            };
            let replace = |row, col, place, a, b| {
                // A zero that meets NaN gives NaN.
                let sum: f32 = shared::load!(cell(row, col));
                shared::store!(
                    cell(row, col),
                    if (place == NONE) | sum.is_nan() { sum } else { fma(a, b, 0.0) }
                );
            };

            let (mut pending, mine) =
                (warp::ballot(self.row != NONE), read(a, (lane, rows), self.row));
            while pending != 0 {
                let first = pending.trailing_zeros() / BATCH as u32 * BATCH as u32;
                let places: [u32; BATCH] = from_fn(|i| warp::read_lane(self.row, first + i as u32));
                let from_b: [[f32; RUNS]; BATCH] = from_fn(|i| {
                    from_fn(|run| match run as u32 * LANES {
                        left if left < COLS => read(b, (left + lane, cols), places[i]),
                        _ => 0.0,
                    })
                });
                for i in 0..BATCH {
                    let row = first + i as u32;
                    let value = f32::from_bits(warp::read_lane(mine.to_bits(), row));
                    for run in 0..COLS / LANES {
                        replace(row, run * LANES + lane, places[i], value, from_b[i][run as usize]);
                    }
                }
                pending &= !(((1 << BATCH) - 1) << first);
            }

            rolled(COLS / LANES, |run| {
                let (col, place) = (run * LANES + lane, self.cols[0]);
                if warp::ballot(place != NONE) != 0 {
                    let value = read(b, (col, cols), place);
                    let present = pinned(if place == NONE { 0 } else { rows });
                    let mut from = a.element((0, place as usize));
                    let from_a: [f32; ROWS] = from_fn(|row| {
                        let value = global::load_or_zero!(from, (row as u32) < present);
                        from = global::ahead(from, a.row_stride);
                        value
                    });
                    let col = pinned(col);
                    for row in 0..ROWS {
                        replace(row as u32, col, place, from_a[row], value);
                    }
                }
                self.cols = from_fn(|run| self.cols[(run + 1) % RUNS]);
            });
        }
        warp::sync();
    }
}
