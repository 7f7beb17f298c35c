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
    ragged_along_k: 0.63,
    ragged_across_k: 0.05,
    output_by_columns: 3.05,
    uncached_wait: 0.17,
    split: 0.49,
    split_wave: 2.78,
    finished: 1.78,
    finish: 1.08,
};

prices! {
    //                      start  arithmetic     read   output   ragged    stage     tile   missed
    DIRECT_F64_16:           0.30,       0.70,    1.95,    9.69,    0.10, 1428.39,    0.72,    0.96;
    DIRECT_F64_8:            0.65,       0.70,    3.15,   32.61,    0.10, 1461.63,    0.07,    0.61;
    MATRIX_VECTOR_ACROSS:    0.30,       1.90,    1.90,   78.15,   15.00, 1310.86,    0.70,    0.50;
    MATRIX_VECTOR_ALONG:     0.63,       3.26,    0.65,  880.44,    0.10,  939.72,    0.36,    0.58;
    MATRIX_VECTOR_NARROW:    0.30,       0.70,    0.10,  814.69,    0.10, 1731.67,    0.05,    0.57;
    MATRIX_VECTOR_SHORT:     1.40,      18.39,    0.10,    6.78,  137.35,  361.93,    0.05,    0.73;
    PACKED_COLUMNS:          0.96,       5.83,    0.44,    1.00,    8.94,  881.68,    0.89,    0.81;
    PACKED_TILES:            1.23,       1.82,   15.71,    1.00,   20.01, 4118.02,    0.05,    0.50;
    PIPELINED:               0.30,       1.29,    2.78,    3.63,   11.92,  319.37,    4.46,    1.79;
    PIPELINED_SMALL:         1.00,       1.01,    3.93,   21.92,    9.23,  106.06,    0.24,    0.50;
    REGISTER_TILES:          0.49,       1.68,    3.93,   23.64,    9.48, 2114.85,    0.05,    0.50;
    SHORT_K:                 0.44,       1.43,    4.79,    4.47,    0.10,  148.82,    1.83,    0.50;
    SPLIT_F16:               4.79,       0.87,    0.11,    5.48,    1.00,  480.46,    1.39,    0.50;
    SPLIT_K:                 0.78,       1.44,    2.93,   31.41,    4.08,  659.24,    1.66,    0.68;
    SPLIT_TF32:              1.84,       0.88,    1.99,   12.27,   10.73,  473.62,    1.58,    0.50;
    STAGED_F64:              1.47,       0.84,    3.92,    1.00,    0.58,  396.85,    1.94,    0.50;
}
