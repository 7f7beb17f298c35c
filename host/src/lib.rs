//! FP32 vector add, matrix multiply and attention for NVIDIA GPUs, written in Rust.
//!
//! A [`Device`] is a GPU, the simulator or the CPU. One call works on host slices:
//!
//! ```
//! use warpline::{Device, Matrix};
//! # fn main() -> warpline::Result<()> {
//! let device = Device::auto()?;
//! let a = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
//! let c = device.matmul(Matrix::new(&a, 2, 3), Matrix::new(&[1.0, 10.0, 100.0], 3, 1))?;
//! assert_eq!(c, [321.0, 654.0]);
//! # Ok(()) }
//! ```
//!
//! A [`DeviceArray`] stays on the device between calls, which are then asynchronous:
//!
//! ```
//! use warpline::{Device, Matrix, Options};
//! # fn main() -> warpline::Result<()> {
//! let device = Device::auto()?;
//! let (a, mut c) = (device.upload(&[1.0, 2.0, 3.0, 4.0])?, device.alloc(4)?);
//! let square = Matrix::new(&a, 2, 2);
//! device.enqueue_gemm(1.0, square, square, 0.0, Matrix::new(&mut c, 2, 2), &Options::new())?;
//! device.enqueue_add_assign(&mut c, &a, &Options::new())?;
//! assert_eq!(c.to_vec()?, [8.0, 12.0, 18.0, 26.0]);
//! # Ok(()) }
//! ```
//!
//! [`Device::load_ptx`] runs a kernel of your own, and [`raw`] works on memory and streams that
//! another CUDA library owns.

// Some internals serve only the command line. The default build still reports dead code.
#![cfg_attr(not(feature = "cli"), allow(dead_code))]

mod array;
mod call;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
// No crate of its own: `cargo install host` must bring it, and it is built on this library.
#[cfg(stands_in_for_cublas)]
#[doc(hidden)]
#[path = "../cublas/mod.rs"]
pub mod cublas;
mod device;
mod error;
mod launch;
mod matrix;
mod module;
mod ops;
mod options;
mod predict;
mod ptx;
pub mod raw;
mod report;
mod threads;

pub use array::{DeviceArray, DeviceSlice, DeviceSliceMut};
/// What a [`DeviceArray`] holds, and [`Arg::value`] takes.
pub use bytemuck::{Pod, Zeroable};
pub use call::Call;
pub use device::gpu::release_memory;
pub use device::{Device, DeviceInfo, DeviceKind, SimOptions};
pub use error::{DriverError, Error, ErrorKind, Result};
/// The host's side of a kernel's 16-bit floats.
pub use half::{bf16, f16};
pub use launch::Geometry;
pub use matrix::Matrix;
#[doc(hidden)]
pub use module::lent;
pub use module::{Arg, Function, Module};
pub use ops::Op;
pub use ops::attention;
pub use ops::catalog::Kernel;
#[cfg(feature = "tuning")]
#[doc(hidden)]
pub use ops::matmul::tuning;
pub use options::{Options, Precision};
pub use report::{Choice, Report, SimLaunch};
/// The simulator, whose counters and findings appear in [`SimLaunch`] and [`Error::Finding`].
pub use sim;

#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
struct Manual;
