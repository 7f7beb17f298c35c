//! A program's loops, and what steers each: enough to skip some of its trips.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::Register;
use super::order::successors;
use super::{
    Atomic, AtomicKind, Collective, Condition, Control, MbarrierAction, Op, Program, Strength,
    Test, Value, Window, rows,
};

/// What an inner loop is taken to run, where only the rough size of its outer one matters.
const USUAL_TRIPS: f64 = 8.0;

pub(crate) struct Loop {
    pub header: usize,
    /// Its instructions, with those of inner loops.
    pub body: Vec<usize>,
    function: Range<usize>,
    ranks: Range<u32>,
    /// The registers that each trip only adds to.
    pub counters: Vec<Value>,
    /// The comparisons of a counter that can end it.
    pub bounds: Vec<usize>,
    /// Whether something else can end it too, such as the data.
    pub may_break: bool,
    /// About how many instructions a trip takes.
    pub size: f64,
    /// It only waits for a flag.
    pub is_wait: bool,
    /// Its trips may be drawn from a counter that all the blocks share.
    pub takes_tickets: bool,
    /// It tries a swap in global memory again, which other blocks can make fail.
    pub retries: bool,
    /// It meets warps that may be in another loop, which would then have to skip as far.
    pub is_in_step: bool,
}

impl Loop {
    #[inline]
    pub fn holds(&self, program: &Program, pc: usize) -> bool {
        self.function.contains(&pc) && self.ranks.contains(&program.code[pc].rank)
    }
}

/// For each register, the instructions of a loop that write it.
struct Writers<'p> {
    program: &'p Program,
    of: FxHashMap<Register, Vec<usize>>,
}

impl Program {
    /// In order of header.
    pub fn loops(&self) -> Vec<Loop> {
        let starts = self.functions.iter().filter_map(|function| function.start);
        let edges: Vec<_> = starts.chain([self.code.len()]).collect();
        let of_function = |edges: &[usize]| {
            let function = edges[0]..edges[1];
            let headers = function.clone().filter(|&pc| self.code[pc].latch != self.code[pc].rank);
            headers.map(move |header| self.study(header, function.clone()))
        };
        edges.windows(2).flat_map(of_function).collect()
    }

    fn study(&self, header: usize, function: Range<usize>) -> Loop {
        let (code, depth) = (&self.code, self.code[header].depth);
        let ranks = code[header].rank..code[header].latch;
        let is_inside = |pc: &usize| code[*pc].depth >= depth && ranks.contains(&code[*pc].rank);
        let body: Vec<_> = function.clone().filter(is_inside).collect();
        let mut writers = Writers { program: self, of: FxHashMap::default() };
        for &pc in &body {
            self.outputs(&self.notes[pc]).for_each(|it| writers.of.entry(it).or_default().push(pc));
        }
        let is_own = |pc: &&usize| code[**pc].depth == depth;
        let counters: Vec<_> =
            body.iter().filter(is_own).filter_map(|&pc| writers.counter(pc)).collect();

        let leaves = |&&pc: &&usize| match code[pc].op {
            Op::Control(Control::Return | Control::Exit) => true,
            _ => (successors(&code[pc], pc, 0).into_iter())
                .any(|next| !is_inside(&next) && !self.only_fails(next)),
        };
        let (mut bounds, mut may_break) = (Vec::new(), false);
        for pc in writers.deciding(body.iter().filter(leaves).copied()) {
            match &code[pc].op {
                Op::Compare(compare) if compare.inputs.iter().all(|it| writers.is_fixed(*it)) => {}
                Op::Compare(compare)
                    if !matches!(
                        compare.test,
                        Test::Float(_) | Test::Scalar(_) | Test::Packed(_)
                    ) && compare.inputs.iter().any(|it| writers.follows(it.low, &counters)) =>
                {
                    bounds.push(pc);
                }
                _ => may_break = true,
            }
        }

        let ops = || body.iter().map(|&pc| &code[pc].op);
        let is_idle = |op: &Op| {
            op.is_arithmetic() || matches!(op, Op::Nothing | Op::Control(_) | Op::Fence(_))
        };
        let has_atomic = |test: &dyn Fn(&Atomic) -> bool| {
            ops().any(|op| matches!(op, Op::Atomic(it) if it.address.window != Window::Shared && it.results.iter().any(|&it| it != Value::SINK) && test(it)))
        };
        Loop {
            takes_tickets: bounds.is_empty()
                && has_atomic(&|it| {
                    it.kind == AtomicKind::Counting && self.is_uniform(it.address.base)
                }),
            retries: has_atomic(&|it| {
                matches!(it.kind, AtomicKind::CompareAndSwap | AtomicKind::Exchange)
            }),
            header,
            counters,
            bounds,
            may_break,
            size: body.iter().map(|&pc| USUAL_TRIPS.powi((code[pc].depth - depth).into())).sum(),
            is_wait: may_break && ops().any(is_poll) && ops().all(|op| is_poll(op) || is_idle(op)),
            is_in_step: ops().any(|op| match op {
                Op::Collective(op) => {
                    matches!(&**op, Collective::Barrier(it) if it.threads.is_some())
                }
                op => matches!(op, Op::Mbarrier(_)),
            }),
            body,
            function,
            ranks,
        }
    }

    /// Whether the code at `pc` goes straight to a trap, as that of a failed check does.
    pub fn only_fails(&self, mut pc: usize) -> bool {
        for _ in 0..64 {
            let Some(instruction) = self.code.get(pc) else { break };
            match instruction.op {
                Op::Control(Control::Trap(_)) => return true,
                Op::Control(Control::Call(_)) if self.notes[pc].text.contains("__assertfail") => {
                    return true;
                }
                Op::Control(Control::Branch(to)) if instruction.guard == Condition::TRUE => pc = to,
                Op::Control(Control::Branch(_) | Control::Return | Control::Exit) => break,
                _ => pc += 1,
            }
        }
        false
    }
}

fn is_poll(op: &Op) -> bool {
    match op {
        Op::Mbarrier(it) => matches!(it.action, MbarrierAction::Test { .. }),
        Op::Load(load) => load.ordering.strength > Strength::Volatile,
        Op::Atomic(it) => it.kind != AtomicKind::CompareAndSwap && op.may_poll(),
        _ => false,
    }
}

impl Writers<'_> {
    fn is_fixed(&self, value: Value) -> bool {
        !self.of.contains_key(&value.low)
    }

    /// Whether `from` comes from `to` by integer instructions with these names, each the only
    /// one in the loop to write its result.
    fn derives(&self, from: Register, to: impl Fn(Register) -> bool, names: &[&str]) -> bool {
        let (mut seen, mut open) = (FxHashSet::default(), vec![from]);
        // Unrolled code has long chains, and each would otherwise be walked for every link.
        while let Some(register) = open.pop().filter(|_| seen.len() < 64) {
            let Some(&[pc]) = self.of.get(&register).map(Vec::as_slice) else { continue };
            let note = &self.program.notes[pc];
            let is_plain =
                self.program.code[pc].guard == Condition::TRUE && note.flops_per_lane == 0;
            if is_plain && names.contains(&note.name()) {
                if self.program.inputs(note).any(&to) {
                    return true;
                }
                open.extend(self.program.inputs(note).filter(|&it| seen.insert(it)));
            }
        }
        false
    }

    fn counter(&self, pc: usize) -> Option<Value> {
        let &[low, high] = &self.program.notes[pc].writes[..] else { return None };
        let high = if high == rows::ZERO { rows::SINK } else { high };
        self.derives(low, |it| it == low, &["add", "sub", "mov", "cvt", "mad"])
            .then_some(Value { low, high })
    }

    fn follows(&self, register: Register, counters: &[Value]) -> bool {
        let is_counter = |register| counters.iter().any(|it| it.low == register);
        let linear = ["add", "sub", "mov", "cvt", "cvta", "mad", "mul", "shl", "or", "neg"];
        is_counter(register) || self.derives(register, is_counter, &linear)
    }

    /// The instructions of the loop, other than logic, whose predicates guard these.
    fn deciding(&self, exits: impl Iterator<Item = usize>) -> Vec<usize> {
        let (program, mut found) = (self.program, Vec::new());
        let (mut seen, mut open) = (FxHashSet::default(), Vec::from_iter(exits));
        while let Some(pc) = open.pop() {
            let predicates = program.notes[pc].tests.iter().map(|it| program.rows + it);
            // Where a predicate serves several tests, the one that counts is the last before.
            let nearest =
                |all: &Vec<usize>| all.iter().rfind(|&&it| it < pc).or(all.last()).copied();
            for writer in predicates.filter_map(|it| self.of.get(&it)).filter_map(nearest) {
                if seen.insert(writer) {
                    open.push(writer);
                    found.extend(
                        (!matches!(program.code[writer].op, Op::Logic(..))).then_some(writer),
                    );
                }
            }
        }
        found
    }
}
