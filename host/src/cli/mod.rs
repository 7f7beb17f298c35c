//! The `warpline` program. Only this module prints.

mod accelerate;
mod arguments;
mod choose;
mod compute;
mod doctor;
mod explain;
mod failure;
mod files;
mod kernels;
mod memory;
mod operands;
mod predict;
mod progress;
mod project;
mod samples;
#[cfg(target_os = "linux")]
mod simulate;
mod stacks;
mod terminal;
mod timing;
mod tour;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::failure::{Failure, Result};

/// FP32 vector add and matrix multiply for NVIDIA GPUs, with kernels written in Rust.
///
/// With no command, takes a tour from a first kernel to the fastest, with or without a GPU.
#[derive(Parser)]
#[command(name = "warpline", version, args_conflicts_with_subcommands = true)]
#[command(after_help = "Exit status: 0 done; 1 a failed check, a finding or a device error; \
                        2 bad usage or bad input.")]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    tour: tour::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Add two arrays of one shape
    Add(compute::AddArgs),
    /// Multiply matrices, vectors or stacks of matrices, as NumPy's `@` does
    Matmul(compute::MatmulArgs),
    /// Run any program with Warpline standing in for cuBLAS
    Accelerate(accelerate::Args),
    /// List the kernels
    Kernels(kernels::Args),
    /// Say which kernel would run for a shape, and why
    Choose(choose::Args),
    /// Check the driver, the GPUs and each kernel
    Doctor(doctor::Args),
    /// See why a kernel is slow or wrong, by running it on the simulator
    Explain(Box<explain::Args>),
    /// Predict a launch's time and what limits it, with no GPU
    Predict(Box<predict::Args>),
    /// Run a whole CUDA program with no GPU, and find its bugs
    #[cfg(target_os = "linux")]
    Simulate(Box<simulate::Args>),
    /// Start a project of your own kernels, with tests that need no GPU
    New(project::new::Args),
    /// Compile such a project's kernels, to a PTX file for each
    BuildPtx(project::build_ptx::Args),
}

/// Runs the command in the process's arguments, and returns its exit status.
pub fn main() -> ExitCode {
    run(&Vec::from_iter(std::env::args_os())).into()
}

/// As [`main`] for these `words`, of which the first is the program's name.
pub fn run(words: &[OsString]) -> u8 {
    let arguments = Arguments::try_parse_from(words).unwrap_or_else(|error| {
        // clap quotes a stray argument, which may be any file's name, as it is.
        let shown = words.iter().map(|word| terminal::inert(&word.to_string_lossy()));
        Arguments::try_parse_from(shown).err().unwrap_or(error).exit()
    });
    match run_command(arguments) {
        Ok(()) => 0,
        Err(failure) => {
            if !matches!(failure, Failure::ClosedPipe | Failure::Status(_)) {
                terminal::note(format_args!("error: {failure}"));
            }
            failure.exit_code()
        }
    }
}

fn run_command(arguments: Arguments) -> Result<()> {
    match arguments.command {
        None => tour::run(&arguments.tour),
        Some(Command::Add(args)) => compute::add(&args),
        Some(Command::Matmul(args)) => compute::matmul(&args),
        Some(Command::Accelerate(args)) => accelerate::run(&args),
        Some(Command::Kernels(args)) => kernels::run(&args),
        Some(Command::Choose(args)) => choose::run(&args),
        Some(Command::Doctor(args)) => doctor::run(&args),
        Some(Command::Explain(args)) => explain::run(&args),
        Some(Command::Predict(args)) => predict::run(&args),
        #[cfg(target_os = "linux")]
        Some(Command::Simulate(args)) => simulate::run(&args),
        Some(Command::New(args)) => project::new::run(&args),
        Some(Command::BuildPtx(args)) => project::build_ptx::run(&args),
    }
}
