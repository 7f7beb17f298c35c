//! A kernel, decoded: registers are rows, labels are positions, and constants are rows too.

pub(crate) mod floats;
pub(crate) mod flow;
mod intent;
pub(crate) mod library;
pub(crate) mod loops;
mod op;
pub(crate) mod order;
mod ordering;
mod tensor;
mod unset;

use std::ops::Range;

pub(crate) use op::*;
pub(crate) use ordering::*;
pub(crate) use tensor::*;

use crate::syntax::Origin;

#[derive(Default)]
pub(crate) struct Program {
    pub name: String,
    pub code: Vec<Instruction>,
    /// What is rarely needed about each instruction, kept out of the hot loop's way.
    pub notes: Vec<Note>,
    /// The entry and all that it can call, in order of `position`.
    pub functions: Vec<Function>,
    /// The entry's index in `functions`.
    pub entry: usize,
    pub can_trap: bool,
    /// It has a fence or a releasing write.
    pub can_release: bool,
    /// It has asynchronous copies, mbarriers or fragments, whose checks need shadow memory.
    pub needs_shadow: bool,
    /// The registers that it may read before it sets them, and those for which that is a bug.
    pub stale: Vec<flow::Register>,
    pub unset: Vec<flow::Register>,
    /// By row, whether anything but a store reads it.
    pub is_computed_with: Vec<bool>,
    /// Whether it has local arrays, or uses the heap.
    pub has_own_memory: bool,
    /// The instructions that follow a `.pragma "nounroll"`.
    pub rolled: Vec<usize>,
    /// Whether it is one of [Thrust's or CUB's](library).
    pub is_library: bool,
    pub rows: u32,
    pub predicates: u32,
    pub constants: Vec<(RowId, u32)>,
    pub specials: Vec<(RowId, Special)>,
    /// The static shared variables, in order of offset.
    pub shared: Vec<SharedVariable>,
    /// What they need on a GPU, where there are no gaps between them.
    pub static_shared_bytes: u64,
    pub dynamic_shared_start: u32,
    /// What the driver keeps for libraries, at the start, if the kernel asks where that is.
    pub reserved_shared_bytes: u32,
}

impl Program {
    pub fn uses_heap(&self) -> bool {
        self.functions.iter().any(|function| ["malloc", "free"].contains(&&*function.name))
    }

    /// Whether it asks for the grid's barrier, which only a cooperative launch has.
    pub fn is_cooperative(&self) -> bool {
        self.specials.iter().any(|(_, special)| matches!(special, Special::GridWorkspace(_)))
    }
}

pub(crate) struct Instruction {
    pub op: Op,
    pub guard: Condition,
    /// Diverged lanes with the lowest rank run first; see [`order`].
    pub rank: u32,
    /// The rank at which lanes wait before they come back to this loop header.
    pub latch: u32,
    /// How many loops of its function it lies in.
    pub depth: u8,
}

impl Instruction {
    #[inline(always)]
    pub fn is_conditional_branch(&self) -> bool {
        self.guard != Condition::TRUE && matches!(self.op, Op::Control(Control::Branch(_)))
    }
}

pub(crate) struct Note {
    pub origin: Origin,
    pub text: String,
    pub flops_per_lane: u64,
    /// For an access to memory, the size of the floats that it is known to move.
    pub float_bytes: Option<u32>,
    /// Whether it is [Thrust's or CUB's](library) own code, in one of their kernels.
    pub is_library: bool,
    pub reads: Vec<RowId>,
    pub writes: Vec<RowId>,
    /// The predicates that it reads, its guard among them, and those that it writes.
    pub tests: Vec<PredicateId>,
    pub sets: Vec<PredicateId>,
}

impl Note {
    /// With its modifiers.
    pub fn opcode(&self) -> &str {
        self.text.split(' ').find(|word| !word.starts_with('@')).unwrap_or_default()
    }

    /// Without them.
    pub fn name(&self) -> &str {
        self.opcode().split('.').next().unwrap_or_default()
    }
}

pub(crate) struct Function {
    /// Its position in the module.
    pub position: usize,
    pub name: String,
    /// `None` for an external function.
    pub start: Option<usize>,
    pub frame_bytes: u32,
    pub parameters: Vec<Slot>,
    pub results: Vec<Slot>,
    /// What a recursive call must save.
    pub rows: Range<u32>,
    pub predicates: Range<u32>,
}

/// Bytes of a function's frame in local memory.
pub(crate) type Slot = Range<u32>;

pub(crate) struct SharedVariable {
    pub name: String,
    pub bytes: Range<u32>,
}

/// A special register that is fixed for the life of a warp. An index is an axis.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Cluster(usize),
    Clusters(usize),
    BlockInCluster(usize),
    ClusterSize(usize),
    ClusterRank,
    ClusterBlocks,
    Lane,
    /// The lanes below, equal to and above this one, each taken or not.
    LaneMask([bool; 3]),
    Warp,
    Constant(u32),
    Multiprocessor,
    Multiprocessors,
    DynamicSharedBytes,
    /// Static and dynamic, and `more`, rounded up to `grain`.
    SharedBytes {
        more: u32,
        grain: u32,
    },
    /// The half, from this bit up, of the address of a cooperative launch's barrier.
    GridWorkspace(u32),
}
