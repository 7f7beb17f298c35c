//! FP32's accuracy from the tensor cores, for any operator.
//!
//! Two 11-bit values hold nearly all of a float, x = hi + lo, and so a·b ≈ lo·hi + hi·lo + hi·hi.
//!
//! | Module | Job |
//! |---|---|
//! | `fp16`, `tf32` | Halves, from floats in registers |
//! | `bf16` | Thirds, for data beyond the reach of any one scale |
//! | `scale` | The power of two that brings values into FP16's range |
//! | `split`, `share`, `operand`, `piece` | A pass that writes a whole operand's halves, and what it finds |
//! | `product` | The three terms, in the order that loses least |
//! | `truncation` | What makes the tensor cores' rounding harmless |

// Each build uses only a part.
#![cfg_attr(target_os = "cuda", allow(dead_code))]

pub mod operand;

#[cfg(any(feature = "sm_80", feature = "sm_90a"))]
pub(crate) mod bf16;
#[cfg(any(feature = "sm_80", feature = "sm_90a"))]
pub(crate) mod fp16;
#[cfg(any(feature = "sm_80", feature = "sm_90a"))]
pub(crate) mod piece;
#[cfg(any(feature = "sm_80", feature = "sm_90a"))]
pub(crate) mod product;
#[cfg(any(feature = "sm_80", feature = "sm_90a"))]
pub(crate) mod scale;
#[cfg(any(feature = "sm_80", feature = "sm_90a"))]
pub(crate) mod share;
#[cfg(any(feature = "sm_80", feature = "sm_90a"))]
pub(crate) mod split;
#[cfg(any(feature = "sm_80", feature = "sm_90a"))]
pub(crate) mod tf32;
#[cfg(any(feature = "sm_80", feature = "sm_90a"))]
pub(crate) mod truncation;

/// Bytes in a *core*, the tensor cores' unit of memory: 16 from each of 8 lines.
pub const CORE_BYTES: u32 = 128;

/// Whether `value` is no integer. NaN and Inf are not fractional.
#[cfg(any(feature = "sm_80", feature = "sm_90a"))]
#[inline(always)]
pub(crate) fn is_fractional(value: f32) -> bool {
    // Adding this rounds to an integer, far sooner than the instruction for that.
    const WHOLE: f32 = (1 << 23) as f32;
    let size = value.abs().min(WHOLE);
    size + WHOLE - WHOLE != size
}

/// Both halves of some values, or where they lie.
#[derive(Clone, Copy)]
pub struct Halves<T> {
    /// The values, rounded to 11 bits.
    pub high: T,
    /// What that leaves.
    pub low: T,
}
