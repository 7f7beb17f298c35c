//! What each name means at the point being decoded, and where its storage lies.

use std::collections::HashMap;

use super::statics::{Item, Reach};
use crate::memory::address;
use crate::program::{
    Condition, PredicateId, Program, RowId, SharedVariable, Slot, Special, Value, Window, rows,
};
use crate::syntax::{Function, Operand, StateSpace, Statement, Type, Variable};
use crate::{Error, limits};

/// Room for gaps between shared variables: what a matrix descriptor reaches, less a GPU's most.
const SHARED_SPARE_BYTES: u64 = (256 - 228) << 10;
const SHARED_GAP_BYTES: u64 = 4096;
/// The shared memory that the driver keeps in each block, where cooperative groups have scratch.
const RESERVED_SHARED_BYTES: u32 = 1024;

#[derive(Clone, Copy)]
pub(super) enum Symbol {
    Register(Value),
    Predicate(PredicateId),
    /// An address in global or shared memory, or of a function.
    Fixed(Window, u64),
    /// Bytes of the running function's frame: where they start, and how many.
    Frame(u32, u32),
    Clock,
    Unsupported,
}

#[derive(Clone, Copy)]
pub(super) enum Label<'a> {
    At(usize),
    Table(&'a [Operand]),
}

/// One `{ }` block.
#[derive(Default)]
struct Scope<'a> {
    number: usize,
    frame_start: u32,
    symbols: HashMap<String, Symbol>,
    /// Registers get rows when first used, so that `%r<1000000>` costs nothing.
    registers: HashMap<&'a str, &'a Variable>,
    families: HashMap<&'a str, &'a Variable>,
}

pub(super) struct Names<'a> {
    reach: &'a Reach<'a>,
    shared: HashMap<*const Variable, u32>,
    /// The latest variable of each name that a function has declared.
    declared: HashMap<&'a str, &'a Variable>,
    constants: HashMap<u32, RowId>,
    specials: Vec<(RowId, Special)>,
    scopes: Vec<Scope<'a>>,
    scopes_opened: usize,
    /// By scope number and name.
    labels: HashMap<(usize, &'a str), Label<'a>>,
    frame_top: u32,
    pub frame_bytes: u32,
    pub in_entry: bool,
    /// The targets of all jump tables so far, which count as instructions.
    pub table_targets: usize,
    pub rows: u32,
    pub predicates: u32,
}

impl<'a> Names<'a> {
    pub fn new(reach: &'a Reach<'a>, program: &mut Program) -> Result<Self, Error> {
        Ok(Self {
            reach,
            shared: lay_out_shared(reach, program)?,
            declared: HashMap::new(),
            constants: HashMap::from([(0, rows::ZERO)]),
            specials: Vec::new(),
            scopes: Vec::new(),
            scopes_opened: 0,
            labels: HashMap::new(),
            frame_top: 0,
            frame_bytes: 0,
            in_entry: false,
            table_targets: 0,
            rows: rows::RESERVED,
            predicates: Condition::RESERVED,
        })
    }

    /// The addresses of the module's `.const` variables.
    pub fn constant_variables(&self) -> Vec<u64> {
        let variables = self.reach.unit.variables.iter().enumerate();
        let constants = variables.filter(|(_, variable)| variable.space == StateSpace::Constant);
        constants.map(|(position, _)| self.reach.unit.variable_address(position)).collect()
    }

    pub fn text(&self) -> &'a str {
        &self.reach.unit.text
    }

    pub fn finish(self, program: &mut Program) {
        (program.rows, program.predicates) = (self.rows, self.predicates);
        program.constants = self.constants.into_iter().map(|(bits, row)| (row, bits)).collect();
        program.specials = self.specials;
    }

    /// Starts a function at `start`, and returns where a call puts its parameters and results.
    pub fn enter_function(
        &mut self,
        function: &'a Function,
        start: usize,
    ) -> Result<(Vec<Slot>, Vec<Slot>), Error> {
        self.scopes.clear();
        self.declared.clear();
        (self.scopes_opened, self.frame_top, self.frame_bytes) = (0, 0, 0);
        self.in_entry = function.is_entry;
        self.open();
        self.find_labels(function.body.as_deref().unwrap_or_default(), start);
        if function.is_entry {
            let mut end = 0u64;
            for parameter in &function.parameters {
                let offset = end.next_multiple_of(parameter.alignment());
                self.declared.insert(&parameter.name, parameter);
                self.define(
                    &parameter.name,
                    Symbol::Fixed(Window::Global, address::PARAMETERS + offset),
                );
                end = offset + parameter.size();
                if end > limits::PARAMETER_BYTES {
                    let most = limits::PARAMETER_BYTES;
                    let message = format!("the parameters take more than {most} bytes");
                    return Err(Error::malformed(parameter.line, message));
                }
            }
            return Ok(Default::default());
        }
        let mut slots = |list: &'a [Variable]| -> Result<Vec<Slot>, Error> {
            list.iter().map(|variable| self.declare(variable)).collect()
        };
        Ok((slots(&function.parameters)?, slots(&function.results)?))
    }

    fn find_labels(&mut self, body: &'a [Statement], mut position: usize) {
        self.labels.clear();
        let (mut enclosing, mut current, mut opened) = (Vec::new(), 0, 0);
        for statement in body {
            match statement {
                Statement::Open => {
                    opened += 1;
                    enclosing.push(std::mem::replace(&mut current, opened));
                }
                Statement::Close => current = enclosing.pop().unwrap_or(0),
                Statement::Label(name) => {
                    self.labels.insert((current, name), Label::At(position));
                }
                Statement::BranchTargets(name, targets) => {
                    self.labels.insert((current, name), Label::Table(targets));
                }
                Statement::Instruction(_) => position += 1,
                Statement::Declare(_) | Statement::NoUnroll => {}
            }
        }
    }

    pub fn open(&mut self) {
        let (number, frame_start) = (self.scopes_opened, self.frame_top);
        self.scopes.push(Scope { number, frame_start, ..Scope::default() });
        self.scopes_opened += 1;
    }

    pub fn close(&mut self) {
        self.frame_top = self.scopes.pop().map_or(0, |scope| scope.frame_start);
    }

    fn innermost(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("the parser balances braces")
    }

    fn define(&mut self, name: &str, symbol: Symbol) {
        self.innermost().symbols.insert(name.to_owned(), symbol);
    }

    /// Returns the variable's part of the frame, which is empty unless it is local or a parameter.
    pub fn declare(&mut self, variable: &'a Variable) -> Result<Slot, Error> {
        let name = &*variable.name;
        self.declared.insert(name, variable);
        match variable.space {
            StateSpace::Register if variable.numbered.is_some() => {
                self.innermost().families.insert(name, variable);
            }
            StateSpace::Register => {
                self.innermost().registers.insert(name, variable);
            }
            StateSpace::Local | StateSpace::Parameter => {
                let start = u64::from(self.frame_top).next_multiple_of(variable.alignment());
                let end = start + variable.size();
                if end > limits::LOCAL_BYTES.into() {
                    let message = format!("local memory passes {} bytes", limits::LOCAL_BYTES);
                    return Err(Error::malformed(variable.line, message));
                }
                let slot = start as u32..end as u32;
                (self.frame_top, self.frame_bytes) = (slot.end, self.frame_bytes.max(slot.end));
                self.define(name, Symbol::Frame(slot.start, slot.end - slot.start));
                return Ok(slot);
            }
            _ => self.define(name, self.shared_symbol(variable)),
        }
        Ok(0..0)
    }

    fn shared_symbol(&self, variable: &Variable) -> Symbol {
        let offset = self.shared.get(&std::ptr::from_ref(variable));
        offset.map_or(Symbol::Unsupported, |&offset| Symbol::Fixed(Window::Shared, offset.into()))
    }

    /// What an index into the array of this name counts in.
    pub fn element_bytes(&self, name: &str) -> u64 {
        let outer = || self.reach.unit.variables.iter().find(|variable| variable.name == name);
        let variable = self.declared.get(name).copied().or_else(outer);
        variable.map_or(1, |variable| (variable.element.bytes() * variable.vector).into())
    }

    pub fn label(&self, name: &str) -> Option<Label<'a>> {
        self.scopes.iter().rev().find_map(|scope| self.labels.get(&(scope.number, name)).copied())
    }

    pub fn lookup(&mut self, name: &str) -> Option<Symbol> {
        for depth in (0..self.scopes.len()).rev() {
            if let Some(&symbol) = self.scopes[depth].symbols.get(name) {
                return Some(symbol);
            }
            if let Some(variable) = self.scopes[depth].declaration(name) {
                let symbol = self.new_register(variable);
                self.scopes[depth].symbols.insert(name.to_owned(), symbol);
                return Some(symbol);
            }
        }
        let Some(&item) = self.reach.items.get(name) else { return self.special(name) };
        Some(match item {
            Item::Variable(at) if self.reach.unit.variables[at].space == StateSpace::Shared => {
                self.shared_symbol(&self.reach.unit.variables[at])
            }
            _ => Symbol::Fixed(Window::Global, item.address(self.reach.unit)),
        })
    }

    fn new_row(&mut self) -> RowId {
        self.rows += 1;
        self.rows - 1
    }

    fn new_register(&mut self, variable: &Variable) -> Symbol {
        if variable.vector > 1 || variable.element.bits > 64 {
            return Symbol::Unsupported;
        }
        if variable.element == Type::PRED {
            self.predicates += 1;
            return Symbol::Predicate(self.predicates - 1);
        }
        let low = self.new_row();
        let high = if variable.element.bits == 64 { self.new_row() } else { rows::ZERO };
        Symbol::Register(Value { low, high })
    }

    pub fn constant(&mut self, bits: u64) -> Value {
        let [low, high] = [bits as u32, (bits >> 32) as u32].map(|word| {
            let row = self.constants.get(&word).copied().unwrap_or_else(|| self.new_row());
            *self.constants.entry(word).or_insert(row)
        });
        Value { low, high }
    }

    /// Whether a row holds a special register, which cannot be written.
    pub fn is_fixed(&self, row: RowId) -> bool {
        self.specials.iter().any(|&(special, _)| special == row)
    }

    fn special(&mut self, name: &str) -> Option<Symbol> {
        let name = if name == "WARP_SZ" { name } else { name.strip_prefix('%')? };
        let (base, axis) = name.split_once('.').unwrap_or((name, ""));
        let special = match (base, ["x", "y", "z"].iter().position(|&known| known == axis)) {
            ("tid", Some(axis)) => Special::Thread(axis),
            ("ntid", Some(axis)) => Special::BlockSize(axis),
            ("ctaid", Some(axis)) => Special::Block(axis),
            ("nctaid", Some(axis)) => Special::GridSize(axis),
            ("clusterid", Some(axis)) => Special::Cluster(axis),
            ("nclusterid", Some(axis)) => Special::Clusters(axis),
            ("cluster_ctaid", Some(axis)) => Special::BlockInCluster(axis),
            ("cluster_nctaid", Some(axis)) => Special::ClusterSize(axis),
            ("cluster_ctarank", _) => Special::ClusterRank,
            ("cluster_nctarank", _) => Special::ClusterBlocks,
            ("laneid", _) => Special::Lane,
            ("lanemask_lt", _) => Special::LaneMask([true, false, false]),
            ("lanemask_le", _) => Special::LaneMask([true, true, false]),
            ("lanemask_eq", _) => Special::LaneMask([false, true, false]),
            ("lanemask_ge", _) => Special::LaneMask([false, true, true]),
            ("lanemask_gt", _) => Special::LaneMask([false, false, true]),
            ("envreg1", _) => Special::GridWorkspace(32),
            ("envreg2", _) => Special::GridWorkspace(0),
            _ if base.starts_with("envreg") => Special::Constant(0),
            ("WARP_SZ", _) => Special::Constant(32),
            ("warpid", _) => Special::Warp,
            ("smid", _) => Special::Multiprocessor,
            ("nsmid", _) => Special::Multiprocessors,
            ("dynamic_smem_size", _) => Special::DynamicSharedBytes,
            ("total_smem_size", _) => Special::SharedBytes { more: 0, grain: 128 },
            ("aggr_smem_size", _) => Special::SharedBytes { more: RESERVED_SHARED_BYTES, grain: 1 },
            (
                "reserved_smem_offset_begin" | "reserved_smem_offset_0" | "reserved_smem_offset_1",
                _,
            ) => Special::Constant(0),
            ("reserved_smem_offset_end", _) => Special::Constant(288),
            ("reserved_smem_offset_cap", _) => Special::Constant(RESERVED_SHARED_BYTES),
            ("nwarpid", _) => Special::Constant(64),
            ("clock" | "clock64" | "globaltimer" | "globaltimer_lo", _) => {
                return Some(Symbol::Clock);
            }
            _ => {
                let others = ["clock_hi", "globaltimer", "gridid", "is_explicit"];
                let is_known = others.iter().any(|known| base.starts_with(known));
                return (is_known || base.contains("smem")).then_some(Symbol::Unsupported);
            }
        };
        let known = self.specials.iter().find(|(_, known)| *known == special).map(|&(row, _)| row);
        let low = known.unwrap_or_else(|| {
            let row = self.new_row();
            self.specials.push((row, special));
            row
        });
        Some(Symbol::Register(Value { low, high: rows::ZERO }))
    }
}

impl<'a> Scope<'a> {
    /// The declaration that covers a register, or a part of one such as `%v.x`.
    fn declaration(&self, name: &str) -> Option<&'a Variable> {
        let (name, part) = name.split_once('.').unwrap_or((name, ""));
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit()).len();
        let mut members = (stem..name.len()).rev().take(10).filter_map(|split| {
            let family = self.families.get(&name[..split])?;
            (name[split..].parse::<u32>().ok()? < family.numbered?).then_some(family)
        });
        let variable = self.registers.get(name).or_else(|| members.next()).copied();
        variable.filter(|variable| part.is_empty() || variable.vector > 1)
    }
}

/// Places shared variables with gaps between them, so that overrunning one is out of bounds.
/// Each starts on bank 0. Unsized arrays all name the dynamic part, which comes last.
fn lay_out_shared(
    reach: &Reach,
    program: &mut Program,
) -> Result<HashMap<*const Variable, u32>, Error> {
    let (dynamic, fixed): (Vec<_>, Vec<_>) = reach.shared().partition(|v| v.length == Some(0));
    let gap =
        (SHARED_SPARE_BYTES / (fixed.len() as u64 + 1)).saturating_sub(1024).min(SHARED_GAP_BYTES);
    let (mut offsets, mut end) = (HashMap::new(), 0u64);
    if reach.has_reserved_shared {
        (program.reserved_shared_bytes, end) =
            (RESERVED_SHARED_BYTES, RESERVED_SHARED_BYTES.into());
        let (name, bytes) = ("reserved_smem".to_owned(), 0..RESERVED_SHARED_BYTES);
        program.shared.push(SharedVariable { name, bytes });
    }
    for variable in fixed {
        let start = end.next_multiple_of(variable.alignment().max(128));
        end = start + variable.size() + gap;
        if end > (address::SHARED_OFFSET_MASK / 2).into() {
            return Err(Error::malformed(variable.line, "no GPU has this much shared memory"));
        }
        program.static_shared_bytes =
            program.static_shared_bytes.next_multiple_of(variable.alignment()) + variable.size();
        let bytes = start as u32..(start + variable.size()) as u32;
        offsets.insert(std::ptr::from_ref(variable), bytes.start);
        program.shared.push(SharedVariable { name: variable.name.clone(), bytes });
    }
    program.dynamic_shared_start = end.next_multiple_of(1024) as u32;
    offsets
        .extend(dynamic.into_iter().map(|v| (std::ptr::from_ref(v), program.dynamic_shared_start)));
    Ok(offsets)
}
