//! The state that the warps of a block, or of a cluster, share.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Run;
use super::gates::{Gate, Mbarrier, NamedBarrier};
use super::geometry::Place;
use super::marks::ByteMarks;
use crate::memory::Memory;
use crate::race::{BlockOrder, Epoch, Knowledge, Shadow, Stamp};

#[derive(Default)]
pub(super) struct Block {
    /// Blocks are numbered cluster by cluster.
    pub number: u32,
    pub index: [u32; 3],
    pub multiprocessor: u32,
    pub live_warps: u32,
    pub steps: u64,
    /// The first thread to exit, and where, for each instruction that was a thread's last store.
    pub exits: Vec<(Option<usize>, Place)>,
    pub order: BlockOrder,
    pub barriers: Vec<NamedBarrier>,
    pub warpgroups: Vec<Gate>,
    /// By offset in shared memory.
    pub mbarriers: BTreeMap<u32, Mbarrier>,
    /// The latest access to this block's memory by each agent of a peer, and its offset.
    pub visits: BTreeMap<(u32, u32), (Stamp, Place, u32)>,
    /// What its warps were ordered after when they exited.
    pub final_knowledge: Knowledge,
}

#[derive(Default)]
pub(super) struct SharedMemory {
    pub memory: Memory,
    pub shadow: Shadow,
    pub epoch: Epoch,
    pub marks: ByteMarks,
}

#[derive(Default)]
pub(super) struct Cluster {
    /// By rank.
    pub blocks: Vec<Block>,
    pub shared: Vec<SharedMemory>,
    pub barrier: Gate,
    /// What its blocks may do past the step limit, since a loop was nearing its bound.
    pub extension: u64,
    /// The time of the last `fence.proxy.async`, and whether threads have written to shared since.
    pub proxy_fence: u32,
    pub has_unfenced_writes: bool,
}

impl Cluster {
    /// Makes this cluster `number`, on multiprocessors from `first_multiprocessor` on.
    pub fn start(&mut self, run: &Run, number: u32, first_multiprocessor: u32) {
        let geometry = run.geometry;
        self.blocks.clear();
        self.blocks.extend((0..geometry.cluster_blocks).map(|rank| {
            let number = number * geometry.cluster_blocks + rank;
            Block {
                number,
                index: geometry.block_index(number),
                multiprocessor: (first_multiprocessor + rank) % run.options.multiprocessors,
                live_warps: geometry.warps,
                ..Block::default()
            }
        }));
        self.shared.resize_with(self.blocks.len(), SharedMemory::default);
        for shared in &mut self.shared {
            shared.memory.reset(run.dynamic_shared().end as usize);
            shared.memory.mark_written(match run.program.is_library {
                true => 0..shared.memory.bytes.len(),
                false => 0..run.program.reserved_shared_bytes as usize,
            });
            // No access reaches the gaps, and memory that is all written is quicker to check.
            let variables = run.program.shared.iter().map(|variable| &variable.bytes);
            let starts = variables
                .clone()
                .skip(1)
                .map(|it| it.start)
                .chain([run.program.dynamic_shared_start]);
            for (variable, next) in variables.zip(starts) {
                shared.memory.mark_written(variable.end as usize..next as usize);
            }
            shared.shadow.clear();
            shared.epoch.reset(shared.memory.bytes.len());
            shared.marks = ByteMarks::default();
        }
        (self.barrier, self.extension, self.proxy_fence, self.has_unfenced_writes) =
            Default::default();
    }

    pub fn live_warps(&self) -> u32 {
        self.blocks.iter().map(|block| block.live_warps).sum()
    }
}

impl Run<'_> {
    fn dynamic_shared(&self) -> Range<u32> {
        let start = self.program.dynamic_shared_start;
        start..start + self.geometry.dynamic_shared_bytes
    }

    /// The shared variable at or before `offset`; with no name, the dynamic part.
    #[inline(always)]
    pub(super) fn shared_variable(&self, offset: u32) -> (Option<&str>, Range<u32>) {
        let (variables, dynamic) = (&self.program.shared, self.dynamic_shared());
        let before = variables.partition_point(|variable| variable.bytes.start <= offset);
        match variables[..before].last() {
            Some(variable) if offset < dynamic.start || dynamic.is_empty() => {
                (Some(&variable.name), variable.bytes.clone())
            }
            _ => (None, dynamic),
        }
    }
}
