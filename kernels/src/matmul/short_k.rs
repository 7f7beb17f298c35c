//! `short-k`: when each output takes only a few multiply-adds, the cost is writing C.
//!
//! So there is no pipeline to fill and no staging on the way out. A block copies its few values of
//! A and B at once, and each lane sums the columns that it will store: a warp's stores are 32
//! neighbours, whatever the alignment of C's rows. Many small blocks hide each other's waits.

/// Threads in a block.
pub const THREADS: u32 = 128;
/// The most of k that shared memory holds.
pub const DEPTH: u32 = 64;

/// The floats of shared memory for each value of k: a tile's rows, its columns, and a quad that
/// moves each four banks along from the last.
pub const fn stride(rows: u32, cols: u32) -> u32 {
    rows + cols + 4
}

#[cfg(feature = "sm_80")]
mod device {
    use super::{DEPTH, THREADS, stride};
    use crate::matmul::Product;
    use crate::ptx::shared::{self, Tile};
    use crate::ptx::{async_copy, fma, fresh_thread_id, launch_bounds, warp::LANES};
    use crate::tile_order::divide;
    use crate::view::Strided;
    use core::array::from_fn;
    use cuda_std::{kernel, thread};

    const WARPS: u32 = THREADS / LANES;
    /// Stores that a thread prepares at a time.
    const BATCH: usize = 8;
    /// Floats in a 32-byte sector.
    const SECTOR: u32 = 8;

    macro_rules! entry {
        ($entry:ident, $rows:literal x $cols:literal, blocks = $blocks:literal) => {
            launch_bounds!($entry, threads = THREADS, blocks = $blocks);

            /// # Safety
            /// `product` describes live memory with a row-major C, and there is a block in x for
            /// each tile of each C. It has shared memory for k, or for [`DEPTH`] of it.
            #[kernel]
            pub unsafe fn $entry(product: Product) {
                // SAFETY: the caller's promise.
                unsafe { run::<{ $rows / WARPS as usize }, { $cols / LANES as usize }>(product) }
            }
        };
    }

    entry!(short_k_small, 32 x 128, blocks = 8);
    entry!(short_k_narrow, 64 x 64, blocks = 6);

    #[inline(always)]
    unsafe fn run<const WARP_ROWS: usize, const THREAD_COLS: usize>(product: Product) {
        let (rows, cols) = (WARPS * WARP_ROWS as u32, THREAD_COLS as u32 * LANES);
        let a_tile = Tile { first: shared::dynamic(), stride: stride(rows, cols) };
        let b_tile = Tile { first: a_tile.at(0, rows), ..a_tile };
        let (down, across) =
            (product.output.rows.div_ceil(rows), product.output.cols.div_ceil(cols));
        let (product, tile) = product.of_tile(thread::block_idx_x(), down * across);
        let (top, left) = divide(tile, across);
        let (top, left) = (top * rows, left * cols);
        let place = || (fresh_thread_id() / LANES * WARP_ROWS as u32, fresh_thread_id() % LANES);

        // SAFETY: the caller's promise. Barriers part the copies from the reads, which are in
        // bounds and aligned, and each output has one thread.
        product.for_each_run(|mut rest, output| unsafe {
            let mut sums = [[0.0; THREAD_COLS]; WARP_ROWS];
            loop {
                let len = (rest.end - rest.start).min(DEPTH as usize) as u32;
                let a = product.a.from((top as usize, rest.start));
                let b = product.b.transposed().from((left as usize, rest.start));
                copy((a_tile, rows), a, output.rows - top, len);
                copy((b_tile, cols), b, output.cols - left, len);
                async_copy::commit();
                async_copy::wait(0);
                thread::sync_threads();
                let (row, lane) = place();
                for p in 0..len {
                    let mut a = [0.0; WARP_ROWS];
                    for quad in 0..WARP_ROWS / 4 {
                        a.as_chunks_mut().0[quad] =
                            shared::load4!(a_tile.at(p, row + 4 * quad as u32));
                    }
                    let b: [f32; THREAD_COLS] =
                        from_fn(|j| shared::load!(b_tile.at(p, lane + j as u32 * LANES)));
                    sums = from_fn(|i| from_fn(|j| fma(a[i], b[j], sums[i][j])));
                }
                rest.start += len as usize;
                // Only another copy needs the barrier.
                if rest.start < product.k {
                    thread::sync_threads();
                }
                if rest.is_empty() {
                    break;
                }
            }
            let ((row, lane), mut output) = (place(), *output);
            output.c.col_stride = 1;
            let output = output.window(top + row, left + lane);
            for batch in 0..WARP_ROWS * THREAD_COLS / BATCH {
                let cells: [_; BATCH] =
                    from_fn(|i| ((batch * BATCH + i) / THREAD_COLS, i % THREAD_COLS));
                output.write(
                    cells.map(|(i, j)| output.place(i as u32, j as u32 * LANES)),
                    cells.map(|(i, j)| [sums[i][j]]),
                );
            }
        });
    }

    /// Starts to copy `len` values of k from `width` lines of `operand`, of which `lines` exist.
    #[inline(always)]
    unsafe fn copy((tile, width): (Tile, u32), operand: Strided, lines: u32, len: u32) {
        let id = fresh_thread_id();
        let copy_column = |line: u32, p: u32, step: u32| {
            let mut from = operand.element((line as usize, p as usize));
            for sweep in 0..width / step {
                let line = line + sweep * step;
                // SAFETY: the caller's promise, and lines that do not exist are not read.
                unsafe { async_copy::start!(tile.at(p, line), from, u32::from(line < lines)) };
                from = from.wrapping_add(step as usize * operand.row_stride);
            }
        };
        // Neighbouring lanes take neighbouring addresses, whichever way the operand is stored.
        if operand.col_stride == 1 {
            let mut p = id % SECTOR;
            while p < len {
                copy_column(id / SECTOR, p, THREADS / SECTOR);
                p += SECTOR;
            }
        } else {
            let mut p = id / LANES;
            while p < len {
                copy_column(id % LANES, p, LANES);
                p += WARPS;
            }
        }
    }
}
