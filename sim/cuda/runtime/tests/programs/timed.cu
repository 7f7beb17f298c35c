#include <cstdio>
#include <vector>

__global__ void spin(float *x, int steps) {
    for (int i = 0; i < steps; i++) x[threadIdx.x] = x[threadIdx.x] * 0.5f + 1;
}

int main() {
    std::vector<float> host(1 << 20);
    float *x, milliseconds;
    cudaEvent_t start, end;
    cudaMalloc(&x, 4 << 20);
    cudaEventCreate(&start), cudaEventCreate(&end);
    cudaMemcpy(x, host.data(), 4 << 20, cudaMemcpyHostToDevice);
    cudaEventRecord(start);
    for (int i = 0; i < 3; i++) spin<<<1, 32>>>(x, 10000);
    cudaEventRecord(end);
    cudaEventSynchronize(end);
    cudaEventElapsedTime(&milliseconds, start, end);
    printf("%f\n", milliseconds);
    spin<<<1, 32>>>(x, 20000);
    cudaMemcpy(host.data(), x, 4 << 20, cudaMemcpyDeviceToHost);
    cudaFree(x);
}
