//! The shape of a launch, checked against an H100's limits.

use crate::program::Program;
use crate::{Entry, Error, Launch, Options, limits};

const MOST_THREADS: u32 = 1024;
const LARGEST_BLOCK: [u32; 3] = [1024, 1024, 64];
const LARGEST_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MOST_CLUSTER_BLOCKS: u64 = 8;
const MOST_STATIC_SHARED_BYTES: u64 = 48 << 10;
const MOST_SHARED_BYTES: u64 = 227 << 10;
const MOST_MULTIPROCESSORS: u32 = 1024;
const GPU_MULTIPROCESSORS: u32 = 132;

pub(crate) struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub cluster: [u32; 3],
    pub threads: u32,
    pub warps: u32,
    pub cluster_blocks: u32,
    /// No more than can be simulated.
    pub clusters: u32,
    pub dynamic_shared_bytes: u32,
    /// How many blocks fit on a multiprocessor at once.
    pub occupancy: u32,
    pub overlaps_previous: bool,
    pub is_cooperative: bool,
    /// Of the GPU that the launch must fit on.
    gpu_multiprocessors: u32,
}

/// A thread at an instruction.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub block: u32,
    pub thread: u32,
    pub pc: usize,
}

fn volume(size: [u32; 3]) -> u64 {
    size.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

/// The position of item `number` in a box that is counted with x first.
pub(super) fn coordinates(number: u32, size: [u32; 3]) -> [u32; 3] {
    [number % size[0], number / size[0] % size[1], number / size[0] / size[1]]
}

fn at_most(what: &str, value: u64, most: u64) -> Result<(), String> {
    if value <= most { Ok(()) } else { Err(format!("{what} is {value}, and the limit is {most}")) }
}

impl Geometry {
    pub fn new(
        entry: &Entry,
        program: &Program,
        launch: &Launch,
        options: &Options,
        most_blocks: u64,
    ) -> Result<Self, Error> {
        let cluster = entry.required_cluster.or(launch.cluster).unwrap_or([1; 3]);
        let shared_bytes = program.static_shared_bytes + u64::from(launch.shared_bytes);
        let checked = check_arguments(entry, launch).and_then(|()| {
            check_shape(entry, launch, cluster)?;
            at_most("the number of blocks to simulate", volume(launch.grid), most_blocks)?;
            at_most(
                "static shared memory in bytes",
                program.static_shared_bytes,
                MOST_STATIC_SHARED_BYTES,
            )?;
            at_most("shared memory in bytes", shared_bytes, MOST_SHARED_BYTES)?;
            match options.multiprocessors {
                1..=MOST_MULTIPROCESSORS => Ok(()),
                count => {
                    Err(format!("{count} multiprocessors is outside 1 to {MOST_MULTIPROCESSORS}"))
                }
            }
        });
        checked.map_err(|reason| Error::InvalidLaunch { entry: entry.name.clone(), reason })?;
        let warps = (volume(launch.block) as u32).div_ceil(32);
        Ok(Self {
            grid: launch.grid,
            block: launch.block,
            cluster,
            threads: volume(launch.block) as u32,
            warps,
            cluster_blocks: volume(cluster) as u32,
            clusters: (volume(launch.grid) / volume(cluster)).min(limits::BLOCKS) as u32,
            dynamic_shared_bytes: launch.shared_bytes,
            occupancy: (64 / warps).min(32).min((MOST_SHARED_BYTES / shared_bytes.max(1)) as u32),
            overlaps_previous: launch.overlaps_previous,
            is_cooperative: launch.is_cooperative,
            gpu_multiprocessors: options.multiprocessors.max(GPU_MULTIPROCESSORS),
        })
    }

    /// How many such blocks an H100 or a larger GPU can run at once, if their registers allow.
    pub(super) fn most_resident_blocks(&self) -> u32 {
        self.gpu_multiprocessors * self.occupancy
    }

    pub(super) fn fits_a_gpu(&self) -> bool {
        self.clusters * self.cluster_blocks <= self.most_resident_blocks()
    }

    pub(crate) fn blocks(&self) -> u64 {
        volume(self.grid)
    }

    pub(super) fn cluster_grid(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.grid[axis] / self.cluster[axis])
    }

    /// The index in the grid of a block, where blocks are numbered cluster by cluster.
    pub(super) fn block_index(&self, number: impl Into<u64>) -> [u32; 3] {
        let (number, size) = (number.into(), u64::from(self.cluster_blocks));
        let (at, [x, y, _]) = (number / size, self.cluster_grid().map(u64::from));
        let cluster = [at % x, at / x % y, at / x / y].map(|it| it as u32);
        let inside = coordinates((number % size) as u32, self.cluster);
        [0, 1, 2].map(|axis| cluster[axis] * self.cluster[axis] + inside[axis])
    }

    /// The agent that stands for a warpgroup's `wgmma` reads.
    pub(super) fn warpgroup_agent(&self, warpgroup: u32) -> u32 {
        32 * self.warps + warpgroup
    }

    /// The agent that stands for the bulk copies that complete on a block's `index`th mbarrier.
    pub(super) fn mbarrier_agent(&self, index: usize) -> u32 {
        self.warpgroup_agent(MOST_THREADS / 128) + index.min(1000) as u32
    }
}

fn check_arguments(entry: &Entry, launch: &Launch) -> Result<(), String> {
    let (wanted, given) = (entry.parameters.len(), launch.arguments.len());
    if wanted != given {
        return Err(format!("it takes {wanted} arguments, but was given {given}"));
    }
    for (place, (parameter, argument)) in (1..).zip(entry.parameters.iter().zip(&launch.arguments))
    {
        let (name, wanted, given) = (&parameter.name, parameter.size, argument.len());
        if wanted != given {
            return Err(format!(
                "argument {place} (`{name}`) takes {wanted} bytes, but was given {given}"
            ));
        }
    }
    Ok(())
}

fn check_shape(
    entry: &Entry,
    Launch { grid, block, .. }: &Launch,
    cluster: [u32; 3],
) -> Result<(), String> {
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
        if grid[axis] == 0 || block[axis] == 0 {
            return Err(format!("the grid {grid:?} of blocks {block:?} is empty"));
        }
        at_most(&format!("the block's {name}"), block[axis].into(), LARGEST_BLOCK[axis].into())?;
        at_most(&format!("the grid's {name}"), grid[axis].into(), LARGEST_GRID[axis].into())?;
        if !grid[axis].is_multiple_of(cluster[axis]) {
            return Err(format!("the grid {grid:?} is not made of whole clusters of {cluster:?}"));
        }
    }
    let most_threads = entry.max_threads.map_or(MOST_THREADS, |most| most.min(MOST_THREADS));
    at_most("the number of threads in a block", volume(*block), most_threads.into())?;
    at_most("the number of blocks in a cluster", volume(cluster), MOST_CLUSTER_BLOCKS)?;
    match entry.required_block {
        Some(required) if required != *block => {
            Err(format!("its block must be {required:?}, not {block:?}"))
        }
        _ => Ok(()),
    }
}
