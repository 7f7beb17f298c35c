//! `matrix-vector`: one row of A times B, at the speed of memory.
//!
//! Each element of B is used once, so shared memory has nothing to offer. All that counts is to
//! read B in whole lines, with many loads in flight. There are entries for both ways that B can be
//! stored. A matrix times a column is the same product, transposed.

/// Threads in a block.
pub const THREADS: u32 = 256;
/// Warps in a block.
pub const WARPS: u32 = THREADS / 32;
/// Columns that a warp takes when B's neighbouring addresses run along k.
pub const WARP_COLS: u32 = 2;
/// Columns that a block takes when they run across k.
pub const BLOCK_COLS: u32 = 128;
/// Lanes that share out a short k, which would leave most of a warp idle.
pub const FEW_LANES: u32 = 8;
/// Columns that those lanes take.
pub const FEW_COLS: u32 = 2;
/// Values of k whose loads a thread starts before it uses any.
pub const BATCH: usize = 8;

#[cfg(feature = "sm_75")]
mod device {
    use super::{BATCH, BLOCK_COLS, FEW_COLS, FEW_LANES, THREADS, WARP_COLS, WARPS};
    use crate::matmul::Product;
    use crate::ptx::shared;
    use crate::ptx::warp::{self, LANES};
    use crate::ptx::{fma, global, launch_bounds};
    use crate::tile_order::divide;
    use core::{array::from_fn, ops::Range};
    use cuda_std::{kernel, thread};

    launch_bounds!(matrix_vector_along, threads = THREADS, blocks = 4);
    launch_bounds!(matrix_vector_short, threads = THREADS, blocks = 4);
    launch_bounds!(matrix_vector_across, threads = THREADS, blocks = 3);

    /// The lanes of a warp share out k, and add their sums at the end.
    ///
    /// # Safety
    /// `product` describes live memory, with B's row stride 1, and runs are shorter than 2³¹.
    /// There is a block in x for every `WARPS * WARP_COLS` columns of each row.
    #[kernel]
    pub unsafe fn matrix_vector_along(mut product: Product) {
        product.b.row_stride = 1;
        let (warp, lane) = (thread::thread_idx_x() / LANES, thread::thread_idx_x() % LANES);
        let (product, row, left) = locate(product, WARPS * WARP_COLS);
        let cols: [u32; WARP_COLS as usize] = from_fn(|j| left + warp * WARP_COLS + j as u32);
        // SAFETY: the caller's promise, and each column has one warp.
        product.for_each_run(|ks, output| unsafe {
            let sums = partial_sums(&product, ks, row, cols, (lane, LANES)).map(warp::sum);
            if lane == 0 {
                output.write(cols.map(|col| output.place(row, col)), sums.map(|sum| [sum]));
            }
        });
    }

    /// The same with fewer lanes for each sum. They are numbered through the whole batch.
    ///
    /// # Safety
    /// As for [`matrix_vector_along`], with `FEW_LANES` threads in x for every `FEW_COLS` columns of
    /// each row.
    #[kernel]
    pub unsafe fn matrix_vector_short(mut product: Product) {
        product.b.row_stride = 1;
        let (id, rows) = (thread::thread_idx_x(), product.output.rows);
        let index = thread::block_idx_x() * (THREADS / FEW_LANES) + id / FEW_LANES;
        let (lane, tiles) = (id % FEW_LANES, rows * product.output.cols.div_ceil(FEW_COLS));
        // Lanes past the end repeat the last tile, and write nothing.
        let last = tiles * product.batch as u32 - 1;
        let (product, tile) = product.of_tile(index.min(last), tiles);
        let (left, row) = divide(tile, rows);
        let cols: [u32; FEW_COLS as usize] = from_fn(|j| left * FEW_COLS + j as u32);
        // SAFETY: the caller's promise, and each column has one lane.
        product.for_each_run(|ks, output| unsafe {
            let sums = partial_sums(&product, ks, row, cols, (lane, FEW_LANES));
            let sums = sums.map(|sum| warp::sum_of(sum, FEW_LANES));
            let mine = (1..sums.len())
                .fold(sums[0], |mine, j| if lane == j as u32 { sums[j] } else { mine });
            if lane < FEW_COLS && index <= last {
                output.write([output.place(row, cols[0] + lane)], [[mine]]);
            }
        });
    }

    /// The lanes of a warp take neighbouring columns, and the warps share out k.
    ///
    /// # Safety
    /// `product` describes live memory, with B's column stride 1, and runs are shorter than 2³¹.
    /// There is a block in x for every `BLOCK_COLS` columns of each row.
    #[kernel]
    pub unsafe fn matrix_vector_across(mut product: Product) {
        let by_warp = shared::tile!(by_warp[WARPS][BLOCK_COLS]);
        product.b.col_stride = 1;
        let id = thread::thread_idx_x();
        let (warp, lane) = (id / LANES, id % LANES);
        let (product, row, left) = locate(product, BLOCK_COLS);
        let cols: [u32; (BLOCK_COLS / LANES) as usize] = from_fn(|j| lane + j as u32 * LANES);
        // SAFETY: the caller's promise; each cell of `by_warp` has one writer, and is read between
        // the barriers; each column has one thread.
        product.for_each_run(|ks, output| unsafe {
            let sums = partial_sums(&product, ks, row, cols.map(|col| left + col), (warp, WARPS));
            for j in 0..cols.len() {
                shared::store!(by_warp.at(warp, cols[j]), sums[j]);
            }
            thread::sync_threads();
            if id < BLOCK_COLS {
                let sums = (0..WARPS).map(|warp| -> f32 { shared::load!(by_warp.at(warp, id)) });
                output.write([output.place(row, left + id)], [[sums.sum()]]);
            }
            thread::sync_threads();
        });
    }

    /// This block's product, its row and its first column.
    #[inline(always)]
    fn locate(product: Product, block_cols: u32) -> (Product, u32, u32) {
        let rows = product.output.rows.max(1);
        let tiles = rows * product.output.cols.div_ceil(block_cols);
        let (product, tile) = product.of_tile(thread::block_idx_x(), tiles);
        (product, tile % rows, tile / rows * block_cols)
    }

    /// For each of `cols`, the sum over every `step`th of `ks`, from the `first`.
    #[inline(always)]
    unsafe fn partial_sums<const N: usize>(
        product: &Product,
        ks: Range<usize>,
        row: u32,
        cols: [u32; N],
        (first, step): (u32, u32),
    ) -> [f32; N] {
        let start = ks.start + first as usize;
        let mut a = product.a.element((row as usize, start));
        // A column past the edge repeats the last one, and is never written.
        let mut b =
            cols.map(|col| product.b.element((start, col.min(product.output.cols - 1) as usize)));
        let (a_step, b_step) =
            (step as usize * product.a.col_stride, step as usize * product.b.row_stride);

        let mut sums = [0.0; N];
        let mut left = (ks.end - ks.start) as i32 - first as i32;
        while left > 0 {
            let read = |first: *mut f32, stride: usize, i: usize| {
                // SAFETY: the guard keeps it inside `ks`.
                unsafe {
                    global::load_or_zero!(
                        first.wrapping_add(i * stride),
                        ((i as u32 * step) as i32) < left
                    )
                }
            };
            let from_b: [[f32; N]; BATCH] = from_fn(|i| b.map(|b| read(b, b_step, i)));
            let from_a: [f32; BATCH] = from_fn(|i| read(a, a_step, i));
            // Summing each batch by itself keeps every chain short.
            let batch = |j: usize| (0..BATCH).fold(0.0, |sum, i| fma(from_a[i], from_b[i][j], sum));
            sums = from_fn(|j| sums[j] + batch(j));
            a = a.wrapping_add(BATCH * a_step);
            b = b.map(|b| b.wrapping_add(BATCH * b_step));
            left -= (BATCH as u32 * step) as i32;
        }
        sums
    }
}
