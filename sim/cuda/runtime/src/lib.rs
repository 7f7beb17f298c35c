//! Builds a CUDA program and runs it, with the simulator in place of its runtime library.
//!
//! The program is a process of its own, so nothing that it does can harm the simulator. The small
//! `libcudart` in `c/` is compiled beside it, and hands each call to this process.
//!
//! Work runs as soon as it is given, in the order of the calls. Races are found from the order that
//! CUDA promises, and errors and printed text reach the host only when it waits, as on a GPU.

#![cfg(target_os = "linux")]

mod allocate;
mod api;
mod buffers;
mod build;
mod call;
mod copy;
mod extents;
mod fatbin;
mod graph;
mod guard;
mod job;
mod kernels;
mod launch;
mod lines;
mod link;
mod linking;
mod pending;
mod queue;
mod repeats;
mod serve;
mod state;
mod stop;
mod timing;
mod toolkit;
mod verdicts;
mod work;

pub use job::{Call, Job, News, Returned};
pub use serve::{Outcome, run};
