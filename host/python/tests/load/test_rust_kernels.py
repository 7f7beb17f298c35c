"""`load` on kernels whose Rust signatures it knows, with host arrays on the simulator."""

import dataclasses
import re
import signal
from pathlib import Path

import numpy as np
import pytest
import warpline
from needs import imported

PTX = Path(__file__).with_name("kernels.ptx")


@pytest.fixture
def kernels():
    return warpline.load(PTX, device="sim")


def ramp(count=100, dtype=np.float32):
    return np.arange(count, dtype=dtype)


@pytest.mark.parametrize("device", ["sim", None])
def test_every_librarys_arrays_are_read_and_written_in_place(library, device):
    x, y = library.array(ramp().reshape(4, 25)), library.array(ramp())
    if library.name == "jax":
        y = imported("jax").new_ref(y)
    before = y[...] + 0
    warpline.load(PTX, device=device).saxpy[4, 32](2, x, y)
    np.testing.assert_array_equal(library.numpy(y[...]), 3 * ramp())
    np.testing.assert_array_equal(library.numpy(before), ramp())


@pytest.mark.parametrize("dtype", [np.float16, np.int32])
def test_an_array_of_another_type_is_refused(kernels, library, dtype):
    with pytest.raises(TypeError, match=rf"x has .* of {dtype.__name__}, .* takes &\[f32\]"):
        kernels.saxpy[4, 32](2.0, library.array(ramp(dtype=dtype)), library.array(ramp()))


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (lambda x, y: (x, x, y), TypeError, "a has type ndarray"),
        (lambda x, y: ("2", x, y), TypeError, "a has type str"),
        (lambda x, y: (1e50, x, y), OverflowError, "does not fit in f32"),
        (lambda x, y: (2, list(x), y), TypeError, "x has type list"),
        (lambda x, y: (2, None, y), TypeError, "x has type NoneType"),
        (lambda x, y: (2, x.astype(">f4"), y), TypeError, "byte order"),
        (lambda x, y: (2, np.ma.array(x), y), TypeError, "masked"),
        (lambda x, y: (2, x), TypeError, "saxpy(a: f32, x: &[f32], y: Output<f32>)"),
        (lambda x, y: (2, x, y, y), TypeError, "these 4 arguments"),
        (lambda x, y: (2, x[::-1], y), ValueError, "x is not contiguous"),
        (lambda x, y: (2, x, y.reshape(10, 10).T), ValueError, "y is not contiguous"),
        (lambda x, y: (2, x, np.frombuffer(y.tobytes(), "f4")), ValueError, "y is read-only"),
        (lambda x, y: (2, x.view("u1")[1:9].view("f4"), y), ValueError, "multiple of 4 bytes"),
        (lambda x, y: (2, y[49:], y[:50]), ValueError, "y is written, and overlaps x"),
    ],
)
def test_bad_arguments_change_nothing(kernels, arguments, error, words):
    x, y = ramp(), ramp()
    with pytest.raises(error, match=re.escape(words)):
        kernels.saxpy[4, 32](*arguments(x, y))
    np.testing.assert_array_equal(y, ramp())


def test_views_that_lie_apart_and_arguments_by_name(kernels):
    both = ramp(6)
    kernels.saxpy[1, 3](y=both[3:], x=both[:3], a=np.float64(10))
    assert both.tolist() == [0, 1, 2, 3, 14, 25]
    with pytest.raises(TypeError, match="'z'"):
        kernels.saxpy[1, 3](1, both[3:], z=both[:3])


def test_the_grid_and_the_block(kernels):
    x, y = ramp(24), ramp(24)
    kernels.saxpy[(2, 2), [3, 1, np.int64(2)]](1, x, y)
    kernels.saxpy[0, 32](1, x[:0], y[:0])
    kernels.saxpy[1, 32](1, x[:0], y[:0])
    np.testing.assert_array_equal(y, 2 * x)
    for shape, error in [((1.5, 32), TypeError), (4, TypeError), ((-1, 32), ValueError)]:
        with pytest.raises(error):
            kernels.saxpy[shape]
    with pytest.raises(ValueError, match="1024"):
        kernels.saxpy[1, 2048](1, x, y)
    with pytest.raises(TypeError, match=r"saxpy\[grid, block\]"):
        kernels.saxpy(1, x, y)
    with pytest.raises(AttributeError, match="saxpy"):
        _ = kernels.saxby


def test_numbers_arrive_whole_or_not_at_all(kernels):
    good, out = [255, -(2**31), 2**63, True, 0.5, (np.int64(7), 0.1)], np.zeros(7)
    kernels.numbers[1, 1](*good, out)
    assert out.tolist() == [255, -(2**31), 2**63, 1, 0.5, 7, 0.1]
    for at, bad, error in [
        *((0, number, OverflowError) for number in (256, -1, np.int8(-1))),
        (1, 2**31, OverflowError),
        (1, 1.0, TypeError),
        *((2, number, OverflowError) for number in (-1, 2**64, 2**200)),
        (3, 2, TypeError),
        (4, 1e5, OverflowError),
        (5, (1, 2, 3), TypeError),
    ]:
        with pytest.raises(error):
            kernels.numbers[1, 1](*good[:at], bad, *good[at + 1 :], out)


@dataclasses.dataclass
class Particle:
    position: list
    alive: bool = True
    mass: float = 2


def test_structs_by_value_and_in_arrays(kernels):
    particle, point = kernels.dtype("Particle"), np.dtype([("x", "f4"), ("y", "f4")])
    particles = np.array([(True, 3, [0, 0, 5]), (False, 4, [0, 0, 6])], particle)
    origin = (True, 2, [0, 0, 1])
    by_name = dataclasses.asdict(Particle([0, 0, 1]))
    whole = np.array(origin, particle)
    for value in [origin, by_name, Particle([0, 0, 1]), whole, whole[()]]:
        for given, points in [
            (particles, np.zeros(2, point)),
            (particles.view("u1").reshape(2, -1), np.zeros((2, 2), np.float32)),
        ]:
            kernels.project[1, 2](value, given, points)
            assert points.view("f4").ravel().tolist() == [4, 6, 0, 8]

    as_in_c = np.dtype([("alive", "?"), ("mass", "f8"), ("position", "3f4")], align=True)
    good = [origin, particles, np.zeros(2, point)]
    for at, bad in [
        (0, (True, 2, [0, 0])),
        (0, by_name | {"colour": 1}),
        (0, np.zeros(1, as_in_c)[0]),
        (1, np.zeros(2, as_in_c)),
        (1, np.zeros((2, 3))),
        (2, np.zeros(2, [("y", "f4"), ("x", "f4")])),
        (2, np.zeros(4, np.float32)),
    ]:
        with pytest.raises(TypeError):
            kernels.project[1, 2](*good[:at], bad, *good[at + 1 :])


def test_a_structs_references_take_arrays(kernels, library):
    pixels, scale, out = library.array(ramp(6)), library.array(np.float32([2])), ramp(3)
    out = (
        imported("jax").new_ref(library.array(out)) if library.name == "jax" else library.array(out)
    )
    kernels.first_column[1, 3](({"pixels": pixels, "width": 2}, scale, out))
    assert library.numpy(out[...]).tolist() == [0, 4, 8]
    with pytest.raises(TypeError, match=r"pixels has .* takes &\[f32\]"):
        kernels.first_column[1, 3](((library.array(ramp(6, np.int32)), 2), scale, out))
    with pytest.raises(ValueError, match="overlaps"):
        kernels.first_column[1, 3](((out, 1), scale, out))


def test_a_wide_type_takes_an_aligned_array_of_its_numbers(kernels):
    torch = imported("torch")
    x, y = torch.arange(40, dtype=torch.bfloat16), torch.zeros(2, 16, dtype=torch.bfloat16)
    kernels.copy_wide[1, 2](x[8:], y)
    assert y.ravel().equal(x[8:])
    for bad, error in [(x.half(), TypeError), (x[:36], TypeError), (x[1:33], ValueError)]:
        with pytest.raises(error):
            kernels.copy_wide[1, 2](bad, y)


def test_a_race_raises_with_its_line_and_changes_nothing(kernels):
    x = ramp(64, np.int32)
    with pytest.raises(warpline.KernelError, match="race") as raised:
        kernels.reverse[1, 64, 256](x, x, False)
    race = next(finding for finding in raised.value.findings if finding.kind == "race")
    assert "tile.add" in PTX.with_name(race.file).read_text().splitlines()[race.line - 1]
    assert x.tolist() == list(range(64))
    kernels.reverse[1, 64, 256](x, x, True)
    assert x.tolist() == list(range(64))[::-1]


def test_accesses_out_of_bounds_raise(kernels):
    x = ramp(64, np.int32)
    with pytest.raises(warpline.KernelError, match="out-of-bounds"):
        kernels.reverse[1, 64, 252](x, x, True)
    with pytest.raises(warpline.KernelError, match="`to`"):
        kernels.reverse[1, 64, 256](x, x.copy()[:63], True)
    with pytest.raises(warpline.KernelError, match="index out of bounds"):
        kernels.saxpy[1, 8](1, ramp(7), ramp(8))


@pytest.mark.parametrize("device", ["sim", None])
def test_statics_last_from_launch_to_launch_of_one_load(device):
    for start in (None, 10, None):
        kernels, count = warpline.load(PTX, device=device), np.zeros(1, np.int32)
        if start:
            kernels.set_variable("COUNT", np.uint32(start))
        kernels.count[1, 1]()
        kernels.read_count[1, 1](count)
        assert count == (start or 0) + 1
    with pytest.raises(ValueError, match="4 bytes"):
        kernels.set_variable("COUNT", np.uint64(1))


def test_a_folders_kernels_share_their_statics(tmp_path):
    (tmp_path / "all.module").write_text(PTX.read_text())
    for name in ("count", "read_count"):
        own = f".version 6.3 .target sm_75 .entry {name}() {{}}\n// @statics all.module\n"
        (tmp_path / f"{name}.ptx").write_text(own)
    kernels, count = warpline.load(tmp_path, device="sim"), np.zeros(1, np.int32)
    kernels.count[1, 1]()
    kernels.read_count[1, 1](count)
    assert count == 1


def test_ctrl_c_stops_the_simulator_which_then_works_again(kernels):
    x, y = ramp(), ramp()
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    with pytest.raises(KeyboardInterrupt):
        kernels.saxpy[2**20, 1024](1, x, y)
    kernels.saxpy[1, 100](1, x, y)
    np.testing.assert_array_equal(y, 2 * x)


def test_jax_is_never_mutated_misread_or_traced(kernels, jax):
    from jax.experimental.layout import Format, Layout

    x = jax.numpy.array(ramp().reshape(4, 25))
    with pytest.raises(TypeError, match="jax.new_ref"):
        kernels.saxpy[4, 32](1, x, x + 1)
    y, by_columns = jax.new_ref(x), jax.device_put(x, Format(Layout((1, 0)), x.sharding))
    with pytest.raises(ValueError, match="not contiguous"):
        kernels.saxpy[4, 32](1, by_columns, y)
    for traced in (
        lambda x: kernels.saxpy[4, 32](1, x, y),
        lambda _: kernels.saxpy[4, 32](1, x, y),
    ):
        with pytest.raises(TypeError, match="traced"):
            jax.jit(traced)(x)
