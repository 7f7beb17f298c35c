from collections.abc import Callable

import pytest
import torch
from torch import Tensor

from PROJECT_CRATE import silu

Function = Callable[[Tensor], Tensor]


def assert_agree(ours: Function, reference: Function, x: Tensor) -> None:
    """In the result and in the gradient."""
    x, dy = x.requires_grad_(), torch.randn_like(x)
    results = [(y := f(x), *torch.autograd.grad(y, x, dy)) for f in (ours, reference)]
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("shape", [(), (0,), (1000,), (7, 33)])
def test_silu_is_pytorchs(device: str, shape: tuple[int, ...]) -> None:
    assert_agree(silu, torch.nn.functional.silu, 5 * torch.randn(shape, device=device).t())


def test_silu_keeps_the_rules_of_operators(device: str) -> None:
    torch.library.opcheck(silu, [torch.randn(5, 9, device=device).t().requires_grad_()])


def test_silu_compiles_into_one_graph(device: str) -> None:
    def model(x: Tensor) -> Tensor:
        return silu(2 * x) + 1

    assert_agree(torch.compile(model, fullgraph=True), model, torch.randn(300, device=device))
