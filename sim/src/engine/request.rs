//! A warp's request to memory, and who makes it.

pub(super) use super::moves::Words;
use crate::lanes::{Lanes, Row, row};
use crate::memory::address;
use crate::race::{Effect, Stamp};

pub(super) const SHARED_HIGH: u32 = (address::SHARED >> 32) as u32;
pub(super) const LOCAL_HIGH: u32 = (address::LOCAL >> 32) as u32;

/// Up to 32 accesses of one width, as the halves of their generic addresses. They belong to the
/// lanes of a warp, or are pieces of something larger that one lane asked for.
#[derive(Clone)]
pub(super) struct Request {
    pub low: Row,
    pub high: Row,
    pub lanes: Lanes,
    pub width: u32,
}

impl Request {
    pub fn of_addresses(lanes: Lanes, width: u32, address: impl Fn(usize) -> u64) -> Self {
        let half = |shift: u32| {
            row(|lane| if lanes >> lane & 1 == 1 { (address(lane) >> shift) as u32 } else { 0 })
        };
        Self { low: half(0), high: half(32), lanes, width }
    }

    #[inline(always)]
    pub fn address(&self, lane: usize) -> u64 {
        u64::from(self.high[lane]) << 32 | u64::from(self.low[lane])
    }
}

/// Who makes a request, and how.
#[derive(Clone, Copy)]
pub(super) struct Actor {
    pub effect: Effect,
    /// The lane that asked for all the pieces. With `None`, each lane acts for itself.
    pub issuer: Option<usize>,
    /// The block and asynchronous agent that the accesses count for, in place of the thread.
    pub agent: Option<(u32, u32)>,
    /// The accesses stay unordered until they are settled.
    pub is_pending: bool,
}

impl Actor {
    pub const fn lanes(effect: Effect) -> Self {
        Self { effect, issuer: None, agent: None, is_pending: false }
    }

    #[inline(always)]
    pub fn lane(self, piece: usize) -> usize {
        self.issuer.unwrap_or(piece)
    }

    #[inline(always)]
    pub fn time(self, now: u32) -> u32 {
        if self.is_pending { Stamp::PENDING } else { now }
    }

    #[inline(always)]
    pub fn stamp(self, block: u32, warp: u32, piece: usize, pc: usize, time: u32) -> Stamp {
        let (block, agent) = self.agent.unwrap_or((block, 32 * warp + self.lane(piece) as u32));
        Stamp::new(block, agent, pc, self.effect, time)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    /// The buffer at this position.
    Global(usize),
    /// The block of this rank.
    Shared(usize),
    Local,
}
