//! C (m×n) = A (m×k) · B (k×n), from the textbook kernel to the tensor cores.

// The ladder, from the bottom.
#[cfg(feature = "sm_75")]
mod naive;

#[cfg(feature = "sm_75")]
mod coalesced;

pub mod shared_tiles;

pub mod register_tiles;

pub mod pipelined;

pub mod split_f16_mma;

pub mod split_f16;

// For shapes with too few outputs to fill the GPU.
pub mod direct_f64;
pub mod matrix_vector;
pub mod split_k;
pub mod split_tf32;

// For a short k, and for batches of small matrices.
pub mod packed;
pub mod short_k;
pub mod staged_f64;

// What the rungs from `register-tiles` up share.
pub mod finish;
pub mod guard;
#[cfg(any(feature = "sm_80", feature = "sm_90a"))]
mod lone;
pub mod patch;
mod product;

pub use product::{Output, Product};
