//! A product's arguments as one struct, which later releases can lengthen.

use crate::status::invalid;
use crate::{WARPLINE_PRECISION_AUTO, WARPLINE_PRECISION_ORDERED};
use std::ffi::{c_char, c_int, c_void};
use warpline::{Error, Matrix, Options, Precision, Result};

/// No release's struct is longer, so a larger size was never set.
const LARGEST_SIZE: usize = 4096;

/// The arguments of warpline_sgemm_ex, under the same names, and more. Start from all zeros, and
/// set size to sizeof(warpline_sgemm_args). Later releases add fields at the end, and zero in
/// those keeps today's behaviour.
#[repr(C)]
#[derive(Clone, Copy)]
#[allow(non_camel_case_types, missing_docs)]
pub struct warpline_sgemm_args {
    pub size: usize,
    pub trans_a: c_int,
    pub trans_b: c_int,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub alpha: f32,
    pub beta: f32,
    pub a: *const f32,
    pub lda: usize,
    pub b: *const f32,
    pub ldb: usize,
    pub c: *mut f32,
    pub ldc: usize,
    pub precision: c_int,
    pub stream: *mut c_void,
    pub kernel: *const c_char,
    pub fell_back: *mut c_int,
    /// Device memory, aligned to 256 bytes, to use as scratch. With it the call allocates nothing.
    /// If it is null, the library finds its own.
    pub workspace: *mut c_void,
    /// Its length. Any will do: with less than warpline_sgemm_workspace gives, the call is slower.
    pub workspace_bytes: usize,
    /// Unless it is null, n floats on the GPU, one for each column, which are added to every row of C.
    pub bias: *const f32,
    /// As in warpline_sgemm_batched, except that leaving both batch and stride_c at 0 asks for
    /// one product.
    pub batch: usize,
    pub stride_a: usize,
    pub stride_b: usize,
    pub stride_c: usize,
}

impl warpline_sgemm_args {
    /// All zeros, but for its size.
    pub(crate) const BLANK: Self =
        // SAFETY: its fields are numbers and raw pointers.
        Self { size: size_of::<Self>(), ..unsafe { std::mem::zeroed() } };

    /// A, B and C.
    pub(crate) fn matrices(&self) -> Result<[Matrix<u64>; 3]> {
        let Self { m, n, k, .. } = *self;
        let batch = if (self.batch, self.stride_c) == (0, 0) { 1 } else { self.batch };
        Ok([
            operand("trans_a", self.trans_a, self.a, [m, k], self.lda)?.batch(batch, self.stride_a),
            operand("trans_b", self.trans_b, self.b, [k, n], self.ldb)?.batch(batch, self.stride_b),
            Matrix::new(self.c as u64, m, n).stride(self.ldc).batch(batch, self.stride_c),
        ])
    }

    /// # Safety
    /// As for [`warpline_sgemm_with`](crate::warpline_sgemm_with).
    pub(crate) unsafe fn options(&self) -> Result<Options<'_>> {
        let precision = match self.precision {
            WARPLINE_PRECISION_AUTO => Precision::Auto,
            WARPLINE_PRECISION_ORDERED => Precision::Ordered,
            other => return invalid(format!("precision is {other}; use 0 (auto) or 1 (ordered)")),
        };
        // SAFETY: the caller's promise.
        let options = unsafe { crate::options(self.kernel) }?;
        let options = options.precision(precision).check_fallback(!self.fell_back.is_null());
        // SAFETY: the caller's promise.
        Ok(unsafe { with_workspace(options, self.workspace, self.workspace_bytes) })
    }
}

/// Copies a caller's struct, which may come from a later release's header.
///
/// # Safety
/// `T` starts with its size. `args` is null, or has as many bytes as that says.
pub(crate) unsafe fn read<T: Copy>(args: *const T) -> Result<T> {
    if args.is_null() {
        return invalid("args is null".to_owned());
    }
    // SAFETY: the caller's promise.
    let (size, known) = (unsafe { args.cast::<usize>().read() }, size_of::<T>());
    if !(known..=LARGEST_SIZE).contains(&size) {
        let name = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
        return invalid(format!("args.size is {size}; set it to sizeof({name})"));
    }
    // SAFETY: the caller's promise.
    let (args, later_fields) =
        unsafe { (*args, std::slice::from_raw_parts(args.add(1).cast::<u8>(), size - known)) };
    if later_fields.iter().any(|&byte| byte != 0) {
        let version = env!("CARGO_PKG_VERSION");
        let problem = format!("args sets a field that version {version} lacks; update Warpline");
        return Err(Error::Unsupported(problem));
    }
    Ok(args)
}

/// # Safety
/// As for [`Options::workspace`], unless both are zero.
pub(crate) unsafe fn with_workspace(
    options: Options<'_>,
    at: *mut c_void,
    bytes: usize,
) -> Options<'_> {
    match (at as u64, bytes as u64) {
        (0, 0) => options,
        // SAFETY: the caller's promise.
        (address, bytes) => unsafe { options.workspace(address, bytes) },
    }
}

fn operand(
    flag_name: &str,
    transposed: c_int,
    data: *const f32,
    [rows, cols]: [usize; 2],
    stride: usize,
) -> Result<Matrix<u64>> {
    match transposed {
        0 => Ok(Matrix::new(data as u64, rows, cols).stride(stride)),
        1 => Ok(Matrix::new(data as u64, cols, rows).stride(stride).transposed()),
        // Taking all else as true would transpose for CBLAS's `CblasNoTrans` and BLAS's 'N'.
        _ => invalid(format!("{flag_name} is {transposed}; use 0 or 1")),
    }
}
