//! What an [observer](crate::Options::observer) is shown.

/// One memory request of one warp. A bulk copy appears as its global side, 32 pieces at a time.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Access {
    /// The block's index in x, y and z.
    pub block: [u32; 3],
    /// The warp within the block. Lane `l` is thread `32 * warp + l`, counted with x first.
    pub warp: u32,
    /// The position in [`Report::instructions`](crate::Report::instructions).
    pub instruction: usize,
    /// How often the launch has executed that instruction. The parts of one request agree in this.
    pub execution: u64,
    /// Which memory. An address that is null, or otherwise wild, counts as global.
    pub space: Space,
    /// Load, store or atomic.
    pub kind: AccessKind,
    /// Part of a bulk copy, so that the lanes are pieces of the copy and not threads.
    pub bulk: bool,
    /// For a bulk copy, the lane that asked for it.
    pub issuer: Option<u32>,
    /// Bytes a lane.
    pub width: u32,
    /// Bit `l` is set if lane `l` took part.
    pub active: u32,
    /// The active lanes that are misaligned or reach out of bounds. That is no bug if the bytes
    /// beyond are unused, as the end of a wide load may be.
    pub stray: u32,
    /// Each lane's global address or offset in shared memory; 0 for inactive lanes.
    pub addresses: [u64; 32],
    /// As in [`Traffic`](crate::Traffic), for this request alone.
    pub sectors: u32,
    /// As in [`Traffic`](crate::Traffic), for this request alone.
    pub fewest_sectors: u32,
    /// As in [`Traffic`](crate::Traffic), for this request alone.
    pub bank_conflicts: u32,
}

/// A memory that threads share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Space {
    /// The device's memory, moved in 32-byte sectors.
    Global,
    /// A block's own memory, in 32 banks of 4 bytes.
    Shared,
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AccessKind {
    /// It reads.
    Load,
    /// It writes.
    Store,
    /// It reads and writes in one indivisible step.
    Atomic,
}
