//! The inner loop: one warp's instructions, until it waits or has had its share.

use super::block::{Block, Cluster};
use super::warp::Warp;
use super::{Run, Step, Stop};
use crate::FindingKind;
use crate::lanes::{Lanes, each, first, vectorised};
use crate::program::{Control, Instruction, Op, rows};

/// Instructions in a turn, and in a short one.
const QUANTUM: u64 = 4096;
const SHORT_QUANTUM: u64 = 256;
/// The clock is stopped this far short of overflow.
const LAST_TIME: u32 = u32::MAX - (1 << 24);

pub(super) struct Turn<'r, 'a> {
    pub run: &'r mut Run<'a>,
    pub cluster: &'r mut Cluster,
    pub warp: &'r mut Warp,
    /// The instruction being executed.
    pub pc: usize,
}

#[derive(PartialEq, Eq)]
pub(super) enum Flow {
    Continue,
    /// Let other warps run.
    Yield,
}

impl Turn<'_, '_> {
    /// Returns whether the warp did anything.
    pub fn take(&mut self) -> Step<bool> {
        if !self.wake() {
            return Ok(false);
        }
        let (code, start) = (&self.run.program.code, self.run.steps);
        let limit = self.run.options.step_limit.saturating_add(self.cluster.extension);
        let used = self.block().steps;
        let quantum = if self.run.has_short_turns { SHORT_QUANTUM } else { QUANTUM };
        let end = start + quantum.min(limit.saturating_sub(used).saturating_add(1));
        let mut has_acted = false;
        while self.warp.wait.is_none() && self.run.steps < end {
            let flow = match self.warp.paths.select(code, self.run.changes) {
                Some(horizon) => vectorised(
                    #[inline(always)]
                    || self.run_path(horizon, end),
                )?,
                None if self.join_gatherings()? => Flow::Continue,
                None => break,
            };
            has_acted = true;
            if flow == Flow::Yield {
                break;
            }
        }
        self.charge((self.run.steps - start) as usize);
        if self.block().steps > limit || self.run.now > LAST_TIME {
            let sign =
                format!("the block has passed its limit, the work of {limit} simple instructions");
            return Err(self.endless(&sign));
        }
        Ok(has_acted)
    }

    /// Ends a launch that has passed its step limit.
    pub fn endless(&mut self, sign: &str) -> Stop {
        let lane = first(self.warp.paths.0.first().map_or(1, |path| path.lanes));
        self.report(FindingKind::StepLimit, lane, |_| format!("{sign}; does a loop never end?"));
        Stop::Endless
    }

    /// Runs the current path until it reaches rank `horizon`, splits or waits, or the launch has
    /// made `end` steps.
    #[inline(always)]
    fn run_path(&mut self, horizon: u32, end: u64) -> Step<Flow> {
        let (code, can_trap) = (&self.run.program.code[..], self.run.program.can_trap);
        let is_watched = self.run.trace.is_some()
            || self.run.sample.is_some()
            || self.warp.spin.watch.is_some()
            || self.run.program.can_release;
        let is_diverged = self.warp.paths.0.len() > 1;
        let (mut pc, lanes) = (self.warp.paths.0[0].pc, self.warp.paths.0[0].lanes);
        loop {
            let instruction = &code[pc];
            let active = lanes & self.warp.registers.holds(instruction.guard);
            let (mut next, mut polled) = (pc + 1, false);
            self.pc = pc;
            if is_watched && self.watch(instruction, lanes, active) == Flow::Yield {
                self.warp.paths.current().place(code, pc);
                return Ok(Flow::Yield);
            }
            self.run.steps += 1;
            self.run.tally.execute(pc, active);
            if can_trap && instruction.is_conditional_branch() {
                self.warp.registers.set_row(rows::BRANCH, lanes, [pc as u32 + 1; 32]);
            }
            if active != 0 {
                if self.warp.products.are_in_flight() {
                    self.check_accumulators(&instruction.op, active);
                }
                let registers = &mut self.warp.registers;
                match &instruction.op {
                    Op::Word(op, result, inputs) => registers.word(*op, *result, *inputs, active),
                    Op::Wide(op, result, inputs) => registers.wide(*op, *result, inputs, active),
                    Op::Scalar(function, result, inputs) => {
                        let weight = 1 + 2 * self.run.program.notes[pc].flops_per_lane;
                        self.run.work += weight * u64::from(active.count_ones());
                        registers.scalar(function, *result, inputs, active)
                    }
                    Op::Carry(function, result, inputs) => {
                        self.run.work += u64::from(active.count_ones());
                        registers.carry(function, *result, inputs, active)
                    }
                    Op::Select(result, inputs, condition) => {
                        registers.select(*result, *inputs, *condition, active)
                    }
                    Op::Compare(compare) => registers.compare(compare, active),
                    Op::Logic(logic, result, inputs) => {
                        registers.logic(*logic, *result, *inputs, active)
                    }
                    Op::Unpack(parts, whole, bits) => {
                        registers.unpack(parts, *whole, *bits, active)
                    }
                    Op::Clock(result) => each(active)
                        .for_each(|lane| registers.set_lane(*result, lane, self.run.steps)),
                    Op::Load(transfer) => polled = self.load(transfer, active)?,
                    Op::Store(transfer) => self.store(transfer, active)?,
                    Op::Atomic(atomic) => polled = self.atomic(atomic, active)?,
                    Op::Fence(fence) => self.fence(*fence, active),
                    Op::ProxyFence => self.fence_proxies(),
                    Op::AwaitPreviousLaunch => self.await_previous_launch(),
                    Op::Copy(copy) => self.copy(copy, active)?,
                    Op::Mbarrier(mbarrier) => polled = self.mbarrier(mbarrier, active)?,
                    Op::Nothing => {}
                    Op::Control(Control::Branch(target)) if active == lanes => next = *target,
                    Op::Control(control) => {
                        self.leave_inactive(active);
                        return self.control(control, active).map(|()| Flow::Continue);
                    }
                    Op::Collective(collective) => {
                        self.leave_inactive(active);
                        return self.collective(collective, active).map(|()| Flow::Continue);
                    }
                }
            }
            let meets_others =
                is_diverged && !(instruction.rank + 1..horizon).contains(&code[next].rank);
            if polled || meets_others || self.run.steps >= end {
                self.warp.paths.current().follow(code, pc, next);
                return Ok(if polled { self.poll() } else { Flow::Continue });
            }
            pc = next;
        }
    }

    /// Leaves the current path with only the `active` lanes; the rest skip this instruction.
    fn leave_inactive(&mut self, active: Lanes) {
        let (code, paths) = (&self.run.program.code, &mut self.warp.paths);
        paths.current().place(code, self.pc);
        let inactive = paths.current().lanes & !active;
        if inactive != 0 {
            paths.split(inactive).follow(code, self.pc, self.pc + 1);
        }
    }

    /// What only some instructions of some launches need first. `Yield` puts this one off.
    #[inline(always)]
    fn watch(&mut self, instruction: &Instruction, lanes: Lanes, active: Lanes) -> Flow {
        if self.run.program.can_release && active != 0 && self.gives_way(&instruction.op) {
            return Flow::Yield;
        }
        if let Some(watch) = &mut self.warp.spin.watch {
            watch.executed.insert(self.pc);
        }
        if self.run.trace.is_some() {
            self.trace_instruction(instruction, lanes, active);
        }
        if self.run.sample.is_some() { self.watch_sample(lanes, active) } else { Flow::Continue }
    }

    pub fn block(&mut self) -> &mut Block {
        &mut self.cluster.blocks[self.warp.rank]
    }

    /// Counts an instruction that does the work of many as that many, so that the step limit
    /// bounds the time that any endless loop takes.
    pub fn charge(&mut self, steps: usize) {
        self.block().steps += steps as u64;
        self.run.work += steps as u64;
    }
}
