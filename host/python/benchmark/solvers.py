"""Times dense linear algebra with `warpline.enable()` on and off, and prints a table of the ratios.

Usage: solvers.py [SIDE]...
"""

import statistics
import sys
import time
from collections.abc import Callable

import cupy
import torch
import warpline

SIDES = [256, 512, 1024, 2048, 4096, 8192, 16384]
LARGEST_COMPLEX = 8192
# Each way is timed for about this many seconds, and at least three times.
BUDGET = 0.05


def routines(n: int) -> dict[str, Callable[[], object]]:
    linalg, a = torch.linalg, torch.randn(n, n, device="cuda")
    definite = a @ a.T / n + torch.eye(n, device="cuda")
    factor, four, x = linalg.cholesky(definite), a[:, :4].clone(), cupy.from_dlpack(a)
    found: dict[str, Callable[[], object]] = {
        "Cholesky": lambda: linalg.cholesky_ex(definite),
        "LU solve": lambda: linalg.solve_ex(a, four),
        "Triangular solve": lambda: linalg.solve_triangular(factor, a, upper=False),
        "Inverse": lambda: linalg.inv_ex(a),
        "QR": lambda: linalg.qr(a),
        "CuPy's `@`": lambda: x @ x,
    }
    if n <= LARGEST_COMPLEX:
        z = torch.randn(n, n, device="cuda", dtype=torch.complex64)
        found["Complex `@`"] = lambda: z @ z
    return found


def seconds(work: Callable[[], object], switch: Callable[[], None]) -> float:
    switch()
    torch.cuda.synchronize()
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def ratio(work: Callable[[], object]) -> float:
    """The median time off over the median time on, taken in turn."""
    switches: list[Callable[[], None]] = [warpline.disable, warpline.enable]
    least = min(seconds(work, switch) for switch in switches + switches[1:])
    rounds = max(3, round(BUDGET / least))
    off, on = zip(*([seconds(work, it) for it in switches] for _ in range(rounds)), strict=True)
    return float(statistics.median(off) / statistics.median(on))


def main() -> None:
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, CuPy {cupy.__version__}")
    print("| n |", " | ".join(routines(8)), "|")
    for n in map(int, sys.argv[1:] or SIDES):
        ratios = (f"{ratio(work):.2f}" for work in routines(n).values())
        print(f"| {n} |", " | ".join(ratios), "|", flush=True)


if __name__ == "__main__":
    main()
