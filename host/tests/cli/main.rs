//! The `warpline` program, run as a user runs it.
#![cfg(feature = "cli")]

#[cfg(stands_in_for_cublas)]
mod accelerate;
mod arithmetic;
mod explain;
mod formats;
mod gpu;
mod information;
mod output;
mod predict;
mod program;
mod project;
