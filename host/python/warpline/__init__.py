"""Fast FP32 products on NVIDIA GPUs, and a simulator that debugs PTX with no GPU.

`matmul`, `add` and `attention` take PyTorch, CuPy, JAX and NumPy arrays. `warpline.torch.enable()`
speeds up a PyTorch program as it stands, and `enable()` any other library that uses cuBLAS.
`load` launches your own kernels on those arrays, and `explain` shows what one does and costs.
"""

from warpline import _native
from warpline import torch as torch
from warpline._arithmetic import add, matmul, release_memory
from warpline._attention import attention
from warpline._explain import explain
from warpline._load import KernelError, Kernels, KernelWarning, load
from warpline._native import Kernel
from warpline._report import Finding, Report
from warpline._switch import disable, enable, stats

# `torch` is left out, or `from warpline import *` would hide PyTorch.
__all__ = [
    "Finding",
    "Kernel",
    "KernelError",
    "KernelWarning",
    "Kernels",
    "Report",
    "add",
    "attention",
    "disable",
    "enable",
    "explain",
    "load",
    "matmul",
    "release_memory",
    "stats",
]
__version__ = _native.VERSION
