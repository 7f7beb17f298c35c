/* A program that knows nothing of Warpline: it multiplies a matrix of ones by a vector of ones. */
#include <stdint.h>
#include <stdio.h>

enum { SIDE = 2048 };
static float ones[SIDE * SIDE], result[SIDE];

int cuInit(), cuDevicePrimaryCtxRetain(), cuCtxSetCurrent(), cuMemAlloc_v2(), cuMemcpyHtoD_v2(), cuMemcpyDtoH_v2();
int cublasCreate_v2(), cublasSgemm_v2();

int main(void) {
    void *context, *handle, *a, *c;
    float alpha = 1, beta = 0;
    for (int i = 0; i < SIDE * SIDE; i++) ones[i] = 1;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) || cublasCreate_v2(&handle) ||
        cuMemAlloc_v2(&a, sizeof ones) || cuMemAlloc_v2(&c, sizeof result) || cuMemcpyHtoD_v2(a, ones, sizeof ones))
        return 1;
    int status = cublasSgemm_v2(handle, 0, 0, SIDE, 1, SIDE, &alpha, a, SIDE, a, SIDE, &beta, c, SIDE);
    if (cuMemcpyDtoH_v2(result, c, sizeof result)) return 1;
    printf("status %d, first %g, last %g\n", status, result[0], result[SIDE - 1]);
}
