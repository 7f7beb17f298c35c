// Right uses of the runtime. Each must print the same on the simulator and on a GPU, as correct.txt
// has it, with no finding and no warning.

#include <cooperative_groups.h>

#include <mutex>
#include <new>
#include <thread>
#include <vector>

#include "check.h"

constexpr int N = 3000, BYTES = N * sizeof(int), BLOCKS = (N + 127) / 128;

__global__ void add(int *x, int amount, int n = N) {
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at < n) x[at] += amount;
}

__global__ void total(const int *x, int *sum) {
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at < N) atomicAdd(sum, x[at]);
}

__global__ void mark_alternate(char *bytes, int first) { bytes[2 * threadIdx.x + first] = 'a' + first; }

__global__ void doubled(const int *x, int *y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }

__global__ void greet(const char *name) { printf("hello, %s, from lane %d\n", name, threadIdx.x); }

__constant__ int factor = 1;
__device__ int table[4] = {1, 2, 3, 4};
__managed__ int counter = 40;

__global__ void use_variables() {
    table[threadIdx.x] *= factor;
    atomicAdd(&counter, 1);
}

__global__ void number_rows(int *rows, size_t pitch) {
    ((int *)((char *)rows + blockIdx.x * pitch))[threadIdx.x] = 10 * blockIdx.x + threadIdx.x;
}

__global__ void rotate(int *x) {
    auto grid = cooperative_groups::this_grid();
    int next = x[(grid.thread_rank() + 100) % grid.size()];
    grid.sync();
    x[grid.thread_rank()] = next;
}

__global__ void reverse(int *x) {
    extern __shared__ int tile[];
    tile[20000 + threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = tile[20000 + blockDim.x - 1 - threadIdx.x];
}

struct Shape {
    __device__ virtual int corners() const = 0;
};
struct Square : Shape {
    __device__ int corners() const override { return 4; }
};
__global__ void make_shape(Shape **shape) { *shape = new (malloc(9 << 20)) Square; }
__global__ void use_shape(Shape **shape, int *corners) { *corners = (*shape)->corners(), free(*shape); }

struct Node {
    Node *next;
    int value;
};
__global__ void walk(Node *node) {
    for (; node->next; node = node->next) node->next->value += node->value;
}

template <class T = int> T *ramp() {
    std::vector<T> host(N);
    for (int at = 0; at < N; at++) host[at] = at;
    T *x;
    CHECK(cudaMalloc(&x, N * sizeof(T)));
    CHECK(cudaMemcpy(x, host.data(), N * sizeof(T), cudaMemcpyHostToDevice));
    return x;
}

void show(const char *name, int *x) {
    std::vector<int> host(N);
    CHECK(cudaMemcpy(host.data(), x, BYTES, cudaMemcpyDefault));
    printf("%s: %d %d %d\n", name, host[0], host[1], host[N - 1]);
    CHECK(cudaFree(x));
}

void printing() {
    char *name;
    CHECK(cudaMallocManaged(&name, 4));
    sprintf(name, "GPU");
    greet<<<1, 2>>>(name);
    printf("launched\n");
    CHECK(cudaDeviceSynchronize());
    printf("waited\n");
    CHECK(cudaFree(name));
}

void variables() {
    int three = 3, found[4], *address;
    CHECK(cudaMemcpyToSymbol(factor, &three, sizeof three));
    counter += 1;
    use_variables<<<1, 4>>>();
    CHECK(cudaGetSymbolAddress((void **)&address, table));
    add<<<1, 4>>>(address, 100, 4);
    CHECK(cudaMemcpyFromSymbol(found, table, 3 * sizeof(int), sizeof(int)));
    printf("variables: %d %d %d\n", found[0], found[2], counter);
}

void pitched() {
    int *rows, host[3][5];
    size_t pitch;
    CHECK(cudaMallocPitch(&rows, &pitch, sizeof host[0], 3));
    CHECK(cudaMemset2D(rows, pitch, 0, sizeof host[0], 3));
    number_rows<<<3, 4>>>(rows, pitch);
    CHECK(cudaMemcpy2D(host, sizeof host[0], rows, pitch, sizeof host[0], 3, cudaMemcpyDeviceToHost));
    printf("pitched: %zu %d %d\n", pitch, host[2][3], host[2][4]);
    CHECK(cudaFree(rows));
}

// The host fills each chunk while the streams work on its neighbours, which share its pages.
void pipeline() {
    int *host, *x, chunk = N / 3;
    CHECK(cudaMallocHost(&host, BYTES));
    CHECK(cudaMalloc(&x, BYTES));
    cudaStream_t streams[3];
    for (int part = 0; part < 3; part++) {
        int start = part * chunk;
        CHECK(cudaStreamCreateWithFlags(&streams[part], cudaStreamNonBlocking));
        FILE *zeros = fopen("/dev/zero", "r");
        setbuf(zeros, nullptr);
        host[start] = -1;
        size_t count = fread(host + start, sizeof(int), chunk, zeros);
        fclose(zeros);
        CHECK(cudaMemcpyAsync(x + start, host + start, 4 * chunk, cudaMemcpyHostToDevice, streams[part]));
        add<<<8, 128, 0, streams[part]>>>(x + start, count + part, chunk);
        CHECK(cudaMemcpyAsync(host + start, x + start, 4 * chunk, cudaMemcpyDeviceToHost, streams[part]));
    }
    for (int part = 0; part < 3; part++) {
        while (cudaStreamQuery(streams[part]) == cudaErrorNotReady) {}
        printf("pipeline: %d\n", host[part * chunk]);
        CHECK(cudaStreamDestroy(streams[part]));
    }
    CHECK(cudaFreeHost(host));
    CHECK(cudaFree(x));
}

void two_streams() {
    int *x = ramp(), *sum;
    char *bytes, text[9] = {};
    cudaStream_t first, second;
    cudaEvent_t added;
    CHECK(cudaStreamCreate(&first));
    CHECK(cudaStreamCreate(&second));
    CHECK(cudaEventCreate(&added));
    CHECK(cudaMallocManaged(&sum, sizeof *sum));
    CHECK(cudaMalloc(&bytes, 8));
    *sum = 0;
    add<<<BLOCKS, 128, 0, first>>>(x, 1);
    CHECK(cudaEventRecord(added, first));
    CHECK(cudaStreamWaitEvent(second, added));
    total<<<BLOCKS, 128, 0, first>>>(x, sum);
    total<<<BLOCKS, 128, 0, second>>>(x, sum);
    mark_alternate<<<1, 4, 0, first>>>(bytes, 0);
    mark_alternate<<<1, 4, 0, second>>>(bytes, 1);
    CHECK(cudaMemcpy(text, bytes, 8, cudaMemcpyDeviceToHost));
    printf("two streams: %d %s\n", *sum, text);
    int *scratch;
    CHECK(cudaMallocAsync(&scratch, BYTES, first));
    CHECK(cudaMemcpyAsync(scratch, x, BYTES, cudaMemcpyDeviceToDevice, first));
    add<<<BLOCKS, 128, 0, first>>>(scratch, 1);
    CHECK(cudaMemcpyAsync(x, scratch, BYTES, cudaMemcpyDeviceToDevice, first));
    CHECK(cudaFreeAsync(scratch, first));
    show("in order", x);
    CHECK(cudaFree(sum));
    CHECK(cudaFree(bytes));
}

// The callback cannot end until the host has given the stream more work.
void callback() {
    static std::mutex gate;
    int *x;
    CHECK(cudaMallocHost(&x, sizeof *x));
    *x = 1;
    gate.lock();
    add<<<1, 1>>>(x, 2);
    CHECK(cudaLaunchHostFunc(0, [](void *x) { std::lock_guard held(gate); *(int *)x *= 10; }, x));
    add<<<1, 1>>>(x, 4);
    SHOW(cudaStreamQuery(0));
    gate.unlock();
    CHECK(cudaStreamSynchronize(0));
    printf("callback: %d\n", *x);
    CHECK(cudaFreeHost(x));
}

void host_memory() {
    std::vector<int> own(N + 1, 5);
    CHECK(cudaHostRegister(&own[1], BYTES, cudaHostRegisterMapped));
    int *x;
    CHECK(cudaHostGetDevicePointer(&x, &own[1], 0));
    add<<<BLOCKS, 128>>>(x, 2);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaHostUnregister(&own[1]));
    Node *nodes[3];
    for (int at = 0; at < 3; at++) {
        CHECK(cudaMallocManaged(&nodes[at], sizeof(Node)));
        *nodes[at] = {at ? nodes[at - 1] : nullptr, at + 1};
    }
    walk<<<1, 1>>>(nodes[2]);
    CHECK(cudaDeviceSynchronize());
    printf("host memory: %d %d %d\n", own[0], own[N], nodes[0]->value);
    for (Node *node : nodes) CHECK(cudaFree(node));
}

void launches() {
    int *x = ramp(), blocks;
    void *arguments[] = {&x};
    CHECK(cudaLaunchCooperativeKernel((void *)rotate, 30, 100, arguments));
    show("cooperative", x);
    CHECK(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 90000));
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reverse, 64, 90000));
    printf("occupancy: %d\n", blocks);
    reverse<<<1, 64, 90000>>>(x = ramp());
    show("shared", x);
    Shape **shape;
    CHECK(cudaMalloc(&shape, sizeof *shape));
    make_shape<<<1, 1>>>(shape);
    use_shape<<<1, 1>>>(shape, x = ramp());
    show("virtual", x);
    CHECK(cudaFree(shape));
}

// The same launch, first on the same data and then on data that changes.
void repeats() {
    int *x = ramp(), *y = ramp();
    for (int round = 0; round < 8; round++) {
        if (round > 4) add<<<1, 32>>>(x, 1, 32);
        CHECK(cudaMemset(y, 0, 8));
        doubled<<<1, 32>>>(x, y);
        int found;
        CHECK(cudaMemcpy(&found, y + 1, sizeof found, cudaMemcpyDeviceToHost));
        printf("%d ", found);
    }
    show("repeats", x);
    CHECK(cudaFree(y));
}

void errors() {
    int *x;
    SHOW(cudaMalloc(&x, size_t(1) << 50));
    std::thread([] { SHOW(cudaGetLastError()); }).join();
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaPeekAtLastError());
    SHOW(cudaGetLastError());
    SHOW(cudaGetLastError());
    SHOW(cudaSetDevice(99));
    SHOW(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
    cudaGetLastError();
    add<<<1, 2048>>>(nullptr, 0);
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaGetLastError());
    add<<<0, 32>>>(nullptr, 0);
    SHOW(cudaGetLastError());
    add<<<1, 32, 50000>>>(nullptr, 0);
    SHOW(cudaGetLastError());
}

int main() {
    CHECK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20));
    for (auto part : {printing, variables, pitched, pipeline, two_streams, callback, host_memory, launches, repeats, errors}) part();
    ramp();
    CHECK(cudaDeviceReset());
    show("after a reset", ramp());
}
