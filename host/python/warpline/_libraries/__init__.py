"""What differs between array libraries. Each has a module, imported when its arrays first come."""

import sys
from abc import ABC, abstractmethod
from functools import cache
from importlib import import_module
from typing import Any, ClassVar, NamedTuple, TypeAlias

from warpline._native import View

Shape = tuple[int, ...]
# Of libraries that need not be installed.
Array: TypeAlias = Any
Device: TypeAlias = Any

# Each library's module, and the types there that are its arrays.
_ARRAY_TYPES = {
    "numpy": ("ndarray", "generic"),
    "torch": ("Tensor",),
    "cupy": ("ndarray",),
    "jax": ("Array",),
}


class Loan(NamedTuple):
    """An array's memory, as one of the user's kernels is lent it."""

    address: int
    bytes: int
    is_contiguous: bool
    # None in host memory.
    gpu: int | None = None
    # None if the library shows none, so that the launch must be waited for.
    stream: int | None = None
    is_writable: bool = True
    is_tensor: bool = False


class Library(ABC):
    """One library, on the device and the stream of one call."""

    name: ClassVar[str]
    float32: ClassVar[object]
    boolean: ClassVar[object]
    stream = 0

    def __init__(self, device: Device) -> None:
        self.device = device

    @staticmethod
    @abstractmethod
    def locate(name: str, array: Array) -> Device:
        """The array's device. Raises if the array, called `name`, is of a sort that will not do."""

    @staticmethod
    @abstractmethod
    def lend(name: str, array: Array) -> Loan | None:
        """As `locate`, for an array of any dtype. None for a scalar."""

    @staticmethod
    def current_place() -> tuple[int, int] | None:
        """The library's current GPU and stream, if it has started CUDA."""
        return None

    @abstractmethod
    def view(self, array: Array) -> View:
        """The array's memory, ready for work on `stream`."""

    @abstractmethod
    def empty(self, shape: Shape) -> Array:
        """A new array in row-major order."""

    def empty_like(self, array: Array) -> Array:
        """A new array, with its axes in the same order if the library can do that."""
        return self.empty(array.shape)

    @abstractmethod
    def packed(self, array: Array, shape: Shape) -> Array:
        """The array broadcast to `shape`, in row-major order: itself if it is so already."""

    def assign(self, target: Array, source: Array) -> None:
        """Copies `source` into `target`."""
        target[...] = source

    def finish(self, array: Array, view: View, *, is_out: bool) -> Array:
        """What to return, once the work that writes `array` through `view` is queued."""
        return array


def library_of(**operands: Array) -> Library:
    """The library of a call's arrays, which go by their parameters' names.

    Raises unless all are float32, of that library, on one device, and plain memory that no
    derivative or trace depends on. `out` is written, and `attn_mask` may be boolean. Those two
    may be None.
    """
    (first, leader), *_ = operands.items()
    kind, device = _kind(first, leader), None
    for name, array in operands.items():
        if array is None and name in ("out", "attn_mask"):
            continue
        if type(array) is not type(leader) and (other := _kind(name, array)) is not kind:
            raise TypeError(
                f"{first} is a {kind.name} array and {name} is a {other.name} array; "
                "they must be of one library, on one device"
            )
        place = kind.locate(name, array)
        if array.dtype != kind.float32 and (name, array.dtype) != ("attn_mask", kind.boolean):
            raise TypeError(f"{name} has dtype {array.dtype}; Warpline takes only float32")
        if name == first:
            device = place
        elif place != device:
            raise ValueError(
                f"{first} is on {device} and {name} is on {place}; they must be on one device"
            )
    return kind(device)


def lend(name: str, value: object) -> Loan | None:
    """The memory of a kernel's argument. None if it is no array."""
    adapter = _adapter_of(value)
    if adapter is None and isinstance(value, getattr(sys.modules.get("jax"), "Ref", ())):
        adapter = _adapter("jax")
    return adapter.lend(name, value) if adapter else None


def current_place() -> tuple[int, int] | None:
    """The GPU and the stream for a kernel that is given no array."""
    places = (_adapter(it).current_place() for it in ("torch", "cupy") if it in sys.modules)
    return next(filter(None, places), None)


def _kind(name: str, array: object) -> type[Library]:
    if adapter := _adapter_of(array):
        return adapter
    raise TypeError(
        f"{name} is a {type(array).__name__}; "
        "Warpline takes float32 arrays of NumPy, PyTorch, CuPy and JAX"
    )


def _adapter_of(array: object) -> type[Library] | None:
    for library, types in _ARRAY_TYPES.items():
        # An array cannot be of a library that nothing has imported.
        module = sys.modules.get(library)
        for attribute in types:
            if isinstance(array, getattr(module, attribute, ())):
                return _adapter(library)
    return None


@cache
def _adapter(library: str) -> type[Library]:
    adapter: type[Library] = import_module(f"{__name__}.{library}").Adapter
    return adapter
