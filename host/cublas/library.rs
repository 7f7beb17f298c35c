//! What we call in a loaded cuBLAS or cuBLASLt. Types and constants are those of cublas_api.h.

use super::declined::{Declined, require};
use super::image::Image;
use crate::ops::blas::{Field, Product, Solve, View};
use std::ffi::c_void;

pub const SUCCESS: i32 = 0;
pub const EXECUTION_FAILED: i32 = 13;

pub type Handle = *mut c_void;
type Getter<T> = unsafe extern "C" fn(Handle, &mut T) -> i32;
pub type AttributeGetter = unsafe extern "C" fn(Handle, i32, *mut c_void, usize, &mut usize) -> i32;
type Parts<'a> = &'a [f32; 2];
type Gemm = unsafe extern "C" fn(
    Handle,
    i32,
    i32,
    u64,
    u64,
    u64,
    Parts,
    u64,
    u64,
    u64,
    u64,
    Parts,
    u64,
    u64,
) -> i32;
type Trsm =
    unsafe extern "C" fn(Handle, i32, i32, i32, i32, u64, u64, Parts, u64, u64, u64, u64) -> i32;

/// Each library has only some of these.
#[derive(Clone, Copy)]
pub struct Library {
    base: usize,
    stream: Option<Getter<usize>>,
    math_mode: Option<Getter<i32>>,
    pointer_mode: Option<Getter<i32>>,
    multiprocessors: Option<Getter<i32>>,
    /// By field.
    solvers: [Option<(Gemm, Trsm)>; 2],
    pub of_operation: Option<AttributeGetter>,
    pub of_layout: Option<AttributeGetter>,
}

impl PartialEq for Library {
    fn eq(&self, other: &Self) -> bool {
        self.base == other.base
    }
}

impl Eq for Library {}

impl Library {
    /// Whether this is cuBLAS or cuBLASLt, of any version, even if a wheel has renamed it.
    pub fn is(image: &Image<'_>) -> bool {
        let stem = image.name().split(|byte| b".-".contains(byte)).next();
        matches!(stem, Some(b"libcublas" | b"libcublasLt"))
    }

    pub fn of(image: &Image<'_>) -> Self {
        // SAFETY: the types are those of cuBLAS's headers.
        unsafe {
            Self {
                base: image.base(),
                stream: image.function("cublasGetStream_v2"),
                math_mode: image.function("cublasGetMathMode"),
                pointer_mode: image.function("cublasGetPointerMode_v2"),
                multiprocessors: image.function("cublasGetSmCountTarget"),
                solvers: [
                    image.function("cublasSgemm_v2_64").zip(image.function("cublasStrsm_v2_64")),
                    image.function("cublasCgemm_v2_64").zip(image.function("cublasCtrsm_v2_64")),
                ],
                of_operation: image.function("cublasLtMatmulDescGetAttribute"),
                of_layout: image.function("cublasLtMatrixLayoutGetAttribute"),
            }
        }
    }

    /// The handle's stream, if its settings leave the call to us.
    ///
    /// # Safety
    /// `handle` is null or a live handle of this library's.
    pub unsafe fn stream_of(&self, handle: Handle) -> Result<usize, Declined> {
        const DEFAULT: i32 = 0;
        const TENSOR_CORES: i32 = 1;
        const TF32: i32 = 3;
        /// Flags in the math mode that concern only FP64 and 16-bit types.
        const OTHER_TYPES: i32 = 8 | 16;
        // SAFETY: the caller's promise.
        unsafe {
            match setting(self.math_mode, handle)? & !OTHER_TYPES {
                DEFAULT => {}
                TENSOR_CORES | TF32 => return Err(Declined::Tf32),
                _ => return Err(Declined::MathMode),
            }
            if setting(self.pointer_mode, handle)? != 0 {
                return Err(Declined::DeviceScalars);
            }
            if setting(self.multiprocessors, handle)? != 0 {
                return Err(Declined::CarveOut);
            }
            setting(self.stream, handle)
        }
    }

    /// Its own routines, for the parts of a solve that we leave to it.
    pub fn solver(&self, field: Field, handle: Handle) -> Result<Solver, Declined> {
        let (gemm, trsm) = self.solvers[field as usize].ok_or(Declined::Unsupported)?;
        Ok(Solver { gemm, trsm, handle })
    }
}

#[derive(Clone, Copy)]
pub struct Solver {
    gemm: Gemm,
    trsm: Trsm,
    handle: Handle,
}

impl Solver {
    /// # Safety
    /// The handle is alive and takes its scalars from the host, and the operands are valid.
    pub unsafe fn multiply(&self, &Product { alpha, a, b, beta, c, .. }: &Product) -> i32 {
        let (alpha, beta, Self { gemm, handle, .. }) = (&alpha.parts(), &beta.parts(), *self);
        let (m, n, k, [lda, ldb, ldc]) = (c.rows, c.cols, a.cols, [a, b, c].map(|it| it.leading));
        // SAFETY: the caller's promise.
        unsafe {
            gemm(
                handle,
                op(a),
                op(b),
                m,
                n,
                k,
                alpha,
                a.address,
                lda,
                b.address,
                ldb,
                beta,
                c.address,
                ldc,
            )
        }
    }

    /// # Safety
    /// As for [`Self::multiply`].
    pub unsafe fn solve(
        &self,
        &Solve { alpha, a, b, is_on_right, is_upper, is_unit }: &Solve,
    ) -> i32 {
        let [side, fill, diagonal] =
            [is_on_right, is_upper != a.is_transposed, is_unit].map(i32::from);
        let (alpha, m, n, Self { trsm, handle, .. }) = (&alpha.parts(), b.rows, b.cols, *self);
        // SAFETY: the caller's promise.
        unsafe {
            trsm(
                handle,
                side,
                fill,
                op(a),
                diagonal,
                m,
                n,
                alpha,
                a.address,
                a.leading,
                b.address,
                b.leading,
            )
        }
    }
}

/// `cublasOperation_t`, which conjugates only what it transposes.
fn op(view: View) -> i32 {
    i32::from(view.is_transposed) + i32::from(view.is_conjugated)
}

/// # Safety
/// `handle` is null or a live handle of the getter's library.
unsafe fn setting<T: Default>(getter: Option<Getter<T>>, handle: Handle) -> Result<T, Declined> {
    let mut value = T::default();
    // SAFETY: the caller's promise.
    require(getter.is_some_and(|get| unsafe { get(handle, &mut value) } == SUCCESS)).map(|()| value)
}
