"""Attention's inputs and its measure of error, for the benchmark and the tests. Plain PyTorch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

Attend = Callable[..., Tensor]
# A line that is smaller has elements which a float cannot hold in full.
SMALLEST_NORM = 1e-30
# A shorter column's error says more about how near to zero it fell, so all heads' are joined.
SHORTEST_COLUMN = 8


@dataclass(frozen=True)
class Case:
    q: Tensor
    k: Tensor
    v: Tensor
    out_gradient: Tensor
    mask: Tensor | None = None
    is_causal: bool = False
    dropout: float = 0.0
    scale: float | None = None

    def leaves(self, dtype: torch.dtype = torch.float32) -> list[Tensor]:
        """q, k, v and any mask that wants its gradient, as new leaves of the same layout."""
        wanting = [self.mask] if self.mask is not None and self.mask.requires_grad else []
        return [it.detach().to(dtype).requires_grad_() for it in (self.q, self.k, self.v, *wanting)]

    def attend(
        self, leaves: Sequence[Tensor], by: Attend = functional.scaled_dot_product_attention
    ) -> Tensor:
        q, k, v, mask, *_ = *leaves, self.mask
        if mask is not None and mask.is_floating_point():
            mask = mask.to(q.dtype)
        is_grouped = min(q.ndim, k.ndim) > 2 and q.shape[-3] > k.shape[-3]
        return by(
            q, k, v, mask, self.dropout, self.is_causal, scale=self.scale, enable_gqa=is_grouped
        )

    def results(
        self,
        dtype: torch.dtype = torch.float32,
        by: Attend = functional.scaled_dot_product_attention,
    ) -> list[Tensor]:
        """The output, and then the gradients."""
        out = self.attend(leaves := self.leaves(dtype), by)
        return [out.detach(), *torch.autograd.grad(out, leaves, self.out_gradient.to(dtype))]


def normal(
    heads: Sequence[int], lengths: Sequence[int], widths: Sequence[int], device: str = "cuda"
) -> Case:
    """For batch, heads and key heads; queries and keys; and two widths. Tokens lie before heads."""
    (batch, of_q, of_k), (queries, keys), (width, value_width) = heads, lengths, widths
    shapes = [(queries, of_q, width), (keys, of_k, width), (keys, of_k, value_width)]
    shapes.append((queries, of_q, value_width))
    q, k, v, of_out = (
        torch.randn(batch, *shape, device=device).transpose(1, 2) for shape in shapes
    )
    return Case(q, k, v, of_out)


def masked(case: Case, kind: str) -> Case:
    """Padding keeps half to all of a sequence's keys, and a bias is shared by the batch."""
    (batch, heads, queries, _), keys, device = case.q.shape, case.k.shape[2], case.q.device
    if kind == "padding":
        kept = torch.randint((keys + 1) // 2, keys + 1, (batch, 1, 1, 1), device=device)
        return replace(case, mask=torch.arange(keys, device=device) < kept)
    if kind == "bias":
        return replace(case, mask=torch.randn(1, heads, queries, keys, device=device))
    return replace(case, is_causal={"none": False, "causal": True}[kind])


def errors(result: Tensor, exact: Tensor) -> list[float]:
    """The root mean square of the rows' relative errors, and that of the columns'.

    A line that should be zeros has no relative error, and need only be finite.
    """
    if not result.isfinite().all():
        return [float("nan")] * 2
    result, exact = (torch.atleast_2d(it) for it in (result, exact))  # type: ignore[no-untyped-call, unused-ignore]
    if exact.shape[-2] < SHORTEST_COLUMN:
        result, exact = result.flatten(0, -2), exact.flatten(0, -2)
    measures = []
    for axis in (-1, -2):
        error, norm = (result - exact).norm(dim=axis), exact.norm(dim=axis)
        relative = (error / norm.clamp_min(SMALLEST_NORM))[norm > 0]
        measures.append(float(relative.square().sum() / max(len(relative), 1)) ** 0.5)
    return measures


def _along(axis: int, of: Tensor) -> Tensor:
    """The index along one of the last two axes."""
    return torch.arange(of.shape[axis], device=of.device).view(-1, *[1] * (-1 - axis))


def _spread(axis: int, of: Tensor, most: int) -> Tensor:
    return torch.randint_like(_along(axis, of), -most, most + 1).exp2()


def _sink(case: Case) -> Case:
    q, k = case.q.clone(), case.k.clone()
    q[..., 0], k[..., 0, 0] = 6, 2 * k.shape[-1] ** 0.5
    return replace(case, q=q, k=k)


def _outliers(case: Case) -> Case:
    k = torch.where(_along(-1, case.k) == 3, 30 + 3 * case.k, case.k)
    return replace(case, k=k, v=torch.where(_along(-1, case.v) % 29 == 1, 1e3 * case.v, case.v))


def _hiding(case: Case, hidden: float) -> Case:
    hides = (_along(-2, case.q) % 9 == 2) | (_along(-2, case.k).T % 4 == 0)
    return replace(case, mask=torch.where(hides, hidden, 0.0))


def _opposed(case: Case) -> Case:
    factors = _spread(-1, case.q, 14)
    return replace(case, q=case.q * factors, k=case.k / factors)


def _growing(case: Case) -> Case:
    growth = (40 * _along(-2, case.v) / case.v.shape[-2]).exp2()
    return replace(case, v=case.v * growth, is_causal=True)


def _faint(case: Case) -> Case:
    is_faint = _along(-2, case.v) == 5
    v, mask = torch.where(is_faint, 1e13 * case.v, case.v), torch.where(is_faint.T, -27.0, 0.0)
    return replace(case, v=v, mask=mask)


def _poisoned(case: Case) -> Case:
    is_hidden = _along(-2, case.k) % 5 == 1
    k, v = (torch.where(is_hidden, 1e12, it) for it in (case.k, case.v))
    return replace(case, k=k, v=v, mask=~is_hidden.T)


# Changes to normal values. These should run at full speed.
USUAL: dict[str, Callable[[Case], Case]] = {
    "a sharp softmax": lambda case: replace(case, q=8 * case.q),
    "a flat softmax": lambda case: replace(case, q=1e-4 * case.q),
    "a first key with most of the weight": _sink,
    "keys with a common offset": lambda case: replace(case, k=case.k + 50),
    "outlying channels": _outliers,
    "tiny gradients": lambda case: replace(case, out_gradient=1e-25 * case.out_gradient),
    "gradients spread over tokens": lambda case: replace(
        case, out_gradient=case.out_gradient * _spread(-2, case.q, 20)
    ),
    "masked by the least float": lambda case: _hiding(case, torch.finfo(torch.float32).min),
    "empty rows": lambda case: _hiding(case, -torch.inf),
}

# And these need only be right.
RARE: dict[str, Callable[[Case], Case]] = {
    "channels scaled against each other": _opposed,
    "values that grow along a causal sequence": _growing,
    "a huge value with a tiny weight": _faint,
    "masked keys and values of 1e12": _poisoned,
    "far outside FP16's range": lambda case: Case(
        case.q * 1e15, case.k * 1e-15, case.v * 1e20, case.out_gradient * 1e-12
    ),
}
