//! Work out what is costly once, and use it for many loads: a token's angles serve all its heads.

use core::array::from_fn;

use cuda_std::prelude::*;
use warpline_kit::prelude::*;

use crate::{PACK, row};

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
    let (token, heads, half) = (thread::block_idx_x() as usize, heads as usize, frequencies.len());
    let position = positions[token] as f32;
    for at in steps(thread::thread_idx_x() * PACK as u32, half, SIDE * PACK as u32) {
        let own: [f32; PACK] = from_fn(|i| frequencies.get(at + i).copied().unwrap_or(0.0));
        let turns = own.map(|frequency| (position * frequency).sin_cos());
        let (sin, cos) = (turns.map(|turn| turn.0), turns.map(|turn| turn.1));

        for head in steps(thread::thread_idx_y(), heads, SIDE) {
            let halves = [0, 1].map(|which| 2 * (token * heads + head) + which);
            let [a, b] = halves.map(|index| Pack::load(row(x, index, half), at)).map(Pack::to_f32);
            let first = Pack::from_f32(from_fn(|i| a[i].mul_add(cos[i], -b[i] * sin[i])));
            let second = Pack::from_f32(from_fn(|i| a[i].mul_add(sin[i], b[i] * cos[i])));
            // SAFETY: no other thread has this token, head and pack.
            unsafe {
                y.row(halves[0], half).write(at, first);
                y.row(halves[1], half).write(at, second);
            }
        }
    }
}
