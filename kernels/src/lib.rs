//! What runs on the GPU: a ladder of add and matmul kernels, and attention, one idea a file.
//!
//! The crate is built once for each PTX target, with the feature of that name. A host build has
//! none of them, and sees only what a launch needs: parameter types and tile constants.
//!
//! This crate is Warpline's inside. Its items may change in any release.
#![cfg_attr(
    target_os = "cuda",
    no_std,
    feature(abi_ptx, adt_const_params, asm_experimental_arch),
    feature(core_intrinsics, macro_metavar_expr_concat, stmt_expr_attributes),
    allow(internal_features)
)]
// A counted loop unrolls where an array's iterator may not, and leaves the array in registers.
#![allow(clippy::needless_range_loop)]

pub mod add;
pub mod attention;
pub mod blas;
pub mod matmul;

// What the operators share.
pub mod halves;
#[cfg(feature = "sm_90a")]
mod pipeline;
#[cfg(target_os = "cuda")]
mod tile_order;
pub mod view;

#[cfg(target_os = "cuda")]
use warpline_kit::ptx;
