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
    uncached_wait: 0.35,
    split: 0.50,
    split_wave: 3.07,
    finished: 1.32,
    finish: 1.15,
};

prices! {
    //                      start  arithmetic     read   output   ragged    stage     tile   missed
    DIRECT_F64_16:           0.30,       0.70,    1.78,   10.02,    3.71, 1377.81,    0.62,    0.84;
    DIRECT_F64_8:            0.63,       0.70,    2.95,   31.68,    0.10, 1421.28,    0.07,    0.59;
    MATRIX_VECTOR_ACROSS:    0.30,       3.10,    1.89,    7.70,    0.10,  795.14,    1.05,    0.50;
    MATRIX_VECTOR_ALONG:     0.70,       4.76,    0.93,    1.00,    0.10,  676.35,    0.77,    0.53;
    MATRIX_VECTOR_NARROW:    0.30,       6.36,    0.44,  103.06,  385.41, 1861.11,    0.77,    0.50;
    MATRIX_VECTOR_SHORT:     1.70,      18.20,    0.10,    1.00,    0.10,  448.77,    0.77,    0.75;
    PACKED_COLUMNS:          1.52,       6.66,    0.37,    1.00,    0.10,  484.13,    0.96,    0.93;
    PACKED_TILES:            0.97,       2.08,   14.10,    1.91,   13.70, 3665.35,    0.05,    0.50;
    PIPELINED:               1.34,       1.26,    2.48,    4.12,   11.50,  388.16,    3.54,    3.87;
    PIPELINED_SMALL:         0.35,       1.19,    3.07,   28.19,    4.33,  116.24,    1.19,    0.50;
    REGISTER_TILES:          0.52,       1.65,    4.93,   24.17,    9.98, 1926.00,    0.05,    0.50;
    SHORT_K:                 0.72,       1.27,    6.02,    3.13,    0.10,  143.12,    1.73,    0.50;
    SPLIT_F16:               4.90,       0.83,    0.10,    7.44,    0.87,  397.77,    1.11,    0.50;
    SPLIT_K:                 0.73,       1.54,    2.77,   35.69,    0.98,  298.68,    1.90,    0.64;
    SPLIT_TF32:              1.77,       0.84,    2.43,   15.82,   14.85,  411.11,    1.50,    0.50;
    STAGED_F64:              1.40,       0.70,    4.07,    5.08,    0.10,  381.18,    1.30,    0.50;
}
