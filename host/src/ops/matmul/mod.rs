//! `C = alpha · A · B + beta · C + bias`.

pub(crate) mod algorithms;
mod calls;
mod chooser;
mod cpu;
mod panels;
pub(super) mod parts;
mod problem;
mod product;
pub(crate) mod raw;
#[cfg(feature = "tuning")]
pub mod tuning;

pub(crate) use algorithms::rungs;
pub(crate) use problem::{Gemm, Operand};
