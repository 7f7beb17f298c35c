// Small kernels that are easy to draw wrongly.
// nvcc -ptx -lineinfo -arch=sm_75 pictures.cu

#include <cstdio>

#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

extern "C" {

// With `flawed`, 3 of every 48 elements come out wrong.
__global__ void twice(const int* in, int* out, int flawed) {
  int i = THREAD;
  out[i] = 2 * in[i] + (flawed && (i % 48 == 5 || i % 48 == 22 || i % 48 == 23));
}

__global__ void fill(float* out, int stride, float value) { out[THREAD * stride] = value; }

__global__ void through_null(float* out, unsigned long long address) {
  out[THREAD] = reinterpret_cast<const float*>(address)[THREAD];
}

__global__ void before_shared(float* out) {
  __shared__ float s[32];
  s[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = s[int(threadIdx.x) - 1];
}

__global__ void one_word(int* out) {
  __shared__ int sum;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  atomicAdd(&sum, threadIdx.x);
  __syncthreads();
  if (threadIdx.x == 0) *out = sum;
}

// The first warp polls its flags for a while.
__global__ void spin(volatile int* flags) {
  for (int turn = 0; threadIdx.x < 32 && turn < 100; turn++) {
    if (flags[threadIdx.x] == 2) return;
  }
  if (threadIdx.x >= 32) flags[threadIdx.x - 32] = 1;
}

__global__ void greet(int* out) {
  out[threadIdx.x] = 1;
  printf("<b>thread %d</b>\n", threadIdx.x);
}
}
