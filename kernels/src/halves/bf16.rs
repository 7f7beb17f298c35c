//! From a float to three BF16 *thirds*, which hold all of its bits and all of its range.
//!
//! A product then has nine terms, and the three smallest are below FP32's last bit. Six BF16
//! products take the tensor cores as long as three of TF32, and their operands are a quarter smaller.

use super::tf32::SCALE;
use core::array::from_fn;

type Pair = warpline_kit::Pair<cuda_std::bf16>;

/// Below this, scaling and rounding a value cannot overflow.
pub const LARGEST_VALUE: f32 = (1_u128 << 103) as f32;

/// The thirds of `N` pairs times [`SCALE`], from the largest. They add up to those values exactly.
#[inline(always)]
pub fn split<const N: usize>(pairs: [[f32; 2]; N]) -> [[u32; N]; 3] {
    let mut rest = pairs.map(|pair| pair.map(|value| value * SCALE));
    from_fn(|_| {
        from_fn(|i| {
            let third = Pair::from_f32(rest[i]);
            rest[i] = from_fn(|j| rest[i][j] - third.to_f32()[j]);
            third.to_bits()
        })
    })
}
