//! The tensor cores: a block copies tiles of A and B to shared memory, and each warp multiplies
//! fragments of them. The next tiles are already on their way, to registers.

use core::array::from_fn;

use cuda_std::prelude::*;
use warpline_kit::mma::{A, B, COLS, DEPTH, ROWS, Sums, Tile};
use warpline_kit::prelude::*;

use crate::{PACK, THREADS};

/// A block computes this many rows and columns of C, and takes `STEP` values of k at a time.
const SIDE: u32 = 128;
const STEP: u32 = 32;
/// A warp's fragments of C. The warps lie two down and four across.
const DOWN: usize = 4;
const ACROSS: usize = 4;
/// A thread's packs of each tile.
const COPIES: usize = (SIDE * STEP / THREADS / PACK) as usize;

type TileOfA<T> = Tile<T, { SIDE as usize }, { STEP as usize }>;
type TileOfB<T> = Tile<T, { STEP as usize }, { SIDE as usize }>;

launch_bounds!(matmul_bf16, threads = THREADS, blocks = 2);
launch_bounds!(matmul_f16, threads = THREADS, blocks = 2);

/// C (m×n) = A (m×k) · B (k×n).
///
/// # Safety
/// There is a block of 256 threads for each 128×128 tile of C, with columns along x.
#[kernel]
pub unsafe fn matmul_bf16(a: &[bf16], b: &[bf16], c: WideOutput<f32>, m: u32, n: u32, k: u32) {
    // SAFETY: the caller's promise.
    unsafe { matmul(a, b, c, [m, n, k]) }
}

/// The same in `f16`.
///
/// # Safety
/// As for [`matmul_bf16`].
#[kernel]
pub unsafe fn matmul_f16(a: &[f16], b: &[f16], c: WideOutput<f32>, m: u32, n: u32, k: u32) {
    // SAFETY: the caller's promise.
    unsafe { matmul(a, b, c, [m, n, k]) }
}

#[inline(always)]
unsafe fn matmul<T: Half>(a: &[T], b: &[T], c: WideOutput<f32>, [m, n, k]: [u32; 3]) {
    shared!(a_tile: TileOfA<T>);
    shared!(b_tile: TileOfB<T>);
    let (a, b, c) = (Matrix::new(a, m, k), Matrix::new(b, k, n), c.matrix(m, n));
    // SAFETY: the caller's promise.
    unsafe {
        // The usual case gets a copy of its own, with no branch at each load.
        match (a.aligned(), b.aligned()) {
            (Some(a), Some(b)) => multiply((a, a_tile), (b, b_tile), c, k),
            _ => multiply((a, a_tile), (b, b_tile), c, k),
        }
    }
}

#[inline(always)]
unsafe fn multiply<T: Half, const ALIGNED: bool>(
    (a, a_tile): (Matrix<T, ALIGNED>, Shared<TileOfA<T>>),
    (b, b_tile): (Matrix<T, ALIGNED>, Shared<TileOfB<T>>),
    c: MatrixMut<f32>,
    k: u32,
) {
    let (top, left) = (thread::block_idx_y() * SIDE, thread::block_idx_x() * SIDE);
    // The remainder changes nothing, and lets the compiler drop the tiles' bounds checks.
    let thread = thread::thread_idx_x() % THREADS;
    let warp = thread / warp::LANES;
    let row = |down: usize| (warp / 4 * DOWN as u32 + down as u32) * ROWS;
    let column = |across: usize| (warp % 4 * ACROSS as u32 + across as u32) * COLS;

    // The row and the column of this thread's packs, in a tile so wide.
    let places = |width: u32| -> [_; COPIES] {
        let each_row = width / PACK;
        from_fn(|copy| {
            (copy as u32 * THREADS / each_row + thread / each_row, thread % each_row * PACK)
        })
    };
    let fetch = |start: u32| {
        let of_a = places(STEP).map(|(y, x)| a.load((top + y, start + x)));
        (of_a, places(SIDE).map(|(y, x)| b.load((start + y, left + x))))
    };

    let mut sums = [[Sums::ZERO; ACROSS]; DOWN];
    let mut next = fetch(0);
    for start in steps(0, k, STEP) {
        for copy in 0..COPIES {
            // SAFETY: no other thread has these packs, and barriers part this from the reading.
            unsafe {
                a_tile.pack(places(STEP)[copy]).write(next.0[copy]);
                b_tile.pack(places(SIDE)[copy]).write(next.1[copy]);
            }
        }
        thread::sync_threads();
        next = fetch(start + STEP);
        for part in 0..STEP / DEPTH {
            let depth = part * DEPTH;
            // SAFETY: whole warps come here, between the barriers.
            let (a, b): ([_; DOWN], [_; ACROSS / 2]) = unsafe {
                let a = from_fn(|down| A::load(a_tile, (row(down), depth)));
                (a, from_fn(|two| B::load(b_tile, (depth, column(2 * two)))))
            };
            for down in 0..DOWN {
                for across in 0..ACROSS {
                    sums[down][across] += a[down] * b.as_flattened()[across];
                }
            }
        }
        thread::sync_threads();
    }

    for down in 0..DOWN {
        for across in 0..ACROSS {
            // SAFETY: no other warp has these sums.
            unsafe { sums[down][across].store(c, (top + row(down), left + column(across))) };
        }
    }
}
