//! The state of what warps wait at: barriers of every kind.

use super::geometry::Place;
use crate::program::Reduction;
use crate::race::Knowledge;

#[derive(Default)]
pub(super) struct Gate {
    /// Warps that have arrived since it last opened.
    pub arrived: u32,
    /// How often it has opened.
    pub generation: u32,
    pub gathering: Knowledge,
    /// What the warps that it last let through have learnt.
    pub released: Knowledge,
}

impl Gate {
    pub fn open(&mut self) {
        (self.arrived, self.generation) = (0, self.generation.wrapping_add(1));
        self.released = std::mem::take(&mut self.gathering);
    }
}

#[derive(Default)]
pub(super) struct NamedBarrier {
    pub gate: Gate,
    /// The first arrival since it last opened, and the threads it named, if not the whole block.
    pub opener: Option<(Place, Option<u32>)>,
    /// Threads that voted yes and no, so far and when it last opened.
    pub votes: [u32; 2],
    pub last_votes: [u32; 2],
}

#[derive(Clone, Copy)]
pub(super) enum Awaited {
    Barrier(usize, Option<Reduction>),
    Warpgroup(usize),
    Cluster,
}

#[derive(Clone, Copy)]
pub(super) struct Wait {
    pub pc: usize,
    pub awaited: Awaited,
    pub generation: u32,
}

#[derive(Default)]
pub(super) struct Mbarrier {
    /// Stands for the bulk copies that complete on it.
    pub agent: u32,
    pub expected: i64,
    pub pending: i64,
    pub pending_bytes: i64,
    pub phase: u64,
    pub gathering: Knowledge,
    /// What the last phase to complete had gathered.
    pub released: Knowledge,
}

impl Mbarrier {
    pub fn describe(&self) -> String {
        let Self { phase, pending, pending_bytes, .. } = self;
        format!(
            "polls an mbarrier whose phase {phase} lacks {pending} arrivals and \
                 {pending_bytes} bytes"
        )
    }
}

/// A block's rank, and an offset in its shared memory.
pub(super) type Location = (usize, u32);
