//! `matrix-vector`: one row of A, or a few, times B, at the speed of memory.
//!
//! Each element of B is used once, so shared memory has nothing to offer. All that counts is to
//! read B in whole lines, with many loads in flight. There are entries for both ways that B can be
//! stored. A matrix times a column is the same product, transposed.
//!
//! These gain nothing: prefetching while the launch before ends, and loads that skip L1.

#[cfg(feature = "sm_75")]
mod across;
#[cfg(feature = "sm_75")]
mod sharing;
#[cfg(feature = "sm_75")]
mod walk;

/// An entry whose threads each take a few columns, and share out their k.
#[derive(Clone, Copy)]
pub struct Sharing {
    /// Its name.
    pub entry: &'static str,
    /// The columns that a thread takes.
    pub cols: u32,
    /// The values of k whose loads it starts before it uses any.
    pub batch: u32,
    /// The threads that read neighbouring values of k. The sharers are a multiple of this.
    pub lanes: u32,
    /// The threads that a multiprocessor holds.
    pub resident: u32,
}

/// For a B whose neighbouring addresses run along k,
pub const ALONG: Sharing =
    Sharing { entry: "matrix_vector_along", cols: 2, batch: 16, lanes: 32, resident: 768 };
/// and for a k so short that it would leave most of a warp idle.
pub const SHORT: Sharing =
    Sharing { entry: "matrix_vector_short", cols: 2, batch: 8, lanes: 8, resident: 1024 };
/// For a B whose addresses run across k, where a warp may need several rows to fill its lanes.
pub const NARROW: Sharing =
    Sharing { entry: "matrix_vector_narrow", cols: 4, batch: 8, lanes: 1, resident: 768 };
/// The dynamic shared memory for each of their threads, if the sharers are more than the lanes.
pub const CELL_BYTES: u32 = 16;

/// The entries for a wide B that runs across k. Each has its tile's rows and columns, and the values
/// of k whose loads a thread starts before it uses any.
pub const ACROSS: [(&str, [u32; 3]); 2] =
    [("matrix_vector_across", [1, 128, 8]), ("matrix_vector_rows", [4, 64, 16])];

/// Threads in each of their blocks,
pub const THREADS: u32 = 256;
/// and warps.
pub const WARPS: u32 = THREADS / 32;
