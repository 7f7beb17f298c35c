"""Times PyTorch with Warpline on and off, and `warpline.add` beside `torch.add`.

python3 run.py [--only PATTERN] [--json FILE]
"""

import argparse
import json
import os
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import models
import torch
import warpline

Row = dict[str, object]
Call = Callable[[], object]

# A model's error varies severalfold from one input to the next.
TRIALS = 25

# Each with the least that its ratio should be on an H200.
MODELS: dict[str, tuple[Callable[[], models.Work], float | None]] = {
    "ReLU network 4096 wide, training step": (partial(models.relu_network, 4096, 4096), 2.2),
    "GPT of 6 layers, training step on 16×256": (partial(models.gpt, 16, 256), 1.6),
    "GPT of 6 layers, training step on 8×1024": (partial(models.gpt, 8, 1024), 1.6),
    "ViT-B forward, batch 64": (partial(models.vit, 64), 1.9),
    "ViT-B forward, batch 1": (partial(models.vit, 1), 0.95),
    "Blocked Cholesky of an RBF matrix, 16384": (models.cholesky, 1.4),
    "ReLU network 256 wide, training step": (partial(models.relu_network, 256, 128), None),
    "Encoder forward, a new length each time": (models.encoder, None),
}


def in_turn(ours: Callable[[], float], peer: Callable[[], float], rounds: int) -> Row:
    """The median of each side's seconds. They take turns, so that a drift in speed meets both."""
    ours(), peer()
    times = zip(*((ours(), peer()) for _ in range(rounds)), strict=True)
    return dict(zip(("seconds", "peer_seconds"), map(statistics.median, times), strict=True))


def by_the_wall(
    call: Call, count: int, on: bool, wait: bool = True, force: bool = False, warm: bool = False
) -> float:
    """The seconds for each of `count` calls: until the GPU is done, or until they are queued.

    `warm` leaves out a first call, which finds the host's caches as the switch left them.
    """
    with warpline.torch.enabled(on, force=force):
        if warm:
            call()
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            call()
        if wait:
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / count


def by_events(call: Call, count: int = 10) -> float:
    """The GPU's seconds for each of `count` calls."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(count * 600_000)  # Holds the GPU while Python queues the calls.
    start.record()
    for _ in range(count):
        call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1000 / count


def errors(result: Callable[[torch.dtype], torch.Tensor]) -> list[float]:
    """The distance from the result in FP64 over that one's norm, on and then off."""
    exact = result(torch.float64)
    rounded = (warpline.torch.enabled(on)(result)(torch.float32) for on in (True, False))
    return [float((it - exact).norm() / exact.norm()) for it in rounded]


def time_model(make: Callable[[], models.Work], target: float | None) -> Row:
    """The wall time, the error against FP64, and the peak memory, each on and off."""
    torch.manual_seed(0)
    warpline.release_memory()  # Or the last model's graphs would take the room of this one's.
    with warpline.torch.enabled():
        work = make()
    trials = [errors(work.trial()) for _ in range(TRIALS)]
    on_errors, off_errors = zip(*trials, strict=True)
    row: Row = {
        "target": target,
        "error": statistics.median(on_errors),
        "peer_error": statistics.median(off_errors),
        "closer": [sum(on < off for on, off in trials), TRIALS],
    }
    warpline.release_memory()  # The trials' products do not come again.
    for key, on in (("peer_peak_bytes", False), ("peak_bytes", True)):
        warpline.torch.stats(reset=True)
        torch.cuda.reset_peak_memory_stats()
        seconds = by_the_wall(work.step, 1, on)
        row[key] = torch.cuda.max_memory_allocated()
    stats = warpline.torch.stats()
    row["products"] = [stats.warpline, stats.warpline + stats.pytorch]
    with warpline.torch.enabled(count_fallbacks=True):
        work.step()
    torch.cuda.synchronize()
    row["fell_back"] = warpline.torch.stats().fell_back or 0
    rounds = 15 if seconds > 0.01 else 101
    ours, peer = (partial(by_the_wall, work.step, 1, on, wait=False) for on in (True, False))
    row["host"] = in_turn(ours, peer, rounds)
    ours, peer = (partial(by_the_wall, work.step, 4, on) for on in (True, False))
    return row | in_turn(ours, peer, rounds)


def time_host(side: int, ours: Callable[..., object], peer: Callable[..., object]) -> Row:
    """What a product of two squares costs the calling thread."""
    a = torch.randn(side, side, device="cuda")
    return in_turn(
        partial(by_the_wall, lambda: ours(a, a), 50, on=True, wait=False),
        partial(by_the_wall, lambda: peer(a, a), 50, on=False, wait=False),
        rounds=31,
    )


def time_host_at_new_addresses(side: int) -> Row:
    """The same for `torch.mm`, where no product comes twice."""
    memory, starts = torch.randn(side * side + 2**20, device="cuda"), range(0, 2**20, 256)
    fresh = iter([memory[start:][: side * side].view(side, side) for start in starts])

    def multiply(a: torch.Tensor, _: torch.Tensor) -> None:
        torch.mm(a, next(fresh))

    return time_host(side, multiply, multiply)


def time_add(length: int, is_misaligned: bool) -> Row:
    """Misaligned, the three arrays start 1, 2 and 3 floats in."""
    a, b, c = (
        torch.randn(length + 3, device="cuda")[i * is_misaligned :][:length] for i in (1, 2, 3)
    )
    if not torch.equal(warpline.add(a, b, out=c), a + b):
        sys.exit(f"the sum of {length} floats is wrong")
    ours, peer = (
        partial(by_events, partial(add, a, b, out=c)) for add in (warpline.add, torch.add)
    )
    return {"target": 0.95 if is_misaligned else 1.0} | in_turn(ours, peer, rounds=15)


def comparisons() -> Iterator[tuple[str, str, Callable[[], Row]]]:
    """Each one's table, its name, and what measures it."""
    for name, (make, target) in MODELS.items():
        yield "models", name, partial(time_model, make, target)
    yield "host", "`torch.mm` at 64³, declined", partial(time_host, 64, torch.mm, torch.mm)
    for side in (256, 2048):
        yield "host", f"`torch.mm` at {side}³, again", partial(time_host, side, torch.mm, torch.mm)
        yield "host", f"`torch.mm` at {side}³, new", partial(time_host_at_new_addresses, side)
    yield "host", "`warpline.matmul` at 64³", partial(time_host, 64, warpline.matmul, torch.mm)
    for name, length in (("25,000,000", 25_000_000), ("2²⁸", 2**28)):
        yield "add", name, partial(time_add, length, False)
        yield "add", f"{name}, misaligned", partial(time_add, length, True)


def main(comparisons: Iterator[tuple[str, str, Callable[[], Row]]]) -> None:
    """Prints each comparison, and writes the record that `cargo xtask report` reads."""
    parser = argparse.ArgumentParser(description="Times PyTorch with Warpline on and off.")
    parser.add_argument(
        "--only", default="", metavar="PATTERN", help="those whose TABLE/NAME match"
    )
    parser.add_argument("--json", type=Path, metavar="FILE")
    args = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("PyTorch sees no GPU")
    rows = []
    for table, name, measure in comparisons:
        if re.search(args.only, f"{table}/{name}"):
            rows.append({"table": table, "name": name} | measure())
            print(json.dumps(rows[-1], ensure_ascii=False), flush=True)
    if args.json:
        record = {
            "card": torch.cuda.get_device_name(),
            "torch": torch.__version__,
            "commit": os.environ.get("WARPLINE_COMMIT", "unknown"),
            "rows": rows,
        }
        args.json.write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main(comparisons())
