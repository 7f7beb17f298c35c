//! What we call in a loaded cuBLAS or cuBLASLt. Types and constants are those of cublas_api.h.

use super::declined::{Declined, require};
use super::image::Image;
use std::ffi::c_void;

pub const SUCCESS: i32 = 0;
pub const EXECUTION_FAILED: i32 = 13;

pub type Handle = *mut c_void;
type Getter<T> = unsafe extern "C" fn(Handle, &mut T) -> i32;
pub type AttributeGetter = unsafe extern "C" fn(Handle, i32, *mut c_void, usize, &mut usize) -> i32;

/// Each library has only some of these.
#[derive(Clone, Copy)]
pub struct Library {
    base: usize,
    stream: Option<Getter<usize>>,
    math_mode: Option<Getter<i32>>,
    pointer_mode: Option<Getter<i32>>,
    multiprocessors: Option<Getter<i32>>,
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
}

/// # Safety
/// `handle` is null or a live handle of the getter's library.
unsafe fn setting<T: Default>(getter: Option<Getter<T>>, handle: Handle) -> Result<T, Declined> {
    let mut value = T::default();
    // SAFETY: the caller's promise.
    require(getter.is_some_and(|get| unsafe { get(handle, &mut value) } == SUCCESS)).map(|()| value)
}
