//! What a prediction returns.

use super::limit::Limit;
use crate::{Registers, SourceLine};

/// How long a launch is likely to take, and why. Nothing here was measured.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// The [name](crate::Gpu::name) of the GPU.
    pub card: &'static str,
    /// Its time among others queued before it, with what fits of its data left in L2.
    pub microseconds: f64,
    /// True if a block was left in a loop with no end in sight, so that the time is only a floor.
    pub is_floor: bool,
    /// What holds it back: that of the first bound.
    pub limit: Limit,
    /// The time that each limit alone would allow, greatest first.
    pub bounds: Vec<Bound>,
    /// How full the multiprocessors can be.
    pub occupancy: Occupancy,
    /// What to try, in sentences.
    pub advice: Vec<String>,
    /// What was sampled, extrapolated and assumed, in sentences.
    pub notes: Vec<String>,
}

/// The time that one part of the GPU needs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Bound {
    /// The part.
    pub limit: Limit,
    /// Its time.
    pub microseconds: f64,
    /// The lines that ask the most of it, greatest first.
    pub culprits: Vec<Culprit>,
}

/// A line's part in a bound.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Culprit {
    /// The source line, if the PTX has line info.
    pub source: Option<SourceLine>,
    /// The line of the PTX, from 1, of its costliest instruction.
    pub ptx_line: u32,
    /// That instruction.
    pub text: String,
    /// From 0 to 1.
    pub share: f64,
}

/// How full a multiprocessor can be.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Occupancy {
    /// Those of each thread.
    pub registers: Registers,
    /// False if they are an estimate, and not from ptxas.
    pub are_registers_known: bool,
    /// Static and dynamic, for each block.
    pub shared_bytes: u32,
    /// The blocks that fit at once.
    pub blocks: u32,
    /// Their warps.
    pub warps: u32,
    /// The warps that a multiprocessor can hold.
    pub most_warps: u32,
    /// What leaves no room for another block: `warps`, `blocks`, `registers` or `shared memory`.
    pub limited_by: &'static str,
}
