//! Race detection by happens-before, so that a race shows whichever order happened to run.
//!
//! A launch has one clock, which ticks at each synchronisation. Each access leaves a [`Stamp`] in
//! [`Shadow`] memory, and a later access asks its [`Viewpoint`] whether that stamp precedes it.

mod clock;
mod epoch;
mod messages;
mod order;
mod shadow;

pub(crate) use clock::Clock;
pub(crate) use epoch::{Epoch, Listed};
pub(crate) use messages::{Cell, Correspondent, Messages};
pub(crate) use order::{BlockOrder, Knowledge, Viewpoint, WarpOrder};
pub(crate) use shadow::Shadow;

use crate::program::Strength;

/// Who made an access, with which instruction, and when. It is 12 bytes because shadow memory
/// holds up to three for each word.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(C, packed(4))]
pub(crate) struct Stamp {
    /// From the top: block (24 bits), agent (11), instruction (21), observes (1), writes (1),
    /// strength (3).
    identity: u64,
    /// 0 for no access.
    pub time: u32,
}

/// What an access does, as far as races go.
#[derive(Clone, Copy)]
pub(crate) struct Effect {
    pub reads: bool,
    pub writes: bool,
    pub strength: Strength,
    /// A strong read whose result the kernel uses.
    pub observes: bool,
}

impl Effect {
    pub const READ: Self =
        Self { reads: true, writes: false, strength: Strength::Plain, observes: false };
    pub const WRITE: Self = Self { reads: false, writes: true, ..Self::READ };
}

const WRITES: u64 = 1 << 3;
const OBSERVES: u64 = 1 << 4;
const PC_SHIFT: u32 = 5;
const AGENT_SHIFT: u32 = 26;
const BLOCK_SHIFT: u32 = 37;

impl Stamp {
    /// The time of an asynchronous access that has not been waited for: it precedes nothing.
    pub const PENDING: u32 = u32::MAX;

    /// An agent is a thread of the block or, past those, a source of asynchronous accesses.
    #[inline(always)]
    pub fn new(block: u32, agent: u32, pc: usize, effect: Effect, time: u32) -> Self {
        let who = u64::from(block) << BLOCK_SHIFT | u64::from(agent) << AGENT_SHIFT;
        let flags = (u64::from(effect.observes) * OBSERVES) | (u64::from(effect.writes) * WRITES);
        Self { identity: who | (pc as u64) << PC_SHIFT | flags | effect.strength as u64, time }
    }

    pub fn at(self, time: u32) -> Self {
        Self { time, ..self }
    }

    /// The same access by a later lane, given that of lane 0.
    #[inline(always)]
    pub fn of_lane(self, lane: usize) -> Self {
        Self { identity: self.identity + ((lane as u64) << AGENT_SHIFT), ..self }
    }

    #[inline(always)]
    pub fn is_plain(self) -> bool {
        self.identity.is_multiple_of(WRITES)
    }

    #[inline(always)]
    pub fn block(self) -> u32 {
        (self.identity >> BLOCK_SHIFT) as u32
    }

    #[inline(always)]
    pub fn agent(self) -> u32 {
        (self.identity >> AGENT_SHIFT) as u32 % (1 << (BLOCK_SHIFT - AGENT_SHIFT))
    }

    pub fn pc(self) -> usize {
        (self.identity as usize % (1 << AGENT_SHIFT)) >> PC_SHIFT
    }

    #[inline(always)]
    pub fn writes(self) -> bool {
        self.identity & WRITES != 0
    }

    #[inline(always)]
    fn observes(self) -> bool {
        self.identity & OBSERVES != 0
    }

    #[inline(always)]
    pub fn strength(self) -> Strength {
        match self.identity % WRITES {
            0 => Strength::Plain,
            1 => Strength::Volatile,
            2 => Strength::Block,
            3 => Strength::Cluster,
            _ => Strength::Device,
        }
    }

    /// Whether the two could do harm if nothing orders them.
    #[inline(always)]
    pub fn conflicts_with(self, other: Self) -> bool {
        use Strength::{Block, Cluster, Plain, Volatile};
        (self.writes() || other.writes())
            && match (self.strength(), other.strength()) {
                (Plain, _) | (_, Plain) => true,
                (Volatile, Volatile) => self.writes() != other.writes(),
                (Block | Cluster, _) | (_, Block | Cluster) => self.block() != other.block(),
                _ => false,
            }
    }

    /// 0 within a thread, 1 within a warp, 2 within a block, otherwise 3.
    #[inline(always)]
    fn distance(self, other: Self) -> u32 {
        let differs = |shift: u32| u32::from((self.identity ^ other.identity) >> shift != 0);
        differs(AGENT_SHIFT) + differs(AGENT_SHIFT + 5) + differs(BLOCK_SHIFT)
    }
}
