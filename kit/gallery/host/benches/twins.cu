// The gallery's algorithms as one would write them in CUDA C, with no bounds checks beyond the edges.
// Those that move 16 bytes at a time assume aligned arrays, and widths that are multiples of 8.

#include <cuda_bf16.h>

constexpr unsigned THREADS = 256, WARPS = THREADS / 32, ALL = 0xffffffff;

template <typename Combine> __device__ float block_reduce(float value, Combine combine) {
    __shared__ float warp_results[WARPS], block_result;
    for (int by = 1; by < 32; by *= 2) value = combine(value, __shfl_xor_sync(ALL, value, by));
    if (threadIdx.x % 32 == 0) warp_results[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x < WARPS) {
        value = warp_results[threadIdx.x];
        for (int by = 1; by < WARPS; by *= 2)
            value = combine(value, __shfl_xor_sync((1 << WARPS) - 1, value, by));
        if (threadIdx.x == 0) block_result = value;
    }
    __syncthreads();
    return block_result;
}

__device__ float block_sum(float value) {
    return block_reduce(value, [](float a, float b) { return a + b; });
}

extern "C" __global__ __launch_bounds__(THREADS) void reduce(const float *__restrict__ x, unsigned n, float *total) {
    unsigned first = blockIdx.x * 8 * THREADS + threadIdx.x;
    float sum = 0;
#pragma unroll
    for (unsigned step = 0; step < 8; step++) {
        unsigned i = first + step * THREADS;
        sum += i < n ? x[i] : 0.0f;
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) atomicAdd(total, sum);
}

extern "C" __global__ __launch_bounds__(THREADS) void scan_blocks(unsigned *__restrict__ x, unsigned n, unsigned *__restrict__ totals) {
    __shared__ unsigned warp_totals[WARPS];
    unsigned i = blockIdx.x * THREADS + threadIdx.x, lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    unsigned sum = i < n ? x[i] : 0;
    for (unsigned by = 1; by < 32; by *= 2) {
        unsigned before = __shfl_up_sync(ALL, sum, by);
        if (lane >= by) sum += before;
    }
    if (lane == 31) warp_totals[warp] = sum;
    __syncthreads();
    for (unsigned earlier = 0; earlier < WARPS; earlier++) sum += earlier < warp ? warp_totals[earlier] : 0;
    if (i < n) x[i] = sum;
    if (threadIdx.x == THREADS - 1) totals[blockIdx.x] = sum;
}

extern "C" __global__ void add_earlier_blocks(unsigned *__restrict__ x, unsigned n, const unsigned *__restrict__ totals) {
    unsigned i = blockIdx.x * THREADS + threadIdx.x;
    if (i < n && blockIdx.x > 0) x[i] += totals[blockIdx.x - 1];
}

extern "C" __global__ __launch_bounds__(THREADS) void histogram(const unsigned char *__restrict__ bytes, unsigned n, unsigned *counts) {
    __shared__ unsigned bins[256];
    unsigned first = blockIdx.x * 64 * THREADS + threadIdx.x;
    bins[threadIdx.x] = 0;
    __syncthreads();
    for (unsigned step = 0; step < 64; step++) {
        unsigned i = first + step * THREADS;
        if (i < n) atomicAdd(&bins[bytes[i]], 1);
    }
    __syncthreads();
    atomicAdd(&counts[threadIdx.x], bins[threadIdx.x]);
}

extern "C" __global__ void transpose(const float *__restrict__ from, float *__restrict__ to, unsigned rows, unsigned columns) {
    __shared__ float tile[32][33];
    unsigned left = blockIdx.x * 32, top = blockIdx.y * 32, x = threadIdx.x;
    float values[4];
    for (unsigned step = 0; step < 4; step++) {
        unsigned i = (top + threadIdx.y + step * 8) * columns + left + x;
        values[step] = i < rows * columns ? from[i] : 0.0f;
    }
    for (unsigned step = 0; step < 4; step++) tile[threadIdx.y + step * 8][x] = values[step];
    __syncthreads();
    for (unsigned step = 0; step < 4; step++) {
        unsigned y = threadIdx.y + step * 8;
        if (left + y < columns && top + x < rows) to[(left + y) * rows + top + x] = tile[x][y];
    }
}

extern "C" __global__ __launch_bounds__(THREADS) void softmax(const float *__restrict__ from, float *__restrict__ to, unsigned columns) {
    size_t start = size_t(blockIdx.x) * columns;
    float values[8], largest = -INFINITY, sum = 0;
    for (unsigned step = 0; step < 8; step++) {
        unsigned column = threadIdx.x + step * THREADS;
        values[step] = column < columns ? from[start + column] : -INFINITY;
    }
    for (float value : values) largest = fmaxf(largest, value);
    largest = block_reduce(largest, [](float a, float b) { return fmaxf(a, b); });
    for (float &value : values) sum += value = expf(value - largest);
    float scale = 1.0f / block_sum(sum);
    for (unsigned step = 0; step < 8; step++) {
        unsigned column = threadIdx.x + step * THREADS;
        if (column < columns) to[start + column] = values[step] * scale;
    }
}

__constant__ float FILTER[15];

extern "C" __global__ void convolve(const float *__restrict__ from, float *__restrict__ to, unsigned n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float sum = 0;
    for (int tap = 0; tap < 15; tap++) sum += from[i + tap] * FILTER[tap];
    to[i] = sum;
}

using bf16 = __nv_bfloat16;

struct alignas(16) Pack { __nv_bfloat162 pairs[4]; };

__device__ void load(const bf16 *from, float (&values)[8]) {
    uint4 bits = *reinterpret_cast<const uint4 *>(from);
    Pack pack = reinterpret_cast<Pack &>(bits);
    for (int i = 0; i < 4; i++) values[2 * i] = __low2float(pack.pairs[i]), values[2 * i + 1] = __high2float(pack.pairs[i]);
}

__device__ void store(bf16 *to, const float (&values)[8]) {
    Pack pack;
    for (int i = 0; i < 4; i++) pack.pairs[i] = __floats2bfloat162_rn(values[2 * i], values[2 * i + 1]);
    *reinterpret_cast<uint4 *>(to) = reinterpret_cast<uint4 &>(pack);
}

extern "C" __global__ void gelu(const bf16 *__restrict__ x, bf16 *__restrict__ y, unsigned n) {
    for (unsigned at = (blockIdx.x * blockDim.x + threadIdx.x) * 8; at < n; at += gridDim.x * blockDim.x * 8) {
        float values[8];
        load(x + at, values);
        for (float &v : values) v = __fdividef(v, 1.0f + __expf(v * (-1.5957692f - 1.5957692f * 0.044715f * (v * v))));
        store(y + at, values);
    }
}

extern "C" __global__ __launch_bounds__(THREADS) void online_softmax(const bf16 *__restrict__ x, bf16 *__restrict__ y, unsigned width) {
    x += size_t(blockIdx.x) * width, y += size_t(blockIdx.x) * width;
    float values[8], largest = -3.4028235e38f, sum = 0;
    for (unsigned at = threadIdx.x * 8; at < width; at += THREADS * 8) {
        load(x + at, values);
        float next = largest;
        for (float value : values) next = fmaxf(next, value);
        sum *= __expf(largest - next);
        for (float value : values) sum += __expf(value - next);
        largest = next;
    }
    float of_row = block_reduce(largest, [](float a, float b) { return fmaxf(a, b); });
    float scale = __fdividef(1.0f, block_sum(sum * __expf(largest - of_row)));
    for (unsigned at = threadIdx.x * 8; at < width; at += THREADS * 8) {
        load(x + at, values);
        for (float &value : values) value = __expf(value - of_row) * scale;
        store(y + at, values);
    }
}

extern "C" __global__ __launch_bounds__(THREADS) void rms_norm(const bf16 *__restrict__ x, const bf16 *__restrict__ weight, float epsilon,
                                                               bf16 *__restrict__ y, float *__restrict__ scales, unsigned width) {
    x += size_t(blockIdx.x) * width, y += size_t(blockIdx.x) * width;
    float values[8], weights[8], squares = 0;
    for (unsigned at = threadIdx.x * 8; at < width; at += THREADS * 8) {
        load(x + at, values);
        for (float value : values) squares += value * value;
    }
    float scale = rsqrtf(block_sum(squares) / width + epsilon);
    for (unsigned at = threadIdx.x * 8; at < width; at += THREADS * 8) {
        load(x + at, values), load(weight + at, weights);
        for (int i = 0; i < 8; i++) values[i] = values[i] * scale * weights[i];
        store(y + at, values);
    }
    if (threadIdx.x == 0) scales[blockIdx.x] = scale;
}

extern "C" __global__ __launch_bounds__(THREADS) void rms_norm_backward(const bf16 *__restrict__ x, const bf16 *__restrict__ weight, const float *__restrict__ scales,
                                                                        const bf16 *__restrict__ dy, bf16 *__restrict__ dx, unsigned width) {
    size_t start = size_t(blockIdx.x) * width;
    float values[8], weights[8], gradients[8], scale = scales[blockIdx.x], dot = 0;
    for (unsigned at = threadIdx.x * 8; at < width; at += THREADS * 8) {
        load(x + start + at, values), load(weight + at, weights), load(dy + start + at, gradients);
        for (int i = 0; i < 8; i++) dot += gradients[i] * weights[i] * values[i];
    }
    float pull = block_sum(dot) * scale * scale / width;
    for (unsigned at = threadIdx.x * 8; at < width; at += THREADS * 8) {
        load(x + start + at, values), load(weight + at, weights), load(dy + start + at, gradients);
        for (int i = 0; i < 8; i++) values[i] = (gradients[i] * weights[i] - values[i] * pull) * scale;
        store(dx + start + at, values);
    }
}

extern "C" __global__ void rms_norm_weight_backward(const bf16 *__restrict__ x, const float *__restrict__ scales, const bf16 *__restrict__ dy,
                                                    float *dweight, unsigned rows, unsigned width) {
    unsigned at = (blockIdx.x * blockDim.x + threadIdx.x) * 8;
    if (at >= width) return;
    float values[8], gradients[8], sums[8] = {};
    for (unsigned row = blockIdx.y; row < rows; row += gridDim.y) {
        load(x + size_t(row) * width + at, values), load(dy + size_t(row) * width + at, gradients);
        for (int i = 0; i < 8; i++) sums[i] += values[i] * scales[row] * gradients[i];
    }
    for (int i = 0; i < 8; i++) atomicAdd(&dweight[at + i], sums[i]);
}

extern "C" __global__ void rotary(const bf16 *__restrict__ x, const int *__restrict__ positions, const float *__restrict__ frequencies,
                                  unsigned heads, bf16 *__restrict__ y, unsigned half) {
    float position = positions[blockIdx.x];
    for (unsigned at = threadIdx.x * 8; at < half; at += 64) {
        float sin[8], cos[8], a[8], b[8], first[8], second[8];
#pragma unroll
        for (int i = 0; i < 8; i++) sincosf(position * frequencies[at + i], &sin[i], &cos[i]);
        for (unsigned head = threadIdx.y; head < heads; head += 8) {
            size_t start = (size_t(blockIdx.x) * heads + head) * 2 * half + at;
            load(x + start, a), load(x + start + half, b);
            for (int i = 0; i < 8; i++) first[i] = a[i] * cos[i] - b[i] * sin[i], second[i] = a[i] * sin[i] + b[i] * cos[i];
            store(y + start, first), store(y + start + half, second);
        }
    }
}

#define LDMATRIX(TRANS, words, from)                                                     \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" TRANS ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "r"(unsigned(__cvta_generic_to_shared(from))))

extern "C" __global__ __launch_bounds__(THREADS, 2) void matmul_bf16(const bf16 *__restrict__ a, const bf16 *__restrict__ b, float *__restrict__ c,
                                                                     unsigned m, unsigned n, unsigned k) {
    __shared__ alignas(16) bf16 a_tile[128][32 + 8], b_tile[32][128 + 8];
    unsigned top = blockIdx.y * 128, left = blockIdx.x * 128, t = threadIdx.x, lane = t % 32, row = t / 128 * 64, column = t / 32 % 4 * 32;
    uint4 next_a[2], next_b[2];
    auto pack_of = [](const bf16 *matrix, unsigned rows, unsigned columns, unsigned y, unsigned x) {
        return y < rows && x < columns ? *reinterpret_cast<const uint4 *>(matrix + size_t(y) * columns + x) : uint4{};
    };
    auto fetch = [&](unsigned start) {
        for (int i = 0; i < 2; i++) next_a[i] = pack_of(a, m, k, top + i * 64 + t / 4, start + t % 4 * 8);
        for (int i = 0; i < 2; i++) next_b[i] = pack_of(b, k, n, start + i * 16 + t / 16, left + t % 16 * 8);
    };
    float sums[4][4][4] = {};
    fetch(0);
    for (unsigned start = 0; start < k; start += 32) {
        for (int i = 0; i < 2; i++) {
            reinterpret_cast<uint4 &>(a_tile[i * 64 + t / 4][t % 4 * 8]) = next_a[i];
            reinterpret_cast<uint4 &>(b_tile[i * 16 + t / 16][t % 16 * 8]) = next_b[i];
        }
        __syncthreads();
        fetch(start + 32);
#pragma unroll
        for (int depth = 0; depth < 32; depth += 16) {
            unsigned of_a[4][4], of_b[2][4];
            for (int i = 0; i < 4; i++) LDMATRIX("", of_a[i], &a_tile[row + i * 16 + lane % 16][depth + lane / 16 * 8]);
            for (int j = 0; j < 2; j++) LDMATRIX(".trans", of_b[j], &b_tile[depth + lane % 16][column + j * 16 + lane / 16 * 8]);
#pragma unroll
            for (int i = 0; i < 4; i++)
#pragma unroll
                for (int j = 0; j < 4; j++)
                    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                        : "+f"(sums[i][j][0]), "+f"(sums[i][j][1]), "+f"(sums[i][j][2]), "+f"(sums[i][j][3])
                        : "r"(of_a[i][0]), "r"(of_a[i][1]), "r"(of_a[i][2]), "r"(of_a[i][3]), "r"(of_b[j / 2][j % 2 * 2]), "r"(of_b[j / 2][j % 2 * 2 + 1]));
        }
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < 4; i++)
#pragma unroll
        for (int j = 0; j < 4; j++)
            for (int half = 0; half < 2; half++) {
                unsigned y = top + row + i * 16 + half * 8 + lane / 4, x = left + column + j * 8 + lane % 4 * 2;
                if (y < m && x < n) reinterpret_cast<float2 &>(c[size_t(y) * n + x]) = {sums[i][j][2 * half], sums[i][j][2 * half + 1]};
            }
}
