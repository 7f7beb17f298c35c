"""`warpline simulate`, with the compiler that the `cuda` extra installs."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

PROGRAMS = Path(__file__).parents[3] / "sim/cuda/runtime/tests/programs"
CASE = re.compile(r"([a-z_]+) [!?] [a-z]")
CASES = [
    (name, case)
    for name in ["bugs", "thrust"]
    for case in sorted(set(CASE.findall((PROGRAMS / f"{name}.cu").read_text())))
]
COMMAND = shutil.which("warpline", path=Path(sys.executable).parent) or shutil.which("warpline")
SOLVE = [PROGRAMS / "solve.cu", "-I", PROGRAMS / "include", "--call", "solve"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def simulate(*words, status, env=None):
    command = [COMMAND, "simulate", "--report", "report.json", *words]
    done = subprocess.run(command, capture_output=True, text=True, env=env, check=False)
    assert done.returncode == status, done.stderr
    return done


def report():
    return json.loads(Path("report.json").read_text())


def build(folder, source, *flags):
    """A program as its user would build it for a GPU."""
    import nvidia

    toolkit = next(path for root in nvidia.__path__ for path in Path(root).glob("cu1*"))
    runtime = next(toolkit.glob("lib/libcudart.so.*"))
    command = [toolkit / "bin/nvcc", source, "-o", folder / "program", "-g", "-lineinfo", *flags]
    subprocess.run([*command, "-cudart=none", "-Xlinker", runtime], check=True)
    return folder / "program"


@pytest.fixture(scope="module")
def bugs(tmp_path_factory):
    return build(tmp_path_factory.mktemp("bugs"), PROGRAMS / "bugs.cu")


@pytest.fixture(scope="module")
def thrust(tmp_path_factory):
    flags = ["--extended-lambda", "-arch=sm_90"]
    return build(tmp_path_factory.mktemp("thrust"), PROGRAMS / "thrust.cu", *flags)


def marks(name, case):
    """The sign, the kind and the line of each of a case's comments."""
    for number, line in enumerate((PROGRAMS / f"{name}.cu").read_text().splitlines(), 1):
        for sign, kind in re.findall(rf"\b{case} ([!?+]) ?([a-z-]*)", line.partition("//")[2]):
            yield sign, kind, number + line.lstrip().startswith("//")


@pytest.mark.parametrize("name", ["correct", "thrust"])
def test_a_right_program_prints_what_it_does_on_a_gpu(name, thrust):
    done = simulate(thrust if name == "thrust" else PROGRAMS / "correct.cu", "--strict", status=0)
    assert done.stdout == (PROGRAMS / f"{name}.txt").read_text()
    assert report()["findings"] == report()["warnings"] == []
    assert name != "correct" or any(launch["repeated"] for launch in report()["launches"])


def test_graphs_run_and_device_code_is_linked_across_files():
    files = [PROGRAMS / name for name in ["graphs.cu", "linked.cu", "check.h"]]
    assert simulate(*files, "--strict", status=0).stdout == "33\n34\n35\nlast: 23\n"


@pytest.mark.parametrize(("program", "case"), CASES)
def test_each_bug_is_found_at_its_line(request, program, case):
    own, built = list(marks(program, case)), request.getfixturevalue(program)
    has_finding = any(sign == "!" for sign, _, _ in own)
    done = simulate(built, "--", case, status=7 if case == "lost_output" else int(has_finding))
    found = report()
    for sign, name in [("!", "findings"), ("?", "warnings")]:
        expected = [(kind, line) for mark, kind, line in own if mark == sign]
        assert [(it["kind"], it["line"]) for it in found[name]] == expected, done.stderr
    for line in [line for sign, _, line in own if sign == "+"]:
        assert f"{program}.cu:{line}" in found["findings"][0]["message"]


def test_a_fault_reaches_the_host_when_it_waits_and_then_stays(bugs):
    printed = simulate(bugs, "--", "host_pointer", status=1).stdout
    assert re.findall(r": (\w+)", printed) == ["cudaSuccess"] + 3 * ["cudaErrorIllegalAddress"]
    assert "cudaErrorAssert" in simulate(bugs, "--", "failed_assertion", status=1).stdout
    assert "CaptureInvalidated" in simulate(bugs, "--", "wait_in_capture", status=1).stdout
    assert simulate(bugs, "--", "device_pointer", status=1).stdout == "before\n"


def test_the_report_lists_the_operations_in_order(bugs):
    simulate(bugs, "--strict", "--", "short_copy_back", status=1)
    found = report()
    kinds = [operation["kind"] for operation in found["operations"]]
    assert kinds == ["allocate", "allocate", "copy", "launch", "copy", "free", "free"]
    assert [buffer["name"] for buffer in found["buffers"]] == ["x", "y"]
    assert (found["operations"][3]["reads"], found["operations"][3]["writes"]) == ([0], [1])
    assert [(it["name"], it["block"]) for it in found["launches"]] == [("twice", [64, 1, 1])]


def test_events_give_the_predicted_time_of_the_work_between_them():
    done = simulate(PROGRAMS / "timed.cu", status=0)
    launches = [launch["prediction"] for launch in report()["launches"]]
    assert [launch["limit"] for launch in launches] == ["latency"] * 4
    assert launches[3]["microseconds"] > 1.8 * launches[2]["microseconds"]
    assert 1000 * float(done.stdout) == pytest.approx(3 * launches[0]["microseconds"], rel=1e-3)
    copies = [it["predicted_microseconds"] for it in report()["operations"] if it["kind"] == "copy"]
    assert len(copies) == 2 and min(copies) > 100
    assert "predicted on the H100" in done.stderr and "events give" in done.stderr


def test_a_function_is_called_on_buffers():
    np.save("right.npy", 3 * (np.arange(100) + 1))
    arguments = [
        "--arg=f32[100]=ramp",
        "--arg=f32[100]=1",
        "--arg=f32[100]",
        "--expect=2=right.npy",
    ]
    simulate(*SOLVE, "-D", "SCALE=(0, 3)", *arguments, "--arg=i32=100", "--save=2=c.npy", status=0)
    assert np.array_equal(np.load("c.npy"), np.load("right.npy"))
    short = simulate(*SOLVE, "-DSCALE=3", *arguments, "--arg=i32=98", status=1)
    assert "arg2[98] is uninitialised and should be 297" in short.stderr
    assert "2 of the 100 elements of `arg2`" in report()["warnings"][0]["message"]
    wide = simulate(*SOLVE, "-DSCALE", "--arg=f64[100]=1", *arguments[1:], "--arg=i32=9", status=2)
    assert "arg0 is not a pointer to f32" in wide.stderr


def test_a_file_s_name_stays_text():
    name = "é $(touch made), `x`.cpp"
    Path(name).write_text("int main(int count, char **) { return count; }")
    simulate(name, "--", "a", "-b", status=3)
    assert sorted(os.listdir()) == ["report.json", name]


def test_what_is_missing_is_named(bugs):
    said = simulate(bugs, "--", "texture", status=2).stderr
    assert re.search(r"bugs.cu:\d+: the program calls cudaCreateChannelDesc, .* textures", said)
    assert not report()["completed"]
    Path("blas.cpp").write_text(
        'extern "C" int cublasCreate_v2(); int main() { cublasCreate_v2(); }'
    )
    assert "does not have cuBLAS" in simulate("blas.cpp", status=2).stderr
    Path("fft.cpp").write_text("#include <cufftNowhere.h>")
    assert "needs cuFFT" in simulate("fft.cpp", status=2).stderr
    Path("empty.cpp").write_text("")
    assert "--call" in simulate("empty.cpp", status=2).stderr
    assert "-cudart shared" in simulate(sys.executable, status=2).stderr
    assert "nowhere.cu: No such file" in simulate("nowhere.cu", status=2).stderr


@pytest.mark.skipif(Path("/usr/local/cuda/bin/nvcc").exists(), reason="nvcc cannot be hidden")
def test_a_missing_compiler_comes_with_its_command():
    bare = {"PATH": "", "WARPLINE_PYTHON": "/bin/false"}
    assert "pip install nvidia-cuda-nvcc" in simulate(*SOLVE, status=2, env=bare).stderr
