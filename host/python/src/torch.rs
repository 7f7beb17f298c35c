//! The switch and the statistics of the stand-in for cuBLAS.

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use warpline::cublas;

#[pyfunction]
pub fn route(force: bool, count_fallbacks: bool) -> PyResult<()> {
    cublas::route(force, count_fallbacks).map_err(PyRuntimeError::new_err)
}

#[pyfunction]
pub fn unroute() -> PyResult<()> {
    cublas::unroute().map_err(PyRuntimeError::new_err)
}

#[pyfunction]
pub fn take_counts(reset: bool) -> (cublas::Counts, u64, Option<u64>) {
    cublas::take_counts(reset)
}
