"""Times each launch of a list on the first GPU, and prints the list with the new times.

    python measure.py development.tsv path/to/libwarpline.so

A row is microseconds, a kind of kernel, and the flags of `warpline predict`. A time is the median
of five bursts, each queued behind a kernel that holds the stream, with caches left warm.
"""

import argparse
import ctypes
import math
import re
import statistics
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import cupy
import numpy

HERE = Path(__file__).parent
BURST_MICROSECONDS = 3000
KINDS = {"f": "float", "i": "int", "u": "uint"}

Launch = Callable[[], object]
# The arrays that the current launch has only the addresses of.
kept: list[Any] = []


@cache
def module(path: str) -> cupy.RawModule:
    return cupy.RawModule(path=str(HERE / path))


def value(spec: str) -> list[Any]:
    """The parameters that an `--arg` stands for."""
    match = re.fullmatch(r"(&?)([fiu])(\d+)(?:\[([\dx]+)\])?(?:=(.+))?", spec)
    assert match, spec
    is_slice, kind, bits, shape, fill = match.groups()
    dtype = numpy.dtype(KINDS[kind] + bits)
    if not shape:
        return [dtype.type(fill)]
    size = math.prod(map(int, shape.split("x")))
    if fill == "random" and kind == "f":
        array = cupy.random.rand(size, dtype="float32").astype(dtype)
    elif fill == "random":
        array = cupy.random.randint(0, min(size, 2 ** (int(bits) - 1)), size).astype(dtype)
    elif fill == "ramp":
        array = cupy.arange(size).astype(dtype)
    else:
        array = cupy.full(size, dtype.type(fill or 0), dtype)
    # A Rust slice is one parameter: the pointer and the length.
    if is_slice:
        kept.append(array)
        pair = numpy.dtype([("start", "u8"), ("length", "u8")])
        return [numpy.array([(array.data.ptr, size)], pair)]
    return [array]


def extent(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(",")))


def own_kernel(flags: argparse.Namespace) -> Launch:
    kernel = module(flags.ptx).get_function(flags.entry)
    if flags.shared:
        kernel.max_dynamic_shared_size_bytes = flags.shared
    arguments = tuple(parameter for spec in flags.arg for parameter in value(spec))
    return lambda: kernel(flags.grid, flags.block, arguments, shared_mem=flags.shared)


def rung(flags: argparse.Namespace) -> Launch:
    library, sizes = ctypes.CDLL(sys.argv[2]), [int(size) for size in flags.shape.split("x")]
    m, n, k = sizes if len(sizes) == 3 else (sizes[0], 1, sizes[0])
    lengths = [m * k, k * n, m * n] if len(sizes) == 3 else sizes * 3
    kept.extend(2 * cupy.random.rand(length, dtype="float32") - 1 for length in lengths)
    a, b, c = (ctypes.c_void_p(array.data.ptr) for array in kept[-3:])
    size, real, name = ctypes.c_size_t, ctypes.c_float, flags.name.encode()
    stream = ctypes.c_void_p(cupy.cuda.get_current_stream().ptr)

    def call() -> None:
        if len(sizes) == 1:
            status = library.warpline_add_ex(a, b, c, size(m), stream, name)
        else:
            operands = a, size(k), b, size(n), real(0), c, size(n)
            shape = size(m), size(n), size(k)
            status = library.warpline_sgemm_ex(
                0, 0, *shape, real(1), *operands, 0, stream, name, None
            )
        assert status == 0, f"{flags.name} fails with status {status}"

    return call


def copy(flags: argparse.Namespace) -> Launch:
    """Not a launch: `--shape` bytes go from the host to the GPU."""
    size = int(flags.shape)
    pinned = flags.name == "pinned"
    host = numpy.frombuffer(
        cupy.cuda.alloc_pinned_memory(size) if pinned else bytearray(size), "u1"
    )
    device = cupy.empty(host.size, "u1")
    return lambda: device.set(host, cupy.cuda.get_current_stream())


def burst(launch: Launch, count: int) -> float:
    start, end = cupy.cuda.Event(), cupy.cuda.Event()
    module("../gpu/hold.ptx").get_function("hold")(
        (1,), (1,), (numpy.uint64(100_000 * count + 200_000),)
    )
    start.record()
    for _ in range(count):
        launch()
    end.record()
    end.synchronize()
    return float(1000 * cupy.cuda.get_elapsed_time(start, end) / count)


def microseconds(words: list[str]) -> float:
    parser = argparse.ArgumentParser()
    parser.add_argument("name", nargs="?")
    for flag, kind in [("ptx", str), ("entry", str), ("shape", str)]:
        parser.add_argument(f"--{flag}", type=kind)
    parser.add_argument("--grid", type=extent)
    parser.add_argument("--block", type=extent)
    parser.add_argument("--shared", type=int, default=0)
    parser.add_argument("--arg", action="append", default=[])
    flags = parser.parse_args(words)
    kept.clear()
    make = own_kernel if flags.ptx else copy if flags.name in ("pinned", "pageable") else rung
    launch = make(flags)
    launch()
    count = max(1, min(50, int(BURST_MICROSECONDS / burst(launch, 1))))
    return statistics.median(burst(launch, count) for _ in range(5))


with cupy.cuda.Stream():
    for row in Path(sys.argv[1]).read_text().splitlines():
        _, what, command = row.split("\t")
        print(f"{microseconds(command.split()):.2f}\t{what}\t{command}", flush=True)
