//! Turns a call's arguments into the bytes of a kernel's parameters, or says why they do not fit.

mod foreign;
mod rust;

pub use foreign::Mangling;

use super::operand::{Borrower, Loan, dtype_name};
use half::{bf16, f16};
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyFloat, PyInt, PyType};
use std::fmt::Display;
use warpline::lent::{self, Array};

type Value<'py> = Bound<'py, PyAny>;

/// The arguments so far. The last of the parameters is being written.
#[derive(Default)]
pub struct Packer<'py> {
    pub arguments: lent::Arguments,
    /// One for each of the arguments' arrays.
    pub loans: Vec<Loan>,
    /// The tensors that the kernel is known to write.
    pub written: Vec<Value<'py>>,
    /// One for each array, if the kernel's signature is known.
    uses: Vec<rust::Use>,
    /// Otherwise, the places of the addresses that it is seen to write through.
    written_places: Vec<(usize, usize)>,
    borrower: Borrower,
}

impl<'py> Packer<'py> {
    fn bytes(&mut self) -> &mut Vec<u8> {
        self.arguments.parameters.last_mut().expect("a parameter has been started")
    }

    fn put(&mut self, bytes: &[u8]) {
        self.bytes().extend_from_slice(bytes);
    }

    /// The parameter and the offset of the next byte.
    fn place(&mut self) -> (usize, usize) {
        (self.arguments.parameters.len() - 1, self.bytes().len())
    }

    /// Appends an array's address.
    fn put_array(
        &mut self,
        name: &str,
        array: &Value<'py>,
        loan: Loan,
        writes: bool,
    ) -> PyResult<&mut Array> {
        if !loan.is_contiguous {
            return Err(PyValueError::new_err(format!(
                "{name} is not contiguous in row-major order, and a kernel sees no strides; pass a \
                 contiguous copy, or the array that it is a view of"
            )));
        }
        if writes && !loan.is_writable {
            let fault = format!("{name} is read-only, and the kernel writes it");
            // Of the libraries that have read-only arrays, only JAX's have no flags.
            return Err(match array.hasattr("flags")? {
                true => PyValueError::new_err(fault),
                false => PyTypeError::new_err(
                    fault + "; JAX's arrays are immutable, so pass `jax.new_ref` of it",
                ),
            });
        }
        if writes && loan.is_tensor {
            self.written.push(array.clone());
        }
        let place = self.place();
        self.put(&loan.address.to_le_bytes());
        let (addresses, is_writable) = (loan.address..loan.address + loan.bytes, loan.is_writable);
        self.loans.push(loan);
        let array = Array { name: name.to_owned(), place, addresses, is_writable, element: None };
        Ok(self.arguments.arrays.push_mut(array))
    }

    /// Appends a number as the float that Rust calls `of`.
    fn put_float(&mut self, name: &str, value: &Value<'py>, of: &str) -> PyResult<()> {
        let is_real = value.is_instance_of::<PyFloat>()
            || value.is_instance_of::<PyInt>()
            || numpy_scalar(value)?.is_some_and(|it| it.contains("float") || it.contains("int"));
        if !is_real {
            return Err(mismatch(name, value, of));
        }
        let real: f64 = value.extract()?;
        let (bits, size, is_infinite) = match of {
            "f16" => (f16::from_f64(real).to_bits().into(), 2, f16::from_f64(real).is_infinite()),
            "bf16" => {
                (bf16::from_f64(real).to_bits().into(), 2, bf16::from_f64(real).is_infinite())
            }
            "f32" => ((real as f32).to_bits().into(), 4, (real as f32).is_infinite()),
            _ => (real.to_bits(), 8, false),
        };
        if is_infinite && real.is_finite() {
            return Err(out_of_range(name, value, of));
        }
        self.put(&bits.to_le_bytes()[..size]);
        Ok(())
    }

    /// Appends an integer. If the parameter's sign is unknown, either will do.
    fn put_integer(
        &mut self,
        name: &str,
        value: &Value<'py>,
        (size, is_signed): (usize, Option<bool>),
        of: impl Display,
    ) -> PyResult<()> {
        if !value.is_instance_of::<PyInt>()
            && !numpy_scalar(value)?.is_some_and(|it| it.contains("int"))
        {
            return Err(mismatch(name, value, of));
        }
        let spare = 128 - 8 * size as u32;
        let signed = value.extract::<i64>().map(i128::from).or_else(|_| value.extract::<i128>());
        let as_signed =
            signed.ok().filter(|it| is_signed != Some(false) && it << spare >> spare == *it);
        let as_unsigned = || {
            let number =
                value.extract::<u64>().map(u128::from).or_else(|_| value.extract::<u128>());
            number.ok().filter(|it| is_signed != Some(true) && it.leading_zeros() >= spare)
        };
        let bits = as_signed.map(i128::cast_unsigned).or_else(as_unsigned);
        self.put(&bits.ok_or_else(|| out_of_range(name, value, of))?.to_le_bytes()[..size]);
        Ok(())
    }

    /// Appends a NumPy scalar or `bytes` as it is.
    fn put_raw(&mut self, value: &Value<'py>) -> PyResult<()> {
        let bytes = value.call_method0("tobytes").unwrap_or_else(|_| value.clone());
        self.put(bytes.extract()?);
        Ok(())
    }
}

/// Its dtype's name, if it is one of NumPy's scalars. A struct's is `struct`.
fn numpy_scalar(value: &Value<'_>) -> PyResult<Option<String>> {
    static GENERIC: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    if !value.is_instance(GENERIC.import(value.py(), "numpy", "generic")?)? {
        return Ok(None);
    }
    let name = dtype_name(value)?.to_string();
    Ok(Some(if name.starts_with(char::is_alphabetic) { name } else { "struct".to_owned() }))
}

fn is_boolean(value: &Value<'_>) -> PyResult<bool> {
    Ok(value.is_instance_of::<PyBool>() || numpy_scalar(value)?.is_some_and(|it| it == "bool"))
}

fn mismatch(name: &str, value: &Value<'_>, wanted: impl Display) -> PyErr {
    let kind = value.get_type().name().map_or(String::new(), |it| it.to_string());
    let dtype = dtype_name(value).ok().filter(|it| *it != kind.as_str());
    let dtype = dtype.map_or(String::new(), |it| format!(" of {it}"));
    PyTypeError::new_err(format!("{name} has type {kind}{dtype}, and the kernel takes {wanted}"))
}

fn out_of_range(name: &str, value: &Value<'_>, wanted: impl Display) -> PyErr {
    PyOverflowError::new_err(format!("{name} is {value}, which does not fit in {wanted}"))
}
