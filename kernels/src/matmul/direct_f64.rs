//! `direct-f64`: for a small product, the shortest way through the GPU.
//!
//! A product of a few microseconds is all start and end: filling a pipeline, meeting at barriers,
//! splitting operands. This kernel has none of those. Each warp loads its fragments from global
//! memory straight into registers, and multiplies them on the FP64 tensor cores, which on Hopper are
//! as fast as the FP32 cores. Any two floats have an exact product there, so nothing needs a guard.
//!
//! A block's warps lie down C in y, and take turns along k in z, by powers of two. They meet once, to
//! add their sums.
//!
//! These gain nothing: loading a step ahead, prefetching to L2, and widening floats with integer
//! instructions. Wider patches gain little, and so does adding slices within a cluster.

/// Values of k that a warp loads at a time: a quad for each of a line's four lanes.
pub const STEP: u32 = 16;

/// An entry's sizes.
#[derive(Clone, Copy, Debug)]
pub struct Patch {
    /// The entry's name.
    pub entry: &'static str,
    /// Rows of C that a warp sums.
    pub rows: u32,
    /// Its columns. Both are powers of two, up to 32.
    pub cols: u32,
    /// Steps whose loads it starts before it uses any.
    pub steps: u32,
    /// Warps that a multiprocessor's registers hold.
    pub resident_warps: u32,
}

macro_rules! patches {
    ($($entry:ident: $rows:literal x $cols:literal, steps = $steps:literal, warps = $warps:literal;)*) => {
        /// Every entry.
        pub const PATCHES: &[Patch] = &[$(Patch {
            entry: stringify!($entry), rows: $rows, cols: $cols, steps: $steps, resident_warps: $warps,
        }),*];
        $(
            #[cfg(feature = "sm_90a")]
            crate::ptx::launch_bounds!($entry, threads = $warps * 32, blocks = 1);

            /// # Safety
            /// `product` describes live memory, with a k up to [`LONGEST_K`](super::patch::LONGEST_K)
            /// in slices of whole turns. There is a block in x for each tile of each C, with shared
            /// memory for each warp.
            #[cfg(feature = "sm_90a")]
            #[cuda_std::kernel]
            pub unsafe fn $entry(product: super::Product) {
                // SAFETY: the caller's promise.
                unsafe { device::run::<{ $rows / 16 }, { $rows / 8 }, { $cols / 8 }, $steps>(product) }
            }
        )*
    };
}

patches! {
    direct_f64_8: 16 x 8, steps = 2, warps = 20;
    direct_f64_16: 32 x 16, steps = 1, warps = 16;
}

#[cfg(feature = "sm_90a")]
mod device {
    use super::STEP;
    use crate::matmul::{Product, patch::Share};
    use crate::ptx::{global, hopper, mma};
    use crate::tile_order::divide;
    use crate::view::Strided;
    use core::array::from_fn;
    use cuda_std::thread;

    /// A warp takes `A` eights of rows, which are `TALL` instructions', and `B` eights of columns.
    #[inline(always)]
    pub unsafe fn run<const TALL: usize, const A: usize, const B: usize, const STEPS: usize>(
        product: Product,
    ) {
        let (rows, cols, depth) = (8 * A as u32, 8 * B as u32, STEP * STEPS as u32);
        let (stacked, sharers) = (thread::block_dim_y(), thread::block_dim_z());
        let (sharer, slice) = (thread::thread_idx_z(), thread::block_idx_y());
        let (m, n) = (product.output.rows, product.output.cols);
        let down = (m.div_ceil(rows) + stacked - 1) >> stacked.trailing_zeros();
        let across = n.div_ceil(cols);
        let (product, tile) = product.of_tile(thread::block_idx_x(), down * across);
        let (row, col) = divide(tile, across);
        let (top, left) = ((row * stacked + thread::thread_idx_y()) * rows, col * cols);
        let output = product.output.of_slice(0, slice);
        let share = Share::<TALL, B, 4>::new(output, thread::thread_idx_y(), (top, left));

        let (line, quad) = (thread::thread_idx_x() / 4, thread::thread_idx_x() % 4);
        let start = slice as usize * product.slice_len;
        let mut rest = (product.k - start).min(product.slice_len) as i32 - (sharer * depth) as i32;
        let start = start + (sharer * depth + 4 * quad) as usize;
        let mut a = Lines::<A>::new(product.a, (top + line, m), start, product.k);
        let mut b = Lines::<B>::new(product.b.transposed(), (left + line, n), start, product.k);
        hopper::overlap_until(a.mixed() | b.mixed() | share.address());

        let mut sums = [[[0.0; 4]; B]; TALL];
        loop {
            let (present, turn) = (rest - 4 * quad as i32, sharers * depth);
            // SAFETY: the caller's promise, and so many values of k are left.
            let (from_a, from_b) =
                unsafe { (a.read::<STEPS>(present, turn), b.read::<STEPS>(present, turn)) };
            // Values of k may be summed in any order that A and B share.
            for pair in 0..2 * STEPS {
                let (a, b, p) = (from_a[pair / 2], from_b[pair / 2], pair % 2 * 2);
                for i in 0..TALL {
                    let a = from_fn(|e| f64::from(a[2 * i + e % 2][p + e / 2]));
                    for j in 0..B {
                        mma::add_f64(&mut sums[i][j], a, from_fn(|e| f64::from(b[j][p + e])));
                    }
                }
            }
            rest -= (sharers * depth) as i32;
            if rest <= 0 {
                break;
            }
        }

        // SAFETY: the caller's promise, and nothing else uses shared memory.
        unsafe { share.write(&sums) };
    }

    /// A lane's `N` rows of A or columns of B, which lie 8 apart.
    struct Lines<const N: usize> {
        /// Where each has its next quad.
        next: [*mut f32; N],
        /// Elements from one value of k to the next.
        stride: usize,
        is_in_quads: bool,
    }

    impl<const N: usize> Lines<N> {
        /// A line past the edge repeats the last one, and is never written.
        #[inline(always)]
        fn new(operand: Strided, (first, lines): (u32, u32), start: usize, k: usize) -> Self {
            let line = |i: usize| (first + 8 * i as u32).min(lines - 1) as usize;
            Self {
                next: from_fn(|i| operand.element((line(i), start))),
                stride: operand.col_stride,
                is_in_quads: operand.is_in_quads() & k.is_multiple_of(4),
            }
        }

        /// An aligned address that cannot be known before all else is.
        #[inline(always)]
        fn mixed(&self) -> usize {
            (0..N).fold(4 * usize::from(self.is_in_quads), |all, i| all | self.next[i].addr())
        }

        /// The next steps' quads, with zeros from `present` values on. Then it moves on by a `turn`.
        ///
        /// # Safety
        /// Those values exist.
        #[inline(always)]
        unsafe fn read<const STEPS: usize>(
            &mut self,
            present: i32,
            turn: u32,
        ) -> [[[f32; 4]; N]; STEPS] {
            let (next, stride, step) = (self.next, self.stride, STEP as usize);
            let mut values = [[[0.0; 4]; N]; STEPS];
            // SAFETY: the caller's promise, and quads are whole and aligned.
            unsafe {
                if self.is_in_quads {
                    values = from_fn(|s| {
                        let (p, is_present) = (s * step, ((s * step) as i32) < present);
                        next.map(|from| global::load4_or_zero!(from.wrapping_add(p), is_present))
                    });
                } else {
                    for index in 0..4 * STEPS {
                        let p = index / 4 * step + index % 4;
                        for i in 0..N {
                            let from = global::ahead(next[i], p * stride);
                            values[index / 4][i][index % 4] =
                                global::load_or_zero!(from, (p as i32) < present);
                        }
                    }
                }
            }
            self.next = next.map(|from| global::ahead(from, turn as usize * stride));
            values
        }
    }
}
