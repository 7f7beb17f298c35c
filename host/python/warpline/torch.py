"""Sends PyTorch's FP32 matrix products on the GPU to Warpline, with no change to the model.

    import warpline
    warpline.torch.enable()

The switch is for the whole process, since PyTorch runs backward passes on threads of its own.
"""

import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from warpline import _native

__all__ = ["Stats", "disable", "enable", "enabled", "is_enabled", "stats"]


@dataclass(frozen=True)
class Stats:
    """How many of PyTorch's FP32 products on the GPU took which path, while Warpline was on."""

    warpline: int
    """Those that Warpline ran."""
    pytorch: int
    """Those that it left to PyTorch's own kernels."""
    kernels: dict[str, int]
    """The first, by Warpline's kernel."""
    reasons: dict[str, int]
    """The second, by the reason."""
    replayed: int
    """Those of Warpline's that had come before, and were queued as one CUDA graph."""
    fell_back: int | None
    """Finished products in which FP16 would not do for some tiles; `None` if none was watched."""


class _Setting(NamedTuple):
    on: bool
    force: bool = False
    count_fallbacks: bool = False


# The process's own setting, then one for each `enabled` block that is open. The last one holds.
_settings: dict[object, _Setting] = {"process": _Setting(on=False)}
_lock = threading.RLock()


def enable(*, force: bool = False, count_fallbacks: bool = False) -> None:
    """Has Warpline run `mm`, `addmm`, `bmm` and `baddbmm` in FP32 wherever it is faster.

    With `force` it also runs those that would gain nothing, which suits tests.
    `count_fallbacks` fills in `Stats.fell_back`, at the cost of a 4-byte copy for each product.
    """
    with _lock:
        _set(_innermost(), _Setting(True, force, count_fallbacks))


def disable() -> None:
    """Leaves PyTorch as it was before `enable`."""
    with _lock:
        _set(_innermost(), _Setting(on=False))


def is_enabled() -> bool:
    """Whether the switch is on."""
    with _lock:
        return _settings[_innermost()].on


@contextmanager
def enabled(
    on: bool = True, *, force: bool = False, count_fallbacks: bool = False
) -> Iterator[None]:
    """Switches Warpline on, or off, for a block or a decorated function."""
    block = object()
    with _lock:
        _set(block, _Setting(on, force, count_fallbacks))
    try:
        yield
    finally:
        # Blocks on different threads may end in any order.
        with _lock:
            del _settings[block]
            _apply(_settings[_innermost()])


def stats(*, reset: bool = False) -> Stats:
    """The counts so far, which `reset` then clears. This never waits for the GPU."""
    if sys.platform != "linux":
        return Stats(0, 0, {}, {}, 0, None)
    counts, replayed, fell_back = _native.take_counts(reset)
    kernels = {name: count for (is_ours, name), count in counts.items() if is_ours}
    reasons = {name: count for (is_ours, name), count in counts.items() if not is_ours}
    ours, theirs = sum(kernels.values()), sum(reasons.values())
    return Stats(ours, theirs, kernels, reasons, replayed, fell_back)


def _innermost() -> object:
    return next(reversed(_settings))


def _set(owner: object, setting: _Setting) -> None:
    _apply(setting)
    _settings[owner] = setting


def _apply(setting: _Setting) -> None:
    if not setting.on:
        if sys.platform == "linux":
            _native.unroute()
        return
    try:
        import torch
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"warpline.torch needs PyTorch: {error}", name="torch") from error
    if torch.version.cuda is None:
        return  # This build makes no products on an NVIDIA GPU.
    try:
        if sys.platform != "linux":
            raise RuntimeError("that needs Linux")
        _native.route(setting.force, setting.count_fallbacks)
    except RuntimeError as error:
        message = f"Warpline cannot take this PyTorch's products, which run as before: {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=4)
