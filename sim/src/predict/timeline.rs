//! How long a block takes with a multiprocessor to itself.
//!
//! A warp issues in order, but ptxas moves loads and arithmetic up within straight code. So an
//! instruction starts once its inputs are ready and the last branch is behind it.

use std::collections::VecDeque;

use super::gpu::latency;
use super::lowering::{Lowered, Queue, Role, UNROLLING};
use super::{Limit, Work, busiest, overlapped};

/// About what addresses, counters and sums take of a thread's registers.
const WORKING_REGISTERS: u32 = 14;

/// Cycles, if every miss in L1 finds its data in L2 and if every one goes on to memory. Which
/// happens is known only once the whole launch has been surveyed.
pub(super) type Cycles = [f64; 2];

fn latest(a: Cycles, b: Cycles) -> Cycles {
    [0, 1].map(|at| if a[at] > b[at] { a[at] } else { b[at] })
}

fn after(time: Cycles, cycles: f32) -> Cycles {
    time.map(|it| it + f64::from(cycles))
}

/// A moment, and the instruction whose result it waits for.
#[derive(Clone, Copy, Default)]
struct Ready(Cycles, usize);

impl Ready {
    fn or_later(self, other: Self) -> Self {
        Self(latest(self.0, other.0), if other.0[1] > self.0[1] { other.1 } else { self.1 })
    }
}

/// Its clock runs on from block to block, so that the registers need no clearing.
#[derive(Default)]
struct Warp {
    registers: Vec<Ready>,
    issued: Cycles,
    /// Nothing can move up before this, nor an access before the last, nor a load before a store.
    floor: Cycles,
    accessed: Cycles,
    stored: [Cycles; 2],
    /// When each register that the latest loads from global memory fill is ready.
    loading: VecDeque<Cycles>,
    next_pc: usize,
    last_role: Role,
    latches: u32,
    /// For each [`Queue`], the end of its open group and of those committed.
    groups: [(Ready, VecDeque<Ready>); 2],
    has_awaited: bool,
    /// Since the last barrier, with skipped trips.
    elapsed: Cycles,
    /// The barriers that it has passed, and the weight of one at which it waits.
    phase: usize,
    waiting: Option<f64>,
}

/// A block's time between barriers.
#[derive(Clone, Default)]
struct Phase {
    number: usize,
    busy: [f64; Limit::COUNT],
    /// The length of the last, and its longest warp's part.
    last: Cycles,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    /// The waits of its slowest warps, and its whole time.
    pub chain: Cycles,
    pub whole: Cycles,
}

pub(super) struct Timeline {
    warps: Vec<Warp>,
    warps_a_block: usize,
    /// The registers that loads can be filling at once.
    spare_registers: usize,
    phases: Vec<Phase>,
    span: Span,
    /// When the last instruction started.
    start: Cycles,
}

impl Timeline {
    pub fn new(blocks: usize, warps_a_block: usize, registers: usize, allotted: u32) -> Self {
        let warp = |_| Warp { registers: vec![Ready::default(); registers], ..Warp::default() };
        let (warps, phases) =
            ((0..blocks * warps_a_block).map(warp).collect(), vec![Phase::default(); blocks]);
        let spare_registers = allotted.saturating_sub(WORKING_REGISTERS).max(8) as usize;
        Self {
            warps,
            warps_a_block,
            spare_registers,
            phases,
            span: Span::default(),
            start: [0.0; 2],
        }
    }

    /// Returns the weighted cycles that the warp took to get it issued, and whom to blame.
    #[inline]
    pub fn issue(
        &mut self,
        number: usize,
        pc: usize,
        lowered: &Lowered,
        weight: f64,
    ) -> (f64, usize) {
        if let Some(weight) = self.warps[number].waiting.take() {
            self.pass_barrier(number, weight);
        }
        self.occupy(number, &lowered.work, weight);
        let warp = &mut self.warps[number];
        let before = warp.issued;
        if pc != warp.next_pc && !matches!(warp.last_role, Role::Straightened { .. }) {
            warp.issued = after(warp.issued, latency::JUMP);
            warp.floor = warp.issued;
        }
        let mut role = lowered.role;
        if role == (Role::Straightened { is_latch: true }) {
            warp.latches += 1;
            role = if warp.latches.is_multiple_of(UNROLLING) { Role::Branch } else { role };
        }
        let inputs = lowered.inputs.iter().map(|&it| warp.registers[it as usize]);
        let mut start = inputs.fold(Ready([0.0; 2], pc), Ready::or_later);
        let mut own = lowered.own;
        match role {
            Role::Branch if !lowered.inputs.is_empty() => {
                start.0 = after(start.0, latency::PREDICATE - latency::ARITHMETIC)
            }
            Role::Straightened { .. } => start.0 = warp.floor,
            Role::Blocking => (start.0, own) = (latest(start.0, warp.issued), lowered.latency),
            Role::Barrier => {
                own = latency::BARRIER[0] + latency::BARRIER[1] * self.warps_a_block as f32;
                warp.waiting = Some(weight);
            }
            Role::Start(Queue::Products) => {
                let (open, _) = &mut warp.groups[Queue::Products as usize];
                *open = Ready(
                    after(latest(open.0, warp.issued), 4.0 * lowered.work[Limit::Tensor]),
                    pc,
                );
            }
            Role::Commit(queue) => {
                let (open, committed) = &mut warp.groups[queue as usize];
                committed.push_back(*open);
                committed.drain(..committed.len().saturating_sub(64));
            }
            Role::Wait(queue, allowed) => {
                let (open, committed) = &mut warp.groups[queue as usize];
                let due = committed.drain(..committed.len().saturating_sub(allowed as usize));
                start = due.chain((allowed == 0).then_some(*open)).fold(start, Ready::or_later);
                start.0 = after(start.0, latency::TENSOR);
            }
            // Once it has started, a pipeline of bulk copies is taken to keep ahead.
            Role::Await if !std::mem::replace(&mut warp.has_awaited, true) => {
                start.0 = [latency::L2, latency::MEMORY].map(|it| f64::from(it) + warp.issued[1]);
                start.0[0] += warp.issued[0] - warp.issued[1];
            }
            _ => {}
        }
        start.0 = latest(start.0, warp.floor);
        let blamed = if start.0[1] > warp.issued[1] { start.1 } else { pc };
        warp.issued = after(latest(warp.issued, start.0), own);
        if matches!(
            role,
            Role::Branch | Role::Blocking | Role::Barrier | Role::Wait(..) | Role::Await
        ) {
            warp.floor = warp.issued;
        }
        // What passes a value on at no cost also passes on the blame for it.
        let ready = Ready(
            after(start.0, lowered.latency),
            if lowered.latency == 0.0 { start.1 } else { pc },
        );
        lowered.outputs.iter().for_each(|&it| warp.registers[it as usize] = ready);
        (warp.next_pc, warp.last_role, self.start) = (pc + 1, role, start.0);
        (warp.spend(before, weight), blamed)
    }

    /// The last instruction's request takes `cycles` of L1, and its data comes `wait` later.
    pub fn access(
        &mut self,
        (number, pc, weight): (usize, usize, f64),
        lowered: &Lowered,
        is_shared: bool,
        cycles: f32,
        wait: [f32; 2],
    ) -> f64 {
        let warp = &mut self.warps[number];
        let (before, stored) = (warp.issued, &mut warp.stored[usize::from(is_shared)]);
        let mut start = self.start;
        match lowered.role {
            Role::Load { is_read_only: true, .. } => {}
            Role::Load { .. } => start = latest(start, *stored),
            _ => {
                start = latest(start, *stored);
                *stored = start;
            }
        }
        let filled = if is_shared { 0 } else { lowered.outputs.len() };
        let freed = (warp.loading.len() + filled).saturating_sub(self.spare_registers.max(filled));
        start = warp.loading.drain(..freed).fold(start, latest);
        // Accesses queue for L1, but one that waits for its address holds up no other.
        warp.accessed = after(latest(warp.accessed, warp.floor), cycles);
        let sent = latest(after(start, cycles), warp.accessed);
        warp.issued = latest(warp.issued, sent);
        let ready = Ready([0, 1].map(|at| sent[at] + f64::from(wait[at])), pc);
        warp.loading.extend(std::iter::repeat_n(ready.0, filled));
        for &output in &lowered.outputs {
            warp.registers[output as usize] = warp.registers[output as usize].or_later(ready);
        }
        if lowered.role == Role::Start(Queue::Copies) {
            let (open, _) = &mut warp.groups[Queue::Copies as usize];
            *open = open.or_later(ready);
        }
        warp.spend(before, weight)
    }

    #[inline]
    pub fn occupy(&mut self, warp: usize, work: &Work, weight: f64) {
        let rank = if self.phases.len() == 1 { 0 } else { warp / self.warps_a_block };
        work.add_to(&mut self.phases[rank].busy, weight);
    }

    fn pass_barrier(&mut self, number: usize, weight: f64) {
        let rank = number / self.warps_a_block;
        if self.warps[number].phase == self.phases[rank].number {
            self.end_phase(rank);
        }
        // What it has in flight goes on while it waits for the others.
        let (warp, phase) = (&mut self.warps[number], &self.phases[rank]);
        warp.issued = [0, 1].map(|at| {
            warp.issued[at] + (phase.last[at] - warp.elapsed[at]).max(0.0) / weight.max(1.0)
        });
        (warp.floor, warp.elapsed, warp.phase) = (warp.issued, [0.0; 2], phase.number);
    }

    fn end_phase(&mut self, rank: usize) {
        let (phase, count) = (&mut self.phases[rank], self.warps_a_block);
        let present =
            self.warps[rank * count..][..count].iter().filter(|it| it.phase == phase.number);
        let chain = present.fold([0.0; 2], |chain, warp| latest(chain, warp.elapsed));
        // A warp's own share of a pipe is in its chain already.
        let others = |limit| {
            let sharers =
                if Limit::ARITHMETIC.contains(&limit) { count as f64 / 4.0 } else { count as f64 };
            phase.busy[limit as usize] * (1.0 - 1.0 / sharers).max(0.0)
        };
        let (others, all) = (busiest(others), busiest(|limit| phase.busy[limit as usize]));
        let last = chain.map(|chain| overlapped(chain, others).max(all));
        *phase = Phase { number: phase.number + 1, last, ..Phase::default() };
        for at in 0..2 {
            self.span.chain[at] += chain[at] / self.phases.len() as f64;
            self.span.whole[at] += last[at] / self.phases.len() as f64;
        }
    }

    /// Ends a cluster, and returns the mean of its blocks.
    pub fn finish(&mut self) -> Span {
        (0..self.phases.len()).for_each(|rank| self.end_phase(rank));
        self.phases.fill(Phase::default());
        for warp in &mut self.warps {
            let (registers, issued) =
                (std::mem::take(&mut warp.registers), after(warp.issued, 1e5));
            *warp = Warp {
                registers,
                issued,
                floor: issued,
                last_role: Role::Straightened { is_latch: false },
                ..Warp::default()
            };
        }
        std::mem::take(&mut self.span)
    }
}

impl Warp {
    #[inline]
    fn spend(&mut self, since: Cycles, weight: f64) -> f64 {
        let spent = [0, 1].map(|at| (self.issued[at] - since[at]) * weight);
        self.elapsed = [0, 1].map(|at| self.elapsed[at] + spent[at]);
        (spent[0] + spent[1]) / 2.0
    }
}
