"""Attention on PyTorch's tensors, with gradients of any order."""

from typing import Any, TypeAlias

import torch
from torch import Tensor

from warpline._attention.passes import Settings, backward, forward
from warpline._libraries import Library

# The widest values that attention takes.
_WIDEST = 256
# What a forward pass leaves for its backward pass, under any names.
_Context: TypeAlias = Any


def recorded(
    library: Library, inputs: list[Tensor], settings: Settings, dropout: float = 0.0
) -> Tensor:
    """The output for inputs of four dimensions. Dropout draws on their device's generator."""
    seed = torch.randint(2**63 - 1, (), device=library.device) if dropout else None
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs):
        out: Tensor = _Attention.apply(type(library), settings, dropout, seed, *inputs)  # type: ignore[no-untyped-call, unused-ignore]
    else:
        (out,) = forward(library, inputs, _dropping(settings, dropout, seed))
    return out


def is_plain(tensor: Tensor) -> bool:
    """Whether it is its memory and nothing more: no subclass, and no transform's wrapper."""
    functorch = torch._C._functorch
    return type(tensor) in (Tensor, torch.nn.Parameter) and not (
        functorch.is_functorch_wrapped_tensor(tensor) or functorch.is_legacy_batchedtensor(tensor)
    )


def _dropping(settings: Settings, probability: float, seed: Tensor | None) -> Settings:
    return settings if seed is None else settings._replace(dropout=(probability, seed.data_ptr()))


class _Attention(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    @staticmethod
    def forward(
        ctx: _Context,
        adapter: type[Library],
        settings: Settings,
        dropout: float,
        seed: Tensor | None,
        *inputs: Tensor,
    ) -> Tensor:
        library, dropping = adapter(inputs[0].device), _dropping(settings, dropout, seed)
        results: list[Tensor] = forward(library, [*inputs], dropping, has_statistics=True)
        out, statistics = results
        # PyTorch's unfused output may be changed in place. So what is saved has a version of its
        # own, and an empty tensor that shares the output's tells whether to compute it again.
        witness = out.detach()
        witness.data = out.new_empty(0)
        ctx.call, ctx.witness = (adapter, settings, dropout), (witness, witness._version)
        ctx.save_for_backward(seed, out.data, statistics, *inputs)
        return out

    @staticmethod
    def backward(ctx: _Context, of_out: Tensor) -> tuple[Tensor | None, ...]:
        (adapter, settings, dropout), is_wanted = ctx.call, ctx.needs_input_grad[4:]
        seed, out, statistics, *inputs = ctx.saved_tensors
        library, settings = adapter(out.device), _dropping(settings, dropout, seed)
        is_differentiated = torch.is_grad_enabled()
        if is_differentiated or not is_plain(of_out):
            with torch.enable_grad():
                # Each has a node of its own, since one tensor may be q, k and v at once.
                inputs = [tensor.view_as(tensor) for tensor in inputs]
                out = _unfused(library, inputs, settings)
            wanted = [tensor for tensor, wants in zip(inputs, is_wanted, strict=True) if wants]
            found = iter(torch.autograd.grad(out, wanted, of_out, create_graph=is_differentiated))
            return *[None] * 4, *(next(found) if wants else None for wants in is_wanted)
        witness, version = ctx.witness
        if witness._version != version:
            (out,) = forward(library, inputs, settings._replace(is_counted=False))
        read, of_scores = [out, statistics, of_out], any(is_wanted[3:])
        gradients = backward(library, inputs, read, settings, of_scores=of_scores)
        # Autograd sums each over the dimensions along which its input was broadcast.
        return *[None] * 4, *gradients, *[None] * (len(inputs) - len(gradients))


def _unfused(library: Library, inputs: list[Tensor], settings: Settings) -> Tensor:
    """The same output from PyTorch's own operators, which can be differentiated again."""
    q, k, v, *masks = inputs
    key_heads = max(k.shape[1], v.shape[1])
    heads = max(q.shape[1], key_heads)
    k, v = (tensor.repeat_interleave(heads // tensor.shape[1], 1) for tensor in (k, v))
    scale = q.shape[3] ** -0.5 if settings.scale is None else settings.scale
    scores = (q * scale) @ k.mT
    if settings.is_causal:
        masks.append(torch.ones(scores.shape[2:], dtype=torch.bool, device=q.device).tril())
    for mask in masks:
        scores = scores.where(mask, -torch.inf) if mask.dtype == torch.bool else scores + mask
    weights: Tensor = torch.ops.aten._safe_softmax(scores, -1)
    if settings.dropout is not None:
        batch = max(q.shape[0], k.shape[0], v.shape[0])
        weights = weights * _gains(library, (batch, heads, key_heads), scores.shape[2:], settings)
    return weights @ v


def _gains(
    library: Library, sizes: tuple[int, int, int], lengths: torch.Size, settings: Settings
) -> Tensor:
    """What dropout multiplies each weight by: read off from equal scores and one-hot values."""
    (batch, heads, key_heads), (queries, keys) = sizes, lengths
    q = library.empty((batch, heads, queries, 1)).zero_()
    k = library.empty((batch, key_heads, keys, 1)).zero_()
    each_key = torch.arange(keys, device=library.device)
    values = ((each_key[:, None] == some).float()[None, None] for some in each_key.split(_WIDEST))
    dropping = Settings(dropout=settings.dropout)
    return torch.cat([forward(library, [q, k, v], dropping)[0] for v in values], 3) * keys
