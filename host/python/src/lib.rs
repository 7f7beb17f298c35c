//! `warpline._native`. The package's Python half, in `../warpline`, knows each array library and
//! words the errors about shapes and types. This half works on memory, with the GIL released.

mod add;
mod attention;
mod interrupt;
mod kernels;
mod matmul;
mod simulation;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod torch;
mod view;

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use std::ffi::{OsString, c_void};
use std::process;
use std::sync::OnceLock;
use warpline::{Device, ErrorKind};

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        add::add, add::add_small, attention::attend, command, matmul::holds_matrices,
        matmul::matmul, release_memory, simulation::simulate, view::View, wait,
    };

    #[pymodule_export]
    use super::kernels::{Kernel, Launch, Module};

    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[pymodule_export]
    use super::torch::{has_torch, route, take_counts};

    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[pymodule_export]
    use super::attention::torch::{decline_attention, rehearse_attention, route_attention};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

/// Runs the `warpline` command, and returns its exit status.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| warpline::cli::run(&arguments))
}

#[pyfunction]
fn release_memory(py: Python<'_>) -> PyResult<()> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    py.detach(warpline::cublas::forget_products);
    py.detach(warpline::release_memory).map_err(exception)
}

/// Waits for the default stream of the GPU that holds `output`.
#[pyfunction]
fn wait(py: Python<'_>, output: &view::View) -> PyResult<()> {
    if !output.is_on_gpu || output.len() == 0 {
        return Ok(());
    }
    // SAFETY: the stream is null.
    py.detach(|| unsafe { warpline::raw::wait(stream_at(0), output.address) }).map_err(exception)
}

/// Where arrays in host memory are worked on. CUDA does not survive a fork, so a child whose parent
/// had chosen gets the CPU.
fn device_for_host_arrays() -> warpline::Result<Device> {
    static CHOSEN: OnceLock<(u32, Device)> = OnceLock::new();
    let (chooser, device) = match CHOSEN.get() {
        Some(chosen) => chosen,
        // A failure is not kept: the GPU may only be full for now.
        None => Device::auto().map(|device| CHOSEN.get_or_init(|| (process::id(), device)))?,
    };
    Ok(if *chooser == process::id() { device.clone() } else { Device::cpu() })
}

fn stream_at(handle: usize) -> *mut c_void {
    std::ptr::with_exposed_provenance_mut(handle)
}

fn exception(error: warpline::Error) -> PyErr {
    match error.kind() {
        ErrorKind::InvalidInput => PyValueError::new_err(error.to_string()),
        ErrorKind::OutOfMemory => PyMemoryError::new_err(error.to_string()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

fn value_error(cause: impl ToString) -> PyErr {
    PyValueError::new_err(cause.to_string())
}
