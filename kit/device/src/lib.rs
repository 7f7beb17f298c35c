//! Warpline's device library: what a kernel calls beyond cuda_std.
//!
//! ```no_run
//! use warpline_kit::prelude::*;
//!
//! /// Each block writes its threads' sum to all of their elements.
//! fn block_sums(x: &[f32], sums: Output<f32>) {
//!     let own = sums.own();
//!     let sum = block::sum(own.map_or(0.0, |own| x[own.index()]));
//!     if let Some(own) = own {
//!         own.set(sum);
//!     }
//! }
//! ```
//!
//! It also compiles for the host, so that editors and clippy understand a kernel. Calling it there
//! panics.
#![no_std]
// On the host, `asm!` takes a step for each operand.
#![recursion_limit = "256"]
#![cfg_attr(
    target_os = "cuda",
    feature(abi_unadjusted, asm_experimental_arch, core_intrinsics),
    feature(link_llvm_intrinsics, panic_internals, rustc_attrs),
    allow(internal_features)
)]

pub mod absolute;
pub mod block;
#[cfg(not(target_os = "cuda"))]
#[doc(hidden)]
pub mod editor;
pub mod fast;
#[cfg(any(target_os = "cuda", feature = "editor"))]
mod half;
mod matrix;
#[cfg(any(target_os = "cuda", feature = "editor"))]
pub mod mma;
mod output;
mod pack;
#[doc(hidden)]
pub mod ptx;
#[cfg(target_os = "cuda")]
mod runtime;
mod shared;
mod steps;
#[cfg_attr(not(feature = "editor"), allow(dead_code))]
mod sys;
mod value;
pub mod warp;
mod wide_output;

#[cfg(target_os = "cuda")]
pub use core::arch::asm;

#[cfg(target_os = "cuda")]
#[doc(hidden)]
pub use cuda_std::__shared;
#[cfg(any(target_os = "cuda", feature = "editor"))]
pub use half::{Half, Pair};
pub use matrix::{Matrix, MatrixMut};
pub use output::{Output, Own};
pub use pack::{Element, Pack};
pub use shared::Shared;
pub use steps::steps;
pub use value::{Number, Value};
pub use wide_output::{OwnPack, WideOutput};

/// Everything that most kernels need of this crate.
pub mod prelude {
    #[cfg(any(target_os = "cuda", feature = "editor"))]
    pub use {
        crate::{Half, Pair, mma},
        cuda_std::bf16,
    };

    pub use crate::{Matrix, MatrixMut, Output, Pack, Shared, WideOutput};
    pub use crate::{absolute, asm, block, fast, launch_bounds, shared, steps, warp};
}

/// CUDA C's `__launch_bounds__`, written beside the kernel: the most threads in a block, and
/// optionally the blocks that must fit on a multiprocessor. A larger launch is refused.
///
/// ```
/// warpline_kit::launch_bounds!(my_kernel, threads = 256, blocks = 2);
/// ```
#[macro_export]
macro_rules! launch_bounds {
    ($kernel:ident, threads = $threads:expr $(, blocks = $blocks:expr)?) => {
        #[cfg(target_os = "cuda")]
        ::core::arch::global_asm!(
            concat!("// @entry ", stringify!($kernel), " .maxntid {}, 1, 1"),
            const $threads
        );
        $(
            #[cfg(target_os = "cuda")]
            ::core::arch::global_asm!(
                concat!("// @entry ", stringify!($kernel), " .minnctapersm {}"),
                const $blocks
            );
        )?
        const _: [u32; 2] = [$threads as u32, 0 $(+ $blocks as u32)?];
    };
}
