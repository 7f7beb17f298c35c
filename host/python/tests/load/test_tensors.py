"""What `load`'s launches owe to PyTorch, and to the streams of a GPU."""

from pathlib import Path

import numpy as np
import pytest
import warpline
from needs import imported

PTX = Path(__file__).with_name("kernels.ptx")


@pytest.fixture(params=["cpu", "cuda"])
def ones(request):
    torch = request.getfixturevalue("torch") if request.param == "cuda" else imported("torch")
    return lambda *shape: torch.ones(shape or 64, device=request.param)


@pytest.fixture
def saxpy(ones):
    """It has met a tensor already, as it has for all but a program's first launch."""
    launch = warpline.load(PTX).saxpy[2, 32]
    launch(1, ones(), ones())
    return launch


def test_no_gradient_is_lost_or_left_stale(saxpy, ones):
    torch = imported("torch")
    weight, y = torch.nn.Parameter(ones()), ones()
    with pytest.raises(RuntimeError, match="x requires grad.*custom_op"):
        saxpy(1, weight, y)
    read, written = (weight * weight).sum(), (weight * y).sum()
    with torch.no_grad():
        saxpy(1, weight, y)
    read.backward()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        written.backward()
    with torch.autograd.forward_ad.dual_level(), pytest.raises(RuntimeError, match="tangent"):
        saxpy(1, torch.autograd.forward_ad.make_dual(ones(), ones()), y)
    with torch.inference_mode():
        saxpy(1, y, fresh := ones())
    assert fresh.eq(3).all()


def test_tensors_that_are_not_their_memory_are_refused(saxpy, ones):
    torch, freed = imported("torch"), ones(128)[64:]
    freed.untyped_storage().resize_(0)
    strange = [ones(128)[::2], ones(8, 8).T, ones(1).expand(64), torch._neg_view(ones())]
    for x in [*strange, ones().to_sparse(), ones().to("meta"), freed]:
        with pytest.raises((TypeError, ValueError)):
            saxpy(1, x, ones())
    with pytest.raises(TypeError, match="a has type Tensor"):
        saxpy(ones(1)[0], ones(), ones())


@pytest.mark.filterwarnings("ignore")
def test_a_trace_never_misses_a_launch(saxpy, ones):
    torch = imported("torch")
    from torch.fx.experimental.proxy_tensor import make_fx

    def model(x):
        y = x + 1
        saxpy(2, x, y)
        return y * 2

    for traced in (make_fx(model), torch.vmap(model)):
        with pytest.raises(TypeError, match="traced or transformed"):
            traced(ones(1, 64))
    compiled = torch.compile(model, backend="aot_eager")
    assert [compiled(it * ones())[0] for it in (1, 2)] == [8, 14]


def test_work_is_queued_on_pytorchs_current_stream(torch):
    kernels, (x, y) = warpline.load(PTX), torch.zeros(2, 64, device="cuda")
    count = torch.zeros(1, dtype=torch.int32, device="cuda")
    kernels.saxpy[2, 32](1, x, y)
    torch.cuda.synchronize()
    with torch.cuda.stream(side := torch.cuda.Stream()):
        x.fill_(0)
        torch.cuda._sleep(500_000_000)
        x.fill_(3)
        kernels.saxpy[2, 32](2, x, y)
        kernels.count[1, 1]()
        assert not side.query()
        kernels.set_variable("COUNT", np.uint32(5))
        kernels.read_count[1, 1](count)
        assert y.eq(6).all() and count == 5


def test_a_graph_captures_a_first_launch_and_outlives_the_load(torch):
    (x, y), graph = torch.ones(2, 64, device="cuda"), torch.cuda.CUDAGraph()
    count = torch.zeros(1, dtype=torch.int32, device="cuda")
    with torch.cuda.graph(graph):
        kernels = warpline.load(PTX)
        kernels.saxpy[2, 32](2, x, made := x + 1)
        kernels.saxpy[2, 32](1, made, y)
        kernels.count[1, 1]()
        kernels.read_count[1, 1](count)
        del kernels
    assert y.eq(1).all()
    graph.replay()
    graph.replay()
    assert y.eq(9).all() and count == 2


def test_cupys_stream_and_graph(cupy):
    saxpy, stream = warpline.load(PTX).saxpy[2, 32], cupy.cuda.Stream(non_blocking=True)
    with stream:
        x, y = cupy.ones((2, 64), np.float32)
        stream.begin_capture()
        saxpy(2, x, y)
        graph = stream.end_capture()
        assert (y == 1).all()
        graph.launch()
        assert (y == 3).all()


def test_libraries_mix_on_one_device_and_stream(torch, cupy, jax):
    saxpy, y = warpline.load(PTX).saxpy[2, 32], torch.ones(64, device="cuda")
    saxpy(1, cupy.ones(64, np.float32), y)
    saxpy(1, jax.numpy.ones(64), y)
    assert y.eq(3).all()
    with pytest.raises(ValueError, match="x is on the host and y is on gpu:0"):
        saxpy(1, np.ones(64, np.float32), y)
    with cupy.cuda.Stream(), pytest.raises(ValueError, match="streams differ"):
        saxpy(1, cupy.ones(64, np.float32), y)


def test_a_block_may_have_over_48_kib_of_shared_memory(ones):
    x = ones().cumsum(0).int()
    warpline.load(PTX).reverse[1, 64, 60_000](x, x, True)
    assert x.tolist() == list(range(64, 0, -1))
