"""`warpline.attention`, on each library's arrays."""

from dataclasses import replace

import numpy as np
import pytest
import warpline
from attention_checks import cases, torch

random = np.random.default_rng(0)


def normal(*shape):
    return random.standard_normal(shape, np.float32)


def exact(q, k, v, mask=None, is_causal=False, scale=None):
    q, k, v = (array.astype(np.float64) for array in (q, k, v))
    heads = q.shape[-3] if q.ndim > 2 else 1
    k, v = (x.repeat(heads // x.shape[-3], -3) if x.ndim > 2 and heads > 1 else x for x in (k, v))
    scores = q @ k.swapaxes(-1, -2) * (q.shape[-1] ** -0.5 if scale is None else scale)
    if mask is not None:
        scores = scores + (np.where(mask, 0, -np.inf) if mask.dtype == bool else mask)
    weights = np.exp(scores) * (np.tri(*scores.shape[-2:]) if is_causal else 1)
    return weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300) @ v


SHAPES = {
    "matrices": [(70, 8), (90, 8), (90, 5)],
    "three dimensions": [(3, 70, 8), (3, 9, 8), (3, 9, 8), (3, 1, 9)],
    "grouped heads": [(2, 6, 40, 8), (2, 2, 50, 8), (2, 2, 50, 8), (50,)],
    "groups that differ": [(1, 6, 4, 8), (1, 2, 5, 8), (1, 3, 5, 8)],
    "shared keys": [(2, 3, 40, 8), (50, 8), (3, 50, 8), (2, 1, 1, 50)],
    "shared queries": [(4, 8), (2, 3, 5, 8), (2, 3, 5, 8), (4, 5)],
    "five dimensions": [(2, 3, 2, 4, 8), (2, 3, 2, 5, 8), (2, 3, 2, 5, 8), (3, 1, 4, 5)],
    "batches that broadcast": [(2, 1, 2, 4, 8), (1, 3, 1, 5, 8), (3, 2, 5, 8), (4, 1)],
    "no queries": [(2, 0, 8), (2, 5, 8), (2, 5, 8)],
    "no keys": [(2, 4, 8), (2, 0, 8), (2, 0, 8)],
    "no batch": [(0, 2, 4, 8), (0, 2, 5, 8), (0, 2, 5, 8)],
}


@pytest.mark.parametrize("shapes", SHAPES.values(), ids=SHAPES)
def test_shapes_masks_and_settings(library, shapes):
    q, k, v, *mask = (normal(*shape) for shape in shapes)
    booleans = [it > 0 for it in mask]
    for masks, settings in ((mask, {}), (booleans, {"scale": 0.2}), ([], {"is_causal": True})):
        out = warpline.attention(*map(library.array, (q, k, v, *masks)), **settings)
        assert type(out) is type(library.array(q))
        expected = exact(q, k, v, *masks, **settings)
        assert out.shape == expected.shape
        np.testing.assert_allclose(library.numpy(out), expected, rtol=0, atol=3e-6)


@pytest.mark.parametrize("library", ["numpy", "cupy"], indirect=True)
def test_any_strides(library):
    q, k, v, mask = normal(70, 3, 16), normal(3, 8, 50), normal(3, 100, 4), normal(71, 51) > 0

    def views(q, k, v, mask):
        return q.swapaxes(0, 1)[..., ::2], k.swapaxes(1, 2), v[::-1, ::-2], mask[1:, 1:]

    out = warpline.attention(*views(*map(library.array, (q, k, v, mask))))
    np.testing.assert_allclose(library.numpy(out), exact(*views(q, k, v, mask)), rtol=0, atol=3e-6)


@pytest.mark.parametrize(
    ("shapes", "words"),
    [
        ([(8,), (5, 8), (5, 8)], "at least two dimensions"),
        ([(4, 8), (5, 7), (5, 8)], r"q is \(4, 8\), k is \(5, 7\).*differ in width"),
        ([(4, 8), (5, 8), (6, 8)], "differ in length"),
        ([(4, 4, 8), (3, 5, 8), (3, 5, 8)], "must divide q's"),
        ([(2, 4, 8), (4, 5, 8), (4, 5, 8)], "must divide q's"),
        ([(2, 1, 4, 8), (3, 1, 5, 8), (3, 1, 5, 8)], "do not broadcast"),
        ([(4, 8), (5, 8), (5, 8), (5, 4)], r"does not broadcast to the scores' \(4, 5\)"),
        ([(4, 8), (5, 8), (5, 8), (2, 4, 5)], "does not broadcast"),
        ([(4, 257), (5, 257), (5, 8)], "at most 256 channels"),
    ],
)
def test_bad_shapes_are_refused_in_words(shapes, words):
    with pytest.raises(ValueError, match=words):
        warpline.attention(*(normal(*shape) for shape in shapes))


def test_nothing_is_converted():
    x = normal(4, 4)
    for arrays, words in [
        ((x, x.astype(np.float64), x), "k has dtype float64"),
        ((x > 0, x, x), "q has dtype bool"),
        ((x, x, x, np.ones((4, 4), np.int64)), "attn_mask has dtype int64"),
        ((x, x, torch.tensor(x)), "one library"),
    ]:
        with pytest.raises(TypeError, match=words):
            warpline.attention(*arrays)


def by_warpline(q, k, v, mask, _dropout, is_causal, *, scale, enable_gqa):
    return warpline.attention(q, k, v, mask, is_causal=is_causal, scale=scale)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("torch")
    torch.manual_seed(0)
    return request.param


@pytest.mark.parametrize("shapes", [*SHAPES.values()][:8], ids=[*SHAPES][:8])
def test_gradients_are_summed_where_inputs_are_broadcast(device, shapes):
    q, k, v, *mask = (torch.randn(shape, device=device, requires_grad=True) for shape in shapes)
    out = warpline.attention(q, k, v, *mask)
    case = cases.Case(q, k, v, torch.randn_like(out), *mask)
    expected = [it.float() for it in case.results(torch.float64)]
    torch.testing.assert_close(case.results(by=by_warpline), expected)


@pytest.mark.parametrize("kind", ["none", "causal", "padding"])
def test_only_the_wanted_gradient(device, kind):
    case = cases.masked(cases.normal((2, 4, 2), (70, 70), (16, 24), device), kind)
    _, _, of_k, _ = case.results(by=by_warpline)
    torch.testing.assert_close(of_k, case.results(torch.float64)[2].float())
    k = case.k.detach().requires_grad_()
    case.attend((case.q, k, case.v), by_warpline).backward(case.out_gradient)
    assert torch.equal(k.grad, of_k)


def test_one_tensor_as_every_input_differentiated_twice(device):
    x = torch.randn(2, 2, 9, 4, device=device)
    mask = torch.rand(9, 9, device=device) > 0.3

    def curvature(attend, x):
        x = x.clone().requires_grad_()
        (slope,) = torch.autograd.grad(attend(x, x, x, mask).square().sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), x)[0].float()

    expected = curvature(
        lambda *it: torch._scaled_dot_product_attention_math(
            *it[:3], torch.where(mask, 0, -torch.inf).double()
        )[0],
        x.double(),
    )
    torch.testing.assert_close(curvature(warpline.attention, x), expected, rtol=1e-4, atol=1e-4)


def test_the_output_may_be_changed_in_place(device):
    case = replace(cases.normal((1, 2, 1), (40, 40), (8, 8), device), is_causal=True)
    changed = case.results(by=lambda *args, **rest: by_warpline(*args, **rest).add_(5))
    assert all(map(torch.equal, changed[1:], case.results(by=by_warpline)[1:]))
