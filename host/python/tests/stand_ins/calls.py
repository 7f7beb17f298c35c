"""The tests of `warpline.torch` that test_routing.py runs, each set in a process of its own.

The driver is the mock, which runs the real kernels on the simulator. PyTorch and cuBLAS are the
two C files beside this one.
"""

import contextlib
import ctypes
import functools
import itertools
import os
import sys
import types
from ctypes import byref, c_float, c_int64, c_void_p

import numpy as np
import pytest
import warpline
from numpy.testing import assert_array_equal

OURS, CUBLAS, FAILED = 0, 99, 13
RANDOM = np.random.default_rng(0)
# A product that takes scratch, and two launches.
SLICED = 16, 16, 4096

driver = ctypes.CDLL(os.environ["WARPLINE_MOCK_DRIVER"])
# Unlike ctypes, this leaves each import unbound until its first call, where the library allows.
libc = ctypes.CDLL(None)
libc.dlopen.restype = c_void_p
library = ctypes.CDLL("", handle=libc.dlopen(os.environb[b"STAND_IN"], os.RTLD_LAZY))
sys.modules["torch"] = types.SimpleNamespace(version=types.SimpleNamespace(cuda="13.0"))
context, allocations = c_void_p(), []
assert driver.cuDevicePrimaryCtxRetain(byref(context), 0) == driver.cuCtxSetCurrent(context) == 0


def variable(name):
    return c_int64.in_dll(library, name)


def allocate(size):
    address = c_int64()
    assert driver.cuMemAlloc_v2(byref(address), c_int64(size)) == 0
    allocations.append(address)
    return address.value


def new_stream():
    stream = c_int64()
    assert driver.cuStreamCreateWithPriority(byref(stream), 1, 0) == 0
    return stream


def calls_to(function):
    count = c_int64()
    assert driver.mock_calls(function, byref(count)) == 0
    return count.value


def words(*values):
    return (c_int64 * len(values))(*values)


@functools.cache
def handle(*settings):
    return words(*settings)


def call(function, *arguments):
    """Calls the stand-in's function, with each array or scalar by its address."""
    plain = (it if isinstance(it, int) else ctypes.addressof(it) for it in arguments)
    return getattr(library, function)(words(*plain))


class Matrices:
    """A batch of column-major matrices on the mock GPU, with gaps between their columns."""

    def __init__(self, rows, columns, transposed=False, batch=1):
        self.rows, self.columns = (columns, rows) if transposed else (rows, columns)
        self.op, self.leading = int(transposed), self.rows + 3
        self.stored = np.empty((batch, self.columns, self.leading), np.float32)
        self.step, self.address = self.stored[0].size, allocate(self.stored.nbytes)
        self.refill()

    def refill(self):
        self.stored[...] = RANDOM.integers(-4, 5, self.stored.shape)
        self.copy(driver.cuMemcpyHtoD_v2, self.address, self.stored.ctypes.data)

    def copy(self, function, to, source):
        assert function(c_int64(to), c_int64(source), c_int64(self.stored.nbytes)) == 0

    def value(self):
        assert driver.cuCtxSynchronize() == 0
        self.copy(driver.cuMemcpyDtoH_v2, self.stored.ctypes.data, self.address)
        matrices = self.stored[:, :, : self.rows].copy()
        return matrices if self.op else matrices.mT

    def layout(self, element=0):
        batch = len(self.stored)
        return words(element, 0, self.rows, self.columns, self.leading, batch, self.step, 0, 0)


def operands(m=12, n=9, k=7, transposes=(False, False), batch=1):
    shapes = zip([(m, k), (k, n), (m, n)], [*transposes, False], strict=True)
    return [Matrices(*shape, transposed, batch) for shape, transposed in shapes]


def sgemm(a, b, c, beta=3, stream=0, math=0, pointers=0, multiprocessors=0):
    sizes = c.rows, c.columns, a.rows if a.op else a.columns
    head = handle(stream, math, pointers, multiprocessors), a.op, b.op, *sizes, c_float(2)
    if len(c.stored) == 1:
        x, y, z = ((it.address, it.leading) for it in (a, b, c))
        return call("sgemm", *head, *x, *y, c_float(beta), *z)
    x, y, z = ((it.address, it.leading, it.step) for it in (a, b, c))
    return call("batched", *head, *x, *y, c_float(beta), *z, len(c.stored))


def lt_matmul(a, b, d, bias=0, beta=0, compute=68, element=0, c=0, attributes=()):
    operation = words(compute, 0, 0, a.op, b.op, 0, 2, 4 if bias else 1, bias, *[0] * 23)
    for name, value in attributes:
        operation[name] = value
    inputs = a.address, a.layout(element), b.address, b.layout(element), c_float(beta)
    layout = d.layout()
    outputs = c or d.address, layout, d.address, layout
    return call("lt_matmul", 0, operation, c_float(2), *inputs, *outputs, 0, 0, 0, 0)


@pytest.fixture(autouse=True)
def forced():
    variable("block").value, variable("block_bytes").value = allocate(4 << 20), 4 << 20
    warpline.torch.stats(reset=True)
    with warpline.torch.enabled(force=True):
        yield
    assert driver.cuCtxSynchronize() == 0
    warpline.release_memory()
    while allocations:
        assert driver.cuMemFree_v2(allocations.pop()) == 0


@pytest.mark.parametrize("transposes", list(itertools.product([False, True], repeat=2)))
@pytest.mark.parametrize("batch", [1, 3])
def test_products(transposes, batch):
    a, b, c = operands(transposes=transposes, batch=batch)
    product, before = 2 * a.value() @ b.value(), c.value()
    assert sgemm(a, b, c) == OURS
    assert_array_equal(c.value(), product + 3 * before)
    assert lt_matmul(a, b, c, beta=-1) == OURS
    assert_array_equal(c.value(), -3 * before)
    stats = warpline.torch.stats()
    assert (stats.warpline, sum(stats.kernels.values()), stats.pytorch) == (2, 2, 0)


def test_a_bias_goes_down_each_column():
    (a, b, c), bias = operands(transposes=(True, False)), Matrices(12, 1)
    assert lt_matmul(a, b, c, bias.address) == OURS
    assert_array_equal(c.value(), 2 * a.value() @ b.value() + bias.value())


def test_work_goes_on_the_handles_stream():
    (a, b, c), stream = operands(), new_stream()
    assert sgemm(a, b, c, stream=stream.value) == OURS
    assert driver.cuStreamQuery(stream) != 0 and driver.cuStreamQuery(None) == 0


def test_scratch_is_pytorchs_and_without_it_cublas_runs():
    a, b, c = operands(*SLICED)
    allocated, freed = variable("allocated").value, variable("freed").value
    assert sgemm(a, b, c, beta=0) == OURS
    assert_array_equal(c.value(), 2 * a.value() @ b.value())
    assert (variable("allocated").value, variable("freed").value) == (allocated + 1, freed + 1)
    assert calls_to(b"cuMemPoolCreate") == 0
    variable("block_bytes").value = 0
    assert sgemm(a, b, c) == CUBLAS
    # PyTorch is not asked again at once.
    variable("block_bytes").value = 4 << 20
    assert [sgemm(a, b, c) for _ in range(1001)] == [CUBLAS] * 1000 + [OURS]
    assert warpline.torch.stats().reasons == {"out-of-memory": 1001}


def replays(a, b, c, times, **settings):
    """How many of so many products go as one graph. Each has new values in the same memory."""
    warpline.torch.stats(reset=True)
    for _ in range(times):
        a.refill()
        expected = 2 * a.value() @ b.value()
        assert sgemm(a, b, c, beta=0, **settings) == OURS
        assert_array_equal(c.value(), expected)
    return warpline.torch.stats().replayed


def test_a_product_that_comes_again_goes_as_one_graph():
    a, b, c = operands(*SLICED)
    assert replays(a, b, c, 2) == 0
    assert replays(a, b, c, 1) == 1
    counted = b"cuLaunchKernelEx", b"cuPointerGetAttributes"
    before = list(map(calls_to, counted))
    assert replays(a, b, c, 2) == 2
    assert list(map(calls_to, counted)) == before
    assert replays(a, b, c, 1, stream=new_stream().value) == 0
    assert replays(a, b, Matrices(16, 16), 1) == 0
    assert replays(*operands(), 3) == 0, "one launch needs no graph"


def test_a_graph_goes_with_its_scratch_and_with_release_memory():
    a, b, c = operands(*SLICED)
    assert replays(a, b, c, 3) == 1
    destroyed, old = calls_to(b"cuGraphExecDestroy"), allocations.pop(0)
    variable("block").value = allocate(4 << 20)
    assert driver.cuMemFree_v2(old) == 0
    assert replays(a, b, c, 3) == 1
    assert calls_to(b"cuGraphExecDestroy") == destroyed + 1
    warpline.release_memory()
    assert calls_to(b"cuGraphExecDestroy") == destroyed + 2
    assert calls_to(b"cuGraphDestroy") == calls_to(b"cuGraphCreate")


def test_a_green_context_gets_its_own_plan_and_no_graph():
    a, b, c = operands(*SLICED)
    assert replays(a, b, c, 3) == 1
    assert driver.mock_green_context(byref(green := c_void_p()), 2) == 0
    assert driver.cuCtxSetCurrent(green) == 0
    assert replays(a, b, c, 4) == 0
    assert driver.cuCtxSetCurrent(context) == driver.cuGreenCtxDestroy(green) == 0


@pytest.mark.parametrize("goes_first", [False, True])
def test_a_graph_is_destroyed_once_whether_or_not_its_context_goes_first(goes_first):
    kept, own = len(allocations), c_void_p()
    assert driver.cuCtxCreate_v2(byref(own), 0, 0) == 0
    variable("block").value = allocate(4 << 20)
    assert replays(*operands(*SLICED), 3) == 1
    del allocations[kept:]
    destroyed = calls_to(b"cuGraphExecDestroy")
    if goes_first:
        assert driver.cuCtxDestroy_v2(own) == driver.cuCtxCreate_v2(byref(own), 0, 0) == 0
    warpline.release_memory()
    assert calls_to(b"cuGraphExecDestroy") == destroyed + (not goes_first)
    assert driver.cuCtxDestroy_v2(own) == driver.cuCtxSetCurrent(context) == 0


def test_graphs_are_few_and_those_of_old_products_make_room():
    (a, b, c), stream = operands(*SLICED), new_stream()
    tiny = operands(1, 1, 1)
    # Nothing waits for this stream, which spares the simulator the work.
    for beta in range(300):
        for _ in range(3):
            assert sgemm(a, b, c, beta=beta, stream=stream.value) == OURS
    assert warpline.torch.stats().replayed == 256
    for _ in range(4096):
        assert sgemm(*tiny, stream=stream.value) == OURS
    for _ in range(3):
        assert sgemm(a, b, c, stream=stream.value) == OURS
    assert warpline.torch.stats().replayed == 257
    assert driver.mock_drop_work(stream) == 0


@pytest.mark.parametrize(
    "failing", [b"cuGraphAddDependencies_v2", b"cuGraphInstantiateWithFlags", b"cuGraphLaunch"]
)
def test_with_no_graph_to_be_had_the_launches_go_on(failing):
    before = calls_to(failing)
    driver.mock_fail(failing, 2)
    replayed = replays(*operands(*SLICED), 4)
    driver.mock_fail(failing, 0)
    assert (replayed, calls_to(failing)) == (0, before + 1)


def test_a_capture_gets_the_launches_and_does_not_stop_a_graph_elsewhere():
    (a, b, c), stream, graph = operands(*SLICED), new_stream(), c_int64()
    assert replays(a, b, c, 3, stream=stream.value) == 1
    assert replays(a, b, c, 2) == 0
    assert driver.cuStreamBeginCapture_v2(stream, 0) == 0
    assert sgemm(a, b, c, beta=0, stream=stream.value) == sgemm(a, b, c, beta=0) == OURS
    assert driver.cuStreamEndCapture(stream, byref(graph)) == driver.cuCtxSynchronize() == 0
    assert warpline.torch.stats().replayed == 1
    a.refill()
    assert driver.cuGraphLaunch(graph, stream) == 0
    assert_array_equal(c.value(), 2 * a.value() @ b.value())


@pytest.mark.parametrize(
    ("function", "settings", "reasons"),
    [
        (sgemm, {"math": 3}, {"tf32": 1}),
        (sgemm, {"math": 3 | 16}, {"tf32": 1}),
        (sgemm, {"math": 4}, {"math-mode": 1}),
        (sgemm, {"pointers": 1}, {"device-scalars": 1}),
        (sgemm, {"multiprocessors": 100}, {"carve-out": 1}),
        (lt_matmul, {"compute": 77}, {"tf32": 1}),
        (lt_matmul, {"compute": 78}, {"math-mode": 1}),
        (lt_matmul, {"attributes": [(15, 100)]}, {"carve-out": 1}),
        (lt_matmul, {"attributes": [(7, 6)]}, {"unsupported": 1}),
        (lt_matmul, {"attributes": [(6, 0)]}, {"unsupported": 1}),
        (lt_matmul, {"attributes": [(17, 256)]}, {"unsupported": 1}),
        (lt_matmul, {"element": 2}, {}),
    ],
)
def test_what_is_declined_is_left_untouched(function, settings, reasons):
    a, b, c = operands()
    before = c.value()
    assert function(a, b, c, **settings) == CUBLAS
    assert_array_equal(c.value(), before)
    assert warpline.torch.stats(reset=True).reasons == reasons
    assert warpline.torch.stats().pytorch == 0


def test_an_output_that_is_an_input_is_declined():
    a, b, _ = operands(8, 8, 8)
    assert sgemm(a, b, a) == CUBLAS


@pytest.mark.parametrize(
    ("shape", "path"),
    [
        ((160, 160, 160), "small"),
        ((4096, 1, 1024), "matrix-vector"),
        ((4, 4, 4, (False, False), 70_000), "packed"),
        ((2048, 1536, 1024), "split-f16"),
        ((64, 64, 64, (False, False), 3900), "staged-f64"),
        ((111, 1, 7, (False, False), 13_000), "no-gain"),
    ],
)
def test_who_runs_what(shape, path):
    matrices, stream = operands(*shape), new_stream()
    variable("block").value, variable("block_bytes").value = allocate(24 << 20), 24 << 20
    # The graph is never launched, which spares the simulator the work.
    assert driver.cuStreamBeginCapture_v2(stream, 0) == 0
    with warpline.torch.enabled():
        status = sgemm(*matrices, stream=stream.value)
    assert driver.cuStreamEndCapture(stream, byref(c_int64())) == 0
    stats = warpline.torch.stats()
    assert (stats.kernels if status == OURS else stats.reasons) == {path: 1}


@contextlib.contextmanager
def launches_failing():
    for name in (b"cuLaunchKernel", b"cuLaunchKernelEx"):
        driver.mock_fail(name, 701)
    yield
    for name in (b"cuLaunchKernel", b"cuLaunchKernelEx"):
        driver.mock_fail(name, 0)


def test_cublas_runs_what_the_driver_cannot_compile():
    a, b, c = operands()
    # A new context has loaded no kernel.
    assert driver.cuCtxCreate_v2(byref(fresh := c_void_p()), 0, 0) == 0
    stream = new_stream()
    driver.mock_fail(b"cuModuleLoadDataEx", 221)
    status = sgemm(a, b, c, beta=1, stream=stream.value)
    driver.mock_fail(b"cuModuleLoadDataEx", 0)
    assert driver.cuCtxPopCurrent_v2(byref(fresh)) == 0
    assert status == CUBLAS


def test_a_failed_launch_is_repeated_by_cublas_only_if_c_is_not_read(capfd):
    a, b, c = operands()
    with launches_failing():
        assert (sgemm(a, b, c, beta=0), sgemm(a, b, c, beta=1)) == (CUBLAS, FAILED)
    assert "returned 701" in capfd.readouterr().err


def test_pytorchs_retry_after_cublaslt_adds_nothing_twice():
    a, b, c = operands()
    with launches_failing():
        assert lt_matmul(a, b, c, beta=1) == FAILED
    assert [sgemm(a, b, c, beta=1) for _ in range(2)] == [FAILED, OURS]
    # A C that is not the output can be read again.
    with launches_failing():
        assert lt_matmul(a, b, c, beta=1, c=Matrices(12, 9).address) == CUBLAS


def test_other_libraries_are_left_alone_until_they_are_asked_for():
    a, b, c = operands()
    alpha, beta = byref(c_float(1)), byref(c_float(0))
    x, y, z = ((c_int64(it.address), it.leading) for it in (a, b, c))

    def multiply():
        return library.cublasSgemm_v2(handle(0, 0, 0, 0), 0, 0, 12, 9, 7, alpha, *x, *y, beta, *z)

    assert multiply() == CUBLAS
    warpline.enable(force=True)
    assert multiply() == sgemm(a, b, c) == OURS
    with warpline.torch.enabled(False):
        assert (multiply(), sgemm(a, b, c)) == (OURS, CUBLAS)
    warpline.disable()
    assert multiply() == sgemm(a, b, c) == CUBLAS


def test_only_pytorchs_scratch_goes_into_a_capture():
    (a, b, c), stream = operands(*SLICED), new_stream()
    alpha, beta = byref(c_float(1)), byref(c_float(0))
    x, y, z = ((c_int64(it.address), it.leading) for it in (a, b, c))
    warpline.enable(force=True)
    allocations_before, graph = calls_to(b"cuMemAllocFromPoolAsync"), c_int64()
    assert driver.cuStreamBeginCapture_v2(stream, 0) == 0
    head = handle(stream.value, 0, 0, 0), 0, 0, *SLICED, alpha
    assert library.cublasSgemm_v2(*head, *x, *y, beta, *z) == OURS
    assert (
        driver.cuStreamEndCapture(stream, byref(graph)) == driver.cuGraphLaunch(graph, stream) == 0
    )
    assert calls_to(b"cuMemAllocFromPoolAsync") == allocations_before
    assert_array_equal(c.value(), a.value() @ b.value())


def test_the_switch():
    a, b, c = operands()

    def is_on():
        assert (sgemm(a, b, c, beta=0) == OURS) == warpline.torch.is_enabled()
        return warpline.torch.is_enabled()

    warpline.torch.disable()
    assert not is_on()
    with pytest.raises(KeyError), warpline.torch.enabled(force=True):
        assert is_on()
        with warpline.torch.enabled(False):
            assert not is_on()
        assert is_on()
        raise KeyError
    assert not is_on()
    assert warpline.torch.stats().pytorch == 0

    # As two threads may end them.
    first, second = warpline.torch.enabled(force=True), warpline.torch.enabled(force=True)
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert is_on()
    second.__exit__(None, None, None)
    assert not is_on()
    warpline.torch.enable(force=True), warpline.torch.enable(force=True)
    assert is_on()


def test_numpy_arrays_go_to_the_gpu():
    a, b = (RANDOM.integers(-4, 5, shape).astype(np.float32) for shape in [(2, 9, 7), (7, 5)])
    with launches_failing(), pytest.raises(RuntimeError, match="returned 701"):
        warpline.matmul(a, b)
    assert_array_equal(warpline.matmul(a, b), a @ b)
    assert_array_equal(warpline.add(a, a), a + a)
    warpline.release_memory()
