//! The command's flags.

use std::path::PathBuf;

use clap::ArgGroup;

use crate::cli::arguments::Sizes;
use crate::cli::explain::{LaunchFlags, OWN_PTX, extent};
use crate::cli::files::TextFlags;
use crate::launch::cards::Card;

const EXAMPLES: &str = "\
Examples:
  warpline predict naive --vs coalesced --shape 4096x4096x4096
  warpline predict --ptx add.ptx --grid 262144 --block 256 \\
      --arg 'f32[67108864]=1' --arg 'f32[67108864]=1' --arg 'f32[67108864]' --arg i32=67108864
  warpline predict --ptx add.ptx --threads 67108864 --block 64 --block 256 --block 1024 --arg …

A SPEC is as for `warpline explain`, whose --help lists the forms. Its buffer may have any size.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("size").args(["grid", "threads"]))]
pub(crate) struct Args {
    /// A kernel that `warpline kernels` lists
    #[arg(required_unless_present = "ptx", conflicts_with_all = ["ptx", "entry", "size", "shared", "arguments", "settings"])]
    pub(super) name: Option<String>,
    /// A second kernel, to set beside the first; with --ptx, a second entry
    #[arg(long, value_name = "NAME")]
    pub(super) vs: Option<String>,
    /// Elements for an add; for a matmul, C is M×N and K is summed [default: one that fills a GPU]
    #[arg(long, value_name = "N|MxNxK", conflicts_with = "ptx")]
    pub(super) shape: Option<Sizes>,
    /// Threads in a block. Repeat it, without --grid, to rank blocks [default: the kernel's own]
    #[arg(long = "block", value_name = "X[,Y[,Z]]", value_parser = extent::<u32>)]
    pub(super) blocks: Vec<[u32; 3]>,
    /// The card to predict for, such as A100
    #[arg(long, value_name = "NAME", default_value = "H100")]
    pub(super) card: &'static Card,
    /// Decides random buffers
    #[arg(long, value_name = "S", default_value_t = 0)]
    pub(super) seed: u64,
    /// Print JSON in place of text
    #[arg(long)]
    pub(super) json: bool,

    /// Predict an entry of this file
    #[arg(long, value_name = "FILE", requires = "size", help_heading = OWN_PTX)]
    pub(super) ptx: Option<PathBuf>,
    /// Threads to cover, with as many blocks as that takes. With no --block, ranks the usual ones
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent::<u64>, help_heading = OWN_PTX)]
    pub(super) threads: Option<[u64; 3]>,
    #[command(flatten, next_help_heading = OWN_PTX)]
    pub(super) launch: LaunchFlags,

    #[command(flatten)]
    pub(super) text: TextFlags,
}
