"""The gallery's kernels as functions of PyTorch's tensors, of bfloat16 unless they say otherwise.

First compile them, in this folder: `warpline build-ptx .. -o ptx`.
"""

from math import prod
from pathlib import Path
from typing import Any

import torch
import warpline
from torch import Tensor

kernels = warpline.load(Path(__file__).parent / "ptx")

THREADS = 256
PACK = 8


def _blocks(count: int, each: int) -> int:
    return (count + each - 1) // each


def gelu(x: Tensor) -> Tensor:
    y = x.new_empty(x.shape)
    kernels.gelu[_blocks(x.numel(), THREADS * PACK), THREADS](x.contiguous(), y)
    return y


def softmax(x: Tensor) -> Tensor:
    """Along the last dimension."""
    y = x.new_empty(x.shape)
    kernels.online_softmax[prod(x.shape[:-1]), THREADS](x.contiguous(), y, x.shape[-1])
    return y


def rotary(x: Tensor, positions: Tensor, frequencies: Tensor) -> Tensor:
    """`x` is tokens × heads × width, with a position of int32 for each token, and half as many
    frequencies of float32 as it is wide."""
    tokens, heads, width = x.shape
    if (positions.shape, 2 * frequencies.numel()) != ((tokens,), width):
        raise ValueError(f"x needs {tokens} positions and {width / 2:g} frequencies")
    y = x.new_empty(x.shape)
    kernels.rotary[tokens, (8, 8)](x.contiguous(), positions, frequencies, heads, y)
    return y


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """The product, in float32, of two matrices of bfloat16 or float16."""
    (m, k), n = a.shape, b.shape[1]
    if b.shape[0] != k:
        raise ValueError(f"b needs {k} rows")
    c = a.new_empty((m, n), dtype=torch.float32)
    kernel = kernels.matmul_f16 if a.dtype == torch.float16 else kernels.matmul_bf16
    kernel[(_blocks(n, 128), _blocks(m, 128)), THREADS](a.contiguous(), b.contiguous(), c, m, n, k)
    return c


def rms_norm(x: Tensor, weight: Tensor, epsilon: float = 1e-6) -> Tensor:
    """Along the last dimension. It is an operator, so it has gradients and can be compiled."""
    if weight.shape != x.shape[-1:]:
        raise ValueError(f"x needs {x.shape[-1]} weights")
    return _forward(x.contiguous(), weight.contiguous(), epsilon)[0]


@torch.library.custom_op("gallery::rms_norm", mutates_args=())
def _forward(x: Tensor, weight: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    y, scales = _empty_outputs(x)
    kernels.rms_norm[scales.numel(), THREADS](x, weight, epsilon, y, scales)
    return y, scales


@torch.library.custom_op("gallery::rms_norm_backward", mutates_args=())
def _backward(x: Tensor, weight: Tensor, scales: Tensor, dy: Tensor) -> tuple[Tensor, Tensor]:
    dx, dweight = _empty_gradients(x, weight)
    rows, dy = scales.numel(), dy.contiguous()
    kernels.rms_norm_backward[rows, THREADS](x, weight, scales, dy, dx)
    grid = _blocks(weight.numel(), THREADS * PACK), min(rows, 256)
    kernels.rms_norm_weight_backward[grid, THREADS](x, scales, dy, dweight.zero_())
    return dx, dweight


@_forward.register_fake
def _empty_outputs(x: Tensor, *others: object) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape), x.new_empty(x.shape[:-1], dtype=torch.float32)


@_backward.register_fake
def _empty_gradients(x: Tensor, weight: Tensor, *others: object) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape), x.new_empty(weight.shape, dtype=torch.float32)


def _save(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, ...]) -> None:  # noqa: ANN401
    ctx.save_for_backward(*inputs[:2], output[1])


def _gradients(ctx: Any, dy: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:  # noqa: ANN401
    return *_backward(*ctx.saved_tensors, dy), None


_forward.register_autograd(_gradients, setup_context=_save)
