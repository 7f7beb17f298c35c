//! For a wide B that is stored across k: a warp's load is part of one row.

use super::walk::{Walk, is_vast, locate};
use super::{ACROSS, THREADS, WARPS};
use crate::matmul::Product;
use crate::ptx::shared::{self, Tile};
use crate::ptx::warp::{self, LANES};
use crate::ptx::{fma, launch_bounds};
use core::array::from_fn;
use cuda_std::{kernel, thread};

macro_rules! across {
    ($entry:ident, $index:literal) => {
        launch_bounds!($entry, threads = THREADS, blocks = 3);

        /// # Safety
        /// `product` describes live memory, with B's column stride 1, and runs are shorter than
        /// 2³¹. There is a block in x for each tile, as [`ACROSS`] has them.
        #[kernel]
        pub unsafe fn $entry(product: Product) {
            const TILE: [u32; 3] = ACROSS[$index].1;
            const ROWS: usize = TILE[0] as usize;
            const N: usize = (TILE[1] / LANES) as usize;
            let by_warp = shared::tile!(by_warp[WARPS][TILE[0] * TILE[1]]);
            // SAFETY: the caller's promise.
            unsafe {
                match is_vast(&product) {
                    true => across::<ROWS, N, { TILE[2] as usize }, true>(product, by_warp),
                    false => across::<ROWS, N, { TILE[2] as usize }, false>(product, by_warp),
                }
            }
        }
    };
}

across!(matrix_vector_across, 0);
across!(matrix_vector_rows, 1);

/// The lanes of a warp take neighbouring columns, `N` each, and the warps share out k.
#[inline(always)]
unsafe fn across<const ROWS: usize, const N: usize, const DEPTH: usize, const IS_VAST: bool>(
    mut product: Product,
    by_warp: Tile,
) {
    product.b.col_stride = 1;
    let (id, width) = (thread::thread_idx_x(), N as u32 * LANES);
    let (warp, lane) = (id / LANES, id % LANES);
    let (product, (top, left)) = locate(product, thread::block_idx_x(), [ROWS as u32, width]);
    // SAFETY: the caller's promise; each cell of `by_warp` has one writer, and is read between
    // the barriers; each output has one thread.
    product.for_each_run(|ks, output| unsafe {
        let cols: [u32; N] = from_fn(|j| left + lane + j as u32 * LANES);
        let mut b =
            Walk::new(product.b.transposed(), cols, output.cols, ks.start + warp as usize, WARPS);
        // A warp needs so little of A that each lane loads a value or two, for all.
        let rows = [top + lane % ROWS as u32];
        let (p, apart) = (warp + lane / ROWS as u32 * WARPS, LANES / ROWS as u32 * WARPS);
        let mut a = Walk::new(product.a, rows, output.rows, ks.start + p as usize, apart);
        let (mut sums, turn) = ([[0.0; N]; ROWS], DEPTH as u32 * WARPS);
        let mut rest = (ks.end - ks.start) as i32;
        while warp::agreed(rest > warp as i32) {
            let from_b = b.stream::<DEPTH, false, IS_VAST>(rest - warp as i32, turn);
            let from_a = a.read::<2>((rest - p as i32).min(turn as i32 - p as i32), turn);
            // Summing each batch by itself keeps every chain short.
            let mut batch = [[0.0; N]; ROWS];
            for index in 0..DEPTH * ROWS {
                let [held] = from_a[index / LANES as usize];
                let a = f32::from_bits(warp::read_lane(held.to_bits(), index as u32 % LANES));
                batch[index % ROWS] =
                    from_fn(|j| fma(a, from_b[index / ROWS][j], batch[index % ROWS][j]));
            }
            sums = from_fn(|i| from_fn(|j| sums[i][j] + batch[i][j]));
            rest -= turn as i32;
        }
        for index in 0..ROWS * N {
            shared::store!(
                by_warp.at(warp, lane + index as u32 * LANES),
                sums[index / N][index % N]
            );
        }
        thread::sync_threads();
        if id < by_warp.stride {
            let sums = (0..WARPS).map(|warp| -> f32 { shared::load!(by_warp.at(warp, id)) });
            output.write([output.place(top + id / width, left + id % width)], [[sums.sum()]]);
        }
        thread::sync_threads();
    });
}
