//! Fences, releases and acquisitions: the order that threads make without a barrier.

use super::Run;
use super::block::{Block, Cluster};
use super::findings::Verdict;
use super::geometry::Place;
use super::request::{Request, SHARED_HIGH};
use super::turn::Turn;
use super::warp::Warp;
use crate::FindingKind;
use crate::lanes::{Lanes, each};
use crate::memory::Use;
use crate::memory::address::{SHARED_OFFSET_BITS, SHARED_OFFSET_MASK};
use crate::program::{Acquisition, Fence, Op, Scope, Strength};
use crate::race::{Cell, Clock, Correspondent, Knowledge, Viewpoint};

/// A warp gives way this often, and only this early in its block, which keeps the cost small.
const MOST_PAUSES: u32 = 32;
const LAST_PAUSING_STEP: u64 = 1 << 20;

#[inline(always)]
pub(super) fn viewpoint<'v>(blocks: &'v [Block], warp: &'v Warp, warps: u32) -> Viewpoint<'v> {
    let block = &blocks[warp.rank];
    Viewpoint {
        block: block.number,
        warp: warp.index,
        threads: 32 * warps,
        block_order: &block.order,
        warp_order: &warp.order,
    }
}

impl Run<'_> {
    /// An overlapping launch that ends without waiting lets later ones overtake earlier ones too.
    pub(super) fn require_wait(&mut self) {
        if self.geometry.overlaps_previous && !self.has_awaited {
            let pc = self.program.functions[self.program.entry].start.unwrap_or_default();
            let place = Place { block: 0, thread: 0, pc };
            self.record(FindingKind::Race, Verdict::Bug, place, None, 1, |_| {
                "it may overlap the launch before, and never runs `griddepcontrol.wait`".to_owned()
            });
        }
    }
}

impl Turn<'_, '_> {
    pub fn viewpoint(&self) -> Viewpoint<'_> {
        viewpoint(&self.cluster.blocks, self.warp, self.run.geometry.warps)
    }

    pub fn synchronise(&mut self, lanes: Lanes) {
        self.warp.order.synchronise(lanes, self.warp.registers.live, self.run.tick());
    }

    /// An arrival at a barrier: adds what `lanes` have done and learnt to what `target` picks. A
    /// relaxed one orders only what is behind a fence.
    pub fn release(
        &mut self,
        lanes: Lanes,
        is_relaxed: bool,
        target: impl Fn(&mut Cluster) -> &mut Knowledge,
    ) {
        let (now, mut knowledge) = (self.run.tick(), std::mem::take(target(self.cluster)));
        let view = self.viewpoint();
        for known in view.knowledge() {
            if is_relaxed {
                known.fenced.iter().for_each(|fenced| _ = knowledge.firm.join(fenced));
                knowledge.follows_previous_launch |= known.follows_previous_launch;
            } else {
                knowledge.join(known);
            }
        }
        if is_relaxed { &mut knowledge.reached } else { &mut knowledge.firm }
            .join(&view.past(lanes, now));
        *target(self.cluster) = knowledge;
    }

    pub fn fence(&mut self, fence: Fence, lanes: Lanes) {
        self.run.work += 16;
        if fence.acquires {
            let mut seen = Clock::default();
            for known in self.viewpoint().knowledge() {
                seen.join(&known.observed[0]);
                if fence.scope != Scope::Block {
                    seen.join(&known.observed[1]);
                    seen.join(&known.assumed);
                }
            }
            self.run.messages.work += self.warp.order.knowledge.firm.join(&seen);
        }
        if fence.releases {
            let now = self.run.tick();
            let past = self.viewpoint().past(lanes, now);
            let fenced = &mut self.warp.order.knowledge.fenced[fence.scope as usize];
            self.run.messages.work += fenced.join(&past);
        }
    }

    /// The location at a generic address, as all blocks name it.
    pub fn cell(&self, address: u64) -> Cell {
        if (address >> 32) as u32 != SHARED_HIGH {
            return Cell(address);
        }
        let rank = (address as u32 >> SHARED_OFFSET_BITS).checked_sub(1);
        let block = self.cluster.blocks[0].number + rank.unwrap_or(self.warp.rank as u32);
        let place =
            u64::from(block) << SHARED_OFFSET_BITS | address & u64::from(SHARED_OFFSET_MASK);
        Cell(1 << 63 | place)
    }

    fn correspondent(&self) -> Correspondent {
        let blocks = &self.cluster.blocks;
        Correspondent { block: blocks[self.warp.rank].number, cluster: blocks[0].number }
    }

    /// The words that a request touches, or its narrower locations.
    fn cells(&self, request: &Request) -> Vec<Cell> {
        let mut starts: Vec<_> = each(request.lanes).map(|lane| request.address(lane)).collect();
        starts.dedup();
        let words =
            |start| (0..request.width).step_by(4).map(move |at| u64::from(at).wrapping_add(start));
        starts.into_iter().flat_map(words).map(|address| self.cell(address)).collect()
    }

    /// A strong read takes in what was released with the value that it saw.
    pub fn acquire(&mut self, request: &Request, acquisition: Acquisition) {
        if self.run.messages.is_empty() {
            return;
        }
        for cell in self.cells(request) {
            let message = self.run.messages.fetch(cell, self.correspondent());
            let Some((released, is_near)) = message else { continue };
            let known = &mut self.warp.order.knowledge;
            let clock = match acquisition {
                Acquisition::Relaxed => &mut known.observed[usize::from(!is_near)],
                // A block has one cache, so only what comes from others can be stale.
                Acquisition::Customary if !is_near => &mut known.assumed,
                _ => &mut known.firm,
            };
            self.run.messages.work += clock.join(&released);
        }
    }

    /// A strong write hands on what is behind a fence, or with `release` all that came before.
    pub fn publish(&mut self, request: &Request, release: Option<Scope>, is_store: bool) {
        if !self.run.program.can_release {
            return;
        }
        let (now, view) = (self.run.tick(), self.viewpoint());
        let mut released = <[Clock; 3]>::default();
        for known in view.knowledge() {
            released.iter_mut().zip(&known.fenced).for_each(|(all, fenced)| _ = all.join(fenced));
            released[Scope::Device as usize].join(&known.assumed);
        }
        if let Some(scope) = release {
            released[scope as usize].join(&view.past(request.lanes, now));
        }
        let has_news = released.iter().any(|clock| !clock.is_empty());
        if !has_news && (!is_store || self.run.messages.is_empty()) {
            return;
        }
        for cell in self.cells(request) {
            if is_store {
                self.run.messages.erase(cell);
            }
            if has_news {
                self.run.messages.post(cell, self.correspondent(), &released, now);
            }
        }
    }

    /// Whether the warp should let all others run before this instruction. A block that ran from
    /// start to end alone would be ordered after every earlier one by any counter that they share,
    /// and that would hide its races.
    #[inline(always)]
    pub fn gives_way(&mut self, op: &Op) -> bool {
        let can_order = match op {
            Op::Store(store) => store.ordering.strength != Strength::Plain,
            _ => matches!(op, Op::Atomic(_) | Op::Fence(_)),
        };
        if !can_order
            || self.warp.attempts >= 2 * MOST_PAUSES
            || self.block().steps > LAST_PAUSING_STEP
        {
            return false;
        }
        self.warp.attempts += 1;
        let is_first_attempt = self.warp.attempts % 2 == 1;
        self.run.has_given_way |= is_first_attempt;
        self.run.is_about_to_poll |= is_first_attempt && op.may_poll();
        is_first_attempt
    }

    pub fn await_previous_launch(&mut self) {
        self.warp.order.knowledge.follows_previous_launch = true;
        self.run.has_awaited = true;
    }

    /// Reports an access to a buffer that an earlier launch may still be using.
    #[cold]
    pub fn check_overlap(&mut self, buffer: usize, address: u64, lane: usize, writes: bool) {
        let rival = match (self.run.global.buffers[buffer].unfinished_use, writes) {
            (Use::Written, _) => "writing",
            (Use::Read, true) => "reading",
            _ => return,
        };
        if self.viewpoint().knowledge().iter().any(|known| known.follows_previous_launch) {
            return;
        }
        let place = self.place(lane);
        self.run.record(FindingKind::Race, Verdict::Bug, place, Some(address), 1, |run| {
            format!(
                "the access at {}, comes before `griddepcontrol.wait`, so an earlier launch may \
                 still be {rival} that buffer",
                run.describe(address)
            )
        });
    }
}
