"""`explain` and the command, on PTX that nvcc and Numba wrote."""

import html
import json
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import warpline
from numpy import int32
from numpy.testing import assert_array_equal

ROOT = Path(__file__).parents[3]
KERNELS = ROOT / "host/tests/cli/explain"
REVERSE, DEBUGGING = KERNELS / "reverse.ptx", KERNELS / "debugging.ptx"


def ramp(length=64):
    return np.arange(length, dtype=np.float32)


def command(*arguments):
    program = Path(sys.executable).with_name("warpline")
    return subprocess.run([program, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize(
    "ptx", [REVERSE, str(REVERSE), REVERSE.read_text(), REVERSE.read_bytes()], ids=type
)
def test_arrays_are_updated_in_place(ptx):
    source, whole = ramp(), np.zeros(128, np.float32)
    source.flags.writeable = False
    report = warpline.explain(ptx, "reverse", 1, (64,), [source, whole[::2], int32(1), int32(1)])
    assert (report.findings, report.warnings, report.completed) == ([], [], True)
    assert_array_equal(whole.reshape(-1, 2).T, [source[::-1], np.zeros(64)])


def test_the_report_is_the_commands():
    report = warpline.explain(REVERSE, None, 1, 64, [ramp(), ramp(), int32(8), int32(0)])
    flags = [f"--arg={it}" for it in ("f32[64]=ramp", "f32[64]=ramp", "i32=8", "i32=0")]
    flags = "explain", "--ptx", REVERSE, "--grid=1", "--block=64", *flags
    printed = command(*flags, "--json")
    assert printed.returncode == 1
    assert report.to_dict() == json.loads(printed.stdout)
    assert report.findings == report.to_dict()["findings"]
    assert report.prediction["limit"] == "launch overhead"
    assert [(it.kind, it.line) for it in report.findings] == [("race", 6), ("race", 8)]
    assert str(report).strip() == command(*flags).stdout.strip()


def test_a_warning_is_no_finding():
    report = warpline.explain(DEBUGGING, "two_barriers", 1, 64, [np.zeros(64, int32)])
    assert report.findings == [] and len(report.warnings) > 0


def test_a_notebook_gets_the_page_as_text_in_a_frame():
    report = warpline.explain(DEBUGGING, "count", 2, 32, [np.zeros(1, int32)])
    page = re.fullmatch(r'<iframe [^<>]*srcdoc="([^"<>]*)"[^<>]*></iframe>', report._repr_html_())
    assert html.unescape(page[1]) == report.to_html()
    assert report.to_html().startswith("<!doctype html>")


def test_an_array_passed_twice_is_one_buffer():
    x = ramp()
    assert warpline.explain(DEBUGGING, "square<float>", 1, 64, [x, x, int32(64)]).findings == []
    assert_array_equal(x, ramp() ** 2)


def test_structs():
    x, y = np.zeros(8, np.float32), ramp(4)
    arguments = [(x, int32(2)), (np.int8(3), np.float64(0.5), y)]
    assert warpline.explain(DEBUGGING, "by_value", 1, 4, arguments).findings == []
    assert_array_equal(x[::2], 1.5 * y)


def test_a_slice_of_structs_has_their_count_for_its_length():
    ptx = """.version 7.0 .target sm_75 .address_size 64
        .entry last(.param .u64 start, .param .u64 count) {
            .reg .b64 at, n;
            ld.param.u64 at, [start]; ld.param.u64 n, [count];
            mad.lo.u64 at, n, 8, at; st.global.f32 [at+-4], 1.5;
        }"""
    points = np.zeros(3, np.dtype([("tag", "u1"), ("mass", "f4")], align=True))
    assert warpline.explain(ptx, "last", 1, 1, [points], arrays="slice").findings == []
    assert points["mass"].tolist() == [0, 0, 1.5]


def test_what_was_unwritten_stays_so_for_the_next_launch():
    unwritten = np.full(64, -1, np.int32).view(np.float32)
    result = warpline.explain(REVERSE, "reverse", 1, 64, [unwritten, ramp(), int32(1), int32(1)])
    assert [finding["kind"] for finding in result.findings] == ["uninitialised"]


def test_numbas_arrays():
    x = ramp(100)
    warpline.explain(KERNELS / "numba_scale.ptx", None, 4, 32, [x, np.float32(2)], arrays="numba")
    assert_array_equal(x, 2 * ramp(100))
    warpline.load(KERNELS / "numba_scale.ptx").scale[4, 32](x, 3)
    assert_array_equal(x, 6 * ramp(100))


def test_variables():
    ptx = """.version 7.0 .target sm_75 .address_size 64 .const .align 4 .u32 table[2];
    .entry second(.param .u64 out) { .reg .b64 p; .reg .b32 x;
        ld.param.u64 p, [out]; ld.const.u32 x, [table+4]; st.global.u32 [p], x; }"""
    out = np.zeros((), int32)
    warpline.explain(ptx, None, 1, 1, [out], variables={"table": np.array([5, 6], int32)})
    assert out == 6


def test_ctrl_c_ends_a_run_and_changes_nothing():
    # A shell's background job starts with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    counter = np.zeros(1, int32)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        warpline.explain(DEBUGGING, "count", 60_000, 1024, [counter])
    assert counter == 0


OVERLAPPING = ramp(65)


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        ({"ptx": "missing.ptx"}, ValueError, "missing.ptx: No such file"),
        ({"ptx": ".version 7.0\nnonsense"}, ValueError, "line 2"),
        ({"entry": "absent"}, ValueError, "reverse"),
        ({"grid": (1, 1, 1, 1)}, ValueError, "grid has 4 sizes"),
        ({"grid": -1}, ValueError, "grid takes integers from 0"),
        ({"block": 64.0}, TypeError, "block takes integers"),
        ({"block": None}, ValueError, "give `block`"),
        ({"args": [ramp(), ramp(), 1, 1]}, TypeError, "arg2 is a int.*numpy.int32"),
        (
            {"args": [ramp(), ramp(), np.int64(1), int32(1)]},
            ValueError,
            "arg2 is not an integer of 32",
        ),
        ({"args": [np.ma.array(ramp())]}, TypeError, "arg0 is a masked array"),
        ({"args": [ramp().astype(complex)]}, TypeError, "arg0 has dtype complex128"),
        (
            {"args": [ramp(), np.broadcast_to(ramp(), 64), int32(1), int32(1)]},
            ValueError,
            "arg1, which is read-only",
        ),
        (
            {"args": [OVERLAPPING[1:], OVERLAPPING[:-1], int32(1), int32(1)]},
            ValueError,
            "overlaps arg0",
        ),
    ],
)
def test_refusals_name_the_cause(change, error, cause):
    good = {"ptx": REVERSE, "entry": "reverse", "grid": 1, "block": 64}
    with pytest.raises(error, match=cause):
        warpline.explain(**good | {"args": [ramp(), ramp(), int32(1), int32(1)]} | change)


def test_the_manuals_recipe_for_triton(tmp_path):
    pytest.importorskip("triton")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    [recipe] = [block for block in blocks if "triton" in block]

    def run(source):
        (tmp_path / "test_kernel.py").write_text(source)
        pytest = [sys.executable, "-Bm", "pytest", "-q"]
        return subprocess.run(pytest, cwd=tmp_path, capture_output=True, text=True)

    assert (passed := run(recipe)).returncode == 0, passed.stdout
    assert "out of bounds" in run(recipe.replace("offsets < n", "offsets <= n")).stdout


def test_the_command():
    assert command("--version").stdout == f"warpline {warpline.__version__}\n"
    assert command("matmul", "absent.csv", "absent.csv").returncode == 2
    assert "Usage: warpline" in command("--nonsense").stderr
