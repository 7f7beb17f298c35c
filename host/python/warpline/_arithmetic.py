"""`matmul` and `add`: NumPy's rules for shapes, and a copy only where a kernel needs one."""

from collections.abc import Callable
from itertools import zip_longest
from typing import Literal, Protocol, TypeVar, cast

from warpline import _native
from warpline._libraries import Array, Library, Shape, library_of


class _Shaped(Protocol):
    @property
    def shape(self) -> Shape: ...


ArrayT = TypeVar("ArrayT", bound=_Shaped)


def matmul(
    a: ArrayT,
    b: ArrayT,
    *,
    out: ArrayT | None = None,
    precision: Literal["auto", "ordered"] = "auto",
) -> ArrayT:
    """`a @ b` by NumPy's rules, for float32 arrays of one library on one device.

    Arrays on a GPU are used where they lie, on their library's current stream. Arrays in host
    memory are multiplied on the first GPU, or on the CPU if there is none.

    `auto` takes the fastest kernel that is as accurate as FP32. `ordered` gives the same bits on
    every device.
    """
    if precision not in ("auto", "ordered"):
        raise ValueError(f"precision is {precision!r}; it must be 'auto' or 'ordered'")
    library = library_of(a=a, b=b, out=out)
    shape = _product_shape(tuple(a.shape), tuple(b.shape))
    _check_out(out, shape)
    left, right = _matrices(library, a), _matrices(library, b)

    def write(c: _native.View) -> bool:
        return _native.matmul(left, right, c, library.stream, precision == "ordered")

    return cast(ArrayT, _compute(library, write, shape, out))


def add(a: ArrayT, b: ArrayT, *, out: ArrayT | None = None) -> ArrayT:
    """`a + b` by NumPy's rules, for the arrays that `matmul` takes. `out` may be `a` or `b`."""
    if out is None and type(a).__module__ == "numpy":
        small = _native.add_small(a, b)
        if small is not None:
            return small
    library = library_of(a=a, b=b, out=out)
    shape = broadcast(tuple(a.shape), tuple(b.shape))
    if shape is None:
        raise ValueError(f"cannot add {tuple(a.shape)} and {tuple(b.shape)}: they do not broadcast")
    _check_out(out, shape)
    if a.shape == b.shape:
        c = library.empty_like(a) if out is None else out
        view = library.view(c)
        if _native.add(library.view(a), library.view(b), view, library.stream):
            return cast(ArrayT, library.finish(c, view, is_out=out is not None))
        del c, view
    left, right = (library.view(library.packed(array, shape)) for array in (a, b))

    def write(c: _native.View) -> bool:
        return _native.add(left, right, c, library.stream)

    return cast(ArrayT, _compute(library, write, shape, out))


def release_memory() -> None:
    """Gives `matmul`'s idle scratch back to the driver. Wait for queued products first."""
    _native.release_memory()


def _compute(
    library: Library, write: Callable[[_native.View], bool], shape: Shape, out: Array | None
) -> Array:
    """Has `write` fill `out`. If it cannot, or there is none, it fills a new array."""
    if out is not None and write(view := library.view(out)):
        return library.finish(out, view, is_out=True)
    result = library.empty(shape)
    if not write(view := library.view(result)):
        raise RuntimeError(f"{library.name} gave arrays that are not in row-major order")
    if out is None:
        return library.finish(result, view, is_out=False)
    library.assign(out, result)
    return out


def _matrices(library: Library, array: Array) -> _native.View:
    view = library.view(array)
    if _native.holds_matrices(view):
        return view
    return library.view(library.packed(array, tuple(array.shape)))


def _product_shape(a: Shape, b: Shape) -> Shape:
    if not a or not b:
        raise ValueError(f"cannot multiply {a} by {b}: each needs at least one dimension")
    inner, columns = (b[0], ()) if len(b) == 1 else (b[-2], b[-1:])
    if a[-1] != inner:
        raise ValueError(
            f"cannot multiply {a} by {b}: the inner dimensions, {a[-1]} and {inner}, differ"
        )
    stack = broadcast(a[:-2], b[:-2])
    if stack is None:
        raise ValueError(
            f"cannot multiply {a} by {b}: the stacks {a[:-2]} and {b[:-2]} do not broadcast"
        )
    return stack + a[-2:-1] + columns


def broadcast(a: Shape, b: Shape) -> Shape | None:
    if a == b:
        return a
    pairs = list(zip_longest(reversed(a), reversed(b), fillvalue=1))
    if any(x != y and 1 not in (x, y) for x, y in pairs):
        return None
    return tuple(y if x == 1 else x for x, y in reversed(pairs))


def _check_out(out: Array | None, shape: Shape) -> None:
    if out is not None and tuple(out.shape) != shape:
        raise ValueError(f"out has shape {tuple(out.shape)}, but the result has shape {shape}")
