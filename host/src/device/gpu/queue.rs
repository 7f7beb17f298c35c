//! A stream to put work on: a [`Device`](crate::Device)'s own, or a caller's.

use super::context::{Bound, Context, outside_capture};
use super::driver::{Check, has_finished};
use super::symbols::{
    cuMemcpyDtoHAsync_v2, cuMemcpyHtoDAsync_v2, cuStreamIsCapturing, cuStreamQuery,
    cuStreamSynchronize,
};
use crate::Result;
use bytemuck::Pod;
use cust::stream::Stream;
use cust::sys::CUstream;

/// Its context must be current while it is used.
#[derive(Clone, Copy)]
pub(super) enum Queue<'a> {
    Own(&'a Stream),
    /// cust cannot wrap a stream that it did not create.
    Borrowed(CUstream),
    /// A caller's stream in a green context, which has so many multiprocessors.
    Green(CUstream, u32),
}

impl Queue<'_> {
    pub fn raw(self) -> CUstream {
        match self {
            Self::Own(stream) => stream.as_inner(),
            Self::Borrowed(raw) | Self::Green(raw, _) => raw,
        }
    }

    /// Whether it is null, `CU_STREAM_LEGACY` or `CU_STREAM_PER_THREAD`, which each name a stream
    /// of the current context.
    pub fn is_default(self) -> bool {
        self.raw().addr() <= 2
    }

    pub fn is_green(self) -> bool {
        matches!(self, Self::Green(..))
    }

    /// Makes `context`, which is its own, current. For a green context's default stream the green
    /// one is current already, and must stay so.
    pub fn bind(self, context: &Context) -> Result<Option<Bound>> {
        (!(self.is_green() && self.is_default())).then(|| context.bind()).transpose()
    }

    /// Whether work is being recorded into a CUDA graph instead of run.
    pub fn is_capturing(self) -> Result<bool> {
        let mut status = 0;
        // SAFETY: the stream is alive, and the driver writes one integer.
        unsafe { cuStreamIsCapturing(self.raw(), &mut status) }.check("examining the stream")?;
        Ok(status != 0)
    }

    /// Whether all its work has finished. Asking a stream that is capturing would spoil its graph.
    pub fn is_idle(self) -> Result<bool> {
        // SAFETY: the stream is alive.
        Ok(!self.is_capturing()?
            && outside_capture(|| has_finished(unsafe { cuStreamQuery(self.raw()) }))?)
    }

    pub fn wait(self) -> Result<()> {
        // SAFETY: the stream is alive.
        outside_capture(|| unsafe { cuStreamSynchronize(self.raw()) }.check("waiting for the GPU"))
    }

    /// Starts a copy to the device.
    ///
    /// # Safety
    /// `to` has room for `from`, which stays as it is until the stream has been waited for.
    pub unsafe fn start_upload<T: Pod>(self, from: &[T], to: u64) -> Result<()> {
        let (host, bytes) = (from.as_ptr().cast(), size_of_val(from));
        // SAFETY: the caller's promise.
        unsafe { cuMemcpyHtoDAsync_v2(to, host, bytes, self.raw()) }.check("copying to the GPU")
    }

    /// Starts a copy from the device.
    ///
    /// # Safety
    /// `from` holds enough to fill `to`, which is left alone until the stream has been waited for.
    pub unsafe fn start_download<T: Pod>(self, from: u64, to: &mut [T]) -> Result<()> {
        let (host, bytes) = (to.as_mut_ptr().cast(), size_of_val(to));
        // SAFETY: the caller's promise.
        unsafe { cuMemcpyDtoHAsync_v2(host, from, bytes, self.raw()) }.check("copying from the GPU")
    }
}
