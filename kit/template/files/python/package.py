"""PyTorch operators, whose kernels are in kernels/src/lib.rs."""

from pathlib import Path
from typing import Any

import torch
import warpline
from torch import Tensor

kernels = warpline.load(Path(__file__).parent / "ptx")

THREADS = 256


def _blocks(x: Tensor) -> int:
    return (x.numel() + THREADS - 1) // THREADS


@torch.library.custom_op("PROJECT_CRATE::silu", mutates_args=())
def silu(x: Tensor) -> Tensor:
    """x · sigmoid(x), for a tensor of float32."""
    y = x.new_empty(x.shape)
    kernels.silu[_blocks(x), THREADS](x.contiguous(), y)
    return y


@torch.library.custom_op("PROJECT_CRATE::silu_backward", mutates_args=())
def _silu_backward(x: Tensor, dy: Tensor) -> Tensor:
    dx = x.new_empty(x.shape)
    kernels.silu_backward[_blocks(x), THREADS](x.contiguous(), dy.contiguous(), dx)
    return dx


def _shaped_like(x: Tensor, *others: Tensor) -> Tensor:
    """What torch.compile traces in place of a launch."""
    return x.new_empty(x.shape)


def _save(ctx: Any, inputs: tuple[Tensor], output: Tensor) -> None:  # noqa: ANN401
    ctx.save_for_backward(*inputs)


def _gradient(ctx: Any, dy: Tensor) -> Tensor:  # noqa: ANN401
    return _silu_backward(*ctx.saved_tensors, dy)


silu.register_fake(_shaped_like)
_silu_backward.register_fake(_shaped_like)
silu.register_autograd(_gradient, setup_context=_save)
