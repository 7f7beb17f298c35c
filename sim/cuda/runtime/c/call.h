// Calls a host function on arguments from the simulator, which first checks them against its types.

#include <cuda_runtime_api.h>

#include <cstring>
#include <type_traits>
#include <utility>

extern "C" int warplineArguments(const void *parameters, unsigned long count);
extern "C" int warplineResults();

struct __half;
struct __nv_bfloat16;

namespace warpline_call {

// As in src/call.rs. For a pointer, `kind` and `bytes` describe what it points to.
struct Parameter {
    unsigned char is_pointer, kind;
    unsigned short bytes;
    unsigned unused;
    unsigned long value;
};

template <class T> Parameter describe() {
    using Element = std::remove_cv_t<std::remove_pointer_t<T>>;
    if constexpr (std::is_arithmetic_v<Element> || std::is_enum_v<Element>) {
        unsigned char kind = std::is_floating_point_v<Element> ? 'f' : std::is_unsigned_v<Element> ? 'u' : 'i';
        return {std::is_pointer_v<T>, kind, sizeof(Element)};
    } else if constexpr (std::is_same_v<Element, __half> || std::is_same_v<Element, __nv_bfloat16>) {
        return {std::is_pointer_v<T>, std::is_same_v<Element, __half> ? 'f' : 'b', 2};
    } else {
        return {std::is_pointer_v<T>, '?'};
    }
}

template <class T> T value_of(const Parameter &parameter) {
    std::remove_cv_t<T> value{};
    std::memcpy((void *)&value, &parameter.value, sizeof value < 8 ? sizeof value : 8);
    return value;
}

template <class Result, class... T, std::size_t... At> void call(Result (*function)(T...), std::index_sequence<At...>) {
    Parameter parameters[] = {describe<T>()..., {}};
    warplineArguments(parameters, sizeof...(T));
    function(value_of<std::remove_reference_t<T>>(parameters[At])...);
}

template <class Result, class... T> int run(Result (*function)(T...)) {
    call(function, std::index_sequence_for<T...>());
    cudaDeviceSynchronize();
    return warplineResults();
}

}
