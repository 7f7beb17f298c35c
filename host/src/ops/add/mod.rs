//! `c = a + b`.

pub(crate) mod algorithms;
mod calls;
pub(crate) mod raw;

pub(crate) use algorithms::rungs;
