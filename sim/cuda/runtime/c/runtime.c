// The runtime's functions that need CUDA's own headers, or that need no simulator.
// The macros named CARD_* describe the GPU.

#include <cuda_runtime_api.h>
#include <stdint.h>
#include <string.h>

int warpline_forward(const char *name, const uint64_t *words);

#define FORWARD(name, ...) warpline_forward(name, (uint64_t[10]){__VA_ARGS__})
#define FAIL(code) FORWARD("warplineFail", code)
#define MISSING(what) FORWARD(what, 0)

struct configuration {
    dim3 grid, block;
    size_t shared_bytes;
    void *stream;
};

// A launch's arguments may themselves launch, so this is a stack.
static __thread struct configuration configurations[16];
static __thread unsigned pushed;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, void *stream) {
    configurations[pushed++ % 16] = (struct configuration){grid, block, shared_bytes, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, void **stream) {
    struct configuration top = configurations[--pushed % 16];
    *grid = top.grid, *block = top.block, *shared_bytes = top.shared_bytes, *stream = top.stream;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void **kernel, const void *function) {
    *kernel = function;
    return cudaSuccess;
}

// A module goes by the address of its image.
void *__cudaRegisterFatBinary(void *image) { return image; }
void __cudaRegisterFatBinaryEnd(void *module) {}
void __cudaUnregisterFatBinary(void *module) {}

#define ERRORS(X)                                                                                 \
    X(cudaSuccess, "no error")                                                                    \
    X(cudaErrorInvalidValue, "invalid argument")                                                  \
    X(cudaErrorMemoryAllocation, "out of memory")                                                 \
    X(cudaErrorInitializationError, "initialization error")                                       \
    X(cudaErrorInvalidConfiguration, "invalid configuration argument")                            \
    X(cudaErrorInvalidPitchValue, "invalid pitch argument")                                       \
    X(cudaErrorInvalidSymbol, "invalid device symbol")                                            \
    X(cudaErrorInvalidDevicePointer, "invalid device pointer")                                    \
    X(cudaErrorInvalidMemcpyDirection, "invalid copy direction for memcpy")                       \
    X(cudaErrorInvalidDeviceFunction, "invalid device function")                                  \
    X(cudaErrorNoDevice, "no CUDA-capable device is detected")                                    \
    X(cudaErrorInvalidDevice, "invalid device ordinal")                                           \
    X(cudaErrorUnsupportedLimit, "limit is not supported on this architecture")                   \
    X(cudaErrorInvalidResourceHandle, "invalid resource handle")                                  \
    X(cudaErrorIllegalState, "the operation cannot be performed in the present state")            \
    X(cudaErrorNotReady, "device not ready")                                                      \
    X(cudaErrorIllegalAddress, "an illegal memory access was encountered")                        \
    X(cudaErrorLaunchOutOfResources, "too many resources requested for launch")                   \
    X(cudaErrorAssert, "device-side assert triggered")                                            \
    X(cudaErrorHostMemoryAlreadyRegistered, "part or all of the requested memory range is already mapped") \
    X(cudaErrorHostMemoryNotRegistered, "pointer does not correspond to a registered memory region") \
    X(cudaErrorMisalignedAddress, "misaligned address")                                           \
    X(cudaErrorLaunchFailure, "unspecified launch failure")                                       \
    X(cudaErrorCooperativeLaunchTooLarge, "too many blocks in cooperative launch")                \
    X(cudaErrorNotPermitted, "operation not permitted")                                           \
    X(cudaErrorNotSupported, "operation not supported")                                           \
    X(cudaErrorStreamCaptureUnsupported, "operation not permitted when stream is capturing")      \
    X(cudaErrorStreamCaptureInvalidated, "operation failed due to a previous error during capture") \
    X(cudaErrorStreamCaptureUnjoined, "capturing stream has unjoined work")                       \
    X(cudaErrorStreamCaptureImplicit, "operation would make the legacy stream depend on a capturing blocking stream") \
    X(cudaErrorInvalidClusterSize, "a kernel launch error has occurred due to cluster misconfiguration") \
    X(cudaErrorUnknown, "unknown error")

#define NAME(code, text) error == code ? #code:
#define TEXT(code, text) error == code ? text:

const char *cudaGetErrorName(cudaError_t error) { return ERRORS(NAME) "unrecognized error code"; }
const char *cudaGetErrorString(cudaError_t error) { return ERRORS(TEXT) "unrecognized error code"; }

cudaError_t cudaRuntimeGetVersion(int *version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaDriverGetVersion(int *version) { return cudaRuntimeGetVersion(version); }

// Each attribute that is also a property: its name, its field and its value.
#define PROPERTIES(X)                                                                             \
    X(ComputeCapabilityMajor, major, CARD_MAJOR)                                                  \
    X(ComputeCapabilityMinor, minor, CARD_MINOR)                                                  \
    X(MultiProcessorCount, multiProcessorCount, CARD_MULTIPROCESSORS)                             \
    X(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor, CARD_THREADS)                     \
    X(MaxBlocksPerMultiprocessor, maxBlocksPerMultiProcessor, CARD_BLOCKS)                        \
    X(MaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor, CARD_SHARED)                  \
    X(MaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin, CARD_SHARED - CARD_RESERVED)          \
    X(ReservedSharedMemoryPerBlock, reservedSharedMemPerBlock, CARD_RESERVED)                     \
    X(MaxSharedMemoryPerBlock, sharedMemPerBlock, 48 << 10)                                       \
    X(MaxRegistersPerBlock, regsPerBlock, 64 << 10)                                               \
    X(MaxRegistersPerMultiprocessor, regsPerMultiprocessor, 64 << 10)                             \
    X(TotalConstantMemory, totalConstMem, 64 << 10)                                               \
    X(WarpSize, warpSize, 32)                                                                     \
    X(MaxThreadsPerBlock, maxThreadsPerBlock, 1024)                                               \
    X(MaxBlockDimX, maxThreadsDim[0], 1024)                                                       \
    X(MaxBlockDimY, maxThreadsDim[1], 1024)                                                       \
    X(MaxBlockDimZ, maxThreadsDim[2], 64)                                                         \
    X(MaxGridDimX, maxGridSize[0], INT32_MAX)                                                     \
    X(MaxGridDimY, maxGridSize[1], 65535)                                                         \
    X(MaxGridDimZ, maxGridSize[2], 65535)                                                         \
    X(MaxPitch, memPitch, INT32_MAX)                                                              \
    X(TextureAlignment, textureAlignment, 512)                                                    \
    X(TexturePitchAlignment, texturePitchAlignment, 32)                                           \
    X(GlobalMemoryBusWidth, memoryBusWidth, BUS_BITS)                                             \
    X(L2CacheSize, l2CacheSize, 50 << 20)                                                         \
    X(AsyncEngineCount, asyncEngineCount, 3)                                                      \
    X(ClusterLaunch, clusterLaunch, CARD_MAJOR >= 9)                                              \
    X(CanMapHostMemory, canMapHostMemory, 1)                                                      \
    X(CanUseHostPointerForRegisteredMem, canUseHostPointerForRegisteredMem, 1)                    \
    X(ComputePreemptionSupported, computePreemptionSupported, 1)                                  \
    X(ConcurrentKernels, concurrentKernels, 1)                                                    \
    X(ConcurrentManagedAccess, concurrentManagedAccess, 1)                                        \
    X(CooperativeLaunch, cooperativeLaunch, 1)                                                    \
    X(GlobalL1CacheSupported, globalL1CacheSupported, 1)                                          \
    X(HostRegisterSupported, hostRegisterSupported, 1)                                            \
    X(LocalL1CacheSupported, localL1CacheSupported, 1)                                            \
    X(ManagedMemory, managedMemory, 1)                                                            \
    X(MemoryPoolsSupported, memoryPoolsSupported, 1)                                              \
    X(StreamPrioritiesSupported, streamPrioritiesSupported, 1)                                    \
    X(UnifiedAddressing, unifiedAddressing, 1)

// Programs work out a card's peak rates from these, so they are chosen to give the published ones.
#define BUS_BITS 5120
#define MEMORY_KILOHERTZ (CARD_MEGABYTES_A_SECOND * 1000LL / (2 * BUS_BITS / 8))
#define CORES (CARD_MULTIPROCESSORS * (10 * CARD_MAJOR + CARD_MINOR > 80 ? 128 : 64))
#define KILOHERTZ (CARD_MEGAFLOPS * 1000LL / (2 * CORES))

#define SET_FIELD(attribute, field, value) properties->field = value;
#define GIVE_VALUE(attribute, field, known) \
    case cudaDevAttr##attribute: return *value = known, cudaSuccess;

// What is not listed is 0, which for a feature says that the simulator lacks it.
cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    if (!properties || device != 0) return FAIL(properties ? cudaErrorInvalidDevice : cudaErrorInvalidValue);
    memset(properties, 0, sizeof *properties);
    strcpy(properties->name, "Simulated " CARD_NAME);
    properties->totalGlobalMem = CARD_BYTES;
    PROPERTIES(SET_FIELD)
#if CUDART_VERSION < 13000
    properties->clockRate = KILOHERTZ, properties->memoryClockRate = MEMORY_KILOHERTZ, properties->deviceOverlap = 1;
#endif
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    if (!value || device != 0) return FAIL(value ? cudaErrorInvalidDevice : cudaErrorInvalidValue);
    switch (attribute) {
        PROPERTIES(GIVE_VALUE)
        GIVE_VALUE(ClockRate, , KILOHERTZ)
        GIVE_VALUE(MemoryClockRate, , MEMORY_KILOHERTZ)
        GIVE_VALUE(GpuOverlap, , 1)
    default:
        return attribute > 0 && attribute < cudaDevAttrMax ? (*value = 0, cudaSuccess) : FAIL(cudaErrorInvalidValue);
    }
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *function, void **arguments) {
    unsigned shape[9] = {0};
    memcpy(shape, &config->gridDim, sizeof(dim3));
    memcpy(shape + 3, &config->blockDim, sizeof(dim3));
    int is_cooperative = 0;
    for (cudaLaunchAttribute *it = config->attrs; it != config->attrs + config->numAttrs; it++) {
        if (it->id == cudaLaunchAttributeCooperative) is_cooperative = it->val.cooperative;
        if (it->id == cudaLaunchAttributeClusterDimension) memcpy(shape + 6, &it->val.clusterDim, sizeof(dim3));
        if (it->id == cudaLaunchAttributeProgrammaticEvent || it->id == cudaLaunchAttributeLaunchCompletionEvent)
            return MISSING("events among a launch's attributes");
    }
    return FORWARD("warplineLaunch", (uint64_t)function, (uint64_t)shape, (uint64_t)arguments,
                   config->dynamicSmemBytes, (uint64_t)config->stream, is_cooperative);
}

cudaError_t cudaMalloc3D(struct cudaPitchedPtr *memory, struct cudaExtent extent) {
    memory->xsize = extent.width, memory->ysize = extent.height;
    return cudaMallocPitch(&memory->ptr, &memory->pitch, extent.width, extent.height * extent.depth);
}

static char *slice(struct cudaPitchedPtr memory, struct cudaPos corner, size_t z) {
    return (char *)memory.ptr + ((corner.z + z) * memory.ysize + corner.y) * memory.pitch + corner.x;
}

cudaError_t cudaMemset3D(struct cudaPitchedPtr memory, int value, struct cudaExtent extent) {
    cudaError_t error = cudaSuccess;
    for (size_t z = 0; z < extent.depth && !error; z++)
        error = cudaMemset2D(slice(memory, (struct cudaPos){0}, z), memory.pitch, value, extent.width, extent.height);
    return error;
}

static cudaError_t copy_slices(const char *function, const struct cudaMemcpy3DParms *copy, cudaStream_t stream) {
    cudaError_t error = cudaSuccess;
    for (size_t z = 0; z < copy->extent.depth && !error; z++)
        error = FORWARD(function, (uint64_t)slice(copy->dstPtr, copy->dstPos, z), copy->dstPtr.pitch,
                        (uint64_t)slice(copy->srcPtr, copy->srcPos, z), copy->srcPtr.pitch, copy->extent.width,
                        copy->extent.height, copy->kind, (uint64_t)stream);
    return error;
}

cudaError_t cudaMemcpy3D(const struct cudaMemcpy3DParms *copy) { return copy_slices("cudaMemcpy2D", copy, 0); }

cudaError_t cudaMemcpy3DAsync(const struct cudaMemcpy3DParms *copy, cudaStream_t stream) {
    return copy_slices("cudaMemcpy2DAsync", copy, stream);
}

// Defines a function that adds a node to a graph, by capturing `call` in a stream of ours.
#define NODE(name, call, ...)                                                                                  \
    cudaError_t name(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count, __VA_ARGS__) { \
        cudaStream_t stream;                                                                                   \
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);                                             \
        cudaError_t error = FORWARD("warplineBeginNode", (uint64_t)stream, (uint64_t)graph, (uint64_t)after, count); \
        if (error) return error;                                                                               \
        error = call;                                                                                          \
        FORWARD("warplineEndNode", (uint64_t)stream, (uint64_t)node);                                          \
        return error;                                                                                          \
    }

NODE(cudaGraphAddKernelNode, cudaLaunchKernel(it->func, it->gridDim, it->blockDim, it->kernelParams, it->sharedMemBytes, stream),
     const struct cudaKernelNodeParams *it)
NODE(cudaGraphAddMemcpyNode, cudaMemcpy3DAsync(it, stream), const struct cudaMemcpy3DParms *it)
NODE(cudaGraphAddMemcpyNode1D, cudaMemcpyAsync(to, from, bytes, kind, stream), void *to, const void *from, size_t bytes,
     enum cudaMemcpyKind kind)
NODE(cudaGraphAddHostNode, cudaLaunchHostFunc(stream, it->fn, it->userData), const struct cudaHostNodeParams *it)
NODE(cudaGraphAddMemsetNode,
     it->elementSize > 1 && it->value != 0
         ? MISSING("a graph's fill with a value of several bytes")
         : cudaMemset2DAsync(it->dst, it->height > 1 ? it->pitch : it->width * it->elementSize, it->value,
                             it->width * it->elementSize, it->height, stream),
     const struct cudaMemsetParams *it)
