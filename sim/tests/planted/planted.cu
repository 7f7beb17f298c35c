// Each kernel is correct when `bug` is 0. Otherwise it has one fault, at a line marked "here".
// `in` holds 1024 ones; `out` holds 1024 words that nothing has written.
// Rebuild with: nvcc -arch=sm_90a -lineinfo -ptx planted.cu, then shorten the paths in `.file`.
#include <assert.h>
#include <stdint.h>
#define KERNEL(name) extern "C" __global__ void name(const int* in, int* out, int bug)
#define PAIRED_KERNEL(name) extern "C" __global__ __cluster_dims__(2, 1, 1) void name(const int* in, int* out, int bug)
#define T (int)threadIdx.x
#define ID (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define SHARED(p) (uint32_t)__cvta_generic_to_shared(p)
#define PTX(...) asm volatile(__VA_ARGS__ : "memory")

KERNEL(past_the_end) {
    if (ID < 1024 + bug) out[ID] = 1; // here
}
KERNEL(before_the_start) {
    out[T] = in[T - bug]; // here
}
KERNEL(into_the_next_shared_array) {
    __shared__ int first[64], second[64];
    first[T] = second[T] = T;
    __syncthreads();
    out[T] = first[T + bug] + second[63 - T]; // here
}
KERNEL(past_dynamic_shared) {
    extern __shared__ int dynamic[];
    ((volatile int*)dynamic)[T + bug] = T; // here
}
KERNEL(past_local) {
    int own[4] = {in[0], in[1], in[2], in[3]};
    out[T] = own[T % 4 + bug]; // here
}
KERNEL(use_after_free) {
    volatile int* own = (int*)malloc(8);
    own[1] = T;
    if (bug) free((int*)own);
    out[T] = own[1]; // here
    if (!bug) free((int*)own);
}
KERNEL(misaligned_vector) {
    ((int4*)out)[T] = ((const int4*)(in + bug))[T]; // here
}
KERNEL(unwritten_global) {
    if (!bug) out[T] = 0;
    __syncthreads();
    out[64 + T] = out[63 - T]; // here
}
KERNEL(unwritten_shared) {
    __shared__ int tile[64];
    if (T >= bug) tile[T] = T;
    __syncthreads();
    out[T] = tile[63 - T]; // here
}
KERNEL(read_before_barrier) {
    __shared__ int tile[64];
    tile[T] = T; // here
    if (!bug) __syncthreads();
    out[T] = tile[63 - T] + tile[0] + tile[63] + tile[T ^ 32]; // here
}
KERNEL(overwrite_before_barrier) {
    __shared__ int tile[64];
    int sum = 0;
    #pragma unroll 1
    for (int round = 0; round < 2; ++round) {
        tile[T] = in[round]; // here
        __syncthreads();
        sum += tile[63 - T]; // here
        if (!bug) __syncthreads();
    }
    out[T] = sum;
}
KERNEL(one_of_many_readers_writes) {
    __shared__ int cell;
    if (T == 0) cell = in[0];
    __syncthreads();
    out[T] = cell; // here
    if (bug) __syncwarp(); else __syncthreads();
    if (T == 63) cell = 2; // here
}
KERNEL(within_a_warp) {
    __shared__ int tile[32];
    tile[T] = T;
    __syncwarp(T < 16 ? 0xffff : 0xffff0000);
    out[T] = tile[T ^ (bug ? 16 : 8)]; // here
}
KERNEL(neighbouring_bytes) {
    ((char*)out)[T >> bug] = T; // here
}
KERNEL(between_blocks) {
    out[bug ? T : ID] = ID; // here
}
KERNEL(in_place_shift) {
    int* data = const_cast<int*>(in);
    if (T == 0) data[ID] = data[ID + 32 * bug] + 1; // here
}
KERNEL(plain_beside_atomic) {
    int* counter = const_cast<int*>(in);
    if (bug && ID == 40) *counter += 1; else atomicAdd(counter, 1); // here
}
KERNEL(flag_without_fence) {
    int* flag = const_cast<int*>(in);
    if (blockIdx.x == 0) {
        out[0] = 7;
        if (!bug) __threadfence();
        atomicExch(flag, 2);
    } else {
        while (atomicAdd(flag, 0) != 2) {}
        __threadfence();
        out[blockIdx.x] = out[0]; // here
    }
}
KERNEL(named_barrier_skipped) {
    __shared__ int tile[32];
    if (T < 32) {
        tile[T] = T; // here
        PTX("bar.arrive 1, 64;" ::);
    } else if (T < 64 + 32 * bug) {
        if (T < 64) PTX("bar.sync 1, 64;" ::);
        out[T] = tile[T % 32]; // here
    }
}
KERNEL(barrier_in_half_a_warp) {
    if (T < 16 || !bug) __syncthreads(); // here
    out[T] = T;
}
KERNEL(barrier_after_return) {
    if (T >= 32 && bug) return;
    __syncthreads(); // here
    out[T] = T;
}
KERNEL(barrier_in_each_branch) {
    if (T < 32 || !bug) {
        out[T] = 1;
        PTX("bar.sync 0; // first" ::); // here
    } else {
        PTX("bar.sync 0; // second" ::); // here
        out[T] = in[T];
    }
}
KERNEL(barrier_expects_too_many) {
    PTX("bar.sync 1, %0;" :: "r"(64 + 32 * bug)); // here
}
KERNEL(grid_barrier_expects_too_many) {
    int* arrived = const_cast<int*>(in);
    if (T == 0) atomicAdd(arrived, 1);
    while (*(volatile int*)arrived < 1 + gridDim.x + bug) {} // here
}
KERNEL(traps) {
    if (bug && T == 5) PTX("trap;" ::); // here
}
KERNEL(asserts) {
    assert(T != 5 * bug - 1); // here
}
__device__ __noinline__ int depth(const int* in, int n) {
    return n ? depth(in, n - 1) % 7 + in[n % 4] : 0; // here
}
KERNEL(recurses) {
    out[T] = depth(in, bug ? 1000 : 40);
}
KERNEL(loops) {
    for (unsigned i = 0; i != 9; i += 1 + bug) out[T] = in[i % 8]; // here
}
KERNEL(copy_read_too_soon) {
    __shared__ int tile[2][32];
    for (int stage = 0; stage < 2; ++stage)
        PTX("cp.async.ca.shared.global [%0], [%1], 4; cp.async.commit_group;" :: "r"(SHARED(&tile[stage][T])), "l"(in + T));
    PTX("cp.async.wait_group 1;" ::);
    out[T] = tile[bug][T]; // here
}
KERNEL(copy_of_another_thread) {
    __shared__ int tile[32];
    PTX("cp.async.ca.shared.global [%0], [%1], 4; cp.async.wait_all;" :: "r"(SHARED(tile + T)), "l"(in + T));
    if (!bug) __syncthreads();
    out[T] = tile[31 - T]; // here
}
KERNEL(copy_reads_past_the_end) {
    __shared__ int4 tile[32];
    int left = max(0, 4 * (1024 + bug - (1020 + 4 * T)));
    PTX("cp.async.cg.shared.global [%0], [%1], 16, %2; cp.async.wait_all;" :: "r"(SHARED(tile + T)), "l"(in + 1020 + 4 * T), "r"(min(left, 16))); // here
    out[T] = tile[T].w;
}

#define INIT(barrier, count) PTX("mbarrier.init.shared.b64 [%0], %1;" :: "r"(SHARED(barrier)), "r"(count))
#define ARRIVE(barrier) PTX("mbarrier.arrive.shared.b64 _, [%0];" :: "r"(SHARED(barrier)))
#define WAIT(barrier, parity) PTX("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }" :: "r"(SHARED(barrier)), "r"(parity))
#define FETCH(to, bytes, expected, barrier) PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%3], %4; cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" :: "r"(SHARED(to)), "l"(in), "r"(bytes), "r"(SHARED(barrier)), "r"(expected))
#define STAGE(words, readers) __shared__ __align__(128) int tile[words]; __shared__ uint64_t full, empty; \
    if (T == 0) { INIT(&full, 1); INIT(&empty, readers); } __syncthreads()
#define MULTIPLY(d) PTX("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, %4, %4, 0, 1, 1, 0, 0; wgmma.commit_group.sync.aligned;" \
    : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(SHARED(tile) >> 4 | 8ull << 16 | 16ull << 32))
#define AWAIT(d) PTX("wgmma.wait_group.sync.aligned 0;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) :)

KERNEL(bulk_copy_not_awaited) {
    STAGE(64, 1);
    if (T == 0) FETCH(tile, 256, 256, &full);
    __syncthreads();
    if (!bug) WAIT(&full, 0);
    out[T] = tile[T]; // here
}
KERNEL(bulk_copy_too_short) {
    STAGE(64, 1);
    if (T == 0) FETCH(tile, 256, 256 + 16 * bug, &full);
    WAIT(&full, 0); // here
}
KERNEL(stage_released_by_one_lane) {
    STAGE(32, 1);
    for (int round = 0; round < 2; ++round) {
        if (T == 32) {
            WAIT(&empty, round ^ 1);
            FETCH(tile, 128, 128, &full); // here
        } else if (T < 32) {
            WAIT(&full, round);
            out[32 * round + T] = tile[T];
            if (!bug) __syncwarp();
            if (T == 0) ARRIVE(&empty);
        }
    }
}
KERNEL(bulk_store_source_reused) {
    __shared__ __align__(128) int tile[32];
    tile[T] = T;
    PTX("fence.proxy.async;" ::);
    __syncthreads();
    if (T == 0) PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 128; cp.async.bulk.commit_group;" :: "l"(out), "r"(SHARED(tile)));
    if (T == 0 && !bug) PTX("cp.async.bulk.wait_group.read 0;" ::);
    __syncthreads();
    tile[T] = 0; // here
}
KERNEL(sums_read_too_soon) {
    STAGE(512, 1);
    float d[4] = {};
    if (T == 0) FETCH(tile, 2048, 2048, &full);
    WAIT(&full, 0);
    MULTIPLY(d);
    if (!bug) AWAIT(d);
    out[T] = d[0] + d[3]; // here
}
KERNEL(stage_released_under_wgmma) {
    STAGE(512, 1);
    float d[4] = {};
    for (int round = 0; round < 2; ++round) {
        if (T == 128) {
            WAIT(&empty, round ^ 1);
            FETCH(tile, 2048, 2048, &full); // here
        } else if (T < 128) {
            WAIT(&full, round);
            MULTIPLY(d); // here
            PTX("bar.sync 1, 128;" ::);
            if (T == 0 && bug) ARRIVE(&empty);
            AWAIT(d);
            if (T == 0 && !bug) ARRIVE(&empty);
        }
    }
}
PAIRED_KERNEL(peer_exits_too_soon) {
    __shared__ int cell;
    cell = 1;
    PTX("barrier.cluster.arrive; barrier.cluster.wait;" ::);
    out[ID] = *(int*)__cluster_map_shared_rank(&cell, blockIdx.x % 2 ^ 1); // here
    if (!bug) PTX("barrier.cluster.arrive; barrier.cluster.wait;" ::);
}
