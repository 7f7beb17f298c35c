from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, NoReturn, TypeVar, final

from warpline._explain import Size, _Launch

__all__ = [
    "VERSION",
    "Kernel",
    "Launch",
    "Module",
    "View",
    "add",
    "add_small",
    "attend",
    "command",
    "decline_attention",
    "has_torch",
    "holds_matrices",
    "matmul",
    "rehearse_attention",
    "release_memory",
    "route",
    "route_attention",
    "simulate",
    "take_counts",
    "wait",
]

_ArrayT = TypeVar("_ArrayT")

VERSION: str

@final
class View:
    def __new__(cls, capsule: object) -> View: ...
    @property
    def is_row_major(self) -> bool: ...

@final
class Module:
    def __new__(cls, text: str, path: str | PathLike[str], device: str) -> Module: ...
    @property
    def symbols(self) -> list[str]: ...
    @property
    def whole(self) -> str | None: ...
    def dtype(self, name: str) -> Any: ...  # noqa: ANN401
    def set_variable(self, name: str, bytes: bytes) -> bool: ...

@final
class Kernel:
    def __new__(cls, module: Module, name: str) -> Kernel: ...
    def __getitem__(
        self, shape: tuple[Size, Size | None] | tuple[Size, Size | None, int], /
    ) -> Launch: ...
    def __call__(self, *args: object, **keywords: object) -> NoReturn: ...

@final
class Launch:
    def __call__(self, *args: object, **keywords: object) -> None: ...

def add(a: View, b: View, c: View, stream: int) -> bool: ...
def add_small(a: _ArrayT, b: _ArrayT) -> _ArrayT | None: ...
def holds_matrices(view: View) -> bool: ...
def matmul(a: View, b: View, c: View, stream: int, ordered: bool) -> bool: ...
def attend(
    inputs: Sequence[View],
    others: Sequence[View],
    is_causal: bool,
    scale: float | None,
    dropout: tuple[float, int] | None,
    stream: int,
    allocate: Callable[[int], View],
    is_counted: bool,
) -> None: ...
def wait(output: View) -> None: ...
def release_memory() -> None: ...
def simulate(launch: _Launch, buffers: Sequence[str]) -> tuple[list[str], list[bytes]]: ...
def command(arguments: Sequence[str]) -> int: ...

# On Linux with glibc alone.
def route(torch: bool, others: bool, force: bool, count_fallbacks: bool) -> None: ...
def has_torch() -> bool: ...
def route_attention(detour: int) -> None: ...
def decline_attention() -> None: ...
def rehearse_attention(device: str | None) -> None: ...
def take_counts(reset: bool) -> tuple[dict[tuple[str, bool, str], int], int, int | None]: ...
