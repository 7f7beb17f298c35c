//! The sum of two arrays, which the kernels see as flat.

use crate::view::{FLOAT, View, by_stride, nest};
use crate::{device_for_host_arrays, exception, stream_at};
use numpy::{PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use warpline::{Options, raw};

/// Up to this length, a sum takes less time than describing its arrays to a device.
const SMALL: usize = 4096;

/// The sum of two small, plain NumPy arrays of one shape, in row-major order. `None` for any others.
#[pyfunction]
pub fn add_small<'py>(
    a: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
) -> Option<Bound<'py, PyArrayDyn<f32>>> {
    let plain = |any: &Bound<'py, PyAny>| {
        let array = any.cast::<PyArrayDyn<f32>>().ok()?;
        let is_plain = any.is_exact_instance_of::<PyUntypedArray>() && array.is_c_contiguous();
        (is_plain && array.ndim() > 0 && array.len() <= SMALL).then(|| array.clone())
    };
    let (a, b) = (plain(a)?, plain(b)?);
    if a.shape() != b.shape() {
        return None;
    }
    // SAFETY: this thread holds the GIL throughout, and writes every element of the new array.
    unsafe {
        let (x, y) = (a.as_slice().ok()?, b.as_slice().ok()?);
        let c = PyArrayDyn::<f32>::new(a.py(), a.shape(), false);
        let first = c.data();
        x.iter().zip(y).enumerate().for_each(|(index, (x, y))| first.add(index).write(x + y));
        Some(c)
    }
}

/// `c = a + b`. Returns false, having done nothing, unless the three lie alike and without gaps,
/// and `c` is safe to write while the others are read.
#[pyfunction]
pub fn add(py: Python<'_>, a: &View, b: &View, c: &View, stream: usize) -> PyResult<bool> {
    let (len, extent) = (c.len(), c.extent());
    if len == 0 {
        return Ok(true);
    }
    let is_flat = nest(by_stride(&c.axes)) && extent.end - extent.start == len as u64 * FLOAT;
    let suits = |input: &View| {
        let is_in_place = input.address == c.address && (c.is_on_gpu || a.address != b.address);
        (input.is_on_gpu, &input.axes) == (c.is_on_gpu, &c.axes)
            && (is_in_place || !input.may_overlap(c))
    };
    if !(is_flat && suits(a) && suits(b)) {
        return Ok(false);
    }
    let added = py.detach(|| {
        let options = Options::new();
        if c.is_on_gpu {
            // SAFETY: each view holds `len` floats, and its library orders their use on the stream.
            return unsafe {
                raw::add(a.address, b.address, c.address, len, stream_at(stream), &options)
            };
        }
        let [a, b, c] = [a, b, c].map(|view| view.host_slice(view.address));
        let device = device_for_host_arrays()?;
        // SAFETY: the views keep their memory alive, and `c` lies apart from each one that is read.
        unsafe {
            match [a, b].map(|input| std::ptr::addr_eq(input, c)) {
                [true, _] => device.add_assign(&mut *c, &*b, &options),
                [_, true] => device.add_assign(&mut *c, &*a, &options),
                _ => device.add_into(&*a, &*b, &mut *c, &options),
            }
        }
    });
    added.map(|_| true).map_err(exception)
}
