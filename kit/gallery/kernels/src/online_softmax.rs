//! A row of any length need not fit in registers: keep a running maximum, and rescale the sum
//! whenever it rises. The second pass mostly finds the row in a cache.

use cuda_std::prelude::*;
use warpline_kit::prelude::*;

use crate::{THREADS, own_packs};

launch_bounds!(online_softmax, threads = THREADS);

/// Each row of `y` becomes the softmax of that row of `x`.
///
/// # Safety
/// There is a block of 256 threads for each row.
#[kernel]
pub unsafe fn online_softmax(x: &[bf16], y: WideOutput<bf16>, width: u32) {
    let (row, rows) = (thread::block_idx_x(), thread::grid_dim_x());
    let (x, y) = (Matrix::new(x, rows, width), y.matrix(rows, width));
    let load = |at| x.load_or((row, at), bf16::NEG_INFINITY).to_f32();

    // This is below every finite `bf16`. With −∞, masked values would give ∞ − ∞.
    let (mut largest, mut sum) = (f32::MIN, 0.0);
    for at in own_packs(width) {
        let values = load(at);
        let next = values.into_iter().fold(largest, f32::max);
        let weights = values.map(|value| fast::exp(value - next));
        sum = fast::exp(largest - next).mul_add(sum, weights.into_iter().sum());
        largest = next;
    }
    let of_row = block::max(largest);
    let scale = fast::recip(block::sum(sum * fast::exp(largest - of_row)));

    for at in own_packs(width) {
        let results = load(at).map(|value| fast::exp(value - of_row) * scale);
        // SAFETY: no other thread has this row and pack.
        unsafe { y.write((row, at), Pack::from_f32(results)) };
    }
}
