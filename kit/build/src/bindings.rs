//! Writes the host's view of the kernels: a method for each, and a type for each struct that they take.

use std::collections::BTreeMap;

use rustc_codegen_nvvm::{Field, Signature, Struct, Type};

/// `own_crates` are those whose structs the host can name, each with the host's name for it.
pub(crate) fn generate(signatures: &[Signature], own_crates: BTreeMap<String, String>) -> String {
    let mut structs = Structs { own_crates, ..Structs::default() };
    let methods: String = signatures
        .iter()
        .enumerate()
        .map(|(at, kernel)| method(at, kernel, &mut structs))
        .collect();
    let names: Vec<_> = signatures.iter().map(|kernel| &kernel.name).collect();
    format!(
        r#"/// The PTX of all the kernels.
pub const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));

/// The kernels on one device, with a method for each. They share their statics.
#[derive(Debug)]
#[allow(dead_code)]
pub struct Kernels(::warpline::Module, Vec<::warpline::Function>);

/// Loads the kernels on a GPU or the simulator.
#[allow(dead_code)]
pub fn load(device: &::warpline::Device) -> ::warpline::Result<Kernels> {{
    let module = device.load_ptx(PTX)?;
    let names: &[&str] = &{names:?};
    let functions = names.iter().map(|name| module.function(name)).collect::<Result<_, _>>()?;
    Ok(Kernels(module, functions))
}}

impl ::core::ops::Deref for Kernels {{
    type Target = ::warpline::Module;

    fn deref(&self) -> &Self::Target {{
        &self.0
    }}
}}

#[allow(dead_code, non_snake_case, clippy::all)]
impl Kernels {{{methods}}}
{}"#,
        structs.definitions
    )
}

fn method(
    position: usize,
    Signature { name, parameters }: &Signature,
    structs: &mut Structs,
) -> String {
    let (mut declared, mut arguments) = (String::new(), String::new());
    for (name, of) in parameters {
        let (of, make) = match of {
            Type::Pointer(element, writes) | Type::Slice(element, writes) => {
                let kind = if matches!(of, Type::Pointer(..)) { "pointer" } else { "slice" };
                let (view, suffix) =
                    if *writes { ("DeviceSliceMut", "_mut") } else { ("DeviceSlice", "") };
                let element = structs.plain(element);
                (
                    format!("impl Into<::warpline::{view}<'a, {element}>>"),
                    format!("{kind}{suffix}(r#{name})"),
                )
            }
            Type::Primitive(primitive) if ["bool", "char"].contains(&primitive.as_str()) => {
                (primitive.clone(), format!("value(r#{name} as {})", structs.plain(of)))
            }
            // It takes no room among the PTX's parameters.
            Type::Bytes(0) | Type::Struct(Struct { size: 0, .. }) | Type::Array(_, 0) => continue,
            _ => (structs.plain(of), format!("value(r#{name})")),
        };
        declared += &format!(", r#{name}: {of}");
        arguments += &format!("({name:?}, ::warpline::Arg::{make}), ");
    }
    format!(
        "
    /// Gives the kernel `{name}` its arguments.
    pub fn r#{name}<'a>(&'a self{declared}) -> ::warpline::Call<'a> {{
        self.1[{position}].with(vec![{arguments}])
    }}
"
    )
}

/// The structs met so far.
#[derive(Default)]
struct Structs {
    own_crates: BTreeMap<String, String>,
    named: Vec<(Struct, String)>,
    definitions: String,
}

impl Structs {
    /// A type with the same layout, in which any bytes are a valid value.
    fn plain(&mut self, of: &Type) -> String {
        match of {
            Type::Primitive(name) if name == "bool" => "u8".to_owned(),
            Type::Primitive(name) if name == "char" => "u32".to_owned(),
            Type::Primitive(name) => name.clone(),
            Type::Array(element, count) => format!("[{}; {count}]", self.plain(element)),
            Type::Bytes(size) => format!("[u8; {size}]"),
            Type::Pointer(..) => "u64".to_owned(),
            Type::Slice(..) => "[u64; 2]".to_owned(),
            Type::Half(name) => format!("::warpline::{name}"),
            Type::Struct(of) => match self.named.iter().find(|(known, _)| known == of) {
                Some((_, name)) => name.clone(),
                None => {
                    let name = self.free_name(&of.name);
                    self.named.push((of.clone(), name.clone()));
                    match self.path_of(of) {
                        Some(path) => self.import(&name, &path, of),
                        None => self.define(&name, of),
                    }
                    name
                }
            },
        }
    }

    /// The host's path to the struct itself, if both sides use its crate.
    fn path_of(&self, Struct { scope, name, .. }: &Struct) -> Option<String> {
        let (library, modules) = scope.split_first()?;
        let library = self.own_crates.get(library).filter(|_| !name.contains('<'))?;
        Some(
            [library]
                .into_iter()
                .chain(modules)
                .chain([name])
                .map(|it| format!("::r#{it}"))
                .collect(),
        )
    }

    /// Being `Pod` fixes its layout, but a `cfg` could still give the two sides other fields.
    fn import(&mut self, name: &str, path: &str, Struct { size, align, .. }: &Struct) {
        self.definitions += &format!(
            "
// Both sides use this type, so it must be in a public module and derive `bytemuck::Pod`.
pub use {path} as {name};

const _: () = assert!(size_of::<{name}>() == {size} && align_of::<{name}>() == {align});
"
        );
    }

    /// `Pair<f32>` becomes `Pair_f32`, and `(u8, u8)` becomes `Tuple_u8_u8`.
    fn free_name(&self, name: &str) -> String {
        let name = name.replacen('(', "Tuple(", name.starts_with('(').into());
        let words = name.split(|character: char| !character.is_alphanumeric() && character != '_');
        let mut name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
        let ours = ["Kernels", "PTX", "Result", "Vec", "Into"];
        while ours.contains(&name.as_str()) || self.named.iter().any(|(_, taken)| *taken == name) {
            name.push('_');
        }
        name
    }

    /// The fields lie where rustc put them for the GPU, so the original need not be `#[repr(C)]`.
    fn define(&mut self, name: &str, &Struct { size, align, ref fields, .. }: &Struct) {
        let (mut body, mut end) = (String::new(), 0);
        let padding = |from: usize, to: usize| match to - from {
            0 => String::new(),
            gap => format!("    pub padding_{from}: [u8; {gap}],\n"),
        };
        for Field { name, bytes, of, .. } in fields {
            body +=
                &format!("{}    pub r#{name}: {},\n", padding(end, bytes.start), self.plain(of));
            end = bytes.end;
        }
        body += &padding(end, size);
        // A packed struct's fields may lie off their own alignment.
        let repr = if align == 1 { "packed".to_owned() } else { format!("align({align})") };
        self.definitions += &format!(
            "
/// The kernels' struct of this name. `..Default::default()` fills in any padding.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(dead_code, missing_docs, non_camel_case_types, non_snake_case)]
#[repr(C, {repr})]
pub struct {name} {{
{body}}}

const _: () = assert!(size_of::<{name}>() == {size});
// SAFETY: each field is plain data.
unsafe impl ::warpline::Zeroable for {name} {{}}
// SAFETY: the fields are plain data, and their sizes add up to the whole.
unsafe impl ::warpline::Pod for {name} {{}}

impl Default for {name} {{
    fn default() -> Self {{
        ::warpline::Zeroable::zeroed()
    }}
}}
"
        );
    }
}
