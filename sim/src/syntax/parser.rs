//! The top level of a module: directives, variables and function headers.

use std::collections::HashSet;

use super::declaration::{declaration, parameters};
use super::lexer::{Lexer, Token};
use super::{Function, StateSpace, Unit, body};
use crate::{Error, limits};

pub(crate) fn parse(text: &str) -> Result<Unit, Error> {
    if text.len() > limits::PTX_BYTES {
        let message = format!("{} bytes is over the limit of {}", text.len(), limits::PTX_BYTES);
        return Err(Error::malformed(1, message));
    }
    let lexer = &mut Lexer::new(text)?;
    let mut unit =
        Unit { version: version(lexer)?, toolkit: toolkit_files(text), ..Unit::default() };
    while lexer.token != Token::End {
        directive(lexer, &mut unit)?;
    }
    if unit.target.is_empty() {
        return Err(lexer.error("the module has no `.target`"));
    }
    unit.text = text.to_owned();
    Ok(unit)
}

/// The numbers of the files that lie beside Thrust and CUB. The list comes after the code.
fn toolkit_files(text: &str) -> HashSet<u32> {
    let file = |line| str::strip_prefix(str::trim_start(line), ".file")?.split_once('"');
    let files: Vec<_> = text.lines().filter_map(file).collect();
    let is_library =
        |rest: &str| ["cccl/", "thrust/", "cub/"].iter().any(|it| rest.starts_with(it));
    let roots = files.iter().filter_map(|(_, path)| path.split_once("/include/"));
    let Some((root, _)) = roots.into_iter().find(|(_, rest)| is_library(rest)) else {
        return HashSet::new();
    };
    let inside = files
        .iter()
        .filter(|(_, path)| path.split_once("/include/").is_some_and(|it| it.0 == root));
    inside.filter_map(|(number, _)| number.trim().parse().ok()).collect()
}

fn version(lexer: &mut Lexer) -> Result<(u32, u32), Error> {
    if lexer.token != Token::Directive("version") {
        return Err(lexer.unexpected("`.version`, which starts all PTX"));
    }
    lexer.advance()?;
    let parts = if let Token::Number(text) = lexer.token { text.split_once('.') } else { None };
    let version = parts.and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
    let version = version.ok_or_else(|| lexer.unexpected("a version such as 8.0"))?;
    lexer.advance()?;
    Ok(version)
}

fn directive(lexer: &mut Lexer, unit: &mut Unit) -> Result<(), Error> {
    let Token::Directive(name) = lexer.token else { return Err(lexer.unexpected("a directive")) };
    let line = lexer.line;
    if StateSpace::parse(name).is_some() {
        unit.variables.extend(declaration(lexer)?);
        return Ok(());
    }
    lexer.advance()?;
    match name {
        "target" => {
            unit.target = lexer.word()?.to_owned();
            while lexer.accept(',')? {
                lexer.word()?;
            }
        }
        "address_size" => {
            if lexer.count()? != 64 {
                return Err(Error::malformed(line, "only 64-bit addresses are supported"));
            }
        }
        "file" => {
            let number = lexer.count()?;
            let Token::Text(path) = lexer.token else { return Err(lexer.unexpected("a path")) };
            unit.files.insert(number, unescaped(path));
            lexer.advance()?;
            while lexer.accept(',')? || matches!(lexer.token, Token::Text(_)) {
                lexer.advance()?;
            }
        }
        "section" => lexer.skip_past('}')?,
        "pragma" | "alias" | "tex" => lexer.skip_past(';')?,
        "visible" | "extern" | "weak" | "common" => {}
        "entry" | "func" => unit.functions.push(function(lexer, name == "entry", &unit.toolkit)?),
        _ => return Err(Error::malformed(line, format!("unknown directive `.{name:.80}`"))),
    }
    Ok(())
}

/// A path in which `\\` is a backslash and `\303` a byte in octal.
fn unescaped(text: &str) -> String {
    let (mut rest, mut bytes) = (text.as_bytes(), Vec::new());
    while let [first, after @ ..] = rest {
        let (byte, after) = match rest {
            [b'\\', b'\\', after @ ..] => (b'\\', after),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, after)
            }
            _ => (*first, after),
        };
        bytes.push(byte);
        rest = after;
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn function(lexer: &mut Lexer, is_entry: bool, toolkit: &HashSet<u32>) -> Result<Function, Error> {
    let mut function = Function { is_entry, results: parameters(lexer)?, ..Function::default() };
    function.name = lexer.word()?.to_owned();
    function.parameters = parameters(lexer)?;
    while let Token::Directive(name) = lexer.token {
        lexer.advance()?;
        match name {
            "maxntid" => function.max_block = Some(dimensions(lexer)?),
            "reqntid" => function.required_block = Some(dimensions(lexer)?),
            "reqnctapercluster" => function.required_cluster = Some(dimensions(lexer)?),
            "pragma" => lexer.skip_past(';')?,
            // The rest only guide register allocation.
            _ if matches!(lexer.token, Token::Number(_)) => drop(lexer.advance()?),
            _ => {}
        }
    }
    if !lexer.accept(';')? {
        lexer.expect('{')?;
        function.body = Some(body::statements(lexer, toolkit)?);
        function.last_line = lexer.line;
        lexer.expect('}')?;
    }
    Ok(function)
}

fn dimensions(lexer: &mut Lexer) -> Result<[u32; 3], Error> {
    let mut size = [1; 3];
    for extent in &mut size {
        *extent = lexer.count()?;
        if !lexer.accept(',')? {
            break;
        }
    }
    Ok(size)
}
