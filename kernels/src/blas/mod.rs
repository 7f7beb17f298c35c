//! What BLAS's other routines, and a Cholesky factorisation, need besides a product.

pub mod blend;
pub mod cholesky;
pub mod substitute;

#[cfg(any(feature = "sm_75", feature = "sm_90a"))]
#[cfg_attr(feature = "sm_90a", allow(dead_code, reason = "only one entry is built for it"))]
mod number;
#[cfg(any(feature = "sm_75", feature = "sm_90a"))]
#[cfg_attr(feature = "sm_90a", allow(dead_code, reason = "only one entry is built for it"))]
mod triangle;

/// Rows or columns that are finished together.
pub const GROUP: u32 = 8;

/// The longest side of a triangle that one block solves with, or factors.
pub const fn longest_side(is_complex: bool) -> u32 {
    if is_complex { 64 } else { 128 }
}
