"""Checks, with no GPU, that a real PyTorch's calls to the real cuBLAS come to Warpline.

It makes each call that the wheel imports, through the wheel's own slot, with no handle. Warpline
must count it and pass it on, and cuBLAS must refuse it.
"""

import ctypes
import os
import re
import subprocess
import sys
import types
import warnings
from pathlib import Path

import warpline

# Whatever may multiply or solve in FP32.
WANTED = re.compile(
    r"cublas(LtMatmul$|[SC]?(gemm|syrk|herk|trsm)(?!(Grouped)?BatchedEx))|cusolverDn[SCX]potrf$",
    re.I,
)


def mappings():
    for addresses, *_, path in map(str.split, Path("/proc/self/maps").read_text().splitlines()):
        yield range(*(int(it, 16) for it in addresses.split("-"))), path


def check_calls_of(name, least=5):
    base, path = next((span.start, path) for span, path in mappings() if f"/{name}" in path)
    relocations = subprocess.check_output(["readelf", "--relocs", "--wide", path], text=True)
    slots = re.findall(r"^(\w+) +\w+ \w+(?:SLOT|DAT) +\w+ (cu\w+)", relocations, re.M)
    slots = [it for it in slots if WANTED.match(it[1])]
    assert len(slots) >= least, slots
    for offset, function in slots:
        target = ctypes.c_void_p.from_address(base + int(offset, 16)).value
        if function.startswith(("cublasLt", "cusolver")):
            # Older releases of these crash when they have no handle.
            assert "/warpline/" in next(path for span, path in mappings() if target in span)
            continue
        status = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 24)(target)(*[None] * 24)
        assert status != 0 and warpline.torch.stats(reset=True).pytorch == 1, (name, function)


if len(sys.argv) > 1:
    # Only what is needed of it has been installed, so the rest must stay unbound.
    libc = ctypes.CDLL(None)
    assert libc.dlopen(os.fsencode(f"{sys.argv[1]}/libtorch_cuda.so"), os.RTLD_LAZY)
    sys.modules["torch"] = types.SimpleNamespace(version=types.SimpleNamespace(cuda="12"))
else:
    import torch
warnings.simplefilter("error")
warpline.torch.enable()
check_calls_of("libtorch_cuda.so")

if len(sys.argv) == 1:
    # PyTorch loads its solvers on their first use.
    solvers = ctypes.CDLL(Path(torch.__file__).with_name("lib") / "libtorch_cuda_linalg.so")
    solvers.cusolverDnCreate(ctypes.byref(ctypes.c_void_p()))
    check_calls_of("libcusolver.so")
    check_calls_of("libtorch_cuda_linalg.so", least=3)
