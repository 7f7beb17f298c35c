//! Barriers in shared memory, which count arrivals and bytes and are polled by phase.

use super::Step;
use super::gates::{Location, Mbarrier};
use super::request::{Actor, Request, Target};
use super::turn::Turn;
use crate::FindingKind;
use crate::lanes::{Lanes, each, first, groups};
use crate::memory::address::SHARED_OFFSET_MASK;
use crate::program::{self, MbarrierAction, Strength, Value};
use crate::race::{Clock, Effect};

impl Turn<'_, '_> {
    /// Returns whether a test failed, which makes it a poll.
    pub fn mbarrier(&mut self, op: &program::Mbarrier, lanes: Lanes) -> Step<bool> {
        match op.action {
            MbarrierAction::Test { result, .. } if self.is_loose() => {
                self.warp.registers.set_predicate(result, lanes, lanes);
                return Ok(false);
            }
            MbarrierAction::Arrive { .. } if self.is_loose() => return Ok(false),
            _ => {}
        }
        let all = self.request(&op.address, lanes, 8);
        let mut has_failed = false;
        self.warp.idle &= !lanes;
        for (address, lanes) in groups(lanes, |lane| all.address(lane)) {
            if let MbarrierAction::Init(count) = op.action {
                self.initialise(&Request { lanes, ..all.clone() }, count)?;
                continue;
            }
            let location = self.find_mbarrier(address, first(lanes))?;
            has_failed |= self.act(op, location, address, lanes);
        }
        Ok(has_failed)
    }

    fn shared_location(&mut self, address: u64, lane: usize) -> Step<Location> {
        match self.target(address) {
            Some((Target::Shared(rank), _)) => Ok((rank, address as u32 & SHARED_OFFSET_MASK)),
            _ => self.fail(FindingKind::OutOfBounds, lane, || {
                format!("the mbarrier at {address:#x} is not in shared memory")
            }),
        }
    }

    fn initialise(&mut self, request: &Request, count: Value) -> Step {
        let lane = first(request.lanes);
        // With the count as its value, it races only with one that differs.
        let words = [*self.warp.registers.row(count.low), [0; 32], [0; 32], [0; 32]];
        self.write(request, Actor::lanes(Effect::WRITE), &words)?;
        let (rank, offset) = self.shared_location(request.address(lane), lane)?;
        let expected = self.warp.registers.row(count.low)[lane].into();
        let mbarriers = &mut self.cluster.blocks[rank].mbarriers;
        let agent = mbarriers
            .get(&offset)
            .map_or(self.run.geometry.mbarrier_agent(mbarriers.len()), |old| old.agent);
        mbarriers
            .insert(offset, Mbarrier { agent, expected, pending: expected, ..Mbarrier::default() });
        Ok(())
    }

    /// Checks that `lane` is ordered after the initialisation of an mbarrier.
    pub fn find_mbarrier(&mut self, address: u64, lane: usize) -> Step<Location> {
        let request = Request::of_addresses(1 << lane, 8, |_| address);
        self.read_words(
            &request,
            Actor::lanes(Effect { strength: Strength::Device, ..Effect::READ }),
        )?;
        let (rank, offset) = self.shared_location(address, lane)?;
        if !self.cluster.blocks[rank].mbarriers.contains_key(&offset) {
            self.report_at(FindingKind::Uninitialised, lane, address, |at| {
                format!("no mbarrier has been initialised at {at}")
            });
            return Err(super::Stop::Finding);
        }
        Ok((rank, offset))
    }

    pub fn mbarrier_at(&mut self, (rank, offset): Location) -> &mut Mbarrier {
        self.cluster.blocks[rank].mbarriers.entry(offset).or_default()
    }

    fn act(
        &mut self,
        op: &program::Mbarrier,
        location: Location,
        address: u64,
        lanes: Lanes,
    ) -> bool {
        let operand = |turn: &Self, value: Value, lane: usize| {
            i64::from(turn.warp.registers.row(value.low)[lane])
        };
        match op.action {
            MbarrierAction::Init(_) | MbarrierAction::Invalidate => {}
            MbarrierAction::Expect(bytes) => {
                each(lanes).for_each(|lane| self.update(location, 0, operand(self, bytes, lane)))
            }
            MbarrierAction::Complete(bytes) => {
                each(lanes).for_each(|lane| self.update(location, 0, -operand(self, bytes, lane)))
            }
            MbarrierAction::Arrive { count, expected_bytes, drops, state } => {
                self.release_to(location, lanes, op.is_relaxed);
                for lane in each(lanes) {
                    let (count, bytes) =
                        (operand(self, count, lane), operand(self, expected_bytes, lane));
                    let mbarrier = self.mbarrier_at(location);
                    let (phase, pending) = (mbarrier.phase, mbarrier.pending);
                    mbarrier.expected -= if drops { count } else { 0 };
                    if count > pending {
                        self.report_at(FindingKind::BarrierDivergence, lane, address, |at| {
                            format!(
                                "it arrives at the mbarrier at {at}, whose \
                                 phase expects no more arrivals"
                            )
                        });
                    }
                    self.update(location, count.min(pending), bytes);
                    self.warp.registers.set_lane(state, lane, phase);
                }
            }
            MbarrierAction::AfterCopies { counts } => {
                self.finish_copies(lanes);
                self.release_to(location, lanes, op.is_relaxed);
                each(lanes).for_each(|_| self.update(location, counts.into(), 0));
            }
            MbarrierAction::Test { phase, is_parity, result } => {
                let (registers, mbarrier) = (
                    &mut self.warp.registers,
                    &self.cluster.blocks[location.0].mbarriers[&location.1],
                );
                let significant = if is_parity { 1 } else { u64::MAX };
                let is_over = |&lane: &usize| {
                    (registers.get(phase, lane) ^ mbarrier.phase) & significant != 0
                };
                let passed = each(lanes).filter(is_over).fold(0, |all, lane| all | 1 << lane);
                registers.set_predicate(result, lanes, passed);
                let known = &mut self.warp.order.knowledge;
                if passed != 0 && op.is_relaxed {
                    known.observed[0].join(&mbarrier.released.firm);
                } else if passed != 0 {
                    known.join(&mbarrier.released);
                }
                self.warp.spin.mbarrier = (passed != lanes).then_some(location);
                return passed != lanes;
            }
        }
        false
    }

    fn release_to(&mut self, (rank, offset): Location, lanes: Lanes, is_relaxed: bool) {
        self.release(lanes, is_relaxed, |cluster| {
            &mut cluster.blocks[rank].mbarriers.entry(offset).or_default().gathering
        });
    }

    /// A bulk copy has delivered `bytes`. Whoever sees this phase complete may read them.
    pub fn complete_bytes(&mut self, location: Location, bytes: u64) {
        let (now, block) = (self.run.tick(), self.cluster.blocks[location.0].number);
        let mbarrier = self.mbarrier_at(location);
        mbarrier.gathering.firm.join(&Clock::of_agent(block, mbarrier.agent, now));
        self.update(location, 0, -(bytes as i64));
    }

    fn update(&mut self, location: Location, arrivals: i64, bytes: i64) {
        self.run.changes += 1;
        let mbarrier = self.mbarrier_at(location);
        mbarrier.pending -= arrivals;
        mbarrier.pending_bytes = mbarrier.pending_bytes.wrapping_add(bytes);
        if mbarrier.pending == 0 && mbarrier.pending_bytes == 0 {
            (mbarrier.phase, mbarrier.pending) = (mbarrier.phase + 1, mbarrier.expected);
            mbarrier.released.clone_from(&mbarrier.gathering);
        }
    }
}
