//! Undefined values matter only when they are used.
//!
//! A read that races or finds nothing written, or a shuffle from an absent lane, is recorded as a
//! doubt. A launch that has any runs again in the same order, and each doubtful value then carries
//! a mark through registers and memory until it is dropped or used. Other launches pay nothing.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::marks::{Marks, RegisterMarks, UNSET, either, union};
use super::request::{Actor, Request, Target, Words};
use super::turn::Turn;
use crate::lanes::{Lanes, Row, each, has, row};
use crate::program::{
    AtomicKind, Collective, Condition, Control, Instruction, Logic, Op, Transfer, Value, WideOp,
    WordOp,
};
use crate::race::{BlockOrder, Cell, Stamp, Viewpoint, WarpOrder};

/// The doubts whose values were used, by how.
#[derive(Clone, Copy, Default)]
pub(super) struct Uses {
    /// Stored to global memory, printed, or taken as an address.
    pub results: Marks,
    /// Decided a branch or a guard.
    pub decisions: Marks,
    /// Checked by a compare-and-swap.
    pub comparisons: Marks,
}

impl Uses {
    pub const ALL: Self = Self { results: !0, decisions: !0, comparisons: !0 };
}

/// A write that raced with a read before it. The first run finds these, so that the second can mark
/// the reads as they happen.
struct Contest {
    write: Stamp,
    lane: usize,
    warp: u32,
    order: Rc<(BlockOrder, WarpOrder)>,
    marks: Marks,
}

#[derive(Default)]
pub(super) struct Contests {
    /// By word, in order of time.
    words: HashMap<Cell, Vec<Contest>>,
    /// How many each doubt has, by its position among the findings.
    counts: HashMap<usize, u32>,
    /// What the last writer knew, and the step at which it wrote.
    last_order: Option<(u64, Rc<(BlockOrder, WarpOrder)>)>,
}

impl Contests {
    const MOST_OF_A_DOUBT: u32 = 1 << 15;
    /// How many of the next writes to its word a read is held against.
    const LOOKAHEAD: usize = 4;
}

/// The state of the second run.
#[derive(Default)]
pub(super) struct Trace {
    contests: Contests,
    uses: Uses,
    /// The marks of what the instruction has read. Those that it does not hand on count as used.
    incoming: Words,
    /// The marks of what it is about to write.
    pub outgoing: Words,
    /// What it writes depends on what it read.
    forwards: bool,
}

impl Trace {
    pub fn new(contests: Contests) -> Self {
        Self { contests, ..Self::default() }
    }

    pub fn finish(mut self) -> Uses {
        self.flush();
        self.uses
    }

    fn flush(&mut self) {
        let unclaimed = std::mem::take(&mut self.incoming);
        self.uses.results |= unclaimed.iter().fold(0, |all, word| all | union(word, Lanes::MAX));
    }
}

/// The marks of `a & b`, where a defined zero makes the other side irrelevant.
fn masked(marks: [Row; 2], is_zero: impl Fn(usize, usize) -> bool) -> Row {
    row(|lane| {
        let decides = |side: usize| marks[side][lane] == 0 && is_zero(side, lane);
        if decides(0) || decides(1) { 0 } else { marks[0][lane] | marks[1][lane] }
    })
}

impl Turn<'_, '_> {
    /// Notes a write that came after a read that it races with.
    pub fn contest(&mut self, doubt: usize, request: &Request, actor: Actor, piece: usize) {
        let count = self.run.contests.counts.entry(doubt).or_default();
        if self.run.trace.is_some() || *count >= Contests::MOST_OF_A_DOUBT {
            return;
        }
        *count += 1;
        let (write, marks) = (self.stamp(actor, piece), self.run.findings.marks(doubt));
        let write = write.at(self.run.now);
        let order = match self.run.contests.last_order.take() {
            Some((step, order)) if step == self.run.steps => order,
            _ => Rc::new((self.block().order.clone(), self.warp.order.clone())),
        };
        for at in (0..request.width).step_by(4) {
            let word = self.cell((request.address(piece) + u64::from(at)) & !3);
            let (lane, warp, order) = (actor.lane(piece), self.warp.index, Rc::clone(&order));
            let contests = self.run.contests.words.entry(word).or_default();
            if contests.last().is_none_or(|last| last.write != write || last.marks != marks) {
                contests.push(Contest { write, lane, warp, order, marks });
            }
        }
        self.run.contests.last_order = Some((self.run.steps, order));
    }

    /// Marks some words of what a piece has just read.
    pub fn doubt_piece(&mut self, doubt: usize, piece: usize, words: Range<usize>) {
        if let Some(trace) = &mut self.run.trace {
            let marks = self.run.findings.marks(doubt);
            trace.incoming[words].iter_mut().for_each(|word| word[piece] |= marks);
        }
    }

    /// The doubts about writes that will race with this read.
    fn contested(&self, contests: &Contests, read: Stamp, address: u64) -> Marks {
        let Some(writes) = contests.words.get(&self.cell(address & !3)) else { return 0 };
        let later = &writes[writes.partition_point(|contest| contest.write.time < read.time)..];
        let races = |&&Contest { write, lane, warp, ref order, .. }: &&Contest| {
            let (block, (block_order, warp_order)) = (write.block(), &**order);
            let view = Viewpoint { block, warp, block_order, warp_order, ..self.viewpoint() };
            read.conflicts_with(write) && !view.precedes(read, lane) && !view.assumes(read)
        };
        later.iter().take(Contests::LOOKAHEAD).filter(races).fold(0, |all, it| all | it.marks)
    }

    /// Moves marks as an access moves data.
    #[cold]
    pub fn trace_access(
        &mut self,
        target: Target,
        request: &Request,
        offsets: &Row,
        lanes: Lanes,
        actor: Actor,
    ) {
        let Some(mut trace) = self.run.trace.take() else { return };
        let width = request.width as usize;
        let followed = if self.run.program.notes[self.pc].is_library { !UNSET } else { !0 };
        for (piece, word) in
            each(lanes).flat_map(|it| (0..width.div_ceil(4)).map(move |at| (it, at)))
        {
            let start = offsets[piece] as usize + 4 * word;
            let (bytes, incoming) = (start..start + width.min(4), &mut trace.incoming[word][piece]);
            if !actor.effect.writes {
                let address = request.address(piece) + 4 * word as u64;
                *incoming |= self.contested(&trace.contests, self.stamp(actor, piece), address);
            }
            if let (true, Target::Global(at)) = (actor.effect.reads, target) {
                let (buffer, word) = (&self.run.global.buffers[at], start & !3);
                if buffer.is_heap && buffer.memory.is_blank(word..word + 1) {
                    *incoming |= UNSET;
                }
            }
            let memory = match target {
                Target::Global(_) => None,
                Target::Shared(rank) => Some(&mut self.cluster.shared[rank].marks),
                Target::Local => Some(&mut self.warp.local_marks),
            };
            if let (true, Some(memory)) = (actor.effect.reads, &memory) {
                *incoming |= memory.get(bytes.clone()) & followed;
            }
            if actor.effect.writes {
                let marks =
                    trace.outgoing[word][piece] | if trace.forwards { *incoming } else { 0 };
                if trace.forwards && !actor.effect.reads {
                    *incoming = 0;
                }
                match memory {
                    Some(memory) => memory.set(bytes, marks),
                    None => trace.uses.results |= marks,
                }
            }
        }
        self.run.trace = Some(trace);
    }

    /// Takes the marks of what was just read, to hand them on.
    #[inline(always)]
    pub fn claim_marks(&mut self) -> Option<Words> {
        self.run.trace.as_mut().map(|trace| std::mem::take(&mut trace.incoming))
    }

    /// Gives `values` the marks of the elements that were just read for them.
    #[cold]
    pub fn trace_delivery(&mut self, values: &[Value], element_bytes: u32, lanes: Lanes) {
        let Some(words) = self.claim_marks() else { return };
        for (index, value) in values.iter().enumerate() {
            let word = index * element_bytes as usize / 4;
            self.warp.marks.set(value.low, lanes, words[word]);
            self.warp.marks.set(value.high, lanes, words[word + element_bytes as usize / 8]);
        }
    }

    /// Called before each instruction of the second run, for the `lanes` that came to it.
    #[cold]
    pub fn trace_instruction(&mut self, instruction: &Instruction, lanes: Lanes, active: Lanes) {
        if self.run.is_trial {
            self.doubt_unset(instruction, lanes, active);
        }
        let Some(trace) = &mut self.run.trace else { return };
        trace.flush();
        (trace.outgoing, trace.forwards) = (Words::default(), false);
        let (program, marks) = (self.run.program, &mut self.warp.marks);
        let note = &program.notes[self.pc];
        let inputs = marks.of_all(program.inputs(note));
        let guard = marks.get(program.rows + instruction.guard.predicate);
        trace.uses.decisions |= union(&guard, lanes);
        let used = match &instruction.op {
            op if op.is_arithmetic() => return self.trace_arithmetic(op, inputs, active),
            Op::Load(load) => marks.of_value(load.address.base),
            Op::Store(store) => {
                trace.outgoing = stored_marks(store, marks);
                marks.of_value(store.address.base)
            }
            Op::Atomic(atomic) => {
                for (index, operands) in atomic.operands.iter().enumerate() {
                    let [first, second] = operands.map(|value| marks.of_value(value));
                    if atomic.kind == AtomicKind::CompareAndSwap {
                        trace.uses.comparisons |= union(&first, active);
                    }
                    let bytes = index * atomic.bytes as usize..(index + 1) * atomic.bytes as usize;
                    for word in &mut trace.outgoing[bytes.start / 4..bytes.end.div_ceil(4)] {
                        *word = either(*word, either(first, second));
                    }
                }
                trace.forwards = atomic.kind != AtomicKind::Exchange;
                marks.of_value(atomic.address.base)
            }
            // These follow their values once their lanes have gathered.
            Op::Collective(op) if follows_values(op) => match &**op {
                Collective::Matrices(op) => marks.of_value(op.address.base),
                Collective::Fragment(op) => marks.of_value(op.address.base),
                _ => return,
            },
            Op::Control(Control::Branch(_)) => return,
            op => {
                trace.forwards = matches!(op, Op::Copy(_));
                program.outputs(note).for_each(|output| marks.set(output, active, [0; 32]));
                inputs
            }
        };
        trace.uses.results |= union(&used, active);
    }

    fn trace_arithmetic(&mut self, op: &Op, inputs: Row, lanes: Lanes) {
        let kept = if inputs == [0; 32] { 0 } else { self.kept_marks() };
        let (program, registers, marks) =
            (self.run.program, &self.warp.registers, &mut self.warp.marks);
        let of_condition = |condition: Condition| marks.get(program.rows + condition.predicate);
        let result = match *op {
            Op::Wide(WideOp::Move, result, [source, ..]) => {
                let halves = [source.low, source.high].map(|half| marks.get(half));
                marks.set(result.low, lanes, halves[0]);
                return marks.set(result.high, lanes, halves[1]);
            }
            Op::Unpack(ref parts, whole, bits) => {
                let halves = [whole.low, whole.high].map(|half| marks.get(half));
                for (index, part) in parts.iter().enumerate() {
                    marks.set(
                        part.low,
                        lanes,
                        halves[index * bits as usize / 32].map(|it| it & kept),
                    );
                }
                return;
            }
            Op::Select(_, values, condition) => {
                let (first, [a, b]) =
                    (registers.holds(condition), values.map(|it| marks.of_value(it)));
                either(of_condition(condition), row(|l| if has(first, l) { a[l] } else { b[l] }))
            }
            Op::Logic(logic @ (Logic::And | Logic::Or), _, sides) => {
                masked(sides.map(of_condition), |side, lane| {
                    has(registers.holds(sides[side]), lane) == matches!(logic, Logic::Or)
                })
            }
            Op::Word(op @ (WordOp::And | WordOp::MultiplyAdd), _, [a, b, c]) => {
                let is_zero = |side: usize, lane: usize| registers.row([a, b][side])[lane] == 0;
                let product = masked([a, b].map(|it| marks.get(it)), is_zero);
                if op == WordOp::And { product } else { either(product, marks.get(c)) }
            }
            _ => inputs,
        };
        program
            .outputs(&program.notes[self.pc])
            .for_each(|output| marks.set(output, lanes, result.map(|it| it & kept)));
    }
}

fn follows_values(op: &Collective) -> bool {
    use Collective::{Exchange, Fragment, Matrices, Mma, Transpose, Wgmma};
    matches!(op, Exchange(_) | Matrices(_) | Transpose(..) | Fragment(_) | Mma(_) | Wgmma(_))
}

fn stored_marks(store: &Transfer, marks: &RegisterMarks) -> Words {
    let mut words = Words::default();
    for (index, value) in store.values.iter().enumerate() {
        let word = index * store.element_bytes as usize / 4;
        words[word] = either(words[word], marks.get(value.low));
        if store.element_bytes == 8 {
            words[word + 1] = marks.get(value.high);
        }
    }
    words
}
