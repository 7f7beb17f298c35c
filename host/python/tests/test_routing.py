"""The stand-in for cuBLAS: over stand-ins of its own, in real wheels, and beside real cuBLAS."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

STAND_INS = Path(__file__).with_name("stand_ins")
PYTEST = [sys.executable, "-m", "pytest", "-pno:cacheprovider", "-q"]

needs_mock = pytest.mark.skipif(
    "WARPLINE_MOCK_DRIVER" not in os.environ,
    reason="WARPLINE_MOCK_DRIVER names no libmock_driver.so",
)


def build_stand_ins(folder, binding="now"):
    """The variables that name them."""
    cublas, torch = folder / "libcublas.so", folder / "libtorch_cuda.so"
    cusolver = folder / "libcusolver.so"
    build = [
        "cc",
        "-std=gnu11",
        "-shared",
        "-fPIC",
        f"-Wl,-z,relro,-z,{binding},-rpath,{folder}",
        "-o",
    ]
    for library in cublas, cusolver:
        subprocess.run([*build, library, STAND_INS / "cublas.c"], check=True)
    subprocess.run(
        [*build, torch, STAND_INS / "torch_cuda.c", f"-L{folder}", "-lcublas"], check=True
    )
    return os.environ | {"STAND_IN": str(torch), "CUBLAS": str(cublas), "CUSOLVER": str(cusolver)}


@needs_mock
@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_over_stand_ins(tmp_path, binding):
    """Bound now, a library's imports are read-only."""
    few = ["-k", "products or switch"] if binding == "lazy" else []
    environment = build_stand_ins(tmp_path, binding)
    subprocess.run([*PYTEST, *few, STAND_INS / "calls.py"], env=environment, check=True)


@needs_mock
def test_every_routine_on_the_mock_driver(tmp_path):
    subprocess.run([*PYTEST, STAND_INS / "sweep.py"], env=build_stand_ins(tmp_path), check=True)


def test_every_routine_beside_real_cublas(torch):
    # This loads cuSOLVER.
    torch.linalg.cholesky(torch.eye(2, device="cuda"))
    maps = Path("/proc/self/maps").read_text().split()
    libraries = {
        name.upper(): next(path for path in maps if f"/lib{name}.so" in path)
        for name in ("cublas", "cusolver")
    }
    subprocess.run([*PYTEST, STAND_INS / "sweep.py"], env=os.environ | libraries, check=True)


@needs_mock
def test_the_wheels_accelerate_serves_a_program_that_is_not_python(tmp_path):
    environment = build_stand_ins(tmp_path) | {"XDG_CACHE_HOME": str(tmp_path)}
    driver, program = Path(os.environ["WARPLINE_MOCK_DRIVER"]), tmp_path / "program"
    (tmp_path / "libcuda.so.1").symlink_to(driver)
    libraries = [f"-L{tmp_path}", f"-Wl,-rpath,{tmp_path}", "-lcublas", driver]
    subprocess.run(
        ["cc", "-std=gnu11", "-o", program, STAND_INS / "program.c", *libraries], check=True
    )
    command = [sys.executable, "-m", "warpline", "accelerate", "--stats", "--", program]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, "status 0, first 2048, last 2048\n"), run.stderr
    assert run.stderr.startswith("warpline: took 1 of 1 calls")


@pytest.mark.parametrize("wheel", ["installed", "WARPLINE_OLD_TORCH"])
def test_real_wheels(wheel):
    """The variable names a folder with an old PyTorch's libraries."""
    if wheel == "installed":
        if pytest.importorskip("torch").version.cuda is None:
            pytest.skip("this PyTorch has no CUDA")
    elif wheel not in os.environ:
        pytest.skip(f"{wheel} is not set")
    folder = [os.environ[wheel]] if wheel != "installed" else []
    subprocess.run([sys.executable, STAND_INS / "real_wheel.py", *folder], check=True)


@pytest.mark.parametrize(
    ("torch", "complaint"),
    [
        ("None", "warpline.torch needs PyTorch"),
        ("Fake(version=Fake(cuda=None))", None),
        ("Fake(version=Fake(cuda='13.0'))", "cannot take this PyTorch's products"),
    ],
)
def test_enabling_where_it_cannot_help(torch, complaint):
    program = (
        "import sys, warpline; from types import SimpleNamespace as Fake;"
        f"sys.modules['torch'] = {torch}; warpline.torch.enable(); warpline.torch.disable()"
    )
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (run.returncode != 0) == (torch == "None")
    assert complaint in run.stderr if complaint else run.stderr == ""
