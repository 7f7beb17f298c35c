// Graphs, captured and built node by node. With linked.cu, device code that calls across files.

#include "check.h"

extern __constant__ int step;
__device__ int advanced(int value);

__global__ void advance(int *x) { *x = advanced(*x); }
__global__ void total(int *x) { printf("%d\n", x[2] = x[0] + x[1] + step); }

int main() {
    int *x, start[2] = {1, 2}, result;
    CHECK(cudaMalloc(&x, 3 * sizeof *x));
    cudaStream_t main, side;
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    CHECK(cudaStreamCreate(&main));
    CHECK(cudaStreamCreate(&side));
    CHECK(cudaEventCreate(&event));

    CHECK(cudaStreamBeginCapture(main, cudaStreamCaptureModeGlobal));
    CHECK(cudaMemcpyAsync(x, start, sizeof start, cudaMemcpyHostToDevice, main));
    CHECK(cudaEventRecord(event, main));
    CHECK(cudaStreamWaitEvent(side, event));
    advance<<<1, 1, 0, main>>>(x);
    advance<<<1, 1, 0, side>>>(x + 1);
    CHECK(cudaEventRecord(event, side));
    CHECK(cudaStreamWaitEvent(main, event));
    total<<<1, 1, 0, main>>>(x);
    CHECK(cudaStreamEndCapture(main, &graph));
    CHECK(cudaGraphInstantiate(&ready, graph, 0));
    for (; start[0] < 4; start[0]++) {
        CHECK(cudaGraphLaunch(ready, side));
        CHECK(cudaStreamSynchronize(side));
    }

    CHECK(cudaGraphCreate(&graph, 0));
    cudaGraphNode_t kernel, copy;
    void *arguments[] = {&x};
    cudaKernelNodeParams launch = {(void *)advance, 1, 1, 0, arguments};
    CHECK(cudaGraphAddKernelNode(&kernel, graph, nullptr, 0, &launch));
    CHECK(cudaGraphAddMemcpyNode1D(&copy, graph, &kernel, 1, &result, x, sizeof result, cudaMemcpyDeviceToHost));
    CHECK(cudaGraphInstantiate(&ready, graph, 0));
    CHECK(cudaGraphLaunch(ready, 0));
    CHECK(cudaDeviceSynchronize());
    printf("%d\n", result);
    CHECK(cudaFree(x));
}
