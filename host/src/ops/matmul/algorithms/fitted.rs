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
    ($($name:ident: $start:literal, $arithmetic:literal, $read:literal, $output:literal, $stage:literal;)*) => {$(
        pub(crate) static $name: Fitted = Fitted(
            stringify!($name),
            Prices { start: $start, arithmetic: $arithmetic, read: $read, output: $output, stage: $stage },
        );
    )*};
}

/// Those that every tiling shares.
pub static SHARED: Shared = Shared {
    along_k: 0.93,
    ragged_read: 0.25,
    ragged_output: 0.38,
    output_by_columns: 6.20,
    tile: 0.93,
    requested: 0.12,
    missed: 0.44,
    split: 0.60,
    split_wave: 2.00,
    finished: 1.33,
    finish: 1.33,
};

prices! {
    //                    start  arithmetic   read  output   stage
    DIRECT_F64_16:         0.50,       1.83,  0.10,    6.7, 1059.8;
    DIRECT_F64_8:          0.69,       2.77,  0.50,   14.7, 1067.2;
    MATRIX_VECTOR_ACROSS:  0.50,       9.77,  0.10,   32.7,  741.1;
    MATRIX_VECTOR_ALONG:   0.50,       1.11,  0.63,  410.2,  476.3;
    MATRIX_VECTOR_SHORT:   0.86,      11.65,  0.20,    1.0,  335.8;
    PACKED_COLUMNS:        0.69,       2.07,  4.79,    1.0,  700.9;
    PACKED_TILES:          0.88,       2.44, 10.10,    4.2, 3706.4;
    PIPELINED_COMPACT:     0.91,       1.13,  1.99,   15.0,  833.7;
    PIPELINED_LARGE:       0.50,       1.12,  0.91,   13.3, 1427.8;
    PIPELINED_MEDIUM:      1.94,       1.21,  1.39,   12.3, 1689.9;
    PIPELINED_SMALL:       1.23,       1.93,  1.78,   14.9,  244.1;
    REGISTER_TILES:        0.50,       2.02,  3.78,   16.9, 1728.0;
    SHORT_K_NARROW:        0.75,       2.15,  0.83,    5.2,   83.7;
    SHORT_K_SMALL:         1.52,       2.04,  2.12,    3.6,   52.3;
    SPLIT_F16_NARROW:      7.31,       0.90,  0.10,   17.7,   10.0;
    SPLIT_F16_WIDE:       11.26,       0.81,  0.10,    8.4,   10.0;
    SPLIT_K_SQUARE:        0.79,       1.40,  1.88,   62.9,  834.1;
    SPLIT_K_THIN:          0.84,       0.94,  3.04,   37.4,  804.8;
    SPLIT_TF32_128:        1.63,       1.27,  1.21,   13.8,   10.0;
    SPLIT_TF32_32:         2.80,       1.99,  0.27,   25.2,  388.2;
    SPLIT_TF32_64:         1.91,       1.45,  1.26,   19.5,   10.0;
    SPLIT_TF32_96:         1.65,       1.41,  0.94,   16.4,   10.0;
}
