//! Arguments for a kernel whose Rust signature is known.

use super::{Packer, Value, is_boolean, mismatch};
use crate::kernels::operand::dtype_name;
use crate::kernels::signature::{Struct, Type};
use crate::kernels::types::dtype_of;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyTuple};
use warpline::lent::Array;

/// A copy in a device's memory is aligned for any type, if the host's array is to this.
const HOST_ALIGNMENT: usize = 16;

/// What a kernel's type says of an array.
pub struct Use {
    writes: bool,
    is_slice: bool,
}

impl<'py> Packer<'py> {
    /// `parameters` are those that take room, and there is a value for each.
    pub fn pack_rust(
        &mut self,
        parameters: &[(String, Type)],
        values: &[Value<'py>],
    ) -> PyResult<()> {
        for ((name, of), value) in parameters.iter().zip(values) {
            self.arguments.parameters.push(Vec::with_capacity(of.size()));
            self.put_value(name, value, of)?;
        }
        self.refuse_aliasing()
    }

    /// The compiler assumes that nothing else writes a slice. Two pointers may overlap.
    fn refuse_aliasing(&self) -> PyResult<()> {
        let arrays = || self.arguments.arrays.iter().zip(&self.uses);
        for (one, written) in arrays().filter(|(_, it)| it.writes) {
            let is_other = |(other, it): &(&Array, &Use)| {
                other.place != one.place && (written.is_slice || it.is_slice)
            };
            for (other, _) in arrays().filter(is_other) {
                let (a, b) = (&one.addresses, &other.addresses);
                if a.start.max(b.start) < a.end.min(b.end) {
                    return Err(PyValueError::new_err(format!(
                        "{} is written, and overlaps {}, which Rust forbids; pass arrays that lie \
                         apart, or have the kernel read its `Output`",
                        one.name, other.name
                    )));
                }
            }
        }
        Ok(())
    }

    /// Appends the pointer or slice `of`, whose elements are an array's.
    fn put_elements(
        &mut self,
        name: &str,
        value: &Value<'py>,
        (of, element, writes): (&Type, &Type, bool),
    ) -> PyResult<()> {
        let loan = self.borrower.borrow(name, value)?.ok_or_else(|| mismatch(name, value, of))?;
        let size = element.size().max(1) as u64;
        if !holds(value, loan.bytes, element)? {
            return Err(mismatch(name, value, format!("{of}{}", remedy(value.py(), element))));
        }
        let align = element.align().min(loan.gpu.map_or(HOST_ALIGNMENT, |_| usize::MAX));
        if loan.bytes > 0 && !loan.address.is_multiple_of(align as u64) {
            return Err(PyValueError::new_err(format!(
                "{name} does not start at a multiple of {align} bytes, as {element} must; pass a copy"
            )));
        }
        let len = loan.bytes / size;
        self.put_array(name, value, loan, writes)?;
        let is_slice = matches!(of, Type::Slice(..));
        if is_slice {
            self.put(&len.to_le_bytes());
        }
        self.uses.push(Use { writes, is_slice });
        Ok(())
    }

    fn put_value(&mut self, name: &str, value: &Value<'py>, of: &Type) -> PyResult<()> {
        match of {
            Type::Pointer(..) if value.is_none() => {
                self.put(&[0; 8]);
                Ok(())
            }
            Type::Pointer(element, writes) | Type::Slice(element, writes) => {
                self.put_elements(name, value, (of, element, *writes))
            }
            Type::Half(float) => self.put_float(name, value, float),
            Type::Primitive(primitive) => match primitive.as_bytes()[0] {
                b'f' => self.put_float(name, value, primitive),
                b'b' if is_boolean(value)? => value.is_truthy().map(|it| self.put(&[it.into()])),
                b'c' if let Ok(character) = value.extract::<char>() => {
                    self.put(&u32::from(character).to_le_bytes());
                    Ok(())
                }
                sign @ (b'i' | b'u') => {
                    self.put_integer(name, value, (of.size(), Some(sign == b'i')), of)
                }
                _ => Err(mismatch(name, value, of)),
            },
            Type::Array(element, count) if value.len().is_ok_and(|len| len == *count) => {
                for (at, item) in value.try_iter()?.take(*count).enumerate() {
                    self.put_value(&format!("{name}[{at}]"), &item?, element)?;
                }
                Ok(())
            }
            Type::Struct(_)
                if value.getattr("shape").is_ok_and(|it| it.len().is_ok_and(|it| it == 0)) =>
            {
                match value.getattr("dtype")?.eq(dtype_of(value.py(), of)?)? {
                    true => self.put_raw(value),
                    false => Err(mismatch(name, value, dtype_of(value.py(), of)?)),
                }
            }
            Type::Struct(layout) => self.put_fields(name, value, layout),
            Type::Bytes(size) if value.is_instance_of::<PyBytes>() && value.len()? == *size => {
                self.put_raw(value)
            }
            _ => Err(mismatch(name, value, of)),
        }
    }

    /// From a tuple in the order of their declaration, or by name from a dict or any object.
    fn put_fields(&mut self, name: &str, value: &Value<'py>, of: &Struct) -> PyResult<()> {
        let refused = || {
            let fields = of.fields_as_declared().into_iter();
            let fields =
                Vec::from_iter(fields.map(|it| format!("{}: {}", it.name, it.as_passed())));
            mismatch(name, value, format!("{} {{ {} }}", of.name, fields.join(", ")))
        };
        let is_positional =
            value.is_exact_instance_of::<PyTuple>() || value.is_instance_of::<PyList>();
        if value.len().is_ok_and(|len| len != of.fields.len()) {
            return Err(refused());
        }
        let start = self.bytes().len();
        for field in &of.fields {
            let item = match value {
                _ if is_positional => value.get_item(field.position),
                _ if value.is_instance_of::<PyDict>() => value.get_item(&field.name),
                _ => value.getattr(&*field.name),
            };
            self.bytes().resize(start + field.bytes.start, 0);
            let item = item.map_err(|_| refused())?;
            self.put_value(&format!("{name}.{}", field.name), &item, field.as_passed())?;
        }
        self.bytes().resize(start + of.size, 0);
        Ok(())
    }
}

/// Whether an array of so many `bytes` is one of `element`s.
fn holds(array: &Value<'_>, bytes: u64, element: &Type) -> PyResult<bool> {
    let (name, size) = (dtype_name(array)?, element.size());
    let name = name.to_str()?;
    let is_uniform = element.uniform() == Some(name);
    if element.number().is_some() || is_uniform && element.is_run() {
        return Ok(is_uniform && bytes.is_multiple_of(size as u64));
    }
    if is_uniform || name == "uint8" && !element.is_run() {
        // A struct is a row of its numbers, or of its bytes where a library has no structs.
        let shape: Vec<u64> = array.getattr("shape")?.extract()?;
        let rows: u64 = shape.iter().rev().skip(1).product();
        return Ok(!shape.is_empty() && rows * size as u64 == bytes);
    }
    let is_structured = name.starts_with(['[', '{', '(', '|']);
    Ok(is_structured && array.getattr("dtype")?.eq(dtype_of(array.py(), element)?)?)
}

/// What an array of `element`s is, for an error.
fn remedy(py: Python<'_>, element: &Type) -> String {
    let size = element.size();
    match (element.uniform(), dtype_of(py, element)) {
        (Some(dtype), _) if element.number().is_some() => format!(": an array of {dtype}"),
        (Some(dtype), _) if element.is_run() => {
            format!(": an array of {dtype} that divides into runs of {size} bytes")
        }
        (rows, Ok(dtype)) => {
            format!(
                ": an array of dtype {dtype}, or rows of {size} bytes of {}",
                rows.unwrap_or("uint8")
            )
        }
        _ => String::new(),
    }
}
