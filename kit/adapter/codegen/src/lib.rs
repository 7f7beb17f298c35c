//! Stands in for Rust-CUDA's `rustc_codegen_nvvm`, so that the published cuda_builder and cuda_std
//! work with the NVPTX back end inside stable rustc. docs/architecture.md gives the reasons.
//!
//! A program that compiles kernels calls [`serve_if_asked`] first thing, and then uses a [`Build`].
//! That starts the same program again to run cuda_builder, which starts cargo, which calls the
//! program once more in place of rustc. There `wrapper` translates the flags, `port` brings cuda_std
//! up to date, and `ir` mends what the compiler made. [`ptx`] cuts the result into modules.

mod build;
mod ir;
mod llvm;
mod port;
pub mod ptx;
pub mod ptxas;
mod signature;
mod target;
pub mod tools;
mod wrapper;

pub use build::{Build, Compiled, Mode, serve_if_asked};
pub use nvvm::NvvmArch;
pub use signature::{Field, SIGNATURE_NOTE, STATICS_NOTE, Signature, Struct, Type};
