// Patterns from real kernels. Each names its blocks, its threads and its verdict on every seed:
// `clean`, the kind of finding, or `warning` and the kind. `x` holds 8192 zeros; `in` holds 0, 1, 2...
// Rebuild with: nvcc -arch=sm_90a -ptx verdicts.cu
#include <cooperative_groups.h>
#include <cuda/atomic>
#include <mma.h>
#include <cuda_awbarrier_primitives.h>
#define CASE(name, blocks, threads, verdict) extern "C" __global__ void name(int* x, int* in)
#define T (int)threadIdx.x
#define B (int)blockIdx.x
#define ID (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define SHARED(p) (uint32_t)__cvta_generic_to_shared(p)
#define PTX(...) asm volatile(__VA_ARGS__ : "memory")
#define VOLATILE(place) (*(volatile int*)&(place))
#define ATOMIC(place) cuda::atomic_ref<int, cuda::thread_scope_device>(place)
#define PAIRED_CASE(name, ...) extern "C" __global__ __cluster_dims__(2, 1, 1) void name(int* x, int* in)
using cuda::memory_order_acquire, cuda::memory_order_relaxed, cuda::memory_order_release;

// A read acquires only from the write that it saw, within its scope.

#define LOCKED(lock, fence, body) { while (atomicCAS(lock, 0, 1)) {} fence; body; fence; atomicExch(lock, 0); }
CASE(lost_update, 8, 1, race) { x[2 + atomicAdd(x, 1)] = 1; x[1] += 1; __threadfence(); }
CASE(update_between_counts, 8, 1, race) {
    x[2 + atomicAdd(x, 1)] = 1;
    __threadfence();
    x[1] += 1;
    __threadfence();
    atomicAdd(x, 1);
}
CASE(right_lock, 200, 64, clean) { if (T % 16 == 0) LOCKED(x, __threadfence(), x[1] += 1) }
CASE(wrong_lock, 8, 1, race) { LOCKED(x + 1 + B, __threadfence(), *x += 1) }
CASE(wrong_lock_in_a_block, 1, 64, race) { if (T % 32 == 0) LOCKED(x + 1 + T, __threadfence(), *x += 1) }
CASE(lock_in_a_block, 1, 64, clean) { LOCKED(x, __threadfence_block(), x[1] += 1) }
CASE(lock_with_narrow_fences, 8, 1, race) { LOCKED(x, __threadfence_block(), x[1] += 1) }
CASE(lock_without_fences, 8, 1, race) { LOCKED(x, PTX("" ::), x[1] += 1) }
CASE(ticket_lock, 8, 1, clean) {
    int ticket = atomicAdd(x, 1);
    while (VOLATILE(x[1]) != ticket) {}
    __threadfence();
    x[2] += 1;
    __threadfence();
    VOLATILE(x[1]) = ticket + 1;
}
CASE(narrow_scope, 8, 1, race) { atomicAdd_block(x, 1); }
CASE(narrow_scope_of_its_own, 8, 64, clean) { atomicAdd_block(x + B, 1); }
#define MESSAGE(send, receive) { if (B == 0) { x[1] = 7; send; } else { receive; x[1 + B] = x[1]; } }
CASE(release_acquire, 4, 1, clean) MESSAGE(ATOMIC(*x).store(1, memory_order_release), while (!ATOMIC(*x).load(memory_order_acquire)) {})
CASE(relaxed_store, 4, 1, race) MESSAGE(ATOMIC(*x).store(1, memory_order_relaxed), while (!ATOMIC(*x).load(memory_order_acquire)) {})
CASE(relaxed_load, 4, 1, race) MESSAGE(ATOMIC(*x).store(1, memory_order_release), while (!ATOMIC(*x).load(memory_order_relaxed)) {})
CASE(relaxed_load_and_fence, 4, 1, clean) MESSAGE(ATOMIC(*x).store(1, memory_order_release), while (!ATOMIC(*x).load(memory_order_relaxed)) {} __threadfence())
CASE(flag_not_awaited, 2, 1, race) MESSAGE(ATOMIC(*x).store(1, memory_order_release), x[9] = ATOMIC(*x).load(memory_order_acquire))
CASE(flag_before_fence, 4, 1, race) MESSAGE(atomicExch(x, 1); __threadfence(), while (!atomicAdd(x, 0)) {} __threadfence())
CASE(other_flag_released, 4, 1, race) MESSAGE(ATOMIC(x[9]).store(1, memory_order_release); VOLATILE(*x) = 1, while (!VOLATILE(*x)) {} __threadfence())
CASE(volatile_flag, 4, 1, clean) MESSAGE(__threadfence(); VOLATILE(*x) = 1, while (!VOLATILE(*x)) {} __threadfence())
CASE(reader_without_fence, 4, 1, warning race) MESSAGE(__threadfence(); VOLATILE(*x) = 1, while (!VOLATILE(*x)) {} PTX("" ::))
CASE(last_block, 300, 16, clean) {
    __shared__ bool is_last;
    VOLATILE(x[2 + ID]) = 1;
    __threadfence();
    __syncthreads();
    if (T == 0) is_last = atomicInc((unsigned*)x, gridDim.x) == gridDim.x - 1;
    __syncthreads();
    if (is_last && T == 0) {
        #pragma unroll 1
        for (int i = 0; i < 4800; ++i) x[1] += VOLATILE(x[2 + i]);
        *x = 0;
    }
}
CASE(last_thread, 3, 64, clean) {
    x[2 + ID] = 1;
    if (ATOMIC(*x).fetch_add(1) == 191) x[1] = x[2] + x[100] + x[2 + (ID ^ 1)];
}
CASE(ticket_reset, 4, 1, clean) { if (atomicInc((unsigned*)x, gridDim.x) == gridDim.x - 1) *x = 0; }
CASE(count_read_too_soon, 4, 1, race) { atomicAdd(x, 1); if (B == 0) x[1] = *x; }
CASE(maximum_read_too_soon, 4, 1, race) { atomicMax(x, B); if (B == 0) x[1] = *x; }
CASE(look_back, 3000, 1, warning deadlock) {
    int sum = 0;
    if (B > 0) while (!(sum = ATOMIC(x[B - 1]).load(memory_order_acquire))) {}
    ATOMIC(x[B]).store(sum + 1, memory_order_release);
}
#define EXCHANGE(arrive) { \
    __shared__ int cell; \
    cell = B; \
    PTX(arrive "; barrier.cluster.wait;" ::); \
    x[B] = *(int*)__cluster_map_shared_rank(&cell, B % 2 ^ 1); \
    PTX("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::); }
PAIRED_CASE(relaxed_cluster_barrier, 2, 1, race) EXCHANGE("barrier.cluster.arrive.relaxed")
PAIRED_CASE(fenced_cluster_barrier, 2, 1, clean) EXCHANGE("fence.acq_rel.cluster; barrier.cluster.arrive.relaxed")
#define HAND_OVER(arrive, wait) { \
    __shared__ uint64_t gate; \
    if (T == 0) __mbarrier_init(&gate, 1); \
    __syncthreads(); \
    if (T == 0) { *x = 7; PTX("mbarrier.arrive" arrive ".shared.b64 _, [%0];" :: "r"(SHARED(&gate))); } \
    PTX("{ .reg .pred p; again: mbarrier.try_wait.parity" wait ".shared.b64 p, [%0], 0; @!p bra again; }" :: "r"(SHARED(&gate))); \
    x[1 + T] = *x; }
CASE(ordering_mbarrier, 1, 64, clean) HAND_OVER(".release.cta", ".acquire.cta")
CASE(relaxed_arrival, 1, 64, race) HAND_OVER(".relaxed.cta", "")
CASE(relaxed_wait, 1, 64, race) HAND_OVER("", ".relaxed.cta")
CASE(grid_wait, 264, 1024, clean) {
    if (T == 0) x[B] = 1;
    cooperative_groups::this_grid().sync();
    if (T == 0) x[1000 + B] = x[gridDim.x - 1 - B];
}
CASE(grid_too_large, 265, 1024, trap) { cooperative_groups::this_grid().sync(); }

// `volatile` orders nothing.

CASE(volatile_broadcast, 1, 128, warning race) {
    __shared__ volatile int total;
    if (T == 0) total = 0;
    __syncthreads();
    if (T == 127) total = 42;
    x[T] = total;
}
CASE(volatile_sum, 1, 128, race) { VOLATILE(*x) += 1; }
CASE(lanes_in_step, 1, 32, warning race) {
    __shared__ volatile int s[64];
    s[T] = in[T], s[32 + T] = 0;
    __syncwarp();
    for (int d = 16; d; d /= 2) s[T] += s[T + d];
    if (T == 0) *x = s[0];
}
CASE(maximum_in_step, 1, 32, warning race) {
    #pragma unroll 1
    for (int d = 16; d; d /= 2) if (VOLATILE(in[T + d]) > VOLATILE(in[T])) VOLATILE(in[T]) = d;
}
CASE(volatile_flag_in_a_block, 1, 64, clean) {
    __shared__ int flag, data;
    if (T == 0) flag = 0;
    __syncthreads();
    if (T == 63) { data = 7; __threadfence_block(); VOLATILE(flag) = 1; }
    while (!VOLATILE(flag)) {}
    PTX("" ::);
    x[T] = data;
}

// Stores of one value, and reads that tolerate a stale one.

CASE(same_value, 1, 64, clean) {
    __shared__ int sums[2];
    int v = in[T];
    for (int d = 16; d; d /= 2) v += __shfl_xor_sync(~0u, v, d);
    sums[T / 32] = v;
    __syncthreads();
    if (T == 0) *x = sums[0] + sums[1];
}
CASE(same_value_without_barrier, 1, 64, race) {
    __shared__ int sums[2];
    sums[T / 32] = in[1];
    PTX("" ::);
    if (T == 0) *x = sums[1];
}
CASE(same_value_read_back, 1, 128, clean) {
    __shared__ int cell;
    cell = in[5];
    PTX("" ::);
    x[T] = cell;
}
CASE(one_value_differs, 1, 128, race) { *x = T == 77; }
CASE(raise_flag, 4, 64, warning race) { if (in[ID] > 0) *x = 1; }
#define INITIALISE(count) { __shared__ uint64_t gate; if (T % 16 == 0) __mbarrier_init(&gate, count); }
CASE(duplicate_init, 1, 64, clean) INITIALISE(64)
CASE(differing_init, 1, 64, race) INITIALISE(1 + T)
CASE(swap_loop, 4, 64, warning race) {
    for (int seen = *x, found; (found = atomicCAS(x, seen, 3 * seen + 1)) != seen;) seen = found;
}
CASE(visit_once, 4, 64, warning race) { if (!x[in[ID] % 7]) x[in[ID] % 7] = 1; }
CASE(first_come, 4, 1, race) { if (!*x) *x = 1 + B; }
CASE(plain_flag, 2, 1, race) { if (B == 0) *x = 1; else if (*x) x[1] = 1; }
CASE(test_before_maximum, 4, 64, warning race) { if (in[ID] > *x) atomicMax(x, in[ID]); }

// Undefined values matter when they are used.

#define CLAMPED(use) { int w; PTX("ld.global.b32 %0, [%1];" : "=r"(w) : "l"(in + min(T, 39))); if (T < 40) in[T] = 2 * w; use; }
CASE(clamped_load, 1, 128, clean) CLAMPED()
CASE(clamped_load_kept, 1, 128, race) CLAMPED(if (T == 70) *x = w)
#define SCAN(slot) { \
    __shared__ int s[32]; \
    if (T < 2) s[T] = 1; \
    __syncthreads(); \
    int v = s[T], below = __shfl_up_sync(~0u, v, 1); \
    s[T] = v + (T ? below : 0); \
    __syncthreads(); \
    if (T == 0) *x = s[slot]; }
CASE(unused_garbage, 1, 32, clean) SCAN(1)
CASE(used_garbage, 1, 32, uninitialised) SCAN(2)
#define GARBAGE(use) { __shared__ int s[32]; int v; if (T < 16) s[T] = T; PTX("ld.shared.b32 %0, [%1];" : "=r"(v) : "r"(SHARED(s + T))); use; }
CASE(garbage_not_selected, 1, 32, clean) GARBAGE(x[T] = T < 16 ? v : 0; if (T < 16 & v > 3) x[32 + T] = 1)
CASE(garbage_decides, 1, 32, uninitialised) GARBAGE(if (v > 3) x[T] = 1)
CASE(garbage_addresses, 1, 32, uninitialised) GARBAGE(x[T] = in[v & 7])
CASE(garbage_votes, 1, 32, uninitialised) GARBAGE(x[T] = __ballot_sync(~0u, v > 3))
CASE(garbage_is_added, 1, 32, uninitialised) GARBAGE(atomicAdd(x, v))
__device__ __noinline__ int twice(int v) { return 2 * v; }
CASE(garbage_through_a_call, 1, 32, uninitialised) GARBAGE(x[T] = twice(v))
CASE(bins_never_cleared, 1, 32, uninitialised) {
    __shared__ int bins[4];
    atomicAdd(bins + T % 4, 1);
    __syncthreads();
    x[T] = bins[T % 4];
}
#define PARTIAL_SUM(keeps) { \
    if (T >= 20) return; \
    int v = in[T]; \
    for (int d = 16; d; d /= 2) { int other = __shfl_down_sync(~0u, v, d); if (keeps) v += other; } \
    if (T == 0) *x = v; }
CASE(absent_values, 1, 32, uninitialised) PARTIAL_SUM(true)
CASE(absent_values_dropped, 1, 32, clean) PARTIAL_SUM(T + d < 20)
CASE(shuffle_across_masks, 1, 32, uninitialised) { x[T] = __shfl_xor_sync(0xffff << (T & 16), in[T], 16); }
CASE(shuffle_outside_the_mask, 1, 32, uninitialised) { if (T < 16) x[T] = __shfl_sync(0xffff, in[T], 20); }
// Only the first 8 rows of A are written.
#define PADDED_PRODUCT(row) { \
    using namespace nvcuda::wmma; \
    __shared__ __align__(32) int a[128]; \
    __shared__ __align__(32) float c[256]; \
    a[T] = a[32 + T] = 0; \
    __syncwarp(); \
    fragment<matrix_a, 16, 16, 16, half, row_major> left; \
    fragment<matrix_b, 16, 16, 16, half, col_major> right; \
    fragment<accumulator, 16, 16, 16, float> sums; \
    fill_fragment(sums, 0); \
    load_matrix_sync(left, (half*)a, 16); \
    load_matrix_sync(right, (half*)in, 16); \
    mma_sync(sums, left, right, sums); \
    store_matrix_sync(c, sums, 16, mem_row_major); \
    __syncwarp(); \
    x[T] = c[16 * row + T % 16]; }
CASE(padding_dropped, 1, 32, clean) PADDED_PRODUCT(7)
CASE(padding_kept, 1, 32, uninitialised) PADDED_PRODUCT(8)

// Barriers that not every thread reaches.

CASE(leave_early, 1, 64, warning barrier-divergence) {
    __shared__ int first;
    if (T >= 40) { x[T] = -1; return; }
    if (T == 0) first = in[3];
    __syncthreads();
    x[T] = in[T] - first;
}

// Kernels that cannot end.

CASE(never_released, 100000, 64, deadlock) {
    int tries = 0;
    while (atomicCAS(x, 0, 1)) tries++;
    if (tries > 3) x[1] = tries;
}
CASE(backs_off_for_ever, 64, 1, deadlock) {
    for (unsigned pause = 8; !VOLATILE(*x); pause = min(2 * pause, 1024u)) __nanosleep(pause);
}
CASE(counts_its_tries_in_memory, 1000, 32, step-limit) { while (!VOLATILE(*x)) atomicAdd(x + 1, 1); }
CASE(never_converges, 40, 64, step-limit) { while (!VOLATILE(*x)) cooperative_groups::this_grid().sync(); }
CASE(gives_up_in_time, 64, 1, clean) {
    #pragma unroll 1
    for (int tries = 0; tries < 3000 && !VOLATILE(*x); ++tries) {}
}
#define CHURN(count) { \
    __shared__ int s[64]; \
    s[T] = 1; \
    _Pragma("unroll 1") for (int i = 0; i != count; i += 2) { \
        _Pragma("unroll 1") for (int j = 0; j < in[3]; ++j) VOLATILE(s[T]) = VOLATILE(s[T]) % (i | 7) + in[j]; \
    } }
CASE(steps_over_its_bound, 1000, 64, step-limit) CHURN(in[9])
CASE(long_and_honest, 1, 32, clean) CHURN(9 * in[8000])
CASE(long_past_the_limit, 1, 32, clean) CHURN(80 * in[8000])

// Equal values, and tests that two threads can pass.

CASE(equal_by_chance, 4, 64, warning race) { x[4096 + B] = 2 * x[ID]; }
CASE(equal_by_chance_in_each_warp, 1, 128, warning race) { x[4096 + T % 32] = x[T] + 1; }
CASE(equal_by_design, 1, 128, clean) { x[4096 + T % 8] = 2 * in[T % 8]; }
CASE(equal_after_a_sum, 1, 32, clean) {
    int sum = in[T];
    for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    *x = sum;
}
CASE(visit_and_count, 4, 64, race) { if (!x[in[ID] % 7]) x[in[ID] % 7] = 1, atomicAdd(x + 9, 1); }
CASE(visit_then_count_all, 4, 64, warning race) {
    if (!x[in[ID] % 7]) x[in[ID] % 7] = 1;
    atomicAdd(x + 9, 1);
}

// A block that spins may fall behind.

#define GATE(test) { \
    for (int goal = gridDim.x; goal <= 2 * gridDim.x; goal += gridDim.x) { \
        __threadfence(); \
        atomicAdd(x, 1); \
        while (test) {} \
        __threadfence(); \
    } \
}
CASE(gate_used_twice, 4, 1, deadlock) GATE(atomicAdd(x, 0) != goal)
CASE(volatile_gate_used_twice, 2, 1, deadlock) GATE(VOLATILE(*x) != goal)
CASE(gate_that_allows_for_it, 4, 1, clean) GATE(atomicAdd(x, 0) < goal)

// Values that nothing has set.

#pragma nv_diag_suppress used_before_set
struct alignas(16) Padded { char tag; int value; double more; };
CASE(unset_sum, 1, 32, uninitialised) {
    float sum;
    for (int i = 0; i < in[9]; i++) sum += in[i];
    x[T] = sum;
}
CASE(unset_array, 1, 32, uninitialised) {
    int counts[16];
    for (int i = 0; i < in[9]; i++) counts[in[i] & 15] += 1;
    x[T] = counts[T & 15];
}
CASE(unset_heap, 1, 32, uninitialised) {
    int* block = (int*)malloc(64);
    block[in[1]] = 1;
    x[T] = block[T & 15];
    free(block);
}
CASE(unset_and_unused, 1, 32, clean) {
    int some[16];
    for (int i = 0; i < in[9]; i++) some[i] = in[i];
    int sum = some[T & 15] + 1;
    x[T] = (T & 15) < in[9] ? sum : 0;
}
CASE(unset_padding, 1, 32, clean) {
    Padded items[8];
    for (int i = 0; i < in[8]; i++) items[i].tag = i, items[i].value = i, items[i].more = i;
    ((Padded*)x)[T] = items[T & 7];
}

// Order that needs more than a barrier.

#define SEND_TILE(before, after) { \
    __shared__ __align__(128) int tile[64]; \
    before; \
    tile[T] = in[T]; \
    after; \
    __syncthreads(); \
    if (T == 0) PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" :: "l"(x), "r"(SHARED(tile))); \
}
#define PROXY_FENCE PTX("fence.proxy.async.shared::cta;" ::)
CASE(copy_without_proxy_fence, 1, 64, race) SEND_TILE(, )
CASE(proxy_fence_too_soon, 1, 64, race) SEND_TILE(PROXY_FENCE, )
CASE(copy_with_proxy_fence, 1, 64, clean) SEND_TILE(, PROXY_FENCE)

#define READ_BACK(barrier) { \
    __shared__ __align__(32) int tile[256]; \
    nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, int> sums; \
    nvcuda::wmma::fill_fragment(sums, T); \
    nvcuda::wmma::store_matrix_sync(tile, sums, 16, nvcuda::wmma::mem_row_major); \
    barrier; \
    x[T] = tile[T]; \
}
CASE(fragment_read_back, 1, 32, warning race) READ_BACK()
CASE(fragment_read_after_a_barrier, 1, 32, clean) READ_BACK(__syncwarp())
