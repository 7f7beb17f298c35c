use crate::{Access, Gpu, Registers, TensorCores, limits};

/// One kernel launch, as the CUDA driver would take it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// The kernel's name in the PTX.
    pub entry: String,
    /// Blocks in x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block in x, y and z.
    pub block: [u32; 3],
    /// Dynamic shared memory for each block, in bytes.
    pub shared_bytes: u32,
    /// The little-endian bytes of each parameter, in order.
    pub arguments: Vec<Vec<u8>>,
    /// It may start while the launches before it still run, so it must wait for them with
    /// `griddepcontrol.wait`. This is CUDA's programmatic dependent launch.
    pub overlaps_previous: bool,
    /// Blocks in a cluster, for a kernel that does not fix them.
    pub cluster: Option<[u32; 3]>,
    /// Whether it has the grid's barrier, as a cooperative launch does. The default is true.
    pub is_cooperative: bool,
    /// What ptxas gives each thread. With `None`, a prediction estimates it.
    pub registers: Option<Registers>,
}

impl Launch {
    /// A launch with no arguments and no dynamic shared memory.
    pub fn new(entry: impl Into<String>, grid: [u32; 3], block: [u32; 3]) -> Self {
        let (entry, arguments) = (entry.into(), Vec::new());
        let (overlaps_previous, cluster, is_cooperative) = (false, None, true);
        Self {
            entry,
            grid,
            block,
            shared_bytes: 0,
            arguments,
            overlaps_previous,
            cluster,
            is_cooperative,
            registers: None,
        }
    }

    /// Appends an argument, such as `address.to_le_bytes()`.
    #[must_use]
    pub fn argument(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.arguments.push(bytes.into());
        self
    }

    /// Sets the dynamic shared memory of each block.
    #[must_use]
    pub fn shared_bytes(mut self, bytes: u32) -> Self {
        self.shared_bytes = bytes;
        self
    }
}

/// How to run a launch. Start from [`Options::default`] and set fields.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Options<'a> {
    /// Decides the order of blocks and of the warps in a block. The default is 0.
    pub seed: u64,
    /// How many multiprocessors take blocks, from 1 to 1024. The default is 4.
    pub multiprocessors: u32,
    /// How tensor cores round. The default is Hopper's way.
    pub tensor_cores: TensorCores,
    /// The most warp instructions that one block may execute with no loop's counter nearing its
    /// bound, before a [`StepLimit`](crate::FindingKind::StepLimit) finding ends the launch. Those
    /// that do the work of many, such as `wgmma`, count as many. A launch also ends after about as
    /// long, if no block finishes either. A loop that would take 100 times as many counts as endless.
    pub step_limit: u64,
    /// The most cores to use, or by default 0 for all. No result depends on it. With an observer or
    /// a watcher, one is used.
    pub cores: usize,
    /// Called for every request to global or shared memory, in the order they run.
    pub observer: Option<&'a dyn Fn(&Access)>,
    /// Called after each write to a buffer, with the buffer's address and all that it then holds.
    /// It is for use beside an observer, which has just been shown the request.
    pub watcher: Option<Watcher<'a>>,
    /// Called at least about every million warp instructions, on the thread that launched.
    pub progress: Option<&'a dyn Fn(Progress)>,
    /// Whether to fill [`Report::footprint`](crate::Report::footprint). The default is false.
    pub footprint: bool,
    /// Fills a [shared](crate::Machine::share) buffer from the host's memory at this address, when
    /// the launch first touches it.
    pub host_memory: Option<Fetcher<'a>>,
    /// The GPU for which to fill [`Report::prediction`](crate::Report::prediction), if any.
    pub predict: Option<Gpu>,
    /// The share of its usual work, about two seconds at most, that a prediction may do. It is at
    /// most 1, which is the default.
    pub effort: f64,
}

type Fetcher<'a> = &'a dyn Fn(u64, &mut [u8]);
type Watcher<'a> = &'a dyn Fn(u64, &[u8]);

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            seed: 0,
            multiprocessors: 4,
            tensor_cores: TensorCores::default(),
            step_limit: limits::STEPS,
            cores: 0,
            observer: None,
            watcher: None,
            progress: None,
            footprint: false,
            host_memory: None,
            predict: None,
            effort: 1.0,
        }
    }
}

/// How far a launch has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Blocks that have finished.
    pub blocks_done: u64,
    /// Blocks in the grid.
    pub blocks: u64,
    /// Warp instructions executed so far.
    pub steps: u64,
}
