//! Fused attention, forward and backward, in memory that is linear in the lengths.
//!
//! ```
//! use warpline::Device;
//! use warpline::attention::{Attention, Tensor};
//! # fn main() -> warpline::Result<()> {
//! // Three tokens of one channel. With equal scores, each takes the mean of the values so far.
//! let tokens = |data| Tensor::new(data, [1, 1, 3, 1]);
//! let attention = Attention::new(tokens(&[0.0; 3]), tokens(&[0.0; 3]), tokens(&[2.0, 4.0, 9.0]));
//! let out = Device::auto()?.attention(attention.causal(true))?;
//! assert!(out.iter().zip([2.0, 3.0, 5.0]).all(|(got, mean)| (got - mean).abs() < 1e-5));
//! # Ok(()) }
//! ```

pub(crate) mod calls;
mod check;
mod cpu;
#[doc(hidden)]
pub mod gain;
mod parts;
mod pass;
mod plan;
mod route;
mod scratch;
mod tensor;

pub use pass::{Attention, Pass};
pub use tensor::{Sink, Source, Tensor};
