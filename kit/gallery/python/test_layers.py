"""Each layer against PyTorch's own, on the simulator and on any GPU."""

import os
from collections.abc import Callable

import pytest
import torch
from torch import Tensor
from torch.nn import functional
from torch.testing import assert_close

os.environ.setdefault("WARPLINE_DEVICE", "sim")

import layers  # noqa: E402

Random = Callable[..., Tensor]

shapes = pytest.mark.parametrize("shape", [(2, 3, 4096), (5, 2053), (1,), (0, 8)])


@pytest.fixture(params=["cpu", "cuda"])
def random(request: pytest.FixtureRequest) -> Random:
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    torch.manual_seed(0)
    return lambda *shape: (3 * torch.randn(shape, device=request.param)).bfloat16()


def assert_rounds(ours: Tensor, exact: Tensor) -> None:
    """Within bfloat16's rounding of PyTorch's result in float64."""
    assert ours.dtype == torch.bfloat16
    assert_close(ours.double(), exact, rtol=1 / 255, atol=1e-5)


@shapes
def test_gelu(random: Random, shape: tuple[int, ...]) -> None:
    for x in random(*shape), random(*shape).flatten()[1:]:
        assert_rounds(layers.gelu(x), functional.gelu(x.double(), approximate="tanh"))


@shapes
def test_softmax(random: Random, shape: tuple[int, ...]) -> None:
    x = random(*shape)
    x[..., 1::3] = -torch.inf
    assert_close(layers.softmax(x).double(), x.double().softmax(-1), rtol=1 / 255, atol=0)


@shapes
def test_rms_norm_and_its_gradients(random: Random, shape: tuple[int, ...]) -> None:
    ours = [random(*shape).requires_grad_(), random(shape[-1]).requires_grad_()]
    exact = [it.detach().double().requires_grad_() for it in ours]
    y, dy = layers.rms_norm(*ours), random(*shape)
    expected = functional.rms_norm(exact[0], shape[-1:], exact[1], 1e-6)
    y.backward(dy)
    expected.backward(dy.double())
    assert_rounds(y, expected)
    for one, other in zip(ours, exact, strict=True):
        assert_rounds(one.grad, other.grad)


def test_rms_norm_compiles_into_one_graph(random: Random) -> None:
    x, weight = random(2, 40).requires_grad_(), random(40).requires_grad_()
    compiled = torch.compile(layers.rms_norm, fullgraph=True, backend="aot_eager")
    results = [f(x, weight).sum() for f in (compiled, layers.rms_norm)]
    assert_close(*(torch.autograd.grad(result, (x, weight)) for result in results))


@pytest.mark.parametrize("shape", [(5, 12, 128), (3, 1, 74)])
def test_rotary(random: Random, shape: tuple[int, ...]) -> None:
    x, half = random(*shape), shape[-1] // 2
    positions = 30_001 * torch.arange(len(x), dtype=torch.int32, device=x.device)
    frequencies = 1e4 ** -(torch.arange(half, device=x.device) / half)
    angles = torch.outer(positions, frequencies).double().repeat(1, 2)[:, None]
    turned = torch.cat([-x[..., half:], x[..., :half]], -1)
    expected = x * angles.cos() + turned * angles.sin()
    assert_rounds(layers.rotary(x, positions, frequencies), expected)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize(("m", "n", "k"), [(128, 256, 160), (131, 77, 45)])
def test_matmul(random: Random, dtype: torch.dtype, m: int, n: int, k: int) -> None:
    a, b = random(m, k).to(dtype), random(n, k).to(dtype).T
    assert_close(layers.matmul(a, b).double(), a.double() @ b.double(), rtol=1e-5, atol=2e-4)
