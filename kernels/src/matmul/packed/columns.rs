//! For the very smallest, a thread sums a few rows of one column. It reads straight from global
//! memory: what it shares with its neighbours is so near that the cache serves as well as shared
//! memory would.

/// Threads in a block.
pub const THREADS: u32 = 256;
/// Each entry, the rows that its threads take, and the values of k that they load at a time.
pub const ENTRIES: [(&str, u32, u32); 2] = [("packed_columns", 4, 4), ("packed_pairs", 2, 8)];

#[cfg(feature = "sm_80")]
mod device {
    use super::{ENTRIES, THREADS};
    use crate::matmul::Product;
    use crate::ptx::{fma, global, launch_bounds};
    use crate::tile_order::divide;
    use crate::view::Strided;
    use core::array::from_fn;
    use cuda_std::{kernel, thread};

    macro_rules! entry {
        ($entry:ident, $index:literal) => {
            launch_bounds!($entry, threads = THREADS, blocks = 3);

            /// # Safety
            /// `product` describes live memory, and there is a thread in x for every few rows of
            /// each column of each C, as [`ENTRIES`] has them. Runs are multiples of 4.
            #[kernel]
            pub unsafe fn $entry(product: Product) {
                // SAFETY: the caller's promise.
                unsafe {
                    run::<{ ENTRIES[$index].1 as usize }, { ENTRIES[$index].2 as usize }>(product)
                }
            }
        };
    }

    entry!(packed_columns, 0);
    entry!(packed_pairs, 1);

    #[inline(always)]
    unsafe fn run<const ROWS: usize, const DEPTH: usize>(product: Product) {
        let (rows, cols) = (product.output.rows, product.output.cols);
        let tiles = rows.div_ceil(ROWS as u32) * cols;
        if thread::index_1d() >= tiles * product.batch as u32 {
            return;
        }
        let (product, tile) = product.of_tile(thread::index_1d(), tiles);
        let (row, col) = divide(tile, cols);
        let (a, b, top) = (product.a, product.b.transposed(), row * ROWS as u32);
        // SAFETY: the caller's promise. A row past the edge repeats the last, and is not written.
        product.for_each_run(|ks, output| unsafe {
            let lines: [_; ROWS] = from_fn(|i| (top + i as u32).min(rows - 1));
            let mut in_a = lines.map(|line| a.element((line as usize, ks.start)));
            let mut in_b = [b.element((col as usize, ks.start))];
            let mut sums = [0.0; ROWS];
            let mut step = #[inline(always)]
            |len: usize| {
                let from_a = read::<ROWS, DEPTH>(a, &mut in_a, len);
                let [from_b] = read::<1, DEPTH>(b, &mut in_b, len);
                for p in 0..DEPTH {
                    // The padding's product is -0, the one value whose addition changes no sum.
                    let from_b = if p < len { from_b[p] } else { -0.0 };
                    sums = from_fn(|i| fma(from_a[i][p], from_b, sums[i]));
                }
            };
            let mut rest = ks.end - ks.start;
            while rest >= DEPTH {
                step(DEPTH);
                rest -= DEPTH;
            }
            if rest > 0 {
                step(rest);
            }
            let output = output.window(top, col);
            output.write(from_fn(|i| output.place(i as u32, 0)), sums.map(|sum| [sum]));
        });
    }

    /// Up to `DEPTH` values of k from each of `lines`, which then move on.
    #[inline(always)]
    unsafe fn read<const N: usize, const DEPTH: usize>(
        operand: Strided,
        lines: &mut [*mut f32; N],
        len: usize,
    ) -> [[f32; DEPTH]; N] {
        let ahead = |first, count: usize| global::ahead(first, count * operand.col_stride);
        // SAFETY: the caller's promise, and `len` keeps the reads inside the operand.
        let values = unsafe {
            if len == DEPTH && operand.is_in_quads() {
                lines.map(|first| {
                    let mut values = [0.0; DEPTH];
                    for quad in 0..DEPTH / 4 {
                        values.as_chunks_mut().0[quad] =
                            global::load4!(first.wrapping_add(4 * quad));
                    }
                    values
                })
            } else if len == DEPTH && operand.col_stride == 1 {
                lines.map(|first| from_fn(|i| global::load!(first.wrapping_add(i))))
            } else {
                lines.map(|first| from_fn(|i| global::load_or_zero!(ahead(first, i), i < len)))
            }
        };
        *lines = lines.map(|first| ahead(first, DEPTH));
        values
    }
}
