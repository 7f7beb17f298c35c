//! What we call in a loaded cuBLAS, cuBLASLt or cuSOLVER. Types and constants are those of their
//! headers.

use super::declined::{Declined, require};
use super::image::Image;
use std::ffi::c_void;

pub const SUCCESS: i32 = 0;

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
    solver_stream: Option<Getter<usize>>,
    solver_math_mode: Option<Getter<i32>>,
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
    pub fn is_cublas(image: &Image<'_>) -> bool {
        matches!(stem(image), b"libcublas" | b"libcublasLt")
    }

    /// Whether this is where the function `name` comes from, and not somebody's wrapper of it.
    pub fn is_home_of(image: &Image<'_>, name: &str) -> bool {
        if name.starts_with("cusolver") {
            stem(image) == b"libcusolver"
        } else {
            Self::is_cublas(image)
        }
    }

    pub fn of(image: &Image<'_>) -> Self {
        // SAFETY: the types are those of the libraries' headers.
        unsafe {
            Self {
                base: image.base(),
                stream: image.function("cublasGetStream_v2"),
                math_mode: image.function("cublasGetMathMode"),
                pointer_mode: image.function("cublasGetPointerMode_v2"),
                multiprocessors: image.function("cublasGetSmCountTarget"),
                solver_stream: image.function("cusolverDnGetStream"),
                solver_math_mode: image.function("cusolverDnGetMathMode"),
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

    /// The same for a handle of cuSOLVER's, which has had a math mode since CUDA 13.
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn solver_stream_of(&self, handle: Handle) -> Result<usize, Declined> {
        /// The default, and emulation of FP64 alone.
        const PLAIN: [i32; 2] = [1, 4];
        // SAFETY: the caller's promise.
        unsafe {
            if self.solver_math_mode.is_some()
                && !PLAIN.contains(&setting(self.solver_math_mode, handle)?)
            {
                return Err(Declined::MathMode);
            }
            setting(self.solver_stream, handle)
        }
    }
}

fn stem<'a>(image: &Image<'a>) -> &'a [u8] {
    image.name().split(|byte| b".-".contains(byte)).next().unwrap_or_default()
}

/// # Safety
/// `handle` is null or a live handle of the getter's library.
unsafe fn setting<T: Default>(getter: Option<Getter<T>>, handle: Handle) -> Result<T, Declined> {
    let mut value = T::default();
    // SAFETY: the caller's promise.
    require(getter.is_some_and(|get| unsafe { get(handle, &mut value) } == SUCCESS)).map(|()| value)
}
