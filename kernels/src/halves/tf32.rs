//! From a float to two TF32 halves.

use super::{Halves, is_fractional};
use crate::ptx::fma;
use core::array::from_fn;

/// Both operands are multiplied by this, so that even a subnormal's halves are normal.
pub const SCALE: f32 = (1 << 24) as f32;
/// Values in a sum on the tensor cores.
const STEP: usize = 16;

/// The part of its size that a step's sum loses, if one of its groups has a value and if all do.
/// Fitted: see docs/accuracy.md.
const BIAS: [f32; 2] = [2.6e-8, 5.9e-8];
/// A line's values fall into groups, by their place modulo this.
pub const GROUPS: u32 = 4;

/// What some values of a line are like. The bits of more values are joined by `|`.
#[derive(Clone, Copy, Default)]
pub struct Marks(pub u32);

impl Marks {
    /// Some value has all of a float's 24 bits. This and the next are the values' own bits.
    pub const FULL: u32 = 1;
    /// Some value has more bits than its high half.
    pub const LONG: u32 = (1 << 13) - 1;
    /// Some value is known to be no integer.
    pub const FRACTIONAL: u32 = 1 << 13;
    /// Some were lifted.
    pub const LIFTED: u32 = 1 << 14;
    /// From here up, a bit for each group that has a value other than zero.
    const GROUP_SHIFT: u32 = 16;

    #[inline(always)]
    pub fn has(self, mark: u32) -> bool {
        self.0 & mark != 0
    }

    #[inline(always)]
    pub fn groups(self) -> u32 {
        self.0 >> Self::GROUP_SHIFT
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

/// The halves of a line's step. Each low half is *lifted* by what truncation will take from that
/// value's products, which cancels the tensor cores' bias at no cost to the multipliers. Values
/// whose products may be exact are left as they are: integers, and those that high halves hold.
#[inline(always)]
pub fn split_and_lift(values: [f32; STEP]) -> ([Halves<f32>; STEP], Marks) {
    let quads = values.as_chunks::<{ GROUPS as usize }>().0;
    let (mut marks, mut bits) = (Marks(0), 0);
    for group in 0..GROUPS {
        let joined = quads.iter().fold(0, |bits, quad| bits | quad[group as usize].to_bits());
        marks.0 |= u32::from(f32::from_bits(joined) != 0.0) << (Marks::GROUP_SHIFT + group);
        bits |= joined;
    }
    let slope = (BIAS[1] - BIAS[0]) / (GROUPS - 1) as f32;
    let bias = fma(marks.0.count_ones() as f32, slope, BIAS[0] - slope);
    marks.0 |= bits & Marks::LONG;

    // Integers give an integer, whether they are added or their bits are joined. The sum of a sample
    // catches dense values, and the bits catch sparse ones.
    let [w, x, y, z] = from_fn(|i| quads[i][i]);
    if is_fractional((w + x) + (y + z)) | is_fractional(f32::from_bits(bits)) {
        marks.0 |= Marks::FRACTIONAL | if marks.has(Marks::LONG) { Marks::LIFTED } else { 0 };
    }
    let bias = if marks.has(Marks::LIFTED) { bias } else { 0.0 };
    let halves = values.map(|value| {
        let Halves { high, low } = split(value);
        // Half of the last bit that the tensor cores keep, so that their cut rounds it.
        Halves { high, low: f32::from_bits(fma(high, bias, low).to_bits().wrapping_add(1 << 12)) }
    });
    (halves, marks)
}
