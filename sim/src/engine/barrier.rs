//! Barriers that block whole warps: of a block, of a warpgroup and of a cluster.

use super::block::Cluster;
use super::findings::{Verdict, triple};
use super::gates::{Awaited, Gate, NamedBarrier, Wait};
use super::geometry::{Place, coordinates};
use super::turn::Turn;
use super::{Run, Step};
use crate::FindingKind;
use crate::lanes::{Lanes, first};
use crate::program::{Barrier, Reduction};
use crate::race::Clock;

const NAMED_BARRIERS: usize = 16;
const TWO_PLACES: &str = "this works while each warp comes whole, and can hang once a warp splits \
                          or a compiler moves either barrier";
const EARLY_EXIT: &str = "this works since a barrier waits only for the threads that remain, but \
                          CUDA C forbids it, and it fails if they need what this one would have done";

impl Wait {
    #[inline(always)]
    fn gate<'c>(&self, cluster: &'c Cluster, rank: usize) -> &'c Gate {
        match self.awaited {
            Awaited::Barrier(id, _) => &cluster.blocks[rank].barriers[id].gate,
            Awaited::Warpgroup(group) => &cluster.blocks[rank].warpgroups[group],
            Awaited::Cluster => &cluster.barrier,
        }
    }

    pub fn describe(&self, cluster: &Cluster, rank: usize) -> String {
        let name = match self.awaited {
            Awaited::Barrier(id, _) => format!("barrier {id}"),
            Awaited::Warpgroup(_) => "a warpgroup's wait".to_owned(),
            Awaited::Cluster => "the cluster's barrier".to_owned(),
        };
        format!(
            "is at {name}, which {} threads have reached",
            32 * self.gate(cluster, rank).arrived
        )
    }
}

impl Run<'_> {
    /// A thread whose last store was `store` has exited, and the rest of its block is at `barrier`.
    fn report_absence(&mut self, barrier: usize, exit: Place, store: Option<usize>) {
        let bypasses = |&store: &usize| {
            let known = self.pairs.entry((barrier, store));
            *known.or_insert_with(|| self.program.bypasses(barrier, store))
        };
        let store = store.filter(bypasses);
        let verdict = store.map_or(Verdict::Warning(EARLY_EXIT), |_| Verdict::Bug);
        let place = Place { pc: barrier, ..exit };
        self.record(FindingKind::BarrierDivergence, verdict, place, None, 1, |run| {
            let instead = match store {
                Some(store) => format!("goes round it to {}", run.location(store)),
                None => format!("exits at {}", run.location(exit.pc)),
            };
            format!("it never reaches this barrier, where others of its block wait; it {instead}")
        });
    }
}

impl Turn<'_, '_> {
    /// Ends the warp's wait if it is over. Returns whether the warp can run.
    #[inline(always)]
    pub fn wake(&mut self) -> bool {
        let Some(wait) = self.warp.wait else { return true };
        let gate = wait.gate(self.cluster, self.warp.rank);
        if gate.generation == wait.generation {
            return false;
        }
        self.warp.order.knowledge.join(&gate.released);
        self.warp.wait = None;
        if let Awaited::Barrier(id, Some(reduction)) = wait.awaited {
            let [yes, no] = self.block().barriers[id].last_votes;
            let (registers, all) =
                (&mut self.warp.registers, |holds: bool| if holds { Lanes::MAX } else { 0 });
            match reduction {
                Reduction::Count(result) => {
                    registers.set_row(result.low, registers.live, [yes; 32])
                }
                Reduction::All(result) => registers.set_predicate(result, Lanes::MAX, all(no == 0)),
                Reduction::Any(result) => {
                    registers.set_predicate(result, Lanes::MAX, all(yes != 0))
                }
            }
        }
        true
    }

    /// The whole warp arrives; `lanes` are those whose operands count.
    pub fn barrier(&mut self, barrier: &Barrier, lanes: Lanes) -> Step {
        if barrier.threads.is_some() && self.is_loose() {
            return Ok(());
        }
        let (registers, lane, rank) = (&self.warp.registers, first(lanes), self.warp.rank);
        let id = registers.row(barrier.id.low)[lane] as usize;
        let threads = barrier.threads.map(|threads| registers.row(threads.low)[lane]);
        let (live, yes) = (registers.live, registers.live & registers.holds(barrier.vote));
        if id >= NAMED_BARRIERS || threads.is_some_and(|threads| threads == 0 || threads % 32 != 0)
        {
            return self.fail(FindingKind::Trap, lane, || {
                "a barrier needs a number below 16, and a thread count that is a multiple of 32"
                    .to_owned()
            });
        }
        let place = self.place(lane);
        let barriers = &mut self.cluster.blocks[rank].barriers;
        barriers.resize_with(barriers.len().max(id + 1), NamedBarrier::default);
        let state = &mut barriers[id];
        let (opener, expected) = *state.opener.get_or_insert((place, threads));
        state.gate.arrived += 1;
        state.votes[0] += yes.count_ones();
        state.votes[1] += (live & !yes).count_ones();
        if barrier.waits {
            let awaited = Awaited::Barrier(id, barrier.reduction);
            self.warp.wait = Some(Wait { pc: self.pc, awaited, generation: state.gate.generation });
        }
        if threads.is_none() && expected.is_none() {
            // The block's own time will cover its threads.
            state.gate.gathering.join(&self.warp.order.knowledge);
        } else {
            self.release(live, false, |cluster| {
                &mut cluster.blocks[rank].barriers[id].gate.gathering
            });
        }

        let whole = 32 * self.run.geometry.warps;
        let is_elsewhere = barrier.is_aligned && threads.is_none() && opener.pc != self.pc;
        let other = |run: &Run, how: &str| {
            let thread = triple(coordinates(opener.thread, run.geometry.block));
            format!("thread {thread} came to barrier {id} {how}, at {}", run.location(opener.pc))
        };
        if threads.unwrap_or(whole) != expected.unwrap_or(whole) {
            self.report(FindingKind::BarrierDivergence, lane, |run| {
                other(run, "with another thread count")
            });
        } else if is_elsewhere {
            let (kind, verdict) = (FindingKind::BarrierDivergence, Verdict::Warning(TWO_PLACES));
            self.run
                .record(kind, verdict, place, None, 1, |run| other(run, "by another instruction"));
        }
        self.open_if_complete(id);
        Ok(())
    }

    fn open_if_complete(&mut self, id: usize) {
        let block = &mut self.cluster.blocks[self.warp.rank];
        let state = &mut block.barriers[id];
        let Some((opener, threads)) = state.opener else { return };
        if state.gate.arrived < threads.map_or(block.live_warps, |threads| threads / 32) {
            return;
        }
        if threads.is_none() {
            block.order.synced = self.run.tick();
            block.order.knowledge.join(&state.gate.gathering);
            for &(store, exit) in &block.exits {
                self.run.report_absence(opener.pc, exit, store);
            }
        }
        (state.opener, state.last_votes) = (None, std::mem::take(&mut state.votes));
        state.gate.open();
        self.run.changes += 1;
    }

    pub fn cluster_arrive(&mut self, is_relaxed: bool) {
        self.release(self.warp.registers.live, is_relaxed, |cluster| {
            &mut cluster.barrier.gathering
        });
        self.warp.cluster_arrival = Some(self.cluster.barrier.generation);
        self.cluster.barrier.arrived += 1;
        self.open_cluster_if_complete();
    }

    pub fn cluster_wait(&mut self) {
        let generation =
            self.warp.cluster_arrival.take().unwrap_or(self.cluster.barrier.generation);
        self.warp.wait = Some(Wait { pc: self.pc, awaited: Awaited::Cluster, generation });
    }

    fn open_cluster_if_complete(&mut self) {
        if self.cluster.barrier.arrived >= self.cluster.live_warps().max(1) {
            self.cluster.barrier.open();
            self.run.changes += 1;
        }
    }

    /// Waits for the other warps of the warpgroup. All then know that its settled reads are done.
    pub fn meet_warpgroup(&mut self) {
        let (group, rank) = (self.warp.index / 4, self.warp.rank);
        let block = self.block().number;
        let gates = &mut self.cluster.blocks[rank].warpgroups;
        gates.resize_with(gates.len().max(group as usize + 1), Gate::default);
        let gate = &mut gates[group as usize];
        let awaited = Awaited::Warpgroup(group as usize);
        self.warp.wait = Some(Wait { pc: self.pc, awaited, generation: gate.generation });
        gate.arrived += 1;
        if gate.arrived == 4 {
            let agent = self.run.geometry.warpgroup_agent(group);
            gate.gathering.firm.join(&Clock::of_agent(block, agent, self.run.tick()));
            gate.open();
            self.run.changes += 1;
        }
    }

    /// As on a GPU, barriers of the whole block or cluster stop counting a warp that has exited.
    pub fn leave_barriers(&mut self) {
        self.block().live_warps -= 1;
        (0..self.block().barriers.len()).for_each(|id| self.open_if_complete(id));
        if self.warp.cluster_arrival == Some(self.cluster.barrier.generation) {
            self.cluster.barrier.arrived -= 1;
        }
        self.open_cluster_if_complete();
    }
}
