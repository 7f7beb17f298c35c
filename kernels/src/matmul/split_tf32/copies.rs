//! A thread's share of the copies that bring one operand's stages. It is worked out once for each run
//! of stages that are alike, since the copier takes its instructions from the other warps' time.
//!
//! A quad of a skewed row may reach up to three floats past a tile's edge, but never outside the operand.

use super::layout::STAGE;
use super::raw::Raw;
use crate::ptx::{async_copy, fresh_thread_id, global, hopper::WARPGROUP, pinned};
use crate::view::Strided;

/// A thread copies one quad or float in each *sweep*. They lie a constant way apart.
pub struct Copies<const LINES: u32> {
    is_in_quads: bool,
    /// The first sweep's.
    first: Place,
    /// Bytes from one sweep to the next, in global memory and in the stage.
    steps: (i64, u32),
    /// Bytes from one stage to the next.
    advance: i64,
    /// A skewed row reaches into one more quad. It goes nowhere if `to` is 0.
    last: Place,
}

#[derive(Clone, Copy)]
struct Place {
    from: u64,
    to: u32,
    /// How many, from this one on, are not padding.
    present: u32,
}

impl<const LINES: u32> Copies<LINES> {
    /// For stages from the start of `source` on, with zeros beyond their `len` values of k, and any of
    /// the operand's values beyond its `lines`. If they `have_margins`, the three floats on either side
    /// of each stored row may be read.
    #[inline(always)]
    pub fn new(raw: Raw, source: Strided, (lines, len): (u32, u32), have_margins: bool) -> Self {
        let (lines, len) = (lines.min(LINES), len.min(STAGE));
        let (shape, (rows, cols), stride) = match raw.is_along_k {
            true => ((raw.lines, STAGE), (lines, len), source.row_stride),
            false => ((STAGE, raw.lines), (len, lines), source.col_stride),
        };
        let is_aligned = ((source.first.addr() / 4) | stride).is_multiple_of(4);
        let is_in_quads =
            if is_aligned { cols.is_multiple_of(4) } else { have_margins & raw.is_skewed() };
        // Threads side by side. Sweeps go down by multiples of four rows, or along, so they share a skew.
        let (across, goes_down) = match (is_in_quads, raw.is_along_k) {
            (true, _) => (shape.1 / 4, true),
            (false, true) => (STAGE, true),
            (false, false) => (WARPGROUP / STAGE, false),
        };
        let (id, shift) = (fresh_thread_id() % WARPGROUP, across.trailing_zeros());
        let (row, col) = (id >> shift, (id & (across - 1)) << if is_in_quads { 2 } else { 0 });
        // Quads start early, and single floats land late.
        let skew = raw.skew_of(row);
        let (early, late) = if is_in_quads { (skew, 0) } else { (0, skew) };
        let down = WARPGROUP >> shift;
        let (steps, present) = if goes_down {
            let sweeps = (rows + down - 1 - row) >> (WARPGROUP.ilog2() - shift);
            (
                (4 * i64::from(down) * stride as i64, down * raw.stride()),
                if col < cols + early { sweeps } else { 0 },
            )
        } else {
            (
                (4 * i64::from(across), 4 * across),
                if row < rows { (cols + across - 1 - col) >> shift } else { 0 },
            )
        };
        let from = |row: u32, col: u32, early: u32| {
            let first = source.first.wrapping_add(row as usize * stride);
            first.wrapping_offset(col.wrapping_sub(early) as i32 as isize).addr() as u64
        };
        let has_last = is_in_quads & raw.is_skewed() & (id < shape.0);
        Self {
            is_in_quads,
            first: Place {
                from: from(row, col, early),
                to: row * raw.stride() + 4 * (col + late),
                present,
            },
            steps,
            advance: 4 * i64::from(STAGE) * source.col_stride as i64,
            last: Place {
                from: from(id, shape.1, raw.skew_of(id)),
                to: if has_last { id * raw.stride() + 4 * shape.1 } else { 0 },
                present: u32::from((id < rows) & (shape.1 < cols + raw.skew_of(id))),
            },
        }
    }

    /// An aligned address that cannot be known before all else is.
    #[inline(always)]
    pub fn address(&self) -> usize {
        (self.first.from | self.last.from) as usize
    }

    /// Starts to copy the next stage.
    ///
    /// # Safety
    /// A whole warpgroup calls this. Those values exist, and `stage` is this operand's part of one
    /// that has room.
    #[inline(always)]
    pub unsafe fn start(&mut self, stage: u32) {
        // SAFETY: the caller's promise, and nothing is read of the padding.
        unsafe {
            if self.is_in_quads {
                self.sweep::<4>(stage);
                if self.last.to != 0 {
                    async_copy::start4!(stage + self.last.to, self.last.from, self.last.present);
                    global::advance(&mut self.last.from, self.advance);
                }
            } else {
                self.sweep::<1>(stage);
            }
        }
        global::advance(&mut self.first.from, self.advance);
    }

    /// Each address is a sum. ptxas would multiply, which competes with the tensor cores.
    #[inline(always)]
    unsafe fn sweep<const WIDTH: u32>(&self, stage: u32) {
        let (mut from, mut to, present) =
            (self.first.from, stage + self.first.to, pinned(self.first.present));
        for sweep in 0..LINES.next_power_of_two() * STAGE / WARPGROUP / WIDTH {
            // SAFETY: the caller's promise.
            unsafe {
                if WIDTH == 4 {
                    // Signed, or ptxas would share these tests with the other width's, and save them all.
                    async_copy::start4!(to, from, u32::from((sweep as i32) < present as i32));
                } else {
                    async_copy::start!(to, from, u32::from(sweep < present));
                }
            }
            to = pinned(to + self.steps.1);
            global::advance(&mut from, self.steps.0);
        }
    }
}
