//! An array that a kernel is given, whichever library's it is.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString};
use std::cell::OnceCell;

/// `_libraries.Loan`.
#[derive(FromPyObject)]
pub struct Loan {
    pub address: u64,
    pub bytes: u64,
    /// `None` in host memory.
    pub gpu: Option<u32>,
    /// `None` if its library shows none, so that the launch must be waited for.
    pub stream: Option<usize>,
    pub is_contiguous: bool,
    pub is_writable: bool,
    pub is_tensor: bool,
}

/// `_libraries.torch.SHORTCUT`.
#[derive(FromPyObject)]
pub struct Torch {
    plain_types: [Py<PyAny>; 2],
    alarms: Vec<Py<PyAny>>,
    is_grad_enabled: Py<PyAny>,
    current_stream: Py<PyAny>,
    pub mark_written: Py<PyAny>,
}

/// Set when the first tensor comes.
pub static TORCH: PyOnceLock<Torch> = PyOnceLock::new();

/// Borrows the arrays of one launch, and asks PyTorch only once for what they have in common.
#[derive(Default)]
pub struct Borrower {
    is_watched: OnceCell<bool>,
    stream: OnceCell<(u32, usize)>,
}

impl Borrower {
    /// `None` if `value` is no array.
    pub fn borrow(&self, name: &str, value: &Bound<'_, PyAny>) -> PyResult<Option<Loan>> {
        static LEND: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let py = value.py();
        if let Some(Ok(Some(loan))) = TORCH.get(py).map(|torch| self.plain_tensor(torch, value)) {
            return Ok(Some(loan));
        }
        let lend = LEND.import(py, "warpline._libraries", "lend")?;
        let loan: Option<Loan> = lend.call1((name, value))?.extract()?;
        if loan.as_ref().is_some_and(|loan| loan.is_tensor) {
            let shortcut =
                || py.import("warpline._libraries.torch")?.getattr("SHORTCUT")?.extract();
            TORCH.get_or_try_init(py, shortcut)?;
        }
        Ok(loan)
    }

    /// The usual case, with no Python code run. The adapter takes any other, and words the errors.
    fn plain_tensor(&self, torch: &Torch, value: &Bound<'_, PyAny>) -> PyResult<Option<Loan>> {
        let (py, kind) = (value.py(), value.get_type());
        let is = |name| value.getattr(name)?.is_truthy();
        let says = |name| value.call_method0(name)?.is_truthy();
        let holds =
            |test: &Py<PyAny>| test.call0(py).and_then(|it| it.is_truthy(py)).unwrap_or(true);
        let is_plain = torch.plain_types.iter().any(|plain| plain.is(&kind))
            && is(intern!(py, "is_cuda"))?
            && !self.is_watched.get_or_init(|| torch.alarms.iter().any(holds))
            && says(intern!(py, "is_contiguous"))?
            && !(is(intern!(py, "requires_grad"))? && holds(&torch.is_grad_enabled))
            && !(says(intern!(py, "is_neg"))? || says(intern!(py, "is_conj"))?);
        if !is_plain {
            return Ok(None);
        }
        let address = value.call_method0(intern!(py, "data_ptr"))?.extract()?;
        let bytes = value.getattr(intern!(py, "nbytes"))?.extract()?;
        let gpu = value.call_method0(intern!(py, "get_device"))?.extract()?;
        let stream = match self.stream.get() {
            Some(&(asked, stream)) if asked == gpu => stream,
            _ => torch.current_stream.call1(py, (gpu,))?.extract(py)?,
        };
        let _ = self.stream.set((gpu, stream));
        let (gpu, stream, is_contiguous, is_writable) = (Some(gpu), Some(stream), true, true);
        let loan =
            Loan { address, bytes, gpu, stream, is_contiguous, is_writable, is_tensor: true };
        Ok((address != 0).then_some(loan))
    }
}

/// The name of an array's or a scalar's dtype, such as `float32`. NumPy is slow to spell one.
pub fn dtype_name<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyString>> {
    static NAMES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let py = value.py();
    let dtype = value.getattr(intern!(py, "dtype"))?;
    let names = NAMES.get_or_init(py, || PyDict::new(py).unbind()).bind(py);
    if let Some(name) = names.get_item(&dtype)? {
        return Ok(name.cast_into()?);
    }
    let name = PyString::new(py, dtype.str()?.to_str()?.trim_start_matches("torch."));
    names.set_item(dtype, &name)?;
    Ok(name)
}
