//! The statements of a function.

use std::collections::{HashMap, HashSet};

use super::declaration::declaration;
use super::lexer::{Lexer, Token};
use super::operand::{deeper, items, list, operand};
use super::{Instruction, Origin, StateSpace, Statement};
use crate::Error;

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
                statements.extend(declaration(lexer)?.into_iter().map(Statement::Declare));
            }
            Token::Word(_) | Token::Symbol('@') => {
                statements.push(label_or_instruction(lexer, locations.current)?);
            }
            _ => return Err(lexer.unexpected("an instruction or `}`")),
        }
    }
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
