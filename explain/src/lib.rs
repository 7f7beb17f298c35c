//! Runs a kernel on the simulator, and shows why it is slow or wrong.
//!
//! A [`Workload`] is buffers and launches. Running it gives a [`Run`], which [`text`], [`json`] and
//! [`page`] describe. Each of those takes one run, or two to set side by side.
//!
//! ```
//! use explain::{Arg, Array, Element, Options, Ptx, Workload};
//!
//! let ptx = Ptx::parse(
//!     ".version 6.3 .target sm_75 .address_size 64
//!      .entry count(.param .u64 out) {
//!          .reg .b64 address;
//!          ld.param.u64 address, [out];
//!          mad.wide.u32 address, %tid.x, 4, address;
//!          st.global.u32 [address], %tid.x;
//!      }",
//!     "count.ptx",
//! )?;
//! let out = Arg::Pointer(Array::uninitialised(Element::U32, &[4]));
//! let launch = sim::Launch::new("count", [1, 1, 1], [4, 1, 1]);
//! let run = Workload::of(&ptx, launch, vec![out])?.run(&Options::default())?;
//!
//! assert!(run.findings().is_empty());
//! assert_eq!(run.buffer("arg0")?, Array::from(&[0_u32, 1, 2, 3][..]));
//! assert!(explain::page(&[run]).starts_with("<!doctype html>"));
//! # Ok::<(), explain::Error>(())
//! ```

mod arguments;
mod array;
mod buffer;
mod check;
mod diagnosis;
mod difference;
mod formula;
mod names;
mod page;
mod pattern;
mod prediction;
/// Shared with `warpline simulate`, and no part of this crate's promise.
#[doc(hidden)]
pub mod program;
mod ptx;
mod recorder;
mod report;
mod run;
mod simulate;
mod sources;
mod text;
/// Shared with `warpline simulate`, and no part of this crate's promise.
#[doc(hidden)]
pub mod toolkit;
mod traffic;
/// Shared with the `warpline` command, and no part of this crate's promise.
#[doc(hidden)]
pub mod words;
mod workload;

pub use arguments::Arg;
pub use array::{Array, Element};
pub use buffer::memory_needed;
pub use page::page;
pub use prediction::Prediction;
pub use ptx::Ptx;
pub use report::json;
pub use run::{Finding, Run};
pub use sim;
pub use simulate::Options;
pub use sources::{Place, Sources};
pub use text::text;
pub use workload::Workload;
#[doc(hidden)]
pub use {
    arguments::describe, array::Formula, array::product, names::parameter_types, names::shown,
};

/// Input that cannot be run, with the cause in words. A kernel's bugs are findings instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

type Result<T, E = Error> = std::result::Result<T, E>;

impl From<sim::Error> for Error {
    fn from(error: sim::Error) -> Self {
        Self(words::inert(&error.to_string()))
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/debugging.md")]
struct Manual;
