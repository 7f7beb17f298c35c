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
    ragged_along_k: 0.37,
    ragged_across_k: 0.07,
    output_by_columns: 3.06,
    uncached_wait: 0.16,
    split: 0.54,
    split_wave: 2.54,
    finished: 1.73,
    finish: 1.12,
};

prices! {
    //                      start  arithmetic     read   output   ragged    stage     tile   missed
    DIRECT_F64_16:           0.30,       0.70,    1.39,   11.12,    0.10, 1544.94,    0.65,    0.93;
    DIRECT_F64_8:            0.57,       0.70,    3.22,   32.71,    0.10, 1593.57,    0.07,    0.57;
    MATRIX_VECTOR_ACROSS:    0.30,       1.85,    2.13,   87.76,    7.11, 1427.25,    0.47,    0.50;
    MATRIX_VECTOR_ALONG:     0.60,       3.92,    0.76,  681.29,    0.10,  524.91,    0.40,    0.58;
    MATRIX_VECTOR_NARROW:    0.30,       9.37,    0.10,  347.10,    0.10, 1583.48,    0.41,    0.58;
    MATRIX_VECTOR_SHORT:     1.68,      12.76,    0.10,  147.14,   59.14,  636.00,    0.05,    0.73;
    PACKED_COLUMNS:          0.80,       7.33,    0.46,    1.00,    4.89,  805.59,    1.05,    0.77;
    PACKED_TILES:            1.20,       1.75,   16.82,    1.00,   19.94, 4209.41,    0.05,    0.50;
    PIPELINED:               0.81,       1.20,    3.50,    6.40,   10.72,  380.31,    2.77,    0.83;
    PIPELINED_SMALL:         0.92,       1.56,    2.48,   17.56,   12.01,   42.96,    0.61,    0.50;
    REGISTER_TILES:          0.56,       1.75,    4.42,   22.00,    8.24, 2098.00,    0.05,    0.50;
    SHORT_K:                 0.49,       2.07,    1.75,    4.49,    0.10,  109.67,    1.88,    0.50;
    SPLIT_F16:               4.72,       0.77,    0.32,    7.50,    4.40,  471.87,    1.53,    0.50;
    SPLIT_K:                 0.81,       1.69,    1.93,   31.95,    5.37,  618.29,    1.62,    0.70;
    SPLIT_TF32:              1.57,       1.13,    0.69,   12.63,   11.95,  435.87,    1.72,    0.50;
    STAGED_F64:              1.45,       0.83,    4.17,    1.06,    0.10,  374.82,    2.05,    0.50;
}
