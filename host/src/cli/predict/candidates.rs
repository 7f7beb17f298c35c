//! The workloads that the flags ask to have predicted: each kernel, with each block.

use std::path::Path;

use explain::Workload;

use super::Args;
use crate::cli::explain::{Ladder, Maker, block_of, kernels, open_ptx};
use crate::cli::{Failure, Result};
use crate::launch::{Geometry, Hardware};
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
    let (ptx, flags) = (open_ptx(path)?, &args.launch);
    let first = ptx.entry(flags.entry.as_deref())?;
    let blocks = match (&args.blocks[..], first.required_block, args.threads) {
        ([], None, Some([_, y, _])) => USUAL_BLOCKS[usize::from(y > 1)].to_vec(),
        ([], ..) => vec![block_of(first, None)?],
        ([_, _, ..], _, None) => {
            return Err(Failure::Input("to rank blocks, give --threads in place of --grid".into()));
        }
        (blocks, ..) => blocks.to_vec(),
    };
    let [hints, _] = args.text.hints();
    let values = Maker::new(hints, args.seed).imagining().values(flags)?;
    let second = args.vs.as_deref().map(|name| ptx.entry(Some(name))).transpose()?;
    let threads = args.threads.unwrap_or_default();
    let mut candidates = Vec::new();
    for entry in [first].into_iter().chain(second) {
        for &block in &blocks {
            let covering = |axis: usize| {
                threads[axis].div_ceil(block[axis].into()).try_into().unwrap_or(u32::MAX)
            };
            let grid = flags.grid.unwrap_or_else(|| std::array::from_fn(covering));
            let geometry = Geometry::new(grid, block).shared_bytes(flags.shared.unwrap_or(0));
            let workload = values.clone().workload(&ptx, &entry.name, geometry, Some(args.card));
            candidates.push(Candidate { block: Some(block), workload });
        }
    }
    Ok((candidates, blocks.len() > 1))
}
