//! Arguments for another compiler's kernel, of whose parameters PTX gives little but the sizes.

use super::{Packer, Value, is_boolean, mismatch, numpy_scalar};
use crate::kernels::operand::dtype_name;
use crate::kernels::types::NUMBERS;
use explain::describe;
use explain::sim::{Entry, Parameter, ParameterKind};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt, PyTuple};

const POINTER: usize = 8;

/// C++'s types of number, and the dtypes of either sign that an array of each may have.
const CPP_NUMBERS: [(&str, &[&str]); 8] = [
    ("float", &["float32"]),
    ("double", &["float64"]),
    ("__half", &["float16"]),
    ("__nv_bfloat16", &["bfloat16"]),
    ("short", &["int16", "uint16"]),
    ("int", &["int32", "uint32"]),
    ("long", &["int64", "uint64"]),
    ("long long", &["int64", "uint64"]),
];

/// What a kernel's symbol says of its parameters.
pub enum Mangling {
    None,
    /// Their types.
    Cpp(Vec<String>),
    Numba,
}

impl Mangling {
    pub fn of(entry: &Entry) -> Self {
        // Numba spells an array's type as `Array<float, 1, C, mutable, aligned>`.
        if entry.name.contains("5ArrayI") && entry.name.contains("7alignedE") {
            return Self::Numba;
        }
        let types = explain::parameter_types(&entry.name);
        types.filter(|it| it.len() == entry.parameters.len()).map_or(Self::None, Self::Cpp)
    }
}

/// Refuses an array for a number, and an array of the wrong numbers. Bytes are free of type.
fn check_cpp(name: &str, value: &Value<'_>, of: &str, is_array: bool) -> PyResult<()> {
    let is_plain = |word: &&str| !["const", "volatile", "restrict", "unsigned"].contains(word);
    let words = Vec::from_iter(of.split([' ', '*']).filter(|it| !it.is_empty()).filter(is_plain));
    let dtypes = CPP_NUMBERS.iter().find(|it| it.0 == words.join(" ")).map(|it| it.1);
    let fits = match (of.matches('*').count(), dtypes) {
        (0, Some(_)) => !is_array,
        (1, Some(dtypes)) if is_array => {
            let dtype = dtype_name(value)?;
            dtype == "uint8" || dtypes.iter().any(|&it| dtype == it)
        }
        _ => true,
    };
    if fits { Ok(()) } else { Err(mismatch(name, value, of)) }
}

impl<'py> Packer<'py> {
    /// Stops when either runs out, and returns how many values it has taken.
    pub fn pack_foreign(
        &mut self,
        parameters: &[Parameter],
        values: &[Value<'py>],
        mangling: &Mangling,
        written_places: &[(usize, usize)],
    ) -> PyResult<usize> {
        self.written_places = written_places.to_vec();
        for (at, value) in values.iter().enumerate() {
            let Some(parameter) = parameters.get(self.arguments.parameters.len()) else {
                return Ok(at);
            };
            let name = format!("argument {}", at + 1);
            self.arguments.parameters.push(Vec::with_capacity(parameter.size));
            if matches!(mangling, Mangling::Numba)
                && value.hasattr("shape")?
                && numpy_scalar(value)?.is_none()
            {
                self.put_numba_array(&name, value)?;
                continue;
            }
            let arrays = self.loans.len();
            self.put_parameter(&name, value, parameter)?;
            if let Mangling::Cpp(types) = mangling {
                check_cpp(&name, value, &types[at], self.loans.len() > arrays)?;
            }
            if self.bytes().len() != parameter.size {
                return Err(mismatch(&name, value, describe(parameter)));
            }
        }
        Ok(values.len())
    }

    fn put_parameter(&mut self, name: &str, value: &Value<'py>, of: &Parameter) -> PyResult<()> {
        let &Parameter { kind, size, .. } = of;
        let is_integer = matches!(kind, ParameterKind::Integer | ParameterKind::Pointer);
        if kind == ParameterKind::Float {
            let float = match size {
                2 => "f16",
                4 => "f32",
                _ => "f64",
            };
            return self.put_float(name, value, float);
        }
        if is_integer && value.is_instance_of::<PyInt>() {
            return self.put_integer(name, value, (size, None), describe(of));
        }
        if size >= POINTER
            && let Some(len) = self.put_address(name, value)?
        {
            if size == 2 * POINTER {
                self.put(&len.to_le_bytes());
            }
            return Ok(());
        }
        match numpy_scalar(value)? {
            Some(dtype) if is_integer && dtype.contains("int") => {
                self.put_integer(name, value, (size, None), describe(of))
            }
            // PTX has no type for a parameter of 16-bit floats.
            Some(dtype) if is_integer && size > 2 && dtype.contains("float") => Ok(()),
            None if is_integer => Ok(()),
            _ => self.put_sized(name, value).map(|()| {
                if value.is_instance_of::<PyTuple>() {
                    // `alignas` can ask for more padding than the fields do.
                    self.pad_to(of.alignment);
                }
            }),
        }
    }

    /// Appends the address of an array or `None`, and returns its length. Leaves any other value.
    fn put_address(&mut self, name: &str, value: &Value<'py>) -> PyResult<Option<u64>> {
        if value.is_none() {
            self.put(&[0; POINTER]);
            return Ok(Some(0));
        }
        let Some(loan) = self.borrower.borrow(name, value)? else { return Ok(None) };
        let (dtype, bytes) = (dtype_name(value)?, loan.bytes);
        let number = NUMBERS.iter().find(|it| dtype == it.1);
        let place = self.place();
        let writes = self.written_places.contains(&place);
        self.put_array(name, value, loan, writes)?.element =
            number.map(|&(name, _, size)| (name, size as u32));
        let size = match number {
            Some(&(.., size)) => size as u64,
            None => value.getattr("dtype")?.getattr("itemsize")?.extract()?,
        };
        Ok(Some(bytes / size.max(1)))
    }

    /// Appends a value that has a size of its own. A tuple is a struct, laid out as in C.
    fn put_sized(&mut self, name: &str, value: &Value<'py>) -> PyResult<()> {
        if let Ok(fields) = value.cast::<PyTuple>() {
            for (at, field) in fields.iter().enumerate() {
                self.pad_to(alignment(&field)?);
                self.put_sized(&format!("{name}.{at}"), &field)?;
            }
            self.pad_to(alignment(value)?);
        } else if value.is_instance_of::<PyBytes>() || numpy_scalar(value)?.is_some() {
            self.put_raw(value)?;
        } else if is_boolean(value)? {
            self.put(&[value.is_truthy()?.into()]);
        } else if self.put_address(name, value)?.is_none() {
            return Err(PyTypeError::new_err(format!(
                "{name} has type {}, and the PTX does not give its type; pass an array, a scalar that \
                 has a size, such as numpy.int32(8), or a tuple of those for a struct",
                value.get_type().name()?
            )));
        }
        Ok(())
    }

    fn pad_to(&mut self, alignment: usize) {
        let len = self.bytes().len().next_multiple_of(alignment.max(1));
        self.bytes().resize(len, 0);
    }

    /// Numba spreads an array over parameters: two for its owner, the length, the size of an element,
    /// the address, the shape and the strides.
    fn put_numba_array(&mut self, name: &str, value: &Value<'py>) -> PyResult<()> {
        let shape: Vec<u64> = value.getattr("shape")?.extract()?;
        let size: u64 = value.getattr("dtype")?.getattr("itemsize")?.extract()?;
        let strides = (1..=shape.len()).map(|axis| size * shape[axis..].iter().product::<u64>());
        let word = |word: u64| word.to_le_bytes().to_vec();
        self.arguments.parameters.pop();
        self.arguments.parameters.extend([0, 0, shape.iter().product(), size].map(word));
        self.arguments.parameters.push(Vec::new());
        self.put_address(name, value)?.ok_or_else(|| mismatch(name, value, "an array"))?;
        self.arguments.parameters.extend(shape.iter().copied().chain(strides).map(word));
        Ok(())
    }
}

fn alignment(value: &Value<'_>) -> PyResult<usize> {
    match value.cast::<PyTuple>() {
        Ok(fields) => fields.iter().try_fold(1, |most, field| Ok(alignment(&field)?.max(most))),
        _ if numpy_scalar(value)?.is_some() => {
            value.getattr("dtype")?.getattr("alignment")?.extract()
        }
        _ if value.is_instance_of::<PyBytes>() || is_boolean(value)? => Ok(1),
        _ => Ok(POINTER),
    }
}
