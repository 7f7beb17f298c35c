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
    ragged_along_k: 0.36,
    ragged_across_k: 0.17,
    output_by_columns: 0.05,
    split: 0.60,
    split_wave: 2.24,
    finished: 1.68,
    finish: 1.26,
};

prices! {
    //                      start  arithmetic     read   output   ragged    stage     tile   missed
    DIRECT_F64_16:           0.30,       0.70,    1.37,   12.10,    0.10, 1604.13,    0.54,    0.88;
    DIRECT_F64_8:            0.54,       0.70,    2.93,   37.97,    0.10, 1592.16,    0.05,    0.61;
    MATRIX_VECTOR_ACROSS:    0.30,       1.75,    1.66,  119.19,   26.00, 1621.01,    0.29,    0.57;
    MATRIX_VECTOR_ALONG:     0.99,      10.97,    0.10,  205.43,    0.10,  493.36,    0.37,    0.81;
    MATRIX_VECTOR_NARROW:    0.99,      10.97,    0.10,  205.43,    0.10,  493.36,    0.37,    0.81;
    MATRIX_VECTOR_SHORT:     0.99,      10.97,    0.10,  205.43,    0.10,  493.36,    0.37,    0.81;
    PACKED_COLUMNS:          0.78,       9.51,    0.40,    1.00,    0.10,  550.74,    1.25,    0.84;
    PACKED_TILES:            0.71,       2.47,   15.83,    2.33,   14.80, 4336.37,    0.05,    0.50;
    PIPELINED:               1.62,       1.14,    3.22,    8.30,   10.15,  476.85,    0.90,    0.76;
    PIPELINED_SMALL:         0.93,       1.76,    1.32,   15.52,   16.13,   36.34,    0.68,    0.50;
    REGISTER_TILES:          0.47,       1.95,    2.90,   21.43,    7.63, 2106.41,    0.05,    0.50;
    SHORT_K:                 0.77,       2.06,    2.03,    3.97,    0.10,   82.82,    1.75,    0.50;
    SPLIT_F16:               5.16,       0.77,    0.37,    7.97,    4.09,  476.14,    1.95,    0.50;
    SPLIT_K:                 0.62,       1.71,    1.85,   34.66,    6.34,  647.07,    1.61,    0.61;
    SPLIT_TF32:              1.13,       1.10,    0.92,   12.49,    9.00,  628.04,    2.06,    0.50;
    STAGED_F64:              1.11,       0.88,    3.55,    2.11,    0.19,  381.59,    2.34,    0.50;
}
