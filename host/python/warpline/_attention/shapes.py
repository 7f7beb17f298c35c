"""PyTorch's rules for attention's shapes, brought down to `[batch, heads, tokens, channels]`."""

from math import lcm, prod

from warpline._arithmetic import broadcast
from warpline._libraries import Array, Library, Shape


def folded(library: Library, arrays: list[Array]) -> tuple[list[Array], Shape]:
    """q, k, v and any mask in four dimensions, where a size of 1 broadcasts.

    They are views, unless several batch dimensions cannot be made one. With them comes the
    result's shape.
    """
    given = [tuple(array.shape) for array in arrays]

    def unfit(why: str) -> ValueError:
        return ValueError("q is {}, k is {} and v is {}: ".format(*given) + why)

    if min(map(len, given[:3])) < 2:
        raise unfit("each needs at least two dimensions")
    dimensions = max(map(len, given[:3]))
    q, k, v, *mask = ((1,) * (max(dimensions, 4) - len(shape)) + shape for shape in given)
    if q[-1] != k[-1]:
        raise unfit("q and k differ in width")
    if k[-2] != v[-2]:
        raise unfit("k and v differ in length")
    batch = broadcast(q[:-3], k[:-3])
    if batch is None or (batch := broadcast(batch, v[:-3])) is None:
        raise unfit("their leading dimensions do not broadcast")
    key_heads = lcm(k[-3], v[-3])
    heads = q[-3] if q[-3] != 1 or key_heads not in (k[-3], v[-3]) else key_heads
    if heads != key_heads and (key_heads == 0 or heads % key_heads):
        raise unfit("the heads of k and v must divide q's")
    scores = (*batch, heads, q[-2], k[-2])[-dimensions:]
    if mask and broadcast(given[3], scores) != scores:
        raise ValueError(
            f"attn_mask is {given[3]}, which does not broadcast to the scores' {scores}"
        )

    def fold(array: Array, shape: Shape, copies_of_each_head: int = 1) -> Array:
        its_batch, (its_heads, *rest) = shape[:-3], shape[-3:]
        wide_batch = its_batch if prod(its_batch) == 1 else batch
        if (wide_batch, copies_of_each_head) != (its_batch, 1):
            wide = (*wide_batch, its_heads, copies_of_each_head, *rest)
            array = library.packed(array.reshape((*its_batch, its_heads, 1, *rest)), wide)
        shape = (prod(wide_batch), its_heads * copies_of_each_head, *rest)
        return array if array.shape == shape else array.reshape(shape)

    copies = [1, *(key_heads // of[-3] if of[-3] > 1 else 1 for of in (k, v)), 1]
    return list(map(fold, arrays, (q, k, v, *mask), copies)), (*scores[:-1], v[-1])
