// Thrust, and through it CUB. With no argument it must print the same on the simulator and on a GPU.
// An argument names a bug, which comments mark as in bugs.cu.

#include <thrust/device_vector.h>
#include <thrust/device_malloc.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/set_operations.h>
#include <thrust/sort.h>
#include <thrust/tabulate.h>
#include <thrust/unique.h>

#include <cstdio>
#include <string>
#include <vector>

int main(int count, char **arguments) {
    thrust::device_vector<int> values(20011), common(20011);
    thrust::tabulate(values.begin(), values.end(), [] __device__(int at) { return at * 7919 % 20011; });
    thrust::sort(values.begin(), values.end());
    printf("%d %d\n", int(values[12345]), thrust::reduce(values.begin(), values.end()));
    // These two compute with spare items, and order their blocks by relaxed flags.
    thrust::set_intersection(values.begin(), values.end(), values.begin(), values.end(), common.begin());
    printf("%d\n", int(thrust::unique(common.begin(), common.end()) - common.begin()));
    thrust::inclusive_scan(values.begin(), values.end(), values.begin());
    printf("%d\n", int(values[20000]));

    std::string bug = count > 1 ? arguments[1] : "";
    std::vector<int> host(100);
    thrust::device_ptr<int> unwritten = thrust::device_malloc<int>(100), on_host(host.data());
    int *raw = values.data().get();
    auto look_ahead = [=] __device__(int at) { return raw[at + 1]; }; // wide_functor ! out-of-bounds
    if (bug == "wide_functor") thrust::tabulate(common.begin(), common.end(), look_ahead); // wide_functor +
    if (bug == "long_range") thrust::sort(values.begin(), values.end() + 1); // long_range ! out-of-bounds
    if (bug == "host_range") thrust::reduce(on_host, on_host + 100); // host_range ! out-of-bounds
    if (bug == "no_input") thrust::reduce(unwritten, unwritten + 100); // no_input ! uninitialised
    if (bug == "overlap") thrust::inclusive_scan(values.begin(), values.end() - 1, values.begin() + 1); // overlap ! race
    cudaFree(unwritten.get());
    if (count > 1) _Exit(1);
}
