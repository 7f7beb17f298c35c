"""Attention's part in `warpline.torch.enable`. The native half takes the calls that PyTorch would
fuse. Those for which it would write out the scores come here, if they are large enough to gain."""

import warnings
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from warpline import _native
from warpline._attention.autograd import is_plain, recorded
from warpline._attention.passes import Settings
from warpline._attention.shapes import folded
from warpline._libraries.torch import Adapter

# The first PyTorch whose operators have been checked against ours.
_OLDEST = "2.11"
# No tensor has this dispatch key, so only the native half's detour reaches the kernels below.
_DETOUR = "TESTING_ONLY_GenericMode"


@cache
def route() -> object:
    """Has PyTorch's attention follow the switch from now on. The result holds the kernels."""
    if torch.__version__ < _OLDEST or torch.version.cuda is None or not _native.has_torch():
        return None
    kernels = torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call, unused-ignore]
    for name, kernel in _KERNELS.items():
        kernels.impl(name, kernel, _DETOUR)  # type: ignore[no-untyped-call, unused-ignore]
    try:
        keys = torch._C.DispatchKeySet(torch._C._dispatch_key_parse(_DETOUR))
        _native.route_attention(keys.raw_repr())
    except RuntimeError as error:
        message = f"Warpline cannot take all of this PyTorch's attention: {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=4)
    return kernels


def _attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    dropout: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> tuple[Tensor, Tensor | None]:
    tensors = [q, k, v] if mask is None else [q, k, v, mask]
    # PyTorch words the errors for these.
    is_valid = not (is_causal and mask is not None) and 0 <= dropout <= 1
    if torch._C._len_torch_dispatch_stack():
        if is_valid and _is_compiling_groups(q, k, v):
            k, v = (tensor.repeat_interleave(q.shape[1] // k.shape[1], 1) for tensor in (k, v))
            out = functional.scaled_dot_product_attention(
                q, k, v, mask, dropout, is_causal, scale=scale
            )
            return out.contiguous(), None
    elif is_valid and _can_take(tensors, enable_gqa):
        library, settings = Adapter(q.device), Settings(is_causal, scale, is_counted=True)
        try:
            inputs, shape = folded(library, tensors)
            return recorded(library, inputs, settings, dropout).view(shape), None
        except ValueError:
            _native.decline_attention()
    else:
        _native.decline_attention()
    as_before: tuple[Tensor, Tensor] = torch._scaled_dot_product_attention_math(
        q, k, v, mask, dropout, is_causal, scale=scale, enable_gqa=enable_gqa
    )
    return as_before


def _can_take(tensors: list[Tensor], enable_gqa: bool) -> bool:
    q, k, v = tensors[:3]
    if enable_gqa:
        heads_agree = min(q.ndim, k.ndim, v.ndim) > 2 and q.shape[-3] >= max(
            k.shape[-3], v.shape[-3]
        )
    else:
        heads_agree = len({tensor.shape[-3] for tensor in (q, k, v) if tensor.ndim > 2} - {1}) < 2
    return (
        heads_agree
        and all(is_plain(tensor) and tensor.device == q.device for tensor in tensors)
        and torch.autograd.forward_ad._current_level < 0
        and not torch._C._are_functorch_transforms_active()
    )


def _is_compiling_groups(q: Tensor, k: Tensor, v: Tensor) -> bool:
    """Whether `torch.compile` is tracing grouped heads.

    Repeated, they reach the fused operator. The graph then needs nothing of Warpline's, so it may
    be cached, and run with the switch off.
    """
    return (
        torch._guards.CompileContext.try_get() is not None
        and not torch.compiler.is_exporting()
        and q.ndim == k.ndim == v.ndim == 4
        and k.shape[1] == v.shape[1]
        and q.shape[1] % k.shape[1] == 0
    )


def _layer(
    x: Tensor,
    _k: Tensor,
    _v: Tensor,
    channels: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    hidden: Tensor,
    *_: object,
) -> tuple[Tensor, None]:
    """`nn.MultiheadAttention`'s fast path, for which any mask is true where a key is hidden."""
    batch, tokens, _channels = x.shape
    projected = functional.linear(x, in_weight, in_bias).view(batch, tokens, 3, heads, -1)
    # Modules expand a mask to every head, and it need not be inverted for each.
    hidden = hidden[tuple(slice(None if stride else 1) for stride in hidden.stride())]
    seen = (hidden[:, None, None] if hidden.ndim == 2 else hidden).logical_not().to(x.device)
    inputs = [*projected.permute(2, 0, 3, 1, 4), seen]
    out = recorded(Adapter(x.device), inputs, Settings(is_counted=True))
    merged = out.transpose(1, 2).reshape(batch, tokens, channels)
    return functional.linear(merged, out_weight, out_bias), None


_KERNELS = {
    "_scaled_dot_product_attention_math": _attention,
    "_native_multi_head_attention": _layer,
}
