//! A warp's *patch* of C on the FP64 tensor cores, and its way out.
//!
//! The sums pass through shared memory. There those of the warps that took turns along k, the
//! *sharers*, are added, and from there C is written in whole runs of addresses.

/// The most warps that take turns along k.
pub const MOST_SHARERS: u32 = 8;
/// Kernels count k in 31 bits.
pub const LONGEST_K: u64 = 1 << 30;

/// The stride of a patch in shared memory, if it lies by rows and if it lies by columns. The
/// padding spreads a warp's sums over the banks.
const fn strides(rows: u32, cols: u32) -> [u32; 2] {
    [cols + cols / 32 * 8, rows + 4]
}

/// A warp's shared memory.
pub const fn shared_bytes(rows: u32, cols: u32) -> u32 {
    let [by_rows, by_columns] = strides(rows, cols);
    by_rows * by_columns * 4
}

#[cfg(feature = "sm_90a")]
pub(super) use device::{Share, Sums};

#[cfg(feature = "sm_90a")]
mod device {
    use super::{MOST_SHARERS, shared_bytes, strides};
    use crate::matmul::Output;
    use crate::ptx::shared::{self, Tile};
    use crate::ptx::warp::{self, LANES};
    use crate::view::Strided;
    use core::array::from_fn;
    use cuda_std::thread;

    /// A lane's sums for `TALL` instructions down and `WIDE` across, which have 16×8 each.
    pub type Sums<const TALL: usize, const WIDE: usize> = [[[f64; 4]; WIDE]; TALL];

    /// A lane's share of a patch's outputs: one in every few of the runs that C is stored in.
    /// It writes `BATCH` at a time. Sharers differ in z, and are a power of two.
    pub struct Share<const TALL: usize, const WIDE: usize, const BATCH: usize> {
        /// From its first on, with runs as rows.
        output: Output,
        is_by_rows: bool,
        /// Where this lane's first sum goes.
        sum: u32,
        /// Where the first sharer's sum for its first output lies.
        cell: u32,
    }

    impl<const TALL: usize, const WIDE: usize, const BATCH: usize> Share<TALL, WIDE, BATCH> {
        const ROWS: u32 = 16 * TALL as u32;
        const COLS: u32 = 8 * WIDE as u32;
        const STRIDES: [u32; 2] = strides(Self::ROWS, Self::COLS);
        const BYTES: u32 = shared_bytes(Self::ROWS, Self::COLS);

        /// For a block's `index`th patch, which has this corner in `output`.
        #[inline(always)]
        pub fn new(output: Output, index: u32, (top, left): (u32, u32)) -> Self {
            let (lane, sharer) = (thread::thread_idx_x() % LANES, thread::thread_idx_z());
            let first = shared::dynamic() + index * thread::block_dim_z() * Self::BYTES;
            let is_by_rows = output.c.col_stride == 1;
            let by = |output: Output, (top, left), (runs, len): (u32, u32), stride, (down, on)| {
                let (tile, lanes) = (Tile { first, stride }, len.next_power_of_two());
                let step = LANES / lanes;
                let (run, place) = (sharer * BATCH as u32 * step + lane / lanes, lane % lanes);
                let (rows, cols) = (output.rows.min(top + runs), output.cols.min(left + len));
                let c = Strided { col_stride: 1, ..output.c };
                Self {
                    output: Output { c, rows, cols, ..output }.window(top + run, left + place),
                    is_by_rows,
                    sum: tile.at(down, on) + sharer * Self::BYTES,
                    cell: tile.at(run, place.min(len - 1)),
                }
            };
            let (rows, cols, row, col) = (Self::ROWS, Self::COLS, lane / 4, lane % 4 * 2);
            if is_by_rows {
                by(output, (top, left), (rows, cols), Self::STRIDES[0], (row, col))
            } else {
                let (c, bias) = (output.c.transposed(), output.bias.transposed());
                let output = Output { c, bias, rows: output.cols, cols: output.rows, ..output };
                by(output, (left, top), (cols, rows), Self::STRIDES[1], (col, row))
            }
        }

        /// An aligned address that cannot be known before all else is.
        #[inline(always)]
        pub fn address(&self) -> usize {
            self.output.c.first.addr()
        }

        /// Adds up the sharers' sums, and writes them.
        ///
        /// # Safety
        /// The whole block calls this, and has finished with its shared memory, which has room for
        /// each warp. The patch is its sharers' alone.
        #[inline(always)]
        pub unsafe fn write(self, sums: &Sums<TALL, WIDE>) {
            let sum = self.sum;
            let [by_rows, by_columns] = Self::STRIDES.map(|stride| Tile { first: sum, stride });
            let pair = |index: usize| {
                let (i, j, half) = (index / 2 / WIDE, index / 2 % WIDE, index % 2);
                let pair: [f32; 2] = from_fn(|e| sums[i][j][2 * half + e] as f32);
                ((16 * i + 8 * half) as u32, 8 * j as u32, pair)
            };
            // SAFETY: each cell has one writer, and is read after a barrier.
            unsafe {
                if self.is_by_rows {
                    for (row, col, pair) in (0..2 * TALL * WIDE).map(pair) {
                        shared::store2!(by_rows.at(row, col), pair);
                    }
                    self.drain(Self::COLS, by_rows.stride);
                } else {
                    for (row, col, pair) in (0..2 * TALL * WIDE).map(pair) {
                        shared::store!(by_columns.at(col, row), pair[0]);
                        shared::store!(by_columns.at(col + 1, row), pair[1]);
                    }
                    self.drain(Self::ROWS, by_columns.stride);
                }
            }
        }

        /// Adds up the sharers' sums, which lie in runs of `len` at this `stride`.
        #[inline(always)]
        unsafe fn drain(self, len: u32, stride: u32) {
            let (step, sharers) = (LANES / len.next_power_of_two(), thread::block_dim_z());
            let drain = #[inline(always)]
            |mut output: Output, sharers: u32| {
                let mut cell = self.cell;
                while output.rows > 0 && output.cols > 0 {
                    let read = |sharer: u32| -> [f32; BATCH] {
                        let sums = Tile { first: cell + sharer * Self::BYTES, stride };
                        // SAFETY: the caller's promise, and a patch has whole batches of runs.
                        from_fn(|i| unsafe { shared::load!(sums.at(i as u32 * step, 0)) })
                    };
                    let mut totals = read(0);
                    for sharer in 1..MOST_SHARERS {
                        if sharer.is_power_of_two() && sharer == sharers {
                            break;
                        }
                        let sums = read(sharer);
                        totals = from_fn(|i| totals[i] + sums[i]);
                    }
                    let places = from_fn(|i| output.place(i as u32 * step, 0));
                    // SAFETY: each output has one lane.
                    unsafe { output.write(places, totals.map(|total| [total])) };
                    output = output.window(sharers * BATCH as u32 * step, 0);
                    cell += sharers * BATCH as u32 * step * stride * 4;
                }
            };
            let Output { bias, beta, .. } = self.output;
            // With a short k, writing C is much of the work, so the commonest way has its own loop.
            if (sharers == 1) & (beta == 0.0) & bias.first.is_null() {
                warp::sync();
                let bias = Strided { first: core::ptr::null_mut(), ..bias };
                drain(Output { bias, beta: 0.0, ..self.output }, 1);
            } else {
                thread::sync_threads();
                drain(self.output, sharers);
            }
        }
    }
}
