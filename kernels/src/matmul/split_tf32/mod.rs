//! `split-tf32`: three products on the tensor cores, with FP32's range.
//!
//! TF32 has FP16's 11 bits and a float's exponent, so its halves, x = hi + lo, need no look at the
//! data, and can be made on the way to the tensor cores. It runs at half of FP16's rate, and serves
//! where `split-f16` cannot:
//!
//! - **Thin and small products**, which cannot earn back a pass over their operands.
//! - **The tiles that the guard refuses**, whose small values matter, if they are few.
//!
//! A block stays on its multiprocessor and takes tile after tile:
//!
//! ```text
//!          .-------(A as it is)-------.
//! copier --+                           +--> two multipliers --> C
//!          '--> splitter --(halves)---'     split A in registers
//! ```
//!
//! What is left is Inf, and sums near overflow. Those tiles go the same way in a second pass, in FP64.

#[cfg(feature = "sm_90a")]
mod block;
#[cfg(feature = "sm_90a")]
mod channels;
#[cfg(feature = "sm_90a")]
mod copier;
#[cfg(feature = "sm_90a")]
mod copies;
#[cfg(feature = "sm_90a")]
mod fp64;
#[cfg(feature = "sm_90a")]
mod integers;
mod layout;
#[cfg(feature = "sm_90a")]
mod mend;
#[cfg(feature = "sm_90a")]
mod multiplier;
#[cfg(feature = "sm_90a")]
mod raw;
#[cfg(feature = "sm_90a")]
mod schedule;
#[cfg(feature = "sm_90a")]
mod splitter;
#[cfg(feature = "sm_90a")]
mod strays;
#[cfg(feature = "sm_90a")]
mod strip;
#[cfg(feature = "sm_90a")]
mod watch;

pub use layout::*;
