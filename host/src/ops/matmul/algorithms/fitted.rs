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
    ragged_along_k: 0.43,
    ragged_across_k: 0.06,
    output_by_columns: 2.87,
    uncached_wait: 0.19,
    split: 0.63,
    split_wave: 2.15,
    finished: 1.69,
    finish: 1.10,
};

prices! {
    //                      start  arithmetic     read   output   ragged    stage     tile   missed
    DIRECT_F64_16:           0.30,       0.70,    1.46,   11.14,    0.10, 1496.28,    0.67,    0.95;
    DIRECT_F64_8:            0.64,       0.70,    3.17,   33.16,    0.10, 1493.59,    0.08,    0.59;
    MATRIX_VECTOR_ACROSS:    0.30,       1.85,    2.02,   82.97,    7.07, 1326.69,    0.63,    0.50;
    MATRIX_VECTOR_ALONG:     0.61,       3.99,    0.70,  773.49,    0.10,  577.60,    0.34,    0.61;
    MATRIX_VECTOR_NARROW:    0.30,       1.53,    0.10,  775.91,    0.10, 1760.07,    0.05,    0.55;
    MATRIX_VECTOR_SHORT:     1.73,      14.39,    0.10,   85.36,   82.27,  651.98,    0.05,    0.79;
    PACKED_COLUMNS:          0.85,       5.61,    0.45,    1.00,   10.23,  921.01,    0.92,    0.79;
    PACKED_TILES:            1.21,       1.62,   16.34,    1.00,   20.00, 4212.78,    0.05,    0.50;
    PIPELINED:               0.30,       1.26,    2.87,    4.84,   11.80,  441.85,    4.00,    1.12;
    PIPELINED_SMALL:         1.00,       1.35,    2.89,   20.59,   10.17,   39.83,    0.31,    0.50;
    REGISTER_TILES:          0.56,       1.72,    4.03,   22.44,    8.83, 2098.00,    0.05,    0.50;
    SHORT_K:                 0.52,       1.60,    4.04,    4.46,    0.10,  132.63,    1.88,    0.50;
    SPLIT_F16:               4.94,       0.76,    0.19,    8.58,    6.58,  480.66,    1.24,    0.50;
    SPLIT_K:                 0.84,       1.55,    2.45,   31.81,    4.53,  611.53,    1.64,    0.71;
    SPLIT_TF32:              1.56,       1.13,    0.79,   13.05,   11.96,  409.32,    1.69,    0.50;
    STAGED_F64:              1.56,       0.84,    4.06,    1.00,    0.20,  382.39,    1.97,    0.50;
}
