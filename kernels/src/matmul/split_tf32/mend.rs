//! Mends the [lone](crate::matmul::lone) lines of a warp's sums, in its registers. Sums with NaN
//! are not kept, since they take FP64.

use super::channels::Channels;
use super::layout::Job;
use super::schedule::Task;
use crate::halves::tf32::Marks;
use crate::matmul::lone::{Lines, NONE, RUNS, mended, read};
use crate::ptx::warp::{self, LANES};
use crate::ptx::{fresh_thread_id, global, pinned, shared, wgmma};
use core::array::from_fn;

/// The places along k of the lone values that meet in a warp's sums.
#[derive(Clone, Copy)]
pub struct Lone {
    /// For this thread's two rows.
    pub rows: [u32; 2],
    /// For this lane's column in each run of 32.
    pub cols: [u32; RUNS],
    /// What this lane's values of A, and its columns of B, are like,
    pub marks: [Marks; 2],
    /// and whether any may have lost a bit, or had a lift or a gain.
    pub is_changed: bool,
}

impl Lone {
    /// The `task` is fetched only if there are any, or every tile would work out their addresses.
    ///
    /// # Safety
    /// The whole warp calls this, and the places are of values that exist.
    #[inline(always)]
    pub unsafe fn mend<const COLS: u32, const SUMS: usize>(
        self,
        sums: &mut [f32; SUMS],
        job: &Job,
        task: impl Fn() -> Task,
    ) {
        let ([upper, lower], [w, x, y, z]) = (self.rows, self.cols);
        if core::intrinsics::likely(!warp::any(upper & lower & w & x & y & z != NONE))
            || self.are_exact()
        {
            return;
        }
        let (task, warp) = (task(), fresh_thread_id() / LANES);
        let ((a, b, _), top) = (task.operands(job), wgmma::first_sum(warp * LANES).0);
        let [rows, cols] = task.extent(job);
        let operands =
            [(a.pinned().from((top as usize, 0)), rows.saturating_sub(top)), (b.pinned(), cols)];
        // SAFETY: the caller's promise.
        unsafe {
            if warp::any(upper & lower != NONE) {
                mend_rows(sums, self.rows, operands);
            }
            mend_cols(sums, self.cols, operands, Channels::<COLS>::strip(warp));
        }
    }

    /// Whether the tensor cores rounded no product: both factors are short, or one is a power of two.
    #[inline(always)]
    fn are_exact(self) -> bool {
        let ([a, b], in_any) = (self.marks, |marks: Marks, mark| warp::any(marks.has(mark)));
        let only_shifts = !in_any(a, Marks::MANTISSA) | !in_any(b, Marks::MANTISSA);
        !in_any(Marks(a.0 | b.0), Marks::LONG) | only_shifts & !warp::any(self.is_changed)
    }
}

/// A thread's `i`th column, from its first.
#[inline(always)]
fn col(i: usize) -> u32 {
    (i / 2 * 8 + i % 2) as u32
}

/// Which of its sums lies there, in its upper `row` or its lower.
#[inline(always)]
fn index(row: usize, i: usize) -> usize {
    i / 2 * 4 + 2 * row + i % 2
}

/// A is given from the warp's first row.
#[inline(always)]
unsafe fn mend_rows<const SUMS: usize>(
    sums: &mut [f32; SUMS],
    places: [u32; 2],
    [a, (b, cols)]: [Lines; 2],
) {
    let (top, left) = wgmma::first_sum(fresh_thread_id() % LANES);
    let present =
        places.map(|place| pinned(if place == NONE { 0 } else { cols.saturating_sub(left) }));
    let (mut from, mut from_b) =
        (places.map(|place| b.element((left as usize, place as usize))), [0.0; SUMS]);
    // SAFETY: the caller's promise.
    let values = [0, 1].map(|row| unsafe { read(a, top + 8 * row as u32, places[row]) });
    // Both rows read a column together, while L1 still has it.
    for turn in 0..SUMS {
        let (i, row) = (turn / 2, turn % 2);
        // SAFETY: the caller's promise, and the test keeps reads inside B.
        from_b[index(row, i)] = unsafe { global::load_or_zero!(from[row], col(i) < present[row]) };
        from[row] = global::ahead(from[row], b.row_stride * (col(i + 1) - col(i)) as usize);
    }
    for i in 0..SUMS {
        sums[i] = mended::<false>(sums[i], places[i / 2 % 2], [values[i / 2 % 2], from_b[i]]);
    }
}

/// Likewise. A thread has eight columns of each run.
///
/// L1 takes a cycle for each of its lines that a load touches. So if A runs along k, a load takes one
/// row, with a column for each lane, and the values are dealt out through the warp's `strip`.
#[inline(always)]
unsafe fn mend_cols<const SUMS: usize>(
    sums: &mut [f32; SUMS],
    places: [u32; RUNS],
    [(a, rows), b]: [Lines; 2],
    strip: shared::Tile,
) {
    let (lane, has_any) = (fresh_thread_id() % LANES, places.map(|place| warp::any(place != NONE)));
    let (top, is_along_k) = (wgmma::first_sum(lane).0, a.col_stride == 1);
    let (mut values, mut from_a) = ([0.0; RUNS], [[0.0; 16]; RUNS]);
    // SAFETY: the caller's promise, and the tests keep reads inside A.
    unsafe {
        for run in 0..SUMS / 16 {
            if !has_any[run] {
                continue;
            }
            values[run] = read(b, run as u32 * LANES + lane, places[run]);
            if is_along_k {
                let present = pinned(if places[run] == NONE { 0 } else { rows });
                let mut from = a.element((0, places[run] as usize));
                for row in 0..16 {
                    from_a[run][row] = global::load_or_zero!(from, (row as u32) < present);
                    from = global::ahead(from, a.row_stride);
                }
            } else {
                let places = deal(places[run]);
                from_a[run] = from_fn(|i| read((a, rows), top + i as u32 / 8 * 8, places[i % 8]));
            }
        }
        for run in 0..SUMS / 16 {
            if !has_any[run] {
                continue;
            }
            let (values, places) = (deal(values[run].to_bits()), deal(places[run]));
            for row in 0..2 {
                let mut from_a: [f32; 8] = from_a[run].as_chunks().0[row];
                if is_along_k {
                    deal_through(strip, &mut from_a, lane);
                }
                for i in 0..8 {
                    let sum = &mut sums[index(row, 8 * run + i)];
                    *sum = mended::<false>(*sum, places[i], [from_a[i], f32::from_bits(values[i])]);
                }
            }
        }
    }
}

/// What the lanes hold for their own columns of a run, for this thread's.
#[inline(always)]
fn deal(own: u32) -> [u32; 8] {
    let left = wgmma::first_sum(fresh_thread_id()).1;
    from_fn(|i| warp::read_lane(own, left + col(i)))
}

/// Exchanges eight rows of this `lane`'s own column for the `values` where its sums lie in those.
#[inline(always)]
unsafe fn deal_through(strip: shared::Tile, values: &mut [f32; 8], lane: u32) {
    let (top, left) = wgmma::first_sum(lane);
    // SAFETY: the caller's promise that the strip is this warp's. Barriers part writes from reads.
    unsafe {
        for row in 0..values.len() {
            shared::store!(strip.at(row as u32, lane), values[row]);
        }
        warp::sync();
        for pair in 0..values.len() / 2 {
            values.as_chunks_mut().0[pair] = shared::load2!(strip.at(top, left + col(2 * pair)));
        }
        warp::sync();
    }
}
