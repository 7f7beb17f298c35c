//! From a float to two TF32 halves.

use super::Halves;
use crate::ptx::fma;

/// Both operands are multiplied by this, so that even a subnormal's halves are normal.
pub const SCALE: f32 = (1 << 24) as f32;
/// Values in a sum on the tensor cores.
const STEP: usize = 16;

/// The part of its size that a step's sum loses, if it has one term and if it has all of them.
/// Fitted: see docs/accuracy.md. Both are under a float's last bit, so a lone product stays exact.
const BIAS: [f32; 2] = [3.3e-8, 5.9e-8];

/// The scaled value's high half, and all the rest. The tensor cores cut that to 11 bits by
/// themselves. Inf gives NaN.
#[inline(always)]
pub fn split(value: f32) -> Halves<f32> {
    // Veltkamp's method rounds to TF32's 11 bits in two operations.
    const SHIFT: f32 = (1 << 13) as f32;
    let high = fma(value, -SHIFT * SCALE, value * ((SHIFT + 1.0) * SCALE));
    Halves { high, low: fma(value, SCALE, -high) }
}

/// The halves of a line's step. Each low half gains what truncation will take from that value's
/// products, which cancels the tensor cores' bias at no cost to the multipliers.
#[inline(always)]
pub fn split_and_lift(values: [f32; STEP]) -> [Halves<f32>; STEP] {
    // A sample is enough for an average, and this one misses no place in a quad.
    let terms: f32 = [0, 5, 10, 15].map(|i| f32::from(values[i] != 0.0)).iter().sum();
    let bias = fma(terms, (BIAS[1] - BIAS[0]) / 4.0, BIAS[0]);
    core::array::from_fn(|i| {
        let Halves { high, low } = split(values[i]);
        // A value that its high half holds, such as a small integer, stays as it is.
        let low = if low == 0.0 { low } else { fma(high, bias, low) };
        // Half of the last bit that the tensor cores keep, so that their cut rounds it.
        Halves { high, low: f32::from_bits(low.to_bits().wrapping_add(1 << 12)) }
    })
}
