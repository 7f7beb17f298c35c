//! A stand-in for `libcuda.so.1` that runs kernels on the simulator, so that tests reach the
//! driver layer with no GPU. It offers two small Hopper GPUs, and promises no more than CUDA's
//! documentation: every object must be used in its own context, no work runs until it is waited
//! for, freeing waits for nothing, handles are reused, and pools outlive contexts.
//!
//! Functions named `mock_*` let a test look inside, or make a call fail.

#![allow(non_snake_case, clippy::too_many_arguments)]

#[path = "../../../../host/src/device/gpu/api.rs"]
#[allow(dead_code, reason = "the mock ignores some fields")]
mod api;
mod graph;
mod queue;
mod state;
mod work;

use api::*;
use cuda::code::*;
use cuda::{Allocation, Handle, Holder, Mark, Pool};
use graph::Draft;
use state::*;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::{Arc, LazyLock, Mutex};
use work::Work;
use {
    Handle as CUcontext, Handle as CUevent, Handle as CUfunction, Handle as CUgraph,
    Handle as CUgraphExec, Handle as CUgreenCtx, Handle as CUmemoryPool, Handle as CUmodule,
    Handle as CUstream, i32 as CUdevice, i32 as CUjit_option, u64 as CUdeviceptr,
    usize as CUgraphNode,
};

static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(Mutex::default);

const SHARED_BYTES: u32 = 227 << 10;

fn call(name: &str, body: impl FnOnce(&mut Driver) -> Result) -> i32 {
    let mut driver = DRIVER.lock().unwrap();
    *driver.calls.entry(name.to_owned()).or_default() += 1;
    let uses_gpu = ["cuLaunch", "cuMem", "cuStream"].iter().any(|kind| name.starts_with(kind));
    match driver.failing.get(name) {
        Some(&code) => code,
        None if driver.faulted && uses_gpu => ILLEGAL_ADDRESS,
        None => body(&mut driver).err().unwrap_or(0),
    }
}

/// Exports functions that return a `CUresult`. With `=> out`, the body's value is written there.
macro_rules! export {
    ($driver:ident; $(fn $name:ident($($arg:ident: $type:ty),*) $(=> $out:ident)? $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_variables, unused_assignments, unused_unsafe, clippy::let_unit_value)]
        unsafe extern "C" fn $name($($arg: $type),*) -> i32 {
            call(stringify!($name), |$driver| {
                // SAFETY: the caller's pointers are as the driver's documentation requires.
                unsafe {
                    let value = $body;
                    $(*$out = value;)?
                }
                Ok(())
            })
        }
    )*};
}

/// The mock has every function that the library calls, with the library's types.
macro_rules! check {
    (ours { $($ours:tt)* } both { $($both:tt)* } cust $cust:tt) => { check! { $($ours)* $($both)* } };
    ($($name:ident($($arg:ident: $type:ty),*);)*) => {$(
        const _: unsafe extern "C" fn($($type),*) -> i32 = $name;
    )*};
}
with_functions!(check);

export! { driver;
    fn cuInit(flags: u32) {}
    fn cuDriverGetVersion(version: *mut i32) => version { 12_080 }
    fn cuGetErrorName(code: i32, name: *mut *const c_char) => name { c"CUDA_ERROR_MOCK".as_ptr() }
    fn cuGetErrorString(code: i32, text: *mut *const c_char) => text { c"mock text".as_ptr() }

    fn cuDeviceGetCount(count: *mut i32) => count { 2 }
    fn cuDeviceGet(device: *mut i32, ordinal: i32) => device { ordinal }
    fn cuDeviceGetName(name: *mut c_char, len: i32, device: i32) { name.copy_from(c"Mock H100".as_ptr(), 10) }
    fn cuDeviceTotalMem_v2(bytes: *mut u64, device: i32) => bytes { driver.memory.capacity }
    fn cuDeviceGetAttribute(value: *mut i32, attribute: i32, device: i32) => value {
        let known = [(16, 4), (75, 9), (76, 0), (97, SHARED_BYTES as i32)];
        known.iter().find(|(known, _)| *known == attribute).ok_or(INVALID_VALUE)?.1
    }

    fn cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32) => context {
        driver.context_shares += 1;
        PRIMARY + device as u64
    }
    fn cuDevicePrimaryCtxRelease_v2(device: i32) { driver.context_shares -= 1 }
    fn cuCtxCreate_v2(context: *mut Handle, flags: u32, device: i32) => context {
        let handle = driver.create_context(device);
        CONTEXTS.with_borrow_mut(|all| all.push(handle));
        handle
    }
    fn cuCtxDestroy_v2(context: Handle) { driver.destroy_context(context)? }
    fn cuCtxEnablePeerAccess(peer: Handle, flags: u32) { driver.peers.insert((current()?, peer)) }
    fn cuCtxSynchronize() { driver.wait_for_context()? }
    fn cuCtxGetCurrent(context: *mut Handle) => context { bound().unwrap_or(0) }
    fn cuCtxSetCurrent(context: Handle) {
        CONTEXTS.with_borrow_mut(|stack| {
            stack.pop();
            stack.extend((context != 0).then_some(context));
        })
    }
    fn cuCtxPushCurrent_v2(context: Handle) {
        driver.context(context)?;
        CONTEXTS.with_borrow_mut(|all| all.push(context))
    }
    fn cuCtxPopCurrent_v2(context: *mut Handle) => context {
        CONTEXTS.with_borrow_mut(Vec::pop).ok_or(INVALID_CONTEXT)?
    }
    fn cuCtxGetDevice(device: *mut i32) => device { driver.context(current()?)?.device }
    fn cuCtxGetId(context: Handle, id: *mut u64) => id { driver.context(context)?.id }
    fn cuCtxGetLimit(value: *mut usize, limit: i32) => value { 1024 }
    fn cuCtxSetLimit(limit: i32, value: usize) {}
    fn cuGreenCtxDestroy(green: Handle) { driver.greens.remove(&green).ok_or(INVALID_CONTEXT)? }
    fn cuGreenCtxGetDevResource(green: Handle, resource: *mut Resource, kind: i32) {
        (*resource).multiprocessors = *driver.greens.get(&green).filter(|_| kind == 1).ok_or(INVALID_VALUE)?
    }

    fn cuStreamCreateWithPriority(stream: *mut Handle, flags: u32, priority: i32) => stream {
        driver.create(Object::Stream(bound()?))?
    }
    fn cuStreamDestroy_v2(stream: Handle) { driver.destroy(stream)? }
    fn cuStreamGetCtx(stream: Handle, context: *mut Handle) => context {
        driver.context_of(stream)?
    }
    fn cuStreamGetCtx_v2(stream: Handle, context: *mut Handle, green: *mut Handle) => context {
        let own = driver.context_of(stream)?;
        *green = if own == underlying(own) { 0 } else { own };
        underlying(own)
    }
    fn cuStreamSynchronize(stream: Handle) { driver.wait(driver.uncaptured(stream)?)? }
    fn cuStreamQuery(stream: Handle) { driver.streams.poll(driver.streams.mark(driver.uncaptured(stream)?))? }

    fn cuEventCreate(event: *mut Handle, flags: u32) => event {
        driver.create(Object::Event(Mark::default()))?
    }
    fn cuEventDestroy_v2(event: Handle) { driver.destroy(event)? }
    fn cuEventRecord(event: Handle, stream: Handle) {
        driver.event(event)?;
        let mark = driver.streams.mark(driver.stream(stream)?);
        driver.objects.insert(event, (current()?, Object::Event(mark)))
    }
    fn cuEventQuery(event: Handle) { driver.streams.poll(driver.event(event)?)? }
    fn cuEventSynchronize(event: Handle) { driver.run_to(driver.event(event)?)? }
    fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) {
        driver.enqueue(stream, Work::After(driver.event(event)?))?
    }

    fn cuThreadExchangeStreamCaptureMode(mode: *mut i32) => mode { CAPTURE_MODE.replace(*mode) }
    fn cuStreamIsCapturing(stream: Handle, status: *mut i32) => status {
        driver.streams.captures.contains_key(&driver.stream(stream)?).into()
    }
    fn cuStreamBeginCapture_v2(stream: Handle, mode: i32) { driver.streams.captures.insert(stream, vec![]) }
    fn cuStreamEndCapture(stream: Handle, graph: *mut Handle) => graph {
        let (handle, work) = (driver.handle(), driver.streams.captures.remove(&stream).ok_or(INVALID_VALUE)?);
        driver.graphs.insert(handle, work);
        handle
    }
    fn cuGraphCreate(graph: *mut Handle, flags: u32) => graph {
        driver.create(Object::Draft(Draft::default()))?
    }
    fn cuGraphDestroy(graph: Handle) { driver.destroy(graph)? }
    fn cuGraphAddKernelNode(
        node: *mut usize, graph: Handle, after: *const usize, count: usize, kernel: *const KernelNode
    ) => node {
        let KernelNode { function, grid, block, shared_bytes, args, .. } = kernel.read();
        let work = launch(driver, function, [grid, block], shared_bytes, args)?;
        driver.draft(graph)?.add(work)
    }
    fn cuGraphAddDependencies_v2(
        graph: Handle, from: *const usize, to: *const usize, edge: *const EdgeData, count: usize
    ) {
        let EdgeData { from_port, to_port, kind, .. } = *edge;
        let (1, [0, 0, 0] | [1, 0, 1]) = (count, [from_port, to_port, kind]) else { return Err(INVALID_VALUE) };
        driver.draft(graph)?.link(*from, *to)
    }
    fn cuGraphInstantiateWithFlags(ready: *mut Handle, graph: Handle, flags: u64) => ready {
        driver.not_replayable()?;
        let (work, handle) = (driver.draft(graph)?.chain()?, driver.create(Object::Graph)?);
        driver.graphs.insert(handle, work);
        handle
    }
    fn cuGraphExecDestroy(graph: Handle) { driver.destroy(graph).map(|()| driver.graphs.remove(&graph))? }
    fn cuGraphLaunch(graph: Handle, stream: Handle) {
        if driver.streams.captures.contains_key(&driver.stream(stream)?) {
            return Err(NOT_WHILE_CAPTURING);
        }
        // A graph keeps its allocations for the next replay.
        let mut work = driver.graphs[&graph].clone().into_iter().filter(|w| !matches!(w, Work::Free(_)));
        work.try_for_each(|work| driver.enqueue(stream, work))?
    }

    fn cuMemGetInfo_v2(free: *mut u64, total: *mut u64) => free {
        *total = current().map(|_| driver.memory.capacity)?;
        driver.memory.free_bytes()
    }
    fn cuMemAlloc_v2(address: *mut u64, bytes: u64) => address {
        driver.not_replayable()?;
        driver.allocate(bytes, Holder::Context(current()?))?
    }
    fn cuMemFree_v2(address: u64) {
        driver.not_replayable()?;
        match driver.memory.allocations.get(&address).ok_or(INVALID_VALUE)?.holder {
            Holder::Context(context) if context != current()? => return Err(INVALID_CONTEXT),
            _ => driver.memory.free(address)?,
        }
    }
    fn cuMemAllocHost_v2(address: *mut *mut c_void, bytes: usize) => address {
        let mut memory = vec![0; bytes.div_ceil(4)];
        let address = memory.as_mut_ptr().cast();
        driver.objects.insert(address as u64, (current()?, Object::Pinned(memory)));
        address
    }
    fn cuMemFreeHost(address: u64) { driver.destroy(address)? }
    fn cuMemPoolCreate(pool: *mut Handle, properties: *const PoolProperties) => pool {
        let PoolProperties { allocation_type, handle_types, location_type, device, reserved } = *properties;
        if [allocation_type, handle_types, location_type] != [1, 0, 1] || reserved != [0; 9] {
            return Err(INVALID_VALUE);
        }
        driver.not_replayable()?;
        let handle = driver.handle();
        driver.memory.pools.insert(handle, Pool { device, mapped: 0, threshold: 0 });
        handle
    }
    fn cuMemPoolSetAttribute(pool: Handle, attribute: i32, value: *mut c_void) {
        driver.memory.pools.get_mut(&pool).filter(|_| attribute == 4).ok_or(INVALID_VALUE)?.threshold = *value.cast()
    }
    fn cuMemPoolTrimTo(pool: Handle, bytes: usize) { driver.memory.trim(pool, bytes as u64)? }
    fn cuDeviceGraphMemTrim(device: i32) {}
    fn cuMemPoolDestroy(pool: Handle) { driver.memory.pools.remove(&pool).ok_or(INVALID_VALUE)? }
    fn cuMemAllocFromPoolAsync(address: *mut u64, bytes: usize, pool: Handle, stream: Handle) => address {
        if !driver.streams.captures.contains_key(&driver.stream(stream)?) {
            driver.not_replayable()?;
        }
        driver.allocate(bytes as u64, Holder::Pool(pool))?
    }
    fn cuMemFreeAsync(address: u64, stream: Handle) { driver.enqueue(stream, Work::Free(address))? }
    fn cuPointerGetAttributes(count: u32, kinds: *const i32, values: *const *mut c_void, address: u64) {
        let found = driver.memory.allocation_at(address);
        for index in 0..count as usize {
            let place = (*values.add(index)).cast::<u32>();
            match *kinds.add(index) {
                1 => *place.cast() = found.and_then(Allocation::context).unwrap_or(0),
                2 => *place = found.map_or(0, |_| 2),
                7 => *place.cast() = found.map_or(0, |found| found.id),
                9 => *place = found.map_or(0, |found| found.device as u32),
                _ => return Err(INVALID_VALUE),
            }
        }
    }
    fn cuPointerGetAttribute(seen_as: *mut c_void, kind: i32, address: u64) {
        *seen_as.cast() = (kind == 3 && driver.can_reach(address)?).then_some(address).ok_or(INVALID_VALUE)?
    }

    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const c_void, bytes: usize, stream: Handle) {
        driver.enqueue(stream, Work::Upload { from: from as usize, to, bytes })?
    }
    fn cuMemcpyDtoHAsync_v2(to: *mut c_void, from: u64, bytes: usize, stream: Handle) {
        driver.enqueue(stream, Work::Download { from, to: to as usize, bytes })?
    }
    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle) {
        driver.enqueue(stream, Work::Copy { from, to, bytes })?
    }
    fn cuMemsetD32Async(to: u64, value: u32, count: usize, stream: Handle) {
        driver.enqueue(stream, Work::Fill { to, value, count })?
    }
    fn cuMemcpyHtoD_v2(to: u64, from: usize, bytes: usize) {
        driver.enqueue(0, Work::Upload { from, to, bytes })?;
        driver.wait(bound()?)?
    }
    fn cuMemcpyDtoH_v2(to: usize, from: u64, bytes: usize) {
        driver.enqueue(0, Work::Download { from, to, bytes })?;
        driver.wait(bound()?)?
    }

    fn cuModuleLoadDataEx(
        module: *mut Handle, ptx: *const c_void, count: u32, options: *mut i32, values: *mut *mut c_void
    ) => module {
        driver.not_replayable()?;
        let parsed = sim::Module::parse(&CStr::from_ptr(ptx.cast()).to_string_lossy()).map_err(|_| 218)?;
        if let (major @ 10.., minor) = parsed.version() {
            if count == 2 && [*options, *options.add(1)] == [5, 6] {
                let log = format!("Unsupported .version {major}.{minor}\0");
                (*values).copy_from(log.as_ptr().cast(), log.len().min((*values.add(1)).addr()));
            }
            return Err(222);
        }
        driver.create(Object::Module(Arc::new(parsed)))?
    }
    fn cuModuleUnload(module: Handle) { driver.destroy(module)? }
    fn cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char) => function {
        let (handle, name) = (driver.handle(), CStr::from_ptr(name).to_string_lossy().into_owned());
        driver.functions.insert(handle, Function { module, name, shared_allowed: 48 << 10 });
        handle
    }
    fn cuModuleGetGlobal_v2(address: *mut u64, bytes: *mut usize, module: Handle, name: *const c_char) {
        const NOT_FOUND: i32 = 500;
        driver.object(module).and(Err::<(), _>(NOT_FOUND))?
    }
    fn cuFuncGetAttribute(value: *mut i32, attribute: i32, function: Handle) => value { 0 }
    fn cuFuncSetAttribute(function: Handle, attribute: i32, bytes: i32) {
        let bytes = bytes as u32;
        let allowed = (attribute == 8 && bytes <= SHARED_BYTES).then_some(bytes);
        let function = driver.functions.get_mut(&function).ok_or(INVALID_HANDLE)?;
        function.shared_allowed = allowed.ok_or(INVALID_VALUE)?;
    }
    fn cuLaunchKernel(
        function: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared_bytes: u32,
        stream: Handle, args: *mut *mut c_void, extra: usize
    ) {
        driver.enqueue(stream, launch(driver, function, [[gx, gy, gz], [bx, by, bz]], shared_bytes, args)?)?
    }
    fn cuLaunchKernelEx(
        config: *const LaunchConfig, function: Handle, args: *mut *mut c_void, extra: *mut *mut c_void
    ) {
        let LaunchConfig { grid, block, shared_bytes, stream, .. } = *config;
        driver.last_grid = grid[0];
        driver.enqueue(stream, launch(driver, function, [grid, block], shared_bytes, args)?)?
    }

    fn mock_fail(name: *const c_char, code: i32) {
        let name = CStr::from_ptr(name).to_string_lossy().into_owned();
        if code == 0 { driver.failing.remove(&name) } else { driver.failing.insert(name, code) }
    }
    fn mock_calls(name: *const c_char, count: *mut u64) => count {
        driver.calls.get(&*CStr::from_ptr(name).to_string_lossy()).copied().unwrap_or(0)
    }
    fn mock_green_context(green: *mut Handle, multiprocessors: u32) => green {
        let handle = FIRST_GREEN_CONTEXT + driver.handle();
        driver.greens.insert(handle, multiprocessors);
        handle
    }
    fn mock_last_grid(blocks: *mut u32) => blocks { driver.last_grid }
    fn mock_drop_work(stream: Handle) { driver.streams.forget(stream) }
    fn mock_forget_faults() { driver.faulted = false }
    fn mock_held(count: *mut i64) => count {
        let held = driver.objects.len() + driver.memory.allocations.len() + driver.memory.pools.len();
        held as i64 + driver.context_shares
    }
}

/// # Safety
/// `args` points at a pointer to each of the kernel's arguments.
unsafe fn launch(
    driver: &Driver,
    function: Handle,
    [grid, block]: [[u32; 3]; 2],
    shared_bytes: u32,
    args: *mut *mut c_void,
) -> Result<Work> {
    let function = driver.functions.get(&function).ok_or(INVALID_HANDLE)?;
    let Object::Module(module) = driver.object(function.module)? else {
        return Err(INVALID_HANDLE);
    };
    if shared_bytes > function.shared_allowed || grid.contains(&0) {
        return Err(INVALID_VALUE);
    }
    let entry = module.entry(&function.name).map_err(|_| INVALID_HANDLE)?;
    let mut launch = sim::Launch::new(&function.name, grid, block);
    for (index, parameter) in entry.parameters.iter().enumerate() {
        // SAFETY: the caller's promise.
        let bytes =
            unsafe { std::slice::from_raw_parts((*args.add(index)).cast::<u8>(), parameter.size) };
        launch = launch.argument(bytes);
    }
    Ok(Work::Launch(Arc::clone(module), launch.shared_bytes(shared_bytes)))
}
