//! A thread takes a few columns, and shares their k with others of its block. The block's x goes
//! the way that B is stored, so the launch can shape it to any matrix. Each of its z takes a tile.

use super::walk::{Walk, is_vast, locate, tiles};
use super::{ALONG, CELL_BYTES, NARROW, SHORT, Sharing};
use crate::matmul::Product;
use crate::ptx::{fma, launch_bounds, pinned, shared, warp};
use core::{array::from_fn, ops::Range};
use cuda_std::{kernel, thread};

/// Sums that a thread adds at each level of the tree.
const BRANCHES: u32 = 8;

macro_rules! along {
    ($entry:ident, $sizes:ident) => {
        launch_bounds!($entry, threads = $sizes.resident, blocks = 1);

        /// # Safety
        /// `product` describes live memory, with B's row stride 1, and runs are shorter than 2³¹.
        /// Blocks are whole warps with their cells, and between them have a z for each tile.
        #[kernel]
        pub unsafe fn $entry(product: Product) {
            let share = Share::<{ $sizes.cols as usize }>::along(product);
            // SAFETY: the caller's promise.
            unsafe { share.run::<{ $sizes.batch as usize }, false>($sizes) }
        }
    };
}

along!(matrix_vector_along, ALONG);
along!(matrix_vector_short, SHORT);

launch_bounds!(matrix_vector_narrow, threads = NARROW.resident, blocks = 1);

/// # Safety
/// `product` describes live memory, with B's column stride 1, and runs are shorter than 2³¹. The
/// blocks have their cells, and between them a z for each tile.
#[kernel]
pub unsafe fn matrix_vector_narrow(mut product: Product) {
    const BATCH: usize = NARROW.batch as usize;
    product.b.col_stride = 1;
    let (b, cols) = (product.b, product.output.cols as usize);
    // SAFETY: the caller's promise, and the test.
    unsafe {
        if b.is_in_quads() & (b.batch_stride | cols).is_multiple_of(4) {
            Share::narrow(product, true).run::<BATCH, true>(NARROW);
        } else {
            Share::narrow(product, false).run::<BATCH, false>(NARROW);
        }
    }
}

/// The product and the corner of this thread's tile, which has so many `cols`.
#[inline(always)]
fn locate_own(product: Product, cols: u32) -> (Product, (u32, u32)) {
    let index = thread::block_idx_x() * thread::block_dim_z() + thread::thread_idx_z();
    let last = tiles(&product, [1, cols]) * product.batch as u32 - 1;
    let (product, (row, left)) = locate(product, index.min(last), [1, cols]);
    // Those past the end stay for the barriers, in a row outside C.
    (product, (if index <= last { row } else { product.output.rows }, left))
}

/// A thread's `N` outputs, and its place among their sharers.
struct Share<const N: usize> {
    product: Product,
    row: u32,
    /// Its first column,
    left: u32,
    /// and how far each is from the last.
    gap: u32,
    sharer: u32,
    sharers: u32,
    /// Threads from one sharer to the next.
    apart: u32,
}

impl Share<{ NARROW.cols as usize }> {
    /// A tile has a thread's columns for each x of the block.
    #[inline(always)]
    fn narrow(product: Product, is_in_quads: bool) -> Self {
        let (x, apart) = (thread::thread_idx_x(), thread::block_dim_x());
        let (product, (row, left)) = locate_own(product, NARROW.cols * apart);
        let (left, gap) = if is_in_quads { (left + NARROW.cols * x, 1) } else { (left + x, apart) };
        let (sharer, sharers) = (thread::thread_idx_y(), thread::block_dim_y());
        Self { product, row, left, gap, sharer, sharers, apart }
    }
}

impl<const N: usize> Share<N> {
    /// A tile is a thread's columns.
    #[inline(always)]
    fn along(mut product: Product) -> Self {
        product.b.row_stride = 1;
        let (product, (row, left)) = locate_own(product, N as u32);
        let (sharer, sharers) = (thread::thread_idx_x(), thread::block_dim_x());
        Self { product, row, left, gap: 1, sharer, sharers, apart: 1 }
    }

    /// # Safety
    /// The whole block calls this. If `IN_QUADS`, B's rows are whole, aligned quads.
    #[inline(always)]
    unsafe fn run<const BATCH: usize, const IN_QUADS: bool>(self, Sharing { lanes, .. }: Sharing) {
        // SAFETY: the caller's promise, and each output has one first sharer.
        self.product.for_each_run(|ks, output| unsafe {
            let sums = match is_vast(&self.product) {
                true => self.sum::<BATCH, IN_QUADS, true>(ks, lanes),
                false => self.sum::<BATCH, IN_QUADS, false>(ks, lanes),
            };
            let sums = self.total(sums, lanes);
            if self.sharer == 0 {
                // Pinned, or their addresses would wait in registers.
                let places = self.cols(pinned(self.left)).map(|col| output.place(self.row, col));
                output.write(places, sums.map(|sum| [sum]));
            }
        });
    }

    #[inline(always)]
    fn cols(&self, left: u32) -> [u32; N] {
        from_fn(|j| left + j as u32 * self.gap)
    }

    /// Over this thread's share of `ks`.
    #[inline(always)]
    unsafe fn sum<const BATCH: usize, const IN_QUADS: bool, const IS_VAST: bool>(
        &self,
        ks: Range<usize>,
        lanes: u32,
    ) -> [f32; N] {
        let Self { product: Product { a, b, output, .. }, sharer, sharers, .. } = *self;
        // Whole groups of lanes take whole batches, so that their steps are constants.
        let (first, step) = match lanes {
            1 => (sharer, sharers),
            _ => (sharer / lanes * lanes * BATCH as u32 + sharer % lanes, lanes),
        };
        let (start, turn) = (ks.start + first as usize, BATCH as u32 * sharers);
        let cols = output.cols - if IN_QUADS { N as u32 - 1 } else { 0 };
        let mut a = Walk::new(a, [self.row], output.rows, start, step);
        let mut b = Walk::new(b.transposed(), self.cols(self.left), cols, start, step);
        let (mut sums, mut rest) = ([0.0; N], (ks.end - ks.start) as i32 - first as i32);
        while rest > 0 {
            // Pinned, or all its multiples would wait in registers.
            if lanes == 1 {
                [a.step, b.step] = [pinned(step); 2];
            }
            // SAFETY: the caller's promise, and so many values of `ks` are left.
            let (from_b, from_a) = unsafe {
                (b.stream::<BATCH, IN_QUADS, IS_VAST>(rest, turn), a.read::<BATCH>(rest, turn))
            };
            // Summing each batch by itself keeps every chain short.
            let batch =
                |j: usize| (0..BATCH).fold(0.0, |sum, i| fma(from_a[i][0], from_b[i][j], sum));
            sums = from_fn(|j| sums[j] + batch(j));
            rest -= turn as i32;
        }
        sums
    }

    /// Adds the sharers' `sums` for the first of them: within each group of `lanes`, and then in a tree.
    #[inline(always)]
    unsafe fn total(&self, sums: [f32; N], lanes: u32) -> [f32; N] {
        let mut sums = sums.map(|sum| warp::sum_of(sum, lanes));
        let (group, mut groups) = (self.sharer / lanes, self.sharers / lanes);
        let y = thread::thread_idx_z() * thread::block_dim_y() + thread::thread_idx_y();
        let id = y * thread::block_dim_x() + thread::thread_idx_x();
        let cell = |ahead: u32| shared::dynamic() + (id + ahead * lanes * self.apart) * CELL_BYTES;
        // SAFETY: the caller's promise. Barriers part each cell's write from its read.
        unsafe {
            while groups > 1 {
                let fewer = groups.div_ceil(BRANCHES);
                shared::store4!(cell(0), from_fn(|j| sums[j % N]));
                thread::sync_threads();
                for ahead in (1..BRANCHES).map(|branch| branch * fewer) {
                    if (group < fewer) & (group + ahead < groups) {
                        let theirs: [f32; 4] = shared::load4!(cell(ahead));
                        sums = from_fn(|j| sums[j] + theirs[j]);
                    }
                }
                thread::sync_threads();
                groups = fewer;
            }
        }
        sums
    }
}
