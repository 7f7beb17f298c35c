//! The one way to memory. Every access of every instruction is checked here.

use std::ops::Range;

use super::block::SharedMemory;
use super::moves::{gather, scatter};
use super::ordering::viewpoint;
use super::races::repeats;
use super::request::{Actor, LOCAL_HIGH, Request, SHARED_HIGH, Target, Words};
use super::turn::Turn;
use super::{Step, Stop};
use crate::FindingKind;
use crate::lanes::{Lanes, Row, each, first, is_run, lanes_where, row, vectorised};
use crate::memory::address::{self, SHARED_OFFSET_BITS, SHARED_OFFSET_MASK};
use crate::memory::{Aliases, Memory, Tracking, Use};
use crate::program::{Address, Strength, Window};
use crate::race::{Effect, Listed, Shadow, Stamp};

impl Turn<'_, '_> {
    #[inline(always)]
    pub fn request(&self, address: &Address, lanes: Lanes, width: u32) -> Request {
        let mut request = self.unresolved_request(address, lanes, width);
        self.resolve_aliases(&mut request);
        request
    }

    /// Loads and stores resolve this in place, since returning it afterwards would copy it.
    #[inline(always)]
    pub fn unresolved_request(&self, address: &Address, lanes: Lanes, width: u32) -> Request {
        let registers = &self.warp.registers;
        let (base_low, base_high) =
            (registers.row(address.base.low), registers.row(address.base.high));
        let (offset_low, offset_high) = (address.offset as u32, (address.offset >> 32) as u32);
        let low = row(|l| base_low[l].wrapping_add(offset_low));
        // Masks, not a branch: rows that meet after a branch are taken apart lane by lane.
        let (kept, window) = match address.window {
            Window::Shared => (0, SHARED_HIGH),
            Window::Local => (0, LOCAL_HIGH),
            Window::Generic | Window::Global => (u32::MAX, 0),
        };
        let carry = |l: usize| u32::from(low[l] < offset_low);
        let high =
            row(|l| base_high[l].wrapping_add(offset_high).wrapping_add(carry(l)) & kept | window);
        Request { low, high, lanes, width }
    }

    /// Turns addresses of shared host memory into those of the buffers that stand for it.
    #[inline(always)]
    pub fn resolve_aliases(&self, request: &mut Request) {
        let aliases = &self.run.global.aliases;
        if aliases.are_absent() {
            return;
        }
        let (mut range, mut distance) = (0..0, 0);
        for lane in each(request.lanes & lanes_where(|lane| Aliases::may_hold(request.high[lane])))
        {
            let address = request.address(lane);
            if !range.contains(&address) {
                (range, distance) = aliases.around(address);
            }
            let address = address.wrapping_add(distance);
            (request.low[lane], request.high[lane]) = (address as u32, (address >> 32) as u32);
        }
    }

    /// The memory that an address points into, and the low halves that are in bounds there.
    #[inline(always)]
    pub fn target(&self, address: u64) -> Option<(Target, Range<u64>)> {
        let low = address as u32;
        match (address >> 32) as u32 {
            SHARED_HIGH => {
                let rank = (low >> SHARED_OFFSET_BITS)
                    .checked_sub(1)
                    .map_or(self.warp.rank, |rank| rank as usize);
                let (_, bytes) = self.run.shared_variable(low & SHARED_OFFSET_MASK);
                let block = u64::from(low & !SHARED_OFFSET_MASK);
                let bounds = block + u64::from(bytes.start)..block + u64::from(bytes.end);
                (rank < self.cluster.blocks.len()).then_some((Target::Shared(rank), bounds))
            }
            LOCAL_HIGH => Some((Target::Local, 0..self.frame_end().into())),
            _ => {
                let index = self.run.global.nearest(address)?;
                let buffer = &self.run.global.buffers[index];
                (buffer.base >> 32 == address >> 32)
                    .then_some((Target::Global(index), 0..buffer.size()))
            }
        }
    }

    /// The lanes of a request that are aligned. The others are reported.
    #[inline(always)]
    pub fn aligned(&mut self, request: &Request, actor: Actor) -> Lanes {
        let misaligned = request.lanes & lanes_where(|l| request.low[l] & (request.width - 1) != 0);
        if misaligned != 0 {
            self.report_access(FindingKind::Misaligned, request, misaligned, actor);
        }
        request.lanes & !misaligned
    }

    /// Checks a request, and calls `transfer` with each memory that it touches, the offsets there
    /// and the lanes concerned. Returns the lanes that were carried out; faulty ones are skipped.
    /// `stored` is what a store will write.
    #[inline(always)]
    pub fn access(
        &mut self,
        request: &Request,
        actor: Actor,
        stored: Option<&Words>,
        mut transfer: impl FnMut(&mut [u8], &Row, Lanes),
    ) -> Step<Lanes> {
        // Not by what is tracked, since that must not change the course of a run.
        self.run.work += 3 + u64::from(request.lanes.count_ones() / 2);
        let aligned = self.aligned(request, actor);
        let (mut remaining, mut done) = (aligned, 0);
        if self.run.sample.is_some() && aligned & request.imagined_lanes() != 0 {
            done = self.access_imagined(
                request,
                actor,
                aligned & request.imagined_lanes(),
                &mut transfer,
            );
            remaining &= !done;
        }
        while remaining != 0 {
            let leader = first(remaining);
            let Some((target, lanes)) = self.in_bounds_with(request, leader, actor.effect) else {
                remaining &= !(1 << leader);
                continue;
            };
            let lanes = lanes & remaining;
            let kept =
                if matches!(target, Target::Shared(_)) { SHARED_OFFSET_MASK } else { u32::MAX };
            let mut offsets = row(|l| request.low[l] & kept);
            match target {
                Target::Local => each(lanes)
                    .for_each(|l| offsets[l] = address::interleaved(offsets[l], actor.lane(l))),
                _ if self.run.sample.is_some() => {
                    self.prepare(target, &offsets, lanes, actor.effect.writes)
                }
                _ => self.check(target, request, &offsets, lanes, actor, stored)?,
            }
            if self.run.trace.is_some() {
                self.trace_access(target, request, &offsets, lanes, actor);
            }
            let bytes = match target {
                Target::Global(index) => &mut self.run.global.buffers[index].memory.bytes[..],
                Target::Shared(rank) => &mut self.cluster.shared[rank].memory.bytes,
                Target::Local => &mut self.warp.local,
            };
            transfer(bytes, &offsets, lanes);
            if actor.effect.writes
                && let (Some(watcher), Target::Global(_)) = (self.run.options.watcher, target)
            {
                watcher(address::base_of(request.address(leader)), bytes);
            }
            (remaining, done) = (remaining & !lanes, done | lanes);
        }
        if done != aligned {
            self.report_access(FindingKind::OutOfBounds, request, aligned & !done, actor);
            // A loop that runs off a buffer seldom stops, so it meets the limit sooner.
            self.charge(256);
        }
        Ok(done)
    }

    /// The lanes of a request that are aligned and in bounds. Nothing is reported.
    pub fn sound_lanes(&self, request: &Request) -> Lanes {
        let aligned = lanes_where(|l| request.low[l] & (request.width - 1) == 0);
        let (mut remaining, mut sound) = (request.lanes, 0);
        while remaining != 0 {
            let leader = first(remaining);
            sound |= self.in_bounds_with(request, leader, Effect::READ).map_or(0, |it| it.1);
            remaining &= !(sound | 1 << leader);
        }
        sound & aligned
    }

    /// If `leader` is in bounds, its memory and all the lanes that are in the same bounds.
    #[inline(always)]
    fn in_bounds_with(
        &self,
        request: &Request,
        leader: usize,
        effect: Effect,
    ) -> Option<(Target, Lanes)> {
        let (target, bounds) = self.target(request.address(leader))?;
        let slack = (bounds.end - bounds.start).checked_sub(request.width.into())? as u32;
        let (high, start) = (request.high[leader], bounds.start as u32);
        let lanes = lanes_where(|l| {
            (request.high[l] == high) & (request.low[l].wrapping_sub(start) <= slack)
        });
        let is_read_only =
            matches!(target, Target::Global(at) if self.run.global.buffers[at].is_constant);
        (lanes >> leader & 1 == 1 && !(effect.writes && is_read_only)).then_some((target, lanes))
    }

    /// Looks for races and uninitialised reads, and records the access for later ones.
    #[inline(always)]
    fn check(
        &mut self,
        target: Target,
        request: &Request,
        offsets: &Row,
        lanes: Lanes,
        actor: Actor,
        stored: Option<&Words>,
    ) -> Step {
        // What the heap lacks is a matter for `unset`.
        let is_heap = matches!(target, Target::Global(at) if self.run.global.buffers[at].is_heap);
        // The stamp of lane 0, where each lane acts for itself and at once.
        let stamp = (actor.issuer.is_none() && !actor.is_pending).then(|| self.stamp(actor, 0));
        let (width, mut recorded) = (request.width, lanes);
        let (memory, shadow): (&mut Memory, Option<&mut Shadow>) = match target {
            Target::Local => return Ok(()),
            Target::Shared(rank) => {
                if rank != self.warp.rank {
                    self.visit_peer(rank, offsets[first(lanes)], first(lanes), actor);
                }
                self.check_proxies(rank, request, offsets, lanes, actor);
                let barrier = self.cluster.blocks[rank].order.synced;
                let is_simple = self.cluster.blocks.len() == 1 && !self.run.program.needs_shadow;
                let SharedMemory { memory, shadow, epoch, .. } = &mut self.cluster.shared[rank];
                let is_listed = match stamp {
                    Some(stamp) if is_simple => epoch.take(
                        barrier,
                        Listed { offsets: *offsets, lanes, width, stamp },
                        shadow,
                    ),
                    _ => false,
                };
                (memory, Some(shadow).filter(|_| !is_listed))
            }
            Target::Global(index) => {
                let writes = actor.effect.writes;
                if self.run.geometry.overlaps_previous {
                    let piece = first(lanes);
                    self.check_overlap(index, request.address(piece), actor.lane(piece), writes);
                }
                if let Some(element) = self.run.global.buffers[index].element {
                    self.check_type(element, request, lanes, actor);
                }
                let buffer = &mut self.run.global.buffers[index];
                if let (Some(host), Use::Nothing) = (buffer.host, buffer.current_use) {
                    self.run
                        .options
                        .host_memory
                        .inspect(|fill| fill(host, &mut buffer.memory.bytes));
                }
                if self.run.keeps_footprint && buffer.base != address::PARAMETERS {
                    let is_strong = actor.effect.strength != Strength::Plain;
                    let kinds = buffer.touched.get_or_insert_default();
                    let touched = &mut kinds[2 * usize::from(is_strong) + usize::from(writes)];
                    touched.mark(buffer.memory.bytes.len(), offsets, lanes, request.width);
                }
                buffer.current_use =
                    if writes { Use::Written } else { buffer.current_use.max(Use::Read) };
                buffer.tracking = match (buffer.tracking, actor.effect.writes) {
                    (Tracking::ReadUnrecorded, true) => return Err(Stop::Retrack(index)),
                    (Tracking::Tracked, _) | (Tracking::Untouched, true) => Tracking::Tracked,
                    _ => Tracking::ReadUnrecorded,
                };
                if writes && !buffer.is_new {
                    buffer.undo.save(&buffer.memory, offsets, lanes);
                }
                if let Some(new) = stored.filter(|_| self.run.program.notes[self.pc].is_library) {
                    recorded &= !repeats(&buffer.memory.bytes, offsets, lanes, width, new);
                }
                let is_done = match stamp {
                    _ if buffer.tracking != Tracking::Tracked => true,
                    Some(stamp) if stamp.is_plain() && is_run(offsets, recorded, width) => {
                        buffer.shadow.take_run(offsets[0], width, stamp)
                    }
                    _ => false,
                };
                (&mut buffer.memory, Some(&mut buffer.shadow).filter(|_| !is_done))
            }
        };

        let unwritten = if actor.effect.reads && !is_heap {
            memory.unwritten_lanes(offsets, lanes, request.width)
        } else {
            0
        };
        let mut holes = if unwritten == 0 {
            [0; 4]
        } else {
            memory.unwritten_words(offsets, unwritten, request.width)
        };
        if actor.effect.writes {
            memory.mark_lanes_written(offsets, lanes, request.width);
        }

        let mut rivals = Vec::new();
        if let Some(shadow) = shadow {
            let view = viewpoint(&self.cluster.blocks, self.warp, self.run.geometry.warps);
            let time = actor.time(self.run.now);
            for piece in each(recorded) {
                let stamp = actor.stamp(view.block, view.warp, piece, self.pc, time);
                let lane = actor.lane(piece);
                shadow.access(
                    offsets[piece],
                    request.width,
                    stamp,
                    #[inline(always)]
                    |earlier| view.precedes(earlier, lane),
                    |rival| note_rival(&mut rivals, piece, rival),
                );
            }
        }

        if !rivals.is_empty() {
            let repeats = |new| repeats(&memory.bytes, offsets, lanes, request.width, new);
            let repeats = stored.map_or(0, repeats);
            self.judge(request, actor, &rivals, repeats);
        }
        if unwritten != 0 {
            self.excuse_padding(target, offsets, width, &mut holes);
        }
        if let unwritten @ 1.. = holes[0] | holes[1] | holes[2] | holes[3] {
            let doubt = self.report_access(FindingKind::Uninitialised, request, unwritten, actor);
            for (word, pieces) in holes.into_iter().enumerate() {
                each(pieces).for_each(|piece| self.doubt_piece(doubt, piece, word..word + 1));
            }
        }
        Ok(())
    }

    /// The stamp that a piece of the current instruction leaves.
    #[inline(always)]
    pub fn stamp(&self, actor: Actor, piece: usize) -> Stamp {
        let block = self.cluster.blocks[self.warp.rank].number;
        actor.stamp(block, self.warp.index, piece, self.pc, actor.time(self.run.now))
    }

    /// A block's memory goes when it exits, so a peer's access must be ordered before that.
    #[cold]
    fn visit_peer(&mut self, rank: usize, offset: u32, piece: usize, actor: Actor) {
        let place = self.place(actor.lane(piece));
        let stamp = self.stamp(actor, piece).at(self.run.now);
        let peer = &mut self.cluster.blocks[rank];
        if peer.live_warps == 0 {
            self.run.report_late_visit(place, offset, peer.index);
        } else {
            peer.visits.insert((stamp.block(), stamp.agent()), (stamp, place, offset));
        }
    }

    /// Reads into `words`, which keep their value in the lanes that fault.
    #[inline(always)]
    pub fn read(&mut self, request: &Request, actor: Actor, words: &mut Words) -> Step<Lanes> {
        self.access(
            request,
            actor,
            None,
            #[inline(always)]
            |bytes, offsets, lanes| match request.width {
                1 => gather::<1>(bytes, offsets, lanes, words),
                2 => gather::<2>(bytes, offsets, lanes, words),
                4 => gather::<4>(bytes, offsets, lanes, words),
                8 => gather::<8>(bytes, offsets, lanes, words),
                _ => gather::<16>(bytes, offsets, lanes, words),
            },
        )
    }

    /// [`Self::read`] for all but plain loads, compiled once.
    pub fn read_words(&mut self, request: &Request, actor: Actor) -> Step<(Words, Lanes)> {
        let mut words = [[0; 32]; 4];
        let done = vectorised(
            #[inline(always)]
            || self.read(request, actor, &mut words),
        )?;
        Ok((words, done))
    }

    pub fn write(&mut self, request: &Request, actor: Actor, words: &Words) -> Step<Lanes> {
        self.run.changes += u64::from(request.high[first(request.lanes)] != LOCAL_HIGH);
        vectorised(
            #[inline(always)]
            || {
                self.access(
                    request,
                    actor,
                    Some(words),
                    #[inline(always)]
                    |bytes, offsets, lanes| match request.width {
                        1 => scatter::<1>(bytes, offsets, lanes, words),
                        2 => scatter::<2>(bytes, offsets, lanes, words),
                        4 => scatter::<4>(bytes, offsets, lanes, words),
                        8 => scatter::<8>(bytes, offsets, lanes, words),
                        _ => scatter::<16>(bytes, offsets, lanes, words),
                    },
                )
            },
        )
    }
}

#[cold]
fn note_rival(rivals: &mut Vec<(usize, Stamp)>, piece: usize, rival: Stamp) {
    if rivals.last() != Some(&(piece, rival)) {
        rivals.push((piece, rival));
    }
}
