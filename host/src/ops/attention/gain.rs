//! Whether PyTorch's attention is worth taking. It serves the Python package alone.

use crate::Result;
use crate::device::gpu;
use std::ffi::c_void;

pub use kernels::attention::MAX_WIDTH;

/// A forward pass, as PyTorch would run it.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Work {
    /// Of queries, in the whole batch.
    pub heads: f64,
    /// Of keys, in the whole batch.
    pub key_heads: f64,
    pub queries: f64,
    pub keys: f64,
    pub width: f64,
    pub value_width: f64,
    pub is_causal: bool,
    /// Whether PyTorch would run one kernel. If not, it writes out the scores.
    pub is_fused: bool,
}

impl Work {
    /// Whether Warpline is faster on a GPU that [suits](suits_the_gpu) it. The backward pass goes
    /// where the forward one went. Times are of whole calls on an H100, in microseconds.
    pub fn gains(&self) -> bool {
        let Self { heads, key_heads, queries, keys, width, value_width, .. } = *self;
        let padded = |size: f64, tile: f64| (size / tile).ceil() * tile;
        let seen = if self.is_causal { keys.min(queries / 2.0 + 32.0) } else { keys };
        let floats = (heads * queries + key_heads * keys) * (width + value_width);
        let pairs = heads * padded(queries, 64.0) * padded(seen, 64.0);
        let widest = width.max(value_width);
        let theirs = if self.is_fused {
            let channels = padded(width, 32.0) + padded(value_width, 64.0);
            // With few heads and queries, it is one block's pass along the keys that takes time.
            12.0 + f64::max(pairs * channels / 19e6, seen * channels / 5e3)
        } else {
            let repeated = heads * keys * (width + value_width);
            90.0 + heads * queries * keys * (1.0 / 8e4 + (width + value_width) / 25e6)
                + repeated / 3e5
        };
        let ours = if self.is_fused { 35.0 } else { 70.0 }
            + floats / 3e5
            + f64::max(pairs * 2.0 * padded(widest, 32.0) / 50e6, seen * widest / 6e3);
        ours < theirs
    }
}

/// Whether the GPU that holds `address` is one on which [`Work::gains`] was measured.
///
/// # Safety
/// `stream` is null or a live `CUstream`.
pub unsafe fn suits_the_gpu(address: u64, stream: *mut c_void) -> Result<bool> {
    // SAFETY: the caller's promise.
    unsafe { gpu::on_stream(stream, &[("q", address)], |on| Ok(on.hardware().is_timed())) }
}
