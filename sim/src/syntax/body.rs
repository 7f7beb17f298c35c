//! The statements of a function, and their operands.

use std::collections::{HashMap, HashSet};

use super::lexer::{self, Lexer, Token};
use super::{Instruction, Operand, Origin, StateSpace, Statement, parser};
use crate::{Error, limits};

/// Reads up to the function's closing brace. Inner blocks become `Open` and `Close`.
pub(super) fn statements(
    lexer: &mut Lexer,
    toolkit: &HashSet<u32>,
) -> Result<Vec<Statement>, Error> {
    let mut statements = Vec::new();
    let mut locations = Locations::default();
    let mut depth = 0;
    loop {
        match lexer.token {
            Token::Symbol('}') if depth == 0 => {
                statements.shrink_to_fit();
                return Ok(statements);
            }
            Token::Symbol('}') => {
                depth -= 1;
                statements.push(Statement::Close);
                lexer.advance()?;
            }
            Token::Symbol('{') => {
                depth = deeper(lexer, depth)?;
                statements.push(Statement::Open);
                lexer.advance()?;
            }
            Token::Symbol(';') | Token::Directive("extern" | "visible") => drop(lexer.advance()?),
            Token::Directive("loc") => locations.read(lexer, toolkit)?,
            Token::Directive("pragma") => {
                lexer.advance()?;
                statements.extend(
                    (lexer.token == Token::Text("nounroll")).then_some(Statement::NoUnroll),
                );
                lexer.skip_past(';')?;
            }
            Token::Directive("callprototype" | "calltargets") => lexer.skip_past(';')?,
            Token::Directive(name) if StateSpace::parse(name).is_some() => {
                statements.extend(parser::declaration(lexer)?.into_iter().map(Statement::Declare));
            }
            Token::Word(_) | Token::Symbol('@') => {
                statements.push(label_or_instruction(lexer, locations.current)?);
            }
            _ => return Err(lexer.unexpected("an instruction or `}`")),
        }
    }
}

fn deeper(lexer: &Lexer, depth: usize) -> Result<usize, Error> {
    if depth == limits::NESTING {
        return Err(lexer.error(format!("nested more than {} deep", limits::NESTING)));
    }
    Ok(depth + 1)
}

/// Follows `.loc` directives.
#[derive(Default)]
struct Locations {
    current: Option<(u32, u32)>,
    /// The line reported for each file, line and column seen so far.
    reported: HashMap<[u32; 3], (u32, u32)>,
}

impl Locations {
    /// Code inlined from another file, such as a CUDA header, counts for the line that called it.
    /// But a user's function that one of the `toolkit`'s files calls, as Thrust does, keeps its own.
    fn read(&mut self, lexer: &mut Lexer, toolkit: &HashSet<u32>) -> Result<(), Error> {
        let position = |lexer: &mut Lexer| Ok([lexer.count()?, lexer.count()?, lexer.count()?]);
        lexer.advance()?;
        let own: [u32; 3] = position(lexer)?;
        let mut reported = (own[0], own[1]);
        while lexer.accept(',')? {
            if lexer.word()? == "inlined_at" {
                let call = position(lexer)?;
                let caller = self.reported.get(&call).copied().unwrap_or((call[0], call[1]));
                if caller.0 != own[0] && (toolkit.contains(&own[0]) || !toolkit.contains(&caller.0))
                {
                    reported = caller;
                }
            } else {
                operand(lexer, 0)?;
            }
        }
        self.reported.insert(own, reported);
        // Line 0 marks code that belongs to no one line; it stays with the line before.
        if reported.1 != 0 {
            self.current = Some(reported);
        }
        Ok(())
    }
}

fn label_or_instruction(lexer: &mut Lexer, source: Option<(u32, u32)>) -> Result<Statement, Error> {
    let (line, start) = (lexer.line, lexer.start);
    let guard = if lexer.accept('@')? { Some(operand(lexer, 0)?) } else { None };
    let mut opcode = lexer.word()?.to_owned();
    if guard.is_none() && lexer.accept(':')? {
        if lexer.token != Token::Directive("branchtargets") {
            return Ok(Statement::Label(opcode));
        }
        lexer.advance()?;
        return Ok(Statement::BranchTargets(opcode, list(lexer, ';', 0)?));
    }
    while let Token::Directive(modifier) = lexer.token {
        opcode.extend([".", modifier]);
        lexer.advance()?;
    }
    let operands = items(lexer, ';', 0)?;
    let origin = Origin { line, span: start..lexer.start, source };
    lexer.advance()?;
    Ok(Statement::Instruction(Instruction { guard, opcode, operands, origin }))
}

/// Operands with commas between them, up to but not including `end`.
fn items(lexer: &mut Lexer, end: char, depth: usize) -> Result<Vec<Operand>, Error> {
    let mut operands = Vec::new();
    while lexer.token != Token::Symbol(end) {
        if !operands.is_empty() && !lexer.accept(',')? {
            return Err(lexer.unexpected(&format!("`,` or `{end}`")));
        }
        operands.push(operand(lexer, depth)?);
    }
    operands.shrink_to_fit();
    Ok(operands)
}

fn list(lexer: &mut Lexer, end: char, depth: usize) -> Result<Vec<Operand>, Error> {
    let operands = items(lexer, end, depth)?;
    lexer.advance()?;
    Ok(operands)
}

pub(super) fn operand(lexer: &mut Lexer, depth: usize) -> Result<Operand, Error> {
    let depth = deeper(lexer, depth)?;
    let mut value = term(lexer, depth)?;
    // A minus sign is left for `term`, which reads it as part of the number.
    while lexer.accept('+')? || lexer.token == Token::Symbol('-') {
        value = match (value, term(lexer, depth)?) {
            (Operand::Name(name), Operand::Integer(b)) => Operand::Offset(name, b),
            (Operand::Offset(name, a), Operand::Integer(b)) => {
                Operand::Offset(name, a.wrapping_add(b))
            }
            (Operand::Integer(a), Operand::Integer(b)) => Operand::Integer(a.wrapping_add(b)),
            _ => return Err(lexer.error("only a whole number can be added here")),
        };
    }
    if lexer.accept('|')? {
        value = Operand::Pair(Box::new([value, term(lexer, depth)?]));
    }
    Ok(value)
}

fn term(lexer: &mut Lexer, depth: usize) -> Result<Operand, Error> {
    let (line, token) = (lexer.line, lexer.advance()?);
    let unexpected = || Error::malformed(line, format!("expected an operand, found {token}"));
    Ok(match token {
        Token::Word("generic") if lexer.accept('(')? => parenthesised(lexer, depth)?,
        Token::Word(name) if lexer.accept('[')? => match list(lexer, ']', depth)?[..] {
            [Operand::Integer(index)] => Operand::Element(name.to_owned(), index),
            _ => return Err(lexer.error("an array's index must be a whole number")),
        },
        Token::Word(name) => Operand::Name(name.to_owned()),
        Token::Number(text) => match number(text).ok_or_else(unexpected)? {
            Operand::Integer(mask) if lexer.accept('(')? => {
                Operand::Masked(mask as u64, Box::new(parenthesised(lexer, depth)?))
            }
            value => value,
        },
        Token::Symbol('!') => Operand::Not(Box::new(term(lexer, deeper(lexer, depth)?)?)),
        Token::Symbol('-') => match term(lexer, deeper(lexer, depth)?)? {
            Operand::Integer(value) => Operand::Integer(value.wrapping_neg()),
            Operand::F32(bits) => Operand::F32(bits ^ 1 << 31),
            Operand::F64(bits) => Operand::F64(bits ^ 1 << 63),
            // Only the video instructions negate a register, and they are not decoded.
            name @ Operand::Name(_) => Operand::List(vec![name]),
            _ => return Err(unexpected()),
        },
        Token::Symbol('[') => Operand::Address(list(lexer, ']', depth)?),
        Token::Symbol('{') => Operand::List(list(lexer, '}', depth)?),
        Token::Symbol('(') => Operand::List(list(lexer, ')', depth)?),
        _ => return Err(unexpected()),
    })
}

fn parenthesised(lexer: &mut Lexer, depth: usize) -> Result<Operand, Error> {
    let inner = operand(lexer, depth)?;
    lexer.expect(')')?;
    Ok(inner)
}

fn number(text: &str) -> Option<Operand> {
    match text.as_bytes() {
        [b'0', b'f' | b'F', ..] => u32::from_str_radix(&text[2..], 16).ok().map(Operand::F32),
        [b'0', b'd' | b'D', ..] => u64::from_str_radix(&text[2..], 16).ok().map(Operand::F64),
        _ => match lexer::integer(text) {
            Some(value) => Some(Operand::Integer(value as i64)),
            None if text.contains(['.', 'e', 'E']) => {
                text.parse().ok().map(|value: f64| Operand::F64(value.to_bits()))
            }
            None => None,
        },
    }
}
