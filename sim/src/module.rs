use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::program::Program;
use crate::syntax::{self, Class, Function, StateSpace, Unit, Variable};
use crate::{Error, Registers, decode};

/// Starts the comments with which a project's PTX ends. Each gives a kernel's name and registers.
const REGISTERS_NOTE: &str = "// @registers ";

/// Parsed PTX. Instructions are only decoded at launch, so one that the simulator lacks is no
/// obstacle to reading a module's entries or to running its other kernels.
pub struct Module {
    pub(crate) unit: Unit,
    entries: Vec<Entry>,
    registers: Vec<(String, u32)>,
    /// Each entry, decoded at its first launch.
    programs: Vec<OnceLock<Result<Program, Error>>>,
    /// Lets a machine keep this module's variables for as long as the module lives.
    pub(crate) identity: Arc<()>,
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("entries", &self.entries).finish_non_exhaustive()
    }
}

/// A kernel's signature and launch bounds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The name to launch it by.
    pub name: String,
    /// Its parameters, in order.
    pub parameters: Vec<Parameter>,
    /// The most threads in a block, from `.maxntid`.
    pub max_threads: Option<u32>,
    /// The only block size allowed, from `.reqntid`.
    pub required_block: Option<[u32; 3]>,
    /// Blocks in a cluster, from `.reqnctapercluster`.
    pub required_cluster: Option<[u32; 3]>,
}

/// One parameter of a kernel, or one variable of a module.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name in the PTX.
    pub name: String,
    /// Its size in bytes.
    pub size: usize,
    /// Its alignment in bytes.
    pub alignment: usize,
    /// What the PTX says about its type.
    pub kind: ParameterKind,
}

/// What the PTX says about a parameter's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParameterKind {
    /// `.u32`, `.s64` and so on. nvcc declares pointers this way too.
    Integer,
    /// `.f32` or `.f64`.
    Float,
    /// Marked `.ptr`.
    Pointer,
    /// Untyped bytes: a struct, a Rust slice, or a `.b32` or `.b64` scalar.
    Bytes,
}

impl Module {
    /// Parses PTX text.
    ///
    /// # Errors
    /// [`Error::Malformed`], with the line.
    pub fn parse(ptx: &str) -> Result<Self, Error> {
        let mut unit = syntax::parse(ptx)?;
        if unit.functions.iter().any(|f| f.name == "cudaCGSynchronize" && f.body.is_none()) {
            unit = syntax::parse(&[ptx, include_str!("syntax/runtime.ptx")].concat())?;
        }
        let kernels = unit.functions.iter().filter(|f| f.is_entry && f.body.is_some());
        let entries: Vec<_> = kernels.map(Entry::of).collect();
        let programs = entries.iter().map(|_| OnceLock::new()).collect();
        let notes =
            ptx.lines().rev().map_while(|line| line.strip_prefix(REGISTERS_NOTE)?.split_once(' '));
        let registers = notes
            .filter_map(|(name, count)| Some((name.to_owned(), count.parse().ok()?)))
            .collect();
        Ok(Self { unit, entries, registers, programs, identity: Arc::default() })
    }

    /// The kernels, in the order of the text.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The kernel of this name.
    ///
    /// # Errors
    /// [`Error::UnknownEntry`], which lists the names that exist.
    pub fn entry(&self, name: &str) -> Result<&Entry, Error> {
        Ok(&self.entries[self.position(name)?])
    }

    /// The `.global` and `.const` variables, in the order of the text.
    pub fn variables(&self) -> impl Iterator<Item = Parameter> {
        let lasts = |it: &&Variable| matches!(it.space, StateSpace::Global | StateSpace::Constant);
        self.unit.variables.iter().filter(lasts).map(Parameter::of)
    }

    /// The address of a variable, if the module came from [`Machine::load`](crate::Machine::load).
    pub fn address_of(&self, variable: &str) -> Option<u64> {
        let position = self.unit.variables.iter().position(|it| it.name == variable)?;
        self.unit.first_region.map(|_| self.unit.variable_address(position))
    }

    /// The shared memory that a kernel declares, in bytes.
    ///
    /// # Errors
    /// [`Error::UnknownEntry`], or [`Error::Malformed`] for a bad operand in the kernel.
    pub fn static_shared_bytes(&self, entry: &str) -> Result<u64, Error> {
        Ok(self.program(entry)?.1.static_shared_bytes)
    }

    /// What ptxas gives a kernel on an H100, if a Warpline project's build has noted it.
    pub fn registers(&self, entry: &str) -> Option<Registers> {
        let &(_, count) = self.registers.iter().find(|(name, _)| name == entry)?;
        Some(Registers { count, spilled_bytes: None })
    }

    /// Whether a kernel can call `malloc` or `free`.
    pub fn uses_heap(&self, entry: &str) -> bool {
        self.program(entry).is_ok_and(|(_, program)| program.uses_heap())
    }

    /// The architecture in `.target`, such as `sm_90a`.
    pub fn target(&self) -> &str {
        &self.unit.target
    }

    /// The PTX ISA version in `.version`, as major and minor.
    pub fn version(&self) -> (u32, u32) {
        self.unit.version
    }

    fn position(&self, name: &str) -> Result<usize, Error> {
        let position = self.entries.iter().position(|entry| entry.name == name);
        position.ok_or_else(|| Error::UnknownEntry {
            name: name.to_owned(),
            available: self.entries.iter().map(|entry| entry.name.clone()).collect(),
        })
    }

    pub(crate) fn program(&self, name: &str) -> Result<(&Entry, &Program), Error> {
        let index = self.position(name)?;
        let program = self.programs[index].get_or_init(|| decode::program(&self.unit, name));
        Ok((&self.entries[index], program.as_ref().map_err(Error::clone)?))
    }
}

impl Entry {
    /// Lays arguments of the right sizes out as the kernel's parameter space.
    pub(crate) fn pack(&self, arguments: &[Vec<u8>]) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (parameter, argument) in self.parameters.iter().zip(arguments) {
            bytes.resize(bytes.len().next_multiple_of(parameter.alignment), 0);
            bytes.extend(argument);
        }
        bytes
    }

    fn of(function: &Function) -> Self {
        let product = |size: [u32; 3]| size.into_iter().fold(1, u32::saturating_mul);
        Self {
            name: function.name.clone(),
            parameters: function.parameters.iter().map(Parameter::of).collect(),
            max_threads: function.max_block.map(product),
            required_block: function.required_block,
            required_cluster: function.required_cluster,
        }
    }
}

impl Parameter {
    fn of(variable: &Variable) -> Self {
        Self {
            name: variable.name.clone(),
            size: variable.size() as usize,
            alignment: variable.alignment() as usize,
            kind: match variable.element.class {
                _ if variable.is_pointer => ParameterKind::Pointer,
                _ if variable.length.is_some() => ParameterKind::Bytes,
                Class::Signed | Class::Unsigned => ParameterKind::Integer,
                Class::Float => ParameterKind::Float,
                _ => ParameterKind::Bytes,
            },
        }
    }
}
