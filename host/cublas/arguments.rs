//! Reads a call's arguments as a task. What its library would refuse is declined, for it to refuse.

use super::declined::{Declined, require};
use crate::ops::blas::{Cholesky, Field, Product, Scalar, Solve, Triangle, View};

pub const NO_TRANSPOSE: i32 = 0;
pub const TRANSPOSE: i32 = 1;
const ADJOINT: i32 = 2;
/// `CUBLAS_COMPUTE_32F`.
pub const COMPUTE_FP32: i32 = 68;

/// The addresses of alpha and beta, in host memory.
pub type Scalars = [*const f32; 2];
/// An address, a `cublasOperation_t`, a leading dimension, and a batch's stride.
pub type Operand = (u64, i32, i64, i64);

/// The field of matrices with these `cudaDataType`s, if all are of one that we serve.
pub fn field_of([first, second, third]: [i32; 3]) -> Option<Field> {
    const FIELDS: [(i32, Field); 2] = [(0, Field::Real), (4, Field::Complex)];
    let (_, field) = FIELDS.into_iter().find(|(code, _)| *code == first)?;
    (first == second && first == third).then_some(field)
}

/// Checks a `cublasComputeType_t`. It alone says what precision is wanted: PyTorch passes the
/// algorithm `CUBLAS_GEMM_DEFAULT_TENSOR_OP` for plain FP32 too.
pub fn check_compute_type(code: i32) -> Result<(), Declined> {
    /// `CUDA_R_32F`, which was the same thing before CUDA 11.
    const OLD_FP32: i32 = 0;
    /// FP16, BF16 and TF32.
    const FAST: [i32; 3] = [74, 75, 77];
    match code {
        COMPUTE_FP32 | OLD_FP32 => Ok(()),
        _ if FAST.contains(&code) => Err(Declined::Tf32),
        _ => Err(Declined::MathMode),
    }
}

/// # Safety
/// Each scalar is null or one of the field's.
pub unsafe fn gemm(
    field: Field,
    [m, n, k, batch]: [i64; 4],
    scalars: Scalars,
    [a, b, c]: [Operand; 3],
) -> Result<Product, Declined> {
    // SAFETY: the caller's promise.
    let [alpha, beta] = scalars.map(|it| unsafe { scalar(field, it) });
    let [a, b, c] =
        [(a, [m, k]), (b, [k, n]), (c, [m, n])].map(|(it, shape)| view(field, it, shape, batch));
    Ok(Product::new(alpha?, a?, b?, beta?, c?))
}

/// `C = alpha · A · Bᵀ + beta · C` in a triangle, or if it `is_hermitian`, with Bᴴ and real
/// scalars. Each operand is an address and a leading dimension.
///
/// # Safety
/// Each scalar is null or one of that kind.
pub unsafe fn rank_update(
    (field, is_hermitian): (Field, bool),
    [fill, op]: [i32; 2],
    [n, k]: [i64; 2],
    scalars: Scalars,
    operands: [(u64, i64); 3],
) -> Result<Product, Declined> {
    require(field == Field::Real || op != if is_hermitian { TRANSPOSE } else { ADJOINT })?;
    let kind = if is_hermitian { Field::Real } else { field };
    // SAFETY: the caller's promise.
    let [alpha, beta] = scalars.map(|it| unsafe { scalar(kind, it) });
    let [a, b, (c, ldc)] = operands;
    let [a, b] = [a, b].map(|(address, leading)| view(field, (address, op, leading, 0), [n, k], 1));
    let c = view(field, (c, NO_TRANSPOSE, ldc, 0), [n, n], 1)?;
    let triangle = Some(Triangle { is_upper: flag(fill)?, is_hermitian });
    let b = if is_hermitian { b?.conjugated() } else { b? }.transposed();
    Ok(Product { triangle, ..Product::new(alpha?, a?, b, beta?, c) })
}

/// # Safety
/// `alpha` is null or a scalar of the field's.
pub unsafe fn trsm(
    field: Field,
    [side, fill, op, diagonal]: [i32; 4],
    [m, n]: [i64; 2],
    alpha: *const f32,
    [(a, lda), (b, ldb)]: [(u64, i64); 2],
) -> Result<Solve, Declined> {
    let is_on_right = flag(side)?;
    let a = view(field, (a, op, lda, 0), [if is_on_right { n } else { m }; 2], 1)?;
    let b = view(field, (b, NO_TRANSPOSE, ldb, 0), [m, n], 1)?;
    let (is_upper, is_unit) = (flag(fill)? != a.is_transposed, flag(diagonal)?);
    // SAFETY: the caller's promise.
    Ok(Solve { alpha: unsafe { scalar(field, alpha) }?, a, b, is_on_right, is_upper, is_unit })
}

pub fn potrf(
    field: Field,
    fill: i32,
    n: i64,
    (a, lda): (u64, i64),
    info: u64,
) -> Result<Cholesky, Declined> {
    let op = if flag(fill)? { TRANSPOSE } else { NO_TRANSPOSE };
    Ok(Cholesky::new(view(field, (a, op, lda, 0), [n, n], 1)?, info))
}

/// An operand that has this `shape` after its operation.
pub fn view(
    field: Field,
    (address, op, leading, step): Operand,
    shape: [i64; 2],
    count: i64,
) -> Result<View, Declined> {
    let [rows, cols, leading, count, step] = [shape[0], shape[1], leading, count, step]
        .map(|size| size.try_into().map_err(|_| Declined::Unsupported));
    let stored = if op == NO_TRANSPOSE { [rows?, cols?] } else { [cols?, rows?] };
    let stored = View::new(field, address, stored, leading?).batch(count?, step?);
    match op {
        NO_TRANSPOSE => Ok(stored),
        TRANSPOSE => Ok(stored.transposed()),
        ADJOINT => Ok(stored.transposed().conjugated()),
        _ => Err(Declined::Unsupported),
    }
}

/// # Safety
/// `address` is null or that of a scalar of the field's.
pub unsafe fn scalar(field: Field, address: *const f32) -> Result<Scalar, Declined> {
    require(!address.is_null())?;
    // SAFETY: the caller's promise.
    let part = |index| unsafe { address.add(index).read_unaligned() };
    Ok(Scalar::new(part(0), if field == Field::Complex { part(1) } else { 0.0 }))
}

/// An enumeration with two values: lower and upper, left and right, or non-unit and unit.
fn flag(code: i32) -> Result<bool, Declined> {
    require(matches!(code, 0 | 1)).map(|()| code == 1)
}
