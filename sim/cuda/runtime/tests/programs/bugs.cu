// Bugs that involve the host, one a function. A comment marks each line that the report must name:
// `FUNCTION ! KIND` that of a finding, `FUNCTION ? KIND` that of a warning, and `FUNCTION +` one
// that a message must mention.

#include <cassert>
#include <cstring>

#include "check.h"

constexpr int N = 64, BYTES = N * sizeof(int);
int host[N], *x, *y;
cudaStream_t first, second;

__global__ void twice(const int *x, int *y) {
    // missing_copy ! uninitialised; short_copy ! uninitialised; host_pointer ! out-of-bounds; freed_in_kernel ! out-of-bounds
    y[threadIdx.x] = 2 * x[threadIdx.x];
}

__global__ void count(int *sum) { atomicAdd(sum, 1); }

__global__ void insist(int value) {
    assert(value == 0); // failed_assertion ! trap
}

__global__ void wait_for(volatile int *flag) {
    while (!*flag) {} // hang ! deadlock
}

__global__ void greet() { printf("hello\n"); }

void upload() { cudaMemcpy(x, host, BYTES, cudaMemcpyHostToDevice); }
void download() { cudaMemcpy(host, y, BYTES, cudaMemcpyDeviceToHost); }

void missing_copy() {
    twice<<<1, N>>>(x, y); // missing_copy +
    download();
}

void short_copy() {
    cudaMemcpy(x, host, N, cudaMemcpyHostToDevice); // short_copy +
    twice<<<1, N>>>(x, y);
    download();
}

void short_copy_back() {
    upload();
    twice<<<1, N>>>(x, y);
    cudaMemcpy(host, y, N, cudaMemcpyDeviceToHost); // short_copy_back ? short-copy
}

void no_copy_back() {
    upload();
    twice<<<1, N>>>(x, y); // no_copy_back ? missing-copy
}

void long_copy() {
    cudaMemcpy(x + 1, host, BYTES, cudaMemcpyHostToDevice); // long_copy ! out-of-bounds
}

void reversed_copy() {
    cudaMemcpy(host, x, BYTES, cudaMemcpyHostToDevice); // reversed_copy ! wrong-direction
}

void misnamed_copy() {
    upload();
    cudaMemcpy(y, x, BYTES, cudaMemcpyHostToDevice); // misnamed_copy ? wrong-direction
    download();
}

void unwritten_tail() {
    upload();
    twice<<<1, N - 1>>>(x, y);
    cudaMemcpy(host, y, BYTES, cudaMemcpyDeviceToHost); // unwritten_tail ? uninitialised
}

void host_pointer() {
    twice<<<1, N>>>(host, y); // host_pointer +
    SHOW(cudaGetLastError());
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaGetLastError());
    SHOW(cudaMalloc(&x, 4));
}

void device_pointer() {
    printf("before\n");
    host[0] = x[3]; // device_pointer ! invalid-pointer
}

void freed_in_kernel() {
    int *gone;
    cudaMalloc(&gone, BYTES);
    cudaFree(gone); // freed_in_kernel +
    twice<<<1, N>>>(gone, y);
}

void freed_twice() {
    int *gone;
    cudaMalloc(&gone, BYTES);
    cudaFree(gone); // freed_twice +
    cudaFree(gone); // freed_twice ! use-after-free
}

void freed_on_host() {
    int *gone;
    cudaMallocManaged(&gone, BYTES);
    cudaFree(gone); // freed_on_host +
    host[0] = gone[0]; // freed_on_host ! use-after-free
}

void unchecked_launch() {
    twice<<<1, 2048>>>(x, y); // unchecked_launch ! failed-launch
    CHECK(cudaDeviceSynchronize());
}

void racing_streams() {
    upload();
    twice<<<1, N, 0, first>>>(x, y); // racing_streams +
    twice<<<1, N, 0, second>>>(y, x); // racing_streams ! race
    cudaDeviceSynchronize();
    download();
}

void early_event() {
    cudaEvent_t event;
    cudaEventCreate(&event);
    cudaEventRecord(event, first);
    cudaMemsetAsync(y, 0, BYTES, first); // early_event +
    cudaStreamWaitEvent(second, event);
    count<<<1, 1, 0, second>>>(y); // early_event ! race
}

void early_read() {
    int *sum;
    cudaMallocManaged(&sum, sizeof *sum);
    *sum = 0;
    count<<<1, N>>>(sum); // early_read +
    host[0] = *sum; // early_read ! race
    cudaFree(sum);
}

void early_reuse() {
    int *pinned;
    cudaMallocHost(&pinned, BYTES);
    cudaMemcpyAsync(x, pinned, BYTES, cudaMemcpyHostToDevice, first); // early_reuse +
    host[0] = pinned[5];
    pinned[5] = 1; // early_reuse ! race
    cudaFreeHost(pinned);
}

void leak() {
    int *kept;
    cudaMalloc(&kept, BYTES); // leak ? leak
}

void failed_assertion() {
    insist<<<1, 1>>>(1);
    SHOW(cudaDeviceSynchronize());
}

void hang() {
    cudaMemset(x, 0, BYTES);
    wait_for<<<1, 1>>>(x);
}

void lost_output() {
    greet<<<1, 1>>>(); // lost_output ? lost-output
    exit(7);
}

void racing_branches() {
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    cudaEventCreate(&event);
    cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
    cudaEventRecord(event, first);
    cudaStreamWaitEvent(second, event);
    cudaMemsetAsync(y, 0, BYTES, first); // racing_branches +
    count<<<1, 1, 0, second>>>(y); // racing_branches ! race
    cudaEventRecord(event, second);
    cudaStreamWaitEvent(first, event);
    cudaStreamEndCapture(first, &graph);
    cudaGraphInstantiate(&ready, graph, 0);
    cudaGraphLaunch(ready, first);
}

void wait_in_capture() {
    cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
    cudaStreamSynchronize(first); // wait_in_capture ! invalid-handle
    cudaGraph_t graph;
    SHOW(cudaStreamEndCapture(first, &graph));
}

void small_host_block() {
    void *block = malloc(N);
    cudaMemcpy(block, x, BYTES, cudaMemcpyDeviceToHost); // small_host_block ! out-of-bounds
}

void overlapping_copy() {
    upload();
    cudaMemcpy(x + 1, x, BYTES / 2, cudaMemcpyDeviceToDevice); // overlapping_copy ! race
}

void no_ampersand() {
    int *pointer = nullptr;
    cudaMalloc((void **)pointer, BYTES); // no_ampersand ! invalid-pointer
}

void wrong_free() {
    free(x); // wrong_free ! invalid-pointer
}

void texture() { cudaCreateChannelDesc<float>(); }

int main(int, char **arguments) {
    cudaMalloc(&x, BYTES);
    cudaMalloc(&y, BYTES);
    cudaStreamCreate(&first);
    cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
#define CASE(name) if (!strcmp(arguments[1], #name)) name();
    CASE(missing_copy) CASE(short_copy) CASE(short_copy_back) CASE(no_copy_back) CASE(long_copy)
    CASE(reversed_copy) CASE(unwritten_tail) CASE(host_pointer) CASE(device_pointer)
    CASE(freed_in_kernel) CASE(freed_twice) CASE(freed_on_host) CASE(unchecked_launch)
    CASE(racing_streams) CASE(early_event) CASE(early_read) CASE(early_reuse) CASE(leak)
    CASE(failed_assertion) CASE(hang) CASE(lost_output) CASE(texture) CASE(misnamed_copy)
    CASE(racing_branches) CASE(wait_in_capture) CASE(small_host_block) CASE(overlapping_copy)
    CASE(no_ampersand) CASE(wrong_free)
    cudaFree(x);
    cudaFree(y);
}
