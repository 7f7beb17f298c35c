"""`load`: a user's kernels, by name."""

import os
import sys
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from warpline._native import Kernel, Module
from warpline._report import Finding

_Row = tuple[str, str, str | None, int | None]


class KernelError(RuntimeError):
    """The simulator found a bug in a kernel. The launch has changed none of its arrays."""

    findings: list[Finding]


class KernelTypeError(KernelError, TypeError):
    """The kernel took an array's elements for another type."""


class KernelWarning(UserWarning):
    """The simulator saw a pattern that usually works."""


class Kernels:
    """What `load` found. Each kernel is an attribute, and an item by any name of its own."""

    def __init__(self, modules: dict[Module, list[str]]) -> None:
        """Each module has the symbols that are taken from it."""
        self._modules = modules

    def __getitem__(self, name: str) -> Kernel:
        exact = [module for module, symbols in self._modules.items() if name in symbols]
        found, causes = [], []
        for module in exact or self._modules:
            try:
                found.append(Kernel(module, name))
            except ValueError as cause:
                causes.append(str(cause))
        if len(found) > 1:
            raise KeyError(f"{len(found)} files have a kernel `{name}`; load just one of them")
        if not found:
            known = f"there is no kernel `{name}`; the kernels are: {', '.join(self)}"
            raise KeyError(causes[0] if len(causes) == 1 else known)
        return found[0]

    def __getattr__(self, name: str) -> Kernel:
        if name.startswith("__") or name == "_modules":
            raise AttributeError(name)
        try:
            kernel = self.__dict__[name] = self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None
        return kernel

    def __iter__(self) -> Iterator[str]:
        return (symbol for symbols in self._modules.values() for symbol in symbols)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self})

    def __repr__(self) -> str:
        return f"Kernels({', '.join(self)})"

    def dtype(self, struct: str) -> Any:  # noqa: ANN401
        """NumPy's dtype for a Rust struct that a kernel takes, with the compiler's layout."""
        for module in self._modules:
            if (dtype := module.dtype(struct)) is not None:
                return dtype
        raise KeyError(f"no kernel takes a struct `{struct}`")

    def set_variable(self, name: str, values: Any) -> None:  # noqa: ANN401
        """Fills the start of a constant or global variable from a NumPy array or scalar.

        It does so on every device, after the launches that are queued.
        """
        if not hasattr(values, "tobytes"):
            raise TypeError(f"values is a {type(values).__name__}; pass a NumPy array or scalar")
        if not any([module.set_variable(name, values.tobytes()) for module in self._modules]):
            raise KeyError(f"there is no variable `{name}`")


def load(path: str | os.PathLike[str], *, device: str | None = None) -> Kernels:
    """The kernels in the folder that `warpline build-ptx -o` wrote, or in any compiler's PTX file.

    `kernels.saxpy[grid, block](2.0, x, y)` launches one. Arrays on a GPU are used where they lie,
    on their library's current stream. Host arrays go to the first GPU, or else to the simulator,
    whose findings raise `KernelError`.

    Args:
        path: The folder or the file.
        device: Where host arrays go instead: `sim`, `gpu` or `gpu:N`. The default is the
            environment's WARPLINE_DEVICE.
    """
    path, chosen = Path(path), device or os.environ.get("WARPLINE_DEVICE") or "auto"

    @cache
    def read(file: Path) -> Module:
        # NVRTC ends its output with a null.
        text = file.read_bytes().rstrip(b"\0").decode("utf-8-sig", errors="replace")
        return Module(text, file, chosen)

    if not path.is_dir():
        return Kernels({read(path): read(path).symbols})
    modules: dict[Module, list[str]] = {}
    for own in map(read, sorted(path.glob("*.ptx"))):
        modules.setdefault(read(path / own.whole) if own.whole else own, []).extend(own.symbols)
    if not modules:
        raise FileNotFoundError(f"{path} has no .ptx file; `warpline build-ptx -o` writes them")
    return Kernels(modules)


def tell(output: str, findings: list[_Row], doubts: list[_Row]) -> None:
    """Gives the caller of a simulated launch what came of it."""
    sys.stdout.write(output)
    for doubt in _by_line(doubts):
        warnings.warn(doubt.message, KernelWarning, stacklevel=2)
    if found := _by_line(findings):
        is_mistyped = any(finding.kind == "wrong-type" for finding in found)
        text = "\n".join(f"{finding.kind}: {finding}" for finding in found)
        error = KernelTypeError(text) if is_mistyped else KernelError(text)
        error.findings = found
        raise error


def _by_line(rows: list[_Row]) -> list[Finding]:
    """One for each kind on each line, however many instructions unrolling has made of it."""
    found: dict[object, Finding] = {}
    for kind, message, file, line in rows:
        finding = Finding(kind=kind, message=message, file=file, line=line)
        found.setdefault((kind, file, line or message), finding)
    return list(found.values())
