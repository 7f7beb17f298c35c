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
    ragged_along_k: 0.60,
    ragged_across_k: 0.05,
    output_by_columns: 2.87,
    uncached_wait: 0.18,
    split: 0.46,
    split_wave: 2.84,
    finished: 1.39,
    finish: 1.10,
};

prices! {
    //                      start  arithmetic     read   output   ragged    stage     tile   missed
    DIRECT_F64_16:           0.30,       0.70,    1.95,    9.90,    0.10, 1403.43,    0.73,    0.95;
    DIRECT_F64_8:            0.65,       0.70,    3.05,   33.31,    0.10, 1467.49,    0.07,    0.61;
    MATRIX_VECTOR_ACROSS:    0.30,       2.00,    1.83,   73.39,    9.24, 1310.86,    0.72,    0.50;
    MATRIX_VECTOR_ALONG:     0.62,       3.20,    0.65,  872.70,    0.10,  970.33,    0.36,    0.58;
    MATRIX_VECTOR_NARROW:    0.30,       0.70,    0.10,  797.61,    0.10, 1727.00,    0.05,    0.57;
    MATRIX_VECTOR_SHORT:     1.32,      18.69,    0.10,   30.71,  107.80,  353.65,    0.05,    0.71;
    PACKED_COLUMNS:          0.90,       5.75,    0.44,    1.00,    9.93,  893.51,    0.92,    0.79;
    PACKED_TILES:            1.22,       1.86,   15.73,    1.00,   19.86, 4158.94,    0.05,    0.50;
    PIPELINED:               0.30,       1.28,    2.73,    3.59,   12.06,  320.75,    4.57,    1.81;
    PIPELINED_SMALL:         0.94,       0.88,    4.35,   23.31,    8.74,  147.00,    0.34,    0.50;
    REGISTER_TILES:          0.45,       1.67,    3.72,   24.21,    9.69, 2123.33,    0.05,    0.50;
    SHORT_K:                 0.45,       1.42,    4.92,    4.36,    0.10,  149.02,    1.89,    0.50;
    SPLIT_F16:               5.16,       0.89,    0.10,    5.12,    0.80,  462.20,    1.40,    0.50;
    SPLIT_K:                 0.77,       1.44,    3.00,   32.30,    3.53,  616.62,    1.70,    0.67;
    SPLIT_TF32:              1.75,       0.85,    2.09,   12.35,   11.96,  457.06,    1.64,    0.50;
    STAGED_F64:              1.49,       0.86,    3.87,    1.00,    0.85,  398.44,    1.93,    0.50;
}
