//! The one table of the driver's functions and structs, as cuda.h has them. The mock driver compiles
//! this file too, so it takes the handles' types from the module above.

use super::{CUdevice, CUfunction, CUstream};
use std::ffi::{c_int, c_uint, c_void};

/// `CUlaunchConfig`.
#[repr(C)]
pub struct LaunchConfig {
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub stream: CUstream,
    pub attributes: *const LaunchAttribute,
    pub attribute_count: c_uint,
}

/// `CUlaunchAttribute`: an identifier, padding, and a 64-byte union.
#[repr(C, align(8))]
pub struct LaunchAttribute {
    pub id: c_uint,
    pub padding: c_uint,
    pub value: [c_int; 16],
}

/// `CUDA_KERNEL_NODE_PARAMS_v1`.
#[repr(C)]
pub struct KernelNode {
    pub function: CUfunction,
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub args: *mut *mut c_void,
    pub extra: *mut *mut c_void,
}

/// `CUgraphEdgeData`.
#[repr(C)]
pub struct EdgeData {
    pub from_port: u8,
    pub to_port: u8,
    pub kind: u8,
    pub reserved: [u8; 5],
}

/// `CUmemPoolProps`.
#[repr(C)]
pub struct PoolProperties {
    pub allocation_type: c_int,
    pub handle_types: c_int,
    pub location_type: c_int,
    pub device: CUdevice,
    pub reserved: [u64; 9],
}

/// `CUdevResource`, holding multiprocessors.
#[repr(C, align(8))]
pub struct Resource {
    pub header: [c_uint; 24],
    pub multiprocessors: c_uint,
    pub rest: [c_uint; 11],
}

const _: () = assert!(size_of::<LaunchConfig>() == 56 && size_of::<LaunchAttribute>() == 72);
const _: () = assert!(size_of::<KernelNode>() == 56 && size_of::<PoolProperties>() == 88);
const _: () = assert!(size_of::<Resource>() == 144);

/// Gives the table to the macro `$then`. Each function returns a `CUresult`.
macro_rules! with_functions {
    ($then:ident) => { $then! {
        // Called by this library alone.
        ours {
            cuCtxGetId(context: CUcontext, id: *mut u64);
            cuDeviceGraphMemTrim(device: CUdevice);
            cuFuncSetAttribute(function: CUfunction, attribute: c_int, value: c_int);
            cuGetErrorName(code: i32, name: *mut *const c_char);
            cuGraphAddDependencies_v2(
                graph: CUgraph, from: *const CUgraphNode, to: *const CUgraphNode,
                edges: *const EdgeData, count: usize
            );
            cuGraphExecDestroy(ready: CUgraphExec);
            cuGraphInstantiateWithFlags(ready: *mut CUgraphExec, graph: CUgraph, flags: u64);
            cuGraphLaunch(ready: CUgraphExec, stream: CUstream);
            cuGreenCtxGetDevResource(green: CUgreenCtx, resource: *mut Resource, kind: c_int);
            cuLaunchKernelEx(
                config: *const LaunchConfig, function: CUfunction, args: *mut *mut c_void,
                extra: *mut *mut c_void
            );
            cuMemAllocFromPoolAsync(
                address: *mut CUdeviceptr, bytes: usize, pool: CUmemoryPool, stream: CUstream
            );
            cuMemPoolCreate(pool: *mut CUmemoryPool, properties: *const PoolProperties);
            cuMemPoolDestroy(pool: CUmemoryPool);
            cuMemPoolSetAttribute(pool: CUmemoryPool, attribute: c_int, value: *mut c_void);
            cuMemPoolTrimTo(pool: CUmemoryPool, bytes: usize);
            cuPointerGetAttribute(value: *mut c_void, attribute: c_int, address: CUdeviceptr);
            cuPointerGetAttributes(
                count: c_uint, attributes: *const c_int, values: *const *mut c_void,
                address: CUdeviceptr
            );
            cuStreamGetCtx(stream: CUstream, context: *mut CUcontext);
            cuStreamGetCtx_v2(stream: CUstream, context: *mut CUcontext, green: *mut CUgreenCtx);
            cuStreamIsCapturing(stream: CUstream, status: *mut c_int);
            cuStreamQuery(stream: CUstream);
            cuThreadExchangeStreamCaptureMode(mode: *mut c_int);
        }
        // Called by this library, and linked against by cust.
        both {
            cuCtxGetCurrent(context: *mut CUcontext);
            cuCtxGetDevice(device: *mut CUdevice);
            cuCtxGetLimit(value: *mut usize, limit: c_int);
            cuCtxPopCurrent_v2(context: *mut CUcontext);
            cuCtxPushCurrent_v2(context: CUcontext);
            cuCtxSetCurrent(context: CUcontext);
            cuCtxSetLimit(limit: c_int, value: usize);
            cuDeviceGetAttribute(value: *mut c_int, attribute: c_int, device: CUdevice);
            cuDeviceGetName(name: *mut c_char, len: c_int, device: CUdevice);
            cuEventCreate(event: *mut CUevent, flags: c_uint);
            cuEventDestroy_v2(event: CUevent);
            cuEventQuery(event: CUevent);
            cuEventRecord(event: CUevent, stream: CUstream);
            cuEventSynchronize(event: CUevent);
            cuGetErrorString(code: i32, text: *mut *const c_char);
            cuGraphAddKernelNode(
                node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize,
                kernel: *const KernelNode
            );
            cuGraphCreate(graph: *mut CUgraph, flags: c_uint);
            cuGraphDestroy(graph: CUgraph);
            cuMemAllocHost_v2(address: *mut *mut c_void, bytes: usize);
            cuMemFreeAsync(address: CUdeviceptr, stream: CUstream);
            cuMemcpyDtoDAsync_v2(
                to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream
            );
            cuMemcpyDtoHAsync_v2(
                to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream
            );
            cuMemcpyHtoDAsync_v2(
                to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream
            );
            cuMemsetD32Async(to: CUdeviceptr, value: c_uint, count: usize, stream: CUstream);
            cuModuleGetGlobal_v2(
                address: *mut CUdeviceptr, bytes: *mut usize, module: CUmodule,
                name: *const c_char
            );
            cuModuleLoadDataEx(
                module: *mut CUmodule, image: *const c_void, count: c_uint,
                options: *mut CUjit_option, values: *mut *mut c_void
            );
            cuModuleUnload(module: CUmodule);
            cuStreamSynchronize(stream: CUstream);
            cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
        }
        // Linked against by cust alone.
        cust {
            cuArray3DCreate_v2(a: *mut CUarray, b: *const CUDA_ARRAY3D_DESCRIPTOR);
            cuArray3DGetDescriptor_v2(a: *mut CUDA_ARRAY3D_DESCRIPTOR, b: CUarray);
            cuArrayDestroy(a: CUarray);
            cuCtxCreate_v2(a: *mut CUcontext, b: c_uint, c: CUdevice);
            cuCtxDestroy_v2(a: CUcontext);
            cuCtxGetApiVersion(a: CUcontext, b: *mut c_uint);
            cuCtxGetCacheConfig(a: *mut CUfunc_cache);
            cuCtxGetFlags(a: *mut c_uint);
            cuCtxGetSharedMemConfig(a: *mut CUsharedconfig);
            cuCtxGetStreamPriorityRange(a: *mut c_int, b: *mut c_int);
            cuCtxSetCacheConfig(a: CUfunc_cache);
            cuCtxSetSharedMemConfig(a: CUsharedconfig);
            cuCtxSynchronize();
            cuDestroyExternalMemory(a: CUexternalMemory);
            cuDeviceGet(a: *mut CUdevice, b: c_int);
            cuDeviceGetCount(a: *mut c_int);
            cuDevicePrimaryCtxRelease_v2(a: CUdevice);
            cuDevicePrimaryCtxReset_v2(a: CUdevice);
            cuDevicePrimaryCtxRetain(a: *mut CUcontext, b: CUdevice);
            cuDevicePrimaryCtxSetFlags_v2(a: CUdevice, b: c_uint);
            cuDeviceTotalMem_v2(a: *mut usize, b: CUdevice);
            cuDriverGetVersion(a: *mut c_int);
            cuEventElapsedTime(a: *mut f32, b: CUevent, c: CUevent);
            cuExternalMemoryGetMappedBuffer(
                a: *mut CUdeviceptr, b: CUexternalMemory,
                c: *const CUDA_EXTERNAL_MEMORY_BUFFER_DESC
            );
            cuFuncGetAttribute(a: *mut c_int, b: CUfunction_attribute, c: CUfunction);
            cuFuncSetCacheConfig(a: CUfunction, b: CUfunc_cache);
            cuFuncSetSharedMemConfig(a: CUfunction, b: CUsharedconfig);
            cuGraphDebugDotPrint(a: CUgraph, b: *const c_char, c: c_uint);
            cuGraphGetEdges(a: CUgraph, b: *mut CUgraphNode, c: *mut CUgraphNode, d: *mut usize);
            cuGraphGetNodes(a: CUgraph, b: *mut CUgraphNode, c: *mut usize);
            cuGraphKernelNodeGetParams(a: CUgraphNode, b: *mut CUDA_KERNEL_NODE_PARAMS);
            cuGraphNodeGetType(a: CUgraphNode, b: *mut CUgraphNodeType);
            cuImportExternalMemory(
                a: *mut CUexternalMemory, b: *const CUDA_EXTERNAL_MEMORY_HANDLE_DESC
            );
            cuInit(a: c_uint);
            cuLaunchHostFunc(a: CUstream, b: CUhostFn, c: *mut c_void);
            cuLaunchKernel(
                a: CUfunction, b: c_uint, c: c_uint, d: c_uint, e: c_uint, f: c_uint, g: c_uint,
                h: c_uint, i: CUstream, j: *mut *mut c_void, k: *mut *mut c_void
            );
            cuLinkAddData_v2(
                a: CUlinkState, b: CUjitInputType, c: *mut c_void, d: usize, e: *const c_char,
                f: c_uint, g: *mut CUjit_option, h: *mut *mut c_void
            );
            cuLinkComplete(a: CUlinkState, b: *mut *mut c_void, c: *mut usize);
            cuLinkCreate_v2(
                a: c_uint, b: *mut CUjit_option, c: *mut *mut c_void, d: *mut CUlinkState
            );
            cuLinkDestroy(a: CUlinkState);
            cuMemAdvise(a: CUdeviceptr, b: usize, c: CUmem_advise, d: CUdevice);
            cuMemAllocAsync(a: *mut CUdeviceptr, b: usize, c: CUstream);
            cuMemAllocManaged(a: *mut CUdeviceptr, b: usize, c: c_uint);
            cuMemAlloc_v2(a: *mut CUdeviceptr, b: usize);
            cuMemFreeHost(a: *mut c_void);
            cuMemFree_v2(a: CUdeviceptr);
            cuMemGetInfo_v2(a: *mut usize, b: *mut usize);
            cuMemPrefetchAsync(a: CUdeviceptr, b: usize, c: CUdevice, d: CUstream);
            cuMemcpy2D_v2(a: *const CUDA_MEMCPY2D);
            cuMemcpyAtoH_v2(a: *mut c_void, b: CUarray, c: usize, d: usize);
            cuMemcpyDtoD_v2(a: CUdeviceptr, b: CUdeviceptr, c: usize);
            cuMemcpyDtoH_v2(a: *mut c_void, b: CUdeviceptr, c: usize);
            cuMemcpyHtoA_v2(a: CUarray, b: usize, c: *const c_void, d: usize);
            cuMemcpyHtoD_v2(a: CUdeviceptr, b: *const c_void, c: usize);
            cuMemsetD16Async(a: CUdeviceptr, b: c_ushort, c: usize, d: CUstream);
            cuMemsetD16_v2(a: CUdeviceptr, b: c_ushort, c: usize);
            cuMemsetD32_v2(a: CUdeviceptr, b: c_uint, c: usize);
            cuMemsetD8Async(a: CUdeviceptr, b: c_uchar, c: usize, d: CUstream);
            cuMemsetD8_v2(a: CUdeviceptr, b: c_uchar, c: usize);
            cuModuleGetFunction(a: *mut CUfunction, b: CUmodule, c: *const c_char);
            cuModuleLoad(a: *mut CUmodule, b: *const c_char);
            cuModuleLoadData(a: *mut CUmodule, b: *const c_void);
            cuOccupancyAvailableDynamicSMemPerBlock(
                a: *mut usize, b: CUfunction, c: c_int, d: c_int
            );
            cuOccupancyMaxActiveBlocksPerMultiprocessor(
                a: *mut c_int, b: CUfunction, c: c_int, d: usize
            );
            cuOccupancyMaxPotentialBlockSize(
                a: *mut c_int, b: *mut c_int, c: CUfunction, d: CUoccupancyB2DSize, e: usize,
                f: c_int
            );
            cuStreamCreateWithPriority(a: *mut CUstream, b: c_uint, c: c_int);
            cuStreamDestroy_v2(a: CUstream);
            cuStreamGetFlags(a: CUstream, b: *mut c_uint);
            cuStreamGetPriority(a: CUstream, b: *mut c_int);
            cuSurfObjectCreate(a: *mut CUsurfObject, b: *const CUDA_RESOURCE_DESC);
            cuSurfObjectDestroy(a: CUsurfObject);
            cuSurfObjectGetResourceDesc(a: *mut CUDA_RESOURCE_DESC, b: CUsurfObject);
            cuTexObjectCreate(
                a: *mut CUtexObject, b: *const CUDA_RESOURCE_DESC, c: *const CUDA_TEXTURE_DESC,
                d: *const CUDA_RESOURCE_VIEW_DESC
            );
            cuTexObjectDestroy(a: CUtexObject);
            cuTexObjectGetResourceDesc(a: *mut CUDA_RESOURCE_DESC, b: CUtexObject);
        }
    } };
}
pub(crate) use with_functions;
