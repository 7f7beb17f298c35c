"""`matmul` and `add` beside NumPy's. Small integers make every result exact."""

import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
import warpline
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from numpy.testing import assert_array_equal

RANDOM = np.random.default_rng(0)


def integers(*shape):
    return np.asarray(RANDOM.integers(-8, 9, shape), np.float32)


def assert_same(library, result, like, expected):
    assert isinstance(result, type(like)) or library.name == "numpy"
    assert_array_equal(library.numpy(result), expected, strict=True)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((33, 20), (20, 47)),
        ((20,), (20, 5)),
        ((5, 20), (20,)),
        ((20,), (20,)),
        ((3, 4, 5), (3, 5, 6)),
        ((3, 4, 5), (5, 6)),
        ((4, 5), (3, 5, 6)),
        ((2, 1, 4, 5), (3, 5, 6)),
        ((2, 3, 4, 5), (5,)),
        ((5,), (2, 3, 5, 6)),
        ((4, 0), (0, 6)),
        ((0, 4, 5), (5, 6)),
    ],
)
def test_matmul_follows_numpy(library, left, right):
    a, b = integers(*left), integers(*right)
    x = library.array(a)
    assert_same(library, warpline.matmul(x, library.array(b)), x, a @ b)


@pytest.mark.parametrize(
    ("left", "right"),
    [((1001,), (1001,)), ((4, 5), (5,)), ((4, 1), (3, 1, 5)), ((), ()), ((0,), ())],
)
def test_add_follows_numpy(library, left, right):
    a, b = integers(*left), integers(*right)
    x = library.array(a)
    assert_same(library, warpline.add(x, library.array(b)), x, a + b)


VIEWS = {
    "transposed": lambda x: x[0, :8, :8].T,
    "window": lambda x: x[1, 3:11, 5:13],
    "strided": lambda x: x[2, ::2, ::2],
    "heads": lambda x: x[:8, :3, :8].swapaxes(0, 1),
    "column": lambda x: x[:8, 1, 2],
    "dense and transposed": lambda x: x.reshape(-1, 8, 8)[1].T,
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views(library, view):
    a, b = integers(16, 16, 16), integers(16, 16, 16)
    x, y = view(library.array(a)), view(library.array(b))
    assert_same(library, warpline.matmul(x, y), x, view(a) @ view(b))
    assert_same(library, warpline.add(x, y), x, view(a) + view(b))


@pytest.mark.parametrize("name", sorted(VIEWS.keys() - {"column"} | {"whole"}))
@pytest.mark.parametrize("operation", ["matmul", "add"])
def test_out_may_be_a_view_or_an_operand(library, name, operation):
    view, a, b = VIEWS.get(name, lambda x: x), integers(16, 16, 16), integers(16, 16, 16)
    x, y, z = library.array(a), library.array(b), library.array(b)
    if library.name == "jax":
        with pytest.raises(TypeError, match="immutable"):
            getattr(warpline, operation)(x, y, out=z)
        return
    expected = getattr(np, operation)(view(a), view(b))
    for whole, before in ((z, b.copy()), (x, a.copy())):
        out = view(whole)
        assert getattr(warpline, operation)(view(x), view(y), out=out) is out
        view(before)[...] = expected
        assert_array_equal(library.numpy(whole), before)


@st.composite
def laid_out(draw, shape, may_repeat=True):
    """An array of this shape whose axes have any order, step and padding."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 1, 2, -1] + [0] * may_repeat)) for _ in shape]
    sizes = [
        size * abs(step) + draw(st.integers(1 - abs(step) > 0, 1))
        for size, step in zip(shape, steps, strict=True)
    ]
    stored = integers(*(sizes[axis] for axis in order)).transpose(np.argsort(order))
    view = stored[(*(slice(None, None, step or 1) for step in steps), ...)]
    view = view[(*map(slice, shape), ...)]
    return view if view.shape == shape else np.broadcast_to(view, shape)


@settings(max_examples=400, deadline=None, database=None, derandomize=True)
@given(st.data(), st.sampled_from(["matmul", "add"]))
def test_any_layout(data, operation):
    ours, theirs = getattr(warpline, operation), getattr(np, operation)
    signature = {"signature": theirs.signature} if theirs.signature else {"num_shapes": 2}
    shapes = data.draw(mutually_broadcastable_shapes(**signature, max_dims=3, max_side=4))
    a, b = (data.draw(laid_out(shape)) for shape in shapes.input_shapes)
    out = data.draw(laid_out(shapes.result_shape, may_repeat=False))
    expected = theirs(a, b)
    assert type(ours(a, b)) is type(expected)
    assert_array_equal(ours(a, b), expected, strict=True)
    assert_array_equal(ours(a, b, out=out), expected, strict=True)


def test_an_output_that_overlaps_in_part():
    x = integers(100)
    expected = x[:-1] + x[:-1]
    assert_array_equal(warpline.add(x[:-1], x[:-1], out=x[1:]), expected)


def test_an_unaligned_array():
    a = integers(4, 4)
    unaligned = np.frombuffer(b"\0" + a.tobytes(), np.float32, offset=1).reshape(4, 4)
    assert_array_equal(warpline.matmul(unaligned, a), a @ a)


def test_an_add_in_place_makes_no_copy():
    a, b = integers(300, 300), integers(300, 300)
    expected = warpline.add(a, 2 * b) + b
    tracemalloc.start()
    warpline.add(a, b, out=a)
    warpline.add(b, a, out=a)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000
    assert_array_equal(a + b, expected)


def test_small_arrays_are_added_by_the_rules_for_any():
    a = integers(4, 4)
    unaligned = np.frombuffer(b"\0" + a.tobytes(), np.float32, offset=1).reshape(4, 4)
    for other in (a, a.T, a[::-1], a[0], unaligned):
        assert_array_equal(warpline.add(a, other), a + other, strict=True)
    for other in (a.astype(">f4"), a.astype(float), np.ma.masked_less(a, 0), a.tolist()):
        with pytest.raises(TypeError):
            warpline.add(a, other)


def test_transposes_windows_and_broadcast_stacks_are_not_copied():
    a, b, out = integers(300, 300), integers(300, 300), integers(3, 200, 200)
    warpline.add(a, b)
    tracemalloc.start()
    warpline.matmul(np.broadcast_to(a[:200].T[:200], (3, 200, 200)), b[50:250, 7:207], out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000
    assert_array_equal(out[2], a[:200, :200].T @ b[50:250, 7:207])


def test_ordered_gives_the_same_bits_everywhere(library):
    # In order, each 1 is lost against 2²⁴. Any other grouping keeps some.
    a = np.array([[2**24] + [1] * 4095] * 3, np.float32)
    b = np.ones((4096, 3), np.float32)
    result = warpline.matmul(library.array(a), library.array(b), precision="ordered")
    assert_array_equal(library.numpy(result), 2**24)


@pytest.mark.parametrize("operation", [warpline.matmul, warpline.add])
def test_refusals_name_the_cause(library, operation):
    good = library.array(integers(3, 3))
    for other, error, cause in [
        (library.array(np.ones((3, 3), np.float16)), TypeError, "b has dtype .*float16"),
        (library.array(np.ones((3, 3), np.int32)), TypeError, "b has dtype .*int32"),
        ([[1.0] * 3] * 3, TypeError, "b is a list"),
        (library.array(integers(4, 2)), ValueError, r"\(3, 3\).*\(4, 2\)"),
    ]:
        with pytest.raises(error, match=cause):
            operation(good, other)
    if library.name != "numpy":
        with pytest.raises(TypeError, match="b is a NumPy array"):
            operation(good, integers(3, 3))


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        ({"a": np.ones((3, 3))}, TypeError, "a has dtype float64"),
        ({"a": integers(3, 3).astype(">f4")}, TypeError, "a has dtype >f4"),
        ({"a": np.ma.array(integers(3, 3))}, TypeError, "mask"),
        ({"a": integers()}, ValueError, "at least one dimension"),
        ({"a": integers(2, 3, 3), "b": integers(4, 3, 3)}, ValueError, "do not broadcast"),
        ({"out": integers(3, 4)}, ValueError, r"out has shape \(3, 4\)"),
        ({"out": np.ones((3, 3))}, TypeError, "out has dtype float64"),
        ({"out": np.broadcast_to(integers(3), (3, 3))}, ValueError, "read-only"),
        ({"precision": "fast"}, ValueError, "'auto' or 'ordered'"),
    ],
)
def test_matmul_refuses(change, error, cause):
    with pytest.raises(error, match=cause):
        warpline.matmul(**{"a": integers(3, 3), "b": integers(3, 3)} | change)


def test_jax_cannot_trace_it(jax):
    with pytest.raises(TypeError, match="outside jit"):
        jax.jit(warpline.matmul)(jax.numpy.eye(2), jax.numpy.eye(2))


def test_other_threads_run_meanwhile():
    a, stop, calls = np.ones((512, 512), np.float32), threading.Event(), []

    def work():
        while not stop.is_set() and len(calls) < 1000:
            calls.append(warpline.matmul(a, a).shape)

    warpline.matmul(a, a)
    worker, interval = threading.Thread(target=work), sys.getswitchinterval()
    # The worker now keeps the GIL until it ends, unless it gives it up of its own accord.
    sys.setswitchinterval(1000)
    try:
        worker.start()
        stop.set()
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert len(calls) < 1000


def test_importing_needs_no_other_library_and_no_driver():
    program = (
        "import sys, warpline; warpline.release_memory(); warpline.torch.disable();"
        "assert not {'torch', 'cupy', 'jax', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
