//! The switch and the statistics of the stand-in for cuBLAS.

use pyo3::prelude::*;
use warpline::cublas::{self, Switch};

#[pyfunction]
pub fn route(py: Python<'_>, torch: bool, others: bool, force: bool, count_fallbacks: bool) {
    py.detach(|| cublas::set(Switch { torch, others, force, count_fallbacks }));
}

#[pyfunction]
pub fn has_torch() -> bool {
    cublas::has_torch()
}

#[pyfunction]
pub fn take_counts(reset: bool) -> (cublas::Counts, u64, Option<u64>) {
    cublas::take_counts(reset)
}
