//! Puts variables and pointers in their memory spaces, which rustc cannot name.
//!
//! `#[address_space]` leaves a static with the section `SPACE.NAME`. A shared array leaves a
//! comment in assembly, since a static cannot depend on a generic parameter.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail};

use super::metadata::Metadata;
use super::text::{Instruction, debug_node, edit_instructions, first_symbol, split, symbol};

/// The array that `dynamic_shared_mem` points into.
pub(crate) const DYNAMIC_SHARED: &str = "dynamic_shared";
/// Followed by a name, a size, an alignment, and a function that no other array names.
pub(crate) const SHARED_MARK: &str = "// @shared";

/// LLVM's numbers for the spaces.
const SPACES: [(&str, u32); 3] = [("global", 1), ("shared", SHARED), ("constant", 4)];
const SHARED: u32 = 3;
pub(super) const IN_CONSTANT_MEMORY: &str = "ptr addrspace(4)";

/// The variables placed so far.
struct Variables {
    taken: HashSet<String>,
    definitions: String,
}

pub(super) fn place(ir: &str) -> Result<String> {
    let declares = |line: &&str| ["@", "define ", "declare "].iter().any(|to| line.starts_with(to));
    let taken = ir.lines().filter(declares).filter_map(first_symbol).map(str::to_owned).collect();
    let mut variables = Variables { taken, definitions: String::new() };
    let ir = variables.move_statics(ir)?;
    Ok(variables.make_shared_arrays(&ir)? + &variables.definitions)
}

/// A pointer in a kernel's slice or struct arrives as an integer. LLVM would reach its memory by
/// generic loads and stores, though what the host passes is global, as nvcc also assumes.
pub(super) fn point_to_global(ir: &str) -> Result<String> {
    // Each word of a parameter, with its kernel.
    let mut passed = HashSet::new();
    edit_instructions(ir, |instruction| {
        let Instruction { line, function, number, .. } = instruction;
        let Some((result, operation)) = line.trim_start().split_once(" = ") else {
            return Ok(None);
        };
        let (Some(kernel), true) = (first_symbol(function), function.contains(" ptx_kernel "))
        else {
            return Ok(None);
        };
        Ok(match split(split(operation, ',')[0], ' ')[..] {
            ["extractvalue", _, whole] => {
                if [',', ')'].iter().any(|end| function.contains(&format!(" {whole}{end}"))) {
                    passed.insert([kernel, result].map(str::to_owned));
                }
                None
            }
            ["inttoptr", "i64", word, "to", "ptr"]
                if passed.contains(&[kernel, word].map(str::to_owned)) =>
            {
                Some(format!(
                    "  %global.{number} = inttoptr i64 {word} to ptr addrspace(1)\n  \
                     {result} = addrspacecast ptr addrspace(1) %global.{number} to ptr"
                ))
            }
            _ => None,
        })
    })
}

/// LLVM would drop a write to constant memory without a word.
pub(super) fn check_writes(ir: &str) -> Result<()> {
    let writes_constant = |line: &&str| {
        let destination = match line.split_once(" = atomicrmw ") {
            Some((_, operands)) => Some(operands),
            None => line
                .strip_prefix("  store ")
                .and_then(|operands| split(operands, ',').get(1).copied()),
        };
        destination.is_some_and(|destination| destination.contains(IN_CONSTANT_MEMORY))
    };
    let Some(write) = ir.lines().find(writes_constant) else { return Ok(()) };
    bail!(
        "{}: a kernel cannot write constant memory. Use `#[address_space(global)]`, or write it from \
         the host with `set_variable`",
        Metadata::of(ir).place(debug_node(write))
    )
}

impl Variables {
    /// Defines a variable under the author's name if that is free, and returns its generic address.
    fn define(&mut self, name: &str, space: u32, definition: &str) -> String {
        let stem = name.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        let mut name = format!("@{stem}");
        for number in 2.. {
            if self.taken.insert(name.clone()) {
                break;
            }
            name = format!("@{stem}_{number}");
        }
        self.definitions += &format!("{name} = {definition}\n");
        format!("addrspacecast (ptr addrspace({space}) {name} to ptr)")
    }

    fn move_statics(&mut self, ir: &str) -> Result<String> {
        let (mut kept, mut addresses) = (String::new(), HashMap::new());
        for line in ir.split_inclusive('\n') {
            let Some((name, space)) = section(line) else {
                // `#[used]` kept LLVM from treating the statics as its own.
                if addresses.is_empty()
                    || !line.starts_with("@llvm.compiler.used") && !line.starts_with("@llvm.used")
                {
                    kept += line;
                }
                continue;
            };
            let unexpected = || format!("cannot place the static `{name}`");
            let parts = split(line, ',');
            let words = split(parts[0], ' ');
            let keyword = words.iter().position(|word| ["global", "constant"].contains(word));
            let [of, value @ ..] = &words[keyword.with_context(unexpected)? + 1..] else {
                bail!(unexpected());
            };
            let align =
                parts.iter().find(|part| part.starts_with("align ")).with_context(unexpected)?;
            let definition = match space {
                SHARED => format!("internal addrspace({space}) global {of} undef, {align}"),
                // The host may set it.
                _ => format!(
                    "addrspace({space}) externally_initialized global {of} {}, {align}",
                    value.join(" ")
                ),
            };
            addresses.insert(symbol(line), self.define(name, space, &definition));
        }
        self.definitions = replace_symbols(&self.definitions, &addresses);
        Ok(replace_symbols(&kept, &addresses))
    }

    fn make_shared_arrays(&mut self, ir: &str) -> Result<String> {
        let mut addresses = HashMap::new();
        edit_instructions(ir, |instruction| {
            let Some((call, mark)) = instruction.line.split_once(SHARED_MARK) else {
                return Ok(None);
            };
            let unexpected = || format!("cannot read the shared array in `{}`", instruction.line);
            let (result, call) = call.split_once(" = ").with_context(unexpected)?;
            let [name, size, align, ..] = mark.split_whitespace().collect::<Vec<_>>()[..] else {
                bail!(unexpected());
            };
            let site = first_symbol(mark).unwrap_or(name).to_owned();
            let address = addresses.entry(site).or_insert_with(|| {
                let array = format!("addrspace({SHARED}) global [{size} x i8]");
                let definition = match name {
                    DYNAMIC_SHARED => format!("external {array}, align {align}"),
                    _ => format!("internal {array} undef, align {align}"),
                };
                self.define(name, SHARED, &definition)
            });
            Ok(Some(match call.contains(" i64 ") {
                true => format!("{result} = ptrtoint ptr {address} to i64"),
                false => format!("{result} = getelementptr i8, ptr {address}, i64 0"),
            }))
        })
    }
}

/// The name and the space of a static that `#[address_space]` has marked.
fn section(line: &str) -> Option<(&str, u32)> {
    let section = line.split_once(", section \"").filter(|_| line.starts_with('@'))?.1;
    let (space, name) = section.split('"').next()?.split_once('.')?;
    SPACES.iter().find(|(known, _)| *known == space).map(|&(_, number)| (name, number))
}

fn replace_symbols(ir: &str, replacements: &HashMap<&str, String>) -> String {
    let (mut replaced, mut rest) = (String::with_capacity(ir.len()), ir);
    while let Some(at) = rest.find('@') {
        let name = symbol(&rest[at..]);
        replaced += &rest[..at];
        replaced += replacements.get(name).map_or(name, String::as_str);
        rest = &rest[at + name.len()..];
    }
    replaced + rest
}
