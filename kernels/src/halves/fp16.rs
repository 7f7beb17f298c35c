//! From floats to FP16 halves.

use super::Halves;
use crate::ptx::fms;
use core::array::from_fn;

/// Two FP16 values in a register.
pub type Pair = warpline_kit::Pair<cuda_std::f16>;

/// The halves of `N` pairs times `factor`, a power of two that brings them into FP16's range.
#[inline(always)]
pub fn split<const N: usize>(pairs: [[f32; 2]; N], factor: f32) -> Halves<[u32; N]> {
    let high: [u32; N] =
        from_fn(|i| Pair::from_f32(pairs[i].map(|value| value * factor)).to_bits());
    let low = from_fn(|i| {
        let high = Pair::from_bits(high[i]).to_f32();
        Pair::from_f32(from_fn(|j| fms(pairs[i][j], factor, high[j]))).to_bits()
    });
    Halves { high, low }
}
