//! `C = alpha · A · B + beta · C + bias`.

pub(crate) mod algorithms;
mod calls;
pub(crate) mod chooser;
mod cpu;
pub(crate) mod dispatch;
mod panels;
pub(crate) mod parts;
mod problem;
mod product;
#[cfg(feature = "tuning")]
pub mod tuning;

pub(crate) use algorithms::rungs;
pub(crate) use problem::{Gemm, Operand};
pub(crate) use product::Product;
