//! `split-f16`: FP32 accuracy from three FP16 products on the tensor cores.
//!
//! Tensor cores multiply FP16 fifteen times as fast as the FP32 cores multiply floats. Two FP16
//! values hold nearly all of a float, x = hi + lo, and so a·b ≈ lo·hi + hi·lo + hi·hi: three
//! products, which leaves a factor of five. FP16 has little range, and the rest of the work is to
//! make that harmless. It takes three launches:
//!
//! 1. `split` scales each piece of a row of A or a column of B into FP16's range, and writes its
//!    halves as ready-made tiles. A value far below its piece's peak loses bits. Where those are
//!    rare they are *outliers*: left out, and listed.
//! 2. `survey` prepares the changes of scale, and profiles each panel for the guard.
//! 3. `multiply` sums the three products, or two if an operand has no low halves, and adds the
//!    outliers' products in FP32. It skips the tiles that the [guard](super::guard) refuses, and
//!    `split-tf32` is queued behind for those. If they are most of the product, it writes the
//!    operands again in a format with more range, and multiplies that. A product with a
//!    one-hot or diagonal operand takes no sums at all.
//!
//! All but `multiply` also serves [`split-f16-mma`](super::split_f16_mma), which is the place to
//! start. docs/accuracy.md has the error argument.

// Each build uses only a part of what the two main kernels and the split pass share.
#![cfg_attr(target_os = "cuda", allow(dead_code))]

mod layout;
#[cfg(feature = "sm_90a")]
mod multiply;
#[cfg(feature = "sm_80")]
mod split;

#[cfg(any(feature = "sm_80", feature = "sm_90a"))]
pub(super) mod factors;
#[cfg(any(feature = "sm_80", feature = "sm_90a"))]
mod mend;
#[cfg(any(feature = "sm_80", feature = "sm_90a"))]
mod outliers;
#[cfg(any(feature = "sm_80", feature = "sm_90a"))]
pub(super) mod strip;
#[cfg(any(feature = "sm_80", feature = "sm_90a"))]
mod survey;
#[cfg(any(feature = "sm_80", feature = "sm_90a"))]
pub(super) mod task;

pub use layout::*;
