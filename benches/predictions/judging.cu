// Kernels that judge the model. Their times were first seen after it was finished.
#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
#define THREADS (gridDim.x * blockDim.x)

KERNEL bias_relu(const float *x, const float *bias, float *y, unsigned width) {
    y[INDEX] = fmaxf(x[INDEX] + bias[INDEX % width], 0);
}

KERNEL narrow(const float2 *x, __half2 *y, int n) {
    for (int i = INDEX; i < n; i += THREADS) y[i] = __float22half2_rn(x[i]);
}

KERNEL reverse(float *x, int n) {
    float kept = x[INDEX];
    x[INDEX] = x[n - 1 - INDEX], x[n - 1 - INDEX] = kept;
}

KERNEL planes(const float *pixels, float *y) {
    for (int channel = 0; channel < 3; channel++) y[channel * THREADS + INDEX] = pixels[3 * INDEX + channel];
}

KERNEL pool(const float *x, float *y, int n) {
    int row = blockIdx.y * blockDim.y + threadIdx.y, at = 2 * row * n + 2 * INDEX;
    y[row * n / 2 + INDEX] = fmaxf(fmaxf(x[at], x[at + 1]), fmaxf(x[at + n], x[at + n + 1]));
}

KERNEL down_columns(const float *a, const float *b, float *c, int n) {
    int at = INDEX * n + blockIdx.y * blockDim.y + threadIdx.y;
    c[at] = a[at] + b[at];
}

KERNEL row_most(const float *x, int *where, int width) {
    int best = 0;
    x += size_t(INDEX) * width;
    float most = x[0];
    for (int k = 1; k < width; k++)
        if (x[k] > most) most = x[k], best = k;
    where[INDEX] = best;
}

KERNEL two_hops(const int *next, const float *x, float *y) { y[INDEX] = x[next[next[INDEX]]]; }

KERNEL bilinear(const float *image, const float2 *at, float *y, int n) {
    float u = at[INDEX].x * (n - 2), v = at[INDEX].y * (n - 2), s = u - int(u), t = v - int(v);
    image += int(v) * n + int(u);
    y[INDEX] = (1 - t) * (image[0] + s * (image[1] - image[0])) + t * (image[n] + s * (image[n + 1] - image[n]));
}

KERNEL life(const unsigned char *x, unsigned char *y, int n) {
    int column = INDEX, row = blockIdx.y * blockDim.y + threadIdx.y, alive = 0;
    for (int r = -1; r < 2; r++)
        for (int c = -1; c < 2; c++) alive += x[((row + r) & (n - 1)) * n + ((column + c) & (n - 1))];
    y[row * n + column] = alive == 3 || (alive == 4 && x[row * n + column]);
}

KERNEL min_plus(const float *a, const float *b, float *c, int n) {
    __shared__ float left[32][33], right[32][33];
    int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * 32;
    float best[4] = {1e30f, 1e30f, 1e30f, 1e30f};
    for (int p = 0; p < n; p += 32) {
        for (int r = 0; r < 4; r++)
            left[y + 8 * r][x] = a[(top + y + 8 * r) * n + p + x], right[y + 8 * r][x] = b[(p + y + 8 * r) * n + INDEX];
        __syncthreads();
#pragma unroll 4
        for (int k = 0; k < 32; k++)
            for (int r = 0; r < 4; r++) best[r] = fminf(best[r], left[y + 8 * r][k] + right[k][x]);
        __syncthreads();
    }
    for (int r = 0; r < 4; r++) c[(top + y + 8 * r) * n + INDEX] = best[r];
}

KERNEL fir(const float *x, const float *taps, float *y, int count) {
    __shared__ float window[512];
    window[threadIdx.x] = x[INDEX], window[threadIdx.x + 256] = x[INDEX + 256];
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < count; k++) sum += taps[k] * window[threadIdx.x + k];
    y[INDEX] = sum;
}

KERNEL doubling_scan(const int *x, int *y) {
    __shared__ int sums[512];
    int sum = sums[threadIdx.x] = x[INDEX];
    for (unsigned by = 1; by < blockDim.x; by *= 2) {
        __syncthreads();
        if (threadIdx.x >= by) sum += sums[threadIdx.x - by];
        __syncthreads();
        sums[threadIdx.x] = sum;
    }
    y[INDEX] = sum;
}

KERNEL dot64(const double *x, const double *y, double *total, int n) {
    __shared__ double part[256];
    double sum = 0;
    for (int i = INDEX; i < n; i += THREADS) sum += x[i] * y[i];
    part[threadIdx.x] = sum;
    for (int half = 128; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) part[threadIdx.x] += part[threadIdx.x + half];
    }
    if (threadIdx.x == 0) atomicAdd(total, part[0]);
}

KERNEL degrees(const int *edges, const float *weights, float *sums, int nodes) {
    atomicAdd(sums + edges[INDEX] % nodes, weights[INDEX]);
}

KERNEL greatest(const int *x, int *most) { atomicMax(most + blockIdx.x % 64, x[INDEX]); }

KERNEL weighted_bins(const float *x, float *bins, int n) {
    __shared__ float own[128];
    if (threadIdx.x < 128) own[threadIdx.x] = 0;
    __syncthreads();
    for (int i = INDEX; i < n; i += THREADS) atomicAdd(own + int(x[i] * 127), x[i]);
    __syncthreads();
    if (threadIdx.x < 128) atomicAdd(bins + threadIdx.x, own[threadIdx.x]);
}

KERNEL euclid(const unsigned *a, const unsigned *b, unsigned *y) {
    unsigned p = a[INDEX], q = b[INDEX];
    while (q) {
        unsigned rest = p % q;
        p = q, q = rest;
    }
    y[INDEX] = p;
}

KERNEL march(float *depth, int n) {
    float u = 2.0f * INDEX / n - 1, v = 2.0f * (blockIdx.y * blockDim.y + threadIdx.y) / n - 1, t = 0;
    for (int step = 0; step < 128 && t < 40; step++) {
        float x = u * t, y = v * t, z = t - 4, gap = fminf(sqrtf(x * x + y * y + z * z) - 1.5f, 0.7f * (y + 2));
        if (gap < 1e-4f) break;
        t += 0.5f * gap;
    }
    depth[(blockIdx.y * blockDim.y + threadIdx.y) * n + INDEX] = t;
}

KERNEL uneven(const float *x, float *y, int most) {
    float value = 1;
    for (int k = x[INDEX] * x[INDEX] * most; k > 0; k--) value = __expf(-value) + 0.1f;
    y[INDEX] = value;
}

KERNEL lorenz64(double *state, int steps) {
    double x = 1 + 1e-6 * INDEX, y = 1, z = 1;
    for (int k = 0; k < steps; k++) {
        double dx = 10 * (y - x), dy = x * (28 - z) - y, dz = x * y - 2.667 * z;
        x += 1e-3 * dx, y += 1e-3 * dy, z += 1e-3 * dz;
    }
    state[INDEX] = x + y + z;
}

KERNEL coulomb64(const double *at, double *energy, int n) {
    double sum = 0, x = at[2 * INDEX], y = at[2 * INDEX + 1];
#pragma unroll 1
    for (int j = 0; j < n; j++) sum += rsqrt((at[2 * j] - x) * (at[2 * j] - x) + (at[2 * j + 1] - y) * (at[2 * j + 1] - y) + 1e-9);
    energy[INDEX] = sum;
}

KERNEL kahan(const float *__restrict__ x, float *total, int n) {
    float sum = 0, lost = 0;
    for (int i = 0; i < n; i++) {
        float term = x[i] - lost, next = sum + term;
        lost = next - sum - term, sum = next;
    }
    *total = sum;
}

KERNEL relax(float *x, int sweeps) {
    __shared__ float cells[258];
    cells[threadIdx.x + 1] = x[INDEX], cells[0] = cells[257] = 0;
    for (int k = 0; k < sweeps; k++) {
        __syncthreads();
        float mean = 0.5f * (cells[threadIdx.x] + cells[threadIdx.x + 2]);
        __syncthreads();
        cells[threadIdx.x + 1] = mean;
    }
    x[INDEX] = cells[threadIdx.x + 1];
}
