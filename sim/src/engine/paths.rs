//! The groups of lanes into which a warp has diverged, and which of them runs next.

use std::collections::BTreeSet;

use super::gates::Location;
use crate::lanes::{Lanes, Row};
use crate::program::Instruction;
use crate::program::flow::Register;

/// A call in progress.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Frame {
    pub call: usize,
    pub function: usize,
    /// Where the callee's frame starts in local memory.
    pub base: u32,
    pub is_recursive: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Ready,
    /// At a collective instruction, waiting for more lanes.
    Gathering,
    /// In a polling loop that cannot end while the launch's count of changes has this value.
    Stuck(u64),
}

#[derive(Clone)]
pub(super) struct Path {
    pub pc: usize,
    pub lanes: Lanes,
    pub state: State,
    pub stack: Vec<Frame>,
    /// The rank of `pc`, or of its latch if the lanes came to it round a loop.
    rank: u32,
}

impl Path {
    /// Moves along an edge of the function from the instruction at `from`.
    #[inline(always)]
    pub fn follow(&mut self, code: &[Instruction], from: usize, to: usize) {
        let loops_back = code[to].rank <= code[from].rank;
        (self.pc, self.rank) = (to, if loops_back { code[to].latch } else { code[to].rank });
    }

    /// Moves to an instruction without crossing an edge.
    pub fn place(&mut self, code: &[Instruction], pc: usize) {
        (self.pc, self.rank) = (pc, code[pc].rank);
    }

    fn priority(&self, code: &[Instruction]) -> impl Iterator<Item = u32> {
        self.stack.iter().map(|frame| code[frame.call].rank).chain([self.rank])
    }

    fn can_join(&self, other: &Self) -> bool {
        !matches!(self.state, State::Stuck(_)) && self.stack == other.stack
    }
}

/// The first path is the one that runs.
#[derive(Default)]
pub(super) struct Paths(pub Vec<Path>);

impl Paths {
    pub fn start(&mut self, pc: usize, lanes: Lanes) {
        self.0.clear();
        self.0.push(Path { pc, lanes, state: State::Ready, stack: Vec::new(), rank: 0 });
    }

    #[inline(always)]
    pub fn current(&mut self) -> &mut Path {
        &mut self.0[0]
    }

    /// Takes `lanes` out of the current path into one of their own, unless they are all of it.
    pub fn split(&mut self, lanes: Lanes) -> &mut Path {
        if lanes == self.0[0].lanes {
            return self.current();
        }
        self.0[0].lanes &= !lanes;
        let path = Path { lanes, ..self.0[0].clone() };
        self.0.push_mut(path)
    }

    /// Makes the earliest ready path current, joined by all that wait at the same place. Returns
    /// the rank at which it will meet other lanes, or `None` if no path is ready.
    #[inline(always)]
    pub fn select(&mut self, code: &[Instruction], changes: u64) -> Option<u32> {
        match &mut self.0[..] {
            [only] if only.state == State::Ready => {
                only.place(code, only.pc);
                Some(u32::MAX)
            }
            _ => self.select_among_many(code, changes),
        }
    }

    fn select_among_many(&mut self, code: &[Instruction], changes: u64) -> Option<u32> {
        for path in &mut self.0 {
            if matches!(path.state, State::Stuck(since) if since != changes) {
                path.state = State::Ready;
            }
        }
        loop {
            let ready = (0..self.0.len()).filter(|&at| self.0[at].state == State::Ready);
            let earliest =
                ready.min_by(|&a, &b| self.0[a].priority(code).cmp(self.0[b].priority(code)))?;
            self.0.swap(0, earliest);
            for other in (1..self.0.len()).rev() {
                if self.0[other].rank == self.0[0].rank && self.0[other].can_join(&self.0[0]) {
                    self.0[0].lanes |= self.0.swap_remove(other).lanes;
                }
            }
            let (current, others) = self.0.split_first_mut()?;
            if current.rank == code[current.pc].rank {
                let ahead =
                    others.iter().filter(|path| path.rank > current.rank && path.can_join(current));
                return Some(ahead.map(|path| path.rank).min().unwrap_or(u32::MAX));
            }
            current.place(code, current.pc);
        }
    }
}

/// What [tells](super::spin) whether a loop polls in vain.
#[derive(Default)]
pub(super) struct Spin {
    /// The launch's count of changes at the last poll, and the polls since it moved.
    pub changes: u64,
    pub polls: u64,
    pub watch: Option<Watch>,
    /// The instruction that polled last.
    pub pc: usize,
    /// The mbarrier that it tested, if any.
    pub mbarrier: Option<Location>,
}

#[derive(Default)]
pub(super) struct Watch {
    /// The instructions run since it began.
    pub executed: BTreeSet<usize>,
    /// How many of them `steering` was found from.
    pub known: usize,
    pub steering: Vec<Register>,
    pub snapshot: Option<(usize, Lanes, Row)>,
    /// The poll at which it ends.
    pub end: u64,
}
