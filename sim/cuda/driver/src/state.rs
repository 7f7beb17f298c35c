//! What the mock driver keeps, and the rules that it enforces.

use crate::graph::Draft;
use crate::work::Work;
use cuda::code::*;
use cuda::{Handle, Holder, Mark, Memory, Streams};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// GPU n's primary context is this plus n.
pub const PRIMARY: Handle = 0x100;
const FIRST_CREATED_CONTEXT: Handle = 0x200;
/// Green contexts are shares of the first GPU's primary context, which holds all that they make.
pub const FIRST_GREEN_CONTEXT: Handle = 1 << 32;

thread_local! {
    pub static CONTEXTS: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) };
    pub static CAPTURE_MODE: Cell<i32> = const { Cell::new(0) };
}

#[derive(Default)]
pub struct Driver {
    pub memory: Memory,
    pub streams: Streams<Work>,
    /// What must be released, other than device memory and pools, with its context.
    pub objects: BTreeMap<Handle, (Handle, Object)>,
    pub functions: BTreeMap<Handle, Function>,
    pub created_contexts: BTreeMap<Handle, Context>,
    /// The multiprocessors of each green context.
    pub greens: BTreeMap<Handle, u32>,
    /// The blocks in x of the last `cuLaunchKernelEx`.
    pub last_grid: u32,
    /// The first context of each pair may use the second's memory.
    pub peers: BTreeSet<(Handle, Handle)>,
    pub graphs: BTreeMap<Handle, Vec<Work>>,
    pub context_shares: i64,
    /// The calls made, by name.
    pub calls: BTreeMap<String, u64>,
    /// The codes that functions have been told to return.
    pub failing: BTreeMap<String, i32>,
    /// Like a GPU, the mock fails every call once a kernel has faulted.
    pub faulted: bool,
    handles: u64,
}

pub enum Object {
    Pinned(#[expect(dead_code, reason = "used through its address")] Vec<u32>),
    Module(Arc<sim::Module>),
    /// With the context that it was made in, which may be green.
    Stream(Handle),
    Event(Mark),
    Draft(Draft),
    /// Its work is in `Driver::graphs`.
    Graph,
}

#[derive(Clone, Copy)]
pub struct Context {
    pub device: i32,
    pub id: u64,
}

pub struct Function {
    pub module: Handle,
    pub name: String,
    pub shared_allowed: u32,
}

pub fn underlying(context: Handle) -> Handle {
    if context >= FIRST_GREEN_CONTEXT { PRIMARY } else { context }
}

/// The context that holds what this thread makes.
pub fn current() -> Result<Handle> {
    bound().map(underlying)
}

/// This thread's context, which may be green.
pub fn bound() -> Result<Handle> {
    CONTEXTS.with_borrow(|stack| stack.last().copied()).ok_or(INVALID_CONTEXT)
}

impl Driver {
    pub fn handle(&mut self) -> Handle {
        self.handles += 1;
        0x1000 + self.handles
    }

    pub fn create(&mut self, object: Object) -> Result<Handle> {
        let handle = self.handle();
        self.objects.insert(handle, (current()?, object));
        Ok(handle)
    }

    /// An object of the current context.
    pub fn object(&self, handle: Handle) -> Result<&Object> {
        let (context, object) = self.objects.get(&handle).ok_or(INVALID_HANDLE)?;
        if *context == current()? { Ok(object) } else { Err(INVALID_CONTEXT) }
    }

    pub fn event(&self, handle: Handle) -> Result<Mark> {
        let Object::Event(mark) = self.object(handle)? else { return Err(INVALID_HANDLE) };
        Ok(*mark)
    }

    pub fn draft(&mut self, handle: Handle) -> Result<&mut Draft> {
        let Some((_, Object::Draft(draft))) = self.objects.get_mut(&handle) else {
            return Err(INVALID_HANDLE);
        };
        Ok(draft)
    }

    pub fn destroy(&mut self, handle: Handle) -> Result {
        self.object(handle)?;
        self.objects.remove(&handle);
        Ok(())
    }

    pub fn context(&self, handle: Handle) -> Result<Context> {
        let handle = if self.greens.contains_key(&handle) { PRIMARY } else { handle };
        match handle.checked_sub(PRIMARY) {
            Some(device @ 0..2) => Ok(Context { device: device as i32, id: handle }),
            _ => self.created_contexts.get(&handle).copied().ok_or(INVALID_CONTEXT),
        }
    }

    pub fn create_context(&mut self, device: i32) -> Handle {
        let id = self.handle();
        let handle = (FIRST_CREATED_CONTEXT..).find(|free| self.context(*free).is_err()).unwrap();
        self.created_contexts.insert(handle, Context { device, id });
        handle
    }

    /// Takes all that the context owns with it, but nothing from a pool.
    pub fn destroy_context(&mut self, handle: Handle) -> Result {
        self.created_contexts.remove(&handle).ok_or(INVALID_CONTEXT)?;
        CONTEXTS.with_borrow_mut(|all| all.pop_if(|top| *top == handle));
        self.objects.retain(|_, (context, _)| *context != handle);
        self.peers.retain(|&(user, owner)| user != handle && owner != handle);
        let owned =
            self.memory.allocations.iter().filter(|(_, held)| held.context() == Some(handle));
        let owned: Vec<_> = owned.map(|(address, _)| *address).collect();
        owned.into_iter().try_for_each(|address| self.memory.free(address))
    }

    pub fn allocate(&mut self, bytes: u64, holder: Holder) -> Result<u64> {
        let device = match holder {
            Holder::Context(context) => self.context(context)?.device,
            Holder::Pool(pool) => self.memory.pools.get(&pool).ok_or(INVALID_VALUE)?.device,
        };
        self.memory.allocate("buffer", bytes, holder, device)
    }

    /// Whether kernels of the current context may use `address`.
    pub fn can_reach(&self, address: u64) -> Result<bool> {
        let (here, found) = (current()?, self.memory.allocation_at(address).ok_or(INVALID_VALUE)?);
        Ok(match found.context() {
            Some(owner) => owner == here || self.peers.contains(&(here, owner)),
            None => found.device == self.context(here)?.device,
        })
    }

    /// Refuses a call that no graph could replay, as the driver does during any thread's capture.
    pub fn not_replayable(&self) -> Result {
        const RELAXED: i32 = 2;
        let allowed = self.streams.captures.is_empty() || CAPTURE_MODE.get() == RELAXED;
        if allowed { Ok(()) } else { Err(NOT_WHILE_CAPTURING) }
    }

    /// A stream of the current context. A default stream goes by its context's handle.
    pub fn stream(&self, stream: Handle) -> Result<Handle> {
        if stream <= 2 { bound() } else { self.object(stream).map(|_| stream) }
    }

    pub fn context_of(&self, stream: Handle) -> Result<Handle> {
        match self.objects.get(&stream) {
            Some((_, Object::Stream(context))) => Ok(*context),
            _ if stream <= 2 => bound(),
            _ => Err(INVALID_HANDLE),
        }
    }

    /// A stream that may be waited for or asked about now.
    pub fn uncaptured(&self, stream: Handle) -> Result<Handle> {
        let stream = self.stream(stream)?;
        self.not_replayable()?;
        if self.streams.captures.contains_key(&stream) {
            Err(NOT_WHILE_CAPTURING)
        } else {
            Ok(stream)
        }
    }
}
