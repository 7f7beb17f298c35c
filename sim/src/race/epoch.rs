//! A block's accesses to shared memory since its last barrier.
//!
//! Between two barriers, most kernels give each word to one thread, or only read it. Nothing can
//! then race, and the barrier orders it all before whatever follows. So accesses are only listed,
//! and reach [`Shadow`] memory only if two threads meet at a word that one of them writes.

use super::{Shadow, Stamp};
use crate::lanes::{Lanes, Row, each, is_run};

/// The most requests that are listed.
const MOST_REQUESTS: usize = 1 << 14;

/// An owner is a thread below these flags, and above them the epoch in which it became one.
const WRITTEN: u32 = 1 << 10;
const SHARED: u32 = 1 << 11;
const EPOCH_SHIFT: u32 = 12;

/// The accesses of a warp's lanes, with the stamp of lane 0.
pub(crate) struct Listed {
    pub offsets: Row,
    pub lanes: Lanes,
    pub width: u32,
    pub stamp: Stamp,
}

#[derive(Default)]
pub(crate) struct Epoch {
    /// The time of the barrier that began it.
    start: Option<u32>,
    number: u32,
    is_abandoned: bool,
    requests: Vec<Listed>,
    /// How many of those `owners` covers. Reads need no owner until something is written.
    claimed: usize,
    /// By word.
    owners: Vec<u32>,
}

impl Epoch {
    /// For a new block with this much shared memory.
    pub fn reset(&mut self, bytes: usize) {
        self.start = None;
        self.owners.resize(bytes.div_ceil(4), 0);
    }

    /// Takes a request, or returns false and leaves `shadow` with all that came before it.
    #[inline(always)]
    pub fn take(&mut self, barrier: u32, request: Listed, shadow: &mut Shadow) -> bool {
        if self.start != Some(barrier) {
            self.begin(barrier);
        }
        if self.is_abandoned {
            return false;
        }
        let mut is_harmless = request.stamp.is_plain() && self.requests.len() < MOST_REQUESTS;
        if request.stamp.writes() || self.claimed > 0 {
            for listed in self.requests[self.claimed..].iter().chain([&request]) {
                is_harmless &= claim(&mut self.owners, self.number << EPOCH_SHIFT, listed);
            }
            self.claimed = self.requests.len() + 1;
        }
        if is_harmless {
            self.requests.push(request);
        } else {
            self.abandon(shadow);
        }
        is_harmless
    }

    fn begin(&mut self, barrier: u32) {
        (self.start, self.is_abandoned, self.claimed) = (Some(barrier), false, 0);
        self.requests.clear();
        self.number += 1;
        if self.number >> (32 - EPOCH_SHIFT) != 0 {
            self.number = 1;
            self.owners.fill(0);
        }
    }

    #[cold]
    fn abandon(&mut self, shadow: &mut Shadow) {
        self.is_abandoned = true;
        let barrier = self.start.unwrap_or_default();
        for Listed { offsets, lanes, width, stamp } in self.requests.drain(..) {
            each(lanes)
                .for_each(|lane| shadow.replay(offsets[lane], width, stamp.of_lane(lane), barrier));
        }
    }
}

/// Enters a request's threads as owners. Returns false if one meets another where either writes.
#[inline(always)]
fn claim(owners: &mut [u32], epoch: u32, Listed { offsets, lanes, width, stamp }: &Listed) -> bool {
    let written = if stamp.writes() { WRITTEN } else { 0 };
    let mut clashes = 0;
    let mut enter = |owner: &mut u32, lane: usize| {
        let own = epoch | (stamp.agent() + lane as u32);
        let old = if *owner < epoch { own } else { *owner };
        let is_own = old & !WRITTEN == own;
        clashes |= if is_own { 0 } else { old & WRITTEN | written };
        *owner = old | written | if is_own { 0 } else { SHARED };
    };
    if *width == 4 && is_run(offsets, *lanes, 4) {
        let words = &mut owners[offsets[0] as usize / 4..][..32];
        words.iter_mut().enumerate().for_each(|(lane, owner)| enter(owner, lane));
    } else {
        for lane in each(*lanes) {
            let words = &mut owners[offsets[lane] as usize / 4..][..width.div_ceil(4) as usize];
            words.iter_mut().for_each(|owner| enter(owner, lane));
        }
    }
    clashes == 0
}
