"""Sends PyTorch's FP32 products, solves and attention on the GPU to Warpline.

    import warpline
    warpline.torch.enable()

The model needs no change, and the switch is for the whole process.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from warpline import _native, _switch
from warpline._switch import Stats, stats

__all__ = ["Stats", "disable", "enable", "enabled", "is_enabled", "stats"]


def enable(*, force: bool = False, count_fallbacks: bool = False) -> None:
    """Has Warpline run matrix products, attention and the solvers' parts where it is faster.

    With `force` it also runs those that would gain nothing, which suits tests.
    `count_fallbacks` fills in `Stats.fell_back`, at the cost of a 4-byte copy for each product.
    """
    try:
        import torch
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"warpline.torch needs PyTorch: {error}", name="torch") from error
    _switch.change(torch=True, force=force, count_fallbacks=count_fallbacks)
    # A build with no CUDA makes no products on an NVIDIA GPU.
    if torch.version.cuda is not None and not (_switch.IS_AVAILABLE and _native.has_torch()):
        message = (
            "Warpline cannot take this PyTorch's products, which run as before: that needs Linux, "
            "and a libtorch_cuda.so that calls a shared cuBLAS library"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=2)


def disable() -> None:
    """Leaves PyTorch as it was before `enable`."""
    _switch.change(torch=False)


def is_enabled() -> bool:
    """Whether the switch is on."""
    return _switch.current().torch


@contextmanager
def enabled(
    on: bool = True, *, force: bool = False, count_fallbacks: bool = False
) -> Iterator[None]:
    """Switches Warpline on, or off, for a block or a decorated function."""
    with _switch.block():
        if on:
            enable(force=force, count_fallbacks=count_fallbacks)
        else:
            disable()
        yield
