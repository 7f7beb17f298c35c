//! What a module declares at its top level: which parts a kernel reaches, and initial values.

use std::collections::{BTreeSet, HashMap};

use crate::memory::{Buffer, Memory, address};
use crate::numeric::Format;
use crate::syntax::{Instruction, Operand, StateSpace, Statement, Type, Unit, Variable, unmangled};
use crate::{Error, limits};

#[derive(Clone, Copy)]
pub(super) enum Item {
    Function(usize),
    Variable(usize),
}

impl Item {
    pub fn address(self, unit: &Unit) -> u64 {
        match self {
            Self::Function(position) => address::FUNCTIONS + position as u64,
            Self::Variable(position) => unit.variable_address(position),
        }
    }
}

impl Unit {
    pub fn variable_address(&self, position: usize) -> u64 {
        address::region(self.first_region.unwrap_or(address::FIRST_VARIABLE) + position as u64)
    }
}

/// The bits of a number as type `of`.
pub(super) fn literal(operand: &Operand, of: Type) -> Option<u64> {
    Some(match (operand, Format::of(of).filter(|format| format.bits() >= 32)) {
        (&Operand::Integer(value), Some(format)) => format.nearest(value as f64),
        (&Operand::Integer(value), None) => value as u64,
        (&Operand::F32(bits), Some(Format::Double)) => f64::from(f32::from_bits(bits)).to_bits(),
        (&Operand::F32(bits), _) => bits.into(),
        (&Operand::F64(bits), Some(format)) => format.nearest(f64::from_bits(bits)),
        (&Operand::F64(bits), None) => bits,
        _ => return None,
    })
}

fn items(unit: &Unit) -> HashMap<&str, Item> {
    let variables = unit.variables.iter().enumerate();
    let mut items: HashMap<_, _> =
        variables.map(|(at, v)| (&*v.name, Item::Variable(at))).collect();
    for (position, function) in unit.functions.iter().enumerate() {
        if function.body.is_some() || !items.contains_key(&*function.name) {
            items.insert(&function.name, Item::Function(position));
        }
    }
    items
}

/// The functions and variables that an entry names, directly or through others.
pub(super) struct Reach<'a> {
    pub unit: &'a Unit,
    pub items: HashMap<&'a str, Item>,
    pub entry: usize,
    pub functions: BTreeSet<usize>,
    pub variables: BTreeSet<usize>,
    pub has_reserved_shared: bool,
}

impl<'a> Reach<'a> {
    pub fn from(unit: &'a Unit, entry: &str) -> Self {
        let mut defined = unit.functions.iter();
        let entry = defined.position(|f| f.name == entry && f.is_entry && f.body.is_some());
        let entry = entry.expect("the module lists only entries that it defines");
        let (mut functions, mut variables) = (BTreeSet::new(), BTreeSet::new());
        let items = items(unit);
        let (mut found, mut has_reserved_shared) = (vec![Item::Function(entry)], false);
        let mut calls_pointers = false;
        while let Some(item) = found.pop() {
            let mut is_indirect = false;
            let mut visit = |name: &str| {
                has_reserved_shared |= name.starts_with("%reserved_smem_offset");
                found.extend(items.get(name));
            };
            match item {
                Item::Function(position) if functions.insert(position) => {
                    for statement in unit.functions[position].body.iter().flatten() {
                        if let Statement::Instruction(instruction) = statement {
                            instruction.operands.iter().for_each(|op| each_name(op, &mut visit));
                            is_indirect |=
                                callee(instruction).is_some_and(|it| !items.contains_key(it));
                        }
                    }
                }
                Item::Variable(position) if variables.insert(position) => {
                    let values = unit.variables[position].initialiser.iter();
                    values.for_each(|value| each_name(value, &mut visit));
                }
                _ => {}
            }
            // The pointer may have come from another kernel, as an object's table of methods does.
            if is_indirect && !std::mem::replace(&mut calls_pointers, true) {
                found.extend(pointed_to(unit, &items));
            }
        }
        Self { unit, items, entry, functions, variables, has_reserved_shared }
    }

    /// The shared variables in reach, at the top level and inside functions.
    pub fn shared(&self) -> impl Iterator<Item = &'a Variable> {
        let unit = self.unit;
        let statements =
            self.functions.iter().flat_map(|&at| unit.functions[at].body.iter().flatten());
        let inner = statements.filter_map(|statement| match statement {
            Statement::Declare(variable) => Some(variable),
            _ => None,
        });
        let outer = self.variables.iter().map(|&at| &unit.variables[at]);
        outer.chain(inner).filter(|variable| variable.space == StateSpace::Shared)
    }
}

/// The function or register that an instruction calls, if it is a call.
fn callee(instruction: &Instruction) -> Option<&str> {
    let mut operands =
        instruction.operands.iter().filter(|_| instruction.opcode.starts_with("call"));
    operands
        .find_map(|operand| if let Operand::Name(name) = operand { Some(&**name) } else { None })
}

/// The functions whose addresses anything in the module takes.
fn pointed_to(unit: &Unit, items: &HashMap<&str, Item>) -> Vec<Item> {
    let statements = unit.functions.iter().flat_map(|function| function.body.iter().flatten());
    let operands = statements.flat_map(|statement| match statement {
        Statement::Instruction(it) if callee(it).is_none() => &it.operands[..],
        _ => &[],
    });
    let mut found = Vec::new();
    for operand in operands.chain(unit.variables.iter().flat_map(|it| &it.initialiser)) {
        each_name(operand, &mut |name| found.extend(items.get(name)));
    }
    found.retain(|item| matches!(*item, Item::Function(at) if !unit.functions[at].is_entry));
    found
}

fn each_name(operand: &Operand, visit: &mut impl FnMut(&str)) {
    match operand {
        Operand::Name(name) | Operand::Offset(name, _) | Operand::Element(name, _) => visit(name),
        Operand::Address(items) | Operand::List(items) => {
            items.iter().for_each(|item| each_name(item, visit));
        }
        Operand::Masked(_, inner) => each_name(inner, visit),
        _ => {}
    }
}

/// The module's `.global` and `.const` variables with their initial values, in order of address.
pub(crate) fn variables(unit: &Unit) -> Result<Vec<Buffer>, Error> {
    let items = items(unit);
    let address_of = |name: &str| Some(items.get(name)?.address(unit));
    let (mut buffers, mut total) = (Vec::new(), 0);
    for (position, variable) in unit.variables.iter().enumerate() {
        let fail =
            |why: &str| Error::malformed(variable.line, format!("`{}` {why}", variable.name));
        if !matches!(variable.space, StateSpace::Global | StateSpace::Constant) {
            continue;
        }
        total += variable.size();
        let base = unit.variable_address(position);
        if total > limits::VARIABLE_BYTES || base >= address::region(address::FIRST_ALLOCATION) {
            return Err(fail("passes the limit on a module's variables"));
        }
        let mut bytes = vec![0; variable.size() as usize];
        let mut elements = bytes.chunks_exact_mut(variable.element.bytes() as usize);
        for value in &variable.initialiser {
            let bits =
                evaluate(value, variable, &address_of).ok_or_else(|| fail("has a bad value"))?;
            let element = elements.next().ok_or_else(|| fail("has too many values"))?;
            element.copy_from_slice(&u128::from(bits).to_le_bytes()[..element.len()]);
        }
        let is_constant = variable.space == StateSpace::Constant;
        let label = format!("`{}`", unmangled(&variable.name));
        buffers.push(Buffer::new(base, label, Memory::filled(bytes), is_constant));
    }
    Ok(buffers)
}

fn evaluate(
    value: &Operand,
    of: &Variable,
    address_of: &impl Fn(&str) -> Option<u64>,
) -> Option<u64> {
    match value {
        Operand::Name(name) => address_of(name),
        Operand::Offset(name, by) => Some(address_of(name)?.wrapping_add(*by as u64)),
        Operand::Masked(mask, inner) => {
            (evaluate(inner, of, address_of)? & mask).checked_shr(mask.trailing_zeros())
        }
        _ => literal(value, of.element),
    }
}
