//! Values that nothing has set: registers, and local and heap memory.
//!
//! Compilers copy and pack such values freely, as padding and as the unused side of a choice. So
//! one carries only [`UNSET`] while it is moved, and loses that when its bits are picked at. It
//! becomes a [doubt](super::doubt) where it is computed with, steers the kernel, or is stored whole
//! as a result. Following values is slow, so this is done in a trial of a launch's first blocks.

use super::findings::Verdict;
use super::marks::{Marks, UNSET, either};
use super::request::Target;
use super::turn::Turn;
use crate::FindingKind;
use crate::lanes::{Lanes, first, has, lanes_where, row};
use crate::program::flow::Register;
use crate::program::{Collective, Instruction, Note, Op, Strength, Transfer};

const MOVES: [&str; 3] = ["mov", "selp", "cvta"];
const BIT_OPERATIONS: [&str; 13] =
    ["and", "or", "xor", "not", "shl", "shr", "shf", "lop3", "prmt", "bfi", "bfe", "cvt", "szext"];

fn picks_bits(note: &Note) -> bool {
    let opcode = note.opcode();
    let packs = opcode.starts_with("mov") && note.text.contains('{');
    let converts_float = opcode.starts_with("cvt") && opcode.contains(".f");
    packs || BIT_OPERATIONS.contains(&note.name()) && !converts_float
}

impl Turn<'_, '_> {
    fn unset_lanes(&self, register: Register) -> Lanes {
        let marks = self.warp.marks.get(register);
        lanes_where(|lane| marks[lane] & UNSET != 0)
    }

    /// Called before each instruction of the trial.
    pub fn doubt_unset(&mut self, instruction: &Instruction, lanes: Lanes, active: Lanes) {
        let (program, note) = (self.run.program, &self.run.program.notes[self.pc]);
        if program.inputs(note).all(|input| self.unset_lanes(input) & lanes == 0) {
            return;
        }
        if instruction.is_conditional_branch() {
            return self.rouse([program.rows + instruction.guard.predicate], lanes);
        }
        match &instruction.op {
            Op::Load(load) => self.rouse([load.address.base.low], active),
            Op::Store(store) => {
                self.rouse([store.address.base.low], active);
                let values = store.values.iter().map(|value| value.low);
                let whole = values.clone().fold(active, |all, value| all & self.unset_lanes(value));
                if whole != 0 && self.is_result(store, whole) {
                    self.rouse(values, whole);
                }
            }
            Op::Atomic(_) => self.rouse(program.inputs(note), active),
            Op::Collective(op) if matches!(**op, Collective::Mma(_)) => {
                self.rouse(program.inputs(note), active)
            }
            op if op.is_arithmetic() && !MOVES.contains(&note.name()) && !picks_bits(note) => {
                self.rouse(program.inputs(note), active)
            }
            _ => {}
        }
    }

    /// What an instruction's result keeps of its inputs' marks.
    pub fn kept_marks(&self) -> Marks {
        if self.run.is_trial && picks_bits(&self.run.program.notes[self.pc]) { !UNSET } else { !0 }
    }

    /// Padding is narrow, or lies beside a value in one store. The heap is no result.
    fn is_result(&self, store: &Transfer, lanes: Lanes) -> bool {
        let request = self.request(&store.address, lanes, store.width());
        let target = self.target(request.address(first(lanes)));
        request.width >= 4
            && store.ordering.strength == Strength::Plain
            && matches!(target, Some((Target::Global(at), _)) if !self.run.global.buffers[at].is_heap)
    }

    fn rouse(&mut self, registers: impl IntoIterator<Item = Register>, lanes: Lanes) {
        for register in registers {
            let unset = lanes & self.unset_lanes(register);
            if unset == 0 {
                continue;
            }
            let (kind, place) = (FindingKind::Uninitialised, self.place(first(unset)));
            let doubt = self.run.record(kind, Verdict::BugIfUsed, place, None, unset.count_ones(), |_| {
                "it uses a variable, or a part of a local array or of the heap, that nothing has set".to_owned()
            });
            self.run.findings.note_unset(doubt);
            let (old, marks) = (self.warp.marks.get(register), self.run.findings.marks(doubt));
            let new = row(|lane| if has(unset, lane) { marks } else { 0 });
            self.warp.marks.set(register, unset, either(old.map(|it| it & !UNSET), new));
        }
    }
}
