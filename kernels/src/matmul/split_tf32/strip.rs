//! The way out to C. Plain results go straight from registers. Otherwise a warp passes its sums
//! through shared memory, a *strip* of eight rows at a time, and so writes runs of neighbouring
//! addresses however C is stored and aligned.

use super::channels::Channels;
use crate::matmul::Output;
use crate::ptx::shared::{self, Tile};
use crate::ptx::warp::{self, LANES};
use crate::ptx::{apart, fresh_thread_id, global, pinned, rolled, wgmma};
use core::array::from_fn;

const STRIP: u32 = 8;

/// Writes this warp's 16 rows of the tile at the corner of `output`.
///
/// # Safety
/// The whole warp calls this, and those outputs are its alone.
#[inline(always)]
pub unsafe fn write<const COLS: u32, const SUMS: usize>(sums: [f32; SUMS], mut output: Output) {
    output.c = output.c.pinned();
    let Output { c, cols, .. } = output;
    let is_in_pairs = ((c.first.addr() / 4) | c.row_stride | cols as usize).is_multiple_of(2);
    if output.is_plain() & (c.col_stride == 1) & is_in_pairs {
        // SAFETY: the caller's promise.
        return unsafe { write_plainly(sums, &output) };
    }
    // SAFETY: the caller's promise. The buffer is this warp's, and barriers part writes from reads.
    rolled(
        2,
        #[inline(always)]
        |strip| unsafe {
            let (warp, lane) = (fresh_thread_id() / LANES, fresh_thread_id() % LANES);
            let staged = Channels::<COLS>::strip(warp);
            let stage = |first: usize| {
                for eight in 0..SUMS / 4 {
                    let pair = [0, 1].map(|i| sums[4 * eight + first + i]);
                    shared::store2!(staged.at(lane / 4, 8 * eight as u32 + lane % 4 * 2), pair);
                }
            };
            if strip == 0 {
                apart(|| stage(0))
            } else {
                apart(|| stage(2))
            }
            warp::sync();
            let top = (2 * warp + strip) * STRIP;
            let mut output = output.window(top, 0);
            output.cols = output.cols.min(COLS);
            if output.c.col_stride != 1 {
                write_by::<1, 8>(staged, output, (lane % STRIP, lane / STRIP), COLS / LANES, |i| {
                    (0, i * (LANES / STRIP))
                });
            } else if output.is_in_quads() {
                output.c.col_stride = 1;
                let across = COLS.next_power_of_two() / 4;
                let first = (lane / across, lane % across * 4);
                let step = |i| (i * (LANES / across), 0);
                match across {
                    8 => write_by::<4, 2>(staged, output, first, 1, step),
                    16 => write_by::<4, 4>(staged, output, first, 1, step),
                    _ => write_by::<4, 8>(staged, output, first, 1, step),
                }
            } else {
                output.c.col_stride = 1;
                let step = |i| (i / (COLS / LANES), i % (COLS / LANES) * LANES);
                match COLS {
                    32 => write_by::<1, 8>(staged, output, (0, lane), 1, step),
                    64 => write_by::<1, 16>(staged, output, (0, lane), 1, step),
                    96 => write_by::<1, 12>(staged, output, (0, lane), 2, step),
                    _ => write_by::<1, 16>(staged, output, (0, lane), 2, step),
                }
            }
            warp::sync();
        },
    );
}

/// For a C whose rows are aligned pairs.
#[inline(always)]
unsafe fn write_plainly<const SUMS: usize>(sums: [f32; SUMS], output: &Output) {
    let (top, left) = wgmma::first_sum(fresh_thread_id());
    for below in 0..2 {
        let row = top + STRIP * below as u32;
        let first = output.c.element((row as usize, left as usize));
        let present = pinned(if row < output.rows { output.cols.saturating_sub(left) } else { 0 });
        for eight in 0..SUMS / 4 {
            let pair = [0, 1].map(|i| sums[4 * eight + 2 * below + i]);
            // SAFETY: the caller's promise, and the test.
            unsafe {
                global::store2_if!(
                    first.wrapping_add(8 * eight),
                    pair,
                    8 * (eight as u32) < present
                )
            };
        }
    }
}

/// A lane writes `BATCH` times `WIDTH` floats in each batch. Its `i`th lie `step(i)` from `first`.
#[inline(always)]
unsafe fn write_by<const WIDTH: usize, const BATCH: usize>(
    staged: Tile,
    output: Output,
    first: (u32, u32),
    batches: u32,
    step: impl Fn(u32) -> (u32, u32),
) {
    let (down, across) = step(BATCH as u32);
    // SAFETY: the caller's promise, and only outputs inside the strip are read.
    rolled(
        batches,
        #[inline(always)]
        |batch| unsafe {
            let (row, col) = (first.0 + batch * down, first.1 + batch * across);
            let (output, steps) = (output.window(row, col), from_fn(|i| step(i as u32)));
            let inside = if col < staged.stride - 8 { col } else { 0 };
            let staged = Tile { first: staged.at(row, inside), ..staged };
            output.write::<BATCH, WIDTH>(
                steps.map(|(row, col)| output.place(row, col)),
                steps.map(|(row, col)| shared::load_floats!(staged.at(row, col), WIDTH)),
            );
        },
    );
}
