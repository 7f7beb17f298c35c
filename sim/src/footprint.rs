//! The bytes of global memory that a launch touched, and those that nothing has written.

use std::ops::Range;

/// Addresses, as ranges in order that neither overlap nor touch.
pub type Extents = Vec<Range<u64>>;

/// What a launch read and wrote of buffers and variables, byte for byte.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Footprint {
    /// By plain loads.
    pub reads: Extents,
    /// By plain stores.
    pub writes: Extents,
    /// By atomic and volatile loads.
    pub strong_reads: Extents,
    /// By atomics, and by atomic and volatile stores.
    pub strong_writes: Extents,
    /// Whether the kernel has a fence or a release, so that its strong writes may be signals.
    pub releases: bool,
}

/// The size of the largest struct whose padding is known for that.
pub(crate) const PADDING_REACH: usize = 256;

/// Whether one of the `holes` that nothing has written in an array looks like a struct's padding:
/// it fills up to an alignment, and comes again after a member of at least that size.
pub fn is_padding(holes: &[Range<u64>], at: usize) -> bool {
    let (hole, length) = (&holes[at], holes[at].end - holes[at].start);
    let alignment = (length + 1).next_power_of_two();
    let recurs = |other: &Range<u64>| {
        let period = other.end.abs_diff(hole.end);
        period.is_multiple_of(alignment)
            && (alignment + length..=PADDING_REACH as u64).contains(&period)
    };
    // The nearest of the same length decides, so that every other element is no padding.
    let is_alike = |other: &&Range<u64>| other.end - other.start == length;
    let neighbours = [
        holes[..at].iter().rev().take(8).find(is_alike),
        holes[at + 1..].iter().take(8).find(is_alike),
    ];
    alignment <= 16
        && hole.end.is_multiple_of(alignment)
        && neighbours.into_iter().flatten().any(recurs)
}
