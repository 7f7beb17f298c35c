//! `matrix-vector`: one row of A, or a few, times B, at the speed of memory.
//!
//! Each element of B is used once, so shared memory has nothing to offer. All that counts is to
//! read B in whole lines, with many loads in flight. There are entries for both ways that B can be
//! stored. A matrix times a column is the same product, transposed.

/// Threads in a block.
pub const THREADS: u32 = 256;
/// Warps in a block.
pub const WARPS: u32 = THREADS / 32;
/// Columns that a group of lanes takes when B's neighbouring addresses run along k.
pub const GROUP_COLS: u32 = 2;
/// The entries for that. Each has the lanes in a group, the values of k whose loads a thread starts
/// before it uses any, and the blocks that a multiprocessor holds. A short k would leave most of a warp idle.
pub const ALONG: [(&str, [u32; 3]); 2] =
    [("matrix_vector_short", [8, 8, 4]), ("matrix_vector_along", [32, 16, 3])];
/// The entries for when they run across k. Each has its tile's rows and columns, and the values of k
/// whose loads a thread starts before it uses any.
pub const ACROSS: [(&str, [u32; 3]); 2] =
    [("matrix_vector_across", [1, 128, 8]), ("matrix_vector_rows", [4, 64, 16])];
/// Those values of k, for a B with so few columns that a warp takes several rows.
pub const NARROW_BATCH: usize = 16;

#[cfg(feature = "sm_75")]
mod device {
    use super::{ACROSS, ALONG, GROUP_COLS, NARROW_BATCH, THREADS, WARPS};
    use crate::matmul::Product;
    use crate::ptx::shared::{self, Tile};
    use crate::ptx::warp::{self, LANES};
    use crate::ptx::{fma, global, launch_bounds};
    use crate::tile_order::divide;
    use crate::view::Strided;
    use core::{array::from_fn, ops::Range};
    use cuda_std::{kernel, thread};

    macro_rules! along {
        ($entry:ident, $index:literal) => {
            launch_bounds!($entry, threads = THREADS, blocks = ALONG[$index].1[2]);

            /// # Safety
            /// `product` describes live memory, with B's row stride 1, and runs are shorter than
            /// 2³¹. There is a group of lanes in x for every `GROUP_COLS` columns of each row.
            #[kernel]
            pub unsafe fn $entry(product: Product) {
                const SIZES: [u32; 3] = ALONG[$index].1;
                // SAFETY: the caller's promise.
                unsafe { along::<{ SIZES[1] as usize }>(product, SIZES[0]) }
            }
        };
    }

    along!(matrix_vector_short, 0);
    along!(matrix_vector_along, 1);

    /// Each group of `lanes` shares out k, and adds its sums at the end.
    #[inline(always)]
    unsafe fn along<const BATCH: usize>(mut product: Product, lanes: u32) {
        product.b.row_stride = 1;
        let lane = thread::thread_idx_x() % lanes;
        let (product, (row, left), exists) = locate_group(product, lanes, GROUP_COLS);
        let cols: [u32; GROUP_COLS as usize] = from_fn(|j| left + j as u32);
        // SAFETY: the caller's promise, and each column has one lane.
        product.for_each_run(|ks, output| unsafe {
            let sums = partial_sums::<_, BATCH>(&product, ks, row, cols, (lane, lanes));
            let sums = sums.map(|sum| warp::sum_of(sum, lanes));
            let mine = (1..sums.len())
                .fold(sums[0], |mine, j| if lane == j as u32 { sums[j] } else { mine });
            if lane < GROUP_COLS && exists {
                output.write([output.place(row, cols[0] + lane)], [[mine]]);
            }
        });
    }

    launch_bounds!(matrix_vector_narrow, threads = THREADS, blocks = 3);

    /// For a B of few columns: a warp takes `cols` of them, in as many rows at once as it has lanes for.
    ///
    /// # Safety
    /// `product` describes live memory, with B's column stride 1, and runs are shorter than 2³¹.
    /// There is a warp in x for every `cols` columns of each row, and those are at most 32.
    #[kernel]
    pub unsafe fn matrix_vector_narrow(mut product: Product, cols: u32) {
        product.b.col_stride = 1;
        let lane = thread::thread_idx_x() % LANES;
        let (product, (row, left), exists) = locate_group(product, LANES, cols);
        let ((sharer, within), sharers) = (divide(lane, cols), divide(LANES, cols).0);
        // SAFETY: the caller's promise, and each column has one lane.
        product.for_each_run(|ks, output| unsafe {
            // Spare lanes repeat the last row, and are left out of the sum.
            let share = (sharer.min(sharers - 1), sharers);
            let [mut sum] =
                partial_sums::<1, NARROW_BATCH>(&product, ks, row, [left + within], share);
            for level in 0..LANES.ilog2() {
                let theirs = f32::from_bits(warp::read_lane(
                    sum.to_bits(),
                    (lane + (cols << level)) % LANES,
                ));
                sum += if sharer + (1 << level) < sharers { theirs } else { 0.0 };
            }
            if sharer == 0 && exists {
                output.write([output.place(row, left + within)], [[sum]]);
            }
        });
    }

    /// For groups of `lanes` that take `cols` of a row each: this one's product and corner, and
    /// whether it has one. Those past the end repeat the last.
    #[inline(always)]
    fn locate_group(product: Product, lanes: u32, cols: u32) -> (Product, (u32, u32), bool) {
        let index = thread::block_idx_x() * (THREADS / lanes) + thread::thread_idx_x() / lanes;
        let last = tiles(&product, [1, cols]) * product.batch as u32 - 1;
        let (product, corner) = locate(product, index.min(last), [1, cols]);
        (product, corner, index <= last)
    }

    macro_rules! across {
        ($entry:ident, $index:literal) => {
            launch_bounds!($entry, threads = THREADS, blocks = 3);

            /// # Safety
            /// `product` describes live memory, with B's column stride 1, and runs are shorter than
            /// 2³¹. There is a block in x for each tile, as [`ACROSS`] has them.
            #[kernel]
            pub unsafe fn $entry(product: Product) {
                const TILE: [u32; 3] = ACROSS[$index].1;
                let by_warp = shared::tile!(by_warp[WARPS][TILE[0] * TILE[1]]);
                // SAFETY: the caller's promise.
                unsafe {
                    across::<
                        { TILE[0] as usize },
                        { (TILE[1] / LANES) as usize },
                        { TILE[2] as usize },
                    >(product, by_warp)
                }
            }
        };
    }

    across!(matrix_vector_across, 0);
    across!(matrix_vector_rows, 1);

    /// The lanes of a warp take neighbouring columns, `N` each, and the warps share out k.
    #[inline(always)]
    unsafe fn across<const ROWS: usize, const N: usize, const DEPTH: usize>(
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
            let mut b = Walk::new(
                product.b.transposed(),
                cols,
                output.cols,
                ks.start + warp as usize,
                WARPS,
            );
            // A warp needs so little of A that each lane loads a value or two, for all.
            let rows = [top + lane % ROWS as u32];
            let (p, apart) = (warp + lane / ROWS as u32 * WARPS, LANES / ROWS as u32 * WARPS);
            let mut a = Walk::new(product.a, rows, output.rows, ks.start + p as usize, apart);
            let (mut sums, turn) = ([[0.0; N]; ROWS], DEPTH as u32 * WARPS);
            let mut rest = (ks.end - ks.start) as i32;
            while warp::agreed(rest > warp as i32) {
                let from_b: [[f32; N]; DEPTH] = b.read(rest - warp as i32, turn);
                let from_a: [[f32; 1]; 2] =
                    a.read((rest - p as i32).min(turn as i32 - p as i32), turn);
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

    /// The product that has the batch's `index`th tile, and that tile's first row and column.
    #[inline(always)]
    fn locate(
        product: Product,
        index: u32,
        size @ [rows, cols]: [u32; 2],
    ) -> (Product, (u32, u32)) {
        let (product, tile) = product.of_tile(index, tiles(&product, size));
        let (col, row) = divide(tile, product.output.rows.div_ceil(rows));
        (product, (row * rows, col * cols))
    }

    /// How many each C has.
    #[inline(always)]
    fn tiles(product: &Product, [rows, cols]: [u32; 2]) -> u32 {
        product.output.rows.div_ceil(rows) * product.output.cols.div_ceil(cols)
    }

    /// A thread's way along `N` rows of A or columns of B, by every `step`th value of k.
    struct Walk<const N: usize> {
        next: [*mut f32; N],
        stride: usize,
        step: u32,
    }

    impl<const N: usize> Walk<N> {
        /// A line past the last of `count` repeats that, and is never written.
        #[inline(always)]
        fn new(operand: Strided, lines: [u32; N], count: u32, start: usize, step: u32) -> Self {
            let next = lines.map(|line| operand.element((line.min(count - 1) as usize, start)));
            Self { next, stride: operand.col_stride, step }
        }

        /// The next `DEPTH` steps, with zeros from `present` values of k on. Then it moves on by a `turn`.
        ///
        /// # Safety
        /// Those values exist.
        #[inline(always)]
        unsafe fn read<const DEPTH: usize>(
            &mut self,
            present: i32,
            turn: u32,
        ) -> [[f32; N]; DEPTH] {
            let values = from_fn(|i| {
                let p = i as u32 * self.step;
                // SAFETY: the caller's promise.
                self.next.map(|next| unsafe {
                    global::load_or_zero!(
                        next.wrapping_add(p as usize * self.stride),
                        (p as i32) < present
                    )
                })
            });
            self.next = self.next.map(|next| next.wrapping_add(turn as usize * self.stride));
            values
        }
    }

    /// For each of `cols`, the sum over every `step`th of `ks`, from the `first`.
    #[inline(always)]
    unsafe fn partial_sums<const N: usize, const BATCH: usize>(
        product: &Product,
        ks: Range<usize>,
        row: u32,
        cols: [u32; N],
        (first, step): (u32, u32),
    ) -> [f32; N] {
        let (start, turn) = (ks.start + first as usize, BATCH as u32 * step);
        let mut a = Walk::new(product.a, [row], product.output.rows, start, step);
        let mut b = Walk::new(product.b.transposed(), cols, product.output.cols, start, step);
        let mut sums = [0.0; N];
        let mut left = (ks.end - ks.start) as i32 - first as i32;
        while left > 0 {
            // SAFETY: so many values of `ks` are left.
            let (from_b, from_a) =
                unsafe { (b.read::<BATCH>(left, turn), a.read::<BATCH>(left, turn)) };
            // Summing each batch by itself keeps every chain short.
            let batch =
                |j: usize| (0..BATCH).fold(0.0, |sum, i| fma(from_a[i][0], from_b[i][j], sum));
            sums = from_fn(|j| sums[j] + batch(j));
            left -= turn as i32;
        }
        sums
    }
}
