//! The kernel itself: a block's tile, and its ring of stages.

use super::copy::Copier;
use super::reader::{Reader, TALL, multiply};
use super::{Part, ROWS, STAGES, STEP, Staging};
use crate::matmul::{Product, patch::Share};
use crate::ptx::{async_copy, hopper, pinned, rolled, shared, warp::LANES};
use crate::view::Strided;
use cuda_std::thread;

/// Computes this block's tile of its slice of `product`. A warp takes `WIDE` eights of columns.
///
/// # Safety
/// As for the entries.
#[inline(always)]
pub unsafe fn run<const WIDE: usize>(product: Product, staging: Staging) {
    let (abreast, stacked) = (thread::block_dim_x() / LANES, thread::block_dim_y());
    let (x, y, sharer) = (thread::thread_idx_x(), thread::thread_idx_y(), thread::thread_idx_z());
    let (matrix, tile) = staging.tiles.divide(thread::block_idx_x());
    let (row, col) = staging.across.divide(tile);
    let (height, width) = (stacked * ROWS, abreast * 8 * WIDE as u32);
    let (top, left) = (row * height, col * width);
    let (height, width) =
        (height.min(product.output.rows - top), width.min(product.output.cols - left));
    let (row, col) = (y * ROWS, x / LANES * 8 * WIDE as u32);

    let start = thread::block_idx_y() as usize * product.slice_len;
    let id = (sharer * stacked + y) * thread::block_dim_x() + x;
    let side = |part: &Part, operand: Strided, (first, lines): (u32, u32), line: u32| {
        let first = operand.of_matrix(matrix).element((first as usize, start)).addr();
        let to = shared::dynamic() + part.offset + first as u32 % 16;
        let corner = (line + x % LANES / 4, sharer * STEP + x % 4);
        (Copier::new(part, id, lines, first, to), Reader::new(part, to, corner))
    };
    let (mut copier_a, a) = side(&staging.a, product.a, (top, height), row);
    let (mut copier_b, b) = side(&staging.b, product.b.transposed(), (left, width), col);
    // A warp whose patch lies outside C skips every value.
    let skipped = pinned(if (row < height) & (col < width) { sharer * STEP } else { 1 << 30 });
    hopper::overlap_until(copier_a.address() | copier_b.address());

    let (depth, mut rest) =
        (staging.depth as i32, (product.k - start).min(product.slice_len) as i32);
    // SAFETY: the caller's promise. The barrier follows the copies into the stage that is read, and
    // the reads of the one that is filled.
    unsafe {
        let mut fill = #[inline(always)]
        |stage: u32, rest: i32| {
            if rest > 0 {
                copier_a.start(&staging.a, stage, rest.min(depth));
                copier_b.start(&staging.b, stage, rest.min(depth));
            }
            async_copy::commit();
        };
        rolled(STAGES - 1, |stage| fill(stage * staging.bytes, rest - stage as i32 * depth));
        let (mut sums, last) = ([[[0.0; 4]; WIDE]; TALL], (STAGES - 1) * staging.bytes);
        let (mut reading, mut filling) = (0, last);
        loop {
            async_copy::wait(STAGES - 2);
            thread::sync_threads();
            fill(filling, rest - (STAGES - 1) as i32 * depth);
            let (readers, len) = ((a.moved(reading), b.moved(reading)), rest.min(depth));
            multiply(&mut sums, readers, len - skipped as i32, thread::block_dim_z() * STEP);
            (filling, reading) =
                (reading, if reading == last { 0 } else { reading + staging.bytes });
            rest -= depth;
            if rest <= 0 {
                break;
            }
        }
        let output = product.output.of_slice(matrix, thread::block_idx_y());
        let share =
            Share::<TALL, WIDE, 8>::new(output, y * abreast + x / LANES, (top + row, left + col));
        thread::sync_threads();
        share.write(&sums);
    }
}
