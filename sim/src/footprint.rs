//! The bytes of global memory that a launch touched.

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
