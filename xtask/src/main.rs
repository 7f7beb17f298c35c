//! Development tasks, run as `cargo xtask TASK`.

mod build_ptx;
mod bundle;
#[path = "../../host/build/entry.rs"]
mod entry;
mod ptxas;
mod report;
#[path = "../../host/build/sources.rs"]
mod sources;
mod workspace;

use std::process::ExitCode;

use clap::Parser;

/// Warpline's development tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Compile the kernels and refresh the PTX in host/generated.
    BuildPtx(build_ptx::Args),
    /// Run clippy on the kernels as the GPU sees them, for every target.
    LintKernels,
    /// Gather the programs, GPU tests and benchmarks in a folder, for a machine with no Rust.
    Bundle(bundle::Args),
    /// Turn a benchmark run into the tables and charts of the README and docs/.
    Report(report::Args),
    /// Print a project's kernel crate as one module, for the adapter's tests.
    #[command(hide = true)]
    CompileProject { kernels: std::path::PathBuf },
}

fn main() -> ExitCode {
    rustc_codegen_nvvm::serve_if_asked(|kernels, arch, arguments| {
        cuda_builder::CudaBuilder::new(kernels).arch(arch).build_args(arguments).build()
    });
    let outcome = match Task::parse() {
        Task::BuildPtx(args) => build_ptx::run(&args),
        Task::LintKernels => build_ptx::lint(),
        Task::Bundle(args) => bundle::run(&args),
        Task::Report(args) => report::run(&args),
        Task::CompileProject { kernels } => build_ptx::print_project(&kernels),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
