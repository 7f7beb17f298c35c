//! Mends the [lone](crate::matmul::lone) lines of a warp's sums, in its registers.

use super::layout::Job;
use super::schedule::Task;
use crate::matmul::lone::{Lines, NONE, RUNS, any_among, mended, read};
use crate::ptx::warp::{self, LANES};
use crate::ptx::{fresh_thread_id, global, pinned, wgmma};
use core::array::from_fn;

/// The places along k of the lone values that meet in a warp's sums.
#[derive(Clone, Copy)]
pub struct Lone {
    /// For this thread's two rows.
    pub rows: [u32; 2],
    /// For this lane's column in each run of 32.
    pub cols: [u32; RUNS],
}

impl Lone {
    /// The `task` is fetched only if there are any, or every tile would work out their addresses.
    ///
    /// # Safety
    /// The whole warp calls this, and the places are of values that exist.
    #[inline(always)]
    pub unsafe fn mend<const SUMS: usize>(
        self,
        sums: &mut [f32; SUMS],
        job: &Job,
        task: impl Fn() -> Task,
    ) {
        let ([upper, lower], [w, x, y, z]) = (self.rows, self.cols);
        if core::intrinsics::likely(!any_among(&[upper, lower, w, x, y, z])) {
            return;
        }
        let (task, id) = (task(), fresh_thread_id());
        let ((a, b, _), top) = (task.operands(job), wgmma::first_sum(id).0);
        let rows = (job.output.rows - task.top).saturating_sub(top);
        let operands = [(a.from((top as usize, 0)), rows), (b, job.output.cols - task.left)];
        // SAFETY: the caller's promise.
        unsafe {
            if any_among(&self.rows) {
                mend_rows(sums, self.rows, operands);
            }
            mend_cols(sums, self.cols, operands);
        }
    }
}

/// A is given from this thread's first row.
#[inline(always)]
unsafe fn mend_rows<const SUMS: usize>(
    sums: &mut [f32; SUMS],
    places: [u32; 2],
    [a, (b, cols)]: [Lines; 2],
) {
    let (left, mut values, mut from_b) =
        (wgmma::first_sum(fresh_thread_id()).1, [0.0; 2], [0.0; SUMS]);
    for row in 0..2 {
        let present = pinned(if places[row] == NONE { 0 } else { cols.saturating_sub(left) });
        let mut from = b.element((left as usize, places[row] as usize));
        // SAFETY: the caller's promise, and the test keeps reads inside B.
        unsafe {
            values[row] = read(a, 8 * row as u32, places[row]);
            for index in 0..SUMS / 2 {
                let (eight, i) = (index / 2, index % 2);
                from_b[4 * eight + 2 * row + i] =
                    global::load_or_zero!(from, ((8 * eight + i) as u32) < present);
                from = global::ahead(from, b.row_stride * [1, 7][i]);
            }
        }
    }
    for i in 0..SUMS {
        sums[i] = mended(sums[i], places[i / 2 % 2], [values[i / 2 % 2], from_b[i]]);
    }
}

/// Likewise. A run of columns has 16 of a thread's sums.
#[inline(always)]
unsafe fn mend_cols<const SUMS: usize>(
    sums: &mut [f32; SUMS],
    places: [u32; RUNS],
    [a, b]: [Lines; 2],
) {
    let (lane, has_any) = (fresh_thread_id() % LANES, places.map(|place| any_among(&[place])));
    // What the lanes hold for their columns, for this thread's `i`th sum in their run.
    let deal = |own: u32| -> [u32; 16] {
        let cols: [u32; 8] =
            from_fn(|j| warp::read_lane(own, j as u32 / 2 * 8 + lane % 4 * 2 + j as u32 % 2));
        from_fn(|i| cols[i / 4 * 2 + i % 2])
    };
    let (mut values, mut from_a) = ([0.0; RUNS], [0.0; SUMS]);
    for run in 0..SUMS / 16 {
        if has_any[run] {
            let dealt = deal(places[run]);
            // SAFETY: the caller's promise.
            unsafe {
                values[run] = read(b, run as u32 * LANES + lane, places[run]);
                for i in 0..16 {
                    from_a[16 * run + i] = read(a, i as u32 / 2 % 2 * 8, dealt[i]);
                }
            }
        }
    }
    for run in 0..SUMS / 16 {
        if has_any[run] {
            let (values, places) = (deal(values[run].to_bits()), deal(places[run]));
            for i in 0..16 {
                let sum = &mut sums[16 * run + i];
                *sum = mended(*sum, places[i], [from_a[16 * run + i], f32::from_bits(values[i])]);
            }
        }
    }
}
