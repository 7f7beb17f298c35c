"""The solvers, complex products, other libraries and torch.distributed, on a GPU."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import warpline


@pytest.fixture(autouse=True)
def switched_on(torch):
    torch.manual_seed(0)
    warpline.stats(reset=True)
    warpline.enable()
    yield
    warpline.disable()


JAX = """
import jax, jax.numpy as np
a = jax.random.normal(jax.random.key(0), (8192, 8192)) / 200 + np.eye(8192)
x = np.linalg.solve(a, a[:, :4096])
assert float(abs(x - np.eye(8192, 4096)).max()) < 1e-4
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
    assert "warpline: took" in accelerated(sys.executable, "-c", JAX)


def test_ddp_and_fsdp_under_torchrun():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    where = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    said = accelerated(*torchrun, *where, Path(__file__).with_name("distributed.py"))
    # Two processes, two models, and five products in a step.
    assert "warpline: took 20 of 20 calls" in said
