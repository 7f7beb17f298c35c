//! C's counted loop.

/// `for (i = first; i < end; i += step)`. It skips the division with which `step_by` starts, and so
/// takes fewer registers and instructions. It panics if `end + step` overflows.
///
/// ```
/// assert!(warpline_kit::steps(1, 10, 4).eq([1, 5, 9]));
/// ```
#[inline(always)]
pub fn steps(first: u32, end: u32, step: u32) -> impl Iterator<Item = u32> {
    assert!(end <= u32::MAX - step, "these steps do not fit in 32 bits");
    let mut next = first;
    core::iter::from_fn(move || {
        let index = (next < end).then_some(next)?;
        next += step;
        Some(index)
    })
}
