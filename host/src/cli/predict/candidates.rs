//! The workloads that the flags ask to have predicted: each kernel, with each block.

use std::path::Path;

use explain::{Arg, Ptx, Workload};

use super::Args;
use crate::cli::explain::{Ladder, Maker, kernels, open_ptx};
use crate::cli::{Failure, Result};
use crate::launch::{Geometry, Hardware, fit};
use crate::ops::Rung;

const LARGE_LEN: u64 = 1 << 26;
const LARGE_SIDE: u64 = 2048;
/// The blocks that are ranked when none is given, for threads along one axis and along more.
const USUAL_BLOCKS: [&[[u32; 3]]; 2] = [
    &[[32, 1, 1], [64, 1, 1], [128, 1, 1], [256, 1, 1], [512, 1, 1], [1024, 1, 1]],
    &[[8, 8, 1], [16, 16, 1], [32, 4, 1], [32, 8, 1], [32, 32, 1], [256, 1, 1]],
];

pub(super) struct Candidate {
    pub block: Option<[u32; 3]>,
    /// A block that is refused need not stop a ranking.
    pub workload: Result<Workload>,
}

/// Also returns whether they are to be ranked.
pub(super) fn of(args: &Args) -> Result<(Vec<Candidate>, bool)> {
    match &args.ptx {
        Some(path) => own_ptx(path, args),
        None => Ok((ladder(args)?, args.blocks.len() > 1)),
    }
}

fn ladder(args: &Args) -> Result<Vec<Candidate>> {
    let kernels = kernels(args.name.iter().chain(&args.vs))?;
    let ladder = Ladder { kernels, hardware: Hardware::of(args.card), is_imagined: true };
    let sizes = args.shape.as_ref().map_or_else(|| large_shape(&ladder.kernels), |it| it.0.clone());
    let blocks =
        args.blocks.iter().copied().map(Some).chain(args.blocks.is_empty().then_some(None));
    let with_block = |block| match ladder.workloads(&sizes, block) {
        Ok(workloads) => {
            workloads.into_iter().map(|it| Candidate { block, workload: Ok(it) }).collect()
        }
        Err(failure) => vec![Candidate { block, workload: Err(failure) }],
    };
    Ok(blocks.flat_map(with_block).collect())
}

/// A kernel that is built for short sides keeps them.
fn large_shape(kernels: &[&Rung]) -> Vec<u64> {
    let shapes: Vec<_> =
        kernels.iter().filter_map(|it| crate::ops::matmul::algorithms::of(it)).collect();
    let side = |axis: usize| {
        let least = shapes.iter().map(|it| it.typical_shape[axis]).min()?;
        Some(if least < 64 { least } else { LARGE_SIDE })
    };
    (0..3).map(side).collect::<Option<_>>().unwrap_or(vec![LARGE_LEN])
}

fn own_ptx(path: &Path, args: &Args) -> Result<(Vec<Candidate>, bool)> {
    let ptx = open_ptx(path)?;
    let first = ptx.entry(args.entry.as_deref())?;
    let blocks = match (&args.blocks[..], first.required_block, args.threads) {
        ([], Some(required), _) => vec![required],
        ([], None, Some([_, y, _])) => USUAL_BLOCKS[usize::from(y > 1)].to_vec(),
        ([], None, None) => {
            return Err(Failure::Input("the PTX fixes no block size, so give --block".into()));
        }
        ([_, _, ..], _, None) => {
            return Err(Failure::Input("to rank blocks, give --threads in place of --grid".into()));
        }
        (blocks, ..) => blocks.to_vec(),
    };
    let [hints, _] = args.text.hints();
    let mut maker = Maker::new(hints, args.seed).imagining();
    let arguments = maker.arguments(&args.arguments)?;
    let mut maker = maker.making();
    let settings = args.settings.iter().map(|(name, spec)| Ok((&name[..], maker.argument(spec)?)));
    let kernel = Kernel { ptx: &ptx, arguments, settings: settings.collect::<Result<_>>()?, args };
    let second = args.vs.as_deref().map(|name| ptx.entry(Some(name))).transpose()?;
    let mut candidates = Vec::new();
    for entry in [first].into_iter().chain(second) {
        let with_block = |&block| Candidate {
            block: Some(block),
            workload: kernel.workload(&entry.name, block),
        };
        candidates.extend(blocks.iter().map(with_block));
    }
    Ok((candidates, blocks.len() > 1))
}

struct Kernel<'a> {
    ptx: &'a Ptx,
    arguments: Vec<Arg>,
    settings: Vec<(&'a str, Arg)>,
    args: &'a Args,
}

impl Kernel<'_> {
    fn workload(&self, entry: &str, block: [u32; 3]) -> Result<Workload> {
        let threads = self.args.threads.unwrap_or_default();
        let covering =
            |axis: usize| threads[axis].div_ceil(block[axis].into()).try_into().unwrap_or(u32::MAX);
        let grid = self.args.grid.unwrap_or_else(|| std::array::from_fn(covering));
        let geometry = Geometry::new(grid, block).shared_bytes(self.args.shared.unwrap_or(0));
        fit::check(self.ptx.parsed().0, entry, geometry, self.args.card.capability)?;
        let launch = sim::Launch::new(entry, grid, block).shared_bytes(geometry.shared_bytes);
        let mut workload = Workload::of(self.ptx, launch, self.arguments.clone())?;
        for (variable, value) in &self.settings {
            workload.set(self.ptx, variable, value)?;
        }
        Ok(workload)
    }
}
