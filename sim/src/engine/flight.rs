//! The asynchronous work that a warp has not yet waited for.

use super::request::{Actor, Request};
use crate::lanes::{Lanes, Row, has, row};

pub(super) struct Pending {
    pub request: Request,
    pub actor: Actor,
    pub pc: usize,
    /// The group of each piece.
    pub groups: Row,
}

#[derive(Default)]
pub(super) struct Queue {
    /// How many groups each lane has committed.
    pub committed: Row,
    pub pending: Vec<Pending>,
}

impl Queue {
    /// Far more than a GPU keeps in flight. It bounds a kernel that never waits.
    const MOST: usize = 1 << 14;

    /// Adds the `done` lanes of a request to the open group.
    pub fn push(&mut self, request: Request, done: Lanes, actor: Actor, pc: usize) {
        if self.pending.len() < Self::MOST {
            let groups = row(|piece| self.committed[actor.lane(piece)]);
            self.pending.push(Pending {
                request: Request { lanes: done, ..request },
                actor,
                pc,
                groups,
            });
        }
    }

    pub fn commit(&mut self, lanes: Lanes) {
        self.committed = row(|lane| self.committed[lane].wrapping_add(has(lanes, lane).into()));
    }
}

/// A warp's `wgmma` instructions that have not been waited for. Their sums are computed at once,
/// and the registers marked so that reading one before the wait is a finding.
#[derive(Default)]
pub(super) struct Products {
    pub reads: Queue,
    /// For each row, the group that last wrote it, counted from 1.
    pub groups: Vec<u32>,
    pub latest: u32,
    pub retired: u32,
}

impl Products {
    #[inline(always)]
    pub fn are_in_flight(&self) -> bool {
        self.latest > self.retired
    }
}
