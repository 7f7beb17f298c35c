//! Warpline beside cuBLAS and nvcc, on CUDA events. docs/benchmarks.md gives the method.
//!
//! `cargo bench` runs everything, and `cargo bench --bench gpu -- '^suite/'` one group.

mod add;
mod chains;
mod compare;
mod cublas;
mod fit;
mod gpu;
mod inputs;
mod matmul;
mod mma;
mod nvcc;
mod problem;
mod product;
mod real_data;
mod session;
mod shapes;
mod simulated;
mod timing;
mod transformer;

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use warpline::{Device, ErrorKind};

use session::Session;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    let file_after = |flag| env::args_os().skip_while(|arg| arg != flag).nth(1).map(PathBuf::from);
    if let Some(times) = file_after("--time-settings") {
        return fit::time_settings(&gpu::Gpu::new(Device::gpu(0)?)?, &times);
    }
    if let Some(times) = file_after("--fit") {
        return fit::fit(&times);
    }
    let device = match Device::gpu(0) {
        Err(error) if error.kind() == ErrorKind::NoGpu => {
            println!(
                "{error}\nWith no GPU nothing is measured. These are predictions for an H100.\n"
            );
            return simulated::run();
        }
        device => device?,
    };
    let mut session = Session::start(device)?;
    matmul::mapping(&mut session)?;
    matmul::ladder(&mut session)?;
    matmul::large_shapes(&mut session)?;
    matmul::hard_inputs(&mut session)?;
    real_data::normal(&mut session)?;
    real_data::dense(&mut session)?;
    real_data::concentrated(&mut session)?;
    real_data::exact(&mut session)?;
    real_data::sixteen_bits(&mut session)?;
    real_data::worst(&mut session)?;
    real_data::bias(&mut session)?;
    mma::run(&mut session)?;
    chains::run(&mut session)?;
    transformer::run(&mut session)?;
    shapes::suite(&mut session)?;
    shapes::sweep(&mut session)?;
    shapes::batches(&mut session)?;
    shapes::column_bias(&mut session)?;
    matmul::thin(&mut session)?;
    matmul::sizes(&mut session)?;
    matmul::host_time(&mut session)?;
    add::ladder(&mut session)?;
    add::host_time(&mut session)?;
    add::streamed(&mut session)?;
    // Last, since it leaves the GPU hot.
    real_data::sustained(&mut session)?;
    session.finish()
}
