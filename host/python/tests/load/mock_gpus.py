"""Launches on the mock driver's two GPUs, with as much of CuPy as `load` asks for."""

import ctypes
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import warpline

driver, streams = ctypes.CDLL("libcuda.so.1"), {}


def call(name, *arguments, makes=False):
    made = ctypes.c_uint64()
    arguments = [ctypes.byref(made)] * makes + list(map(ctypes.c_uint64, arguments))
    assert getattr(driver, name)(*arguments) == 0, name
    return made.value


class Ones:
    dtype, nbytes, flags = np.dtype(np.float32), 4, SimpleNamespace(c_contiguous=True)

    def __init__(self, gpu):
        self.context, one = call("cuDevicePrimaryCtxRetain", gpu, makes=True), np.ones(1, "f4")
        call("cuCtxSetCurrent", self.context)
        self.data = SimpleNamespace(ptr=call("cuMemAlloc_v2", 4, makes=True), device_id=gpu)
        call("cuMemcpyHtoD_v2", self.data.ptr, one.ctypes.data, 4)

    def value(self):
        """The mock runs only the stream that is waited for, which here is the default one."""
        call("cuCtxSetCurrent", self.context)
        call("cuMemcpyDtoH_v2", (value := np.zeros(1, "f4")).ctypes.data, self.data.ptr, 4)
        return value[0]


cuda = SimpleNamespace(get_current_stream=lambda gpu: SimpleNamespace(ptr=streams.get(gpu, 0)))
sys.modules["cupy"] = SimpleNamespace(**vars(np) | {"ndarray": Ones, "cuda": cuda})
saxpy = warpline.load(Path(__file__).with_name("kernels.ptx")).saxpy[1, 32]

arrays = [(Ones(gpu), Ones(gpu)) for gpu in (0, 1)]
for x, y in arrays:
    saxpy(2, x, y)
assert [y.value() for _, y in arrays] == [3, 3]
with pytest.raises(ValueError, match="x is on gpu:0 and y is on gpu:1"):
    saxpy(2, arrays[0][0], y)

side = streams[1] = call("cuStreamCreateWithPriority", 1, 0, makes=True)
saxpy(2, x, y)
assert y.value() == 3
call("cuStreamSynchronize", side)
assert y.value() == 5

saxpy(2, np.ones(3, "f4"), host := np.ones(3, "f4"))
assert host.tolist() == [3, 3, 3]
