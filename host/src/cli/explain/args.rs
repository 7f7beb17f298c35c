//! The command's flags.

use std::path::PathBuf;
use std::str::FromStr;

use clap::{ArgGroup, value_parser};

use super::arg_spec::ArgSpec;
use crate::cli::arguments::Sizes;
use crate::cli::files::TextFlags;
use crate::launch::{Hardware, cards::Card};

pub(crate) const OWN_PTX: &str = "Any compiler's PTX";
const SECOND: &str = "A second entry, on the same arguments";
const EXAMPLES: &str = "\
Examples:
  warpline explain add-element --shape 16 --block 4 --html first.html
  warpline explain naive --vs coalesced
  warpline explain --ptx add.ptx --entry add --grid 4 --block 256 \\
      --arg 'f32[1000]=ramp' --arg @b.npy --arg 'f32[1000]' --arg i32=1000 --expect 2=sum.npy

A SPEC is one of:
  i32=64  f32=1.5                  a scalar
  f32[64]  f32[8x8]                a pointer to an uninitialised buffer
  f32[64]=1  =ramp  =random        filled with one value, with 0, 1, 2 and so on, or from --seed
  i32[3]=5,6,7  @file.npy          filled with these values, or from a file
  @file.csv  i32@file.csv          filled from a table, as f32 or as the type named
  &BUFFER  numba:BUFFER            a Rust slice; a Numba array
  {SPEC,SPEC}  *{SPEC,SPEC}        a struct by value; a pointer to one, or to a table of pointers
  tensormap:8x32[:swizzle128]:BUFFER   a tensor map with that tile";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("second").args(["vs", "vs_ptx"]).multiple(true))]
pub(crate) struct Args {
    /// A kernel that `warpline kernels` lists
    #[arg(required_unless_present = "ptx", conflicts_with_all = ["ptx", "entry", "grid", "shared", "arguments", "settings", "saves", "expects", "vs_ptx", "vs_grid", "vs_block", "vs_shared", "rtol", "atol"])]
    pub(super) name: Option<String>,
    /// A second kernel, to set beside the first; with --ptx, a second entry
    #[arg(long, value_name = "NAME")]
    pub(super) vs: Option<String>,
    /// Elements for an add; for a matmul, C is M×N and K is summed [default: a small one]
    #[arg(long, value_name = "N|MxNxK", conflicts_with = "ptx")]
    pub(super) shape: Option<Sizes>,
    /// Threads in a block [default: the kernel's own, if it has one]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent::<u32>)]
    pub(super) block: Option<[u32; 3]>,
    /// Plan for this card, such as A100, and round as its tensor cores do [default: H100]
    #[arg(long, value_name = "NAME")]
    pub(super) card: Option<&'static Card>,
    /// Multiprocessors to run the blocks on [default: 4, or those of --card]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1024))]
    sms: Option<u32>,
    /// Decides the order of blocks and warps, and random buffers
    #[arg(long, value_name = "S", default_value_t = 0)]
    pub(super) seed: u64,
    /// The warp instructions after which a block that makes no progress counts as endless
    #[arg(long, value_name = "N", default_value_t = sim::limits::STEPS)]
    pub(super) step_limit: u64,
    /// Also write an interactive page, in one self-contained file
    #[arg(long, value_name = "FILE")]
    pub(super) html: Option<PathBuf>,
    /// Print JSON in place of text
    #[arg(long)]
    pub(super) json: bool,
    /// Exit with 1 for a warning too
    #[arg(long)]
    pub(super) strict: bool,

    /// Explain an entry of this file
    #[arg(long, value_name = "FILE", requires = "grid", help_heading = OWN_PTX)]
    pub(super) ptx: Option<PathBuf>,
    #[command(flatten, next_help_heading = OWN_PTX)]
    pub(super) launch: LaunchFlags,
    #[command(flatten)]
    pub(super) results: ResultFlags,

    /// Take the second entry from this file
    #[arg(long, value_name = "FILE", help_heading = SECOND)]
    pub(super) vs_ptx: Option<PathBuf>,
    /// Its grid [default: --grid]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent::<u32>, requires = "second", help_heading = SECOND)]
    pub(super) vs_grid: Option<[u32; 3]>,
    /// Its block [default: --block]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent::<u32>, requires = "second", help_heading = SECOND)]
    pub(super) vs_block: Option<[u32; 3]>,
    /// Its dynamic shared memory [default: --shared]
    #[arg(long, value_name = "BYTES", requires = "second", help_heading = SECOND)]
    pub(super) vs_shared: Option<u32>,

    #[command(flatten)]
    pub(super) text: TextFlags,
}

/// How to launch an entry of someone's PTX, here and in `predict`.
#[derive(clap::Args)]
pub(crate) struct LaunchFlags {
    /// The kernel's name, plain or mangled [default: the only entry]
    #[arg(long, value_name = "NAME")]
    pub(crate) entry: Option<String>,
    /// Blocks in the grid
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent::<u32>)]
    pub(crate) grid: Option<[u32; 3]>,
    /// Dynamic shared memory for each block
    #[arg(long, value_name = "BYTES")]
    pub(crate) shared: Option<u32>,
    /// The next argument
    #[arg(long = "arg", value_name = "SPEC", allow_hyphen_values = true)]
    pub(crate) arguments: Vec<ArgSpec>,
    /// Set a __constant__ or __device__ variable before the launch
    #[arg(long = "set", value_name = "VARIABLE=SPEC", value_parser = setting)]
    pub(crate) settings: Vec<(String, ArgSpec)>,
}

/// What to do with the buffers afterwards, here and in `simulate`.
#[derive(clap::Args)]
pub(crate) struct ResultFlags {
    /// Write the buffer of argument N, counted from 0, afterwards
    #[arg(long = "save", value_name = "N=FILE.npy", value_parser = buffer_file)]
    pub(crate) saves: Vec<BufferFile>,
    /// Fail unless the buffer of argument N ends with these values
    #[arg(long = "expect", value_name = "N=FILE", value_parser = buffer_file)]
    pub(crate) expects: Vec<BufferFile>,
    /// Let a float differ by this share of the expected value
    #[arg(long, value_name = "R", default_value_t = 0.0, value_parser = tolerance)]
    pub(crate) rtol: f64,
    /// Let a float differ by this much more
    #[arg(long, value_name = "A", default_value_t = 0.0, value_parser = tolerance)]
    pub(crate) atol: f64,
}

impl Args {
    pub(super) fn hardware(&self) -> Hardware {
        let small = Hardware { multiprocessors: 4, ..Hardware::H100 };
        let hardware = self.card.map_or(small, Hardware::of);
        Hardware { multiprocessors: self.sms.unwrap_or(hardware.multiprocessors), ..hardware }
    }
}

/// A buffer, by the name that reports give it, and a file for its values.
#[derive(Clone)]
pub(crate) struct BufferFile {
    pub(crate) buffer: String,
    pub(crate) path: PathBuf,
}

fn buffer_file(text: &str) -> Result<BufferFile, &'static str> {
    let (position, path) = text.split_once('=').unwrap_or_default();
    let position = position.strip_prefix("arg").unwrap_or(position);
    if path.is_empty() || position.split('.').any(|part| part.parse::<usize>().is_err()) {
        return Err("expected an argument's position and a file, such as 2=out.npy");
    }
    Ok(BufferFile { buffer: format!("arg{position}"), path: path.into() })
}

fn setting(text: &str) -> Result<(String, ArgSpec), String> {
    let (variable, spec) = text.split_once('=').ok_or("expected a form like stride=i32=4")?;
    Ok((variable.to_owned(), spec.parse()?))
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    let value = text.parse().ok().filter(|value| (0.0..f64::INFINITY).contains(value));
    value.ok_or("expected a number of at least 0, such as 1e-5")
}

pub(crate) fn extent<T: FromStr + From<u8> + PartialEq + Copy>(
    text: &str,
) -> Result<[T; 3], &'static str> {
    let given: Result<Vec<T>, _> = text.split(',').map(|size| size.trim().parse()).collect();
    match given {
        Ok(given) if given.len() <= 3 && !given.contains(&0.into()) => {
            Ok(std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(1.into())))
        }
        _ => Err("expected up to three sizes of at least 1, such as 256 or 16,16"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extents_are_filled_with_ones() {
        assert_eq!(extent("16,8"), Ok([16, 8, 1]));
        assert!(["", "0", "1,2,3,4", "16x16"].iter().all(|bad| extent::<u32>(bad).is_err()));
    }
}
