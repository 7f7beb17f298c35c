//! Declarations of variables and parameters.

use super::lexer::{Lexer, Token};
use super::operand::operand;
use super::{Operand, StateSpace, Type, Variable};
use crate::Error;

pub(super) fn parameters(lexer: &mut Lexer) -> Result<Vec<Variable>, Error> {
    let mut list = Vec::new();
    if lexer.accept('(')? {
        while !lexer.accept(')')? {
            if !list.is_empty() {
                lexer.expect(',')?;
            }
            let qualified = qualifiers(lexer)?;
            list.push(declarator(lexer, qualified)?);
        }
    }
    Ok(list)
}

/// `.space .type a, b[4] = {...};`
pub(super) fn declaration(lexer: &mut Lexer) -> Result<Vec<Variable>, Error> {
    let qualified = qualifiers(lexer)?;
    let mut variables = vec![declarator(lexer, qualified.clone())?];
    while lexer.accept(',')? {
        variables.push(declarator(lexer, qualified.clone())?);
    }
    lexer.expect(';')?;
    Ok(variables)
}

/// Everything before a variable's name.
fn qualifiers(lexer: &mut Lexer) -> Result<Variable, Error> {
    let (mut space, mut element) = (None, None);
    let (mut vector, mut declared_alignment, mut is_pointer) = (1, 1, false);
    while let Token::Directive(name) = lexer.token {
        lexer.advance()?;
        match name {
            "align" => {
                let alignment = lexer.count()?;
                if !alignment.is_power_of_two() {
                    return Err(lexer.error("an alignment must be a power of two"));
                }
                // After `.ptr` it describes what is pointed to.
                declared_alignment = if is_pointer { declared_alignment } else { alignment };
            }
            "ptr" => is_pointer = true,
            "v2" => vector = 2,
            "v4" => vector = 4,
            "attribute" => lexer.skip_past(')')?,
            "texref" | "samplerref" | "surfref" => element = Some(Type::B64),
            _ => match (StateSpace::parse(name), Type::parse(name)) {
                (Some(named), _) => space = space.or(Some(named)),
                (_, Some(named)) => element = Some(named),
                _ => return Err(lexer.error(format!("unknown type `.{name:.80}`"))),
            },
        }
    }
    Ok(Variable {
        name: String::new(),
        line: lexer.line,
        space: space.ok_or_else(|| lexer.unexpected("a state space such as `.param`"))?,
        element: element.ok_or_else(|| lexer.unexpected("a type"))?,
        vector,
        declared_alignment,
        is_pointer,
        length: None,
        numbered: None,
        initialiser: Vec::new(),
    })
}

fn declarator(lexer: &mut Lexer, mut variable: Variable) -> Result<Variable, Error> {
    variable.name = lexer.word()?.to_owned();
    if lexer.accept('<')? {
        variable.numbered = Some(lexer.count()?);
        lexer.expect('>')?;
    }
    while lexer.accept('[')? {
        let extent = if lexer.token == Token::Symbol(']') { 0 } else { lexer.count()? };
        let length = variable.length.unwrap_or(1).checked_mul(extent);
        variable.length = Some(length.ok_or_else(|| lexer.error("this array is too large"))?);
        lexer.expect(']')?;
    }
    if lexer.accept('=')? {
        flatten(operand(lexer, 0)?, &mut variable.initialiser);
        if variable.length == Some(0) {
            variable.length = Some(variable.initialiser.len() as u32);
        }
    }
    Ok(variable)
}

fn flatten(operand: Operand, values: &mut Vec<Operand>) {
    match operand {
        Operand::List(items) => items.into_iter().for_each(|item| flatten(item, values)),
        value => values.push(value),
    }
}
