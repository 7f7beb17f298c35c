//! Products in a caller's memory, on its stream.

use super::problem::Gemm;
use super::product::Product;
use crate::device::execute::Executor;
use crate::device::gpu;
use crate::launch::FLOAT;
use crate::ops::Problem;
use crate::ops::addresses::{check_address, check_apart, nothing_to_do};
use crate::options::MOST_SCRATCH_BYTES;
use crate::{Matrix, Op, Options, Report, Result};
use std::ffi::c_void;

type NamedAddresses = Vec<(&'static str, u64)>;

/// Queues `C = alpha · A · B + beta · C`, where each matrix's data is its device address.
/// C may share no element with A or B.
///
/// # Safety
/// `stream` is null or a live `CUstream`. Each matrix lies in memory which the stream's GPU can
/// reach, and which nothing else writes or frees until the work is done.
pub unsafe fn gemm(
    alpha: f32,
    a: Matrix<u64>,
    b: Matrix<u64>,
    beta: f32,
    c: Matrix<u64>,
    stream: *mut c_void,
    options: &Options<'_>,
) -> Result<Report> {
    // SAFETY: the caller's promise.
    unsafe { queue_gemm([alpha, beta], [a, b, c], None, stream, options) }
}

/// As [`gemm`], and adds float `j` from the address `bias` to column `j` of each matrix as C is
/// written. C may share no element with the bias.
///
/// # Safety
/// As for [`gemm`], and `bias` is the address of one such float for each column of C.
#[allow(clippy::too_many_arguments)]
pub unsafe fn gemm_with_bias(
    alpha: f32,
    a: Matrix<u64>,
    b: Matrix<u64>,
    beta: f32,
    c: Matrix<u64>,
    bias: u64,
    stream: *mut c_void,
    options: &Options<'_>,
) -> Result<Report> {
    // SAFETY: the caller's promise.
    unsafe { queue_gemm([alpha, beta], [a, b, c], Some(bias), stream, options) }
}

/// # Safety
/// As for [`gemm_with_bias`].
unsafe fn queue_gemm(
    scalars: [f32; 2],
    matrices: [Matrix<u64>; 3],
    bias: Option<u64>,
    stream: *mut c_void,
    options: &Options<'_>,
) -> Result<Report> {
    let queue = |on: &dyn Executor, gemm: &Gemm| gemm.run(on, options);
    // SAFETY: the caller's promise.
    let report = unsafe { with_product(scalars, matrices, bias, stream, options, queue) }?;
    report.map_or_else(|| nothing_to_do(Op::Matmul, options), Ok)
}

/// The bytes of scratch that [`gemm`] wants for the same arguments, with or without a bias and
/// whatever workspace or cap the options hold: what to give [`Options::workspace`].
/// It queues nothing.
///
/// # Safety
/// `stream` is null or a live `CUstream`.
pub unsafe fn scratch_bytes(
    alpha: f32,
    a: Matrix<u64>,
    b: Matrix<u64>,
    beta: f32,
    c: Matrix<u64>,
    stream: *mut c_void,
    options: &Options<'_>,
) -> Result<u64> {
    let request = options.request()?;
    let ask = |on: &dyn Executor, gemm: &Gemm| gemm.scratch_wanted(&request, on.hardware());
    // SAFETY: the caller's promise.
    Ok(unsafe { with_product([alpha, beta], [a, b, c], None, stream, options, ask) }?.unwrap_or(0))
}

/// Checks a product's memory, and calls `work` on it in the right context. `None` if C is empty.
///
/// # Safety
/// `stream` is null or a live `CUstream`.
unsafe fn with_product<T>(
    scalars: [f32; 2],
    matrices: [Matrix<u64>; 3],
    bias: Option<u64>,
    stream: *mut c_void,
    options: &Options<'_>,
    work: impl FnOnce(&dyn Executor, &Gemm) -> Result<T>,
) -> Result<Option<T>> {
    let Some((gemm, operands)) = checked(scalars, matrices, bias, options)? else {
        return Ok(None);
    };
    // SAFETY: the caller's promise.
    unsafe { gpu::on_stream(stream, &operands, |on| work(on, &gemm)) }.map(Some)
}

/// A product and the addresses that it uses, if its memory is in order. `None` if C is empty.
fn checked(
    scalars @ [alpha, _]: [f32; 2],
    [a, b, c]: [Matrix<u64>; 3],
    bias: Option<u64>,
    options: &Options<'_>,
) -> Result<Option<(Gemm, NamedAddresses)>> {
    let product = Product::new([a.layout, b.layout, c.layout])?;
    if product.is_empty() {
        return Ok(None);
    }
    let [_, n, k, _] = product.sizes();
    let used = |operand| (alpha != 0.0 && k != 0).then_some(operand);
    let bias_row = bias.map(|bias| ("the bias", Matrix::new(bias, 1, n)));
    let matrices = [Some(("C", c)), used(("A", a)), used(("B", b)), bias_row];
    let mut operands = Vec::with_capacity(5);
    for (name, matrix) in matrices.iter().flatten() {
        check_address(name, matrix.data, matrix.layout.span())?;
        if *name != "C" {
            check_apart(("C", &c), (name, matrix), "; a product cannot be computed in place")?;
        }
        operands.push((*name, matrix.data));
    }
    if let Some((address, bytes @ 1..)) = options.workspace {
        let len = bytes.min(MOST_SCRATCH_BYTES).div_ceil(FLOAT) as usize;
        check_address("the workspace", address, len)?;
        for (name, matrix) in matrices.iter().flatten() {
            check_apart(("the workspace", &Matrix::new(address, 1, len)), (name, matrix), "")?;
        }
        operands.push(("the workspace", address));
    }
    Ok(Some((product.at([a.data, b.data, c.data], bias, scalars), operands)))
}
