//! Where a product's scratch comes from.

use crate::device::gpu;

pub trait Allocator {
    /// Calls `work` with the address of `bytes` bytes, for the launches that it queues. `None`,
    /// without calling it, if they cannot be had.
    fn lend<T>(&self, bytes: u64, work: impl FnOnce(u64) -> T) -> Option<T>;
}

/// The library's own scratch, for work on one stream.
pub struct Pool {
    stream: usize,
    output: u64,
}

impl Pool {
    /// # Safety
    /// `stream` is null or outlives the result. `output` is an address that the work writes.
    pub unsafe fn on(stream: usize, output: u64) -> Self {
        Self { stream, output }
    }
}

impl Allocator for Pool {
    fn lend<T>(&self, bytes: u64, work: impl FnOnce(u64) -> T) -> Option<T> {
        let (stream, mut result) = (std::ptr::with_exposed_provenance_mut(self.stream), None);
        // If the memory cannot be given back, the work has been queued all the same.
        // SAFETY: the stream is alive.
        let _ =
            unsafe { gpu::lend_scratch(stream, self.output, bytes, |at| result = Some(work(at))) };
        result
    }
}
