//! The runtime's functions, one entry each. `c/runtime.c` has those that need CUDA's headers.

use cuda::code::{INVALID_DEVICE, INVALID_DIRECTION, INVALID_VALUE, UNSUPPORTED_LIMIT};
use explain::program::Storage::{Device, Managed, Pinned};

use crate::copy::ANY_DIRECTION;
use crate::launch::Request;
use crate::queue::HIGHEST_PRIORITY;
use crate::state::{POOL, Runtime};
use crate::stop::{Result, Stop, require};
use crate::toolkit::library_of;
use crate::work::Rows;

/// Declares functions by their leading parameters, which are words unless they have a type. With
/// `=> out`, the body's value is written there.
macro_rules! functions {
    ($names:ident, $serve:ident, $it:ident; $(
        $($name:ident)|+ ($($parameter:ident $(: $type:ty)?),*) $(=> $out:ident)? $body:block
    )*) => {
        const $names: &[&str] = &[$($(stringify!($name)),+),*];

        #[allow(unused_variables, unused_mut, clippy::let_unit_value, clippy::unnecessary_cast)]
        fn $serve($it: &mut Runtime, name: &str, words: [u64; 10]) -> Result {
            let mut words = words.into_iter();
            match name {
                $($(stringify!($name))|+ => {
                    $(let $parameter = words.next().unwrap_or_default() $(as $type)?;)*
                    $($it.check_result($out)?;)?
                    let value = $body;
                    $($it.link.put($out, value)?;)?
                })*
                _ => return Err(missing(name)),
            }
            Ok(())
        }
    };
}

// These work even after a kernel has faulted.
functions! { STEADY, serve_steady, it;
    __cudaRegisterFunction(module, function, _device, name) {
        it.kernels.insert(function, it.symbol(module, name, false)?)
    }
    __cudaRegisterVar(module, variable, _device, name) {
        it.variables.insert(variable, it.symbol(module, name, false)?)
    }
    __cudaRegisterManagedVar(module, pointer, _device, name) {
        it.variables.insert(pointer, it.symbol(module, name, true)?)
    }
    warplineRelocatable(image) { it.relocatable.push(image) }
    cudaGetDeviceCount(count) => count { 1_i32 }
    cudaGetDevice | cudaChooseDevice(device) => device { 0_i32 }
    cudaSetDevice | cudaInitDevice(device: i32) { require(device == 0, INVALID_DEVICE)? }
    cudaDeviceReset | cudaThreadExit() { it.reset()? }
    warplineFree(pointer) { it.free_on_host(pointer)? }
    warplineFail(code: i32) { require(false, code)? }
    warplineArguments(parameters, count: usize) {
        it.give_arguments(it.job.call.ok_or(INVALID_VALUE)?, parameters, count)?
    }
    warplineResults() { it.take_results(it.job.call.ok_or(INVALID_VALUE)?)? }
    warplineCalledBack() {
        it.device.running_callback = None;
        it.advance()?
    }
}

functions! { ORDINARY, serve_ordinary, it;
    cudaDeviceSynchronize | cudaThreadSynchronize() { it.synchronise_device()? }
    cudaSetDeviceFlags(flags: u32) { it.device.flags = flags }
    cudaGetDeviceFlags(flags) => flags { it.device.flags }
    cudaDeviceCanAccessPeer | cudaDeviceGetCacheConfig(zero) => zero { 0_i32 }
    cudaDeviceGetPCIBusId(text) => text { *b"0000:00:00.0\0" }
    cudaDeviceEnablePeerAccess | cudaDeviceDisablePeerAccess() { require(false, INVALID_DEVICE)? }
    cudaDeviceSetLimit(limit: i32, value) {
        const HEAP: i32 = 2;
        if limit == HEAP {
            it.device.memory.machine.set_heap_bytes(value);
        }
        it.device.limits.insert(limit, value)
    }
    cudaDeviceGetLimit(value, limit: i32) => value {
        let defaults = [1024, sim::limits::OUTPUT_BYTES as u64, sim::limits::HEAP_BYTES];
        *it.device.limits.get(&limit).or(defaults.get(limit as usize)).ok_or(UNSUPPORTED_LIMIT)?
    }
    // These change only speed.
    cudaProfilerStart | cudaProfilerStop | cudaDeviceSetCacheConfig | cudaFuncSetCacheConfig
        | cudaDeviceSetSharedMemConfig | cudaFuncSetSharedMemConfig | cudaMemAdvise
        | cudaMemPrefetchAsync | cudaStreamAttachMemAsync | cudaStreamSetAttribute
        | cudaCtxResetPersistingL2Cache() {}

    cudaMalloc(pointer, bytes) => pointer { it.allocate(Device, bytes)? }
    cudaMallocHost | cudaHostAlloc(pointer, bytes) => pointer { it.allocate(Pinned, bytes)? }
    cudaMallocManaged(pointer, bytes) => pointer { it.allocate(Managed, bytes)? }
    cudaMallocPitch(pointer, pitch, width, height) => pointer {
        let [start, bytes] = it.allocate_pitched(width, height)?;
        it.link.put(pitch, bytes).map(|()| start)?
    }
    cudaMallocAsync(pointer, bytes, stream) => pointer { it.allocate_in_order(bytes, stream)? }
    cudaMallocFromPoolAsync(pointer, bytes, _pool, stream) => pointer {
        it.allocate_in_order(bytes, stream)?
    }
    cudaFree(pointer) { it.free(pointer, &[Device, Managed])? }
    cudaFreeHost(pointer) { it.free(pointer, &[Pinned])? }
    cudaFreeAsync(pointer, stream) { it.free_in_order(pointer, stream)? }
    cudaHostRegister(pointer, bytes) { it.register(pointer, bytes)? }
    cudaHostUnregister(pointer) { it.unregister(pointer)? }
    cudaHostGetDevicePointer(device, host) => device {
        require(it.pointer_attributes(host)[1..] == [host; 2], INVALID_VALUE).map(|()| host)?
    }
    cudaPointerGetAttributes(attributes, pointer) => attributes { it.pointer_attributes(pointer) }
    cudaMemGetInfo(free, total) => free {
        it.link.put(total, it.device.memory.capacity).map(|()| it.device.memory.free_bytes())?
    }
    cudaDeviceGetDefaultMemPool | cudaDeviceGetMemPool(pool) => pool { POOL }
    cudaMemPoolTrimTo(pool, bytes) { it.device.memory.trim(pool, bytes)? }
    cudaMemPoolSetAttribute(pool, attribute: i32, value) {
        const RELEASE_THRESHOLD: i32 = 4;
        let pool = it.device.memory.pools.get_mut(&pool).ok_or(INVALID_VALUE)?;
        if attribute == RELEASE_THRESHOLD {
            pool.threshold = it.link.get(value)?;
        }
    }

    cudaMemcpy(to, from, bytes, kind: u32) {
        it.copy(Rows::one(to, bytes), Rows::one(from, bytes), kind, None)?
    }
    cudaMemcpyAsync(to, from, bytes, kind: u32, stream) {
        it.copy(Rows::one(to, bytes), Rows::one(from, bytes), kind, Some(stream))?
    }
    cudaMemcpy2D | cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind: u32, stream) {
        let rows = |start, pitch| Rows { start, pitch, width, height };
        it.copy(rows(to, to_pitch), rows(from, from_pitch), kind, it.given(stream))?
    }
    cudaMemcpyToSymbol | cudaMemcpyToSymbolAsync(symbol, from, bytes, offset, kind: u32, stream) {
        require(kind & 1 != 0 || kind == ANY_DIRECTION, INVALID_DIRECTION)?;
        let to = it.part_of(symbol, offset, bytes)?;
        it.copy(to, Rows::one(from, bytes), kind, it.given(stream))?
    }
    cudaMemcpyFromSymbol | cudaMemcpyFromSymbolAsync(to, symbol, bytes, offset, kind: u32, stream) {
        require(kind & 2 != 0 || kind == ANY_DIRECTION, INVALID_DIRECTION)?;
        let from = it.part_of(symbol, offset, bytes)?;
        it.copy(Rows::one(to, bytes), from, kind, it.given(stream))?
    }
    cudaMemset | cudaMemsetAsync(to, byte: u8, bytes, stream) {
        it.set(Rows::one(to, bytes), byte, it.given(stream))?
    }
    cudaMemset2D | cudaMemset2DAsync(start, pitch, byte: u8, width, height, stream) {
        it.set(Rows { start, pitch, width, height }, byte, it.given(stream))?
    }
    cudaGetSymbolAddress(address, symbol) => address { it.variable(symbol)?[0] }
    cudaGetSymbolSize(bytes, symbol) => bytes { it.variable(symbol)?[1] }

    cudaStreamCreate(stream) => stream { it.create_stream(0, 0)? }
    cudaStreamCreateWithFlags(stream, flags: u32) => stream { it.create_stream(flags, 0)? }
    cudaStreamCreateWithPriority(stream, flags: u32, priority: i32) => stream {
        it.create_stream(flags, priority)?
    }
    cudaStreamDestroy(stream) { it.destroy_stream(stream)? }
    cudaStreamSynchronize(stream) { it.synchronise_stream(stream)? }
    cudaStreamQuery(stream) { it.before(stream).and_then(|clock| it.query(&clock))? }
    cudaStreamWaitEvent(stream, event) { it.wait_for_event(stream, event)? }
    cudaStreamGetFlags(stream, flags) => flags { it.stream(stream)?.flags }
    cudaStreamGetPriority(stream, priority) => priority { it.stream(stream)?.priority }
    cudaStreamGetId(stream, id) => id { it.stream(stream)?.number }
    cudaStreamGetDevice(stream, zero) => zero { it.stream(stream).map(|_| 0_i32)? }
    cudaDeviceGetStreamPriorityRange(lowest, highest) {
        let ends = [(lowest, 0), (highest, HIGHEST_PRIORITY)].into_iter().filter(|end| end.0 != 0);
        ends.into_iter().try_for_each(|(place, priority)| it.link.put(place, priority))?
    }
    cudaLaunchHostFunc(stream, function, data) { it.call_back(stream, [function, data, 0, 0])? }
    cudaStreamAddCallback(stream, function, data) { it.call_back(stream, [function, stream, 0, data])? }

    cudaStreamBeginCapture(stream, mode: i32) {
        let graph = it.add_graph(Vec::new());
        it.graph(graph)?.is_strict = mode == 0;
        it.begin_capture(stream, graph, 0, 0)?
    }
    cudaStreamEndCapture(stream, graph) => graph { it.end_capture(stream)?[0] }
    cudaStreamIsCapturing(stream, status) => status { i32::from(it.stream(stream)?.capture.is_some()) }
    warplineBeginNode(stream, graph, after, count) { it.begin_capture(stream, graph, after, count)? }
    warplineEndNode(stream, node) => node { it.end_capture(stream)?[1] }
    cudaGraphCreate(graph) => graph { it.add_graph(Vec::new()) }
    cudaGraphClone | cudaGraphInstantiate | cudaGraphInstantiateWithFlags(copy, graph) => copy {
        let nodes = it.graph(graph)?.nodes.clone();
        it.add_graph(nodes)
    }
    cudaGraphGetNodes(graph, nodes, count) => count {
        let all = it.graph(graph)?.nodes.len() as u64;
        let listed = if nodes == 0 { 0 } else { all.min(it.link.get(count)?) };
        (0..listed).try_for_each(|at| it.link.put(nodes + 8 * at, at + 1))?;
        if nodes == 0 { all } else { listed }
    }
    cudaGraphExecUpdate(ready, graph, result) => result {
        it.graph(ready)?.nodes = it.graph(graph)?.nodes.clone();
        [0_u64; 3]
    }
    cudaGraphUpload() {}
    cudaGraphLaunch(graph, stream) { it.launch_graph(graph, stream)? }
    cudaGraphDestroy | cudaGraphExecDestroy(graph) {
        it.graph(graph).map(drop).map(|()| it.device.graphs.remove(&graph))?
    }

    cudaEventCreate(event) => event { it.create_event(0) }
    cudaEventCreateWithFlags(event, flags: u32) => event { it.create_event(flags) }
    cudaEventDestroy(event) { it.event(event).map(drop).map(|()| it.device.events.remove(&event))? }
    cudaEventRecord | cudaEventRecordWithFlags(event, stream) { it.record(event, stream)? }
    cudaEventSynchronize(event) { it.synchronise_event(event)? }
    cudaEventQuery(event) { it.moment(event).and_then(|clock| it.query(&clock))? }
    cudaEventElapsedTime(milliseconds, start, end) => milliseconds { it.elapsed(start, end)? }

    __cudaLaunchKernel | cudaLaunchKernel | cudaLaunchCooperativeKernel(
        function, grid_xy, grid_z: u32, block_xy, block_z: u32, arguments, shared_bytes, stream
    ) {
        let size = |xy: u64, z| [xy as u32, (xy >> 32) as u32, z];
        let (grid, block, cluster) = (size(grid_xy, grid_z), size(block_xy, block_z), None);
        let (is_cooperative, is_silent) = (it.caller.function.contains("Cooperative"), it.caller.is_in_stub);
        it.launch(&Request { function, grid, block, cluster, arguments, shared_bytes, stream, is_cooperative, is_silent })?
    }
    warplineLaunch(function, shape, arguments, shared_bytes, stream, cooperative: i32) {
        let [grid, block, cluster]: [[u32; 3]; 3] = it.link.get(shape)?;
        let cluster = Some(cluster).filter(|size| !size.contains(&0));
        let (is_cooperative, is_silent) = (cooperative != 0, false);
        it.launch(&Request { function, grid, block, cluster, arguments, shared_bytes, stream, is_cooperative, is_silent })?
    }
    cudaFuncGetAttributes(attributes, function) => attributes { it.kernel(function)?.attributes() }
    cudaFuncSetAttribute(function, attribute: i32, value: u32) {
        it.set_attribute(function, attribute, value)?
    }
    cudaOccupancyMaxActiveBlocksPerMultiprocessor | cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks, function, threads: i32, shared_bytes
    ) => blocks {
        require(threads > 0, INVALID_VALUE)?;
        it.kernel(function)?.occupancy(it.job.card, threads as u64, shared_bytes) as i32
    }
}

/// The functions that the program's library must define, whether or not the program names them.
pub(crate) fn names() -> Vec<&'static str> {
    [STEADY, ORDINARY].concat()
}

/// Serves a call, and returns what it does.
pub(crate) fn serve(it: &mut Runtime, words: [u64; 10]) -> Result<i32> {
    let name = it.caller.function.clone();
    match &*name {
        "cudaGetLastError" => Ok(it.last_error(true)),
        "cudaPeekAtLastError" => Ok(it.last_error(false)),
        "__cudaInitModule" => it.load(words[0]).map(|_| 1),
        name if STEADY.contains(&name) => serve_steady(it, name, words).map(|()| 0),
        name => it.check_fault().and_then(|()| serve_ordinary(it, name, words)).map(|()| 0),
    }
}

impl Runtime<'_> {
    fn check_result(&mut self, pointer: u64) -> Result {
        let Err(Stop::Code(code)) = self.link.get::<u8>(pointer) else { return Ok(()) };
        let function = &self.caller.function;
        let why = format!("{function} cannot put its result at {pointer:#x}; is an `&` missing?");
        Err(self.misuse("invalid-pointer", &why, code))
    }

    /// The last parameter of a function that has it only under a name with `Async`.
    fn given(&self, stream: u64) -> Option<u64> {
        self.caller.function.ends_with("Async").then_some(stream)
    }
}

fn missing(function: &str) -> Stop {
    let mentions = |words: &[&str]| words.iter().any(|word| function.contains(word));
    let feature = library_of(function).or_else(|| {
        let features: [(&[&str], _); _] = [
            (&["Graphics", "cudaGL"], "graphics"),
            (&["Texture", "Surface", "Array", "ChannelDesc"], "textures and surfaces"),
            (&["Ipc", "Peer"], "sharing between processes and GPUs"),
        ];
        features.into_iter().find(|(words, _)| mentions(words)).map(|(_, feature)| feature)
    });
    Stop::Refused(match feature {
        Some(feature) => {
            format!("the program calls {function}, and the simulator does not have {feature}")
        }
        None => format!("the simulator does not have {function}"),
    })
}
