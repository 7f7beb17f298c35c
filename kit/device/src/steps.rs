//! C's counted loop.

/// `for (i = first; i < end; i += step)`, as indices. It counts in 32 bits, and skips the division
/// with which `step_by` starts, so it takes fewer registers and instructions.
///
/// It panics if `end + step` does not fit in 32 bits.
///
/// ```
/// assert!(warpline_kit::steps(1, 10, 4).eq([1, 5, 9]));
/// ```
#[inline(always)]
pub fn steps(first: u32, end: usize, step: u32) -> impl Iterator<Item = usize> {
    assert!(end <= (u32::MAX - step) as usize, "these steps do not fit in 32 bits");
    let mut next = first;
    core::iter::from_fn(move || {
        let index = (next < end as u32).then_some(next as usize)?;
        next += step;
        Some(index)
    })
}
