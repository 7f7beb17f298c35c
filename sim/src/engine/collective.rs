//! Instructions that lanes must execute together: gathering the lanes, then dispatch.

use std::mem::discriminant;

use super::Step;
use super::paths::{Path, State};
use super::turn::Turn;
use crate::FindingKind;
use crate::lanes::{Lanes, each, first};
use crate::program::{Collective, Exchange, Op};

/// Lanes that have come to a collective instruction at one place.
#[derive(Clone, Copy)]
pub(super) struct Party<'p> {
    pub op: &'p Collective,
    pub pc: usize,
    pub lanes: Lanes,
}

impl<'a> Turn<'_, 'a> {
    /// The current path holds exactly `lanes`. It waits here unless they are all that are needed.
    pub fn collective(&mut self, op: &Collective, lanes: Lanes) -> Step {
        let party = Party { op, pc: self.pc, lanes };
        if self.members(party) & !lanes != 0 {
            self.run.tally.retract(self.pc, lanes);
            self.warp.paths.current().state = State::Gathering;
            return Ok(());
        }
        self.warp.paths.current().follow(&self.run.program.code, self.pc, self.pc + 1);
        self.execute_together(&[party])
    }

    /// The live lanes that must take part.
    #[inline(always)]
    fn members(&self, party: Party) -> Lanes {
        let registers = &self.warp.registers;
        match party.op {
            Collective::WarpBarrier(members) | Collective::Exchange(Exchange { members, .. }) => {
                let masks = registers.row(members.low);
                registers.live & each(party.lanes).fold(0, |all, lane| all | masks[lane])
            }
            _ => registers.live,
        }
    }

    fn party(&self, path: &Path) -> Option<Party<'a>> {
        match &self.run.program.code[path.pc].op {
            Op::Collective(op) if path.state == State::Gathering => {
                Some(Party { op, pc: path.pc, lanes: path.lanes })
            }
            _ => None,
        }
    }

    /// With no path ready, the lanes that a gathering waits for have exited, or wait at a like
    /// instruction elsewhere, or will never come. Returns whether any could go on.
    pub fn join_gatherings(&mut self) -> Step<bool> {
        let waiting: Vec<Party> =
            self.warp.paths.0.iter().filter_map(|path| self.party(path)).collect();
        for &leader in &waiting {
            let members = self.members(leader) | leader.lanes;
            let joins = |other: &&Party| {
                other.lanes & members != 0 && discriminant(other.op) == discriminant(leader.op)
            };
            let parties: Vec<Party> = waiting.iter().filter(joins).copied().collect();
            let present = parties.iter().fold(0, |all, party| all | party.lanes);
            if members & !present == 0 {
                for path in self.warp.paths.0.iter_mut().filter(|path| path.lanes & present != 0) {
                    self.run.tally.execute(path.pc, path.lanes);
                    path.state = State::Ready;
                    path.follow(&self.run.program.code, path.pc, path.pc + 1);
                }
                self.pc = parties[0].pc;
                return self.execute_together(&parties).map(|()| true);
            }
        }
        if waiting.len() < 2 || waiting.len() < self.warp.paths.0.len() {
            return Ok(false);
        }
        self.report_split(&waiting);
        Err(super::Stop::Finding)
    }

    fn report_split(&mut self, parties: &[Party]) {
        self.pc = parties[0].pc;
        self.report(FindingKind::BarrierDivergence, first(parties[0].lanes), |run| {
            let (lane, location) = (first(parties[1].lanes), run.location(parties[1].pc));
            format!("it waits here for its whole warp, but lane {lane} waits at {location}")
        });
    }

    fn execute_together(&mut self, parties: &[Party]) -> Step {
        let (op, lanes) = (parties[0].op, parties.iter().fold(0, |all, party| all | party.lanes));
        self.run.work += 24;
        let may_split = match op {
            Collective::WarpBarrier(_) | Collective::Exchange(_) => true,
            Collective::ClusterArrive { .. } | Collective::ClusterWait => true,
            Collective::Barrier(barrier) => !barrier.is_aligned,
            _ => false,
        };
        if parties.len() > 1 && !may_split {
            self.report_split(parties);
        }
        match op {
            Collective::Fragment(transfer) => self.warp.has_stored_fragment |= transfer.is_store,
            Collective::WarpBarrier(_) | Collective::Barrier(_) | Collective::ClusterWait => {
                (self.warp.met_at, self.warp.has_stored_fragment) = (self.run.now, false);
            }
            _ => {}
        }
        match op {
            Collective::WarpBarrier(_) => self.warp_barrier(parties),
            Collective::Exchange(_) => self.exchange(parties),
            Collective::Barrier(barrier) => return self.barrier(barrier, parties[0].lanes),
            Collective::ClusterArrive { is_relaxed } => self.cluster_arrive(*is_relaxed),
            Collective::ClusterWait => self.cluster_wait(),
            _ if lanes != Lanes::MAX => {
                return self.fail(FindingKind::BarrierDivergence, first(lanes), || {
                    format!(
                        "this instruction needs all 32 lanes, but only {} are left",
                        lanes.count_ones()
                    )
                });
            }
            Collective::Matrices(matrices) => return self.matrices(matrices),
            Collective::Transpose(result, source) => self.transpose(*result, *source),
            Collective::Fragment(transfer) => return self.transfer_fragment(transfer),
            Collective::CopyTensorMap(to, from) => return self.copy_tensor_map(to, from),
            Collective::Mma(_) | Collective::Wgmma(_) if self.run.sample.is_some() => {}
            Collective::Mma(mma) => self.mma(mma),
            Collective::Wgmma(wgmma) => return self.wgmma(wgmma),
            Collective::WgmmaFence => {}
            Collective::WgmmaCommit => self.wgmma_commit(),
            Collective::WgmmaWait(allowed) => self.wgmma_wait(*allowed),
        }
        Ok(())
    }
}
