//! For the very smallest, a thread sums a few rows of one column. It reads straight from global
//! memory: what it shares with its neighbours is so near that the cache serves as well as shared
//! memory would.

/// Threads in a block.
pub const THREADS: u32 = 256;
/// Rows that a thread takes.
pub const ROWS: u32 = 4;

#[cfg(feature = "sm_80")]
mod device {
    use super::{ROWS, THREADS};
    use crate::matmul::Product;
    use crate::ptx::{fma, global, launch_bounds};
    use crate::tile_order::divide;
    use crate::view::Strided;
    use core::array::from_fn;
    use cuda_std::{kernel, thread};

    launch_bounds!(packed_columns, threads = THREADS, blocks = 3);

    /// # Safety
    /// `product` describes live memory, and there is a thread in x for every `ROWS` rows of each
    /// column of each C. Runs are multiples of 4.
    #[kernel]
    pub unsafe fn packed_columns(product: Product) {
        let (rows, cols) = (product.output.rows, product.output.cols);
        let tiles = rows.div_ceil(ROWS) * cols;
        if thread::index_1d() >= tiles * product.batch as u32 {
            return;
        }
        let (product, tile) = product.of_tile(thread::index_1d(), tiles);
        let (row, col) = divide(tile, cols);
        let (a, b) = (product.a, product.b.transposed());
        // SAFETY: the caller's promise. A row past the edge repeats the last, and is not written.
        product.for_each_run(|mut rest, output| unsafe {
            let lines: [_; ROWS as usize] = from_fn(|i| (row * ROWS + i as u32).min(rows - 1));
            let mut in_a = lines.map(|line| a.element((line as usize, rest.start)));
            let mut in_b = [b.element((col as usize, rest.start))];
            let mut sums = [0.0; ROWS as usize];
            while !rest.is_empty() {
                let len = rest.len().min(4);
                let (from_a, [from_b]) = (read(a, &mut in_a, len), read(b, &mut in_b, len));
                for p in 0..4 {
                    // The padding's product is -0, the one value whose addition changes no sum.
                    let from_b = if p < len { from_b[p] } else { -0.0 };
                    sums = from_fn(|i| fma(from_a[i][p], from_b, sums[i]));
                }
                rest.start += 4;
            }
            let output = output.window(row * ROWS, col);
            output.write(from_fn(|i| output.place(i as u32, 0)), sums.map(|sum| [sum]));
        });
    }

    /// Up to four values of k from each of `lines`, which then move on.
    #[inline(always)]
    unsafe fn read<const N: usize>(
        operand: Strided,
        lines: &mut [*mut f32; N],
        len: usize,
    ) -> [[f32; 4]; N] {
        let ahead = |first, count: usize| global::ahead(first, count * operand.col_stride);
        // SAFETY: the caller's promise, and `len` keeps the reads inside the operand.
        let values = unsafe {
            if len == 4 && operand.is_in_quads() {
                lines.map(|first| global::load4!(first))
            } else {
                lines.map(|first| from_fn(|i| global::load_or_zero!(ahead(first, i), i < len)))
            }
        };
        *lines = lines.map(|first| ahead(first, 4));
        values
    }
}
