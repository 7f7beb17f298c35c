//! From a float to two TF32 halves.

use super::{Halves, is_fractional};
use crate::ptx::{fma, pinned};
use core::array::from_fn;

/// Both operands are multiplied by this, so that even a subnormal's halves are normal.
pub const SCALE: f32 = (1 << 24) as f32;
/// What a sum of 1 then stands for.
pub const UNIT: f32 = 1.0 / (SCALE * SCALE);
/// Values in a sum on the tensor cores.
const STEP: usize = 16;
/// The bits of a float that the tensor cores ignore,
const CUT: u32 = (1 << 13) - 1;
/// and half of the last that they keep. Adding that makes their cut round.
const ROUNDING: u32 = 1 << 12;

/// The part of its size that a step's sum loses, if one of its groups has a value and if all do.
/// Fitted: see docs/accuracy.md.
const BIAS: [f32; 2] = [2.6e-8, 5.9e-8];
const SLOPE: f32 = (BIAS[1] - BIAS[0]) / (GROUPS - 1) as f32;
/// A line's values fall into groups, by their place modulo this.
const GROUPS: u32 = 4;

/// What some values of a line are like. The bits of more values are joined by `|`.
#[derive(Clone, Copy, Default)]
pub struct Marks(pub u32);

impl Marks {
    /// Some value has all of a float's 24 bits. This and the next two are the values' own bits.
    pub const FULL: u32 = 1;
    /// Some value has more bits than its high half.
    pub const LONG: u32 = CUT;
    /// Some value is no power of two.
    pub const MANTISSA: u32 = (1 << 23) - 1;
    /// Some value is known to be no integer.
    pub const FRACTIONAL: u32 = 1 << 23;
    /// There are some values.
    pub const PRESENT: u32 = 1 << 24;

    #[inline(always)]
    pub fn has(self, mark: u32) -> bool {
        self.0 & mark != 0
    }

    /// Values whose products may be exact get no lift: integers, and those that high halves hold.
    #[inline(always)]
    pub fn are_lifted(self) -> bool {
        self.has(Self::FRACTIONAL) & self.has(Self::LONG)
    }
}

/// The scaled value's high half, and all the rest. The tensor cores cut that to 11 bits by
/// themselves. Inf gives NaN.
#[inline(always)]
pub fn split(value: f32) -> Halves<f32> {
    // Veltkamp's method rounds to TF32's 11 bits in two operations.
    const SHIFT: f32 = (1 << 13) as f32;
    let high = fma(value, -SHIFT * SCALE, value * ((SHIFT + 1.0) * SCALE));
    Halves { high, low: fma(value, SCALE, -high) }
}

/// The joined bits of a line's step, and its *lift*: the part of each value that truncation will take
/// from its products.
#[inline(always)]
pub fn bits_and_lift(values: [f32; STEP]) -> (u32, f32) {
    let (mut bits, mut lift) = (0, BIAS[0] - SLOPE);
    for group in 0..GROUPS as usize {
        // Pinned, or LLVM would join each value twice.
        let own = pinned(joined::<4>(from_fn(|i| values[i * GROUPS as usize + group])));
        lift = fma(f32::from(f32::from_bits(own) != 0.0), SLOPE, lift);
        bits |= own;
    }
    (bits, lift)
}

/// Every bit that any of the `values` has.
#[inline(always)]
pub fn joined<const N: usize>(values: [f32; N]) -> u32 {
    values.iter().fold(0, |bits, value| bits | value.to_bits())
}

/// Whether a step, with these joined `bits`, surely has a value that is no integer.
#[inline(always)]
pub fn has_fraction(values: [f32; STEP], bits: u32) -> bool {
    // Integers give an integer, whether they are added or their bits are joined. The sum of a sample
    // catches dense values, and the bits catch sparse ones.
    let [w, x, y, z] = from_fn(|i| values[5 * i]);
    is_fractional((w + x) + (y + z)) | is_fractional(f32::from_bits(bits))
}

/// Whether some integers may need lo·lo. Only those over 2¹¹ have low halves, and the product
/// of two is promised only below 2²⁴, so each lies between 2¹¹ and 2¹³.
#[inline(always)]
pub fn needs_low_terms(values: &[f32]) -> bool {
    (0..values.len()).map(|i| (values[i].abs() - 5120.0).abs()).fold(f32::INFINITY, f32::min)
        < 3072.0
}

/// As [`split`], with the `lift` added to the low half. That cancels the tensor cores' bias at no
/// cost to the multipliers.
#[inline(always)]
pub fn split_and_lift(value: f32, lift: f32) -> Halves<f32> {
    let Halves { high, low } = split(value);
    Halves { high, low: f32::from_bits(fma(high, lift, low).to_bits().wrapping_add(ROUNDING)) }
}

/// What the tensor cores cut from a `low` half, which `IS_ROUNDED` if it came from [`split_and_lift`].
/// With no lift that is one bit, which only a value of 24 bits can have.
#[inline(always)]
pub fn last_bit<const IS_ROUNDED: bool>(low: f32) -> f32 {
    let bits = low.to_bits();
    f32::from_bits(bits.wrapping_sub(u32::from(IS_ROUNDED) * ROUNDING))
        - f32::from_bits(bits & !CUT)
}
