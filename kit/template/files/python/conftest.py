"""Tensors on the CPU run on the simulator, which fails a test on a race or a bad access."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).parent.parent

os.environ.setdefault("WARPLINE_DEVICE", "sim")


def pytest_sessionstart() -> None:
    """Compiles the kernels as they are now. With no Rust, those of the last build are tested."""
    if shutil.which("cargo"):
        ptx = ROOT / "python/PROJECT_CRATE/ptx"
        shutil.rmtree(ptx, ignore_errors=True)
        command = [sys.executable, "-m", "warpline", "build-ptx", str(ROOT), "-o", str(ptx)]
        if subprocess.run(command, stdout=subprocess.DEVNULL).returncode:
            pytest.exit("the kernels do not compile", returncode=1)


@pytest.fixture(params=["cpu", "cuda"])
def device(request: pytest.FixtureRequest) -> str:
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return str(request.param)
