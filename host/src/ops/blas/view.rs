//! BLAS's scalars and matrices.

use crate::error::invalid;
use crate::launch::{FLOAT, pointer};
use crate::ops::addresses::check_address;
use crate::{Matrix, Result};
use kernels::view::Strided;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Field {
    Real,
    Complex,
}

impl Field {
    /// In one element.
    pub fn floats(self) -> u64 {
        self as u64 + 1
    }

    pub fn bytes(self) -> u64 {
        self.floats() * FLOAT
    }
}

/// The bits of a real and an imaginary part, so that a problem can be a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scalar([u32; 2]);

impl Scalar {
    pub const ZERO: Self = Self::new(0.0, 0.0);
    pub const ONE: Self = Self::new(1.0, 0.0);
    pub const MINUS_ONE: Self = Self::new(-1.0, 0.0);

    pub const fn new(re: f32, im: f32) -> Self {
        Self([re.to_bits(), im.to_bits()])
    }

    pub fn parts(self) -> [f32; 2] {
        self.0.map(f32::from_bits)
    }

    pub fn is_real(self) -> bool {
        self.parts()[1] == 0.0
    }

    pub fn is_zero(self) -> bool {
        self.parts() == [0.0; 2]
    }
}

/// A batch of column-major matrices, seen through a transpose and a conjugation. It counts in
/// elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct View {
    pub field: Field,
    pub address: u64,
    /// As it is seen.
    pub rows: u64,
    pub cols: u64,
    /// From one stored column to the next.
    pub leading: u64,
    pub count: u64,
    /// From one matrix to the next.
    pub step: u64,
    pub is_transposed: bool,
    pub is_conjugated: bool,
}

impl View {
    /// One matrix, as it is stored.
    pub fn new(field: Field, address: u64, [rows, cols]: [u64; 2], leading: u64) -> Self {
        let (count, step, is_transposed, is_conjugated) = (1, 0, false, false);
        Self { field, address, rows, cols, leading, count, step, is_transposed, is_conjugated }
    }

    pub fn batch(self, count: u64, step: u64) -> Self {
        Self { count, step: if count == 1 { 0 } else { step }, ..self }
    }

    pub fn transposed(self) -> Self {
        Self { rows: self.cols, cols: self.rows, is_transposed: !self.is_transposed, ..self }
    }

    pub fn conjugated(self) -> Self {
        Self { is_conjugated: self.field == Field::Complex && !self.is_conjugated, ..self }
    }

    /// To the next row, column and matrix.
    pub fn steps(&self) -> [u64; 3] {
        if self.is_transposed { [self.leading, 1, self.step] } else { [1, self.leading, self.step] }
    }

    /// As a kernel takes it, in floats and without its conjugation.
    pub fn strided(&self) -> Strided {
        let [row_stride, col_stride, batch_stride] =
            self.steps().map(|step| (step * self.field.floats()) as usize);
        Strided { first: pointer(self.address), row_stride, col_stride, batch_stride }
    }

    /// So many `rows` and `cols` of each matrix, from `row` and `col`.
    pub fn part(self, (row, rows): (u64, u64), (col, cols): (u64, u64)) -> Self {
        let [down, across, _] = self.steps();
        let address = self.address + (row * down + col * across) * self.field.bytes();
        Self { address, rows, cols, ..self }
    }

    pub fn part_of_batch(self, (first, count): (u64, u64)) -> Self {
        let address = self.address + first * self.step * self.field.bytes();
        Self { address, ..self }.batch(count, self.step)
    }

    /// A batch of `count` such parts of one matrix, each so far `down` and `across` from the last.
    pub fn repeated(self, count: u64, [down, across]: [u64; 2]) -> Self {
        let steps = self.steps();
        self.batch(count, down * steps[0] + across * steps[1])
    }

    /// The same memory as real numbers, with a complex row's two parts as two rows. A complex view
    /// must be neither transposed nor conjugated.
    pub fn as_floats(self) -> Self {
        let [rows, leading, step] = [self.rows, self.leading, self.step]
            .map(|size| size.saturating_mul(self.field.floats()));
        Self { field: Field::Real, rows, leading, step, ..self }
    }

    /// The floats that it occupies, if they can be addressed.
    pub fn checked(self, name: &str) -> Result<Matrix<u64>> {
        let floats = if self.is_transposed { self.transposed() } else { self }.as_floats();
        let Self { address, rows, cols, leading, count, step, .. } = floats;
        let stored = Matrix::new(address, cols as usize, rows as usize).stride(leading as usize);
        let stored = stored.batch(count as usize, step as usize);
        stored.layout.check(name)?;
        if stored.layout.len() > 0 {
            check_address(name, address, stored.layout.span())?;
        }
        if !address.is_multiple_of(self.field.bytes()) {
            return Err(invalid!("{name} ({address:#x}) is not aligned to its elements"));
        }
        Ok(stored)
    }
}
