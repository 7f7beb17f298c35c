//! A kernel's arguments, and their check against its parameters.

use sim::{Entry, Parameter, ParameterKind, TensorMap};

use crate::array::product;
use crate::buffer::Memory;
use crate::ptx::TRITON_SCRATCH;
use crate::words::{counted, inert};
use crate::{Array, Element, Error, Result, names};

const POINTER_BYTES: usize = 8;
const TENSOR_MAP_ALIGNMENT: usize = 64;

/// An argument of a kernel. A number converts with `Arg::from`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Arg {
    /// A number, as its type and its little-endian bytes.
    Scalar(Element, Vec<u8>),
    /// A pointer to a new buffer, aligned to 256 bytes.
    Pointer(Array),
    /// A pointer to an earlier argument's buffer, by its name, as a kernel that works in place has.
    PointerTo(String),
    /// A Rust slice of a new buffer: the pointer and the length.
    Slice(Array),
    /// The same for a slice of structs, each of which is a row of the array.
    StructSlice(Array),
    /// A new buffer as Numba passes an array: five parameters, then its shape and its strides.
    NumbaArray(Array),
    /// A struct by value, with C's layout. The buffers of `arg0` are `arg0.0` and so on, by field.
    Struct(Vec<Arg>),
    /// A pointer to such a struct in device memory. A table of pointers is one.
    StructPointer(Vec<Arg>),
    /// A `CUtensorMap` by value, over a new buffer.
    TensorMap {
        /// The tensor.
        array: Array,
        /// What one copy moves along each of its axes.
        tile: Vec<u32>,
        /// 0 for no swizzle; otherwise 32, 64 or 128.
        swizzle_bytes: u32,
    },
    /// The bytes of any other value. Only their number is checked.
    Bytes(Vec<u8>),
}

macro_rules! scalars {
    ($($type:ty),*) => {$(
        impl From<$type> for Arg {
            fn from(value: $type) -> Self {
                Self::Scalar(Array::from(&[value][..]).element, value.to_le_bytes().to_vec())
            }
        }
    )*};
}

scalars!(f32, f64, half::f16, half::bf16, i8, i16, i32, i64, u8, u16, u32, u64);

/// An argument as the kernel gets it.
struct Value {
    bytes: Vec<u8>,
    alignment: usize,
}

/// The bytes of each parameter, with buffers allocated and filled. Those of the last `optional`
/// parameters that have no argument are null.
pub(crate) fn bind(
    entry: &Entry,
    optional: usize,
    args: &[Arg],
    memory: &mut Memory,
) -> Result<Vec<Vec<u8>>> {
    let mut arguments = Vec::new();
    for (index, arg) in args.iter().enumerate() {
        let (name, first) = (format!("arg{index}"), entry.parameters.get(arguments.len()));
        let bytes = arg.value(&name, memory)?.bytes;
        // Numba spreads an array over parameters, and so do Rust's older back ends with a slice.
        let is_spread = matches!(arg, Arg::Slice(_) | Arg::StructSlice(_) | Arg::NumbaArray(_))
            && first.is_some_and(|first| first.size == POINTER_BYTES);
        let parts = if is_spread { bytes.chunks(POINTER_BYTES).collect() } else { vec![&*bytes] };
        for part in parts {
            let fitted = match entry.parameters.get(arguments.len()) {
                Some(parameter) => arg.fit(&name, part, parameter),
                None => Ok(part.to_vec()),
            };
            arguments.push(fitted.map_err(|cause| mismatch(entry, optional, &cause))?);
        }
    }
    let wanted = entry.parameters.len();
    if !(wanted - optional..=wanted).contains(&arguments.len()) {
        let may_be_triton =
            entry.required_block.is_some() && arguments.len() + TRITON_SCRATCH == wanted;
        let hint = if may_be_triton { " (Triton adds two, for scratch memory)" } else { "" };
        let cause = format!("the arguments give {}{hint}", counted(arguments.len(), "value"));
        return Err(mismatch(entry, optional, &cause));
    }
    arguments.resize(wanted, vec![0; POINTER_BYTES]);
    Ok(arguments)
}

/// The bytes that `arg` puts at the start of a module's variable. An array is copied there.
pub(crate) fn assign(variable: &Parameter, arg: &Arg, memory: &mut Memory) -> Result<Vec<u8>> {
    let name = names::shown(&variable.name);
    let fitted = match arg {
        Arg::Pointer(Array { bytes: None, .. }) => Err("the array has no values".to_owned()),
        Arg::Pointer(array) if array.bytes().len() > variable.size => {
            Err(format!("the array is larger than its {}", counted(variable.size, "byte")))
        }
        Arg::Pointer(array) => Ok(array.bytes().to_vec()),
        _ => arg.fit("the value", &arg.value(&name, memory)?.bytes, variable),
    };
    fitted.map_err(|cause| Error(inert(&format!("cannot set `{name}`: {cause}"))))
}

impl Arg {
    /// Puts its buffers in memory.
    fn value(&self, name: &str, memory: &mut Memory) -> Result<Value> {
        let words = |words: &[u64]| Value {
            bytes: words.iter().flat_map(|word| word.to_le_bytes()).collect(),
            alignment: POINTER_BYTES,
        };
        Ok(match self {
            Self::Scalar(element, bytes) => {
                Value { bytes: bytes.clone(), alignment: element.size() }
            }
            Self::Bytes(bytes) => Value { bytes: bytes.clone(), alignment: 1 },
            Self::Pointer(array) => words(&[memory.allocate(name, array)?]),
            Self::PointerTo(buffer) => words(&[memory.buffers[memory.named(buffer)?].address]),
            Self::Slice(array) => words(&[memory.allocate(name, array)?, product(&array.shape)]),
            Self::StructSlice(array) => {
                let rows = array.shape.split_last().map_or(1, |(_, outer)| product(outer));
                words(&[memory.allocate(name, array)?, rows])
            }
            Self::NumbaArray(array) => {
                // The first two are the host's records of who owns the memory.
                let (len, size) = (product(&array.shape), array.element.size() as u64);
                let head = [0, 0, len, size, memory.allocate(name, array)?];
                words(&[&head[..], &array.shape, &array.strides()].concat())
            }
            Self::Struct(fields) => laid_out(fields, name, memory)?,
            Self::StructPointer(fields) => {
                let bytes = laid_out(fields, name, memory)?.bytes;
                words(&[memory.allocate(name, &bytes[..].into())?])
            }
            Self::TensorMap { array, tile, swizzle_bytes } => {
                // A map starts from the innermost axis, and leaves out that one's stride.
                let size: Vec<_> = array.shape.iter().copied().rev().collect();
                let strides: Vec<_> = array.strides().into_iter().rev().skip(1).collect();
                let tile: Vec<_> = tile.iter().copied().rev().collect();
                let (address, element) = (memory.allocate(name, array)?, array.element.size());
                let mut map = TensorMap::new(address, element as u32, &size, &strides, &tile);
                map.swizzle_bytes = *swizzle_bytes;
                map.element_type = match array.element {
                    Element::I8 | Element::I16 => None,
                    Element::I32 => Some("s32"),
                    Element::I64 => Some("s64"),
                    other => Some(other.name()),
                };
                Value { bytes: map.to_bytes()?.to_vec(), alignment: TENSOR_MAP_ALIGNMENT }
            }
        })
    }

    /// Its `bytes` as `parameter` takes them, or why it does not.
    fn fit(&self, name: &str, bytes: &[u8], parameter: &Parameter) -> Result<Vec<u8>, String> {
        let mut fitted = bytes.to_vec();
        if let Self::Struct(_) = self {
            // `alignas` can ask for more padding than the fields do.
            fitted.resize(bytes.len().next_multiple_of(parameter.alignment.max(1)), 0);
        }
        let is_float = matches!(self, Self::Scalar(element, _) if element.is_float());
        let is_untyped = parameter.kind == ParameterKind::Bytes
            || matches!(
                self,
                Self::Bytes(_) | Self::Struct(_) | Self::Scalar(Element::F16 | Element::Bf16, _)
            );
        if fitted.len() != parameter.size {
            let size = counted(bytes.len(), "byte");
            Err(format!("{name} is not {}: it has {size}", describe(parameter)))
        } else if is_untyped || is_float == (parameter.kind == ParameterKind::Float) {
            Ok(fitted)
        } else {
            Err(format!("{name} is not {}", describe(parameter)))
        }
    }
}

/// As C does it: each field at a multiple of its alignment, and the whole padded to the largest.
fn laid_out(fields: &[Arg], name: &str, memory: &mut Memory) -> Result<Value> {
    let (mut bytes, mut alignment) = (Vec::new(), 1);
    for (index, field) in fields.iter().enumerate() {
        let field = field.value(&format!("{name}.{index}"), memory)?;
        bytes.resize(bytes.len().next_multiple_of(field.alignment), 0);
        bytes.extend(field.bytes);
        alignment = alignment.max(field.alignment);
    }
    bytes.resize(bytes.len().next_multiple_of(alignment), 0);
    Ok(Value { bytes, alignment })
}

/// What the PTX says that a parameter is, in words.
pub fn describe(parameter: &Parameter) -> String {
    match (parameter.kind, parameter.size) {
        (ParameterKind::Pointer, _) => "a pointer".to_owned(),
        (ParameterKind::Float, size) => format!("an f{}", size * 8),
        (ParameterKind::Integer, POINTER_BYTES) => "a pointer or 64-bit integer".to_owned(),
        (ParameterKind::Integer, size) => format!("an integer of {} bits", size * 8),
        (_, size) => format!("a value of {}", counted(size, "byte")),
    }
}

fn mismatch(entry: &Entry, optional: usize, cause: &str) -> Error {
    let count = entry.parameters.len();
    let line = |(at, parameter)| {
        let note = if at + optional >= count { ", never read, which may be left out" } else { "" };
        format!("\n  {at}: {}{note}", describe(parameter))
    };
    let list: String = entry.parameters.iter().enumerate().map(line).collect();
    let name = inert(&names::shown(&entry.name));
    Error(format!("{cause}; `{name}` takes {}{list}", counted(count, "parameter")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_struct_is_padded_as_c_pads_it() {
        let inner = Arg::Struct(vec![3_u32.into(), 4_u8.into()]);
        let outer = Arg::Struct(vec![1_u8.into(), 2_u16.into(), inner, 5_u8.into()]);
        let bytes = outer.value("arg0", &mut Memory::default()).unwrap().bytes;
        assert_eq!(bytes, [1, 0, 2, 0, 3, 0, 0, 0, 4, 0, 0, 0, 5, 0, 0, 0]);
    }
}
