// Two streams with a race between them, after as many fills as the first argument says.

#include <cstdlib>

__global__ void twice(const int* from, int* to) { to[threadIdx.x] = 2 * from[threadIdx.x]; }

int main(int, char** arguments) {
  int *in, *out, values[32] = {}, fills = atoi(arguments[1]);
  cudaStream_t first, second;
  cudaStreamCreate(&first);
  cudaStreamCreate(&second);
  cudaMalloc(&in, sizeof values);
  cudaMemcpy(in, values, sizeof values, cudaMemcpyHostToDevice);
  cudaMalloc(&out, sizeof values);
  for (int i = 0; i < fills; i++) cudaMemset(out, 0, sizeof values);
  twice<<<1, 32, 0, first>>>(in, out);
  twice<<<1, 32, 0, second>>>(out, in);  // </script><b>not ordered</b>
  for (int i = 0; i < fills; i++) cudaMemset(out, 0, sizeof values);
  cudaFree(in);
  cudaDeviceReset();
}
