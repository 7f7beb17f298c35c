//! A *lone* line has one value that is not zero, as in a permutation, a selection or a diagonal.
//!
//! Each of its outputs is one product, which FP32 rounds correctly and halves do not. So the
//! tensor cores' sums for it are replaced, on their way out, by products of the operands as they
//! are. That reads one value for each such output, and other lines cost nothing. A line is judged
//! in each slice of k by itself: the other slices give exact zeros.

use crate::ptx::{fma, global};
use crate::view::Strided;

/// The place along k of a line that is not lone.
pub const NONE: u32 = u32::MAX;
/// The most runs of 32 columns in a tile. A lane knows the place of its own column in each.
pub const RUNS: usize = 4;

/// An operand from some line on, and how many lines it has from there.
pub type Lines = (Strided, u32);

/// A line's lone value, or zero if there is none.
///
/// # Safety
/// A value exists at that place.
#[inline(always)]
pub unsafe fn read((operand, lines): Lines, line: u32, place: u32) -> f32 {
    let from = operand.element((line as usize, place as usize));
    // SAFETY: the caller's promise, and the test.
    unsafe { global::load_or_zero!(from, (place != NONE) & (line < lines)) }
}

/// What takes the place of a `sum` in the line with this `place`. If it `MAY_BE_NAN`, that stays:
/// a zero that meets NaN gives NaN.
#[inline(always)]
pub fn mended<const MAY_BE_NAN: bool>(sum: f32, place: u32, [a, b]: [f32; 2]) -> f32 {
    if (place == NONE) | (MAY_BE_NAN && sum.is_nan()) { sum } else { fma(a, b, 0.0) }
}
