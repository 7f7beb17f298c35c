//! The power of two that brings a token, or a row of weights, into FP16's range.

use crate::halves::scale::power_of_two;

/// Values are scaled to under twice 2 to the this.
const TARGET: i32 = 14;
/// With this exponent, every subnormal is held exactly.
const LEAST: i32 = -112;
/// What turns a magnitude's size into its unit.
const UNIT: f32 = 1.0 / (1 << (2 * TARGET)) as f32;

/// The exponent of a bound on some values.
#[derive(Clone, Copy)]
pub struct Magnitude(i32);

impl Magnitude {
    /// Of a `bound` that is not negative.
    #[inline(always)]
    pub fn of(bound: f32) -> Self {
        Self(exponent(bound).max(LEAST))
    }

    /// What the values are multiplied by before they are split.
    #[inline(always)]
    pub fn factor(self) -> f32 {
        power_of_two(TARGET - self.0)
    }

    #[inline(always)]
    pub fn size(self) -> f32 {
        power_of_two(self.0)
    }

    /// A product of halves, times one factor's unit and the other's size, is that of the values.
    /// Neither step leaves FP32's range much before the result does.
    #[inline(always)]
    pub fn unit(self) -> f32 {
        self.size() * UNIT
    }
}

/// The size whose unit this is, without the [gain](super::truncation::gain) that a note adds. NaN
/// gives Inf, which turns its token's dot products, all zero, into NaN.
#[inline(always)]
pub fn size_of_unit(unit: f32) -> f32 {
    power_of_two(exponent(unit * (1.0 / UNIT)))
}

/// −127 for zero and subnormals, and 128 for Inf and NaN.
#[inline(always)]
pub fn exponent(value: f32) -> i32 {
    (value.to_bits() << 1 >> 24) as i32 - 127
}
