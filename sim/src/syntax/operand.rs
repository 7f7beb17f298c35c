//! Operands, of instructions and of initialisers.

use super::Operand;
use super::lexer::{self, Lexer, Token};
use crate::{Error, limits};

pub(super) fn deeper(lexer: &Lexer, depth: usize) -> Result<usize, Error> {
    if depth == limits::NESTING {
        return Err(lexer.error(format!("nested more than {} deep", limits::NESTING)));
    }
    Ok(depth + 1)
}

/// Operands with commas between them, up to but not including `end`.
pub(super) fn items(lexer: &mut Lexer, end: char, depth: usize) -> Result<Vec<Operand>, Error> {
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

pub(super) fn list(lexer: &mut Lexer, end: char, depth: usize) -> Result<Vec<Operand>, Error> {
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
