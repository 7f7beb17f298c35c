//! Each kernel's parameters as rustc laid them out, read from full debug information.

use serde::{Deserialize, Serialize};

use super::metadata::{Metadata, Node};
use super::text::{debug_node, first_symbol};

/// A kernel's signature.
#[derive(Debug, Serialize, Deserialize)]
pub struct Signature {
    /// The entry's name.
    pub name: String,
    /// Each parameter's name and type.
    pub parameters: Vec<(String, Type)>,
}

/// A type, as far as a host needs to know it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Type {
    /// A number, `bool` or `char`, by Rust's name for it.
    Primitive(String),
    /// `f16` or `bf16`.
    Half(String),
    /// A pointer or a reference, and whether the kernel may write through it.
    Pointer(Box<Type>, bool),
    /// A pointer and a length, and whether the kernel may write through them.
    Slice(Box<Type>, bool),
    /// So many of one type.
    Array(Box<Type>, usize),
    /// A struct or a tuple.
    Struct(Struct),
    /// Anything else, by its size.
    Bytes(usize),
}

/// A struct or a tuple, as rustc laid it out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Struct {
    /// The crate and the modules that define it. A tuple has none.
    pub scope: Vec<String>,
    /// Its name, with any generic arguments.
    pub name: String,
    /// Its size in bytes.
    pub size: usize,
    /// Its alignment in bytes.
    pub align: usize,
    /// Its fields, in order of offset.
    pub fields: Vec<Field>,
}

/// A field of a [`Struct`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// The bytes that it takes.
    pub bytes: std::ops::Range<usize>,
    /// Its type.
    pub of: Type,
}

pub(crate) fn of_kernels(ir: &str) -> Vec<Signature> {
    let metadata = Metadata::of(ir);
    let signature = |line: &str| {
        let function = metadata.node(debug_node(line)?)?;
        let variables = metadata.list(function, "retainedNodes");
        let types = metadata.list(metadata.follow(function, "type")?, "types");
        let parameters = (1..).zip(types).map(|(number, of)| {
            let variable = variables.iter().find(|variable| variable.number("arg") == number);
            let name = variable.and_then(|variable| variable.text("name"));
            (name.unwrap_or_else(|| format!("argument_{number}")), read(&metadata, of, true).0)
        });
        let name = first_symbol(line)?.trim_matches(['@', '"']).to_owned();
        Some(Signature { name, parameters: parameters.collect() })
    };
    let is_kernel = |line: &&str| line.starts_with("define ") && line.contains(" ptx_kernel ");
    ir.lines().filter(is_kernel).filter_map(signature).collect()
}

/// A type, and whether it can be written through a shared reference. Only a parameter's own
/// pointers are followed: one inside a struct or an array is a plain address.
fn read<'a>(metadata: &Metadata<'a>, node: Node<'a>, is_parameter: bool) -> (Type, bool) {
    let (name, size) = (node.text("name").unwrap_or_default(), node.number("size") / 8);
    let inside = |node, field| match metadata.follow(node, field) {
        Some(inner) => read(metadata, inner, false),
        None => (Type::Bytes(1), false),
    };
    let writes = ["*mut ", "&mut "].iter().any(|pointer| name.starts_with(pointer));
    let members = metadata.list(node, "elements");
    let of = match node.field("tag") {
        _ if node.0.starts_with("!DIBasicType") && size > 0 => Type::Primitive(name),
        Some("DW_TAG_pointer_type") if is_parameter => {
            let (element, is_cell) = inside(node, "baseType");
            Type::Pointer(Box::new(element), writes || is_cell)
        }
        Some("DW_TAG_pointer_type") => Type::Primitive("u64".to_owned()),
        Some("DW_TAG_enumeration_type") => inside(node, "baseType").0,
        Some("DW_TAG_array_type") => {
            let (element, is_cell) = inside(node, "baseType");
            let count = members.first().map_or(0, |range| range.number("count"));
            return (Type::Array(Box::new(element), count), is_cell);
        }
        Some("DW_TAG_structure_type") => {
            let scopes =
                std::iter::successors(Some(node), |&inner| metadata.follow(inner, "scope"));
            let mut scope: Vec<_> = scopes.skip(1).filter_map(|it| it.text("name")).collect();
            scope.reverse();
            let library = scope.first().map_or("", String::as_str);
            if library == "half" && ["f16", "bf16"].contains(&name.as_str()) {
                return (Type::Half(name), false);
            }
            let is_output = library == "warpline_kit" && name.starts_with("Output<");
            if is_parameter && (is_output || name.starts_with(['&', '*'])) {
                let pointer = members.first().and_then(|&first| metadata.follow(first, "baseType"));
                let (element, is_cell) = inside(pointer.unwrap_or(node), "baseType");
                return (Type::Slice(Box::new(element), writes || is_cell || is_output), false);
            }
            // An enum with data has variants in place of members.
            if members.iter().any(|member| member.field("tag") != Some("DW_TAG_member")) {
                return (Type::Bytes(size), false);
            }
            let mut is_cell = library == "core" && name.starts_with("UnsafeCell<");
            let mut fields = vec![];
            for member in members.into_iter().filter(|member| member.number("size") > 0) {
                let (of, holds_cell) = inside(member, "baseType");
                is_cell |= holds_cell;
                let start = member.number("offset") / 8;
                let name = member.text("name").unwrap_or_default();
                fields.push(Field { name, bytes: start..start + member.number("size") / 8, of });
            }
            fields.sort_by_key(|field| field.bytes.start);
            // An atomic is the number inside it.
            let is_wrapper = ["core", "cuda_std"].contains(&library);
            let align = node.number("align") / 8;
            return match &fields[..] {
                [only] if is_wrapper && only.bytes.len() == size => (only.of.clone(), is_cell),
                _ => (Type::Struct(Struct { scope, name, size, align, fields }), is_cell),
            };
        }
        _ => Type::Bytes(size),
    };
    (of, false)
}
