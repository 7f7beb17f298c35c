//! Attention in FP32, forward and backward, with no score ever in memory.
//!
//! Every pass has one form. It owns some tokens of one *side*, the queries or the keys, and streams
//! the other side past them. Dot products of the two give a weight for each pair, and the result is
//! the weighted sum of the streamed tokens. Each result has one owner, so every run gives the same
//! bits. On Hopper a call is:
//!
//! 1. `prepare` sorts the mask's tiles, and has `split` write every token's FP16 halves.
//! 2. `fused` makes each pass on the tensor cores. A row that the halves cannot hold comes out NaN,
//!    and is listed.
//! 3. `plain` computes the listed rows again in FP32.
//!
//! `plain` alone serves other GPUs, and a few queries against many keys. docs/accuracy.md has the
//! error argument.

// Each build uses only a part of what the kernels share.
#![cfg_attr(target_os = "cuda", allow(dead_code))]

pub mod plain;
mod problem;
mod tables;
mod tiling;

#[cfg(feature = "sm_90a")]
mod fused;
#[cfg(feature = "sm_90a")]
mod magnitude;
#[cfg(feature = "sm_90a")]
mod prepare;
#[cfg(any(feature = "sm_75", feature = "sm_90a"))]
mod softmax;
#[cfg(feature = "sm_90a")]
mod split;
#[cfg(feature = "sm_90a")]
mod truncation;

pub use problem::*;
pub use tables::*;
pub use tiling::*;
