// Thrust, and through it CUB. It must print the same on the simulator and on a GPU.

#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/tabulate.h>
#include <thrust/unique.h>

#include <cstdio>

int main() {
    thrust::device_vector<int> values(20011);
    thrust::tabulate(values.begin(), values.end(), [] __device__(int at) { return at * 7919 % 20011; });
    thrust::sort(values.begin(), values.end());
    printf("%d %d\n", int(values[12345]), thrust::reduce(values.begin(), values.end()));
    printf("%d\n", int(thrust::unique(values.begin(), values.end()) - values.begin()));
    thrust::inclusive_scan(values.begin(), values.end(), values.begin());
    printf("%d\n", int(values[20000]));
}
