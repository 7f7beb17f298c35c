//! The map of generic addresses.
//!
//! Each buffer or window starts in the middle of its own 64 GiB region. So a wild index never
//! lands in a neighbour, an address says which buffer it missed, and its low half is the offset.

const REGION_BITS: u32 = 36;

pub(crate) const fn region(number: u64) -> u64 {
    number << REGION_BITS | 1 << (REGION_BITS - 1)
}

/// The start of the buffer or window nearest to `address`.
pub(crate) const fn base_of(address: u64) -> u64 {
    region(address >> REGION_BITS)
}

/// Below this lies nothing: it is where null pointers lead.
pub(crate) const FIRST_WINDOW: u64 = 1 << REGION_BITS;
pub(crate) const SHARED: u64 = region(1);
pub(crate) const LOCAL: u64 = region(2);
/// A function pointer is this plus the function's position in the module.
pub(crate) const FUNCTIONS: u64 = region(3);
pub(crate) const PARAMETERS: u64 = region(4);
/// Where the driver keeps a cooperative launch's barrier.
pub(crate) const GRID_WORKSPACE: u64 = region(5);
pub(crate) const FIRST_VARIABLE: u64 = 6;
/// The variables of modules that stay loaded. They lie above every address of the host.
pub(crate) const FIRST_RESIDENT: u64 = 1 << 15;
pub(crate) const FIRST_ALLOCATION: u64 = 1 << 16;
pub(crate) const REGIONS: u64 = 1 << (64 - REGION_BITS);

/// Above these bits, a shared address holds 0 for the block's own memory or a cluster rank plus 1.
pub(crate) const SHARED_OFFSET_BITS: u32 = 24;
pub(crate) const SHARED_OFFSET_MASK: u32 = (1 << SHARED_OFFSET_BITS) - 1;

/// Where a byte of a lane's local memory lies in its warp's. Lanes interleave in 16-byte pieces,
/// so that the memory can grow and an aligned access stays whole.
pub(crate) fn interleaved(offset: u32, lane: usize) -> u32 {
    (offset / 16).wrapping_mul(512).wrapping_add(lane as u32 * 16 + offset % 16)
}
