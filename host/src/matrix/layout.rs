//! Where the elements of a matrix, or of a batch of them, lie in their data.

use crate::Result;
use crate::error::invalid;
use std::ops::Range;

/// The most floats whose bytes can be counted.
pub(crate) const MAX_LEN: usize = isize::MAX as usize / size_of::<f32>();

/// `count` matrices, `batch_stride` apart, each stored as `rows` of `cols` elements, `stride` apart.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub rows: usize,
    pub cols: usize,
    pub stride: usize,
    pub count: usize,
    pub batch_stride: usize,
    /// The stored rows are the matrix's columns.
    pub transposed: bool,
    /// The data may go on past the last element.
    pub is_window: bool,
}

impl Layout {
    /// One matrix that fills its data.
    pub fn dense(rows: usize, cols: usize) -> Self {
        let (transposed, is_window) = (false, false);
        Self { rows, cols, stride: cols, count: 1, batch_stride: 0, transposed, is_window }
    }

    /// Rows and columns, after any transpose.
    pub fn shape(&self) -> [usize; 2] {
        self.oriented([self.rows, self.cols])
    }

    /// The distance to the next row and to the next column, after any transpose.
    pub fn steps(&self) -> [usize; 2] {
        self.oriented([self.stride, 1])
    }

    fn oriented<T>(&self, [first, second]: [T; 2]) -> [T; 2] {
        if self.transposed { [second, first] } else { [first, second] }
    }

    /// The elements of all the matrices. Those of an input that overlaps itself may be too many
    /// to count.
    pub fn len(&self) -> usize {
        (self.rows * self.cols).saturating_mul(self.count)
    }

    /// The elements from the first to the last, gaps included.
    pub fn span(&self) -> usize {
        match self.len() {
            0 => 0,
            _ => (self.count - 1) * self.batch_stride + (self.rows - 1) * self.stride + self.cols,
        }
    }

    /// The same rows, one after another with no gaps.
    pub fn packed(self) -> Self {
        let batch_stride = if self.count > 1 { self.rows * self.cols } else { 0 };
        Self { stride: self.cols, batch_stride, ..self }
    }

    /// Whether packing would move no element.
    pub fn is_packed(&self) -> bool {
        self.has_dense_rows() && (self.count <= 1 || self.batch_stride == self.rows * self.cols)
    }

    fn has_dense_rows(&self) -> bool {
        self.rows <= 1 || self.stride == self.cols
    }

    /// The same part of each matrix, and where that lies in the data.
    pub fn window(&self, rows: Range<usize>, cols: Range<usize>) -> (Range<usize>, Self) {
        let [rows, cols] = self.oriented([rows, cols]);
        Self { rows: rows.len(), cols: cols.len(), ..*self }
            .placed(rows.start * self.stride + cols.start)
    }

    /// Some of the matrices, and where they lie in the data. A lone matrix serves for any of them.
    pub fn part_of_batch(&self, matrices: Range<usize>) -> (Range<usize>, Self) {
        match self.count {
            1 => self.placed(0),
            _ => Self { count: matrices.len(), ..*self }.placed(matrices.start * self.batch_stride),
        }
    }

    fn placed(self, start: usize) -> (Range<usize>, Self) {
        let start = if self.len() == 0 { 0 } else { start };
        (start..start + self.span(), Self { is_window: true, ..self })
    }

    /// The unbroken runs among `len` elements from number `first`, counting along the stored rows
    /// of one matrix after another: where each lies in the data, and which of the `len` it holds.
    pub fn runs(self, first: usize, len: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
        let matrix_len = self.rows * self.cols;
        let unbroken = match (self.is_packed(), self.has_dense_rows()) {
            (true, _) => usize::MAX,
            (false, true) => matrix_len,
            (false, false) => self.cols,
        };
        let mut done = 0;
        std::iter::from_fn(move || {
            (done < len).then(|| {
                let index = first + done;
                let (matrix, within) = (index / matrix_len, index % matrix_len);
                let (row, col) = (within / self.cols, within % self.cols);
                let run = done..done + (len - done).min(unbroken - index % unbroken);
                done = run.end;
                (matrix * self.batch_stride + row * self.stride + col, run)
            })
        })
    }

    /// Checks that a matrix's rows do not overlap and that all the bytes can be counted.
    pub fn check(&self, name: &str) -> Result<()> {
        let Self { rows, cols, stride, count, batch_stride, .. } = *self;
        if stride < cols {
            return Err(invalid!(
                "{name} is stored as {rows}×{cols}, so its stride (leading dimension) must be at \
                 least {cols}, not {stride}"
            ));
        }
        let matrix = rows.max(1).saturating_mul(stride.max(1));
        if matrix > MAX_LEN {
            Err(invalid!("{name} is too large: {rows} rows, {stride} apart, overflow an address"))
        } else if count.saturating_sub(1).saturating_mul(batch_stride) > MAX_LEN - matrix {
            Err(invalid!(
                "{name} is too large: {count} matrices, {batch_stride} apart, overflow an address"
            ))
        } else {
            Ok(())
        }
    }

    /// Checks a valid layout against the length of its data.
    pub fn check_fits(&self, name: &str, len: usize) -> Result<()> {
        let Self { rows, cols, stride, count, batch_stride, is_window, .. } = *self;
        let span = self.span();
        match is_window {
            true if len < span && count > 1 => Err(invalid!(
                "{name} is {count} matrices, {batch_stride} apart, of {rows}×{cols} with stride \
                 {stride}, which span {span} elements, but its data has {len}"
            )),
            true if len < span => Err(invalid!(
                "{name} is {rows}×{cols} with stride {stride}, which spans {span} elements, but \
                 its data has {len}"
            )),
            false if len != span => {
                Err(invalid!("{name} is {rows}×{cols}, or {span} elements, but its data has {len}"))
            }
            _ => Ok(()),
        }
    }
}
