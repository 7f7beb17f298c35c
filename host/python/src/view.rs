//! Another library's array of floats, borrowed through DLPack.

use crate::value_error;
use dlpark::ffi::{DLDataTypeCode, DLDeviceType};
use dlpark::python::{ImportedDlpack, from_dlpack};
use pyo3::prelude::*;
use std::ops::Range;

pub const FLOAT: u64 = size_of::<f32>() as u64;

/// One dimension of an array. Its stride counts elements, and is 0 if there is no step to take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Axis {
    pub size: usize,
    pub stride: isize,
}

impl Axis {
    pub const UNIT: Self = Self { size: 1, stride: 0 };
}

/// The memory stays allocated for as long as this lives.
#[pyclass(frozen, module = "warpline._native")]
pub struct View {
    pub address: u64,
    pub axes: Vec<Axis>,
    pub is_on_gpu: bool,
    /// Only a mask may be, and only attention reads one.
    pub is_boolean: bool,
    _owner: ImportedDlpack,
}

#[pymethods]
impl View {
    #[new]
    fn new(capsule: &Bound<'_, PyAny>) -> PyResult<Self> {
        let owner = from_dlpack(capsule.as_borrowed(), None, None)?;
        let tensor = owner.validate().map_err(value_error)?;
        let is_on_gpu = match tensor.device().device_type {
            DLDeviceType::CPU | DLDeviceType::CUDAHOST => false,
            DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED => true,
            _ => return Err(value_error("the arrays are on neither the CPU nor an NVIDIA GPU")),
        };
        let is_boolean = tensor.dtype().code == DLDataTypeCode::BOOL;
        // SAFETY: the producer vouches for the offset. Type and alignment are checked.
        let address = unsafe {
            if is_boolean {
                tensor.offset_bytes_ptr()
            } else {
                tensor.offset_data_ptr::<f32>().map(<*const _>::cast)
            }
        };
        let address = address.map_err(value_error)?;
        let strides = tensor.strides_or_compact().map_err(value_error)?;
        let axis = |(&size, &stride): (&i64, &i64)| Axis {
            size: size as usize,
            // CuPy divides a negative count of bytes as if it were unsigned, so -n comes as 2⁶² - n.
            stride: if size > 1 && tensor.num_elements() > 0 {
                (stride << 2 >> 2) as isize
            } else {
                0
            },
        };
        let axes = tensor.shape().iter().zip(&*strides).map(axis).collect();
        Ok(Self {
            address: address.expose_provenance() as u64,
            axes,
            is_on_gpu,
            is_boolean,
            _owner: owner,
        })
    }

    /// Whether its axes go from the greatest stride to the least.
    #[getter]
    fn is_row_major(&self) -> bool {
        nest(self.axes.iter().rev().copied())
    }
}

impl View {
    pub fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.size).product()
    }

    /// Its axes. A vector becomes a matrix, by a new axis at `position`.
    pub fn promoted(&self, position: usize) -> Vec<Axis> {
        let mut axes = self.axes.clone();
        if axes.len() == 1 {
            axes.insert(position, Axis::UNIT);
        }
        axes
    }

    /// The addresses from its lowest element to the end of its highest.
    pub fn extent(&self) -> Range<u64> {
        let mut extent = self.address..self.address + self.len().min(1) as u64 * FLOAT;
        for Axis { size, stride } in &self.axes {
            let reach = (size.saturating_sub(1) * stride.unsigned_abs()) as u64 * FLOAT;
            if *stride < 0 { extent.start -= reach } else { extent.end += reach }
        }
        extent
    }

    pub fn may_overlap(&self, other: &Self) -> bool {
        let (one, other) = (self.extent(), other.extent());
        one.start.max(other.start) < one.end.min(other.end)
    }

    /// Its elements in host memory, from the one at `address` to the last, gaps included.
    pub fn host_slice(&self, address: u64) -> *mut [f32] {
        let len = (self.extent().end - address) / FLOAT;
        let start = std::ptr::with_exposed_provenance_mut(address as usize);
        std::ptr::slice_from_raw_parts_mut(start, len as usize)
    }
}

/// Whether each axis steps forward, past everything that the axes before it reach.
pub fn nest(axes: impl IntoIterator<Item = Axis>) -> bool {
    let mut reach = 1;
    axes.into_iter().filter(|axis| axis.size > 1).all(|Axis { size, stride }| {
        let clears = stride >= reach;
        reach += stride * (size as isize - 1);
        clears
    })
}

/// From the least stride to the greatest.
pub fn by_stride(axes: &[Axis]) -> Vec<Axis> {
    let mut axes = axes.to_vec();
    axes.sort_by_key(|axis| axis.stride);
    axes
}
