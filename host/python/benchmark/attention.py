"""Times whole calls of PyTorch's attention with Warpline on and off.

python3 attention.py [--only PATTERN] [--json FILE]

The models need `transformers`. WARPLINE_SEED draws other random shapes.
"""

import csv
import math
import os
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import attention_cases as cases
import torch
import warpline
from attention_cases import Case
from run import Call, Row, by_events, by_the_wall, errors, in_turn, main

RANDOM_SHAPES = 120
# Calls are timed in bursts of about this many seconds.
BURST = 0.003
REST = 0.005
# Nobody trains on fewer.
FEWEST_QUERIES_BACKWARD = 16

Clock = Callable[..., float]


def on_the_gpu(call: Call, count: int, on: bool, force: bool = False) -> float:
    """The GPU's seconds for each call of a burst, after a rest."""
    time.sleep(REST)
    with warpline.torch.enabled(on, force=force):
        return by_events(call, count)


def compare(ours: Call, peer: Call, clock: Clock, force: bool) -> Row:
    on, off = partial(clock, ours, on=True, force=force), partial(clock, peer, on=False)
    on(1), off(1)
    on, off = (partial(side, min(math.ceil(BURST / side(2)), 40)) for side in (on, off))
    # The host's times scatter more than the GPU's.
    return in_turn(on, off, rounds=7 if clock is on_the_gpu else 21)


def passes(case: Case, on: bool, force: bool = False) -> tuple[Call, Call]:
    """A forward call that records nothing, and a backward one."""
    leaves = case.leaves()
    with warpline.torch.enabled(on, force=force):
        out = case.attend(leaves)
    backward = partial(torch.autograd.grad, out, leaves, case.out_gradient, retain_graph=True)
    return partial(case.attend, (case.q, case.k, case.v)), backward


def time_passes(case: Case, for_peer: Case, clock: Clock, force: bool = False) -> Row:
    warpline.torch.stats(reset=True)
    ours = passes(case, on=True, force=force)
    with warpline.torch.enabled(force=force):
        ours[0]()
    row: Row = {"is_taken": "attention" in warpline.torch.stats().routines}
    peer = passes(for_peer, on=False)
    row["forward"] = compare(ours[0], peer[0], clock, force)
    if case.q.shape[2] >= FEWEST_QUERIES_BACKWARD:
        row["backward"] = compare(ours[1], peer[1], clock, force)
    return row


def repeated(case: Case) -> Case:
    """PyTorch's faster way with grouped heads."""
    group = case.q.shape[1] // case.k.shape[1]
    k, v = (it.repeat_interleave(group, 1) if group > 1 else it for it in (case.k, case.v))
    return replace(case, k=k, v=v)


def accuracy(case: Case) -> Row:
    """For the output and each gradient, the rows' and the columns' errors on one group of heads."""
    group = case.q.shape[1] // case.k.shape[1]
    q, of_out, mask = (
        it[:1, :group] if it is not None and it.ndim == 4 else it
        for it in (case.q, case.out_gradient, case.mask)
    )
    assert q is not None and of_out is not None
    part = Case(q, case.k[:1, :1], case.v[:1, :1], of_out, mask, case.is_causal)
    exact, row = part.results(torch.float64), {}
    for key, on in (("errors", True), ("peer_errors", False)):
        with warpline.torch.enabled(on, force=on):
            row[key] = [*map(cases.errors, part.results(), exact)]
    return {**row}


def time_case(make: Callable[[], Case]) -> Row:
    torch.manual_seed(0)
    case = make()
    return time_passes(case, repeated(case), on_the_gpu) | accuracy(case)


def from_suite(row: list[str]) -> Case:
    batch, heads, key_heads, queries, keys, width = map(int, row[1:7])
    case = cases.normal((batch, heads, key_heads), (queries, keys), (width, width))
    return replace(cases.masked(case, row[7]), dropout=float(row[8]))


def hard(change: Callable[[Case], Case]) -> Case:
    return change(cases.normal((2, 16, 16), (2048, 2048), (64, 64)))


def random_shapes() -> Iterator[list[str]]:
    """Rows like the suite's, with sizes drawn evenly in their logarithm."""
    draw = random.Random(os.environ.get("WARPLINE_SEED", "0"))

    def size(most: int) -> int:
        return int((most + 1) ** draw.random())

    while True:
        batch, key_heads, group = size(512), size(32), draw.choice([1, 1, 1, 1, 2, 4])
        keys, mask = size(16384), draw.choice(["none", "none", "causal", "padding", "bias"])
        queries = keys if mask == "causal" or draw.random() < 0.5 else size(8192)
        width = draw.choice([16, 32, 64, 64, 64, 128, 128, 256, 8 * size(32), size(256)])
        heads = batch * key_heads * group
        if (
            2**18 < heads * queries * keys * width < 2**34
            and heads * (queries + keys) * width < 2**27
        ):
            sizes = batch, key_heads * group, key_heads, queries, keys, width
            name = "{}×{}/{}×{}×{}×{} ".format(*sizes) + mask
            yield [name, *map(str, sizes), mask, "0"]


def time_random(row: list[str]) -> Row:
    """The same call on and off, with the host's time. One that is declined is also forced."""
    case = from_suite(row)
    timed = partial(time_passes, case, case, partial(by_the_wall, warm=True))
    record = {"shape": [*map(int, row[1:7])], "mask": row[7]} | timed()
    return record if record["is_taken"] else record | {"forced": timed(force=True)}


def time_model(name: str, shape: tuple[int, ...]) -> Row:
    """A forward pass with random weights."""
    import transformers

    torch.manual_seed(0)
    model: torch.nn.Module
    with torch.device("cuda"), torch.no_grad():
        if name == "bert":
            model, x = (
                transformers.BertModel(transformers.BertConfig()),
                torch.randint(30000, shape),
            )
        else:
            sizes = {"d_model": 1280, "encoder_attention_heads": 20, "encoder_ffn_dim": 5120}
            config = transformers.WhisperConfig(encoder_layers=32, **sizes)
            model = transformers.models.whisper.modeling_whisper.WhisperEncoder(config)
            x = torch.randn(shape)
    model.eval().requires_grad_(False)

    def output(dtype: torch.dtype) -> torch.Tensor:
        # Convolutions use TF32 by default, which would hide the rest's error.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            first = x[:1].to(dtype) if x.is_floating_point() else x[:4]
            result: torch.Tensor = model.to(dtype)(first).last_hidden_state
        return result

    error, peer_error = errors(output)
    step = partial(model, x)
    on, off = (partial(by_the_wall, step, 1, on) for on in (True, False))
    return {"forward": in_turn(on, off, 3), "errors": [[error]], "peer_errors": [[peer_error]]}


def comparisons() -> Iterator[tuple[str, str, Callable[[], Row]]]:
    with Path(__file__).with_suffix(".csv").open() as suite:
        for row in [*csv.reader(suite)][1:]:
            yield "suite", row[0], partial(time_case, partial(from_suite, row))
    for table, changes in (("usual", cases.USUAL), ("rare", cases.RARE)):
        for name, change in changes.items():
            yield table, name, partial(time_case, partial(hard, change))
    for _, row in zip(range(RANDOM_SHAPES), random_shapes(), strict=False):
        yield "random", row[0], partial(time_random, row)
    yield "models", "BERT-base, 32×512", partial(time_model, "bert", (32, 512))
    speech = partial(time_model, "whisper", (8, 80, 3000))
    yield "models", "Whisper-large's encoder, 8×1,500", speech


if __name__ == "__main__":
    main(comparisons())
