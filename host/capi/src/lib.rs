//! Warpline as a C library. `include/warpline.h` is generated from this file.

mod args;
mod attention;
mod status;

pub use args::warpline_sgemm_args;
use status::{LAST_KERNEL, LAST_SHORTAGE, guard, invalid, run};
use std::ffi::{CStr, c_char, c_int, c_void};
use warpline::{Options, Result, raw};

/// This header's version, as three numbers. warpline_version gives the loaded library's.
pub const WARPLINE_VERSION_MAJOR: c_int = 0;
/// See WARPLINE_VERSION_MAJOR.
pub const WARPLINE_VERSION_MINOR: c_int = 1;
/// See WARPLINE_VERSION_MAJOR.
pub const WARPLINE_VERSION_PATCH: c_int = 0;

/// The call was queued.
pub const WARPLINE_OK: c_int = 0;
/// An argument is wrong. Nothing was queued.
pub const WARPLINE_INVALID_ARGUMENT: c_int = 1;
/// This GPU, driver or kernel cannot do what was asked. Nothing was queued.
pub const WARPLINE_UNSUPPORTED: c_int = 2;
/// The machine has no NVIDIA driver, or the driver sees no GPU.
pub const WARPLINE_NO_GPU: c_int = 3;
/// The GPU is out of memory.
pub const WARPLINE_OUT_OF_MEMORY: c_int = 4;
/// The CUDA driver refused a call.
pub const WARPLINE_DRIVER_ERROR: c_int = 5;
/// A bug in Warpline.
pub const WARPLINE_INTERNAL_ERROR: c_int = 6;

/// The fastest kernel that is as accurate as FP32 on the given input.
pub const WARPLINE_PRECISION_AUTO: c_int = 0;
/// Each output is one chain of FP32 fused multiply-adds in order of k.
pub const WARPLINE_PRECISION_ORDERED: c_int = 1;

/// Queues c = a + b over n floats. c may be a or b.
///
/// # Safety
/// Each pointer has n floats on the GPU, and stream is null or a live CUstream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpline_add(
    a: *const f32,
    b: *const f32,
    c: *mut f32,
    n: usize,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { warpline_add_ex(a, b, c, n, stream, std::ptr::null()) }
}

/// As warpline_add, with the kernel of this name unless it is null.
///
/// # Safety
/// As for warpline_add; kernel is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpline_add_ex(
    a: *const f32,
    b: *const f32,
    c: *mut f32,
    n: usize,
    stream: *mut c_void,
    kernel: *const c_char,
) -> c_int {
    // SAFETY: the caller's promise.
    run(|| unsafe { raw::add(a as u64, b as u64, c as u64, n, stream, &options(kernel)?) })
}

/// Queues C = alpha * op(A) * op(B) + beta * C, where op(A) is m x k, op(B) is k x n and C is
/// m x n. All three are row-major, with rows lda, ldb and ldc floats apart. With trans_a = 1,
/// A is stored as k x m; with trans_b = 1, B is stored as n x k.
///
/// beta = 0 never reads C, and alpha = 0 never reads A or B. C may share no element with A or B.
///
/// # Safety
/// Each matrix lies on the GPU, and stream is null or a live CUstream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpline_sgemm(
    trans_a: c_int,
    trans_b: c_int,
    m: usize,
    n: usize,
    k: usize,
    alpha: f32,
    a: *const f32,
    lda: usize,
    b: *const f32,
    ldb: usize,
    beta: f32,
    c: *mut f32,
    ldc: usize,
    precision: c_int,
    stream: *mut c_void,
) -> c_int {
    let (kernel, fell_back) = (std::ptr::null(), std::ptr::null_mut());
    // SAFETY: the caller's promise.
    unsafe {
        warpline_sgemm_ex(
            trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, precision, stream,
            kernel, fell_back,
        )
    }
}

/// As warpline_sgemm, with the kernel of this name unless it is null.
///
/// Unless fell_back is null, it is set to 1 if the guard of split-f16 sent any part of C to
/// its fall-back, and otherwise to 0. A call to split-f16 then waits for the stream, and so cannot
/// be captured in a graph.
///
/// # Safety
/// As for warpline_sgemm; kernel is null or a C string, and fell_back is null or a host pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpline_sgemm_ex(
    trans_a: c_int,
    trans_b: c_int,
    m: usize,
    n: usize,
    k: usize,
    alpha: f32,
    a: *const f32,
    lda: usize,
    b: *const f32,
    ldb: usize,
    beta: f32,
    c: *mut f32,
    ldc: usize,
    precision: c_int,
    stream: *mut c_void,
    kernel: *const c_char,
    fell_back: *mut c_int,
) -> c_int {
    #[rustfmt::skip]
    let args = warpline_sgemm_args {
        trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, precision, stream,
        kernel, fell_back, ..warpline_sgemm_args::BLANK
    };
    // SAFETY: the caller's promise.
    unsafe { warpline_sgemm_with(&args) }
}

/// As warpline_sgemm, for each of batch products. Matrix i starts at a + i * stride_a, and so on.
///
/// An input's stride may be 0, or let its matrices overlap. Those of C may interleave, but may
/// share no element with each other or with any matrix of A or B.
///
/// # Safety
/// As for warpline_sgemm.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpline_sgemm_batched(
    trans_a: c_int,
    trans_b: c_int,
    m: usize,
    n: usize,
    k: usize,
    alpha: f32,
    a: *const f32,
    lda: usize,
    stride_a: usize,
    b: *const f32,
    ldb: usize,
    stride_b: usize,
    beta: f32,
    c: *mut f32,
    ldc: usize,
    stride_c: usize,
    batch: usize,
    precision: c_int,
    stream: *mut c_void,
) -> c_int {
    // In the struct, two zeros would ask for one product.
    let stride_c = if batch == 0 { 1 } else { stride_c };
    #[rustfmt::skip]
    let args = warpline_sgemm_args {
        trans_a, trans_b, m, n, k, alpha, a, lda, stride_a, b, ldb, stride_b, beta, c, ldc,
        stride_c, batch, precision, stream, ..warpline_sgemm_args::BLANK
    };
    // SAFETY: the caller's promise.
    unsafe { warpline_sgemm_with(&args) }
}

/// As warpline_sgemm_ex, with the arguments in a struct that also has a batch, a bias and a
/// workspace, and room for more.
///
/// # Safety
/// As for warpline_sgemm_ex; args has as many bytes as its size says. Nothing else uses the
/// workspace until the work is done, other than later work on the same stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpline_sgemm_with(args: *const warpline_sgemm_args) -> c_int {
    // SAFETY: the caller's promise.
    run(|| unsafe {
        let args = args::read(args)?;
        let ([a, b, c], options) = (args.matrices()?, args.options()?);
        let warpline_sgemm_args { alpha, beta, stream, .. } = args;
        let report = match args.bias as u64 {
            0 => raw::gemm(alpha, a, b, beta, c, stream, &options),
            bias => raw::gemm_with_bias(alpha, a, b, beta, c, bias, stream, &options),
        }?;
        if let Some(fell_back) = args.fell_back.as_mut() {
            *fell_back = (report.fell_back == Some(true)).into();
        }
        Ok(report)
    })
}

/// Sets *bytes to the size of workspace that warpline_sgemm_with wants for these arguments. It is
/// often 0, and never over 2 GiB. Nothing is queued.
///
/// # Safety
/// As for warpline_sgemm_with; bytes is a host pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpline_sgemm_workspace(
    args: *const warpline_sgemm_args,
    bytes: *mut usize,
) -> c_int {
    // SAFETY: the caller's promise.
    guard(|| unsafe {
        let Some(bytes) = bytes.as_mut() else { return invalid("bytes is null".to_owned()) };
        let args = args::read(args)?;
        let ([a, b, c], options) = (args.matrices()?, args.options()?);
        *bytes =
            raw::scratch_bytes(args.alpha, a, b, args.beta, c, args.stream, &options)? as usize;
        Ok(())
    })
}

/// Gives idle scratch back to the driver, on every GPU. Scratch that queued work may still use is
/// not idle, so wait for that work first. No other thread may be destroying a context meanwhile.
#[unsafe(no_mangle)]
pub extern "C" fn warpline_release_memory() -> c_int {
    guard(warpline::release_memory)
}

/// The library's version, such as "1.2.3".
#[unsafe(no_mangle)]
pub extern "C" fn warpline_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// 0, unless this thread's latest successful call had too little scratch: then the bytes that it
/// wanted. It may have been slower, and its last bits may differ.
#[unsafe(no_mangle)]
pub extern "C" fn warpline_last_shortage() -> usize {
    LAST_SHORTAGE.get() as usize
}

/// The cause and remedy of this thread's latest failed call, or "" if none has failed.
/// The text lasts until the thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn warpline_last_error() -> *const c_char {
    status::last_error()
}

/// The name of the kernel that this thread's latest successful call queued, or "none".
/// The text lasts until the thread calls this function again.
#[unsafe(no_mangle)]
pub extern "C" fn warpline_last_kernel() -> *const c_char {
    status::kernel_name(LAST_KERNEL.get())
}

/// # Safety
/// `kernel` is null or a C string that outlives the options.
unsafe fn options<'a>(kernel: *const c_char) -> Result<Options<'a>> {
    if kernel.is_null() {
        return Ok(Options::new());
    }
    // SAFETY: the caller's promise.
    match unsafe { CStr::from_ptr(kernel) }.to_str() {
        Ok(name) => Ok(Options::new().kernel(name)),
        Err(_) => invalid("the kernel's name is not UTF-8".to_owned()),
    }
}
