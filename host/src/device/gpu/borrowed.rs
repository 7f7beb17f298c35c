//! Work on a caller's pointers and stream, in whichever context owns them.

use super::context::{self, Context, outside_capture};
use super::driver::{self, Check};
use super::engine::Engine;
use super::place::Place;
use super::pointer::{self, Owner};
use super::queue::Queue;
use super::symbols::cuCtxGetDevice;
use crate::device::execute::Executor;
use crate::device::lock;
use crate::error::invalid;
use crate::{Error, Result};
use cust::sys::{CUcontext, CUstream};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, OnceLock};

/// By context id. A context may be destroyed at any time
/// and takes our modules with it, so an engine is dropped only once that is known to have happened.
static ENGINES: Mutex<BTreeMap<u64, Arc<Engine>>> = Mutex::new(BTreeMap::new());

/// By device: primary contexts opened for memory that belongs to no context.
static PRIMARIES: Mutex<BTreeMap<i32, Context>> = Mutex::new(BTreeMap::new());

/// Calls `work` with an executor for `stream`. `operands` names the addresses that it will use,
/// the output first.
///
/// # Safety
/// `stream` is null or a live stream.
pub(crate) unsafe fn on_stream<T>(
    stream: *mut c_void,
    operands: &[(&str, u64)],
    work: impl FnOnce(&dyn Executor) -> Result<T>,
) -> Result<T> {
    // SAFETY: the caller's promise.
    unsafe { with_engine(stream, operands, |engine, queue| work(&engine.on(queue))) }
}

/// As [`on_stream`], for `work` that may keep the engine.
///
/// # Safety
/// `stream` is null or a live stream.
pub(super) unsafe fn with_engine<T>(
    stream: *mut c_void,
    operands: &[(&str, u64)],
    work: impl FnOnce(Arc<Engine>, Queue<'static>) -> Result<T>,
) -> Result<T> {
    // SAFETY: the caller's promise.
    unsafe { in_context(stream, operands, |place, raw, queue| work(engine(place, raw)?, queue)) }
}

/// Calls `work` with the address of `bytes` bytes, for what it queues on `stream` to write `output`.
/// Returns `None`, having done nothing, if they cannot be had.
///
/// # Safety
/// `stream` is null or a live stream.
pub(crate) unsafe fn lend_scratch<T>(
    stream: *mut c_void,
    output: u64,
    bytes: u64,
    work: impl FnOnce(u64) -> T,
) -> Result<Option<T>> {
    let lend = |engine: Arc<Engine>, queue: Queue<'_>| {
        engine.scratch.with(bytes, queue, |at| Ok(work(at)))
    };
    // SAFETY: the caller's promise.
    unsafe { with_engine(stream, &[("the output", output)], lend) }
}

/// # Safety
/// `stream` is null or a live stream.
pub(crate) unsafe fn is_capturing(stream: *mut c_void) -> bool {
    Queue::Borrowed(stream.cast()).is_capturing().unwrap_or(false)
}

/// Waits for `stream`, found as for work that writes to `output`.
///
/// # Safety
/// `stream` is null or a live stream.
pub(crate) unsafe fn wait_for(stream: *mut c_void, output: u64) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { in_context(stream, &[("the output", output)], |_, _, queue| queue.wait()) }
}

/// Calls `work` for a stream of `context`, or of a green context within it. A default stream is the
/// current context's if that is such a one.
///
/// # Safety
/// `stream` is null or a live stream.
pub(super) unsafe fn within<T>(
    context: &Context,
    stream: *mut c_void,
    operands: &[(&str, u64)],
    work: impl FnOnce(Queue<'static>) -> Result<T>,
) -> Result<T> {
    let current = context::current()?;
    let is_elsewhere = Queue::Borrowed(stream.cast()).is_default()
        && current != context.raw()
        // SAFETY: a default stream is the current context's, and there is one.
        && (current.is_null() || unsafe { Place::with_context(null_mut()) }?.1 != context.raw());
    let _bound = is_elsewhere.then(|| context.bind()).transpose()?;
    let checked = |_, raw, queue| match raw == context.raw() {
        true => work(queue),
        false => Err(invalid!("the stream is not in the primary context of the kernel's GPU")),
    };
    // SAFETY: the caller's promise.
    unsafe { in_streams_context(stream.cast(), operands, owners(operands)?, checked) }
}

/// Calls `work` with the right context current.
///
/// # Safety
/// `stream` is null or a live stream.
unsafe fn in_context<T>(
    stream: *mut c_void,
    operands: &[(&str, u64)],
    work: impl FnOnce(Place, CUcontext, Queue<'static>) -> Result<T>,
) -> Result<T> {
    static STARTED: OnceLock<Result<()>> = OnceLock::new();
    STARTED.get_or_init(driver::start).clone()?;

    let stream: CUstream = stream.cast();
    let owners = owners(operands)?;
    let _default = if Queue::Borrowed(stream).is_default() {
        let owner = owners.iter().flatten().next().ok_or_else(|| unknown(operands[0]))?;
        // SAFETY: the context is current already, or owns the caller's live memory, or is our share.
        Some(unsafe { Context::borrowed(context_for(owner)?) }.bind()?)
    } else {
        None
    };
    // SAFETY: the caller's promise.
    unsafe { in_streams_context(stream, operands, owners, work) }
}

fn owners(operands: &[(&str, u64)]) -> Result<Vec<Option<Owner>>> {
    operands.iter().map(|&(_, address)| Owner::of(address)).collect()
}

fn unknown((name, address): (&str, u64)) -> Error {
    invalid!("{name} ({address:#x}) is not memory that CUDA knows; pass a device pointer")
}

/// As [`in_context`], but a default stream is the current context's.
///
/// # Safety
/// `stream` is null or a live stream.
unsafe fn in_streams_context<T>(
    stream: CUstream,
    operands: &[(&str, u64)],
    owners: Vec<Option<Owner>>,
    work: impl FnOnce(Place, CUcontext, Queue<'static>) -> Result<T>,
) -> Result<T> {
    // SAFETY: the caller's promise.
    let (place, raw) = unsafe { Place::with_context(stream) }?;
    let queue = place.share.map_or(Queue::Borrowed(stream), |share| Queue::Green(stream, share));
    // SAFETY: the context owns the caller's live stream.
    let _bound = queue.bind(&unsafe { Context::borrowed(raw) })?;
    // An address that the GPU cannot reach would fault it for the whole process.
    for (&(name, address), owner) in operands.iter().zip(owners) {
        match owner {
            // An allocation made inside a capture has no memory behind it yet.
            None if !queue.is_capturing()? => return Err(unknown((name, address))),
            Some(Owner { context, device, .. }) if context != raw => {
                let here = current_device()?;
                if device != here && !pointer::is_reachable(address) {
                    return Err(invalid!(
                        "{name} ({address:#x}) lies on gpu:{device}, which the call's gpu:{here} \
                         cannot reach; copy it there, or enable peer access"
                    ));
                }
            }
            _ => {}
        }
    }
    work(place, raw, queue)
}

/// The engine of the context `raw`, whose GPU is the current one.
fn engine(place: Place, raw: CUcontext) -> Result<Arc<Engine>> {
    let mut engines = lock(&ENGINES);
    if let Some(engine) = engines.get(&place.id) {
        return Ok(Arc::clone(engine));
    }
    engines.retain(|_, engine| {
        // A handle passes to a new context only from a destroyed one.
        if engine.context.raw() == raw {
            engine.context.mark_destroyed();
        }
        !engine.has_lost_its_context()
    });
    // SAFETY: the engine is found only through the id of a live context, and its scratch checks.
    let context = Arc::new(unsafe { Context::borrowed(raw) });
    let engine = Arc::new(Engine::new(context, current_device()?, null_mut())?);
    Ok(Arc::clone(engines.entry(place.id).or_insert(engine)))
}

fn current_device() -> Result<i32> {
    let mut device = 0;
    // SAFETY: the driver writes one integer.
    unsafe { cuCtxGetDevice(&mut device) }.check("finding the context's GPU")?;
    Ok(device)
}

/// The context whose default stream is meant: the current one, if it is on this memory's GPU.
fn context_for(owner: &Owner) -> Result<CUcontext> {
    let current = context::current()?;
    if !current.is_null() && (current == owner.context || current_device()? == owner.device) {
        return Ok(current);
    }
    if !owner.context.is_null() {
        return Ok(owner.context);
    }
    let mut primaries = lock(&PRIMARIES);
    if let Some(primary) = primaries.get(&owner.device) {
        return Ok(primary.raw());
    }
    let device = driver::find(owner.device as u32)?;
    let primary = outside_capture(|| Context::primary(device))?;
    Ok(primaries.entry(owner.device).or_insert(primary).raw())
}
