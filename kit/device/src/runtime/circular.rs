//! The sine and cosine of an `f32`, in `f32`. `libm`'s compute in `f64`, and need a stack.

use core::f32::consts::{FRAC_2_PI, FRAC_PI_2};

use crate::ptx::fma;

/// π/2 as a sum of three floats.
const QUARTER_TURN: [f32; 3] = [FRAC_PI_2, -4.371_139e-8, -1.715_124_5e-15];
/// Past this, those three do not hold enough of π.
const NEAR: f32 = 1e5;
/// The bits of 2/π, from 32 places before the point.
static TWO_OVER_PI: [u32; 8] =
    [0, 0xa2f9_836e, 0x4e44_1529, 0xfc27_57d1, 0xf534_ddc0, 0xdb62_9599, 0x3c43_9041, 0xfe51_63ab];

#[inline(always)]
pub fn sin_cos(x: f32) -> (f32, f32) {
    let (quarters, rest) = if x.abs() <= NEAR { reduce_near(x.abs()) } else { reduce_far(x.abs()) };
    // Taylor's series, since `rest` is at most π/4.
    let square = rest * rest;
    let series = |terms: [f32; 4]| {
        fma(fma(fma(terms[3], square, terms[2]), square, terms[1]), square, terms[0])
    };
    let sin = series([-1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0]);
    let cos = series([-1.0 / 2.0, 1.0 / 24.0, -1.0 / 720.0, 1.0 / 40_320.0]);
    let (sin, cos) = (fma(rest * square, sin, rest), fma(square, cos, 1.0));

    let (sin, cos) = if quarters & 1 == 0 { (sin, cos) } else { (cos, -sin) };
    let flip = |value: f32, sign: u32| f32::from_bits(value.to_bits() ^ (sign & 1 << 31));
    (flip(sin, quarters << 30 ^ x.to_bits()), flip(cos, quarters << 30))
}

/// The nearest number of quarter turns, of which only the last two bits count, and what is left.
#[inline(always)]
fn reduce_near(x: f32) -> (u32, f32) {
    // Adding this rounds to an integer, and leaves it in the low bits.
    const SHIFT: f32 = (3 << 22) as f32;
    let shifted = fma(x, FRAC_2_PI, SHIFT);
    let (back, [high, middle, low]) = (SHIFT - shifted, QUARTER_TURN);
    (shifted.to_bits(), fma(back, low, fma(back, middle, fma(back, high, x))))
}

/// The same by Payne and Hanek's method: earlier bits of 2/π than these 96 add only whole turns.
#[cold]
#[inline(always)]
fn reduce_far(x: f32) -> (u32, f32) {
    let significand = x.to_bits() & 0x7f_ffff | 1 << 23;
    let first_bit = (x.to_bits() >> 23) - 120;
    let word = |at| u128::from(TWO_OVER_PI[(first_bit as usize / 32).min(4) + at]);
    let window = (word(0) << 96 | word(1) << 64 | word(2) << 32 | word(3)) << (first_bit % 32);
    // Quarter turns, with two bits before the point.
    let turns = (((window >> 32) * u128::from(significand)) >> 32) as u64;
    let rest = (turns << 2) as i64 as f32 * (FRAC_PI_2 / (1_u128 << 64) as f32);
    // Infinity and NaN give NaN.
    ((turns.wrapping_add(1 << 61) >> 62) as u32, fma(x, 0.0, rest))
}
