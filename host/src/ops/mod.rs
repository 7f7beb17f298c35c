//! The operators. Each folder holds all that the host knows of one: its public calls, its checks,
//! its launches and its loops for the CPU.

pub(crate) mod add;
mod addresses;
pub mod attention;
#[cfg(stands_in_for_cublas)]
pub(crate) mod blas;
pub(crate) mod catalog;
pub(crate) mod matmul;
pub(crate) mod prepared;
mod problem;
mod request;
mod rung;

pub(crate) use problem::Problem;
pub(crate) use request::{PlanError, Request};
pub use rung::Op;
pub(crate) use rung::Rung;
