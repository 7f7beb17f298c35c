//! NumPy's `@`, as the fewest strided batches that cover it.

use crate::interrupt::interruptible;
use crate::view::{Axis, FLOAT, View, by_stride, nest};
use crate::{device_for_host_arrays, stream_at, value_error};
use pyo3::prelude::*;
use warpline::{Matrix, Options, Precision, raw};

/// An array as matrices that a kernel can take.
struct Stack<'a> {
    view: &'a View,
    /// The axes before the last two.
    outer: Vec<Axis>,
    /// The last two as they are stored: between the lines, and along one.
    stored: [Axis; 2],
    is_transposed: bool,
}

/// An outer axis of a product, with its strides in A, B and C.
#[derive(Clone, Copy)]
struct Repeat {
    count: usize,
    strides: [usize; 3],
}

impl<'a> Stack<'a> {
    /// `None` unless rows or columns are contiguous and apart, and no stride is negative.
    fn new(view: &'a View, mut outer: Vec<Axis>) -> Option<Self> {
        let (cols, rows) = (outer.pop()?, outer.pop()?);
        let lies_as =
            |lines, line: Axis| view.len() == 0 || (line.stride <= 1 && nest([line, lines]));
        let is_transposed = !lies_as(rows, cols);
        let stored @ [lines, line] = if is_transposed { [cols, rows] } else { [rows, cols] };
        let is_usable = lies_as(lines, line) && outer.iter().all(|axis| axis.stride >= 0);
        is_usable.then_some(Self { view, outer, stored, is_transposed })
    }

    /// Whether each matrix ends before the next begins, as an output's must.
    fn lies_apart(&self) -> bool {
        nest([self.stored[1], self.stored[0]].into_iter().chain(by_stride(&self.outer)))
    }

    fn batch<S>(&self, data: S, count: usize, stride: usize) -> Matrix<S> {
        let [lines, line] = self.stored;
        let stored = Matrix::new(data, lines.size, line.size);
        let stored = stored.stride(line.size.max(lines.stride as usize)).batch(count, stride);
        if self.is_transposed { stored.transposed() } else { stored }
    }
}

/// Whether [`matmul`] can read `view` where it lies.
#[pyfunction]
pub fn holds_matrices(view: &View) -> bool {
    Stack::new(view, view.promoted(0)).is_some()
}

/// `c = a @ b`, where `a` and `b` hold matrices. Returns false, having done nothing, if the kernels
/// cannot write `c` where it lies.
#[pyfunction]
pub fn matmul(
    py: Python<'_>,
    a: &View,
    b: &View,
    c: &View,
    stream: usize,
    ordered: bool,
) -> PyResult<bool> {
    if c.len() == 0 {
        return Ok(true);
    }
    let unfit = || value_error("the arrays do not make a product");
    // C lacks the axis that a vector operand gains.
    let mut c_axes = c.axes.clone();
    for (operand, from_end) in [(b, 0), (a, 1)] {
        if operand.axes.len() == 1 {
            c_axes.insert(c_axes.len().checked_sub(from_end).ok_or_else(unfit)?, Axis::UNIT);
        }
    }
    let is_free = !c.may_overlap(a) && !c.may_overlap(b);
    let Some(output) = Stack::new(c, c_axes).filter(|c| is_free && c.lies_apart()) else {
        return Ok(false);
    };
    let input = |view, axes| {
        Stack::new(view, axes).filter(|_| view.is_on_gpu == c.is_on_gpu).ok_or_else(unfit)
    };
    let stacks = [input(a, a.promoted(0))?, input(b, b.promoted(1))?, output];
    let mut repeats = repeats(&stacks).ok_or_else(unfit)?;
    let batch = repeats.pop().unwrap_or(Repeat { count: 1, strides: [0; 3] });
    let precision = if ordered { Precision::Ordered } else { Precision::Auto };

    let calls = repeats.iter().map(|repeat| repeat.count).product();
    let call = |mut index: usize, options: Options<'_>| {
        let mut addresses = [a, b, c].map(|view| view.address);
        for Repeat { count, strides } in &repeats {
            for (address, stride) in addresses.iter_mut().zip(strides) {
                *address += (index % count * stride) as u64 * FLOAT;
            }
            index /= count;
        }
        multiply(&stacks, addresses, batch, stream, &options.precision(precision))
    };
    interruptible(py, |options| (0..calls).try_for_each(|index| call(index, options)))
        .map(|()| true)
}

/// The outer axes, joined where their strides allow, and the longest last. `None` if the inputs'
/// do not broadcast to the output's.
fn repeats(stacks: &[Stack<'_>; 3]) -> Option<Vec<Repeat>> {
    let mut repeats = Vec::<Repeat>::new();
    for (depth, &Axis { size: count, .. }) in stacks[2].outer.iter().rev().enumerate() {
        let axes = stacks
            .each_ref()
            .map(|stack| *stack.outer.iter().nth_back(depth).unwrap_or(&Axis::UNIT));
        if axes.iter().any(|axis| axis.size != 1 && axis.size != count) {
            return None;
        }
        let strides = axes.map(|axis| axis.stride as usize);
        match repeats.last_mut() {
            _ if count == 1 => {}
            Some(inner) if inner.strides.map(|stride| stride * inner.count) == strides => {
                inner.count *= count;
            }
            _ => repeats.push(Repeat { count, strides }),
        }
    }
    repeats.sort_by_key(|repeat| repeat.count);
    Some(repeats)
}

/// One batch, whose first matrices are at `addresses`.
fn multiply(
    stacks @ [a, b, c]: &[Stack<'_>; 3],
    addresses: [u64; 3],
    Repeat { count, strides }: Repeat,
    stream: usize,
    options: &Options<'_>,
) -> warpline::Result<()> {
    if c.view.is_on_gpu {
        let [a, b, c] = std::array::from_fn(|i| stacks[i].batch(addresses[i], count, strides[i]));
        // SAFETY: each batch lies inside its view, whose library orders its use on the stream.
        return unsafe { raw::gemm(1.0, a, b, 0.0, c, stream_at(stream), options) }.map(drop);
    }
    let data: [_; 3] = std::array::from_fn(|i| stacks[i].view.host_slice(addresses[i]));
    // SAFETY: the views keep their memory alive, and C lies apart from the others.
    let data = unsafe { (&*data[0], &*data[1], &mut *data[2]) };
    let (a, b) = (a.batch(data.0, count, strides[0]), b.batch(data.1, count, strides[1]));
    let c = c.batch(data.2, count, strides[2]);
    device_for_host_arrays()?.gemm(1.0, a, b, 0.0, c, options).map(drop)
}
