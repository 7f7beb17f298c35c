//! From floats to FP16 halves.

use super::Halves;
use crate::ptx::{fms, half};
use core::array::from_fn;

/// The halves of `N` pairs times `factor`, a power of two that brings them into FP16's range.
#[inline(always)]
pub fn split<const N: usize>(pairs: [[f32; 2]; N], factor: f32) -> Halves<[u32; N]> {
    let high: [u32; N] = from_fn(|i| half::round(pairs[i].map(|value| value * factor)));
    let low = from_fn(|i| {
        let high = half::widen(high[i]);
        half::round(from_fn(|j| fms(pairs[i][j], factor, high[j])))
    });
    Halves { high, low }
}
