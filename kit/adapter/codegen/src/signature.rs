//! What a project's PTX tells its hosts, in comments. The Python package compiles this file too.

use serde::{Deserialize, Serialize};

/// Starts a line that gives a [`Signature`] as JSON.
pub const SIGNATURE_NOTE: &str = "// @signature ";

/// Starts a line that names a file beside this one, in which the kernel shares its statics with the
/// project's others.
pub const STATICS_NOTE: &str = "// @statics ";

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
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Its place among the fields as they were declared.
    pub position: usize,
    /// The bytes that it takes.
    pub bytes: std::ops::Range<usize>,
    /// Its type.
    pub of: Type,
    /// The pointer or slice that it is, if its struct is a parameter or lies within one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<Type>,
}

/// A struct is the same whether or not it is a parameter.
impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.bytes, &self.of) == (&other.name, &other.bytes, &other.of)
    }
}
