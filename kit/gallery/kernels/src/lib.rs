//! Small kernels, one idea a file.
#![no_std]
// Slices are fine as a kernel's parameters.
#![allow(improper_ctypes_definitions)]
// A counted loop unrolls where an array's iterator may not, and leaves the array in registers.
#![allow(clippy::needless_range_loop)]

pub mod convolution;
pub mod gelu;
pub mod histogram;
pub mod matmul;
pub mod online_softmax;
pub mod reduction;
pub mod rms_norm;
pub mod rotary;
pub mod scan;
pub mod softmax;
pub mod transpose;

use cuda_std::thread;
use warpline_kit::prelude::*;

/// Threads in a block, unless its kernel says otherwise.
const THREADS: u32 = 256;
/// Values of `bf16` in one wide load.
const PACK: u32 = Pack::<bf16>::LEN as u32;
/// From one of a thread's packs to its next, in a row that its block shares.
const STRIDE: u32 = THREADS * PACK;

/// Where this thread's packs start in such a row.
fn own_packs(width: u32) -> impl Iterator<Item = u32> {
    steps(thread::thread_idx_x() * PACK, width, STRIDE)
}
