"""Times the host's part of one launch of a small kernel, by `warpline.load` and by Triton.

Usage: launch.py
"""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

import cupy
import torch
import triton
import triton.language as tl
import warpline

# Few enough that the driver's queue never fills, which would time the GPU instead.
LAUNCHES = 200
ROUNDS = 100
LENGTH = 1024


def _saxpy(a: tl.float32, x: tl.tensor, y: tl.tensor, n: tl.int32) -> None:
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(y + at, a * tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


def microseconds(launch: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(LAUNCHES):
        launch()
    return (time.perf_counter() - start) / LAUNCHES * 1e6


def main() -> None:
    kernels, saxpy = warpline.load(Path(__file__).parents[1] / "tests/load"), triton.jit(_saxpy)
    x, y = torch.ones(LENGTH, device="cuda"), torch.zeros(LENGTH, device="cuda")
    cupy_x, cupy_y = cupy.from_dlpack(x), cupy.from_dlpack(y)
    compiled = saxpy[(4,)](0.0, x, y, LENGTH)
    ways: dict[str, Callable[[], object]] = {
        "`warpline.load`, on tensors": lambda: kernels.saxpy[4, 256](1.0, x, y),
        "`warpline.load`, on CuPy's arrays": lambda: kernels.saxpy[4, 256](1.0, cupy_x, cupy_y),
        "Triton": lambda: saxpy[(4,)](1.0, x, y, LENGTH),
        "Triton's compiled kernel, unchecked": lambda: compiled[4, 1, 1](1.0, x, y, LENGTH),
        "PyTorch's `add_`": lambda: y.add_(x),
    }
    rounds = [[microseconds(launch) for launch in ways.values()] for _ in range(ROUNDS)]
    assert y.eq(len(ways) * LAUNCHES * ROUNDS).all(), "a launch was lost"
    print(
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, Triton {triton.__version__}"
    )
    for name, times in zip(ways, zip(*rounds, strict=True), strict=True):
        print(f"| {name} | {statistics.median(times):.1f} µs |")


if __name__ == "__main__":
    main()
