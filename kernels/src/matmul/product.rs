//! The parameters of a full GEMM, C = alpha · A · B + beta · C + bias, at any strides.

use crate::view::Strided;

/// A batch of products with m, n and k all above zero, cut along k into one slice for each block in y.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Product {
    /// m×k.
    pub a: Strided,
    /// k×n.
    pub b: Strided,
    /// Where the first slice's result goes.
    pub output: Output,
    /// The summed size.
    pub k: usize,
    /// How many products there are.
    pub batch: usize,
    /// The length of every slice but the last.
    pub slice_len: usize,
    /// A block sums its slice in runs of this length, and adds each to the output in turn. Short
    /// runs round less than one long chain.
    pub run_len: usize,
}

/// An m×n result and what to do with it.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Output {
    /// Where it goes.
    pub c: Strided,
    /// Added last, unless it is null. Its strides are 0 and 1, and a batch shares it.
    pub bias: Strided,
    /// m, below 2³¹.
    pub rows: u32,
    /// n, below 2³¹.
    pub cols: u32,
    /// The weight of the product.
    pub alpha: f32,
    /// The weight of C's old value, which is never read when this is zero.
    pub beta: f32,
}

#[cfg(target_os = "cuda")]
mod device {
    use super::Output;
    use crate::ptx::{fma, global};
    use core::array::from_fn;

    impl super::Product {
        /// The product that has the `index`th tile of the batch, and that tile's number among its
        /// own `tiles`.
        #[inline(always)]
        pub(crate) fn of_tile(mut self, index: u32, tiles: u32) -> (Self, u32) {
            // Small products would notice the division.
            let (matrix, tile) = match self.batch {
                1 => (0, index),
                _ => crate::tile_order::divide(index, tiles),
            };
            (self.a, self.b) = (self.a.of_matrix(matrix), self.b.of_matrix(matrix));
            self.output.c = self.output.c.of_matrix(matrix);
            (self, tile)
        }

        /// Calls `work` with each run of this block's slice of k, and where its sums go. Nothing
        /// before it may touch global memory.
        #[cfg(not(feature = "sm_90a"))]
        #[inline(always)]
        pub(crate) fn for_each_run(&self, mut work: impl FnMut(core::ops::Range<usize>, &Output)) {
            let slice = cuda_std::thread::block_idx_y();
            let mut start = slice as usize * self.slice_len;
            let (end, mut output) =
                (self.k.min(start + self.slice_len), self.output.of_slice(0, slice));
            loop {
                crate::ptx::hopper::overlap_until(output.c.first.addr());
                // The bias comes last of all.
                let is_last = start + self.run_len >= end;
                output.bias.first =
                    if is_last { self.output.bias.first } else { core::ptr::null_mut() };
                work(start..end.min(start + self.run_len), &output);
                start += self.run_len;
                if is_last {
                    break;
                }
                output.beta = 1.0;
            }
        }
    }

    /// An output, which may lie outside C.
    #[derive(Clone, Copy)]
    pub(crate) struct Place {
        c: *mut f32,
        row: u32,
        col: u32,
    }

    #[cfg(feature = "sm_75")]
    impl Place {
        #[inline(always)]
        pub(crate) fn address(self) -> usize {
            self.c.addr()
        }
    }

    impl Output {
        /// Where a slice's result goes: a matrix's slices are dense, and lie one after another.
        #[inline(always)]
        pub(crate) fn of_slice(mut self, matrix: u32, slice: u32) -> Self {
            let skipped = slice as usize * self.rows as usize * self.cols as usize;
            self.c.first = self.c.of_matrix(matrix).first.wrapping_add(skipped);
            self
        }

        /// The part from an output on, which may be empty. Places that are a constant way from its
        /// corner are cheap to find.
        #[cfg(not(feature = "sm_75"))]
        #[inline(always)]
        pub(crate) fn window(mut self, row: u32, col: u32) -> Self {
            let corner = (row as usize, col as usize);
            self.c = self.c.from(corner);
            if !self.bias.first.is_null() {
                self.bias = self.bias.from(corner);
            }
            Self {
                rows: self.rows.saturating_sub(row),
                cols: self.cols.saturating_sub(col),
                ..self
            }
        }

        #[inline(always)]
        pub(crate) fn place(&self, row: u32, col: u32) -> Place {
            Place { c: self.c.element((row as usize, col as usize)), row, col }
        }

        /// Whether the rows of C are made of whole, aligned quads, and any bias is by column.
        #[inline(always)]
        pub(crate) fn is_in_quads(&self) -> bool {
            let Self { c, bias, cols, .. } = *self;
            c.is_in_quads() & cols.is_multiple_of(4) & (bias.row_stride == 0)
        }

        /// Whether the sums are the results.
        #[cfg(not(feature = "sm_75"))]
        #[inline(always)]
        pub(crate) fn is_plain(&self) -> bool {
            (self.alpha == 1.0) & (self.beta == 0.0) & self.bias.first.is_null()
        }

        /// Finishes `N` outputs, or with `WIDTH` 4, `N` aligned quads of them. All old values are
        /// read before any is written, so that the loads are in flight together.
        ///
        /// # Safety
        /// Each place that is inside C is this thread's alone.
        #[inline(always)]
        pub(crate) unsafe fn write<const N: usize, const WIDTH: usize>(
            &self,
            places: [Place; N],
            sums: [[f32; WIDTH]; N],
        ) {
            let places =
                places.map(|place| (place, place.row < self.rows && place.col < self.cols));
            let mut values: [[f32; WIDTH]; N] = if self.beta == 0.0 {
                sums.map(|sums| sums.map(|sum| self.alpha * sum))
            } else {
                let old: [[f32; WIDTH]; N] = places.map(|(place, is_inside)| match is_inside {
                    // SAFETY: the caller's promise.
                    true => unsafe { global::load_floats!(place.c, WIDTH) },
                    false => [0.0; WIDTH],
                });
                from_fn(|i| from_fn(|j| fma(self.alpha, sums[i][j], self.beta * old[i][j])))
            };
            // Places that share a column, or a row, share one load.
            let biased = |line: fn(Place) -> u32, lines: u32| -> [[f32; WIDTH]; N] {
                from_fn(|i| {
                    let line = line(places[i].0);
                    let from = self.bias.first.wrapping_add(line as usize);
                    // SAFETY: the bias has a value for each line, and a quad is whole.
                    let bias: [f32; WIDTH] = from_fn(|j| unsafe {
                        global::load_unchanging!(from.wrapping_add(j), line < lines)
                    });
                    from_fn(|j| values[i][j] + bias[j])
                })
            };
            if !self.bias.first.is_null() {
                values = match WIDTH > 1 || self.bias.row_stride == 0 {
                    true => biased(|place| place.col, self.cols),
                    false => biased(|place| place.row, self.rows),
                };
            }
            for i in 0..N {
                if let (place, true) = places[i] {
                    // SAFETY: the caller's promise.
                    unsafe { global::store_floats!(place.c, values[i]) };
                }
            }
        }
    }
}
