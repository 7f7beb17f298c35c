//! The kernel itself: a block's tile, and the main loop.

use super::tiling::{Runs, Tiling};
use super::{outputs::Outputs, stages::Stages};
use crate::matmul::Product;
use crate::tile_order;

/// Rows of C in a band of the tile order.
pub const BAND_ROWS: u32 = 2048;
/// The step at which copies start: clear of the loads that follow the barrier.
const REFILL_STEP: u32 = 1;

/// Computes this block's tile of its slice of `product`.
///
/// # Safety
/// `product` describes live memory that runs as `A` and `B` say, and the launch follows `T`, with a
/// block in x for each tile of each C.
#[inline(always)]
pub unsafe fn run<const T: Tiling, const A: Runs, const B: Runs>(product: Product) {
    let tiles = (product.output.rows.div_ceil(T.rows), product.output.cols.div_ceil(T.cols));
    let (product, tile) = product.of_tile(cuda_std::thread::block_idx_x(), tiles.0 * tiles.1);
    let (row, col) = tile_order::locate(tile, tiles, BAND_ROWS / T.rows);
    let (top, left) = (row * T.rows, col * T.cols);
    // SAFETY: the caller's promise.
    product.for_each_run(|ks, output| unsafe {
        main_loop(Stages::<T, A, B>::start(&product, ks, top, left)).write(output, top, left);
    });
}

/// Sums every stage. Global memory is read some stages ahead, and shared memory one step ahead.
///
/// # Safety
/// The whole block calls this.
#[inline(always)]
unsafe fn main_loop<const T: Tiling, const A: Runs, const B: Runs>(
    mut stages: Stages<T, A, B>,
) -> Outputs<T> {
    let mut outputs = Outputs::zeroed();
    // SAFETY: only the current stage is read.
    let mut next = unsafe { outputs.read(stages.current(), 0) };
    let mut more = true;
    while more {
        for step in 0..T.steps() {
            // Copies go together, since ptxas pads each that follows a load from shared memory.
            if step == REFILL_STEP {
                stages.refill();
            }
            // The last fragment is already in registers, and its arithmetic covers the barrier.
            if step == T.steps() - 1 {
                more = stages.advance();
            }
            let fragment = next;
            // SAFETY: likewise.
            next = unsafe { outputs.read(stages.current(), (step + 1) % T.steps()) };
            outputs.accumulate(&fragment);
        }
    }
    stages.close();
    outputs
}
