"""Times Warpline beside NumPy with no GPU, on one thread each.

python3 cpu.py
"""

import os
import time
import timeit
from collections.abc import Callable
from functools import partial

# Each library reads these as it loads.
os.environ.update(CUDA_VISIBLE_DEVICES="", RAYON_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
import warpline

ROUNDS = 25

# Each with its function, its operands' shapes, and whether it writes to the first.
CASES = {
    "Dot product of 10⁷": ("matmul", (10**7,), (10**7,), False),
    "Vector times matrix, at 4096": ("matmul", (4096,), (4096, 4096), False),
    "Matrix times vector, at 4096": ("matmul", (4096, 4096), (4096,), False),
    "10⁵ of 3×3 times 3×1": ("matmul", (10**5, 3, 3), (10**5, 3, 1), False),
    "10⁶×3 times 3×3": ("matmul", (10**6, 3), (3, 3), False),
    "1024³": ("matmul", (1024, 1024), (1024, 1024), False),
    "Add of 10⁷, in place": ("add", (10**7,), (10**7,), True),
    "Add of 8": ("add", (8,), (8,), False),
}


def least_times(calls: list[Callable[[], object]], number: int) -> list[float]:
    """The least processor time that each call takes, over rounds in which they take turns."""
    timers = [timeit.Timer(call, timer=time.process_time) for call in calls]
    rounds = [[timer.timeit(number) / number for timer in timers] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    random = np.random.default_rng(0)
    print("| Work | Warpline, µs | NumPy, µs | Time over NumPy's |\n|---|--:|--:|--:|")
    for name, (function, a_shape, b_shape, in_place) in CASES.items():
        a, b = (random.random(shape, np.float32) for shape in (a_shape, b_shape))
        ours, peer = getattr(warpline, function), getattr(np, function)
        np.testing.assert_allclose(ours(a, b), peer(a.astype(float), b), rtol=1e-6)
        out = {"out": a} if in_place else {}
        calls: list[Callable[[], object]] = [partial(call, a, b, **out) for call in (ours, peer)]
        our_time, peer_time = least_times(calls, 50_000 if a.size < 100 else 5)
        times = f"{our_time * 1e6:,.2f} | {peer_time * 1e6:,.2f} | {our_time / peer_time:.2f}"
        print(f"| {name} | {times} |")


if __name__ == "__main__":
    main()
