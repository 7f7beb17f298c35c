//! What a launch returns.

use std::fmt;
use std::ops::AddAssign;

use crate::{Footprint, Prediction, SourceLine};

/// Everything observed during one launch.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The bugs found, at most one for each kind and instruction. Empty for a clean run.
    pub findings: Vec<Finding>,
    /// Patterns that usually work, each with a sentence on when it does not.
    pub warnings: Vec<Finding>,
    /// False if a finding ended the launch early, so that the counters cover only part of it.
    pub completed: bool,
    /// The counters of the whole launch.
    pub totals: Counters,
    /// Every instruction of the kernel and of the functions it calls, in the order of the PTX.
    pub instructions: Vec<InstructionReport>,
    /// The source lines that executed, by file and line. Empty if the PTX has no line info.
    pub lines: Vec<LineReport>,
    /// What the kernel printed.
    pub output: String,
    /// The first [`limits::SCHEDULE`](crate::limits::SCHEDULE) blocks, in the order they started.
    pub schedule: Vec<Placement>,
    /// Threads that never touched global or shared memory.
    pub idle_threads: u64,
    /// Empty unless [`Options::footprint`](crate::Options::footprint) asks for it.
    pub footprint: Footprint,
    /// The time that a GPU is predicted to take, if [`Options::predict`](crate::Options::predict)
    /// names one and the launch can run to its end there.
    pub prediction: Option<Prediction>,
}

/// One PTX instruction and its counters.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct InstructionReport {
    /// The line of the PTX, from 1.
    pub ptx_line: u32,
    /// The instruction as written, with single spaces.
    pub text: String,
    /// The source line that it came from.
    pub source: Option<SourceLine>,
    /// Its share of the totals.
    pub counters: Counters,
}

/// One source line and its counters.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LineReport {
    /// The line.
    pub source: SourceLine,
    /// The sum over its instructions.
    pub counters: Counters,
}

/// Where and when a block ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placement {
    /// The block's index in x, y and z.
    pub block: [u32; 3],
    /// The multiprocessor that ran it, from 0.
    pub multiprocessor: u32,
    /// Warp instructions that the launch had executed when the block started.
    pub started: u64,
    /// The same count when it finished, or when the launch ended.
    pub finished: u64,
}

/// Work done by an instruction, a source line or a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Instructions executed, counted once a warp.
    pub warp_instructions: u64,
    /// Lanes that executed them, leaving out those diverged or predicated off.
    pub active_lanes: u64,
    /// Floating-point operations. A fused multiply-add is two.
    pub flops: u64,
    /// Loads from global memory, with the source side of `cp.async`.
    pub global_load: Traffic,
    /// Stores to global memory.
    pub global_store: Traffic,
    /// Atomics and reductions on global memory.
    pub global_atomic: Traffic,
    /// Loads from shared memory.
    pub shared_load: Traffic,
    /// Stores to shared memory.
    pub shared_store: Traffic,
    /// Atomics and reductions on shared memory.
    pub shared_atomic: Traffic,
    /// The destination side of `cp.async`. Nsight Compute too keeps it apart from stores.
    pub shared_copy: Traffic,
    /// Global memory read by `cp.async.bulk`. Nsight Compute too keeps it apart from loads.
    pub bulk_load: Traffic,
    /// Global memory written by `cp.async.bulk`.
    pub bulk_store: Traffic,
}

/// Memory traffic of one kind. Requests, sectors and bank conflicts are as in Nsight Compute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Warp instructions with at least one active lane. Each bulk copy is one.
    pub requests: u64,
    /// Lanes that took part.
    pub active_lanes: u64,
    /// Bytes that those lanes asked for, repeats included.
    pub bytes: u64,
    /// Global memory: 32-byte sectors touched, summed over requests.
    pub sectors: u64,
    /// Global memory: the sectors needed if each request's distinct bytes lay side by side.
    pub fewest_sectors: u64,
    /// Shared memory: extra passes made because lanes wanted different words of one bank.
    pub bank_conflicts: u64,
}

impl AddAssign for Traffic {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.active_lanes += other.active_lanes;
        self.bytes += other.bytes;
        self.sectors += other.sectors;
        self.fewest_sectors += other.fewest_sectors;
        self.bank_conflicts += other.bank_conflicts;
    }
}

impl AddAssign for Counters {
    fn add_assign(&mut self, other: Self) {
        self.warp_instructions += other.warp_instructions;
        self.active_lanes += other.active_lanes;
        self.flops += other.flops;
        self.global_load += other.global_load;
        self.global_store += other.global_store;
        self.global_atomic += other.global_atomic;
        self.shared_load += other.shared_load;
        self.shared_store += other.shared_store;
        self.shared_atomic += other.shared_atomic;
        self.shared_copy += other.shared_copy;
        self.bulk_load += other.bulk_load;
        self.bulk_store += other.bulk_store;
    }
}

/// A bug in the kernel or, among the warnings, a risk. It displays as its [`message`](Self::message).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// What went wrong.
    pub kind: FindingKind,
    /// The whole story in one line: kernel, block, thread, address, source line and cause.
    pub message: String,
    /// The kernel's name.
    pub kernel: String,
    /// The block's index in x, y and z.
    pub block: [u32; 3],
    /// The thread's index within the block.
    pub thread: [u32; 3],
    /// The address, where one is involved. A shared or local one is an offset in its space.
    pub address: Option<u64>,
    /// The same, unless it is shared or local.
    pub global_address: Option<u64>,
    /// The line of the PTX, from 1.
    pub ptx_line: u32,
    /// The source line, if the PTX has line info.
    pub source: Option<SourceLine>,
    /// How often this instruction showed this kind of bug. The other fields describe the first.
    pub occurrences: u64,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// The kinds of bug. Each displays as its [`name`](Self::name).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// An access outside every buffer, or outside the block's shared or the thread's local memory.
    OutOfBounds,
    /// An address that is not a multiple of the access's size.
    Misaligned,
    /// A use of an undefined value: from memory that nothing has written, from an asynchronous
    /// operation before its wait, or from a lane that takes no part in a shuffle.
    Uninitialised,
    /// Two threads touch the same byte, at least one writes, and nothing orders them.
    Race,
    /// Threads that must meet at one barrier do not.
    BarrierDivergence,
    /// Every thread that is left waits for something that cannot happen.
    Deadlock,
    /// The kernel trapped, as a Rust panic does.
    Trap,
    /// A block passed [`Options::step_limit`](crate::Options::step_limit).
    StepLimit,
    /// An access takes a buffer's elements for another type than
    /// [was declared](crate::Machine::declare).
    WrongType,
    /// The kernel printed more than [`limits::OUTPUT_BYTES`](crate::limits::OUTPUT_BYTES).
    LostOutput,
}

impl FindingKind {
    /// The name used in JSON, such as `out-of-bounds`.
    pub fn name(self) -> &'static str {
        match self {
            Self::OutOfBounds => "out-of-bounds",
            Self::Misaligned => "misaligned",
            Self::Uninitialised => "uninitialised",
            Self::Race => "race",
            Self::BarrierDivergence => "barrier-divergence",
            Self::Deadlock => "deadlock",
            Self::Trap => "trap",
            Self::StepLimit => "step-limit",
            Self::WrongType => "wrong-type",
            Self::LostOutput => "lost-output",
        }
    }
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
