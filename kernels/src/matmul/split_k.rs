//! `split-k`: when there are few outputs, share out the sums too.
//!
//! A small or thin C has too few tiles to fill the GPU, however long k is. These tilings of the
//! `pipelined` code give each group of warps its own part of k, and add the groups' sums in shared
//! memory. When that is still too little work, k is also cut into slices, one for each block in y,
//! and `finish` adds those. Every order is fixed, so the same call gives the same bits. Short
//! chains also round less than one long one.

use super::pipelined::{Tiling, family};

family! {
    /// For small results.
    SQUARE as split_k_square = Tiling {
        rows: 32, cols: 32, depth: 64, stages: 4,
        thread_rows: 8, thread_cols: 4, lane_rows: 4, groups: 8, resident_blocks: 2,
    }
}

family! {
    /// For up to 16 rows, where reading B is the cost.
    THIN as split_k_thin = Tiling {
        rows: 16, cols: 128, depth: 32, stages: 4,
        thread_rows: 8, thread_cols: 4, lane_rows: 2, groups: 4, resident_blocks: 2,
    }
}
