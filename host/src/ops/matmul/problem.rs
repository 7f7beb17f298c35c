//! The work to be done, in device addresses. The caller has checked that the operands exist, that
//! their spans do not overflow, and that the output overlaps neither input.

use crate::launch::{FLOAT, pointer};
use kernels::{matmul::Output, view::Strided};

/// `C (m×n) = alpha · A (m×k) · B (k×n) + beta · C + bias`, for each matrix of a batch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gemm {
    pub m: u64,
    pub n: u64,
    pub k: u64,
    /// How many products there are.
    pub batch: u64,
    pub alpha: f32,
    pub beta: f32,
    pub a: Operand,
    pub b: Operand,
    pub c: Operand,
    /// An m×n matrix whose stored rows are all one row: see [`Operand::bias`].
    pub bias: Option<Operand>,
}

/// Where a matrix lies. Any of the three may be transposed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    pub address: u64,
    /// Elements between stored rows: BLAS's leading dimension.
    pub stride: u64,
    /// The stored rows are this matrix's columns.
    pub transposed: bool,
    /// Elements from one matrix of the batch to the next. An input that they share has 0.
    pub batch_stride: u64,
}

impl Gemm {
    /// `C = A · B` on dense row-major matrices at these addresses.
    pub fn dense([m, n, k]: [u64; 3], [a, b, c]: [u64; 3]) -> Self {
        Self {
            m,
            n,
            k,
            batch: 1,
            bias: None,
            alpha: 1.0,
            beta: 0.0,
            a: Operand::new(a, k),
            b: Operand::new(b, n),
            c: Operand::new(c, n),
        }
    }

    /// The part that gives `rows`×`cols` of C, from `row` and `col`.
    pub fn part(&self, (row, rows): (u64, u64), (col, cols): (u64, u64)) -> Self {
        let (a, b, c) = (self.a.from(row, 0), self.b.from(0, col), self.c.from(row, col));
        let bias = self.bias.map(|bias| bias.from(row, col));
        Self { m: rows, n: cols, a, b, c, bias, ..*self }
    }

    /// The `count` products from number `first`.
    pub fn part_of_batch(&self, (first, count): (u64, u64)) -> Self {
        let [a, b, c] = [self.a, self.b, self.c].map(|x| {
            let skipped = first.wrapping_mul(x.batch_stride).wrapping_mul(FLOAT);
            Operand { address: x.address.wrapping_add(skipped), ..x }
        });
        Self { batch: count, a, b, c, ..*self }
    }

    /// The part that sums `len` values of k from `first`. Later parts add to what earlier ones left.
    pub fn part_of_k(&self, (first, len): (u64, u64)) -> Self {
        let beta = if first == 0 { self.beta } else { 1.0 };
        let bias = self.bias.filter(|_| first + len == self.k);
        Self { k: len, beta, bias, a: self.a.from(0, first), b: self.b.from(first, 0), ..*self }
    }

    /// The same work seen as Cᵀ = Bᵀ · Aᵀ.
    pub fn transposed(&self) -> Self {
        let flip = |x: Operand| Operand { transposed: !x.transposed, ..x };
        let [a, b, c] = [self.b, self.a, self.c].map(flip);
        Self { m: self.n, n: self.m, a, b, c, bias: self.bias.map(flip), ..*self }
    }

    /// The same, or as it is.
    pub fn flipped(&self, is_flipped: bool) -> Self {
        if is_flipped { self.transposed() } else { *self }
    }

    /// The same work as one product if it can be, and with a row-major C.
    pub fn normalised(&self) -> Self {
        let mut gemm = self.stacked().or_else(|| self.transposed().stacked()).unwrap_or(*self);
        if gemm.batch == 1 {
            (gemm.a.batch_stride, gemm.b.batch_stride, gemm.c.batch_stride) = (0, 0, 0);
        }
        // A vector of neighbouring floats runs along k, whichever way it was described.
        let Self { m, n, k, a, b, .. } = gemm;
        if m == 1 && a.transposed && a.stride == 1 {
            gemm.a = Operand { transposed: false, stride: k, ..a };
        }
        if n == 1 && !b.transposed && b.stride == 1 {
            gemm.b = Operand { transposed: true, stride: k, ..b };
        }
        gemm.flipped(gemm.c.transposed)
    }

    /// A batch that shares B is one tall product, if the rows of its As and of its Cs run on evenly.
    fn stacked(&self) -> Option<Self> {
        let bias_is_by_row = self.bias.is_some_and(|bias| bias.transposed);
        if self.batch < 2 || self.b.batch_stride != 0 || bias_is_by_row {
            return None;
        }
        let stack = |x: Operand| match (x.transposed, self.m) {
            (false, 1) => Some(Operand { stride: x.batch_stride, ..x }),
            (true, 1) if x.stride == 1 => Some(Operand::new(x.address, x.batch_stride)),
            (false, m) => (m.checked_mul(x.stride) == Some(x.batch_stride)).then_some(x),
            (true, m) => (m == x.batch_stride).then_some(x),
        };
        let m = self.m.checked_mul(self.batch)?;
        Some(Self { m, batch: 1, a: stack(self.a)?, c: stack(self.c)?, ..*self })
    }

    /// How many distinct matrices an operand has.
    pub(super) fn matrices(&self, operand: Operand) -> u64 {
        if operand.batch_stride == 0 { 1 } else { self.batch }
    }

    /// How many tiles of this size cover every C.
    pub(super) fn tiles(&self, rows: u32, cols: u32) -> u64 {
        let each = self.m.div_ceil(rows.into()).saturating_mul(self.n.div_ceil(cols.into()));
        each.saturating_mul(self.batch)
    }

    /// Bytes in every A and B.
    pub fn input_bytes(&self) -> u64 {
        let [a, b] = [(self.m, self.a), (self.n, self.b)]
            .map(|(lines, operand)| lines.saturating_mul(self.matrices(operand)));
        a.saturating_add(b).saturating_mul(self.k).saturating_mul(FLOAT)
    }

    /// Bytes in every C.
    pub(super) fn output_bytes(&self) -> u64 {
        self.tiles(1, 1).saturating_mul(FLOAT)
    }

    /// Whether C's rows are whole, aligned quads, which kernels write 16 bytes at a time.
    pub(super) fn is_in_quads(&self) -> bool {
        !self.c.transposed && self.c.is_in_quads() && self.n.is_multiple_of(4)
    }

    pub(super) fn output(&self) -> Output {
        let Self { alpha, beta, .. } = *self;
        let bias = self.bias.unwrap_or(Operand::bias(0)).view();
        Output { c: self.c.view(), bias, rows: self.m as u32, cols: self.n as u32, alpha, beta }
    }
}

impl Operand {
    /// A row-major matrix that a whole batch shares.
    pub fn new(address: u64, stride: u64) -> Self {
        Self { address, stride, transposed: false, batch_stride: 0 }
    }

    /// The n floats at `address`, as every row of a matrix.
    pub fn bias(address: u64) -> Self {
        Self::new(address, 0)
    }

    /// The matrix that starts at this one's `row` and `col`.
    fn from(self, row: u64, col: u64) -> Self {
        let address = self.view().element((row as usize, col as usize)).addr() as u64;
        Self { address, ..self }
    }

    /// Whether every stored row starts an aligned quad.
    pub(super) fn is_in_quads(self) -> bool {
        ((self.address / FLOAT) | self.stride | self.batch_stride).is_multiple_of(4)
    }

    pub(super) fn view(self) -> Strided {
        let stored = Strided {
            first: pointer(self.address),
            row_stride: self.stride as usize,
            col_stride: 1,
            batch_stride: self.batch_stride as usize,
        };
        if self.transposed { stored.transposed() } else { stored }
    }
}
