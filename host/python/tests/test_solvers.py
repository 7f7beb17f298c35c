"""The solvers, complex products, other libraries and torch.distributed, on a GPU."""

import importlib
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import warpline
from needs import imported

SIDE = 6144


@pytest.fixture(autouse=True)
def switched_on(torch):
    torch.manual_seed(0)
    warpline.stats(reset=True)
    warpline.enable()
    yield
    warpline.disable()


def positive_definite(torch, kind, dtype):
    """In double precision, rounded to `dtype`."""
    wide = torch.promote_types(dtype, torch.float64)
    normal = torch.randn(SIDE, SIDE, device="cuda", dtype=wide)
    identity = torch.eye(SIDE, device="cuda", dtype=wide)
    if kind in ("normal", "dominant"):
        matrix = normal @ normal.mH / SIDE + identity * (1 if kind == "normal" else 30)
    elif kind == "ill-conditioned":
        scaled = normal * torch.logspace(0, -4, SIDE, device="cuda")
        matrix = scaled @ scaled.mH / SIDE + 1e-5 * identity
    else:
        points = torch.rand(SIDE, 2, device="cuda", dtype=torch.float64)
        matrix = torch.exp(-(torch.cdist(points, points) ** 2) / 0.02) + 0.1 * identity
    return ((matrix + matrix.mH) / 2).to(dtype)


@pytest.mark.parametrize("kind", ["normal", "dominant", "ill-conditioned", "kernel"])
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_no_residual_is_over_twice_cublass(torch, kind, dtype):
    linalg, a = torch.linalg, positive_definite(torch, kind, getattr(torch, dtype))
    b, identity = torch.randn_like(a), torch.eye(SIDE, device="cuda")

    def wide(x):
        return x.to(torch.promote_types(x.dtype, torch.float64))

    factor = linalg.cholesky(wide(a)).to(a.dtype)
    # Each gives two factors, and what their product should be.
    routines = {
        "cholesky": lambda: (lower := linalg.cholesky(a), lower.mH, a),
        "upper cholesky": lambda: ((upper := linalg.cholesky(a, upper=True)).mH, upper, a),
        "solve": lambda: (a, linalg.solve(a, b), b),
        "triangular": lambda: (factor, linalg.solve_triangular(factor, b, upper=False), b),
        "inverse": lambda: (a, linalg.inv(a), identity),
        "qr": lambda: (*linalg.qr(a), a),
    }
    ratios, taken = {}, {}
    for name, routine in routines.items():
        residuals = []
        for switch in (warpline.enable, warpline.disable):
            switch()
            x, y, product = routine()
            residuals.append(float((wide(x) @ wide(y) - product).norm()))
        ratios[name] = residuals[0] / residuals[1]
        taken[name] = warpline.stats(reset=True).routines
        print(kind, dtype, name, f"{ratios[name]:.2f}", taken[name])
    assert all(taken.values()), taken
    assert all(ratio <= 2 for ratio in ratios.values()), ratios


def test_pytorchs_switch_reaches_its_solvers_and_not_cupy(torch, cupy):
    a = positive_definite(torch, "normal", torch.float32)
    warpline.disable()
    with warpline.torch.enabled():
        cupy.from_dlpack(a) @ cupy.from_dlpack(a)
        assert warpline.stats().warpline == 0
        torch.linalg.inv(a)
    assert warpline.stats().routines.keys() >= {"sgemm", "strsm"}


@pytest.mark.filterwarnings("ignore")
def test_linalg_samples(torch):
    imported("expecttest")
    database = importlib.import_module("torch.testing._internal.opinfo.definitions.linalg").op_db
    names = "cholesky det inv lstsq lu_solve matrix_power multi_dot qr solve solve_triangular"
    for op in (op for op in database if op.name.removeprefix("linalg.") in names.split()):
        for dtype in (torch.float32, torch.complex64):
            for sample in op.sample_inputs("cuda", dtype):
                results = []
                for on in (True, False):
                    with warpline.torch.enabled(on, force=True):
                        results.append(op(sample.input, *sample.args, **sample.kwargs))
                torch.testing.assert_close(
                    *results, rtol=1e-3, atol=1e-3, equal_nan=True, msg=op.name
                )
    # PyTorch solves such small triangles as batches of pointers.
    assert warpline.stats().routines.keys() >= {"sgemm", "cgemm", "spotrf", "cpotrf"}


def test_a_matrix_that_is_not_positive_definite_raises_as_it_did(torch):
    a = positive_definite(torch, "normal", torch.float32)
    a[5000, 5000] = 0
    with pytest.raises(torch.linalg.LinAlgError, match="order 5001 "):
        torch.linalg.cholesky(a)
    assert warpline.stats().routines == {"spotrf": 1}


def test_solvers_in_a_graph(torch):
    a = positive_definite(torch, "normal", torch.float32)

    def inverse_root():
        factor = torch.linalg.cholesky_ex(a).L
        return torch.linalg.solve_triangular(factor, torch.eye(SIDE, device="cuda"), upper=False)

    expected = inverse_root()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        found = inverse_root()
    a *= 4
    graph.replay()
    torch.testing.assert_close(found, expected / 2)


def test_cupys_cholesky(torch, cupy):
    a = cupy.from_dlpack(positive_definite(torch, "normal", torch.float32))
    lower = cupy.linalg.cholesky(a)
    assert warpline.stats().routines == {"spotrf": 1}
    assert float(abs(lower @ lower.T - a).max()) < 1e-5


def test_cupy_on_its_own_stream(cupy):
    for dtype in (cupy.float32, cupy.complex64):
        a = cupy.random.randint(-4, 5, (4, 2048, 2048)).astype(dtype)
        exact = a.astype(cupy.complex128) @ a
        cupy.cuda.Device().synchronize()
        with cupy.cuda.Stream(non_blocking=True):
            assert bool((a[1] @ a[1] == exact[1]).all() and (a @ a == exact).all())
            # It broadcasts by a batch of pointers.
            assert bool(((a @ a[1])[1] == exact[1]).all())
    stats = warpline.stats()
    assert (stats.routines, stats.reasons) == ({"sgemm": 2, "cgemm": 2}, {"pointers": 2})


JAX = """
import jax, jax.numpy as np
a = jax.random.normal(jax.random.key(0), (8192, 8192)) / 200 + np.eye(8192)
x = np.linalg.solve(a, a[:, :4096])
assert float(abs(x - np.eye(8192, 4096)).max()) < 1e-4
lower = np.linalg.cholesky(a @ a.T)
assert float(abs((lower * lower).sum(1) - (a * a).sum(1)).max()) < 1e-2
"""


def accelerated(*command):
    """What `warpline accelerate` says of a program."""
    command = [sys.executable, "-m", "warpline", "accelerate", "--stats", "--", *command]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    run = subprocess.run(command, env=environment, stderr=subprocess.PIPE, text=True)
    print(run.stderr)
    assert run.returncode == 0
    return run.stderr


def test_jax_unchanged(jax):
    said = accelerated(sys.executable, "-c", JAX)
    assert "strsm  taken" in said and "spotrf  taken" in said


def test_ddp_and_fsdp_under_torchrun():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    where = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    said = accelerated(*torchrun, *where, Path(__file__).with_name("distributed.py"))
    # Two processes, two models, and five products in a step.
    assert "warpline: took 20 of 20 calls" in said
