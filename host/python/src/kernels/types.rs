//! Rust's types, as NumPy and a reader know them.

use super::signature::{Field, Struct, Type};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::fmt;

/// Each of Rust's numbers: its name, the array libraries' name for it, and its size.
pub const NUMBERS: [(&str, &str, usize); 16] = [
    ("f32", "float32", 4),
    ("bf16", "bfloat16", 2),
    ("f16", "float16", 2),
    ("f64", "float64", 8),
    ("i8", "int8", 1),
    ("i16", "int16", 2),
    ("i32", "int32", 4),
    ("i64", "int64", 8),
    ("u8", "uint8", 1),
    ("u16", "uint16", 2),
    ("u32", "uint32", 4),
    ("u64", "uint64", 8),
    ("bool", "bool", 1),
    ("isize", "int64", 8),
    ("usize", "uint64", 8),
    ("char", "uint32", 4),
];

impl Type {
    /// Its dtype's name and its size, if it is a number that arrays hold.
    pub fn number(&self) -> Option<(&'static str, usize)> {
        let (Self::Primitive(name) | Self::Half(name)) = self else { return None };
        NUMBERS.iter().find(|it| it.0 == name).map(|&(_, dtype, size)| (dtype, size))
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Primitive(_) | Self::Half(_) => self.number().map_or(16, |it| it.1),
            Self::Pointer(..) => 8,
            Self::Slice(..) => 16,
            Self::Array(element, count) => element.size() * count,
            Self::Struct(Struct { size, .. }) | Self::Bytes(size) => *size,
        }
    }

    pub fn align(&self) -> usize {
        match self {
            Self::Array(element, _) => element.align(),
            Self::Struct(of) => of.align,
            Self::Bytes(_) => 1,
            _ => self.size(),
        }
    }

    /// The dtype of all its numbers, if they have one, no gaps, and the order of their declaration.
    pub fn uniform(&self) -> Option<&'static str> {
        match self {
            Self::Array(element, _) => element.uniform(),
            Self::Struct(Struct { fields, size, .. }) => {
                let dtype = fields.first()?.of.uniform()?;
                let is_next =
                    |(at, it): (_, &Field)| it.position == at && it.of.uniform() == Some(dtype);
                let filled: usize = fields.iter().map(|field| field.bytes.len()).sum();
                (filled == *size && fields.iter().enumerate().all(is_next)).then_some(dtype)
            }
            _ => self.number().map(|it| it.0),
        }
    }

    /// Whether it is just a run of numbers, with no fields to tell apart, as a wide load's type is.
    pub fn is_run(&self) -> bool {
        match self {
            Self::Array(element, _) => element.is_run(),
            Self::Struct(of) => matches!(&of.fields[..], [only] if only.of.is_run()),
            _ => self.number().is_some(),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Primitive(name) | Self::Half(name) | Self::Struct(Struct { name, .. }) => {
                f.write_str(name)
            }
            Self::Pointer(element, true) => write!(f, "*mut {element}"),
            Self::Pointer(element, false) => write!(f, "*const {element}"),
            Self::Slice(element, true) => write!(f, "Output<{element}>"),
            Self::Slice(element, false) => write!(f, "&[{element}]"),
            Self::Array(element, count) => write!(f, "[{element}; {count}]"),
            Self::Bytes(size) => write!(f, "a value of {size} bytes"),
        }
    }
}

/// The struct of this name within `of`.
pub fn struct_named<'a>(of: &'a Type, name: &str) -> Option<&'a Type> {
    match of {
        Type::Struct(found) if found.name == name => Some(of),
        Type::Struct(other) => {
            other.fields.iter().find_map(|field| struct_named(field.as_passed(), name))
        }
        Type::Pointer(inner, _) | Type::Slice(inner, _) | Type::Array(inner, _) => {
            struct_named(inner, name)
        }
        _ => None,
    }
}

impl Struct {
    pub fn fields_as_declared(&self) -> Vec<&Field> {
        let mut fields = Vec::from_iter(&self.fields);
        fields.sort_by_key(|field| field.position);
        fields
    }
}

impl Field {
    /// Its type in a struct that is given by value, where a reference takes an array.
    pub fn as_passed(&self) -> &Type {
        self.reference.as_ref().unwrap_or(&self.of)
    }
}

/// NumPy's dtype with the same layout. A tuple's fields get NumPy's default names.
pub fn dtype_of<'py>(py: Python<'py>, of: &Type) -> PyResult<Bound<'py, PyAny>> {
    let new = py.import("numpy")?.getattr("dtype")?;
    match (of, of.number()) {
        (_, Some(("bfloat16", _))) => new.call1((py.import("ml_dtypes")?.getattr("bfloat16")?,)),
        (_, Some((name, _))) => new.call1((name,)),
        (Type::Array(..), _) => {
            let (mut element, mut shape) = (of, Vec::new());
            while let Type::Array(inner, count) = element {
                element = inner;
                shape.push(count);
            }
            new.call1(((dtype_of(py, element)?, pyo3::types::PyTuple::new(py, shape)?),))
        }
        (Type::Struct(of), _) => {
            let (fields, layout) = (of.fields_as_declared(), PyDict::new(py));
            let name = |it: &&Field| {
                it.name.strip_prefix("__").map_or(it.name.clone(), |n| format!("f{n}"))
            };
            let formats = fields.iter().map(|field| dtype_of(py, &field.of));
            layout.set_item("names", Vec::from_iter(fields.iter().map(name)))?;
            layout.set_item("formats", formats.collect::<PyResult<Vec<_>>>()?)?;
            layout.set_item("offsets", Vec::from_iter(fields.iter().map(|it| it.bytes.start)))?;
            layout.set_item("itemsize", of.size)?;
            new.call1((layout,))
        }
        _ => new.call1((format!("V{}", of.size()),)),
    }
}
