from collections.abc import Sequence
from typing import final

from warpline._explain import _Launch

__all__ = [
    "VERSION",
    "View",
    "add",
    "command",
    "has_torch",
    "holds_matrices",
    "matmul",
    "release_memory",
    "route",
    "simulate",
    "take_counts",
    "wait",
]

VERSION: str

@final
class View:
    def __new__(cls, capsule: object) -> View: ...
    @property
    def is_row_major(self) -> bool: ...

def add(a: View, b: View, c: View, stream: int) -> bool: ...
def holds_matrices(view: View) -> bool: ...
def matmul(a: View, b: View, c: View, stream: int, ordered: bool) -> bool: ...
def wait(output: View) -> None: ...
def release_memory() -> None: ...
def simulate(launch: _Launch, buffers: Sequence[str]) -> tuple[list[str], list[bytes]]: ...
def command(arguments: Sequence[str]) -> int: ...

# On Linux with glibc alone.
def route(torch: bool, others: bool, force: bool, count_fallbacks: bool) -> None: ...
def has_torch() -> bool: ...
def take_counts(reset: bool) -> tuple[dict[tuple[str, bool, str], int], int, int | None]: ...
