//! Attention in plain FP32, for any GPU and any data.
//!
//! A block owns four rows of one key head, and its warps take turns at the stream, eight tokens at
//! a time, so each lane has one pair. The *rows* of the queries' side run through all the heads of
//! a group, which then share each key that is read. With a few queries, reading is all of the time.
//!
//! After the fused passes, a launch takes only the rows that they listed.

/// Threads in a block.
pub const THREADS: u32 = 256;
/// Blocks that fit on a multiprocessor.
pub const BLOCKS: u32 = 2;
/// Rows that a block owns.
pub const ROWS: u32 = 4;
/// Keys in a slice, where a few queries share out many.
pub const SLICE: u32 = 512;

#[cfg(feature = "sm_75")]
mod backward;
#[cfg(feature = "sm_75")]
mod forward;
#[cfg(feature = "sm_75")]
mod pairs;
#[cfg(feature = "sm_75")]
mod sums;
