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
    ragged_across_k: 0.13,
    uncached_wait: 0.31,
    split: 0.49,
    split_wave: 3.06,
    finished: 1.23,
    finish: 1.19,
};

prices! {
    //                      start  arithmetic     read   output   ragged    stage     tile   missed
    DIRECT_F64_16:           0.30,       0.70,    1.79,    9.98,    3.69, 1377.81,    0.62,    0.83;
    DIRECT_F64_8:            0.61,       0.70,    3.00,   31.66,    0.10, 1415.61,    0.10,    0.58;
    MATRIX_VECTOR_ACROSS:    0.30,       2.66,    1.87,   34.31,    0.20,  895.23,    0.84,    0.50;
    MATRIX_VECTOR_ALONG:     0.61,       2.25,    0.98,    1.00,    0.10, 1079.03,    0.74,    0.52;
    MATRIX_VECTOR_NARROW:    0.30,       3.32,    0.53,  260.44,  326.92, 2065.61,    0.70,    0.50;
    MATRIX_VECTOR_SHORT:     1.78,      19.50,    0.11,    1.00,    0.10,  100.00,    0.94,    0.75;
    PACKED_COLUMNS:          1.48,       8.69,    0.36,    1.00,    0.10,  354.61,    1.02,    0.92;
    PACKED_TILES:            0.98,       2.05,   14.37,    2.04,   13.36, 3650.72,    0.05,    0.50;
    PIPELINED:               1.51,       1.27,    2.37,    3.94,   11.41,  419.60,    3.30,    3.58;
    PIPELINED_SMALL:         0.31,       1.39,    2.36,   28.74,    3.96,  102.69,    1.24,    0.50;
    REGISTER_TILES:          0.53,       1.68,    4.89,   24.17,    9.88, 1903.03,    0.05,    0.50;
    SHORT_K:                 0.73,       1.27,    5.95,    3.13,    0.10,  144.85,    1.73,    0.50;
    SPLIT_F16:               4.88,       0.83,    0.10,    7.49,    0.95,  408.68,    1.13,    0.50;
    SPLIT_K:                 0.71,       1.53,    2.90,   34.58,    1.89,  260.05,    2.00,    0.58;
    SPLIT_TF32:              1.78,       0.85,    2.12,   16.20,   14.97,  433.64,    1.48,    0.50;
    STAGED_F64:              1.39,       0.70,    4.05,    5.16,    0.10,  381.18,    1.30,    0.50;
}
