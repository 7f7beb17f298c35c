//! A layer with its gradients: y = x · scale · weight, where a row's scale is 1 / √(mean(x²) + ε).
//! A pack that reaches past its row ends in zeros, which add nothing to a sum.

use core::array::from_fn;
use core::sync::atomic::Ordering::Relaxed;

use cuda_std::{atomic::AtomicF32, prelude::*};
use warpline_kit::prelude::*;

use crate::{PACK, THREADS, own_packs, row};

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
    let (index, width) = (thread::block_idx_x() as usize, weight.len());
    let (x, y) = (row(x, index, width), y.row(index, width));

    let mut squares = 0.0;
    for at in own_packs(width) {
        squares = Pack::load(x, at).to_f32().into_iter().fold(squares, |sum, x| x.mul_add(x, sum));
    }
    let scale = fast::rsqrt(block::sum(squares) / width as f32 + epsilon);

    for at in own_packs(width) {
        let [x, weight] = [x, weight].map(|row| Pack::load(row, at)).map(Pack::to_f32);
        // SAFETY: no other thread has this row and pack.
        unsafe { y.write(at, Pack::from_f32(from_fn(|i| x[i] * scale * weight[i]))) };
    }
    if thread::thread_idx_x() == 0 {
        // SAFETY: no other block has this row.
        unsafe { scales.write(index, scale) };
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
    let (index, width) = (thread::block_idx_x() as usize, weight.len());
    let (rows, dx) = ([row(x, index, width), weight, row(dy, index, width)], dx.row(index, width));
    // All three loads start before the first is converted, which waits for it.
    let load = |at| rows.map(|row| Pack::load(row, at)).map(Pack::to_f32);
    let scale = scales[index];

    let mut dot = 0.0;
    for at in own_packs(width) {
        let [x, weight, dy] = load(at);
        dot = (0..PACK).fold(dot, |dot, i| (dy[i] * weight[i]).mul_add(x[i], dot));
    }
    let pull = block::sum(dot) * scale * scale / width as f32;

    for at in own_packs(width) {
        let [x, weight, dy] = load(at);
        let results = from_fn(|i| x[i].mul_add(-pull, dy[i] * weight[i]) * scale);
        // SAFETY: no other thread has this row and pack.
        unsafe { dx.write(at, Pack::from_f32(results)) };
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
    let (at, width) = (thread::index_1d() as usize * PACK, dweight.len());
    let mut sums = [0.0; PACK];
    for index in steps(thread::block_idx_y(), scales.len(), thread::grid_dim_y()) {
        let scale = scales[index];
        let [x, dy] = [x, dy].map(|all| Pack::load(row(all, index, width), at)).map(Pack::to_f32);
        sums = from_fn(|i| (x[i] * scale).mul_add(dy[i], sums[i]));
    }
    for i in 0..PACK {
        if let Some(total) = dweight.get(at + i) {
            total.fetch_add(sums[i], Relaxed);
        }
    }
}
