//! Takes an instruction's modifiers and operands one by one. A modifier left over makes the
//! instruction unsupported, so none is ever ignored by accident.

use super::names::{Names, Symbol};
use super::statics::literal;
use super::{Decoded, Reject, malformed};
use crate::memory::address;
use crate::program::{
    Address, Condition, Op, PredicateId, RowId, Value, WideOp, Window, WordOp, rows,
};
use crate::syntax::{Instruction, Operand, Type};

pub(super) struct Decoder<'i, 'a> {
    pub names: &'i mut Names<'a>,
    /// The opcode without its modifiers.
    pub name: &'i str,
    /// The instruction as written.
    pub text: &'a str,
    pub modifiers: Vec<&'i str>,
    pub operands: &'i [Operand],
    pub flops_per_lane: u64,
    pub reads: Vec<RowId>,
    pub writes: Vec<RowId>,
    pub tests: Vec<PredicateId>,
    pub sets: Vec<PredicateId>,
}

impl<'i, 'a> Decoder<'i, 'a> {
    pub fn new(instruction: &'i Instruction, names: &'i mut Names<'a>) -> Self {
        let mut parts = instruction.opcode.split('.');
        let (name, operands) = (parts.next().unwrap_or_default(), &instruction.operands[..]);
        let (modifiers, (reads, writes, tests, sets)) = (parts.collect(), Default::default());
        let text = &names.text()[instruction.origin.span.clone()];
        Self {
            names,
            name,
            text,
            modifiers,
            operands,
            flops_per_lane: 0,
            reads,
            writes,
            tests,
            sets,
        }
    }

    pub fn finish(&self) -> Decoded<()> {
        if !self.modifiers.is_empty() {
            return Err(Reject::Unsupported);
        }
        if self.operands.is_empty() { Ok(()) } else { malformed("too many operands") }
    }

    /// Drops the rest of an instruction that has no effect here.
    pub fn ignore(&mut self) -> Op {
        self.modifiers.clear();
        self.operands = &[];
        Op::Nothing
    }

    /// Takes the first modifier that `parse` accepts.
    pub fn take_with<T>(&mut self, parse: impl Fn(&'i str) -> Option<T>) -> Option<T> {
        let mut modifiers = self.modifiers.iter().enumerate();
        let (index, value) = modifiers.find_map(|(index, name)| Some((index, parse(name)?)))?;
        self.modifiers.remove(index);
        Some(value)
    }

    pub fn take_any(&mut self, choices: &[&str]) -> Option<&'i str> {
        self.take_with(|name| choices.contains(&name).then_some(name))
    }

    pub fn take(&mut self, modifier: &str) -> bool {
        self.take_any(&[modifier]).is_some()
    }

    pub fn require_any(&mut self, choices: &[&str]) -> Decoded<&'i str> {
        self.take_any(choices).ok_or(Reject::Unsupported)
    }

    pub fn take_type(&mut self) -> Decoded<Type> {
        self.take_with(Type::parse).filter(|of| of.bits <= 64).ok_or(Reject::Unsupported)
    }

    pub fn next(&mut self) -> Decoded<&'i Operand> {
        self.operands.split_off_first().map_or_else(|| malformed("too few operands"), Ok)
    }

    /// The next operand as a list; one without braces is a list of one.
    pub fn list(&mut self) -> Decoded<&'i [Operand]> {
        Ok(match self.next()? {
            Operand::List(items) => items,
            single => std::slice::from_ref(single),
        })
    }

    /// The next operand, and what follows a `|` in it.
    pub fn pair(&mut self) -> Decoded<(&'i Operand, Option<&'i Operand>)> {
        Ok(match self.next()? {
            Operand::Pair(both) => (&both[0], Some(&both[1])),
            single => (single, None),
        })
    }

    pub fn immediate(&mut self) -> Decoded<i64> {
        match self.next()? {
            &Operand::Integer(value) => Ok(value),
            _ => malformed("expected a whole number"),
        }
    }

    /// The symbol that an operand names, and the offset added to it.
    pub fn symbol_of(&mut self, operand: &Operand) -> Decoded<(Symbol, u64)> {
        let (name, offset) = match operand {
            Operand::Name(name) => (name, 0),
            Operand::Offset(name, offset) => (name, *offset as u64),
            Operand::Element(name, index) => {
                (name, (*index as u64).wrapping_mul(self.names.element_bytes(name)))
            }
            _ => return malformed("expected a register or a name"),
        };
        match self.names.lookup(name) {
            Some(Symbol::Unsupported) => Err(Reject::UnsupportedName(format!("{name:.80}"))),
            Some(symbol) => Ok((symbol, offset)),
            None => malformed(format!("`{name:.80}` is not declared")),
        }
    }

    pub fn source_of(&mut self, operand: &Operand, of: Type) -> Decoded<Value> {
        if let Some(bits) = literal(operand, of) {
            return Ok(self.names.constant(if of.bits > 32 { bits } else { bits & 0xffff_ffff }));
        }
        match self.symbol_of(operand)? {
            (Symbol::Register(value), 0) => {
                self.reads.extend([value.low, value.high]);
                Ok(value)
            }
            (Symbol::Fixed(_, address), offset) => {
                Ok(self.names.constant(address.wrapping_add(offset)))
            }
            (Symbol::Predicate(_), _) => malformed("expected a value, found a predicate"),
            _ => Err(Reject::Unsupported),
        }
    }

    pub fn source(&mut self, of: Type) -> Decoded<Value> {
        self.next().and_then(|operand| self.source_of(operand, of))
    }

    /// A source for each of `types`, then zeros.
    pub fn sources<const N: usize>(&mut self, types: &[Type]) -> Decoded<[Value; N]> {
        let mut values = [Value::ZERO; N];
        for (value, &of) in values.iter_mut().zip(types) {
            *value = self.source(of)?;
        }
        Ok(values)
    }

    /// A 32-bit source if an operand is left.
    pub fn optional_source(&mut self) -> Decoded<Option<Value>> {
        (!self.operands.is_empty()).then(|| self.source(Type::B32)).transpose()
    }

    pub fn destination_of(&mut self, operand: &Operand) -> Decoded<Value> {
        if is_sink(operand) {
            return Ok(Value::SINK);
        }
        match self.symbol_of(operand)? {
            (Symbol::Register(Value { low, high }), 0) if !self.names.is_fixed(low) => {
                self.writes.extend([low, high]);
                Ok(Value { low, high: if high == rows::ZERO { rows::SINK } else { high } })
            }
            _ => malformed("expected a register to write"),
        }
    }

    pub fn destination(&mut self) -> Decoded<Value> {
        self.next().and_then(|operand| self.destination_of(operand))
    }

    pub fn condition_of(&mut self, operand: &Operand) -> Decoded<Condition> {
        match operand {
            Operand::Not(inner) => Ok(self.condition_of(inner)?.negated()),
            Operand::Integer(0) => Ok(Condition::FALSE),
            Operand::Integer(_) => Ok(Condition::TRUE),
            _ => {
                let predicate = self.named_predicate(Some(operand))?;
                self.tests.push(predicate);
                Ok(Condition { predicate, flip: 0 })
            }
        }
    }

    pub fn condition(&mut self) -> Decoded<Condition> {
        self.next().and_then(|operand| self.condition_of(operand))
    }

    /// A predicate to write.
    pub fn predicate_of(&mut self, operand: Option<&Operand>) -> Decoded<PredicateId> {
        self.named_predicate(operand).inspect(|&predicate| self.sets.push(predicate))
    }

    fn named_predicate(&mut self, operand: Option<&Operand>) -> Decoded<PredicateId> {
        match operand.filter(|operand| !is_sink(operand)).map(|operand| self.symbol_of(operand)) {
            None => Ok(Condition::SINK),
            Some(Ok((Symbol::Predicate(predicate), 0))) => Ok(predicate),
            Some(other) => other.and_then(|_| malformed("expected a predicate")),
        }
    }

    pub fn predicate(&mut self) -> Decoded<PredicateId> {
        self.next().and_then(|operand| self.predicate_of(Some(operand)))
    }

    /// The address in brackets, and whatever else is inside them.
    pub fn address_and_rest(&mut self, window: Window) -> Decoded<(Address, &'i [Operand])> {
        let parts = match self.next()? {
            Operand::Address(parts) => parts,
            element @ Operand::Element(..) => std::slice::from_ref(element),
            _ => return malformed("expected `[`"),
        };
        let Some((first, rest)) = parts.split_first() else { return malformed("empty brackets") };
        if let &Operand::Integer(offset) = first {
            return Ok((Address { window, base: Value::ZERO, offset: offset as u64 }, rest));
        }
        let (symbol, offset) = self.symbol_of(first)?;
        let (window, base, start) = match symbol {
            Symbol::Register(base) => (window, base, 0),
            Symbol::Frame(start, _) => (Window::Local, Value::FRAME, start.into()),
            Symbol::Fixed(Window::Shared, start) if window == Window::Global => {
                (window, Value::ZERO, address::SHARED + start)
            }
            Symbol::Fixed(own, start) => (own, Value::ZERO, start),
            _ => return malformed("expected an address"),
        };
        self.reads.extend([base.low, base.high]);
        Ok((Address { window, base, offset: offset.wrapping_add(start) }, rest))
    }

    pub fn address(&mut self, window: Window) -> Decoded<Address> {
        match self.address_and_rest(window)? {
            (address, []) => Ok(address),
            _ => malformed("expected one address"),
        }
    }

    /// A 32-bit operation with this many sources of type `of`.
    pub fn word(&mut self, op: WordOp, of: Type, count: usize) -> Decoded {
        let result = self.destination()?.low;
        Ok(Op::Word(op, result, self.sources(&[of; 3][..count])?.map(|value| value.low)))
    }

    pub fn wide(&mut self, op: WideOp, types: &[Type]) -> Decoded {
        Ok(Op::Wide(op, self.destination()?, self.sources(types)?))
    }

    /// An operation computed lane by lane from the bits of its sources.
    pub fn scalar(
        &mut self,
        types: &[Type],
        function: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static,
    ) -> Decoded {
        Ok(Op::Scalar(Box::new(function), self.destination()?, self.sources(types)?))
    }
}

fn is_sink(operand: &Operand) -> bool {
    matches!(operand, Operand::Name(name) if name == "_")
}
