"""Attention with Warpline on, under dropout, checkpoints, compilers, graphs and transforms."""

from dataclasses import replace
from functools import partial

import pytest
import warpline
from attention_checks import assert_accurate, assert_within_contract, cases, counted, torch
from torch.utils.checkpoint import checkpoint


@pytest.fixture(params=[(2, 2, 2), (2, 4, 2)], ids=["fused", "grouped"])
def heads(request):
    return request.param


def dropping(stage, heads):
    case = cases.normal(heads, stage.sized((37, 45), (200, 256)), (32, 32), stage.device)
    return replace(case, dropout=0.3, is_causal=True)


def seeded(case, by, seed=1):
    torch.manual_seed(seed)
    return case.results(by=by)


def are_equal(these, those):
    return all(torch.equal(this, that) for this, that in zip(these, those, strict=True))


def kept(stage, case):
    """Which weights the generator's next seed keeps."""
    keys = case.k.shape[2]
    v = torch.eye(keys + -keys % 4, device=stage.device)[:keys].repeat(*case.k.shape[:2], 1, 1)
    even = replace(case, is_causal=False)
    return even.attend((torch.zeros_like(case.q), case.k, v), stage.sdpa)[..., :keys] > 0


def with_mask(is_kept):
    """Attention in PyTorch's own operators, with these weights kept."""

    def attend(q, k, v, _mask, dropout, _is_causal, **_):
        k, v = (it.repeat_interleave(q.shape[1] // k.shape[1], 1) for it in (k, v))
        scores = q @ k.mT / q.shape[3] ** 0.5
        scores = scores.where(torch.ones_like(is_kept).tril(), -torch.inf)
        return scores.softmax(3) * is_kept / (1 - dropout) @ v

    return attend


def test_dropout_follows_the_generator(stage, heads):
    case = dropping(stage, heads)
    first, next_draw = seeded(case, stage.sdpa), case.results(by=stage.sdpa)
    assert are_equal(first, seeded(case, stage.sdpa))
    assert not torch.equal(first[0], next_draw[0])
    assert not torch.equal(first[0], seeded(case, stage.sdpa, 2)[0])
    assert counted() == (8, set())


def test_both_passes_drop_the_same_weights(stage, heads):
    case = dropping(stage, heads)
    torch.manual_seed(1)
    by = with_mask(kept(stage, case))
    ours = seeded(case, stage.sdpa)
    with warpline.torch.enabled(False):
        assert_within_contract(ours, case.results(by=by), case.results(torch.float64, by))


@pytest.mark.parametrize("probability", [0.1, 0.5, 0.9])
def test_weights_are_dropped_independently(stage, probability):
    case = cases.normal((2, 4, 4), (256, 256), (4, 4), stage.device)
    draws = torch.stack([kept(stage, replace(case, dropout=probability)) for _ in range(2)])
    # In standard deviations, as is every statistic below.
    z = (draws.double() - (1 - probability)) / (probability * (1 - probability)) ** 0.5
    statistics = [z, *(z * z.roll(1, axis) for axis in (1, 3, 4)), z[0] * z[1]]
    statistics += [z * z.roll(1, 2), z * z.roll(1, 3) * z.roll(1, 4) * z.roll((1, 1), (3, 4))]
    assert all(abs(it.sum() / it.numel() ** 0.5) < 7 for it in statistics)
    for axis in (3, 4):
        assert 0.9 < (z.sum(axis) / 16).std() < 1.1


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpoints(stage, heads, use_reentrant):
    case = dropping(stage, heads)
    expected, leaves = seeded(case, stage.sdpa), case.leaves()
    torch.manual_seed(1)
    out = checkpoint(lambda *it: case.attend(it, stage.sdpa), *leaves, use_reentrant=use_reentrant)
    out.backward(case.out_gradient)
    assert are_equal([out, *(leaf.grad for leaf in leaves)], expected)


def test_a_checkpoint_may_be_recomputed_with_the_switch_off(gpu):
    case = replace(dropping(gpu, (2, 2, 2)), dropout=0.0)
    out = checkpoint(case.attend, leaves := case.leaves(), use_reentrant=False)
    with warpline.torch.enabled(False):
        gradients = torch.autograd.grad(out, leaves, case.out_gradient)
        assert_within_contract(
            [out.detach(), *gradients], case.results(), case.results(torch.float64)
        )


def test_backward_follows_forward_after_the_switch_is_off(stage, heads):
    case = dropping(stage, heads)
    expected, leaves = seeded(case, stage.sdpa), case.leaves()
    torch.manual_seed(1)
    out = case.attend(leaves, stage.sdpa)
    with warpline.torch.enabled(False):
        assert are_equal(torch.autograd.grad(out, leaves, case.out_gradient), expected[1:])


def test_backward_follows_forward_after_the_switch_is_on(gpu):
    case = dropping(gpu, (2, 2, 2))
    with warpline.torch.enabled(False):
        expected, leaves = seeded(case, gpu.sdpa), case.leaves()
        torch.manual_seed(1)
        out = case.attend(leaves)
    torch.testing.assert_close([*torch.autograd.grad(out, leaves, case.out_gradient)], expected[1:])
    assert counted() == (0, set())


def test_saved_tensors_may_be_copied(stage, heads):
    case = dropping(stage, heads)
    expected = seeded(case, stage.sdpa)
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda saved: saved):
        torch.testing.assert_close(seeded(case, stage.sdpa), expected)
    assert counted() == (4, set())


def test_unfused_calls_can_still_be_differentiated_twice(stage):
    # Three dimensions are never fused.
    case = dropping(stage, (1, 2, 2))

    def flattened(q, k, v, *args, **rest):
        return stage.sdpa(q[0], k[0], v[0], *args, **rest)[None]

    def curvature(by, dtype):
        out = case.attend(leaves := case.leaves(dtype), by)
        slopes = torch.autograd.grad(out, leaves, case.out_gradient.to(dtype), create_graph=True)
        return [
            it.float()
            for it in torch.autograd.grad(sum(it.square().sum() for it in slopes), leaves)
        ]

    torch.manual_seed(1)
    expected = curvature(with_mask(kept(replace(stage, sdpa=flattened), case)), torch.float64)
    torch.manual_seed(1)
    torch.testing.assert_close(curvature(flattened, torch.float32), expected, rtol=1e-4, atol=1e-4)
    assert counted() == (2, set())


def test_transforms_of_unfused_calls_work_as_before(stage):
    q, k, v = torch.randn(3, 2, 5, 3, device=stage.device)
    attend = (
        partial(stage.sdpa, k=k, v=v)
        if stage.device == "cpu"
        else partial(stage.sdpa, key=k, value=v)
    )

    def transforms():
        with torch.autograd.forward_ad.dual_level():
            dual = attend(torch.autograd.forward_ad.make_dual(q, v))
            tangent = torch.autograd.forward_ad.unpack_dual(dual).tangent
        jacobian = torch.autograd.functional.jacobian(attend, q, vectorize=True)
        traced = torch.fx.experimental.proxy_tensor.make_fx(lambda q: attend(q))(q)(v)
        return tangent, jacobian, traced, torch.func.jacrev(attend)(q), torch.vmap(attend)(q[None])

    ours = transforms()
    with warpline.torch.enabled(False):
        torch.testing.assert_close(ours, transforms())


@pytest.mark.parametrize("kind", ["causal", "bias"])
def test_compiled_after_the_switch(stage, heads, kind):
    if stage.device == "cpu" and heads[1] != heads[2]:
        pytest.skip("the CPU does not fuse the repeated heads")
    torch.compiler.reset()
    case = cases.masked(replace(dropping(stage, heads), dropout=0.0, is_causal=False), kind)
    if kind == "bias":
        case.mask.requires_grad_()
    backend = stage.sized("aot_eager", "inductor")
    assert_accurate(case, torch.compile(stage.sdpa, backend=backend, fullgraph=True))
    assert counted() == (2, set())


def test_a_compiler_gets_grouped_heads_repeated(rehearsal):
    from torch._dynamo.backends.common import aot_autograd

    graphs = []
    backend = aot_autograd(fw_compiler=lambda graph, _: graphs.append(graph.code) or graph)
    case = cases.normal((1, 6, 2), (5, 7), (8, 8), "cpu")
    inputs = case.q, case.k, case.v
    out = case.attend(inputs, torch.compile(rehearsal.sdpa, backend=backend, dynamic=True))
    torch.testing.assert_close(out, case.attend(inputs, rehearsal.sdpa))
    # PyTorch's own way scales the queries first.
    assert graphs[0].index("aten.clone") < graphs[0].index("aten.mul")


def test_compiled_before_the_switch(gpu):
    torch.compiler.reset()
    case, compiled = dropping(gpu, (2, 2, 2)), torch.compile(gpu.sdpa, fullgraph=True)
    with warpline.torch.enabled(False):
        case.results(by=compiled)
    assert counted() == (0, set())
    assert are_equal(seeded(case, compiled), seeded(case, gpu.sdpa))
    assert counted() == (4, set())


def test_compiled_into_graphs(gpu):
    torch.compiler.reset()
    case, compiled = dropping(gpu, (2, 2, 2)), torch.compile(gpu.sdpa, mode="reduce-overhead")
    for seed in range(4):
        torch.compiler.cudagraph_mark_step_begin()
        results = [it.clone() for it in seeded(case, compiled, seed)]
        assert are_equal(results, seeded(case, gpu.sdpa, seed)), seed


def test_a_captured_graph_draws_anew_at_each_replay(gpu, heads):
    case, graph = dropping(gpu, heads), torch.cuda.CUDAGraph()
    with torch.cuda.stream(side := torch.cuda.Stream()):
        side.wait_stream(torch.cuda.default_stream())
        expected = seeded(case, gpu.sdpa), case.results()
    with torch.cuda.graph(graph):
        results = case.results()
    assert counted() == (6, set())
    torch.manual_seed(1)
    for draw in expected:
        graph.replay()
        assert are_equal(results, draw)


def test_a_backward_pass_that_fails_raises(stage):
    """The exception is C++'s, and passes through Rust."""
    q, aten = torch.randn(1, 2, 64, 32, device=stage.device), torch.ops.aten
    results = aten._scaled_dot_product_efficient_attention(q, q, q, None, True)
    with pytest.raises(RuntimeError, match="not those of its forward pass"):
        aten._scaled_dot_product_efficient_attention_backward(
            q, q, q.double(), q, None, *results, 0.0, [True, True, True, False]
        )


def test_a_backward_pass_without_memory_raises_pytorchs_error(gpu):
    case = cases.normal((1, 1, 1), (2**18, 2**18), (8, 8))
    mask = torch.zeros(2**18, device="cuda", requires_grad=True)
    out = gpu.sdpa(case.q.requires_grad_(), case.k, case.v, mask[None])
    with pytest.raises(torch.OutOfMemoryError):
        out.sum().backward()
