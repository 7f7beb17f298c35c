//! Keep a row in its block's registers, so that two reductions cost no second trip to memory.
//! Taking the maximum away first keeps `exp` from overflowing.

use cuda_std::prelude::*;
use warpline_kit::prelude::*;

use crate::THREADS;

/// Values of the row that a thread holds.
const EACH: usize = 8;

launch_bounds!(softmax, threads = THREADS);

/// Each row of `to` becomes the softmax of that row of `from`.
///
/// # Safety
/// There is a block of 256 threads for each row, and a row has at most 2,048 `columns`.
#[kernel]
pub unsafe fn softmax(from: &[f32], to: Output<f32>, columns: u32) {
    let start = thread::block_idx_x() as usize * columns as usize;
    // One check for the whole row is cheaper than one for each element.
    assert!(start + columns as usize <= from.len().min(to.len()));
    let (from, to) = (from.as_ptr().wrapping_add(start), to.as_ptr().wrapping_add(start));
    let column = |step: usize| {
        let column = thread::thread_idx_x() + step as u32 * THREADS;
        (column < columns).then_some(column as usize)
    };

    // SAFETY: the row lies in the array.
    let load = |step| column(step).map_or(f32::NEG_INFINITY, |at| unsafe { *from.add(at) });
    let values: [f32; EACH] = core::array::from_fn(load);
    let largest = block::max(values.into_iter().fold(f32::NEG_INFINITY, f32::max));
    let weights = values.map(|value| (value - largest).exp());
    let scale = 1.0 / block::sum(weights.into_iter().sum::<f32>());

    for step in 0..EACH {
        if let Some(at) = column(step) {
            // SAFETY: the row lies in the array, and no other thread has this row and column.
            unsafe { *to.add(at) = weights[step] * scale };
        }
    }
}
