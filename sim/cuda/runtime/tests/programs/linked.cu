#include <cstdio>

__constant__ int step = 10;

__device__ int advanced(int value) {
    if (value == 13) printf("last: ");
    return value + step;
}
