//! Loads, stores and atomics.

use super::request::{Actor, Request, SHARED_HIGH, Words};
use super::tally::Kind;
use super::turn::Turn;
use super::warp::Registers;
use super::{Locations, Step};
use crate::lanes::{Lanes, each, has, row};
use crate::memory::address;
use crate::program::{
    Acquisition, Atomic, Ordering, Strength, Transfer, Update, Value, Window, rows,
};
use crate::race::Effect;

impl Registers {
    /// Puts the `index`th element of what was loaded into a register, extended to its width.
    #[inline(always)]
    fn deliver(
        &mut self,
        transfer: &Transfer,
        value: Value,
        words: &Words,
        index: usize,
        lanes: Lanes,
    ) {
        let bytes = transfer.element_bytes as usize;
        let word = &words[index * bytes / 4];
        if bytes == 4 && value.high == rows::SINK {
            self.set_row(value.low, lanes, *word);
        } else if bytes == 8 {
            self.set(value, lanes, *word, words[2 * index + 1]);
        } else {
            let (unused, above) = (32 - 8 * bytes, 32 - 8 * (bytes + index * bytes % 4));
            if transfer.is_signed {
                let low = row(|l| ((word[l] << above) as i32 >> unused) as u32);
                self.set(value, lanes, low, row(|l| (low[l] as i32 >> 31) as u32));
            } else {
                self.set(value, lanes, row(|l| word[l] << above >> unused), [0; 32]);
            }
        }
    }
}

impl Turn<'_, '_> {
    /// Returns whether the load could be a poll.
    #[inline(always)]
    pub fn load(&mut self, transfer: &Transfer, lanes: Lanes) -> Step<bool> {
        if transfer.address.base == Value::ZERO && self.load_parameter(transfer, lanes) {
            return Ok(false);
        }
        let mut request = self.unresolved_request(&transfer.address, lanes, transfer.width());
        self.resolve_aliases(&mut request);
        self.count(&request, Kind::Load);
        let strength = transfer.ordering.strength;
        let is_strong = strength != Strength::Plain;
        let observes = strength > Strength::Volatile;
        let actor = Actor::lanes(Effect { strength, observes, ..Effect::READ });
        if transfer.values.contains(&Value::SINK) {
            self.load_used_elements(transfer, &request, actor)?;
        } else {
            let mut words: Words = [[0; 32]; 4];
            self.read(&request, actor, &mut words)?;
            for (index, &value) in transfer.values.iter().enumerate() {
                self.warp.registers.deliver(transfer, value, &words, index, lanes);
            }
            if self.run.trace.is_some() {
                self.trace_delivery(&transfer.values, transfer.element_bytes, lanes);
            }
        }
        if is_strong {
            self.note_poll(&request);
            self.acquire(&request, transfer.ordering.acquisition);
        }
        Ok(is_strong)
    }

    /// Every warp starts by loading parameters, which need none of the checks. Returns whether this
    /// load is a simple one of those.
    #[inline(always)]
    fn load_parameter(&mut self, transfer: &Transfer, lanes: Lanes) -> bool {
        let (start, bytes) = (
            transfer.address.offset.wrapping_sub(address::PARAMETERS) as usize,
            transfer.element_bytes as usize,
        );
        // They are the first buffer.
        let found = self.run.global.buffers[0].memory.bytes.get(start..start.wrapping_add(bytes));
        let (&[value], Some(found), None) = (&transfer.values[..], found, &self.run.trace) else {
            return false;
        };
        let is_simple =
            (bytes == 8 || bytes == 4 && value.high == rows::SINK) && start & (bytes - 1) == 0;
        if is_simple {
            let bits = little_endian(found);
            self.warp.registers.set(value, lanes, [bits as u32; 32], [(bits >> 32) as u32; 32]);
        }
        is_simple
    }

    /// Compilers widen loads to take in neighbours that they never use. The whole width costs
    /// traffic, but only what is used can be a bug.
    #[cold]
    fn load_used_elements(&mut self, transfer: &Transfer, whole: &Request, actor: Actor) -> Step {
        let (lanes, width) = (self.aligned(whole, actor), transfer.element_bytes);
        for (index, &value) in
            (0..).zip(&transfer.values).filter(|(_, value)| **value != Value::SINK)
        {
            let part = Request::of_addresses(lanes, width, |lane| {
                whole.address(lane) + u64::from(index * width)
            });
            let (words, _) = self.read_words(&part, actor)?;
            self.warp.registers.deliver(transfer, value, &words, 0, whole.lanes);
            self.trace_delivery(&[value], width, whole.lanes);
        }
        Ok(())
    }

    /// What a store writes.
    #[inline(always)]
    pub fn stored_words(&self, transfer: &Transfer) -> Words {
        let mut words: Words = [[0; 32]; 4];
        let (registers, bytes) = (&self.warp.registers, transfer.element_bytes as usize);
        for (index, value) in transfer.values.iter().enumerate() {
            let (word, low) = (index * bytes / 4, registers.row(value.low));
            let (unused, below) = (32 - 8 * bytes.min(4), 8 * (index * bytes % 4));
            words[word] = row(|l| words[word][l] | low[l] << unused >> unused << below);
            if bytes == 8 {
                words[word + 1] = *registers.row(value.high);
            }
        }
        words
    }

    #[inline(always)]
    pub fn store(&mut self, transfer: &Transfer, lanes: Lanes) -> Step {
        let mut request = self.unresolved_request(&transfer.address, lanes, transfer.width());
        self.resolve_aliases(&mut request);
        let words = self.stored_words(transfer);
        self.count(&request, Kind::Store);
        let strength = transfer.ordering.strength;
        self.write(&request, Actor::lanes(Effect { strength, ..Effect::WRITE }), &words)?;
        if strength != Strength::Plain {
            self.publish(&request, transfer.ordering.release, true);
            self.run.signalled |= global_locations(&request);
        }
        if transfer.address.window != Window::Local {
            self.warp.registers.set_row(rows::STORE, lanes, [self.pc as u32 + 1; 32]);
        }
        Ok(())
    }

    /// Returns whether the atomic could be a poll, which it could if it changed nothing.
    pub fn atomic(&mut self, atomic: &Atomic, lanes: Lanes) -> Step<bool> {
        let (count, width) = (atomic.operands.len(), atomic.bytes as usize);
        let request = self.request(&atomic.address, lanes, (count * width) as u32);
        self.count(&request, Kind::Atomic);
        let observes = atomic.results.iter().any(|&result| result != Value::SINK);
        let strength = atomic.ordering.strength;
        let actor = Actor::lanes(Effect { reads: true, writes: true, strength, observes });
        // Each lane's operands, and in the end what it found, element by element.
        let (registers, mut has_changed) = (&self.warp.registers, false);
        let of_lane =
            |lane| atomic.operands.iter().map(move |it| it.map(|it| registers.get(it, lane)));
        let mut values: Vec<[u64; 2]> = each(lanes).flat_map(of_lane).collect();
        let slots = |lane: usize| count * (lanes & ((1 << lane) - 1)).count_ones() as usize;
        let done = self.access(&request, actor, None, |bytes, offsets, lanes| {
            for lane in each(lanes) {
                let cells = bytes[offsets[lane] as usize..].chunks_mut(width);
                for (cell, slot) in cells.zip(&mut values[slots(lane)..][..count]) {
                    let is_global = request.high[lane] != SHARED_HIGH;
                    *slot = update_cell(cell, &atomic.update, *slot, is_global);
                    has_changed |= slot[0] != slot[1];
                }
            }
        })?;
        for lane in each(lanes) {
            for (&result, [found, _]) in atomic.results.iter().zip(&values[slots(lane)..]) {
                self.warp.registers.set_lane(
                    result,
                    lane,
                    if has(done, lane) { *found } else { 0 },
                );
            }
        }
        self.run.changes += u64::from(has_changed);
        if self.run.trace.is_some() {
            self.trace_delivery(&atomic.results, atomic.bytes, lanes);
        }
        self.note_poll(&request);
        let Ordering { acquisition, release, .. } = atomic.ordering;
        let acquires = observes || acquisition == Acquisition::Acquire;
        if acquires {
            self.acquire(&request, acquisition);
        }
        self.publish(&request, release, false);
        // Lanes with one address take turns, so the later see what the earlier released.
        let is_repeat = |lane: usize| {
            each(lanes)
                .take_while(|&it| it < lane)
                .any(|it| request.address(it) == request.address(lane))
        };
        if acquires && !self.run.messages.is_empty() && each(lanes).any(is_repeat) {
            self.acquire(&request, acquisition);
        }
        self.run.signalled |= if has_changed { global_locations(&request) } else { 0 };
        self.run.work += 2 * u64::from(lanes.count_ones());
        Ok(!has_changed)
    }

    fn note_poll(&mut self, request: &Request) {
        self.warp.spin.mbarrier = None;
        self.run.polled |= global_locations(request);
    }
}

/// Returns the old value and the new.
pub(super) fn update_cell(
    cell: &mut [u8],
    update: &Update,
    [a, b]: [u64; 2],
    is_global: bool,
) -> [u64; 2] {
    let old = little_endian(cell);
    let new = update([old, a, b, is_global.into()]);
    cell.iter_mut().zip(new.to_le_bytes()).for_each(|(byte, new)| *byte = new);
    [old, little_endian(cell)]
}

pub(super) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn global_locations(request: &Request) -> Locations {
    let global = each(request.lanes).filter(|&lane| request.high[lane] != SHARED_HIGH);
    global.fold(0, |all, lane| all | 1 << (request.low[lane] / 16 % 127))
}
