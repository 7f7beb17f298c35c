"""`load` on PTX that has no Rust signatures."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import warpline
from needs import imported, lacking

SOURCE = r"""
#include <cstdio>
#include <cuda_fp16.h>

extern "C" __global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

struct Span { char step; int *first; short len; };
__constant__ int OFFSET;

namespace demo {
template <class T> __global__ void fill(T *__restrict__ out, T value) { out[threadIdx.x] = value; }
template __global__ void fill(double *, double);
template __global__ void fill(__half *, __half);
template __global__ void fill(unsigned *, unsigned);
}

__global__ void ramp(Span span) {
    for (int i = 0; i < span.len; i++) span.first[i] = OFFSET + i * span.step;
}

__global__ void before(int *x) { x[-1] = 1; }
__global__ void say(long long n) { printf("%lld\n", n); }
__device__ __noinline__ void store(float *x) { *x = 2; }
__global__ void through_a_call(float *x) { store(x); }
extern "C" __global__ void bits(const float *x, float *y) { *y = *x + 1; }
"""


@pytest.fixture(scope="module")
def ptx(tmp_path_factory):
    nvcc = shutil.which("nvcc") or lacking("nvcc")
    source = tmp_path_factory.mktemp("nvcc") / "kernels.cu"
    source.write_text(SOURCE)
    subprocess.run([nvcc, "-ptx", "-lineinfo", source.name], cwd=source.parent, check=True)
    return source.with_suffix(".ptx")


@pytest.fixture(params=["sim", None])
def kernels(ptx, request):
    return warpline.load(ptx, device=request.param)


def test_python_numbers_take_the_parameters_types(kernels, library):
    if library.name == "jax":
        pytest.skip("its arrays are immutable")
    x, y = (library.array(np.ones(50, np.float32)) for _ in "xy")
    kernels.saxpy[2, 32](50, 2, x, y)
    kernels.saxpy[2, 32](-1, 2, None, None)
    kernels.saxpy[2, 32](np.int64(50), np.float64(1), y, y)
    assert (library.numpy(y) == 6).all()
    for n, error in [
        (50.0, TypeError),
        (np.float32(50), TypeError),
        (x, TypeError),
        (2**32, OverflowError),
    ]:
        with pytest.raises(error):
            kernels.saxpy[2, 32](n, 2, x, y)
    for arguments in [(50, 2, x), (50, 2, x, y, y), (50, 2, x, 1.5)]:
        with pytest.raises(TypeError):
            kernels.saxpy[2, 32](*arguments)


def test_cpp_names_and_their_types(kernels):
    doubles, halves, words = np.zeros(4), np.zeros(4, np.float16), np.zeros(4, np.int32)
    kernels["fill<double>"][1, 4](doubles, 0.1)
    kernels["fill<__half>"][1, 4](halves, np.float16(3))
    kernels["demo::fill<unsigned int>"][1, 4](words, 2**32 - 1)
    assert (doubles[3], halves[3], words[3]) == (0.1, 3, -1)
    with pytest.raises(TypeError, match=r"of float16, and the kernel takes double\*"):
        kernels["fill<double>"][1, 1](halves, 0.1)
    with pytest.raises(TypeError, match="takes long long"):
        kernels.say[1, 1](doubles)
    with pytest.raises(AttributeError, match="could be any of"):
        _ = kernels.fill


def test_a_tuple_is_a_struct(kernels):
    x = np.zeros(4, np.int32)
    kernels.set_variable("OFFSET", np.int32(10))
    kernels.ramp[1, 1]((np.int8(2), x[1:], np.int16(3)))
    assert x.tolist() == [0, 10, 12, 14]
    with pytest.raises(TypeError, match="numpy.int32"):
        kernels.ramp[1, 1]((2, x, 3))


def test_a_read_only_array_is_never_written(kernels):
    x = np.frombuffer(np.ones(4, np.float32).tobytes(), np.float32)
    kernels.saxpy[1, 4](4, 1, x, x.copy())
    with pytest.raises(ValueError, match="argument 4 is read-only"):
        kernels.saxpy[1, 4](4, 1, x.copy(), x)
    with pytest.raises(ValueError, match="argument 1, which is read-only"):
        kernels.through_a_call[1, 1](x)
    assert (x == 1).all()


def test_jax_and_autograd_learn_which_arrays_are_written(kernels, library):
    x, y = (library.array(np.ones(4, np.float32)) for _ in "xy")
    if library.name == "jax":
        with pytest.raises(TypeError, match="argument 4 .*jax.new_ref"):
            kernels.saxpy[1, 4](4, 1, x, y)
        y = imported("jax").new_ref(y)
    kernels.saxpy[1, 4](4, 1, x, y)
    assert (library.numpy(y[...]) == 2).all()
    if library.name.startswith("torch"):
        assert (x._version, y._version) == (0, 1)


def test_what_the_simulator_tells(ptx, capsys):
    kernels = warpline.load(ptx, device="sim")
    kernels.say[1, 1](-5)
    assert capsys.readouterr().out == "-5\n"
    with pytest.raises(TypeError, match="wrong-type"):
        kernels.saxpy[1, 4](4, 1, np.ones(4), np.ones(4))
    with pytest.warns(warpline.KernelWarning, match="kernels.cu") as warned:
        kernels.bits[1, 1](np.ones(1, np.int32), np.ones(1, np.float32))
    assert warned[0].filename == __file__
    for start in (0, 1):
        with pytest.raises(warpline.KernelError, match="out-of-bounds"):
            kernels.before[1, 1](np.zeros(8, np.int32)[start:])


def test_tritons_block_and_scratch_may_be_left_out(tmp_path):
    triton = imported("triton")
    import triton.language as tl
    from triton.backends.compiler import GPUTarget

    @triton.jit
    def fill(out, value):
        tl.store(out + tl.arange(0, 128), value)

    source = triton.compiler.ASTSource(fill, {"out": "*fp32", "value": "fp32"})
    compiled = triton.compile(source, target=GPUTarget("cuda", 80, 32))
    (tmp_path / "fill.ptx").write_text(compiled.asm["ptx"])
    warpline.load(tmp_path / "fill.ptx").fill[1, None](out := np.zeros(128, np.float32), 1.5)
    assert (out == 1.5).all()
    out.flags.writeable = False
    with pytest.raises(ValueError, match="argument 1 is read-only"):
        warpline.load(tmp_path / "fill.ptx").fill[1, None](out, 1.5)


def test_what_is_not_ptx(tmp_path):
    with pytest.raises(FileNotFoundError, match="build-ptx"):
        warpline.load(tmp_path)
    (tmp_path / "kernel.cu").write_text("__global__ void kernel() {}")
    with pytest.raises(ValueError, match="kernel.cu.*version"):
        warpline.load(tmp_path / "kernel.cu")


def test_a_gpu_loads_what_the_simulator_cannot_read(torch, tmp_path):
    (path := tmp_path / "sum.ptx").write_text(
        """.version 8.0 .target sm_75 .address_size 64
        .visible .entry constant(.param .u64 out) {
            .reg .b64 at; .reg .b32 value;
            ld.param.u64 at, [out];
            mov.b32 value, (3 > 2) ? (1 << 5) | ~0 & 10 : 0;
            st.u32 [at], value;
        }"""
    )
    out = torch.zeros(1, dtype=torch.int32)
    with pytest.raises(ValueError, match="line 5"):
        warpline.load(path, device="sim").constant[1, 1](out)
    warpline.load(path).constant[1, 1](out := out.cuda())
    assert out == 42


@pytest.mark.skipif("WARPLINE_MOCK_DRIVER" not in os.environ, reason="there is no mock driver")
def test_over_the_mock_driver(tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(os.environ["WARPLINE_MOCK_DRIVER"])
    script = [sys.executable, Path(__file__).with_name("mock_gpus.py")]
    subprocess.run(script, env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}, check=True)
