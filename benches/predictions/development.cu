// Kernels whose times were looked at while the model was made.
#include <cuda_fp16.h>
#include <mma.h>

#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
#define THREADS (gridDim.x * blockDim.x)

KERNEL saxpy(int n, float a, const float *x, float *y) {
    int i = INDEX;
    if (i < n) y[i] += a * x[i];
}

KERNEL copy4(const float4 *x, float4 *y) { y[INDEX] = x[INDEX]; }

KERNEL fill(float *y) { y[INDEX] = 1; }

KERNEL bytes(const unsigned char *x, unsigned char *y) { y[INDEX] = 255 - x[INDEX]; }

KERNEL scale_looped(int n, const float *x, float *y) {
    for (int i = INDEX; i < n; i += THREADS) y[i] = 2 * x[i];
}

KERNEL read_strided(const float *x, float *y, unsigned stride, unsigned mask) {
    y[INDEX] = x[INDEX * stride & mask];
}

KERNEL write_strided(float *y, unsigned stride) { y[INDEX * stride] = 1; }

KERNEL gather(const int *at, const float *x, float *y, int mask) { y[INDEX] = x[at[INDEX] & mask]; }

KERNEL scatter(const int *at, float *y) { y[at[INDEX]] = 1; }

KERNEL transpose_plain(const float *x, float *y, int n) {
    int column = INDEX, row = blockIdx.y * blockDim.y + threadIdx.y;
    y[column * n + row] = x[row * n + column];
}

KERNEL transpose_conflicted(const float *x, float *y, int n) {
    __shared__ float tile[32][32];
    int left = blockIdx.x * 32, top = blockIdx.y * 32;
    tile[threadIdx.y][threadIdx.x] = x[(top + threadIdx.y) * n + left + threadIdx.x];
    __syncthreads();
    y[(left + threadIdx.y) * n + top + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

KERNEL laplace(const float *x, float *y, int n) {
    int column = INDEX, row = blockIdx.y * blockDim.y + threadIdx.y, i = row * n + column;
    if (row > 0 && column > 0 && row < n - 1 && column < n - 1)
        y[i] = x[i - 1] + x[i + 1] + x[i - n] + x[i + n] - 4 * x[i];
}

KERNEL blur(const float *x, float *y, int n, int radius) {
    int column = INDEX, row = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int r = max(row - radius, 0); r <= min(row + radius, n - 1); r++)
        for (int c = max(column - radius, 0); c <= min(column + radius, n - 1); c++) sum += x[r * n + c];
    y[row * n + column] = sum;
}

KERNEL tiled16(const float *a, const float *b, float *c, int n) {
    __shared__ float left[16][16], right[16][16];
    int x = threadIdx.x, y = threadIdx.y, column = INDEX, row = blockIdx.y * 16 + y;
    float sum = 0;
    for (int p = 0; p < n; p += 16) {
        left[y][x] = a[row * n + p + x];
        right[y][x] = b[(p + y) * n + column];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

KERNEL row_each(const float *a, const float *x, float *y, int n) {
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[INDEX * n + k] * x[k];
    y[INDEX] = sum;
}

KERNEL column_each(const float *a, float *y, int rows) {
    float sum = 0;
    for (int k = 0; k < rows; k++) sum += a[k * THREADS + INDEX];
    y[INDEX] = sum;
}

KERNEL tree_sum(const float *x, float *y) {
    __shared__ float part[1024];
    part[threadIdx.x] = x[INDEX];
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) part[threadIdx.x] += part[threadIdx.x + half];
    }
    if (threadIdx.x == 0) y[blockIdx.x] = part[0];
}

KERNEL modulo_sum(const float *x, float *y) {
    __shared__ float part[1024];
    part[threadIdx.x] = x[INDEX];
    for (unsigned step = 1; step < blockDim.x; step *= 2) {
        __syncthreads();
        if (threadIdx.x % (2 * step) == 0) part[threadIdx.x] += part[threadIdx.x + step];
    }
    if (threadIdx.x == 0) y[blockIdx.x] = part[0];
}

KERNEL shuffle_sum(int n, const float *x, float *total) {
    float sum = 0;
    for (int i = INDEX; i < n; i += THREADS) sum += x[i];
    for (int by = 16; by > 0; by /= 2) sum += __shfl_down_sync(~0u, sum, by);
    if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

KERNEL atomic_sum(const float *x, float *total) { atomicAdd(total, x[INDEX]); }

KERNEL atomic_count(const int *x, int *total) { atomicAdd(total, x[INDEX]); }

KERNEL bins_global(const int *x, int *bins, int mask) { atomicAdd(bins + (x[INDEX] & mask), 1); }

KERNEL bins_shared(int n, const int *x, int *bins, int mask) {
    __shared__ int own[256];
    own[threadIdx.x] = 0;
    __syncthreads();
    for (int i = INDEX; i < n; i += THREADS) atomicAdd(own + (x[i] & mask), 1);
    __syncthreads();
    atomicAdd(bins + threadIdx.x, own[threadIdx.x]);
}

KERNEL mandelbrot(int *counts, int n, int most) {
    int column = INDEX, row = blockIdx.y * blockDim.y + threadIdx.y, count = 0;
    float re = 3.0f * column / n - 2, im = 3.0f * row / n - 1.5f, x = 0, y = 0;
    for (; count < most && x * x + y * y < 4; count++) {
        float next = x * x - y * y + re;
        y = 2 * x * y + im, x = next;
    }
    counts[row * n + column] = count;
}

KERNEL four_ways(float *x, int steps) {
    float value = x[INDEX];
    switch (threadIdx.x % 4) {
    case 0: for (int k = 0; k < steps; k++) value = value * 0.5f + 1; break;
    case 1: for (int k = 0; k < steps; k++) value = __sinf(value); break;
    case 2: for (int k = 0; k < steps; k++) value = sqrtf(value + 2); break;
    default: for (int k = 0; k < steps; k++) value = 1 / (value + 1);
    }
    x[INDEX] = value;
}

template <typename T> __device__ void iterate(T *x, int steps) {
    T value = x[INDEX];
    for (int k = 0; k < steps; k++) value = value * T(0.999) + T(0.5);
    x[INDEX] = value;
}
KERNEL iterate32(float *x, int steps) { iterate(x, steps); }
KERNEL iterate64(double *x, int steps) { iterate(x, steps); }

KERNEL divide64(const double *x, double *y, int steps) {
    double value = x[INDEX];
    for (int k = 0; k < steps; k++) value = sqrt(value + 1) / (value + 2);
    y[INDEX] = value;
}

KERNEL maths(const float *x, float *y, int steps) {
    float value = x[INDEX];
    for (int k = 0; k < steps; k++) value = expf(-value) + logf(value + 2) * tanhf(value);
    y[INDEX] = value;
}

KERNEL hash(unsigned *y, int steps, unsigned divisor) {
    unsigned value = INDEX;
    for (int k = 0; k < steps; k++) {
        value ^= value << 13, value ^= value >> 17, value ^= value << 5;
        if (divisor) value += value % divisor;
    }
    y[INDEX] = value;
}

KERNEL bodies(const float4 *at, float *pull, int n) {
    float4 own = at[INDEX];
    float sum = 0;
    for (int j = 0; j < n; j++) {
        float x = at[j].x - own.x, y = at[j].y - own.y, z = at[j].z - own.z;
        float inverse = rsqrtf(x * x + y * y + z * z + 0.01f);
        sum += at[j].w * x * inverse * inverse * inverse;
    }
    pull[INDEX] = sum;
}

KERNEL running_sum(const float *x, float *y, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) y[i] = sum += x[i];
}

KERNEL follow(const unsigned *next, unsigned *y, int steps, unsigned mask) {
    unsigned at = INDEX;
    for (int k = 0; k < steps; k++) at = next[(at + k) & mask];
    y[INDEX] = at;
}

KERNEL three_passes(const float *x, float *y, int n) {
    x += size_t(INDEX / 32) * n, y += size_t(INDEX / 32) * n;
    float most = -1e30f, sum = 0;
    for (int i = threadIdx.x % 32; i < n; i += 32) most = fmaxf(most, x[i]);
    for (int by = 16; by > 0; by /= 2) most = fmaxf(most, __shfl_xor_sync(~0u, most, by));
    for (int i = threadIdx.x % 32; i < n; i += 32) sum += __expf(x[i] - most);
    for (int by = 16; by > 0; by /= 2) sum += __shfl_xor_sync(~0u, sum, by);
    for (int i = threadIdx.x % 32; i < n; i += 32) y[i] = __expf(x[i] - most) / sum;
}

KERNEL local_table(const int *x, int *y, int steps) {
    int table[32] = {};
    for (int k = 0, at = x[INDEX]; k < steps; k++, at = at * 5 + 1) table[at >> 3 & 31] += k;
    y[INDEX] = table[x[INDEX] & 31];
}

KERNEL fragments(const half *a, const half *b, float *c, int n) {
    using namespace nvcuda::wmma;
    int column = INDEX / 32 * 16, row = (blockIdx.y * blockDim.y + threadIdx.y) * 16;
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, col_major> right;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0);
    for (int k = 0; k < n; k += 16) {
        load_matrix_sync(left, a + row * n + k, n);
        load_matrix_sync(right, b + column * n + k, n);
        mma_sync(sum, left, right, sum);
    }
    store_matrix_sync(c + row * n + column, sum, n, mem_row_major);
}

KERNEL triad64(const double *b, const double *c, double *a) { a[INDEX] = b[INDEX] + 3 * c[INDEX]; }

KERNEL adam(float *w, const float *g, float *m, float *v, int n) {
    for (int i = INDEX; i < n; i += THREADS) {
        m[i] = 0.9f * m[i] + 0.1f * g[i];
        v[i] = 0.999f * v[i] + 0.001f * g[i] * g[i];
        w[i] -= 1e-3f * m[i] / (sqrtf(v[i]) + 1e-8f);
    }
}

KERNEL grey(const unsigned char *rgb, unsigned char *y) {
    rgb += 3 * INDEX;
    y[INDEX] = 0.299f * rgb[0] + 0.587f * rgb[1] + 0.114f * rgb[2];
}

KERNEL particles(float *p) {
    p += 7 * INDEX;
    for (int axis = 0; axis < 3; axis++) p[axis] += 0.01f * p[3 + axis];
}

KERNEL own_runs(const float *x, float *y) {
#pragma unroll 4
    for (int i = 64 * INDEX; i < 64 * INDEX + 64; i++) y[i] = x[i] + 1;
}

KERNEL bit_reverse(const float2 *x, float2 *y, int bits) { y[INDEX] = x[__brev(INDEX) >> (32 - bits)]; }

KERNEL embed(const int *ids, const float *table, float *y, int rows, int width) {
    const float *row = table + size_t(ids[blockIdx.x] % rows) * width;
    for (int i = threadIdx.x; i < width; i += blockDim.x) y[blockIdx.x * width + i] = row[i];
}

KERNEL sparse_rows(const int *columns, const float *values, const float *x, float *y, int each, int mask) {
    float sum = 0;
    for (int k = 0; k < each; k++) sum += values[k * THREADS + INDEX] * x[columns[k * THREADS + INDEX] & mask];
    y[INDEX] = sum;
}

KERNEL search(const int *sorted, const int *keys, int *found, int n) {
    int low = 0, high = n, key = keys[INDEX];
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < key) low = middle + 1; else high = middle;
    }
    found[INDEX] = low;
}

KERNEL heat3d(const double *x, double *y, int n) {
    int i = INDEX, j = blockIdx.y * blockDim.y + threadIdx.y, k = blockIdx.z, at = (k * n + j) * n + i;
    if (min(i, min(j, k)) > 0 && max(i, max(j, k)) < n - 1)
        y[at] = 0.4 * x[at] + 0.1 * (x[at - 1] + x[at + 1] + x[at - n] + x[at + n] + x[at - n * n] + x[at + n * n]);
}

KERNEL filter5(const float *x, const float *__restrict__ taps, float *y, int n) {
    __shared__ float tile[20][36];
    for (int i = threadIdx.y * 32 + threadIdx.x; i < 720; i += 512)
        tile[i / 36][i % 36] = x[min(blockIdx.y * 16 + i / 36, n - 1) * n + min(blockIdx.x * 32 + i % 36, n - 1)];
    __syncthreads();
    float sum = 0;
    for (int i = 0; i < 25; i++) sum += taps[i] * tile[threadIdx.y + i / 5][threadIdx.x + i % 5];
    y[(blockIdx.y * 16 + threadIdx.y) * n + INDEX] = sum;
}

KERNEL product64(const double *a, const double *b, double *c, int n) {
    __shared__ double left[32][32], right[32][32];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 32 + y;
    double sum = 0;
    for (int p = 0; p < n; p += 32) {
        left[y][x] = a[row * n + p + x], right[y][x] = b[(p + y) * n + INDEX];
        __syncthreads();
        for (int k = 0; k < 32; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + INDEX] = sum;
}

KERNEL bitonic(const float *x, float *y) {
    __shared__ float keys[512];
    unsigned own = threadIdx.x;
    keys[own] = x[INDEX];
    for (unsigned size = 2; size <= blockDim.x; size *= 2)
        for (unsigned by = size / 2; by > 0; by /= 2) {
            __syncthreads();
            unsigned other = own ^ by;
            if (other > own && (keys[own] > keys[other]) == !(own & size)) {
                float kept = keys[own];
                keys[own] = keys[other], keys[other] = kept;
            }
        }
    __syncthreads();
    y[INDEX] = keys[own];
}

KERNEL warp_rows(const __half2 *a, const float2 *x, float *y, int pairs) {
    float sum = 0;
    for (int k = threadIdx.x % 32; k < pairs; k += 32) {
        float2 pair = __half22float2(a[size_t(INDEX / 32) * pairs + k]);
        sum += pair.x * x[k].x + pair.y * x[k].y;
    }
    for (int by = 16; by > 0; by /= 2) sum += __shfl_xor_sync(~0u, sum, by);
    if (threadIdx.x % 32 == 0) y[INDEX / 32] = sum;
}

KERNEL nearest(const float *points, const float *centres, int *best, int count) {
    float own[4], least = 1e30f;
    for (int d = 0; d < 4; d++) own[d] = points[4 * INDEX + d];
    int which = 0;
    for (int c = 0; c < count; c++) {
        float distance = 0;
        for (int d = 0; d < 4; d++) distance += (own[d] - centres[4 * c + d]) * (own[d] - centres[4 * c + d]);
        if (distance < least) least = distance, which = c;
    }
    best[INDEX] = which;
}

KERNEL compact(const float *x, float *kept, unsigned *count, float least) {
    if (x[INDEX] > least) kept[atomicAdd(count, 1) % THREADS] = x[INDEX];
}

KERNEL deposit(const float *x, double *cells, int count) { atomicAdd(cells + int(x[INDEX] * count) % count, 0.5); }

KERNEL collatz(int *steps) {
    int count = 0;
    for (unsigned long long value = INDEX + 1; value != 1; count++) value = value % 2 ? 3 * value + 1 : value / 2;
    steps[INDEX] = count;
}

KERNEL primes(int *is_prime) {
    unsigned value = 2 * INDEX + 3, divisor = 3;
    while (divisor * divisor <= value && value % divisor) divisor += 2;
    is_prime[INDEX] = divisor * divisor > value;
}

KERNEL triangle(const float *a, const float *x, float *y) {
    float sum = 0;
    for (unsigned k = 0; k <= INDEX; k++) sum += a[size_t(k) * THREADS + INDEX] * x[k];
    y[INDEX] = sum;
}

KERNEL options64(const double *spot, double *price) {
    double s = 50 + 100 * spot[INDEX], d = (log(s / 100) + 0.07) / 0.2;
    price[INDEX] = s / (1 + exp(-1.702 * d)) - 95.1 / (1 + exp(-1.702 * (d - 0.2)));
}

KERNEL integrate64(double *sums, int n) {
    double sum = 0, step = 1.0 / n;
    for (int i = INDEX; i < n; i += THREADS) sum += 4 / (1 + (i + 0.5) * step * (i + 0.5) * step);
    sums[INDEX] = sum * step;
}

KERNEL darts(unsigned *hits, int throws) {
    unsigned state = INDEX * 2654435761u, count = 0;
    for (int k = 0; k < throws; k++) {
        float x = (state = state * 1664525 + 1013904223) * 0x1p-32f, y = (state = state * 1664525 + 1013904223) * 0x1p-32f;
        count += x * x + y * y < 1;
    }
    atomicAdd(hits, count);
}

KERNEL checksum(const unsigned char *text, unsigned *sum, int n) {
    unsigned hash = 2166136261u;
    for (int i = 0; i < n; i++) hash = (hash ^ text[i]) * 16777619;
    *sum = hash;
}

KERNEL tridiagonal(const float *b, float *c, float *d, int n) {
    for (int i = THREADS + INDEX; i < n * THREADS; i += THREADS) {
        float pivot = 1 / (b[i] + 4 - c[i - THREADS]);
        c[i] = pivot, d[i] = (b[i] - d[i - THREADS]) * pivot;
    }
}
