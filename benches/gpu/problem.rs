//! The sizes, layouts and kind of data of a matrix product.

use std::fmt;

use anyhow::Result;
use warpline::{Device, DeviceArray, Matrix, Options, Report};

use crate::inputs::Input;

#[derive(Clone, Copy, PartialEq)]
pub struct Problem {
    /// m, n and k.
    pub sizes: [usize; 3],
    /// Whether A, and B, is stored transposed.
    pub transposed: [bool; 2],
    pub input: Input,
    /// How many such products there are, each with its own dense operands.
    pub batch: usize,
}

impl Problem {
    pub const fn new(m: usize, n: usize, k: usize) -> Self {
        Self { sizes: [m, n, k], transposed: [false; 2], input: Input::Uniform, batch: 1 }
    }

    pub const fn cube(side: usize) -> Self {
        Self::new(side, side, side)
    }

    /// The elements of A, B and C.
    pub fn lens(self) -> [usize; 3] {
        let [m, n, k] = self.sizes;
        [m * k, k * n, m * n].map(|len| len * self.batch)
    }

    /// Its multiply-adds.
    pub fn volume(self) -> f64 {
        self.sizes.iter().fold(self.batch as f64, |volume, &side| volume * side as f64)
    }

    /// A, B or C, by its `index`, over `data`.
    fn matrix<S>(self, index: usize, data: S) -> Matrix<S> {
        let [m, n, k] = self.sizes;
        let [rows, columns] = [[m, k], [k, n], [m, n]][index];
        let matrix = match self.transposed.get(index) {
            Some(true) => Matrix::new(data, columns, rows).transposed(),
            _ => Matrix::new(data, rows, columns),
        };
        matrix.batch(self.batch, rows * columns)
    }

    /// All three, at these addresses.
    pub fn matrices(self, addresses: [u64; 3]) -> [Matrix<u64>; 3] {
        std::array::from_fn(|index| self.matrix(index, addresses[index]))
    }

    pub fn enqueue(
        self,
        device: &Device,
        operands: [&DeviceArray; 2],
        c: &mut DeviceArray,
        options: &Options,
    ) -> Result<Report> {
        let [a, b] = [0, 1].map(|index| self.matrix(index, operands[index]));
        Ok(device.enqueue_gemm(1.0, a, b, 0.0, self.matrix(2, c), options)?)
    }
}

/// As `4096³`, `2048×4096×8192 TN` or `8 of 1024³`.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.batch > 1 {
            write!(f, "{} of ", self.batch)?;
        }
        match self.sizes {
            [m, n, k] if m == n && n == k => write!(f, "{m}³")?,
            [m, n, k] => write!(f, "{m}×{n}×{k}")?,
        }
        if self.transposed != [false; 2] {
            let [a, b] = self.transposed.map(|transposed| if transposed { 'T' } else { 'N' });
            write!(f, " {a}{b}")?;
        }
        Ok(())
    }
}
