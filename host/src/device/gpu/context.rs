//! Contexts. cust's handles neither keep theirs alive nor make it current; these do both, and
//! leave each thread's current context as they found it.

use super::driver::{Check, with_cust};
use super::library::as_ours;
use super::symbols::{
    cuCtxGetCurrent, cuCtxPopCurrent_v2, cuCtxPushCurrent_v2, cuCtxSetCurrent,
    cuThreadExchangeStreamCaptureMode,
};
use crate::Result;
use cust::memory::DeviceBuffer;
use cust::sys::CUcontext;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub(super) struct Context {
    raw: CUcontext,
    /// Our share of a device's primary context. A borrowed context has none.
    share: Option<cust::context::Context>,
    /// Its owner has destroyed it, and with it all that we had there.
    destroyed: AtomicBool,
}

// SAFETY: the driver lets any thread use a context, and several at once.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    /// The context that the CUDA runtime, and so cuBLAS and PyTorch, also use.
    pub fn primary(device: cust::device::Device) -> Result<Self> {
        let before = current()?;
        let share = with_cust(|| cust::context::Context::new(device)).check("opening the GPU")?;
        let context = Self { raw: share.as_raw(), share: Some(share), destroyed: false.into() };
        // cust has made it current.
        // SAFETY: `before` is null or was current a moment ago.
        unsafe { cuCtxSetCurrent(before) }.check("restoring the current context")?;
        Ok(context)
    }

    /// # Safety
    /// `raw` is a live context whenever this is bound.
    pub unsafe fn borrowed(raw: CUcontext) -> Self {
        Self { raw, share: None, destroyed: false.into() }
    }

    /// From now on, our resources in this context are dropped with no call to the driver.
    pub fn mark_destroyed(&self) {
        self.destroyed.store(true, Ordering::Release);
    }

    pub fn is_destroyed(&self) -> bool {
        self.destroyed.load(Ordering::Acquire)
    }

    pub fn raw(&self) -> CUcontext {
        self.raw
    }

    /// Makes this the thread's current context until the guard is dropped.
    pub fn bind(&self) -> Result<Bound> {
        let pushed = current()? != self.raw;
        if pushed {
            // SAFETY: the context is alive.
            unsafe { cuCtxPushCurrent_v2(self.raw) }.check("binding the GPU's context")?;
        }
        Ok(Bound { pushed, on_this_thread: PhantomData })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        as_ours(|| self.share = None);
    }
}

/// The thread's current context, or null.
pub(super) fn current() -> Result<CUcontext> {
    let mut context = null_mut();
    // SAFETY: the driver writes one handle.
    unsafe { cuCtxGetCurrent(&mut context) }.check("reading the current context")?;
    Ok(context)
}

#[must_use]
pub(super) struct Bound {
    pushed: bool,
    on_this_thread: PhantomData<*const ()>,
}

impl Drop for Bound {
    fn drop(&mut self) {
        if self.pushed {
            // SAFETY: `bind` pushed a context on this thread, and the driver writes one handle.
            unsafe { cuCtxPopCurrent_v2(&mut null_mut()) };
        }
    }
}

/// A resource that keeps its context alive, and is released inside it.
pub(crate) struct Owned<T> {
    resource: ManuallyDrop<T>,
    context: Arc<Context>,
}

impl<T> Owned<T> {
    pub(super) fn new(resource: T, context: &Arc<Context>) -> Self {
        Self { resource: ManuallyDrop::new(resource), context: Arc::clone(context) }
    }
}

impl<T> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.resource
    }
}

impl<T> DerefMut for Owned<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.resource
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // Binding fails only once the driver has shut down, and has released everything itself.
        if !self.context.is_destroyed()
            && let Ok(_bound) = self.context.bind()
        {
            // SAFETY: the resource is not touched again.
            outside_capture(|| as_ours(|| unsafe { ManuallyDrop::drop(&mut self.resource) }));
        }
    }
}

/// Runs work that no CUDA graph needs to replay, such as allocating or waiting. While any thread
/// captures a graph, the driver would otherwise refuse such work and spoil the capture.
pub(super) fn outside_capture<T>(work: impl FnOnce() -> T) -> T {
    const RELAXED: i32 = 2;
    struct Restore(i32);
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: the driver reads and writes one valid mode.
            unsafe { cuThreadExchangeStreamCaptureMode(&mut self.0) };
        }
    }
    let mut mode = RELAXED;
    // SAFETY: as above. If this fails, so does the work, which says why.
    let exchanged = unsafe { cuThreadExchangeStreamCaptureMode(&mut mode) }.succeeded();
    let _restore = exchanged.map(|()| Restore(mode));
    work()
}

pub(crate) type Buffer = Owned<DeviceBuffer<f32>>;

/// Allocates in the current context. `len` floats must not overflow a count of bytes.
pub(super) fn allocate(len: usize) -> Result<DeviceBuffer<f32>> {
    outside_capture(|| {
        // SAFETY: the host never reads this memory in place, and any bits are a valid float.
        with_cust(|| unsafe { DeviceBuffer::uninitialized(len) })
            .check_allocation("allocating a device array", 4 * len as u64)
    })
}
