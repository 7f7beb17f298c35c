//! `cp.async`, and the groups in which asynchronous accesses wait.
//!
//! The data moves at once, but its stamps stay pending until the wait, so that touching it any
//! earlier is a finding whatever the timing.

use super::Step;
use super::flight::{Pending, Queue};
use super::request::{Actor, Request, Target, Words};
use super::tally::Kind;
use super::turn::Turn;
use super::warp::Warp;
use crate::lanes::{Lanes, Row, each, has, lanes_where, row};
use crate::memory::address::SHARED_OFFSET_MASK;
use crate::program::AsyncCopy;
use crate::race::Effect;

impl Turn<'_, '_> {
    pub fn copy(&mut self, copy: &AsyncCopy, lanes: Lanes) -> Step {
        match *copy {
            AsyncCopy::Small { ref to, ref from, bytes, source_bytes, ignore } => {
                let registers = &self.warp.registers;
                let (sizes, ignored) = (registers.row(source_bytes.low), registers.holds(ignore));
                let sizes = row(|lane| if has(ignored, lane) { 0 } else { sizes[lane].min(bytes) });
                let source =
                    self.request(from, lanes & lanes_where(|lane| sizes[lane] != 0), bytes);
                let words = self.read_up_to(source, &sizes)?;
                let (request, actor) = (
                    self.request(to, lanes, bytes),
                    Actor { is_pending: true, ..Actor::lanes(Effect::WRITE) },
                );
                self.count(&request, Kind::Copy);
                let done = self.write(&request, actor, &words)?;
                self.warp.copies.push(request, done, actor, self.pc);
            }
            AsyncCopy::Commit => self.warp.copies.commit(lanes),
            AsyncCopy::Wait(allowed) => self.retire(|warp| &mut warp.copies, lanes, Some(allowed)),
            AsyncCopy::WaitAll => self.finish_copies(lanes),
            AsyncCopy::Store(ref store, ref barrier) => self.store_async(store, barrier, lanes)?,
            AsyncCopy::Bulk(ref bulk) => each(lanes).try_for_each(|lane| self.bulk(bulk, lane))?,
            AsyncCopy::BulkCommit => {
                self.warp.bulk_reads.commit(lanes);
                self.warp.bulk_writes.commit(lanes);
            }
            AsyncCopy::BulkWait { allowed, reads_only } => {
                self.retire(|warp| &mut warp.bulk_reads, lanes, Some(allowed));
                if !reads_only {
                    self.retire(|warp| &mut warp.bulk_writes, lanes, Some(allowed));
                }
            }
        }
        Ok(())
    }

    /// Reads the first `sizes` bytes of each lane's access. The rest are zeros, and need not exist.
    fn read_up_to(&mut self, mut source: Request, sizes: &Row) -> Step<Words> {
        let actor = Actor::lanes(Effect::READ);
        self.count(&source, Kind::Load);
        let aligned = self.aligned(&source, actor);
        source.lanes = aligned & lanes_where(|lane| sizes[lane] == source.width);
        let (mut words, _) = self.read_words(&source, actor)?;
        let partial = aligned & !source.lanes;
        let width = if each(partial).all(|lane| sizes[lane].is_multiple_of(4)) { 4 } else { 1 };
        for at in (0..if partial == 0 { 0 } else { source.width }).step_by(width as usize) {
            let lanes = partial & lanes_where(|lane| at < sizes[lane]);
            let part =
                Request::of_addresses(lanes, width, |lane| source.address(lane) + u64::from(at));
            let ([part, ..], _) = self.read_words(&part, actor)?;
            each(lanes).for_each(|lane| words[at as usize / 4][lane] |= part[lane] << (at % 4 * 8));
        }
        Ok(words)
    }

    pub fn finish_copies(&mut self, lanes: Lanes) {
        self.retire(|warp| &mut warp.copies, lanes, None);
    }

    /// Settles what `lanes` have pending, but for their `allowed` latest groups and the open one.
    /// With `None` it settles everything.
    pub fn retire(
        &mut self,
        queue: fn(&mut Warp) -> &mut Queue,
        lanes: Lanes,
        allowed: Option<u32>,
    ) {
        let (committed, mut list) =
            (queue(self.warp).committed, std::mem::take(&mut queue(self.warp).pending));
        list.retain_mut(|pending| {
            let is_done = |piece| {
                let lane = pending.actor.lane(piece);
                let age = committed[lane].wrapping_sub(pending.groups[piece]);
                has(lanes, lane) && allowed.is_none_or(|allowed| age > allowed)
            };
            let done = pending.request.lanes & lanes_where(is_done);
            if self.run.sample.is_none() {
                each(done).for_each(|piece| self.settle(pending, piece));
            }
            pending.request.lanes &= !done;
            pending.request.lanes != 0
        });
        queue(self.warp).pending = list;
    }

    fn settle(&mut self, Pending { request, actor, pc, .. }: &Pending, piece: usize) {
        let done = actor.stamp(self.block().number, self.warp.index, piece, *pc, self.run.now);
        let (shadow, offset) = match self.target(request.address(piece)) {
            Some((Target::Shared(rank), _)) => {
                (&mut self.cluster.shared[rank].shadow, request.low[piece] & SHARED_OFFSET_MASK)
            }
            Some((Target::Global(index), _)) => {
                (&mut self.run.global.buffers[index].shadow, request.low[piece])
            }
            _ => return,
        };
        shadow.settle(offset, request.width, done);
    }
}
