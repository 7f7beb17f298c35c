//! Attention, on arrays that the package's Python half has given four dimensions.

mod call;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub mod torch;

use crate::interrupt::interruptible;
use crate::view::View;
use crate::{device_for_host_arrays, exception, stream_at, value_error};
use call::{Array, Call};
use pyo3::prelude::*;
use warpline::raw::attend_with_allocator;

/// Runs one pass, and adds it to PyTorch's counts if it `is_counted`. `inputs` are q, k, v and
/// perhaps a mask.
///
/// A forward pass has as `others` the output and perhaps the statistics. A backward pass has those,
/// then the gradients of the output, q, k, v and perhaps the scores. `dropout` is a probability and
/// the address of a seed. `allocate` gives a view of so many bytes, for work on `stream`.
#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn attend(
    py: Python<'_>,
    inputs: Vec<PyRef<'_, View>>,
    others: Vec<PyRef<'_, View>>,
    is_causal: bool,
    scale: Option<f64>,
    dropout: Option<(f64, u64)>,
    stream: usize,
    allocate: &Bound<'_, PyAny>,
    is_counted: bool,
) -> PyResult<()> {
    let unfit = || value_error("the arrays do not make a pass of attention");
    let arrays = |views: &[PyRef<'_, View>]| {
        views.iter().map(|view| array(view).ok_or_else(unfit)).collect::<PyResult<Vec<_>>>()
    };
    let (read, others) = (arrays(&inputs)?, arrays(&others)?);
    let [q, k, v, ref mask @ ..] = read[..] else { return Err(unfit()) };
    let mask = mask.first().map(|&mask| (mask, inputs[3].is_boolean));
    let call = Call { is_on_gpu: inputs[0].is_on_gpu, q, k, v, mask, is_causal, scale, dropout };
    // SAFETY: the views keep their memory alive, and the results are new arrays.
    let pass = unsafe {
        match others[..] {
            [out] | [out, _] => call.forward(out, others.get(1).copied()),
            [out, statistics, of_out, q, k, v, ref scores @ ..] => {
                call.backward([out, statistics, of_out], [q, k, v], scores.first().copied())
            }
            _ => return Err(unfit()),
        }
    };
    let report = if call.is_on_gpu {
        let (allocate, mut refusal) = (allocate.as_unbound(), None);
        let address = |py: Python<'_>, bytes| {
            Ok(allocate.bind(py).call1((bytes,))?.extract::<PyRef<'_, View>>()?.address)
        };
        let lend = |bytes| {
            let lent: PyResult<u64> = Python::attach(|py| address(py, bytes));
            lent.map_err(|error| refusal = Some(error)).ok()
        };
        // SAFETY: the arrays' library orders their use on the stream, and the scratch's.
        let queued = py.detach(|| unsafe { attend_with_allocator(&pass, stream_at(stream), lend) });
        queued.map_err(|error| refusal.unwrap_or_else(|| exception(error)))?
    } else {
        interruptible(py, |options| device_for_host_arrays()?.attend(pass, &options))?
    };
    if is_counted {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        torch::count_taken(report.kernel);
    }
    Ok(())
}

fn array(view: &View) -> Option<Array> {
    let axes: [_; 4] = view.axes[..].try_into().ok()?;
    let (shape, strides) = (axes.map(|axis| axis.size), axes.map(|axis| axis.stride));
    Some(Array { address: view.address, shape, strides })
}
