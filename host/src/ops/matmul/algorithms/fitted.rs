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
    ragged_along_k: 0.38,
    ragged_across_k: 0.12,
    output_by_columns: 0.05,
    split: 0.65,
    split_wave: 1.76,
    finished: 1.61,
    finish: 1.24,
};

prices! {
    //                      start  arithmetic     read   output   ragged    stage     tile   missed
    DIRECT_F64_16:           0.30,       0.70,    1.27,   12.15,    0.10, 1617.01,    0.52,    0.92;
    DIRECT_F64_8:            0.53,       0.70,    3.04,   37.37,    0.10, 1604.95,    0.05,    0.56;
    MATRIX_VECTOR_ACROSS:    0.30,       2.00,    2.03,   75.68,   40.42, 1292.72,    0.49,    0.57;
    MATRIX_VECTOR_ALONG:     0.30,      12.13,    0.46,  329.99,    0.10,  264.68,    1.02,    0.50;
    MATRIX_VECTOR_SHORT:     1.17,      12.04,    0.10,  184.94,    3.36,  509.55,    0.05,    0.85;
    PACKED_COLUMNS:          0.73,       7.79,    0.42,    1.00,    0.10,  558.01,    1.30,    0.81;
    PACKED_TILES:            0.67,       2.13,   15.42,    2.64,   14.94, 4423.97,    0.05,    0.50;
    PIPELINED:               1.50,       1.16,    3.10,    8.39,   10.54,  485.32,    1.04,    0.80;
    PIPELINED_SMALL:         0.92,       1.80,    1.24,   14.78,   15.61,   36.41,    0.77,    0.50;
    REGISTER_TILES:          0.50,       1.93,    3.25,   20.56,    7.50, 2126.79,    0.05,    0.50;
    SHORT_K:                 0.67,       1.99,    2.64,    3.86,    0.10,   87.20,    1.84,    0.50;
    SPLIT_F16:               7.26,       0.78,    0.30,    8.53,    4.42,  503.45,    1.95,    0.50;
    SPLIT_K:                 0.59,       1.70,    1.96,   34.27,    6.11,  639.86,    1.68,    0.64;
    SPLIT_TF32:              1.45,       1.18,    1.07,   11.06,    9.55,  600.47,    2.15,    0.50;
    STAGED_F64:              1.00,       0.86,    3.67,    2.29,    0.62,  409.30,    2.29,    0.50;
}
