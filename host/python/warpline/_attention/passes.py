"""Attention's two passes on arrays of four dimensions: q, k, v and perhaps a mask."""

from typing import NamedTuple

from warpline import _native
from warpline._libraries import Array, Library, Shape

# The floats that a backward pass needs for each query.
_STATISTICS = 3


class Settings(NamedTuple):
    is_causal: bool = False
    scale: float | None = None
    dropout: tuple[float, int] | None = None
    """The probability, and the address of the seed."""
    is_counted: bool = False
    """Whether `warpline.torch.stats` hears of it."""


def forward(
    library: Library, inputs: list[Array], settings: Settings, *, has_statistics: bool = False
) -> list[Array]:
    """The output, and perhaps the statistics."""
    batch, heads, _ = _sizes(inputs)
    widths = (inputs[2].shape[3], _STATISTICS)[: 1 + has_statistics]
    shapes: list[Shape] = [(batch, heads, inputs[0].shape[2], width) for width in widths]
    return _run(library, inputs, [], shapes, settings)


def backward(
    library: Library, inputs: list[Array], read: list[Array], settings: Settings, *, of_scores: bool
) -> list[Array]:
    """From the output, the statistics and the output's gradient: those of q, k and v, once they are
    broadcast, and perhaps of the scores."""
    (q, k, v), (batch, heads, key_heads) = (array.shape for array in inputs[:3]), _sizes(inputs)
    shapes = [(batch, heads, *q[2:]), (batch, key_heads, *k[2:]), (batch, key_heads, *v[2:])]
    shapes += [(batch, heads, q[2], k[2])] * of_scores
    return _run(library, inputs, read, shapes, settings)


def _sizes(inputs: list[Array]) -> tuple[int, int, int]:
    """The batch, the heads and the key heads."""

    def whole(*sizes: int) -> int:
        return next((size for size in sizes if size != 1), 1)

    q, k, v = (array.shape for array in inputs[:3])
    return whole(q[0], k[0], v[0]), whole(q[1], k[1], v[1]), whole(k[1], v[1])


def _run(
    library: Library,
    inputs: list[Array],
    read: list[Array],
    shapes: list[Shape],
    settings: Settings,
) -> list[Array]:
    results = [library.empty(shape) for shape in shapes]
    # These keep their memory until the work is queued, or for JAX done.
    views, others = ([*map(library.view, arrays)] for arrays in (inputs, read + results))
    scratch = []

    def allocate(size: int) -> _native.View:
        scratch.append(library.view(library.empty(((size + 3) // 4,))))
        return scratch[-1]

    is_causal, scale, dropout, is_counted = settings
    _native.attend(views, others, is_causal, scale, dropout, library.stream, allocate, is_counted)
    written = zip(results, others[len(read) :], strict=True)
    return [library.finish(result, view, is_out=False) for result, view in written]
