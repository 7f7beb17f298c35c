//! Tensor cores cut their sums towards zero, by about half a last bit for each 16 terms that follow
//! the large ones. An error in a dot product is multiplied by its size, so the sums are kept short, and
//! the middle of what they may lose is given back.

/// The sums that make a dot product of tokens padded to `width`.
#[inline(always)]
pub const fn sums(width: u32) -> u32 {
    width.div_ceil(64)
}

/// What a sum of so many terms, at most 64, is multiplied by.
#[inline(always)]
pub fn gain(terms: u32) -> f32 {
    if terms > 32 { 1.0 + f32::EPSILON } else { 1.0 }
}
