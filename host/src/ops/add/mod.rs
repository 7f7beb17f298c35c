//! `c = a + b`.

pub(crate) mod algorithms;
mod calls;

pub(crate) use algorithms::{Add, rungs};
pub(crate) use calls::run;
