"""The switch that has Warpline stand in for cuBLAS, and its statistics.

It is for the whole process, since PyTorch runs backward passes on threads of its own.
"""

import sys
import threading
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from warpline import _native

IS_AVAILABLE = hasattr(_native, "route")


@dataclass(frozen=True)
class Stats:
    """How many single-precision calls took which path, while Warpline was on for their library."""

    warpline: int
    """Those that Warpline ran."""
    pytorch: int
    """Those that it left to the library's own kernels."""
    kernels: dict[str, int]
    """The first, by Warpline's kernel."""
    reasons: dict[str, int]
    """The second, by the reason."""
    replayed: int
    """Those of Warpline's that had come before, and were queued as one CUDA graph."""
    fell_back: int | None
    """Finished products in which FP16 would not do for some tiles; `None` if none was watched."""
    routines: dict[str, int] = field(default_factory=dict)
    """Warpline's, by the routine."""


@dataclass(frozen=True)
class Setting:
    torch: bool = False
    """For PyTorch, and for cuSOLVER."""
    others: bool = False
    force: bool = False
    count_fallbacks: bool = False


# The process's own setting, then one for each block that is open. The last one holds.
_settings: dict[object, Setting] = {"process": Setting()}
_lock = threading.RLock()


def enable(*, force: bool = False, count_fallbacks: bool = False) -> None:
    """Has Warpline run every library's FP32 and complex products and solves, where it is faster.

    That includes libraries that are imported later. The options are `warpline.torch.enable`'s.
    """
    if not IS_AVAILABLE:
        message = "Warpline can stand in for cuBLAS only on Linux, so everything runs as before"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    change(torch=True, others=True, force=force, count_fallbacks=count_fallbacks)


def disable() -> None:
    """Leaves every library's calls to cuBLAS, PyTorch's too."""
    change(torch=False, others=False)


def stats(*, reset: bool = False) -> Stats:
    """The counts so far, which `reset` then clears. This never waits for the GPU."""
    counts, replayed, fell_back = _native.take_counts(reset) if IS_AVAILABLE else ({}, 0, None)
    kernels, reasons, routines = Counter[str](), Counter[str](), Counter[str]()
    for (routine, is_ours, why), count in counts.items():
        (kernels if is_ours else reasons)[why] += count
        if is_ours:
            routines[routine] += count
    ours, theirs = kernels.total(), reasons.total()
    return Stats(ours, theirs, dict(kernels), dict(reasons), replayed, fell_back, dict(routines))


def current() -> Setting:
    with _lock:
        return next(reversed(_settings.values()))


def change(**changes: bool) -> None:
    """Changes the setting that holds."""
    with _lock:
        _settings[next(reversed(_settings))] = replace(current(), **changes)
        _apply(current())
        if IS_AVAILABLE and current().torch and hasattr(sys.modules.get("torch"), "library"):
            from warpline._attention.routing import route

            route()


@contextmanager
def block() -> Iterator[None]:
    """Undoes the changes that are made inside it."""
    key = object()
    with _lock:
        _settings[key] = current()
    try:
        yield
    finally:
        # Blocks on different threads may end in any order.
        with _lock:
            del _settings[key]
            _apply(current())


def _apply(setting: Setting) -> None:
    if IS_AVAILABLE:
        _native.route(setting.torch, setting.others, setting.force, setting.count_fallbacks)
