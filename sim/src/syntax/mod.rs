//! PTX text as a tree. Nothing here knows what an instruction means.

mod body;
mod declaration;
mod lexer;
mod operand;
mod parser;
mod types;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

pub(crate) use parser::parse;
pub(crate) use types::{Class, StateSpace, Type};

#[derive(Debug, Default)]
pub(crate) struct Unit {
    pub text: String,
    pub version: (u32, u32),
    pub target: String,
    pub files: HashMap<u32, String>,
    /// Those of them that lie beside Thrust and CUB.
    pub toolkit: HashSet<u32>,
    pub variables: Vec<Variable>,
    /// For a module that stays loaded, the region of addresses at which its variables start.
    pub first_region: Option<u64>,
    pub functions: Vec<Function>,
}

#[derive(Debug, Default)]
pub(crate) struct Function {
    pub name: String,
    pub is_entry: bool,
    pub results: Vec<Variable>,
    pub parameters: Vec<Variable>,
    pub max_block: Option<[u32; 3]>,
    pub required_block: Option<[u32; 3]>,
    pub required_cluster: Option<[u32; 3]>,
    /// `None` for a declaration.
    pub body: Option<Vec<Statement>>,
    /// The line of the closing brace.
    pub last_line: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub name: String,
    pub line: u32,
    pub space: StateSpace,
    pub element: Type,
    /// 2 or 4 for `.v2` or `.v4`, otherwise 1.
    pub vector: u32,
    pub declared_alignment: u32,
    pub is_pointer: bool,
    /// The elements of an array; 0 for `[]`.
    pub length: Option<u32>,
    /// The `n` of `%r<n>`.
    pub numbered: Option<u32>,
    pub initialiser: Vec<Operand>,
}

impl Variable {
    pub fn size(&self) -> u64 {
        u64::from(self.element.bytes() * self.vector) * u64::from(self.length.unwrap_or(1))
    }

    pub fn alignment(&self) -> u64 {
        self.declared_alignment.max(self.element.bytes() * self.vector).into()
    }
}

#[derive(Debug)]
pub(crate) enum Statement {
    Open,
    Close,
    Label(String),
    /// A label on `.branchtargets`.
    BranchTargets(String, Vec<Operand>),
    Declare(Variable),
    /// `.pragma "nounroll"`
    NoUnroll,
    Instruction(Instruction),
}

#[derive(Debug)]
pub(crate) struct Instruction {
    pub guard: Option<Operand>,
    pub opcode: String,
    pub operands: Vec<Operand>,
    pub origin: Origin,
}

/// Where an instruction stands in the PTX and in the source.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub line: u32,
    pub span: Range<usize>,
    /// File number and line.
    pub source: Option<(u32, u32)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Operand {
    Name(String),
    /// `name+offset`
    Offset(String, i64),
    /// `name[index]`
    Element(String, i64),
    Integer(i64),
    F32(u32),
    F64(u64),
    /// `!p`
    Not(Box<Operand>),
    /// `a|b`
    Pair(Box<[Operand; 2]>),
    /// `[a, ...]`
    Address(Vec<Operand>),
    /// `{a, ...}` or `(a, ...)`
    List(Vec<Operand>),
    /// `0xFF00(name)` in an initialiser: one byte of an address.
    Masked(u64, Box<Operand>),
}

/// The last part of a mangled name: `tile` for C++'s `_ZZ6kernelPfE4tile`, or for a Rust static.
pub(crate) fn unmangled(name: &str) -> &str {
    const RUST_HASH: usize = "17h0123456789abcdefE".len();
    let path = match name.split_at_checked(name.len().saturating_sub(RUST_HASH)) {
        _ if !name.starts_with("_Z") => return name,
        Some((path, hash)) if hash.starts_with("17h") => path,
        _ => name,
    };
    let mut endings = (1..path.len()).rev().filter_map(|start| path.split_at_checked(start));
    let last = endings.find(|(head, tail)| {
        !tail.starts_with(char::is_numeric) && head.ends_with(&tail.len().to_string())
    });
    last.map_or(name, |(_, tail)| tail)
}
