//! Which earlier accesses a thread is ordered after.
//!
//! Block and warp barriers, the common cases, each just raise one time. Everything else passes a
//! [`Clock`]. Where this is inexact it errs towards order: it may miss a race, but does not invent
//! one.

use super::{Clock, Stamp};
use crate::lanes::{Lanes, Row, each, has};

/// What some threads have learnt of others' accesses. Barriers hand all of it on.
#[derive(Clone, Default)]
pub(crate) struct Knowledge {
    /// Ordered before them by PTX's rules.
    pub firm: Clock,
    /// Released by other blocks to an atomic or volatile read that named no order. CUDA C often
    /// leaves out the fence that would make it firm.
    pub assumed: Clock,
    /// Released to a relaxed read, from this block and from others. Only a fence makes it count.
    pub observed: [Clock; 2],
    /// Behind a fence of each scope, so that any strong write releases it.
    pub fenced: [Clock; 3],
    /// Known to have run, through a barrier that orders no memory.
    pub reached: Clock,
    /// `griddepcontrol.wait` has returned.
    pub follows_previous_launch: bool,
}

impl Knowledge {
    #[inline(always)]
    pub fn join(&mut self, other: &Self) {
        self.follows_previous_launch |= other.follows_previous_launch;
        let clocks = [&other.firm, &other.assumed, &other.reached].map(Clock::is_empty);
        if clocks != [true; 3]
            || !other.observed.iter().all(Clock::is_empty)
            || !other.fenced.iter().all(Clock::is_empty)
        {
            self.join_clocks(other);
        }
    }

    fn join_clocks(&mut self, other: &Self) {
        let ours = [&mut self.firm, &mut self.assumed, &mut self.reached];
        let ours = ours.into_iter().chain(&mut self.observed).chain(&mut self.fenced);
        let theirs = [&other.firm, &other.assumed, &other.reached];
        let theirs = theirs.into_iter().chain(&other.observed).chain(&other.fenced);
        ours.zip(theirs).for_each(|(ours, theirs)| _ = ours.join(theirs));
    }
}

/// What every thread of a block is ordered after.
#[derive(Clone, Default)]
pub(crate) struct BlockOrder {
    /// The time of the last barrier of the whole block.
    pub synced: u32,
    pub knowledge: Knowledge,
}

/// What the lanes of a warp are ordered after. What one lane acquires counts for all.
#[derive(Clone, Default)]
pub(crate) struct WarpOrder {
    /// The time of the last barrier of the whole warp.
    synced: u32,
    /// The time of its last shuffle or vote. On paper those order no memory, but a read has its
    /// value by then, and cooperative groups count on that.
    pub exchanged: u32,
    /// After barriers of part of the warp: for each lane, the time it knows of each other lane.
    partly_synced: Option<Box<[Row; 32]>>,
    pub knowledge: Knowledge,
}

impl WarpOrder {
    pub fn synchronise(&mut self, lanes: Lanes, live: Lanes, now: u32) {
        if lanes == live {
            self.synced = now;
        } else {
            let times = self.lane_times(lanes, now);
            let table = self.partly_synced.get_or_insert_default();
            each(lanes).for_each(|lane| table[lane] = times);
        }
    }

    /// The time of each lane that `lanes` know between them.
    fn lane_times(&self, lanes: Lanes, now: u32) -> Row {
        std::array::from_fn(|other| match &self.partly_synced {
            _ if has(lanes, other) => now,
            Some(table) => each(lanes).map(|lane| table[lane][other]).fold(self.synced, u32::max),
            None => self.synced,
        })
    }
}

/// One warp's view of the order.
#[derive(Clone, Copy)]
pub(crate) struct Viewpoint<'a> {
    pub block: u32,
    pub warp: u32,
    /// Threads in a block, rounded up to whole warps. Agents from here on are asynchronous.
    pub threads: u32,
    pub block_order: &'a BlockOrder,
    pub warp_order: &'a WarpOrder,
}

impl Viewpoint<'_> {
    /// Whether `stamp` happens before what `lane` does now.
    #[inline(always)]
    pub fn precedes(&self, stamp: Stamp, lane: usize) -> bool {
        if stamp.time == 0 {
            return true;
        }
        if stamp.block() == self.block && stamp.agent() < self.threads {
            if stamp.time < self.block_order.synced {
                return true;
            }
            if stamp.agent() / 32 == self.warp {
                let other = stamp.agent() as usize % 32;
                let table = self.warp_order.partly_synced.as_ref();
                if stamp.time < self.warp_order.synced
                    || !stamp.writes() && stamp.time < self.warp_order.exchanged
                    || other == lane && stamp.time != Stamp::PENDING
                    || table.is_some_and(|table| stamp.time < table[lane][other])
                {
                    return true;
                }
            }
        }
        let [ours, blocks] = self.knowledge();
        ours.firm.covers(stamp, self.threads) || blocks.firm.covers(stamp, self.threads)
    }

    /// Whether `stamp` would precede what the warp does now if it had a fence after its reads.
    pub fn assumes(&self, stamp: Stamp) -> bool {
        self.knowledge().iter().any(|known| known.assumed.covers(stamp, self.threads))
    }

    #[inline(always)]
    pub fn knowledge(&self) -> [&Knowledge; 2] {
        [&self.warp_order.knowledge, &self.block_order.knowledge]
    }

    /// All that `lanes` have done, or are firmly ordered after, before `now`.
    pub fn past(&self, lanes: Lanes, now: u32) -> Clock {
        let mut past =
            Clock::of_warp(self.block, self.warp, self.warp_order.lane_times(lanes, now));
        past.join(&Clock::of_block(self.block, self.block_order.synced));
        self.knowledge().iter().for_each(|known| _ = past.join(&known.firm));
        past
    }
}
