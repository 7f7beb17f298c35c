//! Matrices: a shape and strides over memory anywhere.

mod layout;
mod overlap;

pub(crate) use layout::{Layout, MAX_LEN};
pub(crate) use overlap::Overlap;

use std::marker::PhantomData;
use std::ops::Range;

/// A row-major matrix over `S`: a host slice, a [`DeviceArray`](crate::DeviceArray) or a view of
/// one, borrowed mutably for an output. The call that takes it checks it.
///
/// ```
/// use warpline::Matrix;
/// let data = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0_f32];
/// let whole = Matrix::new(&data, 2, 3);
/// let last_two_columns = Matrix::new(&data[1..], 2, 2).stride(3);
/// assert_eq!((whole.transposed().rows(), whole.transposed().cols()), (3, 2));
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Matrix<S> {
    pub(crate) data: S,
    pub(crate) layout: Layout,
}

impl<S> Matrix<S> {
    /// `rows` rows of `cols` elements, one after another, filling `data` exactly.
    pub fn new(data: S, rows: usize, cols: usize) -> Self {
        Self { data, layout: Layout::dense(rows, cols) }
    }

    /// Sets the distance in elements between the starts of stored rows: BLAS's leading
    /// dimension. The matrix is then a window on its data, which may go on past it.
    pub fn stride(self, stride: usize) -> Self {
        Self { layout: Layout { stride, is_window: true, ..self.layout }, ..self }
    }

    /// Makes it the first of `count` such matrices, whose starts are `stride` elements apart.
    /// The data may go on past the last.
    ///
    /// A batch shares an input whose `stride` is 0, or that is a single matrix. The matrices of an
    /// input may overlap. Those of an output may interleave, but share no element.
    ///
    /// ```
    /// # use warpline::{Device, Matrix};
    /// # fn main() -> warpline::Result<()> {
    /// let rows = Matrix::new(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 1, 2).batch(3, 2);
    /// let shared = Matrix::new(&[10.0, 1.0], 2, 1);
    /// assert_eq!(Device::cpu().matmul(rows, shared)?, [12.0, 34.0, 56.0]);
    /// # Ok(()) }
    /// ```
    pub fn batch(self, count: usize, stride: usize) -> Self {
        Self {
            layout: Layout { count, batch_stride: stride, is_window: true, ..self.layout },
            ..self
        }
    }

    /// The transpose, of each matrix of a batch, over the same memory.
    pub fn transposed(self) -> Self {
        Self { layout: Layout { transposed: !self.layout.transposed, ..self.layout }, ..self }
    }

    /// Its rows, after any transpose.
    pub fn rows(&self) -> usize {
        self.layout.shape()[0]
    }

    /// Its columns, after any transpose.
    pub fn cols(&self) -> usize {
        self.layout.shape()[1]
    }

    pub(crate) fn map<T>(self, convert: impl FnOnce(S) -> T) -> Matrix<T> {
        Matrix { data: convert(self.data), layout: self.layout }
    }
}

impl Matrix<&[f32]> {
    #[inline]
    pub(crate) fn get(&self, row: usize, col: usize) -> f32 {
        let [down, across] = self.layout.steps();
        self.data[row * down + col * across]
    }

    pub(crate) fn window(&self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let (span, layout) = self.layout.window(rows, cols);
        Self { data: &self.data[span], layout }
    }

    pub(crate) fn part_of_batch(&self, matrices: Range<usize>) -> Self {
        let (span, layout) = self.layout.part_of_batch(matrices);
        Self { data: &self.data[span], layout }
    }

    /// Fills `packed` with the elements from number `first`, as [`Layout::runs`] counts them.
    pub(crate) fn gather(&self, first: usize, packed: &mut [f32]) {
        for (at, run) in self.layout.runs(first, packed.len()) {
            packed[run.clone()].copy_from_slice(&self.data[at..][..run.len()]);
        }
    }
}

impl<'a> Matrix<&'a mut [f32]> {
    pub(crate) fn window(&mut self, rows: Range<usize>, cols: Range<usize>) -> Matrix<&mut [f32]> {
        let (span, layout) = self.layout.window(rows, cols);
        Matrix { data: &mut self.data[span], layout }
    }

    pub(crate) fn part_of_batch(&mut self, matrices: Range<usize>) -> Matrix<&mut [f32]> {
        let (span, layout) = self.layout.part_of_batch(matrices);
        Matrix { data: &mut self.data[span], layout }
    }

    pub(crate) fn among_threads(self) -> SharedOutput<'a> {
        let Self { data, layout } = self;
        assert!(layout.span() <= data.len() && Overlap::within(&layout) == Overlap::No);
        SharedOutput { first: data.as_mut_ptr(), layout, data: PhantomData }
    }
}

/// An output that several threads write. Its matrices may interleave, so its data cannot be split.
pub(crate) struct SharedOutput<'a> {
    first: *mut f32,
    layout: Layout,
    data: PhantomData<&'a mut [f32]>,
}

// SAFETY: it stands for a `&mut [f32]`, and callers of `update` keep to elements of their own.
unsafe impl Sync for SharedOutput<'_> {}

impl SharedOutput<'_> {
    /// Calls `write` on each run of `len` elements from number `first`, with which of them it
    /// holds: see [`Layout::runs`].
    ///
    /// # Safety
    /// No other call has any of these elements meanwhile.
    pub unsafe fn update(
        &self,
        first: usize,
        len: usize,
        mut write: impl FnMut(&mut [f32], Range<usize>),
    ) {
        assert!(first + len <= self.layout.len());
        for (at, run) in self.layout.runs(first, len) {
            // SAFETY: the layout fits the data and gives each element a place of its own.
            write(unsafe { std::slice::from_raw_parts_mut(self.first.add(at), run.len()) }, run);
        }
    }

    /// The reverse of [`Matrix::gather`].
    ///
    /// # Safety
    /// As for [`Self::update`].
    pub unsafe fn scatter(&self, first: usize, packed: &[f32]) {
        // SAFETY: the caller's promise.
        unsafe { self.update(first, packed.len(), |to, run| to.copy_from_slice(&packed[run])) }
    }
}
