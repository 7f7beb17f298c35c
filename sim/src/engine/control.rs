//! Branches that diverge, calls, returns and exits.

use super::paths::{Frame, Path};
use super::turn::Turn;
use super::warp::reserve_local;
use super::{Step, Stop};
use crate::lanes::{Lanes, each, first, groups, is_run};
use crate::memory::address::{self, interleaved};
use crate::program::{Call, Condition, Control, Function, Op, Program, Slot, Value, rows};
use crate::{Error, FindingKind, limits};

/// More than any local variable asks for in practice.
const FRAME_ALIGNMENT: u32 = 128;

/// The function that a path is in, and where its frame starts.
fn frame_of<'p>(program: &'p Program, path: &Path) -> (&'p Function, u32) {
    let (function, base) =
        path.stack.last().map_or((program.entry, 0), |frame| (frame.function, frame.base));
    (&program.functions[function], base)
}

fn is_library(file: &str) -> bool {
    let crates = ["core/src/", "alloc/src/", "cuda_std/src/", "warpline-kit/src/"];
    file.ends_with("/panicking.rs") || crates.iter().any(|folder| file.starts_with(folder))
}

impl Turn<'_, '_> {
    /// The current path holds exactly `lanes`.
    pub fn control(&mut self, control: &Control, lanes: Lanes) -> Step {
        let (code, pc) = (&self.run.program.code, self.pc);
        match control {
            Control::Branch(target) => self.warp.paths.current().follow(code, pc, *target),
            Control::BranchTable(index, targets) => {
                let indices = *self.warp.registers.row(index.low);
                for (index, lanes) in groups(lanes, |lane| indices[lane] as usize) {
                    let Some(&target) = targets.get(index) else {
                        return self.fail(FindingKind::Trap, first(lanes), || {
                            format!("there is no branch target {index}")
                        });
                    };
                    self.warp.paths.split(lanes).follow(code, pc, target);
                }
            }
            Control::Call(call) => {
                let pointers: [u64; 32] =
                    std::array::from_fn(|lane| self.warp.registers.get(call.callee, lane));
                for (pointer, lanes) in groups(lanes, |lane| pointers[lane]) {
                    self.call(call, pointer, lanes)?;
                }
            }
            Control::Return => self.return_from_call(lanes),
            Control::Exit => self.exit(lanes),
            Control::Trap(message) => return self.trap(message, first(lanes)),
            Control::Unsupported(opcode) => return Err(self.unsupported(opcode)),
        }
        Ok(())
    }

    fn trap(&mut self, message: &[(String, Option<Value>)], lane: usize) -> Step {
        let word = |(text, number): &(String, Option<Value>)| match number {
            Some(number) => format!("{}{text}", self.warp.registers.get(*number, lane)),
            None => text.clone(),
        };
        let detail = match message {
            [] => "the kernel trapped, as it does on a panic or a failed check".to_owned(),
            _ => format!("the kernel panicked: {}", String::from_iter(message.iter().map(word))),
        };
        self.panic(lane, detail)
    }

    /// A panic may end inside Rust's libraries, so the finding goes to the call or the branch that
    /// led there.
    pub fn panic(&mut self, lane: usize, mut detail: String) -> Step {
        let calls = self.warp.paths.0[0].stack.iter().rev().map(|frame| frame.call);
        let branch = (self.warp.registers.row(rows::BRANCH)[lane] as usize).checked_sub(1);
        let is_own_code =
            |&pc: &usize| self.run.source(pc).is_none_or(|source| !is_library(&source.file));
        self.pc =
            [self.pc].into_iter().chain(calls).chain(branch).find(is_own_code).unwrap_or(self.pc);
        let geometry = self.run.geometry;
        if self.run.program.is_cooperative() && !geometry.fits_a_gpu() {
            return self.fail(FindingKind::Trap, lane, || {
                format!(
                    "the kernel trapped, as a barrier of the grid does when its blocks cannot all \
                     run at once; at most {} of these can",
                    geometry.most_resident_blocks()
                )
            });
        }
        if self.run.program.is_cooperative() && !geometry.is_cooperative {
            detail += "; a barrier of the grid traps unless the launch is cooperative";
        }
        self.fail(FindingKind::Trap, lane, || detail)
    }

    pub fn unsupported(&self, opcode: &str) -> Stop {
        let line = self.run.program.notes[self.pc].origin.line;
        Stop::Error(Box::new(Error::Unsupported { line, opcode: opcode.to_owned() }))
    }

    /// Where the local memory of the current path ends.
    pub fn frame_end(&self) -> u32 {
        let (function, base) = frame_of(self.run.program, &self.warp.paths.0[0]);
        base + function.frame_bytes
    }

    fn call(&mut self, call: &Call, pointer: u64, lanes: Lanes) -> Step {
        let (program, lane) = (self.run.program, first(lanes));
        let position = pointer.wrapping_sub(address::FUNCTIONS);
        let found =
            program.functions.binary_search_by_key(&position, |callee| callee.position as u64);
        let Some(function) = found.ok().filter(|&function| function != program.entry) else {
            return self.fail(FindingKind::Trap, lane, || {
                format!("it calls {pointer:#x}, which is no function")
            });
        };
        let callee = &program.functions[function];
        let caller_base = frame_of(program, &self.warp.paths.0[0]).1;
        let Some(start) = callee.start else {
            self.call_external(&callee.name, call, caller_base, lanes)?;
            self.warp.paths.split(lanes).follow(&program.code, self.pc, self.pc + 1);
            return Ok(());
        };

        let base = self.frame_end().next_multiple_of(FRAME_ALIGNMENT);
        let stack = &self.warp.paths.0[0].stack;
        let is_recursive = stack.iter().any(|frame| frame.function == function);
        let saved_bytes = 4 * self.warp.saved.get(lane).map_or(0, Vec::len) as u32;
        if stack.len() == limits::CALL_DEPTH
            || base + callee.frame_bytes + saved_bytes > limits::LOCAL_BYTES
        {
            let (depth, bytes) = (limits::CALL_DEPTH, limits::LOCAL_BYTES);
            return self.fail(FindingKind::Trap, lane, || {
                format!("the stack passes {depth} calls or {bytes} bytes")
            });
        }
        reserve_local(&mut self.warp.local, base + callee.frame_bytes);
        if self.run.is_trial {
            self.warp.unset_frame(base..base + callee.frame_bytes, lanes);
        }
        self.pass(lanes, (caller_base, &call.arguments), (base, &callee.parameters));
        if is_recursive {
            self.save_registers(callee, lanes);
            self.charge(callee.rows.len());
        }
        self.warp.registers.set_row(rows::FRAME, lanes, [base; 32]);
        let path = self.warp.paths.split(lanes);
        path.stack.push(Frame { call: self.pc, function, base, is_recursive });
        path.place(&program.code, start);
        Ok(())
    }

    fn return_from_call(&mut self, lanes: Lanes) {
        let (program, path) = (self.run.program, self.warp.paths.current());
        let Some(frame) = path.stack.pop() else { return self.exit(lanes) };
        path.follow(&program.code, frame.call, frame.call + 1);
        let (callee, caller_base) = (&program.functions[frame.function], frame_of(program, path).1);
        if let Op::Control(Control::Call(call)) = &program.code[frame.call].op {
            self.pass(lanes, (frame.base, &callee.results), (caller_base, &call.results));
        }
        if frame.is_recursive {
            self.restore_registers(callee, lanes);
        }
        self.warp.registers.set_row(rows::FRAME, lanes, [caller_base; 32]);
    }

    /// Copies parameters from the slots of one frame to those of another.
    fn pass(
        &mut self,
        lanes: Lanes,
        (from_base, from): (u32, &[Slot]),
        (to_base, to): (u32, &[Slot]),
    ) {
        for (from, to) in
            from.iter().cloned().zip(to.iter().cloned()).flat_map(|(from, to)| from.zip(to))
        {
            for lane in each(lanes) {
                let [from, to] =
                    [from_base + from, to_base + to].map(|it| interleaved(it, lane) as usize);
                self.warp.local[to] = self.warp.local[from];
                let marks = &mut self.warp.local_marks;
                marks.set(to..to + 1, marks.get(from..from + 1));
            }
            self.charge(1);
        }
    }

    /// Each function has its own registers, so only a call to one that is running must save them.
    fn save_registers(&mut self, function: &Function, lanes: Lanes) {
        let registers = &self.warp.registers;
        self.warp.saved.resize(32, Vec::new());
        for lane in each(lanes) {
            let flag = |predicate| registers.holds(Condition { predicate, flip: 0 }) >> lane & 1;
            let words = function.rows.clone().map(|id| registers.row(id)[lane]);
            self.warp.saved[lane].extend(words.chain(function.predicates.clone().map(flag)));
        }
    }

    fn restore_registers(&mut self, function: &Function, lanes: Lanes) {
        let registers = &mut self.warp.registers;
        for lane in each(lanes) {
            let mut next = || self.warp.saved[lane].pop().unwrap_or_default();
            for id in function.predicates.clone().rev() {
                registers.set_predicate(id, 1 << lane, next() << lane);
            }
            for low in function.rows.clone().rev() {
                registers.set_lane(Value { low, ..Value::SINK }, lane, next().into());
            }
        }
    }

    fn exit(&mut self, lanes: Lanes) {
        let stores = *self.warp.registers.row(rows::STORE);
        let are_alike = is_run(&stores, Lanes::MAX, 0);
        let groups = groups(if are_alike { 0 } else { lanes }, |lane| stores[lane]);
        for (store, lanes) in groups.chain(are_alike.then_some((stores[0], lanes))) {
            let store = (store as usize).checked_sub(1);
            let (place, exits) = (self.place(first(lanes)), &mut self.block().exits);
            if exits.iter().all(|&(known, _)| known != store) {
                exits.push((store, place));
            }
        }
        self.run.tally.idle_threads += u64::from((self.warp.idle & lanes).count_ones());
        self.warp.paths.0.swap_remove(0);
        if self.cluster.blocks.len() > 1 {
            self.release(lanes, false, |cluster| &mut cluster.barrier.gathering);
        }
        self.warp.registers.live &= !lanes;
        if self.warp.registers.live == 0 {
            self.leave_barriers();
            self.check_visits();
        }
    }

    /// When a block's last warp exits, every access by a peer must be ordered before.
    fn check_visits(&mut self) {
        if self.cluster.blocks.len() == 1 {
            return;
        }
        let threads = 32 * self.run.geometry.warps;
        let block = &mut self.cluster.blocks[self.warp.rank];
        block.final_knowledge.join(&self.warp.order.knowledge);
        if block.live_warps == 0 {
            for (stamp, place, offset) in std::mem::take(&mut block.visits).into_values() {
                let known = &block.final_knowledge;
                if !known.firm.covers(stamp, threads) && !known.reached.covers(stamp, threads) {
                    self.run.report_late_visit(place, offset, block.index);
                }
            }
        }
    }
}
