//! Each kernel's parameters as rustc laid them out, read from full debug information.

use super::metadata::{Metadata, Node};
use super::text::{debug_node, first_symbol};
use crate::{Field, Signature, Struct, Type};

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
/// pointers and its fields' are followed: one inside an array or behind another is a plain address.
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
            let is_output =
                library == "warpline_kit" && name.trim_start_matches("Wide").starts_with("Output<");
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
                let (mut of, holds_cell) = inside(member, "baseType");
                let mut reference = None;
                if let Some(inner) = metadata.follow(member, "baseType").filter(|_| is_parameter) {
                    match read(metadata, inner, true).0 {
                        found @ (Type::Pointer(..) | Type::Slice(..)) => reference = Some(found),
                        found => of = found,
                    }
                }
                is_cell |= holds_cell;
                let start = member.number("offset") / 8;
                let name = member.text("name").unwrap_or_default();
                let bytes = start..start + member.number("size") / 8;
                fields.push(Field { name, position: fields.len(), bytes, of, reference });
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
