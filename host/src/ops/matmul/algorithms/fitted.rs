//! The prices of `cost.rs`, on Hopper. The benchmarks write the numbers in this file.

#![allow(clippy::approx_constant)]

use super::cost::{Cost, Fitted, Prices, Shared};

impl Cost {
    /// The estimate at these prices.
    pub fn micros(&self) -> f32 {
        self.counts.micros(&self.prices.1, &SHARED)
    }
}

macro_rules! prices {
    ($($name:ident: $($price:literal),*;)*) => {$(
        pub(crate) static $name: Fitted = {
            let [start, arithmetic, read, output, ragged, stage, tile, missed] = [$($price),*];
            Fitted(
                stringify!($name),
                Prices { start, arithmetic, read, output, ragged, stage, tile, missed },
            )
        };
    )*};
}

/// Those that every kernel shares.
pub static SHARED: Shared = Shared {
    ragged_along_k: 0.44,
    ragged_across_k: 0.05,
    output_by_columns: 2.77,
    uncached_wait: 0.19,
    split: 0.63,
    split_wave: 2.13,
    finished: 1.70,
    finish: 1.08,
};

prices! {
    //                      start  arithmetic     read   output   ragged    stage     tile   missed
    DIRECT_F64_16:           0.30,       0.70,    1.52,   11.01,    0.10, 1478.43,    0.69,    0.95;
    DIRECT_F64_8:            0.67,       0.70,    3.22,   33.00,    0.10, 1467.49,    0.06,    0.60;
    MATRIX_VECTOR_ACROSS:    0.30,       1.84,    2.02,   81.91,    9.23, 1310.86,    0.65,    0.50;
    MATRIX_VECTOR_ALONG:     0.64,       3.28,    0.65,  893.45,    0.10,  953.63,    0.35,    0.58;
    MATRIX_VECTOR_NARROW:    0.30,       0.70,    0.10,  802.32,    0.10, 1729.37,    0.05,    0.56;
    MATRIX_VECTOR_SHORT:     2.00,      16.21,    0.10,   17.24,  141.75,  171.39,    0.05,    0.75;
    PACKED_COLUMNS:          0.88,       5.41,    0.45,    1.00,   10.72,  928.41,    0.91,    0.79;
    PACKED_TILES:            1.22,       1.71,   16.15,    1.00,   20.13, 4195.96,    0.05,    0.50;
    PIPELINED:               0.30,       1.28,    2.83,    4.41,   11.78,  415.97,    4.15,    1.20;
    PIPELINED_SMALL:         1.06,       1.18,    3.49,   20.76,    9.99,   21.23,    0.11,    0.50;
    REGISTER_TILES:          0.55,       1.72,    4.03,   22.62,    8.87, 2098.00,    0.05,    0.50;
    SHORT_K:                 0.52,       1.51,    4.57,    4.50,    0.10,  135.20,    1.88,    0.50;
    SPLIT_F16:               4.96,       0.78,    0.13,    8.48,    6.74,  494.31,    1.23,    0.50;
    SPLIT_K:                 0.85,       1.49,    2.63,   32.45,    4.14,  623.88,    1.62,    0.71;
    SPLIT_TF32:              1.58,       1.13,    0.78,   12.95,   12.01,  402.82,    1.71,    0.50;
    STAGED_F64:              1.58,       0.84,    4.04,    1.00,    0.23,  382.39,    1.97,    0.50;
}
