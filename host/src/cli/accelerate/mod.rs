//! `warpline accelerate`: becomes another program, with the stand-in for cuBLAS preloaded.

#[cfg(stands_in_for_cublas)]
mod library;
#[cfg(stands_in_for_cublas)]
mod start;

use std::ffi::OsString;

use crate::cli::failure::Result;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// At the end, print to standard error which calls were taken, and why the others were not
    #[arg(long)]
    stats: bool,
    /// The program, and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// Returns only if the program cannot be started.
pub(crate) fn run(Args { stats, command }: &Args) -> Result<()> {
    #[cfg(stands_in_for_cublas)]
    return start::program(command, *stats);
    #[cfg(not(stands_in_for_cublas))]
    {
        let _ = (stats, command);
        Err(super::Failure::Input("`accelerate` needs Linux with glibc, on x86-64 or arm64".into()))
    }
}
