"""PyTorch's own attention with Warpline on: what is taken, and how accurate it is."""

from dataclasses import replace

import pytest
import warpline
from attention_checks import (
    assert_accurate,
    assert_close_as_a_whole,
    assert_within_contract,
    cases,
    counted,
    torch,
)
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention as imported_earlier

# Batch, heads and key heads. PyTorch fuses the first, and writes out the second's scores.
ROUTES = pytest.mark.parametrize("heads", [(2, 2, 2), (2, 4, 2)], ids=["fused", "grouped"])


def normal(stage, heads, widths=(32, 32)):
    return cases.normal(heads, stage.sized((37, 45), (333, 401)), widths, stage.device)


@ROUTES
@pytest.mark.parametrize("kind", ["none", "causal", "padding", "bias"])
@pytest.mark.parametrize("widths", [(64, 64), (72, 40), (256, 128), (7, 9)], ids=str)
def test_results_and_their_strides(stage, heads, kind, widths):
    case = replace(cases.masked(normal(stage, heads, widths), kind), scale=0.11)
    if kind == "bias":
        case.mask.requires_grad_()
    ours, theirs = assert_accurate(case, stage.sdpa)
    assert counted() == (2, set())
    if stage.device == "cuda":
        assert ours[0].stride() == theirs[0].stride()


@ROUTES
@pytest.mark.parametrize("name", cases.USUAL | cases.RARE)
def test_hard_inputs(stage, heads, name):
    for width in stage.sized([16], [32, 64, 128, 256]):
        assert_accurate(
            (cases.USUAL | cases.RARE)[name](normal(stage, heads, (width, width))), stage.sdpa
        )
        assert counted() == (2, set())


def test_a_hundred_thousand_positive_values(gpu):
    case = cases.normal((1, 2, 2), (256, 100_000), (64, 64))
    case = replace(case, v=case.v.abs(), out_gradient=case.out_gradient.abs())
    _, theirs = assert_accurate(case, gpu.sdpa)
    # A few queries that record nothing take other kernels.
    few = case.q[:, :, :8], case.k, case.v
    exact = gpu.sdpa(*(it.double() for it in few))
    assert_within_contract([gpu.sdpa(*few)], [theirs[0][:, :, :8]], [exact])


@ROUTES
@pytest.mark.parametrize(("queries", "width"), [(1, 64), (8, 64), (300, 1), (300, 2), (300, 7)])
@pytest.mark.parametrize("change", [torch.clone, torch.abs], ids=["signed", "positive"])
def test_a_few_queries_or_channels_against_many_keys(gpu, heads, queries, width, change):
    # A key's gradient is then one number's multiple, and its relative error tells how near to zero
    # that fell. So each result is judged as a whole.
    case = cases.normal(heads, (queries, 100_000), (width, width))
    case = replace(case, v=change(case.v), out_gradient=change(case.out_gradient))
    ours = case.results()
    assert counted() == (2, set())
    with warpline.torch.enabled(False):
        assert_close_as_a_whole(ours, case.results(), case.results(torch.float64))


def test_a_few_queries_with_gradients_are_left_where_they_would_fill_no_gpu(rehearsal):
    case = cases.normal((1, 8, 1), (2, 40_000), (64, 64), "cpu")
    with warpline.torch.enabled():
        case.attend((case.q, case.k, case.v), rehearsal.sdpa)
        assert counted() == (1, set())
        case.attend(case.leaves(), rehearsal.sdpa)
        assert counted() == (0, {"small"})


def test_rows_masked_by_the_least_float_have_their_true_gradients(stage):
    # PyTorch's fused kernel has them wrong, and so sets no useful bound.
    case = cases.USUAL["masked by the least float"](normal(stage, (1, 2, 2)))
    exact = case.results(torch.float64)
    assert_within_contract(case.results(by=stage.sdpa), exact, exact)


def test_the_fused_operator_returns_what_its_declaration_says(stage):
    aten, case = torch.ops.aten, normal(stage, (2, 3, 3), (16, 24))
    mask = cases.masked(case, "bias").mask.expand(2, -1, -1, -1)

    def both_passes(q, k, v, mask, of_out):
        forward = aten._scaled_dot_product_efficient_attention(q, k, v, mask, True)
        backward = aten._scaled_dot_product_efficient_attention_backward
        return *forward, *backward(of_out, q, k, v, mask, *forward, 0.0, [True] * 4)

    inputs = case.q, case.k, case.v, mask, case.out_gradient
    ours, declared = both_passes(*inputs), both_passes(*(it.to("meta") for it in inputs))
    assert counted() == (2, set())
    for our, its in zip(ours, declared, strict=True):
        assert (our.shape, our.stride(), our.dtype) == (its.shape, its.stride(), its.dtype)
    sums = (case.q.double() @ case.k.double().mT / 4 + mask).logsumexp(3)
    torch.testing.assert_close(ours[1][..., : case.q.shape[2]], sums.float())


@pytest.mark.parametrize("is_in_place", [False, True])
def test_log_sum_exps_may_be_merged_as_ring_attention_does(gpu, is_in_place):
    aten, case = torch.ops.aten, cases.normal((1, 2, 2), (256, 512), (64, 64))
    halves = [*zip(case.k.chunk(2, 2), case.v.chunk(2, 2), strict=True)]
    parts = [aten._scaled_dot_product_efficient_attention(case.q, *kv, None, True) for kv in halves]
    sums = torch.logaddexp(parts[0][1], parts[1][1])
    out = sum(part[0] * (part[1] - sums).exp()[..., None] for part in parts)
    of_q = 0
    for kv, (_, its_sums, *seed) in zip(halves, parts, strict=True):
        merged, wanted = its_sums.copy_(sums) if is_in_place else sums, [True, True, True, False]
        of_q += aten._scaled_dot_product_efficient_attention_backward(
            case.out_gradient, case.q, *kv, None, out, merged, *seed, 0.0, wanted
        )[0]
    assert counted() == (4, set())
    assert all(error < 3e-6 for error in cases.errors(of_q, case.results(torch.float64)[1]))


def test_pytorchs_own_samples(gpu):
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    (op,) = (op for op in op_db if op.name == "nn.functional.scaled_dot_product_attention")
    samples = [*op.sample_inputs("cuda", torch.float32, requires_grad=True)]
    assert len(samples) > 10
    ours, theirs, exact = [], [], []
    for sample in samples:
        (q, k, v), settings = (sample.input, *sample.args), sample.kwargs
        out = gpu.sdpa(q, k, v, **settings)
        assert all(it.isfinite().all() for it in torch.autograd.grad(out.sum(), (q, k, v)))
        mask, is_causal = settings.get("attn_mask"), settings.get("is_causal", False)
        case = cases.Case(q, k, v, torch.randn_like(out), mask, is_causal)
        ours.append(case.results())
        assert counted() == (4, set()), sample
        with warpline.torch.enabled(False):
            theirs.append(case.results())
            exact.append(case.results(torch.float64))

    def joined(results):
        return [torch.cat([of_sample[i].flatten() for of_sample in results]) for i in range(4)]

    # A sample has a few rows, so sharp that even FP64 loses their gradients.
    # So all are judged as one.
    assert_close_as_a_whole(joined(ours), joined(theirs), joined(exact))


def test_more_than_four_billion_scores(gpu):
    # The last queries' scores lie past 2³², in the mask and for dropout.
    case, last = cases.normal((1, 1, 1), (66_048, 65_536), (8, 8)), slice(-256, None)
    mask = torch.zeros(66_048, 65_536, dtype=torch.bool, device="cuda")
    mask[last] = torch.rand(256, 65_536, device="cuda") > 0.5
    ours = replace(case, mask=mask).results(by=lambda *args, **_: warpline.attention(*args[:4]))
    part = cases.Case(case.q[:, :, last], case.k, case.v, case.out_gradient[:, :, last], mask[last])
    with warpline.torch.enabled(False):
        theirs, exact = part.results(), part.results(torch.float64)
    assert_within_contract([ours[0][:, :, last], ours[1][:, :, last], *ours[2:]], theirs, exact)
    out = gpu.sdpa(torch.zeros_like(case.q), case.k, case.v, dropout_p=0.5)[0, 0]
    assert len(out.unique(dim=0)) == len(out)


def test_memory_is_linear_in_the_lengths(gpu):
    case = replace(cases.normal((1, 4, 1), (16_384, 16_384), (64, 64)), is_causal=True, dropout=0.1)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    case.results()
    assert torch.cuda.max_memory_allocated() - before < 16 * case.q.nbytes


def test_only_large_calls_are_taken_by_default(gpu):
    large, small = (cases.normal((8, 8, 8), (n, n), (64, 64)) for n in (1024, 8))
    with warpline.torch.enabled(False):
        theirs = small.results()
    with warpline.torch.enabled():
        large.results(by=imported_earlier)
        is_hopper = torch.cuda.get_device_capability() == (9, 0)
        assert counted() == ((2, set()) if is_hopper else (0, {"no-gain"}))
        assert all(map(torch.equal, small.results(), theirs))
        assert counted() == (0, {"small"})


@pytest.mark.parametrize("backend", [SDPBackend.MATH, SDPBackend.EFFICIENT_ATTENTION], ids=str)
def test_a_pinned_backend_runs_both_passes(gpu, backend):
    case = normal(gpu, (2, 2, 2))
    with sdpa_kernel(backend):
        out = case.attend(case.leaves())
    out.backward(case.out_gradient)
    assert counted() == (0, {"pinned"})


@ROUTES
def test_other_types_and_the_switch_leave_no_trace(gpu, heads):
    case = normal(gpu, heads)

    def others():
        with torch.autocast("cuda"):
            cast = case.attend(case.leaves())
        return cast, *(case.results(dtype)[0] for dtype in (torch.float64, torch.float16))

    with warpline.torch.enabled(False):
        case.results()
        expected = others()
    assert all(map(torch.equal, others(), expected))
    assert counted() == (0, set())


def test_wide_heads_and_bad_calls_are_left_to_pytorch(stage):
    wide, grouped = normal(stage, (1, 2, 1), (264, 264)), normal(stage, (1, 4, 2))
    assert_accurate(wide, stage.sdpa)
    assert counted() == (0, {"unsupported"})
    with pytest.raises(RuntimeError, match="must match"):
        stage.sdpa(grouped.q, grouped.k, grouped.v)
    with pytest.raises(RuntimeError, match="Expected size"):
        stage.sdpa(grouped.q, grouped.k[..., 1:], grouped.v, enable_gqa=True)
    assert counted() == (0, {"unsupported"})


@pytest.mark.parametrize("hidden", ["none", "padding", "pairs", "both"])
@pytest.mark.parametrize("is_training", [False, True], ids=["fast", "training"])
@pytest.mark.parametrize("is_layer", [False, True], ids=["attention", "layer"])
def test_modules(stage, hidden, is_training, is_layer):
    if stage.device == "cpu" and (is_training or hidden == "none"):
        pytest.skip("the CPU's choice of kernels is not a GPU's")
    tokens, kind = (
        stage.sized(20, 300),
        torch.nn.TransformerEncoderLayer if is_layer else torch.nn.MultiheadAttention,
    )
    module = kind(64, 4, dropout=0, batch_first=True, device=stage.device)
    x = torch.randn(3, tokens, 64, device=stage.device)
    index = torch.arange(tokens, device=stage.device)
    padding = index > index[-3:, None] - 5 if hidden in ("padding", "both") else None
    pairs = index > index[:, None] if hidden in ("pairs", "both") else None

    def output(x, is_training):
        with torch.set_grad_enabled(is_training):
            module.to(x.dtype).train(is_training)
            if is_layer:
                return module(x, pairs, padding).detach()
            return module(x, x, x, padding, need_weights=False, attn_mask=pairs)[0].detach()

    ours = output(x, is_training)
    assert counted() == (1, set())
    with warpline.torch.enabled(False):
        assert_within_contract([ours], [output(x, True)], [output(x.double(), True)])


def test_a_module_that_returns_its_weights_keeps_them(gpu):
    module, x = (
        torch.nn.MultiheadAttention(64, 4, batch_first=True).cuda().eval(),
        torch.randn(2, 99, 64).cuda(),
    )
    with torch.no_grad():
        _, weights = module(x, x, x, torch.zeros(2, 99, dtype=torch.bool, device="cuda"))
    torch.testing.assert_close(weights.sum(2), torch.ones(2, 99, device="cuda"))
    assert counted() == (0, {"unsupported"})


def test_nested_tensors_run_as_before(gpu, capfd):
    layer = torch.nn.TransformerEncoderLayer(64, 4, batch_first=True)
    model, x = torch.nn.TransformerEncoder(layer, 2).cuda().eval(), torch.randn(3, 99, 64).cuda()
    padding = torch.arange(99).cuda() > torch.tensor([[98], [50], [70]]).cuda()
    with torch.no_grad():
        ours = model(x, src_key_padding_mask=padding)
        with warpline.torch.enabled(False):
            torch.testing.assert_close(ours, model(x, src_key_padding_mask=padding))
    assert "aoti" not in capfd.readouterr().err
