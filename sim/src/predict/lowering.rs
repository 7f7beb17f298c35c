//! What ptxas is likely to make of each PTX instruction, and so what it costs. The counts of machine
//! instructions were read from its output for sm_90, and the pipes' widths are from CUDA's
//! programming guide.

use super::gpu::{Gpu, MMA_SHARE, latency};
use super::{Limit, Work};
use crate::engine::sample::Merged;
use crate::program::flow::Register;
use crate::program::loops::Loop;
use crate::program::{
    AsyncCopy, Atomic, AtomicKind, Collective, Condition, Control, Fence, Mbarrier, MbarrierAction,
    Note, Op, Program, Scope, Strength, Test, Value, WgmmaSource, rows,
};

/// ptxas makes this many copies of a simple counted loop.
pub(super) const UNROLLING: u32 = 4;
/// The most instructions that it predicates, in place of a branch round them.
const PREDICATED: usize = 7;

#[derive(Clone, Default)]
pub(super) struct Lowered {
    /// Cycles of a multiprocessor's pipes, apart from what its addresses cost.
    pub work: Work,
    /// Cycles of its own warp.
    pub own: f32,
    pub latency: f32,
    pub role: Role,
    pub inputs: Box<[Register]>,
    pub outputs: Box<[Register]>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Role {
    #[default]
    Plain,
    /// A parameter's load or store, which is no access on a GPU.
    Free,
    /// It has branches of its own, so nothing overlaps it.
    Blocking,
    Load {
        is_cached: bool,
        is_read_only: bool,
    },
    Store,
    Atomic(Update),
    /// Nothing is moved across it.
    Branch,
    /// A branch that is gone, or with `is_latch` remains in one trip of several.
    Straightened {
        is_latch: bool,
    },
    Barrier,
    /// `cp.async` or `wgmma`, each of which has its groups.
    Start(Queue),
    Commit(Queue),
    Wait(Queue, u32),
    /// A bulk copy, and a wait on an mbarrier.
    Bulk,
    Await,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Queue {
    Copies,
    Products,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Update {
    /// Lanes with one address act as one, in global memory and in shared.
    pub is_combined: [bool; 2],
    pub is_float: bool,
    /// Shared memory has no such instruction, so it is a loop of swaps there.
    pub is_looped: bool,
}

/// Machine instructions, by where they run.
#[derive(Clone, Copy, Default)]
struct Mix {
    /// Additions and moves, which either the FP32 or the integer pipe takes.
    either: f32,
    fp32: f32,
    /// Integer and 16-bit multiplications, which half of the FP32 pipe takes.
    multiplies: f32,
    integer: f32,
    fp64: f32,
    special: f32,
    /// How many of them wait for each other.
    depth: f32,
}

const fn mix([either, fp32, multiplies, integer, fp64, special]: [f32; 6], depth: f32) -> Mix {
    Mix { either, fp32, multiplies, integer, fp64, special, depth }
}

const NOTHING: Mix = mix([0.0; 6], 0.0);
const EITHER: Mix = mix([1.0, 0.0, 0.0, 0.0, 0.0, 0.0], 1.0);
const FP32: Mix = mix([0.0, 1.0, 0.0, 0.0, 0.0, 0.0], 1.0);
const MULTIPLY: Mix = mix([0.0, 0.0, 1.0, 0.0, 0.0, 0.0], 1.0);
const INTEGER: Mix = mix([0.0, 0.0, 0.0, 1.0, 0.0, 0.0], 1.0);
const FP64: Mix = mix([0.0, 0.0, 0.0, 0.0, 1.0, 0.0], latency::FP64 / latency::ARITHMETIC);
const SPECIAL: Mix = mix([0.0, 0.0, 0.0, 0.0, 0.0, 1.0], latency::SPECIAL / latency::ARITHMETIC);

impl Mix {
    fn times(self, count: f32) -> Self {
        let Self { either, fp32, multiplies, integer, fp64, special, depth } = self;
        mix([either, fp32, multiplies, integer, fp64, special].map(|it| it * count), depth * count)
    }

    fn lowered(self, gpu: &Gpu) -> Lowered {
        let (lanes, mut work) = (gpu.multiprocessor(), Work::default());
        let Self { either, fp32, multiplies, integer, fp64, special, depth } = self;
        work[Limit::Instructions] = (either + fp32 + multiplies + integer + fp64 + special) / 4.0;
        work[Limit::Fp32] = fp32 * 32.0 / lanes.fp32_lanes + multiplies / 2.0;
        work[Limit::Integer] = integer / 2.0;
        work[Limit::Fp64] = fp64 * 32.0 / lanes.fp64_lanes;
        work[Limit::SpecialFunctions] = special * 2.0;
        Lowered { work, latency: depth * latency::ARITHMETIC, ..Lowered::default() }
    }
}

/// A program, with who writes and reads each register.
struct Lowering<'p> {
    program: &'p Program,
    gpu: &'p Gpu,
    writers: Vec<Vec<usize>>,
    readers: Vec<Vec<usize>>,
    loops: &'p [Loop],
}

pub(super) fn lower(
    program: &Program,
    loops: &[Loop],
    merged: &[Option<Merged>],
    gpu: &Gpu,
) -> Vec<Lowered> {
    let lists = || vec![Vec::new(); (program.rows + program.predicates) as usize];
    let mut lowering = Lowering { program, gpu, writers: lists(), readers: lists(), loops };
    for (pc, note) in program.notes.iter().enumerate() {
        program.outputs(note).for_each(|it| lowering.writers[it as usize].push(pc));
        program.inputs(note).for_each(|it| lowering.readers[it as usize].push(pc));
    }
    let mut all: Vec<_> = (0..program.code.len()).map(|pc| lowering.lower(pc)).collect();
    for (pc, merged) in merged.iter().enumerate() {
        if let (Some(merged), Op::Load(it) | Op::Store(it)) = (merged, &program.code[pc].op) {
            all[pc].work = all[pc].work.times(it.bytes() as f32 / merged.width as f32);
        }
    }
    let unrolled: Vec<_> = loops.iter().filter(|own| lowering.is_unrolled(own, &all)).collect();
    for own in unrolled {
        let latch = own.body[own.body.len() - 1];
        all[latch].role = Role::Straightened { is_latch: true };
        let is_counting = |&&pc: &&usize| {
            let note = &program.notes[pc];
            note.reads.len() == 2 && own.counters.iter().any(|it| note.writes.contains(&it.low))
        };
        for &pc in own.body.iter().filter(is_counting).chain(&own.bounds).chain([&latch]) {
            all[pc].work = all[pc].work.times(1.0 / UNROLLING as f32);
            all[pc].latency /= UNROLLING as f32;
        }
    }
    for (lowered, note) in all.iter_mut().zip(&program.notes) {
        // A warp has a quarter of its multiprocessor's arithmetic.
        let is_waited_for = lowered.role != Role::Start(Queue::Products);
        let pipes =
            Limit::ARITHMETIC.into_iter().filter(|&it| is_waited_for || it != Limit::Tensor);
        lowered.own = 4.0 * pipes.map(|it| lowered.work[it]).fold(0.0, f32::max);
        (lowered.inputs, lowered.outputs) =
            (program.inputs(note).collect(), program.outputs(note).collect());
    }
    all
}

impl Lowering<'_> {
    fn lower(&self, pc: usize) -> Lowered {
        let (note, gpu) = (&self.program.notes[pc], self.gpu);
        let has = |part: &str| note.opcode().split('.').any(|it| it == part);
        let one = |role, latency| Lowered { role, latency, ..EITHER.lowered(gpu) };
        let with = |mut lowered: Lowered, limit, cycles| {
            lowered.work[limit] += cycles;
            lowered
        };
        let product = |factor_bits: usize, share: f32| {
            let rate = if factor_bits == 64 {
                4.0 * gpu.multiprocessor().fp64_lanes
            } else {
                gpu.tensor_operations() * share * 16.0 / factor_bits as f32
            };
            32.0 * note.flops_per_lane as f32 / rate
        };
        match &self.program.code[pc].op {
            Op::Load(_) | Op::Store(_) if has("param") => {
                Lowered { role: Role::Free, ..Lowered::default() }
            }
            // With a fixed address, a constant is an operand.
            Op::Load(load) if has("const") && load.address.base == Value::ZERO => {
                Lowered { role: Role::Free, ..Lowered::default() }
            }
            Op::Load(load) => {
                let is_cached =
                    load.ordering.strength == Strength::Plain && !has("cg") && !has("cv");
                one(Role::Load { is_cached, is_read_only: has("nc") || has("const") }, latency::L1)
            }
            Op::Store(_) => one(Role::Store, 0.0),
            Op::Atomic(atomic) => one(Role::Atomic(self.update(atomic, note)), latency::L2),
            Op::Fence(Fence { scope: Scope::Block, .. }) => one(Role::Blocking, latency::SHARED),
            Op::Fence(_) => one(Role::Blocking, 2.0 * latency::L2),
            Op::Copy(copy) => one(
                match **copy {
                    AsyncCopy::Small { .. } => Role::Start(Queue::Copies),
                    AsyncCopy::Commit => Role::Commit(Queue::Copies),
                    AsyncCopy::Wait(allowed) => Role::Wait(Queue::Copies, allowed),
                    AsyncCopy::WaitAll => Role::Wait(Queue::Copies, 0),
                    AsyncCopy::Bulk(_) => Role::Bulk,
                    _ => Role::Plain,
                },
                0.0,
            ),
            Op::Mbarrier(it)
                if matches!(**it, Mbarrier { action: MbarrierAction::Test { .. }, .. }) =>
            {
                one(Role::Await, latency::SHARED)
            }
            Op::Control(Control::Branch(target)) if self.is_predicated(pc, *target) => {
                Lowered { role: Role::Straightened { is_latch: false }, ..Lowered::default() }
            }
            Op::Control(_) => one(Role::Branch, 0.0),
            Op::Collective(op) => match &**op {
                Collective::Exchange(_) if ["shfl", "redux", "match"].contains(&note.name()) => {
                    with(one(Role::Plain, latency::SHUFFLE), Limit::SharedMemory, 1.0)
                }
                Collective::Barrier(it) if it.waits && it.threads.is_none() => {
                    one(Role::Barrier, 0.0)
                }
                Collective::Barrier(_) => one(Role::Blocking, latency::SHARED),
                Collective::ClusterWait => one(Role::Blocking, latency::L2),
                Collective::Matrices(it) if it.is_store => one(Role::Store, 0.0),
                Collective::Fragment(it) if it.is_store => one(Role::Store, 0.0),
                Collective::Matrices(_) | Collective::Fragment(_) => {
                    one(Role::Load { is_cached: true, is_read_only: false }, latency::L1)
                }
                Collective::Mma(mma) => {
                    let share = if gpu.capability.0 == 9 || gpu.capability.0 == 10 {
                        MMA_SHARE
                    } else {
                        1.0
                    };
                    with(
                        one(Role::Plain, latency::TENSOR),
                        Limit::Tensor,
                        product(mma.a.element.bits(), share),
                    )
                }
                Collective::Wgmma(wgmma) => {
                    // Each line of an operand has 32 bytes, and four warps share the reading of B.
                    let own_rows =
                        if matches!(wgmma.a, WgmmaSource::Descriptor(_)) { 16 } else { 0 };
                    let passes = (own_rows + wgmma.d.length / 4) as f32 / 4.0;
                    let start =
                        with(one(Role::Start(Queue::Products), 0.0), Limit::SharedMemory, passes);
                    with(start, Limit::Tensor, product(wgmma.factors[0].bits(), 1.0))
                }
                Collective::WgmmaCommit => one(Role::Commit(Queue::Products), 0.0),
                Collective::WgmmaWait(allowed) => one(Role::Wait(Queue::Products, *allowed), 0.0),
                _ => one(Role::Plain, latency::ARITHMETIC),
            },
            op if op.is_arithmetic() => {
                let (mix, is_blocking) = self.arithmetic(pc, &has);
                Lowered {
                    role: if is_blocking { Role::Blocking } else { Role::Plain },
                    ..mix.lowered(gpu)
                }
            }
            _ => one(Role::Plain, latency::ARITHMETIC),
        }
    }

    /// Also whether it has a branch to a slow path.
    fn arithmetic(&self, pc: usize, has: &dyn Fn(&str) -> bool) -> (Mix, bool) {
        let (note, op) = (&self.program.notes[pc], &self.program.code[pc].op);
        let is_half = ["f16", "bf16", "f16x2", "bf16x2"].into_iter().any(has);
        let (is_f32, is_f64) = (has("f32"), has("f64"));
        let (is_wide, is_rough) =
            (["s64", "u64", "b64"].into_iter().any(has), has("approx") || has("full"));
        let halves = if is_wide { 2.0 } else { 1.0 };
        let feeds =
            |names: &[&str]| self.only_reader(note).is_some_and(|it| names.contains(&it.name()));
        let exact = |counts, depth| (mix(counts, depth), true);
        let mix = match note.name() {
            "mov" if note.text.contains("%tid") || note.text.contains("%ctaid") => {
                Mix { depth: 5.0, ..EITHER }
            }
            "mov" if is_wide || !note.text.contains('{') => NOTHING,
            "cvta" => NOTHING,
            // It joins the comparison or the instruction that it feeds.
            _ if matches!(op, Op::Logic(..)) => NOTHING,
            "neg" | "abs" if is_f32 || is_f64 || is_half => NOTHING,
            "not" => NOTHING,
            "div" if is_f64 => return exact([4.0, 1.0, 0.0, 2.0, 8.0, 1.0], 27.0),
            "sqrt" | "rcp" if is_f64 && !is_rough => {
                return exact([6.0, 0.0, 0.0, 1.0, 8.0, 1.0], 27.0);
            }
            "rsqrt" if is_f64 && !has("ftz") => return exact([4.0, 0.0, 0.0, 1.0, 5.0, 1.0], 20.0),
            "div" if is_f32 && !is_rough => return exact([3.0, 5.0, 0.0, 0.0, 0.0, 2.0], 14.0),
            "sqrt" | "rcp" if is_f32 && !is_rough => {
                return exact([4.0, 4.0, 0.0, 2.0, 0.0, 1.0], 13.0);
            }
            "div" if is_f32 => mix([0.0, 3.0, 0.0, 1.0, 0.0, 1.0], 7.0),
            "div" | "rem" if is_wide => return exact([28.0, 0.0, 24.0, 20.0, 0.0, 3.0], 70.0),
            // The divisor's reciprocal is worked out once for a loop.
            "div" | "rem" => {
                let signs = if has("s32") { 4.0 } else { 0.0 };
                let quotient = mix([3.0, 0.0, 3.0, 3.0 + signs, 0.0, 0.0], 13.0 + signs / 2.0);
                match self.is_fixed_in_loop(
                    pc,
                    note.reads.last_chunk().map_or(rows::ZERO, |[low, _]| *low),
                ) {
                    true => quotient,
                    false => Mix {
                        either: 7.0,
                        multiplies: 6.0,
                        special: 3.0,
                        depth: quotient.depth + 14.0,
                        ..quotient
                    },
                }
            }
            "sin" | "cos" => Mix { fp32: 1.0, depth: SPECIAL.depth + 1.0, ..SPECIAL },
            "rcp" | "sqrt" | "rsqrt" | "ex2" | "lg2" if is_f32 && !has("ftz") => {
                mix([0.0, 2.0, 0.0, 1.0, 0.0, 1.0], SPECIAL.depth + 4.0)
            }
            "rcp" | "sqrt" | "rsqrt" | "ex2" | "lg2" | "tanh" | "popc" | "clz" | "brev"
            | "bfind" => SPECIAL,
            "cvt" if is_f64 => Mix { fp64: 1.0, ..SPECIAL },
            "cvt" if is_half => INTEGER,
            "cvt" if is_f32 && (is_wide || ["rzi", "rni", "rmi", "rpi"].into_iter().any(has)) => {
                SPECIAL
            }
            "cvt" if is_f32 => {
                if has("sat") {
                    NOTHING
                } else {
                    INTEGER
                }
            }
            "cvt" => NOTHING,
            "mul" if !has("rn") && (is_f32 || is_f64) && feeds(&["add", "sub"]) => NOTHING,
            "add" | "sub" | "mul" | "fma" | "mad" | "setp" | "min" | "max" if is_f64 => FP64,
            "add" | "sub" | "mul" | "fma" | "mad" if is_f32 => FP32,
            "add" | "sub" | "mul" | "fma" if is_half => FP32,
            // A scaled index joins the addition that makes it an address.
            "mul" | "shl" if (has("wide") || note.name() == "shl") && feeds(&["add"]) => NOTHING,
            "add" if is_wide && self.is_scaled(note) => MULTIPLY,
            "add" if self.is_offset(note) => NOTHING,
            "add" | "sub" | "neg" | "shl" | "addc" | "subc" => EITHER.times(halves),
            "mul" | "mad" if is_wide => MULTIPLY.times(if has("hi") { 8.0 } else { 4.0 }),
            "mul" | "mad" | "madc" | "mul24" | "mad24" | "dp4a" | "dp2a" => {
                MULTIPLY.times(if has("hi") { 2.0 } else { 1.0 })
            }
            // One instruction does any function of three inputs.
            "and" | "or" | "xor" if note.reads.len() <= 2 && feeds(&["and", "or", "xor"]) => {
                NOTHING
            }
            _ => INTEGER.times(halves),
        };
        (mix, false)
    }

    fn only_reader(&self, note: &Note) -> Option<&Note> {
        let &[reader] = &self.readers[self.program.outputs(note).next()? as usize][..] else {
            return None;
        };
        Some(&self.program.notes[reader])
    }

    fn is_scaled(&self, note: &Note) -> bool {
        let scales = |&pc: &usize| {
            ["mul.wide", "shl"].iter().any(|it| self.program.notes[pc].opcode().starts_with(it))
        };
        self.program.inputs(note).any(|it| self.writers[it as usize].iter().any(scales))
    }

    /// Whether it adds a constant that can go into the address of an access.
    fn is_offset(&self, note: &Note) -> bool {
        let is_base = |reader: &Note| {
            ["ld", "st"].contains(&reader.name()) && reader.reads.contains(&note.writes[0])
        };
        note.reads.len() == 2 && self.only_reader(note).is_some_and(is_base)
    }

    fn is_fixed_in_loop(&self, pc: usize, register: Register) -> bool {
        let mut around = self.loops.iter().filter(|own| own.holds(self.program, pc));
        around.any(|own| {
            !self.writers[register as usize].iter().any(|&it| own.holds(self.program, it))
        })
    }

    fn update(&self, atomic: &Atomic, note: &Note) -> Update {
        let is_float = note.opcode().contains(".f") || note.opcode().contains(".bf");
        let is_simple =
            !is_float && matches!(atomic.kind, AtomicKind::Counting | AtomicKind::Monotonic);
        let is_uniform = is_simple && self.program.is_uniform_in_block(atomic.address.base);
        let counts = is_simple
            && atomic.bytes == 4
            && atomic.results.iter().all(|&it| it == Value::SINK)
            && note.text.trim_end_matches(';').ends_with(", 1");
        let is_looped = is_float || atomic.bytes == 8 && is_simple;
        Update { is_combined: [is_uniform, is_uniform || counts], is_float, is_looped }
    }

    fn is_predicated(&self, pc: usize, target: usize) -> bool {
        let (code, Some(skipped)) = (&self.program.code, self.program.code.get(pc + 1..target))
        else {
            return false;
        };
        let is_simple = |op: &Op| {
            op.is_arithmetic() && !matches!(op, Op::Scalar(..))
                || matches!(op, Op::Load(_) | Op::Store(_))
        };
        let is_free = |pc: &usize| ["mov", "cvta", "cvt"].contains(&self.program.notes[*pc].name());
        code[pc].guard != Condition::TRUE
            && skipped.len() <= 2 * PREDICATED
            && (pc + 1..target).filter(|pc| !is_free(pc)).count() <= PREDICATED
            && skipped.iter().all(|it| is_simple(&it.op))
    }

    /// It must be straight, small, and have a count of trips that is easy to find.
    fn is_unrolled(&self, own: &Loop, lowered: &[Lowered]) -> bool {
        let (program, &[bound]) = (self.program, &own.bounds[..]) else { return false };
        let Op::Compare(compare) = &program.code[bound].op else { return false };
        let is_ordered = matches!(compare.test, Test::Signed(it) | Test::SignedWide(it) | Test::Unsigned(it) | Test::UnsignedWide(it) if it.less != it.greater);
        let inputs = || program.inputs(&program.notes[bound]);
        let steps_evenly = |it: Register| {
            let mut steps = self.writers[it as usize].iter().filter(|&&pc| own.holds(program, pc));
            steps.all(|&pc| program.notes[pc].reads.len() == 2)
        };
        let (latch, rest) = own.body.split_last().expect("a loop has its header");
        let is_straight = |pc: &usize| !matches!(lowered[*pc].role, Role::Branch | Role::Blocking);
        !own.may_break
            && own.body.len() <= 96
            && lowered[*latch].role == Role::Branch
            && rest.iter().all(is_straight)
            && !program.rolled.iter().any(|&pc| own.body.contains(&pc))
            && (is_ordered || program.notes[bound].reads.len() == 2)
            && inputs().all(steps_evenly)
    }
}
