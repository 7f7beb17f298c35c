//! The functions that we stand in for, each with its `_64` form. Their parameters are those of
//! cublas_api.h, cublasLt.h and cusolverDn.h.

use super::arguments::{COMPUTE_FP32, NO_TRANSPOSE, check_compute_type, field_of};
use super::call::{self, Call, Routine};
use super::declined::Declined;
use super::library::Handle;
use super::route::{Function, Route};
use super::{arguments, lt, switch};
use crate::ops::blas::Field::{Complex, Real};
use crate::ops::blas::Task;

type Scalar = *const f32;

pub fn named(name: &[u8]) -> Option<&'static Function> {
    if !name.starts_with(b"cublas") && !name.starts_with(b"cusolverDn") {
        return None;
    }
    FUNCTIONS
        .iter()
        .flat_map(|forms| forms.as_flattened())
        .copied()
        .find(|it| it.name.as_bytes() == name)
}

/// A row names functions that take the same parameters, each with the field that it works in, or
/// `None` for a call of another type. Its body reads the arguments as a [`Call`].
macro_rules! functions {
    ($([$($name:literal => $field:expr),+] $rest:tt)*) => {
        static FUNCTIONS: &[&[[&Function; 2]]] = &[$(&[$([
            replacement!($name, i32, $field, $rest),
            replacement!(concat!($name, "_64"), i64, $field, $rest),
        ]),+]),*];
    };
}

macro_rules! replacement {
    ($name:expr, $int:ty, $field:expr, {
        $routine:ident($($arg:ident: $type:ty),*) |$library:ident, $its_field:ident| $read:expr
    }) => {{
        #[allow(dead_code, reason = "cuBLASLt and cuSOLVER have one form")]
        type Int = $int;

        static FUNCTION: Function = Function::new($name, || {
            let all = [on::<0>, on::<1>, on::<2>, on::<3>, on::<4>, on::<5>, on::<6>, on::<7>];
            all.map(|replacement| replacement as usize)
        });

        unsafe extern "C" fn on<const ROUTE: usize>($($arg: $type),*) -> i32 {
            // SAFETY: it was called in place of its route's function.
            unsafe { serve(FUNCTION.route(ROUTE), $($arg),*) }
        }

        #[allow(clippy::too_many_arguments, clippy::useless_conversion)]
        #[inline(never)]
        unsafe fn serve(route: &Route, $($arg: $type),*) -> i32 {
            let $library = &route.library;
            // SAFETY: the arguments are meant for the original, which asks the same of them.
            unsafe {
                if switch::is_on_for(route.caller)
                    && let Some($its_field) = $field
                    && let read = (|| $read)
                    && let Some(status) = call::offer(route, Routine::$routine, $its_field, read())
                {
                    return status;
                }
                let original: unsafe extern "C" fn($($type),*) -> i32 = std::mem::transmute(route.original);
                original($($arg),*)
            }
        }

        &FUNCTION
    }};
}

/// The body of every GEMM on a handle. An operand is an address, a leading dimension and a stride.
macro_rules! gemm {
    ($library:ident, $field:ident, $handle:ident, $compute:expr, [$op_a:ident, $op_b:ident], [$($size:expr),*], $scalars:expr,
        ($a:ident, $lda:ident, $step_a:expr), ($b:ident, $ldb:ident, $step_b:expr), ($c:ident, $ldc:ident, $step_c:expr)
    ) => {{
        check_compute_type($compute)?;
        let stream = $library.stream_of($handle)?;
        let (a, b) = (($a, $op_a, $lda.into(), $step_a), ($b, $op_b, $ldb.into(), $step_b));
        let operands = [a, b, ($c, NO_TRANSPOSE, $ldc.into(), $step_c)];
        let product = arguments::gemm($field, [$($size.into()),*], $scalars, operands)?;
        Ok(Call { stream, task: Task::Product(product) })
    }};
}

/// The body of every product into a triangle.
macro_rules! rank_update {
    ($library:ident, $kind:expr, $handle:ident, $modes:expr, [$($size:ident),*], $scalars:expr, $(($address:ident, $leading:ident)),*) => {{
        let (stream, operands) = ($library.stream_of($handle)?, [$(($address, $leading.into())),*]);
        let product = arguments::rank_update($kind, $modes, [$($size.into()),*], $scalars, operands)?;
        Ok(Call { stream, task: Task::Product(product) })
    }};
}

functions! {
    ["cublasSgemm_v2" => Some(Real), "cublasCgemm_v2" => Some(Complex)] {
        Gemm(
            handle: Handle, op_a: i32, op_b: i32, m: Int, n: Int, k: Int, alpha: Scalar, a: u64,
            lda: Int, b: u64, ldb: Int, beta: Scalar, c: u64, ldc: Int
        )
        |library, field| gemm!(
            library, field, handle, COMPUTE_FP32, [op_a, op_b], [m, n, k, 1], [alpha, beta],
            (a, lda, 0), (b, ldb, 0), (c, ldc, 0)
        )
    }

    ["cublasSgemmStridedBatched" => Some(Real), "cublasCgemmStridedBatched" => Some(Complex)] {
        Gemm(
            handle: Handle, op_a: i32, op_b: i32, m: Int, n: Int, k: Int, alpha: Scalar, a: u64,
            lda: Int, step_a: i64, b: u64, ldb: Int, step_b: i64, beta: Scalar, c: u64, ldc: Int,
            step_c: i64, batch: Int
        )
        |library, field| gemm!(
            library, field, handle, COMPUTE_FP32, [op_a, op_b], [m, n, k, batch], [alpha, beta],
            (a, lda, step_a), (b, ldb, step_b), (c, ldc, step_c)
        )
    }

    [
        "cublasSgemmEx" => field_of([type_a, type_b, type_c]).filter(|&field| field == Real),
        "cublasCgemmEx" => field_of([type_a, type_b, type_c]).filter(|&field| field == Complex)
    ] {
        Gemm(
            handle: Handle, op_a: i32, op_b: i32, m: Int, n: Int, k: Int, alpha: Scalar, a: u64,
            type_a: i32, lda: Int, b: u64, type_b: i32, ldb: Int, beta: Scalar, c: u64, type_c: i32,
            ldc: Int
        )
        |library, field| gemm!(
            library, field, handle, COMPUTE_FP32, [op_a, op_b], [m, n, k, 1], [alpha, beta],
            (a, lda, 0), (b, ldb, 0), (c, ldc, 0)
        )
    }

    ["cublasGemmEx" => field_of([type_a, type_b, type_c])] {
        Gemm(
            handle: Handle, op_a: i32, op_b: i32, m: Int, n: Int, k: Int, alpha: Scalar, a: u64,
            type_a: i32, lda: Int, b: u64, type_b: i32, ldb: Int, beta: Scalar, c: u64, type_c: i32,
            ldc: Int, compute: i32, algorithm: i32
        )
        |library, field| gemm!(
            library, field, handle, compute, [op_a, op_b], [m, n, k, 1], [alpha, beta],
            (a, lda, 0), (b, ldb, 0), (c, ldc, 0)
        )
    }

    ["cublasGemmStridedBatchedEx" => field_of([type_a, type_b, type_c])] {
        Gemm(
            handle: Handle, op_a: i32, op_b: i32, m: Int, n: Int, k: Int, alpha: Scalar, a: u64,
            type_a: i32, lda: Int, step_a: i64, b: u64, type_b: i32, ldb: Int, step_b: i64,
            beta: Scalar, c: u64, type_c: i32, ldc: Int, step_c: i64, batch: Int, compute: i32,
            algorithm: i32
        )
        |library, field| gemm!(
            library, field, handle, compute, [op_a, op_b], [m, n, k, batch], [alpha, beta],
            (a, lda, step_a), (b, ldb, step_b), (c, ldc, step_c)
        )
    }

    ["cublasLtMatmul" => lt::field(library, [layout_a, layout_b, layout_d])] {
        LtMatmul(
            handle: Handle, operation: Handle, alpha: Scalar, a: u64, layout_a: Handle, b: u64,
            layout_b: Handle, beta: Scalar, c: u64, layout_c: Handle, d: u64, layout_d: Handle,
            algorithm: Handle, workspace: u64, workspace_bytes: usize, stream: usize
        )
        |library, field| {
            let operands = [(a, layout_a), (b, layout_b), (c, layout_c), (d, layout_d)];
            let product = lt::matmul(library, field, operation, [alpha, beta], operands)?;
            Ok(Call { stream, task: Task::Product(product) })
        }
    }

    ["cublasSsyrk_v2" => Some(Real), "cublasCsyrk_v2" => Some(Complex)] {
        RankUpdate(
            handle: Handle, fill: i32, op: i32, n: Int, k: Int, alpha: Scalar, a: u64, lda: Int,
            beta: Scalar, c: u64, ldc: Int
        )
        |library, field| rank_update!(
            library, (field, false), handle, [fill, op], [n, k], [alpha, beta], (a, lda), (a, lda), (c, ldc)
        )
    }

    ["cublasCherk_v2" => Some(Complex)] {
        HermitianUpdate(
            handle: Handle, fill: i32, op: i32, n: Int, k: Int, alpha: Scalar, a: u64, lda: Int,
            beta: Scalar, c: u64, ldc: Int
        )
        |library, field| rank_update!(
            library, (field, true), handle, [fill, op], [n, k], [alpha, beta], (a, lda), (a, lda), (c, ldc)
        )
    }

    ["cublasSsyrkx" => Some(Real), "cublasCsyrkx" => Some(Complex)] {
        RankUpdate(
            handle: Handle, fill: i32, op: i32, n: Int, k: Int, alpha: Scalar, a: u64, lda: Int,
            b: u64, ldb: Int, beta: Scalar, c: u64, ldc: Int
        )
        |library, field| rank_update!(
            library, (field, false), handle, [fill, op], [n, k], [alpha, beta], (a, lda), (b, ldb), (c, ldc)
        )
    }

    ["cublasStrsm_v2" => Some(Real), "cublasCtrsm_v2" => Some(Complex)] {
        Solve(
            handle: Handle, side: i32, fill: i32, op: i32, diagonal: i32, m: Int, n: Int,
            alpha: Scalar, a: u64, lda: Int, b: u64, ldb: Int
        )
        |library, field| {
            let (stream, sizes) = (library.stream_of(handle)?, [m.into(), n.into()]);
            let operands = [(a, lda.into()), (b, ldb.into())];
            let solve = arguments::trsm(field, [side, fill, op, diagonal], sizes, alpha, operands)?;
            Ok(Call { stream, task: Task::Solve(solve) })
        }
    }

    ["cusolverDnSpotrf" => Some(Real), "cusolverDnCpotrf" => Some(Complex)] {
        Cholesky(
            handle: Handle, fill: i32, n: i32, a: u64, lda: i32, workspace: u64, workspace_len: i32,
            info: u64
        )
        |library, field| {
            let cholesky = arguments::potrf(field, fill, n.into(), (a, lda.into()), info)?;
            Ok(Call { stream: library.solver_stream_of(handle)?, task: Task::Cholesky(cholesky) })
        }
    }

    ["cusolverDnXpotrf" => field_of([type_a, type_a, compute])] {
        Cholesky(
            handle: Handle, options: Handle, fill: i32, n: i64, type_a: i32, a: u64, lda: i64,
            compute: i32, workspace: u64, workspace_bytes: usize, host_workspace: usize,
            host_workspace_bytes: usize, info: u64
        )
        |library, field| {
            let cholesky = arguments::potrf(field, fill, n, (a, lda), info)?;
            Ok(Call { stream: library.solver_stream_of(handle)?, task: Task::Cholesky(cholesky) })
        }
    }

    // These are only counted.
    ["cublasSgemmBatched" => Some(Real), "cublasCgemmBatched" => Some(Complex)] {
        Gemm(
            handle: Handle, op_a: i32, op_b: i32, m: Int, n: Int, k: Int, alpha: Scalar, a: u64,
            lda: Int, b: u64, ldb: Int, beta: Scalar, c: u64, ldc: Int, batch: Int
        )
        |_library, field| Err(Declined::Pointers)
    }

    ["cublasStrsmBatched" => Some(Real), "cublasCtrsmBatched" => Some(Complex)] {
        Solve(
            handle: Handle, side: i32, fill: i32, op: i32, diagonal: i32, m: Int, n: Int,
            alpha: Scalar, a: u64, lda: Int, b: u64, ldb: Int, batch: Int
        )
        |_library, field| Err(Declined::Pointers)
    }
}
