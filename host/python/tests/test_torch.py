"""Warpline inside the real PyTorch, on a GPU."""

import copy
import importlib
from concurrent.futures import ThreadPoolExecutor

import pytest
import warpline

SIDE = 2048


@pytest.fixture(autouse=True)
def switched_on(torch):
    torch.manual_seed(0)
    warpline.torch.stats(reset=True)
    with warpline.torch.enabled():
        yield


@pytest.fixture
def normal(torch):
    return lambda *shape: torch.randn(shape, device="cuda")


def taken():
    return warpline.torch.stats(reset=True).warpline


def error(result, exact):
    return float((result.detach().double() - exact.detach()).norm() / exact.detach().norm())


def assert_accurate(work, *inputs, products=1):
    """`work` goes to Warpline, and is as near to FP64 as the contract says."""
    ours = work(*(x.clone() for x in inputs))
    assert taken() == products
    with warpline.torch.enabled(False):
        theirs = work(*(x.clone() for x in inputs))
    exact = work(*(x.double() for x in inputs))
    assert error(ours, exact) <= max(5e-7, 2 * error(theirs, exact))
    assert ours.stride() == theirs.stride()


def test_every_way_to_a_product(torch, normal):
    a, b, c, bias = normal(SIDE, SIDE), normal(SIDE, SIDE), normal(SIDE, SIDE), normal(SIDE)
    half = SIDE // 2
    for work in [
        lambda a, b, c, bias: a @ b,
        lambda a, b, c, bias: a.T @ b[:, 1:],
        lambda a, b, c, bias: torch.mm(a, b.T, out=c.T),
        lambda a, b, c, bias: torch.nn.functional.linear(a.view(4, -1, SIDE), b, bias),
        lambda a, b, c, bias: torch.addmm(bias, a, b, alpha=0.5),
        lambda a, b, c, bias: torch.addmm(bias[:, None], a, b, beta=2),
        lambda a, b, c, bias: torch.addmm(c.fill_(torch.nan), a, b, beta=0),
        lambda a, b, c, bias: c[half:, half:].addmm_(c[half:, :half], c[:half, half:], alpha=-1),
        lambda a, b, c, bias: torch.einsum(
            "bik,bjk->bij", a.view(4, -1, SIDE), b.view(4, -1, SIDE)
        ),
        lambda a, b, c, bias: c.view(4, half, half).baddbmm_(
            a.view(4, half, half), b[:half, :half].expand(4, -1, -1), beta=0.5
        ),
    ]:
        assert_accurate(work, a, b, c, bias)


def test_when_cublaslt_is_preferred(torch, normal):
    before = torch.backends.cuda.preferred_blas_library()
    torch.backends.cuda.preferred_blas_library("cublaslt")
    try:
        assert_accurate(torch.mm, normal(SIDE, 1000), normal(1000, SIDE))
        assert_accurate(torch.bmm, normal(3, SIDE, 1000), normal(3, 1000, SIDE))
    finally:
        torch.backends.cuda.preferred_blas_library(before)


def test_gradients(torch, normal):
    nn = torch.nn
    model = nn.Sequential(nn.Linear(SIDE, SIDE), nn.GELU(), nn.Linear(SIDE, SIDE)).cuda()

    def gradients(x):
        twin = copy.deepcopy(model).to(x.dtype)
        twin(x).square().mean().backward()
        return torch.cat([parameter.grad.flatten() for parameter in twin.parameters()])

    assert_accurate(gradients, normal(SIDE, SIDE), products=5)


def test_what_is_declined_gives_pytorchs_own_bits(torch, normal):
    a, small, layer = normal(SIDE, SIDE), normal(64, 64), torch.nn.Linear(SIDE, SIDE).cuda()

    def work():
        with torch.autocast("cuda"):
            results = [layer(a), a @ a]
        results += [small @ small, a.double() @ a.double()]
        torch.set_float32_matmul_precision("high")
        results += [a @ a, layer(a)]
        torch.set_float32_matmul_precision("highest")
        return results

    ours = work()
    with warpline.torch.enabled(False):
        assert all(map(torch.equal, ours, work()))
    stats = warpline.torch.stats()
    assert (stats.warpline, stats.reasons) == (0, {"small": 1, "tf32": 2})


def test_fallbacks_are_counted_with_no_wait(torch, normal):
    plain = normal(SIDE, SIDE)
    scales = 2.0 ** torch.randint(-16, 17, (SIDE,), device="cuda")
    hard = plain * scales, plain / scales[:, None]
    with warpline.torch.enabled(count_fallbacks=True):
        torch.mm(*hard)
        torch.cuda._sleep(1_000_000_000)
        warpline.torch.stats(reset=True)
        for _ in range(3):
            torch.mm(*hard), torch.mm(plain, plain)
        assert warpline.torch.stats().fell_back is None
        # More products than there are slots for their flags.
        for _ in range(4200):
            torch.mm(plain, plain)
        torch.mm(*hard)
    torch.cuda.synchronize()
    assert warpline.torch.stats().fell_back == 4


@pytest.mark.parametrize("shape", [(SIDE, SIDE, SIDE), (197, 768, 3072), (32, 32, 65536)])
def test_a_replayed_product_has_the_same_bits_and_no_wait(torch, normal, shape):
    m, n, k = shape
    scales = 2.0 ** torch.randint(-16, 17, (k,), device="cuda")
    plain = normal(m, k), normal(k, n)
    # The graph is built on the first pair. The others fall back, to TF32 and to FP64.
    pairs = [plain, (plain[0] * scales, plain[1] / scales[:, None]), (plain[0] * 1e37, plain[1])]
    expected = [x @ y for x, y in pairs]
    a, b, c, results = normal(m, k), normal(k, n), normal(m, n), normal(9, m, n)
    warpline.release_memory()
    warpline.torch.stats(reset=True)
    torch.cuda._sleep(500_000_000)
    (awake := torch.cuda.Event()).record()
    for index, result in enumerate(results):
        x, y = pairs[index // 3]
        result.copy_(torch.mm(a.copy_(x), b.copy_(y), out=c))
    warpline.release_memory()
    assert not awake.query()
    assert warpline.torch.stats().replayed == 7
    for index, result in enumerate(results):
        assert torch.equal(result.view(torch.int32), expected[index // 3].view(torch.int32))


def test_building_graphs_disturbs_no_other_thread(torch, normal):
    a, outputs, x = normal(SIDE, SIDE), normal(40, SIDE, SIDE), normal(8)
    expected = a @ a
    torch.cuda.synchronize()
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()

    def multiply(outputs):
        with torch.cuda.stream(side):
            for c in outputs:
                for _ in range(3):
                    torch.mm(a, a, out=c)

    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(multiply, outputs[:20])
        while not work.done():
            torch.cuda.synchronize()
        work.result()
        # Unlike `torch.cuda.graph`, this leaves the other thread's scratch in PyTorch's cache.
        with torch.cuda.stream(torch.cuda.Stream()):
            graph.capture_begin()
            x.zero_()
            pool.submit(multiply, outputs[20:]).result()
            graph.capture_end()
    graph.replay()
    torch.cuda.synchronize()
    assert warpline.torch.stats().replayed == 40
    assert (outputs == expected).all() and not x.any()


def test_a_product_in_parts_is_replayed(torch, normal):
    a, b, c = normal(100, SIDE, SIDE), normal(100, SIDE, SIDE), normal(100, SIDE, SIDE)
    for _ in range(3):
        torch.bmm(a.normal_(), b, out=c)
    assert warpline.torch.stats().replayed == 1
    assert error(c[::9], a[::9].double() @ b[::9].double()) < 5e-7


def test_streams_and_threads(torch, normal):
    a, b = normal(SIDE, SIDE), normal(SIDE, SIDE)
    expected = a @ b
    torch.cuda.synchronize()

    def repeat(multiply):
        with torch.cuda.stream(torch.cuda.Stream()):
            late = torch.zeros_like(a)
            torch.cuda._sleep(20_000_000)
            late.copy_(a)
            return all(torch.equal(it, expected) for it in [multiply(late, b) for _ in range(20)])

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(repeat, [torch.mm, warpline.matmul] * 3))
    assert taken() == 61


def test_graphs(torch, normal):
    x, layer, graph = normal(SIDE, SIDE), torch.nn.Linear(SIDE, SIDE).cuda(), torch.cuda.CUDAGraph()

    @torch.no_grad()
    def work():
        return warpline.add(warpline.matmul(layer(x) @ x, x), x)

    work()
    with torch.cuda.graph(graph):
        result = work()
    assert taken() == 4
    for _ in range(2):
        x.normal_()
        graph.replay()
        assert torch.equal(result, work())


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
@pytest.mark.filterwarnings("ignore")
def test_compile(torch, normal, mode):
    x, layer = normal(SIDE, SIDE), torch.nn.Linear(SIDE, SIDE).cuda()
    compiled = torch.compile(layer, mode=mode, fullgraph=True)
    for _ in range(3):
        layer.zero_grad()
        result = compiled(x)
        result.backward(x)
    assert taken() >= 2
    assert error(result, x.double() @ layer.weight.double().T + layer.bias) < 5e-7
    assert error(layer.weight.grad, x.double().T @ x.double()) < 5e-7


def test_scratch_comes_from_pytorch_and_goes_back(torch, normal):
    a = normal(4096, 4096)
    c = a @ a
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    held, free = torch.cuda.memory_allocated(), torch.cuda.mem_get_info()[0]
    torch.mm(a, a, out=c)
    assert 0 < torch.cuda.max_memory_allocated() - held <= 2.2 * 2 * a.nbytes
    assert (torch.cuda.memory_allocated(), torch.cuda.mem_get_info()[0]) == (held, free)


def test_with_no_room_for_scratch_pytorch_runs(torch, normal):
    a = normal(8192, 8192)

    def multiply():
        with warpline.torch.enabled(False):
            c = (a @ a).zero_()
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(
            torch.cuda.memory_reserved() / torch.cuda.mem_get_info()[1]
        )
        try:
            return torch.mm(a, a, out=c)
        finally:
            torch.cuda.set_per_process_memory_fraction(1.0)

    # A thread remembers a shortage.
    with ThreadPoolExecutor(1) as pool:
        c = pool.submit(multiply).result()
    assert warpline.torch.stats().reasons == {"out-of-memory": 1}
    assert error(c[:64], a[:64].double() @ a.double()) < 1e-5


OPERATORS = ["mm", "addmm", "bmm", "baddbmm", "matmul", "nn.functional.linear"]


def opinfos(name):
    database = importlib.import_module("torch.testing._internal.common_methods_invocations").op_db
    return [op for op in database if op.name == name]


def on_and_off(torch, op, sample):
    """The result, the gradients, `out=` and the form in place: with Warpline, and without."""

    def results():
        inputs = sample.input, *sample.args
        flat = torch.utils._pytree.tree_leaves((inputs, sample.kwargs))
        result = op(*inputs, **sample.kwargs)
        weights = torch.arange(result.numel(), device="cuda").cos().view_as(result)
        tensors = [it for it in flat if torch.is_tensor(it) and it.requires_grad]
        found = [result, *torch.autograd.grad(result, tensors, weights, allow_unused=True)]
        with torch.no_grad():
            if op.supports_out:
                found.append(op(*inputs, **sample.kwargs, out=torch.full_like(result, torch.nan)))
            if op.inplace_variant and not sample.broadcasts_input:
                found.append(
                    op.inplace_variant(sample.input.clone(), *sample.args, **sample.kwargs)
                )
        return found

    with warpline.torch.enabled(force=True):
        ours = results()
    with warpline.torch.enabled(False):
        return ours, results()


@pytest.mark.parametrize("name", [*OPERATORS, "einsum"])
@pytest.mark.filterwarnings("ignore")
def test_opinfo_samples(torch, name):
    for op in opinfos(name):
        for sample in op.reference_inputs("cuda", torch.float32, requires_grad=True):
            for each in (sample, sample.noncontiguous()):
                torch.testing.assert_close(*on_and_off(torch, op, each), rtol=1e-5, atol=1e-4)
        for bad in op.error_inputs("cuda") if op.error_inputs_func else []:
            sample = bad.sample_input
            with pytest.raises(bad.error_type, match=bad.error_regex):
                op(sample.input, *sample.args, **sample.kwargs)
    print(name, stats := warpline.torch.stats())
    assert stats.warpline > 0 and stats.pytorch == 0


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.filterwarnings("ignore")
def test_opinfo_samples_grown_to_reach_the_tensor_cores(torch, normal, name):
    def grown(it):
        if not torch.is_tensor(it):
            return it
        matrix = (side if side == 1 else side * 201 for side in it.shape[-2:])
        return normal(*it.shape[:-2], *matrix).requires_grad_()

    for op in opinfos(name):
        for small in op.sample_inputs("cuda", torch.float32, requires_grad=True):
            sample = small.transform(grown)
            sample.broadcasts_input = small.broadcasts_input
            for ours, theirs in zip(*on_and_off(torch, op, sample), strict=True):
                assert (ours - theirs).norm() <= 1e-5 * theirs.norm()
    print(name, stats := warpline.torch.stats())
    assert stats.kernels.keys() & {"split-f16", "split-tf32", "direct-f64", "staged-f64"}
    assert stats.pytorch == 0


def test_matmul_refuses_what_would_go_wrong_silently(torch, normal):
    a = normal(4, 4)
    with pytest.raises(ValueError, match="a is on cuda:0 and b is on cpu"):
        warpline.matmul(a, a.cpu())
    weight = normal(4, 4).requires_grad_()
    with pytest.raises(RuntimeError, match="b requires grad"):
        warpline.matmul(a, weight)
    loss = (weight * a).sum()
    with torch.no_grad():
        warpline.matmul(weight, weight, out=a)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_release_memory(torch, normal):
    a = normal(4096, 4096)
    warpline.matmul(a, a)
    torch.cuda.synchronize()
    before = torch.cuda.mem_get_info()[0]
    warpline.release_memory()
    assert torch.cuda.mem_get_info()[0] >= before + a.nbytes


def test_cupys_current_stream(cupy):
    a = cupy.ones((4096, 4096), cupy.float32)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        for _ in range(10):
            a = warpline.matmul(a, a) / 4096
        stream.synchronize()
        assert bool((a == 1).all())
