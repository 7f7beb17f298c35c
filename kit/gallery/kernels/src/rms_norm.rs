//! A layer with its gradients: y = x · scale · weight, where a row's scale is 1 / √(mean(x²) + ε).
//! A pack that reaches past its row ends in zeros, which add nothing to a sum.

use core::array::from_fn;
use core::sync::atomic::Ordering::Relaxed;

use cuda_std::{atomic::AtomicF32, prelude::*};
use warpline_kit::prelude::*;

use crate::{PACK, STRIDE, THREADS, own_packs};

launch_bounds!(rms_norm, threads = THREADS);

/// Normalises each row of `x`, and keeps its scale for the gradients.
///
/// # Safety
/// There is a block of 256 threads for each row.
#[kernel]
pub unsafe fn rms_norm(
    x: &[bf16],
    weight: &[bf16],
    epsilon: f32,
    y: WideOutput<bf16>,
    scales: Output<f32>,
) {
    let (row, rows, width) = (thread::block_idx_x(), thread::grid_dim_x(), weight.len() as u32);
    let (x, y) = (Matrix::new(x, rows, width), y.matrix(rows, width));
    let weight = Matrix::new(weight, 1, width);

    let mut squares = 0.0;
    for at in own_packs(width) {
        // With one load at a time from each thread, the fastest memories would wait.
        x.prefetch((row, at + STRIDE));
        squares = x.load((row, at)).to_f32().into_iter().fold(squares, |sum, x| x.mul_add(x, sum));
    }
    let scale = fast::rsqrt(block::sum(squares) / width as f32 + epsilon);

    for at in own_packs(width) {
        let [x, weight] = [x.load((row, at)), weight.load((0, at))].map(Pack::to_f32);
        // SAFETY: no other thread has this row and pack.
        unsafe { y.write((row, at), Pack::from_f32(from_fn(|i| x[i] * scale * weight[i]))) };
    }
    if thread::thread_idx_x() == 0 {
        // SAFETY: no other block has this row.
        unsafe { scales.write(row as usize, scale) };
    }
}

launch_bounds!(rms_norm_backward, threads = THREADS);

/// The gradient of `x`, from that of `y`.
///
/// # Safety
/// There is a block of 256 threads for each row.
#[kernel]
pub unsafe fn rms_norm_backward(
    x: &[bf16],
    weight: &[bf16],
    scales: &[f32],
    dy: &[bf16],
    dx: WideOutput<bf16>,
) {
    let (row, rows, width) = (thread::block_idx_x(), thread::grid_dim_x(), weight.len() as u32);
    let [x, dy] = [x, dy].map(|array| Matrix::new(array, rows, width));
    let (weight, dx) = (Matrix::new(weight, 1, width), dx.matrix(rows, width));
    // All three loads start before the first is converted, which waits for it.
    let load = |at| [x.load((row, at)), weight.load((0, at)), dy.load((row, at))].map(Pack::to_f32);
    let scale = scales[row as usize];

    let mut dot = 0.0;
    for at in own_packs(width) {
        x.prefetch((row, at + STRIDE));
        dy.prefetch((row, at + STRIDE));
        let [x, weight, dy] = load(at);
        dot = (0..PACK as usize).fold(dot, |dot, i| (dy[i] * weight[i]).mul_add(x[i], dot));
    }
    let pull = block::sum(dot) * scale * scale / width as f32;

    for at in own_packs(width) {
        let [x, weight, dy] = load(at);
        let results = from_fn(|i| x[i].mul_add(-pull, dy[i] * weight[i]) * scale);
        // SAFETY: no other thread has this row and pack.
        unsafe { dx.write((row, at), Pack::from_f32(results)) };
    }
}

/// Adds to `dweight` its gradient. A thread sums 8 columns, over the rows that fall to its block.
///
/// # Safety
/// Along x there is a thread for each 8 columns. Any number of blocks along y share the rows.
#[kernel]
pub unsafe fn rms_norm_weight_backward(
    x: &[bf16],
    scales: &[f32],
    dy: &[bf16],
    dweight: &[AtomicF32],
) {
    let (at, rows, width) = (thread::index_1d() * PACK, scales.len() as u32, dweight.len() as u32);
    let matrices = [x, dy].map(|array| Matrix::new(array, rows, width));
    let mut sums = [0.0; PACK as usize];
    for row in steps(thread::block_idx_y(), rows, thread::grid_dim_y()) {
        let scale = scales[row as usize];
        let [x, dy] = matrices.map(|matrix| matrix.load((row, at))).map(Pack::to_f32);
        sums = from_fn(|i| (x[i] * scale).mul_add(dy[i], sums[i]));
    }
    for i in 0..PACK as usize {
        if let Some(total) = dweight.get(at as usize + i) {
            total.fetch_add(sums[i], Relaxed);
        }
    }
}
