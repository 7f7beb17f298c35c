//! The layouts of a product's operands, checked against each other.

use super::problem::{Gemm, Operand};
use crate::Result;
use crate::error::invalid;
use crate::matrix::{Layout, Matrix, Overlap};

/// The layouts of A, B and C. No two elements of C are the same, and an input has either as many
/// matrices as C, or one that they share.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Product(pub [Layout; 3]);

impl Product {
    pub const NAMES: [&str; 3] = ["A", "B", "C"];

    pub fn new(layouts @ [a, b, c]: [Layout; 3]) -> Result<Self> {
        let [[m, k], [b_rows, n], [c_rows, c_cols]] = layouts.map(|layout| layout.shape());
        if b_rows != k {
            return Err(invalid!(
                "cannot multiply A ({m}×{k}) by B ({b_rows}×{n}): A's columns must equal B's rows"
            ));
        }
        if [c_rows, c_cols] != [m, n] {
            return Err(invalid!(
                "A ({m}×{k}) times B ({k}×{n}) is {m}×{n}, but C is {c_rows}×{c_cols}"
            ));
        }
        let batch = batch_of(a, b)?;
        if batch != 1 && batch != c.count {
            return Err(invalid!(
                "A times B is a batch of {batch} matrices, but C holds {}",
                c.count
            ));
        }
        layouts.iter().zip(Self::NAMES).try_for_each(|(layout, name)| layout.check(name))?;
        if Overlap::within(&c) != Overlap::No {
            let Layout { rows, cols, stride, count, batch_stride, .. } = c;
            return Err(invalid!(
                "the matrices of C overlap: {count} of {rows}×{cols} with stride {stride} cannot \
                 start {batch_stride} elements apart"
            ));
        }
        Ok(Self(layouts.map(|layout| match (layout.count, layout.batch_stride, layout.len()) {
            (1, ..) | (_, 0, 1..) => Layout { count: 1, batch_stride: 0, ..layout },
            _ => layout,
        })))
    }

    /// The product of `a` and `b` into a dense C.
    pub fn of(a: Layout, b: Layout) -> Result<Self> {
        let (m, n) = (a.shape()[0], b.shape()[1]);
        let (count, batch_stride) = (batch_of(a, b)?, m.saturating_mul(n));
        Self::new([a, b, Layout { count, batch_stride, ..Layout::dense(m, n) }])
    }

    /// Checks each layout against the length of its data, and that of any bias against C.
    pub fn fitting(self, lens: [usize; 3], bias_len: Option<usize>) -> Result<Self> {
        (0..3).try_for_each(|index| self.0[index].check_fits(Self::NAMES[index], lens[index]))?;
        match (bias_len, self.sizes()) {
            (Some(len), [_, n, ..]) if len != n => {
                Err(invalid!("C has {n} columns, but the bias has {len} elements"))
            }
            _ => Ok(self),
        }
    }

    /// m, n, k, and how many products there are.
    pub fn sizes(&self) -> [usize; 4] {
        let ([m, k], [_, n]) = (self.0[0].shape(), self.0[1].shape());
        [m, n, k, self.0[2].count]
    }

    /// Whether C has no elements.
    pub fn is_empty(&self) -> bool {
        self.0[2].len() == 0
    }

    /// The problem for the planner, with the operands at these device addresses.
    pub fn at(&self, addresses: [u64; 3], bias: Option<u64>, [alpha, beta]: [f32; 2]) -> Gemm {
        let [a, b, c] = std::array::from_fn(|index| {
            let Layout { stride, transposed, batch_stride, .. } = self.0[index];
            let (stride, batch_stride) = (stride as u64, batch_stride as u64);
            Operand { address: addresses[index], stride, transposed, batch_stride }
        });
        let [m, n, k, batch] = self.sizes().map(|size| size as u64);
        // The planner knows one kind of emptiness.
        let (m, batch) = if batch == 0 { (0, 1) } else { (m, batch) };
        Gemm { m, n, k, batch, alpha, beta, a, b, c, bias: bias.map(Operand::bias) }
    }
}

/// A product in host memory, whose layouts are those of a [`Product`] that fits the data.
pub(crate) struct Operands<'a> {
    /// Alpha and beta.
    pub scalars: [f32; 2],
    pub a: Matrix<&'a [f32]>,
    pub b: Matrix<&'a [f32]>,
    pub c: Matrix<&'a mut [f32]>,
    pub bias: Option<&'a [f32]>,
}

impl<'a> Operands<'a> {
    pub fn new(
        scalars: [f32; 2],
        [mut a, mut b]: [Matrix<&'a [f32]>; 2],
        mut c: Matrix<&'a mut [f32]>,
        bias: Option<&'a [f32]>,
    ) -> Result<Self> {
        let lens = [a.data.len(), b.data.len(), c.data.len()];
        let product = Product::new([a.layout, b.layout, c.layout])?;
        [a.layout, b.layout, c.layout] = product.fitting(lens, bias.map(<[f32]>::len))?.0;
        Ok(Self { scalars, a, b, c, bias })
    }

    pub fn product(&self) -> Product {
        Product([self.a.layout, self.b.layout, self.c.layout])
    }
}

/// How many products the inputs make.
fn batch_of(a: Layout, b: Layout) -> Result<usize> {
    match (a.count, b.count) {
        (1, count) | (count, 1) => Ok(count),
        (a, b) if a == b => Ok(a),
        (a, b) => Err(invalid!(
            "A is a batch of {a} matrices and B of {b}: they must have as many, or one of them 1"
        )),
    }
}
