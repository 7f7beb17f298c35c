"""Writes the PTX of the Triton kernels that are measured, and prints each one's shared memory."""

# Triton takes a parameter's annotation for its type, and these are in the signatures.
# ruff: noqa: ANN001, ANN201, ANN202
# mypy: ignore-errors

import re
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


def compiled(signature: str, warps: int = 4, stages: int = 3, **constants: int):
    def write(function):
        kernel = triton.jit(function)
        types = signature.split() + ["constexpr"] * len(constants)
        aligned = {(at,): [["tt.divisibility", 16]] for at in range(len(signature.split()))}
        source = ASTSource(
            kernel, dict(zip(kernel.arg_names, types, strict=True)), constants, aligned
        )
        options = {"num_warps": warps, "num_stages": stages}
        done = triton.compile(source, target=GPUTarget("cuda", 90, 32), options=options)
        code = done.asm["ptx"].split("\t.file")[0]
        lines = (re.sub(r"\s+", " ", line.split("//")[0]).strip() for line in code.splitlines())
        kept = [line for line in lines if line and not line.startswith((".loc ", "$L__tmp"))]
        folder.joinpath(f"{function.__name__}.ptx").write_text("\n".join(kept) + "\n")
        print(function.__name__, done.metadata.shared)

    return write


# These are for development.
folder = Path(__file__).with_name("ptx") / "development"


@compiled("*fp32 *fp32 i32", warps=8, WIDTH=4096)
def row_softmax(x, y, columns, WIDTH: tl.constexpr):
    at = tl.arange(0, WIDTH)
    start = tl.program_id(0) * columns
    row = tl.load(x + start + at, at < columns, -float("inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(y + start + at, weights / tl.sum(weights), at < columns)


@compiled("*fp16 *fp16 *fp16 i32", TILE=64, DEPTH=32)
def product_f16(a, b, c, n, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(1) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(0) * TILE + tl.arange(0, TILE)[None, :]
    k = tl.arange(0, DEPTH)
    sums = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, n, DEPTH):
        left = tl.load(a + rows * n + start + k[None, :])
        sums += tl.dot(left, tl.load(b + (start + k[:, None]) * n + columns))
    tl.store(c + rows * n + columns, sums.to(tl.float16))


@compiled("*fp16 *fp16 i32", BLOCK=1024)
def gelu(x, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at, at < n).to(tl.float32)
    tl.store(y + at, (value * tl.sigmoid(1.702 * value)).to(tl.float16), at < n)


@compiled("*fp32 *fp32 *fp32", WIDTH=1024)
def layer_norm(x, weights, y, WIDTH: tl.constexpr):
    at, start = tl.arange(0, WIDTH), tl.program_id(0) * WIDTH
    row = tl.load(x + start + at)
    row -= tl.sum(row) / WIDTH
    scale = tl.rsqrt(tl.sum(row * row) / WIDTH + 1e-5)
    tl.store(y + start + at, row * scale * tl.load(weights + at))


@compiled("*fp32 *fp32 i32", TILE=32)
def turn(x, y, n, TILE: tl.constexpr):
    rows = tl.program_id(1) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(0) * TILE + tl.arange(0, TILE)[None, :]
    tl.store(y + columns * n + rows, tl.load(x + rows * n + columns))


@compiled("*fp32 *fp32 i32", BLOCK=512)
def squares(x, total, each, BLOCK: tl.constexpr):
    sums = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, each, BLOCK):
        value = tl.load(x + tl.program_id(0) * each + start + tl.arange(0, BLOCK))
        sums += value * value
    tl.atomic_add(total, tl.sum(sums))


@compiled("*fp16 *fp16 *fp16 *fp16 i32", stages=2, TILE=64)
def attend(q, k, v, out, length, TILE: tl.constexpr):
    tile = tl.arange(0, TILE)[:, None] * TILE + tl.arange(0, TILE)[None, :]
    head = tl.program_id(1) * length * TILE
    own = head + tl.program_id(0) * TILE * TILE + tile
    queries = tl.load(q + own)
    sums, totals = tl.zeros((TILE, TILE), tl.float32), tl.zeros((TILE,), tl.float32)
    for start in range(0, length * TILE, TILE * TILE):
        weights = tl.exp2(tl.dot(queries, tl.trans(tl.load(k + head + start + tile))) * 0.1)
        totals += tl.sum(weights, 1)
        sums += tl.dot(weights.to(tl.float16), tl.load(v + head + start + tile))
    tl.store(out + own, (sums / totals[:, None]).to(tl.float16))


# The rest judge the model.
folder = folder.parent


@compiled("*fp32 *fp32 i32", BLOCK=512)
def dropout(x, y, seed, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.where(tl.rand(seed, at) > 0.1, tl.load(x + at) / 0.9, 0.0))


@compiled("*fp32 *i32 *fp32 i32", warps=8, BLOCK=2048)
def cross_entropy(logits, labels, losses, width, BLOCK: tl.constexpr):
    row = logits + tl.program_id(0) * width
    sums = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, width, BLOCK):
        sums += tl.exp(tl.load(row + start + tl.arange(0, BLOCK)))
    right = tl.load(row + tl.load(labels + tl.program_id(0)))
    tl.store(losses + tl.program_id(0), tl.log(tl.sum(sums)) - right)


@compiled("*fp32 *fp32", WIDTH=512)
def prefix(x, y, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.store(y + at, tl.cumsum(tl.load(x + at)))


@compiled("*fp16 *fp16 *fp16 i32", warps=8, TILE=128, DEPTH=64)
def gram(a, b, c, n, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(1) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(0) * TILE + tl.arange(0, TILE)[None, :]
    k = tl.arange(0, DEPTH)
    sums = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, n, DEPTH):
        left = tl.load(a + rows * n + start + k[None, :])
        sums += tl.dot(left, tl.load(b + columns * n + start + k[:, None]))
    tl.store(c + rows * n + columns, sums.to(tl.float16))
