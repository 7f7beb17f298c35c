//! Work out what is costly once, and use it for many loads: a token's angles serve all its heads.

use core::array::from_fn;

use cuda_std::prelude::*;
use warpline_kit::prelude::*;

use crate::PACK;

/// Threads along each side of a block: x runs along a head, and y over the heads.
const SIDE: u32 = 8;

/// Rotary embedding, as Llama has it. `x` and `y` are tokens × `heads` × 2 × frequencies, and value
/// `i` of a head's first half turns with value `i` of its second, by position × frequency `i`.
///
/// # Safety
/// There is a block of 8×8 threads for each token.
#[kernel]
pub unsafe fn rotary(
    x: &[bf16],
    positions: &[i32],
    frequencies: &[f32],
    heads: u32,
    y: WideOutput<bf16>,
) {
    // Each half of a head is a row.
    let (token, half) = (thread::block_idx_x(), frequencies.len() as u32);
    let rows = 2 * thread::grid_dim_x() * heads;
    let (x, y) = (Matrix::new(x, rows, half), y.matrix(rows, half));
    let position = positions[token as usize] as f32;
    for at in steps(thread::thread_idx_x() * PACK, half, SIDE * PACK) {
        let own = [at, at + 4].map(|at| Pack::load(frequencies, at as usize).to_array());
        let turns: [_; PACK as usize] = from_fn(|i| (position * own[i / 4][i % 4]).sin_cos());
        let (sin, cos) = (turns.map(|turn| turn.0), turns.map(|turn| turn.1));

        for head in steps(thread::thread_idx_y(), heads, SIDE) {
            let places = [0, 1].map(|which| (2 * (token * heads + head) + which, at));
            let [a, b] = places.map(|place| x.load(place)).map(Pack::to_f32);
            // SAFETY: no other thread has this token, head and pack.
            unsafe {
                y.write(
                    places[0],
                    Pack::from_f32(from_fn(|i| a[i].mul_add(cos[i], -b[i] * sin[i]))),
                );
                y.write(
                    places[1],
                    Pack::from_f32(from_fn(|i| a[i].mul_add(sin[i], b[i] * cos[i]))),
                );
            }
        }
    }
}
