// As LeetGPU asks for it: no `main`, and pointers that are already on the device.

#include "scale.h"

__global__ void add(const float *a, const float *b, float *c, size_t n) {
    size_t at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at < n) c[at] = scaled(a[at] + b[at]);
}

extern "C" void solve(const float *a, const float *b, float *c, size_t n) {
    add<<<(n + 63) / 64, 64>>>(a, b, c, n);
}
