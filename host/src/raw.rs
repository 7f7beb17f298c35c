//! Calls on device addresses and a CUDA stream that the caller owns, as in the C library.
//!
//! Each is asynchronous on its stream, may be captured in a CUDA graph, and leaves the thread's
//! current context as it found it. It runs in the context of the stream, and on a green context's
//! multiprocessors alone. A default stream is that of the current context if that is on the output's
//! GPU, and otherwise that of the output's context.

pub use crate::ops::add::raw::add;
#[doc(hidden)]
pub use crate::ops::attention::calls::attend_with_allocator;
pub use crate::ops::attention::calls::{attend, attention_scratch_bytes};
pub use crate::ops::matmul::raw::{gemm, gemm_with_bias, scratch_bytes};

use crate::Result;
use crate::device::gpu;
use std::ffi::c_void;

/// Waits for `stream`, and reports any fault in its work. `output` is an address that the work
/// writes to, which says whose default stream a null `stream` is.
///
/// # Safety
/// `stream` is null or a live `CUstream`.
pub unsafe fn wait(stream: *mut c_void, output: u64) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { gpu::wait_for(stream, output) }
}
