"""`attention`, for any array library."""

import sys
from contextlib import nullcontext
from typing import cast

from warpline._arithmetic import ArrayT
from warpline._attention.passes import Settings, forward
from warpline._attention.shapes import folded
from warpline._libraries import library_of


def attention(
    q: ArrayT,
    k: ArrayT,
    v: ArrayT,
    attn_mask: ArrayT | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
) -> ArrayT:
    """`softmax(scale * q @ k.mT + attn_mask) @ v`, as PyTorch's `scaled_dot_product_attention`.

    `q` is `[..., heads, queries, width]`, and `k` and `v` are `[..., heads, keys, width]`, with
    widths of at most 256. Leading dimensions broadcast, and fewer heads of `k` and `v` each serve a
    run of `q`'s. The mask holds floats to add, or booleans that are true where a key is seen.
    A query that sees no key gives zeros. `scale` is one over the root of the width, unless given.

    The arrays are as for `matmul`, and PyTorch's record their gradients.
    """
    # The checks refuse a tensor that requires grad, unless none is being recorded.
    with getattr(sys.modules.get("torch"), "no_grad", nullcontext)():
        library = library_of(q=q, k=k, v=v, attn_mask=attn_mask)
    inputs, shape = folded(library, [q, k, v] if attn_mask is None else [q, k, v, attn_mask])
    settings = Settings(bool(is_causal), None if scale is None else float(scale))
    if library.name == "PyTorch":
        from warpline._attention.autograd import recorded

        return cast(ArrayT, recorded(library, inputs, settings).view(shape))
    return cast(ArrayT, forward(library, inputs, settings)[0].reshape(shape))
