#include <cstdio>
#include <cstdlib>

#define CHECK(call)                                                   \
    if (cudaError_t error = (call)) {                                 \
        printf("line %d: %s\n", __LINE__, cudaGetErrorString(error)); \
        exit(3);                                                      \
    }
#define SHOW(call) printf("%s: %s\n", #call, cudaGetErrorName(call))
