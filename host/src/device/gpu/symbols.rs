//! The driver's functions that this library calls without cust, each looked up on its first call.

#![allow(non_snake_case)]

use super::driver;
use cust::sys::{
    CUcontext, CUdevice, CUdeviceptr, CUevent, CUfunction, CUgraph, CUgraphExec, CUgraphNode,
    CUjit_option, CUmemPoolProps, CUmemoryPool, CUmodule, CUresult, CUstream,
};
use std::ffi::{c_char, c_int, c_uint, c_void};

/// Calls the function that `driver::$look_up` finds for `$name`, and gives its code.
macro_rules! call {
    ($look_up:ident, $name:ident($($arg:ident: $type:ty),*)) => {{
        static FUNCTION: std::sync::LazyLock<Option<unsafe extern "C" fn($($type),*) -> i32>> =
            // SAFETY: this is the signature that cuda.h declares.
            std::sync::LazyLock::new(|| unsafe { driver::$look_up(stringify!($name)) });
        // SAFETY: the caller meets the driver function's requirements.
        FUNCTION.map_or_else(driver::missing_function, |function| unsafe { function($($arg),*) })
    }};
}
pub(super) use call;

macro_rules! declare {
    ($($name:ident($($arg:ident: $type:ty),*);)*) => {$(
        pub(super) unsafe fn $name($($arg: $type),*) -> CUresult {
            driver::record(stringify!($name), call!(look_up, $name($($arg: $type),*)))
        }
    )*};
}

/// `CUlaunchConfig`.
#[repr(C)]
pub(super) struct LaunchConfig {
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub stream: CUstream,
    pub attributes: *const LaunchAttribute,
    pub attribute_count: c_uint,
}

/// `CUlaunchAttribute`: an identifier, padding, and a 64-byte union.
#[repr(C, align(8))]
pub(super) struct LaunchAttribute {
    pub id: c_uint,
    pub padding: c_uint,
    pub value: [c_int; 16],
}

/// `CUDA_KERNEL_NODE_PARAMS_v1`.
#[repr(C)]
pub(super) struct KernelNode {
    pub function: CUfunction,
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub args: *mut *mut c_void,
    pub extra: *mut *mut c_void,
}

/// `CUgraphEdgeData`.
#[repr(C)]
pub(super) struct EdgeData {
    pub from_port: u8,
    pub to_port: u8,
    pub kind: u8,
    pub reserved: [u8; 5],
}

/// `CUmemPoolProps`.
#[repr(C)]
pub(super) struct PoolProperties {
    pub allocation_type: c_int,
    pub handle_types: c_int,
    pub location_type: c_int,
    pub device: CUdevice,
    pub reserved: [u64; 9],
}

const _: () = assert!(size_of::<LaunchConfig>() == 56 && size_of::<LaunchAttribute>() == 72);
const _: () = assert!(size_of::<KernelNode>() == size_of::<cust::sys::CUDA_KERNEL_NODE_PARAMS>());
const _: () = assert!(size_of::<PoolProperties>() == size_of::<CUmemPoolProps>());

declare! {
    cuCtxGetCurrent(context: *mut CUcontext);
    cuCtxGetDevice(device: *mut CUdevice);
    cuCtxGetId(context: CUcontext, id: *mut u64);
    cuCtxGetLimit(value: *mut usize, limit: c_int);
    cuCtxPopCurrent_v2(context: *mut CUcontext);
    cuCtxPushCurrent_v2(context: CUcontext);
    cuCtxSetCurrent(context: CUcontext);
    cuCtxSetLimit(limit: c_int, value: usize);
    cuDeviceGetAttribute(value: *mut c_int, attribute: c_int, device: CUdevice);
    cuDeviceGetName(name: *mut c_char, len: c_int, device: CUdevice);
    cuDeviceGraphMemTrim(device: CUdevice);
    cuEventCreate(event: *mut CUevent, flags: c_uint);
    cuEventDestroy_v2(event: CUevent);
    cuEventQuery(event: CUevent);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventSynchronize(event: CUevent);
    cuFuncSetAttribute(function: CUfunction, attribute: c_int, value: c_int);
    cuGetErrorName(code: i32, name: *mut *const c_char);
    cuGetErrorString(code: i32, text: *mut *const c_char);
    cuGraphAddDependencies_v2(
        graph: CUgraph, from: *const CUgraphNode, to: *const CUgraphNode, edges: *const EdgeData,
        count: usize
    );
    cuGraphAddKernelNode(
        node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize,
        kernel: *const KernelNode
    );
    cuGraphCreate(graph: *mut CUgraph, flags: c_uint);
    cuGraphDestroy(graph: CUgraph);
    cuGraphExecDestroy(ready: CUgraphExec);
    cuGraphInstantiateWithFlags(ready: *mut CUgraphExec, graph: CUgraph, flags: u64);
    cuGraphLaunch(ready: CUgraphExec, stream: CUstream);
    cuLaunchKernelEx(
        config: *const LaunchConfig, function: CUfunction, args: *mut *mut c_void,
        extra: *mut *mut c_void
    );
    cuMemAllocFromPoolAsync(
        address: *mut CUdeviceptr, bytes: usize, pool: CUmemoryPool, stream: CUstream
    );
    cuMemFreeAsync(address: CUdeviceptr, stream: CUstream);
    cuMemPoolCreate(pool: *mut CUmemoryPool, properties: *const PoolProperties);
    cuMemPoolDestroy(pool: CUmemoryPool);
    cuMemPoolSetAttribute(pool: CUmemoryPool, attribute: c_int, value: *mut c_void);
    cuMemPoolTrimTo(pool: CUmemoryPool, bytes: usize);
    cuMemcpyDtoDAsync_v2(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);
    cuMemsetD32Async(to: CUdeviceptr, value: c_uint, count: usize, stream: CUstream);
    cuModuleGetGlobal_v2(
        address: *mut CUdeviceptr, bytes: *mut usize, module: CUmodule, name: *const c_char
    );
    cuModuleLoadDataEx(
        module: *mut CUmodule, image: *const c_void, count: c_uint, options: *mut CUjit_option,
        values: *mut *mut c_void
    );
    cuModuleUnload(module: CUmodule);
    cuPointerGetAttribute(value: *mut c_void, attribute: c_int, address: CUdeviceptr);
    cuPointerGetAttributes(
        count: c_uint, attributes: *const c_int, values: *const *mut c_void, address: CUdeviceptr
    );
    cuStreamGetCtx(stream: CUstream, context: *mut CUcontext);
    cuStreamIsCapturing(stream: CUstream, status: *mut c_int);
    cuStreamQuery(stream: CUstream);
    cuStreamSynchronize(stream: CUstream);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
    cuThreadExchangeStreamCaptureMode(mode: *mut c_int);
}
