//! From the syntax tree to a [`Program`].

mod bits;
mod compare;
mod control;
mod convert;
mod copy;
mod float;
mod integer;
mod memory;
mod names;
mod operands;
mod refusals;
mod statics;
mod sync;
mod tensor;
mod video;

pub(crate) use statics::variables;

use names::Names;
use operands::Decoder;

use crate::program::{self, Condition, Control, Note, Op, Program, floats, flow, library, order};
use crate::syntax::{self, Origin, StateSpace, Statement, Unit};
use crate::{Error, limits};

/// Why an instruction was not decoded.
enum Reject {
    /// It may be good PTX, but the simulator lacks it.
    Unsupported,
    /// The simulator has the instruction, and lacks the operand of this name.
    UnsupportedName(String),
    Malformed(String),
}

type Decoded<T = Op> = Result<T, Reject>;

fn malformed<T>(message: impl Into<String>) -> Decoded<T> {
    Err(Reject::Malformed(message.into()))
}

/// Decodes an entry and every function that it can reach.
pub(crate) fn program(unit: &Unit, entry: &str) -> Result<Program, Error> {
    let mut program = Program { name: entry.to_owned(), ..Program::default() };
    let reach = statics::Reach::from(unit, entry);
    let mut names = Names::new(&reach, &mut program)?;
    for &position in &reach.functions {
        if position == reach.entry {
            program.entry = program.functions.len();
        }
        function(&unit.functions[position], position, &mut names, &mut program)?;
    }
    names.finish(&mut program);
    flow::drop_unused_results(&mut program);
    flow::mark_polls(&mut program);
    floats::mark_floats(&mut program);
    program.stale = program.find_unset();
    program.unset = program.stale.clone();
    program.has_own_memory |= program.uses_heap();
    library::trust(&mut program, unit);
    Ok(program)
}

fn function<'a>(
    source: &'a syntax::Function,
    position: usize,
    names: &mut Names<'a>,
    program: &mut Program,
) -> Result<(), Error> {
    let start = program.code.len();
    let (rows, predicates) = (names.rows, names.predicates);
    let (parameters, results) = names.enter_function(source, start)?;
    if let Some(body) = &source.body {
        let mut last_source = None;
        for statement in body {
            match statement {
                Statement::Open => names.open(),
                Statement::Close => names.close(),
                Statement::Declare(variable) => {
                    program.has_own_memory |= variable.space == StateSpace::Local;
                    names.declare(variable)?;
                }
                Statement::NoUnroll => program.rolled.push(program.code.len()),
                Statement::Label(_) | Statement::BranchTargets(..) => {}
                Statement::Instruction(instruction) => {
                    append(instruction, names, program)?;
                    last_source = instruction.origin.source;
                }
            }
        }
        // Running off the end returns.
        let origin = Origin { line: source.last_line, span: 0..0, source: last_source };
        let opcode = "ret".to_owned();
        append(
            &syntax::Instruction { guard: None, opcode, operands: Vec::new(), origin },
            names,
            program,
        )?;
        order::rank(&mut program.code[start..], start).map_err(|at| {
            let message = format!("loops are nested more than {} deep", limits::NESTING);
            Error::malformed(program.notes[start + at].origin.line, message)
        })?;
    }
    program.functions.push(program::Function {
        position,
        name: source.name.clone(),
        start: source.body.as_ref().map(|_| start),
        frame_bytes: names.frame_bytes,
        parameters,
        results,
        rows: rows..names.rows,
        predicates: predicates..names.predicates,
    });
    Ok(())
}

fn append(
    source: &syntax::Instruction,
    names: &mut Names,
    program: &mut Program,
) -> Result<(), Error> {
    let origin = source.origin.clone();
    let fail = |message| Error::malformed(source.origin.line, message);
    let mut decoder = Decoder::new(source, names);
    let mut guard = Condition::TRUE;
    let decoded = (|| {
        if let Some(operand) = &source.guard {
            guard = decoder.condition_of(operand)?;
        }
        let op = decoder.decode()?;
        decoder.finish().map(|()| op)
    })();
    let op = match decoded {
        Ok(op) => op,
        Err(Reject::Unsupported) => Op::Control(Control::Unsupported(source.opcode.clone())),
        Err(Reject::UnsupportedName(name)) => Op::Control(Control::Unsupported(name)),
        Err(Reject::Malformed(why)) => return Err(fail(format!("`{:.80}`: {why}", source.opcode))),
    };
    let Decoder { flops_per_lane, reads, writes, tests, sets, .. } = decoder;
    if (names.rows + names.predicates) as usize > limits::REGISTERS {
        return Err(fail(format!("the kernel has more than {} registers", limits::REGISTERS)));
    }
    if program.code.len() + names.table_targets >= limits::INSTRUCTIONS {
        return Err(fail(format!(
            "the kernel has more than {} instructions",
            limits::INSTRUCTIONS
        )));
    }
    program.can_trap |= matches!(op, Op::Control(Control::Trap(_)));
    program.needs_shadow |= op.needs_shadow();
    program.can_release |= op.releases();
    program.code.push(program::Instruction { op, guard, rank: 0, latch: 0, depth: 0 });
    let words: Vec<_> = names.text()[origin.span.clone()].split_whitespace().collect();
    let text = if words.is_empty() { source.opcode.clone() } else { words.join(" ") };
    program.notes.push(Note {
        origin,
        text,
        flops_per_lane,
        float_bytes: None,
        is_library: false,
        reads,
        writes,
        tests,
        sets,
    });
    Ok(())
}

impl Decoder<'_, '_> {
    fn decode(&mut self) -> Decoded {
        self.refuse_as_ptxas_does()?;
        match self.name {
            "add" | "sub" | "mul" | "mad" | "div" | "min" | "max" | "abs" | "neg" => {
                let of = self.take_type()?;
                if of.is_float() { self.float(of) } else { self.integer(of) }
            }
            "fma" | "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh"
            | "copysign" => self.take_type().and_then(|of| self.float(of)),
            "addc" | "subc" | "madc" | "rem" | "mul24" | "mad24" | "sad" | "dp4a" | "dp2a" => {
                self.take_type().and_then(|of| self.integer(of))
            }
            "and" | "or" | "xor" | "not" | "cnot" | "shl" | "shr" | "shf" | "lop3" | "popc"
            | "clz" | "brev" | "bfind" | "bfe" | "bfi" | "prmt" | "bmsk" | "szext" | "fns" => {
                self.bits()
            }
            "setp" => self.set_predicate(),
            "set" => self.set(),
            "selp" => self.select(),
            "slct" => self.select_by_sign(),
            "testp" => self.test_class(),
            "mov" => self.mov(),
            "cvt" => self.convert(),
            "cvta" => self.convert_address(),
            "isspacep" => self.test_space(),
            "getctarank" => self.owning_rank(),
            "mapa" => self.map_to_peer(),
            "ld" | "ldu" | "st" => self.transfer(),
            "atom" | "red" => self.atomic(),
            "cp" => self.copy(),
            "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "brkpt" => self.control(),
            "bar" | "barrier" => self.barrier(),
            "mbarrier" => self.mbarrier(),
            "fence" | "membar" => self.fence(),
            "shfl" | "vote" | "match" | "redux" | "elect" | "activemask" => self.exchange(),
            "ldmatrix" | "stmatrix" | "movmatrix" => self.matrices(),
            "mma" => self.mma(),
            "wmma" => self.wmma(),
            "tensormap" => self.tensor_map(),
            "wgmma" => self.wgmma(),
            "griddepcontrol" => match self.require_any(&["wait", "launch_dependents"])? {
                "wait" => Ok(Op::AwaitPreviousLaunch),
                _ => Ok(Op::Nothing),
            },
            // These change only timing.
            "nanosleep" | "prefetch" | "prefetchu" | "setmaxnreg" | "pmevent" | "createpolicy"
            | "applypriority" => Ok(self.ignore()),
            name if name.starts_with('v') => self.video(),
            _ => Err(Reject::Unsupported),
        }
    }
}
