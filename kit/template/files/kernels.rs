//! What runs on the GPU. Each `#[kernel]` here becomes a method of the host's `Kernels`.
#![cfg_attr(target_os = "cuda", no_std)]
// Slices are fine as a kernel's parameters.
#![allow(improper_ctypes_definitions)]

use core::sync::atomic::Ordering::Relaxed;

use cuda_std::prelude::*;
use warpline_kit::prelude::*;

// Editors check this crate for the host, where cuda_std's prelude lacks working forms of these.
#[cfg(not(target_os = "cuda"))]
#[allow(unused_imports)]
use {
    cuda_std::GpuFloat,
    std::{assert_eq, assert_ne, print, println},
};

/// y = a·x + y, with one thread for each element.
///
/// # Safety
/// Any launch is sound: a thread writes only its own element, and indexing is checked.
#[kernel]
pub unsafe fn saxpy(a: f32, x: &[f32], y: Output<f32>) {
    if let Some(y) = y.own() {
        y.set(a * x[y.index()] + y.get());
    }
}

/// Adds the sum of `x` to `total`. A block adds up its threads' values, and one of them reports.
///
/// # Safety
/// `total` points at a float.
#[kernel]
pub unsafe fn sum(x: &[f32], total: &cuda_std::atomic::AtomicF32) {
    let value = x.get(thread::index_1d() as usize).copied().unwrap_or(0.0);
    let of_block = block::sum(value);
    if thread::thread_idx_x() == 0 {
        total.fetch_add(of_block, Relaxed);
    }
}
