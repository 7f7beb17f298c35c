//! An NVIDIA GPU, through cust. Every call to the driver goes through this module.

mod api;
mod block;
mod borrowed;
mod context;
mod driver;
mod dropped;
mod engine;
mod function;
mod graph;
mod library;
mod place;
mod pointer;
mod pool;
mod queue;
mod replay;
mod scratch;
mod stack;
mod staging;
pub(crate) mod symbols;

#[cfg(stands_in_for_cublas)]
pub(crate) use borrowed::{is_capturing, lend_scratch};
pub(crate) use borrowed::{on_stream, wait_for};
pub(crate) use context::Buffer;
pub(crate) use driver::{Check, count, driver_version};
pub(crate) use function::{Function, Module};
#[cfg(stands_in_for_cublas)]
pub(crate) use place::Place;
pub(crate) use replay::Replay;
pub use scratch::release_memory;
pub(crate) use staging::LANE_BYTES;

use super::execute::Executor;
use super::{DeviceInfo, DeviceKind};
use crate::launch::Hardware;
use crate::{Error, Geometry, Result};
use bytemuck::Pod;
use context::{Context, Owned, allocate, outside_capture};
use cust::event::{Event, EventFlags};
use cust::stream::{Stream, StreamFlags};
use cust::sys::{CUdevice, CUfunction, CUstream};
use driver::{find, with_cust};
use dropped::Dropped;
use engine::Engine;
use queue::Queue;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use symbols::{cuMemcpyDtoDAsync_v2, cuMemsetD32Async};

/// A GPU's primary context, and one stream in it.
pub(crate) struct Gpu {
    engine: Engine,
    stream: Owned<Stream>,
    dropped: Mutex<Dropped>,
    idle_slots: Mutex<Vec<Owned<staging::Slot>>>,
}

impl Gpu {
    pub fn open(ordinal: u32) -> Result<(Self, DeviceInfo)> {
        let device = find(ordinal)?;
        let context = Arc::new(outside_capture(|| Context::primary(device))?);
        let _bound = context.bind()?;
        let stream = with_cust(|| Stream::new(StreamFlags::DEFAULT, None));
        let stream = Owned::new(stream.check("creating a stream")?, &context);
        let engine = Engine::new(Arc::clone(&context), device.as_raw(), stream.as_inner())?;
        let info = DeviceInfo {
            kind: DeviceKind::Gpu,
            ordinal,
            name: engine::name_of(device.as_raw())?,
            capability: engine.hardware.capability,
            multiprocessors: engine.hardware.multiprocessors,
            memory_bytes: with_cust(|| device.total_memory())
                .check("reading the GPU's memory size")? as u64,
        };
        Ok((Self { engine, stream, dropped: Mutex::default(), idle_slots: Mutex::default() }, info))
    }

    pub fn hardware(&self) -> &Hardware {
        &self.engine.hardware
    }

    pub fn raw_context(&self) -> *mut c_void {
        self.engine.context.raw().cast()
    }

    pub fn raw_stream(&self) -> *mut c_void {
        self.stream.as_inner().cast()
    }

    /// Calls `work` with the context current.
    fn bound<T>(&self, work: impl FnOnce(Queue<'_>) -> Result<T>) -> Result<T> {
        let _bound = self.engine.context.bind()?;
        work(Queue::Own(&self.stream))
    }

    pub fn with_executor<T>(&self, work: impl FnOnce(&dyn Executor) -> Result<T>) -> Result<T> {
        self.bound(|queue| work(&self.engine.on(queue)))
    }

    pub fn wait(&self) -> Result<()> {
        self.bound(|queue| self.wait_and_release(queue))
    }

    /// Waits for every stream of the context, other libraries' too.
    pub fn wait_for_all(&self) -> Result<()> {
        let wait = cust::context::CurrentContext::synchronize;
        self.bound(|_| with_cust(wait).check("waiting for the GPU"))
    }

    /// Why scratch cannot come from a memory pool on this GPU, if it cannot.
    pub fn pool_failure(&self) -> Result<Option<Error>> {
        self.bound(|_| Ok(self.engine.scratch.pool().as_ref().err().cloned()))
    }

    pub fn free_memory(&self) -> Result<u64> {
        let memory = self.bound(|queue| {
            self.release_dropped(queue)?;
            outside_capture(|| with_cust(cust::memory::mem_get_info).check("reading free memory"))
        });
        memory.map(|(free, _)| free as u64)
    }

    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        const TIMING: &str = "timing with events";
        self.bound(|_| {
            let event = || {
                let event = with_cust(|| Event::new(EventFlags::DEFAULT)).check(TIMING);
                event.map(|event| Owned::new(event, &self.engine.context))
            };
            let (start, end) = (event()?, event()?);
            with_cust(|| start.record(&self.stream)).check(TIMING)?;
            work()?;
            with_cust(|| end.record(&self.stream)).check(TIMING)?;
            self.wait()?;
            with_cust(|| end.elapsed(&start)).check(TIMING)
        })
    }

    pub fn allocate(&self, len: usize) -> Result<Buffer> {
        self.bound(|queue| {
            let buffer = match allocate(len) {
                Err(Error::OutOfMemory { .. }) if self.release_dropped(queue)? => allocate(len),
                buffer => buffer,
            };
            Ok(Owned::new(buffer?, &self.engine.context))
        })
    }

    /// # Safety
    /// `to` has room for `from`.
    pub unsafe fn write<T: Pod>(&self, to: u64, from: &[T]) -> Result<()> {
        // SAFETY: the caller's promise; the wait ends the copy.
        self.bound(|queue| unsafe { queue.start_upload(from, to) }.and_then(|()| self.wait()))
    }

    /// # Safety
    /// `from` holds enough to fill `to`.
    pub unsafe fn read<T: Pod>(&self, from: u64, to: &mut [T]) -> Result<()> {
        // SAFETY: the caller's promise; the wait ends the copy.
        self.bound(|queue| unsafe { queue.start_download(from, to) }.and_then(|()| self.wait()))
    }

    /// # Safety
    /// Each address has so many `bytes`.
    pub unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        self.bound(|queue| {
            // SAFETY: the caller's promise.
            unsafe { cuMemcpyDtoDAsync_v2(to, from, bytes, queue.raw()) }
                .check("copying on the GPU")
        })
    }

    /// # Safety
    /// `to` has `len` floats.
    pub unsafe fn fill(&self, to: u64, len: usize, value: f32) -> Result<()> {
        self.bound(|queue| {
            // SAFETY: the caller's promise.
            unsafe { cuMemsetD32Async(to, value.to_bits(), len, queue.raw()) }
                .check("filling a device array")
        })
    }

    pub fn load(&self, ptx: &str) -> Result<Module> {
        let load = || {
            let module = function::load(ptx, "the PTX", &self.engine.context)?;
            stack::make_room_for(ptx).map(|()| module)
        };
        self.bound(|_| outside_capture(load))
    }

    pub fn function(&self, module: &Module, name: &str) -> Result<Function> {
        self.bound(|_| outside_capture(|| Function::find(module, name, self.engine.shared_bytes)))
    }

    /// The address and size of one of a module's variables, if it has that one.
    pub fn variable(&self, module: &Module, name: &str) -> Result<Option<(u64, usize)>> {
        self.bound(|_| function::variable(module, name))
    }

    /// # Safety
    /// `args` fit the kernel's parameters, and the kernel is sound to run on them.
    pub unsafe fn launch(
        &self,
        function: &Function,
        geometry: Geometry,
        args: &[&[u8]],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        self.bound(|queue| unsafe { function.launch(queue, geometry, false, &mut pointers(args)) })
    }

    /// As [`Self::launch`], on a caller's stream, once it is known to reach `operands`.
    ///
    /// # Safety
    /// As there, and `stream` is null or a live stream.
    pub unsafe fn launch_on(
        &self,
        stream: *mut c_void,
        operands: &[(&str, u64)],
        function: &Function,
        geometry: Geometry,
        args: &[&[u8]],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            borrowed::within(&self.engine.context, stream, operands, |queue| {
                function.launch(queue, geometry, false, &mut pointers(args))
            })
        }
    }
}

fn pointers(args: &[&[u8]]) -> Vec<*mut c_void> {
    args.iter().map(|bytes| bytes.as_ptr().cast_mut().cast()).collect()
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // Queued work may still be using the kernels and the scratch.
        let _ = self.wait();
        self.engine.scratch.close();
    }
}
