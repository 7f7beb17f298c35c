"""Each routine that Warpline takes, over the reference BLAS's kinds of arguments.

test_routing.py runs this in a process of its own, with the libraries that CUBLAS and CUSOLVER name.
On a GPU they are the real ones, and errors are held to twice theirs. Otherwise cublas.c is both.
"""

import ctypes
import functools
import itertools
import os
from ctypes import byref, c_int, c_int64, c_void_p

import numpy as np
import pytest
import warpline

IS_REAL = "STAND_IN" not in os.environ
RANDOM = np.random.default_rng(0)
REAL, COMPLEX = np.float32, np.complex64
TYPE_CODES = {REAL: 0, COMPLEX: 4}
PLAIN, TRANSPOSE, ADJOINT = OPS = 0, 1, 2
ALPHAS = {REAL: [1, 0.7], COMPLEX: [1, 0.7 - 0.9j]}
BETAS = {REAL: [0, 1, 1.3], COMPLEX: [0, 1, 1.3 - 1.1j]}
SIDES = [1, 2, 3, 5, 9, 35]
LONG_SIDES = [257, 640, 1100, 2200]

driver = ctypes.CDLL("libcuda.so.1" if IS_REAL else os.environ["WARPLINE_MOCK_DRIVER"])
warpline.enable()
cublas, context, handle = ctypes.CDLL(os.environ["CUBLAS"]), c_void_p(), c_void_p()
assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
assert driver.cuCtxSetCurrent(context) == cublas.cublasCreate_v2(byref(handle)) == 0
cusolver, solver_handle = ctypes.CDLL(os.environ["CUSOLVER"]), c_void_p()
assert cusolver.cusolverDnCreate(byref(solver_handle)) == 0


def cases(*options):
    """Every combination of the options, with scalars and sizes drawn for each. Real cuBLAS also
    gets sizes of 0, an alpha of 0, and sizes that reach the tensor cores."""
    for field, *chosen in itertools.product(*options):
        rounds = [SIDES] + IS_REAL * [SIDES, SIDES, [0, *SIDES], LONG_SIDES]
        for sides in rounds:
            alphas = ALPHAS[field] + [0] * (0 in sides)
            scalars = RANDOM.choice(alphas), RANDOM.choice(BETAS[field])
            yield field, *chosen, *scalars, *map(int, RANDOM.choice(sides, 3))


def normal(field, *shape):
    parts = RANDOM.standard_normal((*shape, 2), np.float32)
    return parts[..., 0] if field is REAL else parts.view(COMPLEX)[..., 0]


def seen(values, op):
    return [values, values.mT, values.conj().mT][op]


def wide(values):
    return values.astype(np.promote_types(values.dtype, np.float64))


def scalar(field, value):
    return (ctypes.c_float * 2)(*np.array([value], field).view(REAL))


def transfer(function, to, source, size):
    assert function(c_int64(to), c_int64(source), c_int64(size)) == 0


class Matrices:
    """A column-major batch on the GPU that shows `values` through `op`, with NaN in the gaps."""

    def __init__(self, values, op=PLAIN):
        self.count, rows, columns = (stored := seen(values, op)).shape
        self.leading, self.shape = rows + int(RANDOM.integers(rows == 0, 5)), (rows, columns)
        self.before = np.full((self.count, columns + 1, self.leading), np.nan, values.dtype)
        self.before[:, :columns, :rows] = stored.mT
        self.step, self.address = c_int64(self.before[0].size), c_int64()
        assert driver.cuMemAlloc_v2(byref(self.address), c_int64(self.before.nbytes)) == 0
        self.restore()

    def __del__(self):
        driver.cuMemFree_v2(self.address)

    def restore(self):
        source = self.before.ctypes.data
        transfer(driver.cuMemcpyHtoD_v2, self.address.value, source, self.before.nbytes)

    def result(self, written=True):
        """Its values where `written` is true, having checked that no other bit has changed."""
        now, (rows, columns) = np.empty_like(self.before), self.shape
        assert driver.cuCtxSynchronize() == 0
        transfer(driver.cuMemcpyDtoH_v2, now.ctypes.data, self.address.value, now.nbytes)
        window = now[:, :columns, :rows].mT
        values = np.where(written, window, 0)
        np.copyto(window, self.before[:, :columns, :rows].mT, where=written)
        assert now.tobytes() == self.before.tobytes()
        return values


def check(name, arguments, output, error_of, written=True, is_taken=True):
    """Calls one of a routine's two forms, whose `int` arguments are then as wide as it wants."""
    library, its_handle = (cublas, handle) if "cublas" in name else (cusolver, solver_handle)
    is_64 = library is cublas and "Lt" not in name and RANDOM.random() < 0.5
    function = getattr(library, name + "_64" * is_64)
    arguments = [c_int64(it) if is_64 and type(it) is int else it for it in arguments]

    def error():
        assert function(its_handle, *arguments) == 0
        return error_of(output.result(written))

    warpline.enable(force=True), warpline.stats(reset=True)
    ours = error()
    assert warpline.stats().warpline == 1 or not is_taken, warpline.stats()
    warpline.disable(), output.restore()
    assert ours <= max(5e-7, 2 * error() if IS_REAL else 0), (name, arguments)


def error_from(alpha, a, b, beta, c, written=True):
    """An error's norm over that of the terms, which may cancel in a small result."""
    terms = alpha * (wide(a) @ wide(b)), beta * wide(c) if beta else 0
    exact = np.where(written, sum(terms), 0)
    size = sum(np.linalg.norm(np.where(written, term, 0)) for term in terms)
    if a.shape[-1] <= max(SIDES):
        size += abs(alpha) * np.linalg.norm(abs(a) @ abs(b))
    return lambda result: np.linalg.norm(result - exact) / (size or 1)


def product(field, count, m, n, k, beta):
    """A, B, and a C that must not be read if beta is 0."""
    a, b, c = (normal(field, count, *shape) for shape in [(m, k), (k, n), (m, n)])
    return a, b, c if beta else c * np.nan


@pytest.mark.parametrize("field", [REAL, COMPLEX])
@pytest.mark.parametrize(
    "form", ["{}gemm_v2", "{}gemmEx", "{}gemmStridedBatched", "GemmEx", "GemmStridedBatchedEx"]
)
def test_gemm(form, field):
    name, is_batched = "cublas" + form.format("SC"[field is COMPLEX]), "Batched" in form
    for _, op_a, op_b, alpha, beta, m, n, k in cases([field], OPS, OPS):
        count = 2 if is_batched and m * n < 2e6 else 1
        values = product(field, count, m, n, k, beta)
        matrices = list(map(Matrices, values, [op_a, op_b, PLAIN]))
        types = [TYPE_CODES[field]] * ("Ex" in form)
        a, b, c = ([it.address, *types, it.leading, *[it.step] * is_batched] for it in matrices)
        # PyTorch asks for the algorithm 99, and others for -1.
        tail = [count] * is_batched + [68, int(RANDOM.choice([-1, 99]))] * form.startswith("Gemm")
        arguments = (
            op_a,
            op_b,
            m,
            n,
            k,
            scalar(field, alpha),
            *a,
            *b,
            scalar(field, beta),
            *c,
            *tail,
        )
        error_of = error_from(alpha, *values[:2], beta, values[2])
        check(name, arguments, matrices[2], error_of, is_taken=alpha and m * n * k)


def descriptor(kind, arguments, attributes):
    assert getattr(cublas, f"cublasLt{kind}Create")(byref(made := c_void_p()), *arguments) == 0
    for name, value in attributes.items():
        size = c_int64(ctypes.sizeof(value))
        assert getattr(cublas, f"cublasLt{kind}SetAttribute")(made, name, byref(value), size) == 0
    return made


@pytest.mark.parametrize("field", [REAL, COMPLEX])
@pytest.mark.parametrize("kind", ["in place", "apart", "by rows"])
def test_cublaslt(kind, field):
    order = int(kind == "by rows")

    def operand(values, op=PLAIN):
        stored = seen(values, op)
        it = Matrices(stored, order)
        sizes = map(c_int64, [*stored.shape[1:], it.leading])
        attributes = {1: c_int(order), 5: c_int(it.count), 6: it.step}
        return it, descriptor("MatrixLayout", [TYPE_CODES[field], *sizes], attributes)

    ops = OPS if field is COMPLEX and not order else OPS[:2]
    for _, op_a, op_b, alpha, beta, m, n, k in cases([field], ops, ops):
        if not m * n * k:
            continue
        values = product(field, 2 if m * n < 2e6 else 1, m, n, k, beta)
        a, b, c = map(operand, values, [op_a, op_b, PLAIN])
        d = operand(values[2] * np.nan) if kind == "apart" else c
        operation = descriptor(
            "MatmulDesc", [68, TYPE_CODES[field]], {3: c_int(op_a), 4: c_int(op_b)}
        )
        x, y, z, w = ((it.address, layout) for it, layout in (a, b, c, d))
        arguments = (
            operation,
            scalar(field, alpha),
            *x,
            *y,
            scalar(field, beta),
            *z,
            *w,
            *[None] * 4,
        )
        error_of = error_from(alpha, *values[:2], beta, values[2])
        check(
            "cublasLtMatmul",
            arguments,
            d[0],
            lambda it, f=error_of: f(seen(it, order)),
            is_taken=alpha,
        )


@pytest.mark.parametrize("routine", ["Ssyrk_v2", "Ssyrkx", "Csyrk_v2", "Csyrkx", "Cherk_v2"])
def test_rank_updates(routine):
    field, has_b = REAL if routine[0] == "S" else COMPLEX, routine.endswith("x")
    kind, flip = (REAL, ADJOINT) if "herk" in routine else (field, TRANSPOSE)
    ops = OPS if field is REAL else [PLAIN, flip]
    for _, is_upper, op, _, alpha, beta, n, k, _ in cases([kind], [0, 1], ops, range(2)):
        a, _, c = product(field, 1, n, n, k, beta)
        # `syrkx` is for products that are symmetric.
        b = a * normal(REAL, k) if has_b else a
        written = np.tri(n, dtype=bool).T if is_upper else np.tri(n, dtype=bool)
        x, y, z = Matrices(a, op), Matrices(b, op), Matrices(np.where(written, c, np.nan))
        # The imaginary parts of a Hermitian diagonal are taken to be 0.
        c = np.where(np.eye(n) * (flip == ADJOINT), c.real, c)
        second = [y.address, y.leading] * has_b
        inputs = scalar(kind, alpha), x.address, x.leading, *second, scalar(kind, beta)
        arguments = is_upper, op, n, k, *inputs, z.address, z.leading
        error_of = error_from(alpha, a, seen(b, flip), beta, c, written)
        if alpha and n * k:
            check("cublas" + routine, arguments, z, error_of, written)


def triangle(stored, is_upper, is_unit):
    values = np.triu(stored) if is_upper else np.tril(stored)
    return np.where(np.eye(stored.shape[-1]), 1, values) if is_unit else values


@pytest.mark.parametrize("field", [REAL, COMPLEX])
@pytest.mark.parametrize("is_on_right", [0, 1])
def test_trsm(is_on_right, field):
    for _, is_upper, op, is_unit, alpha, _, m, n, _ in cases([field], [0, 1], OPS, [0, 1]):
        side = n if is_on_right else m
        stored = normal(field, 1, side, side) / field(2 * side**0.5 or 1) + 2 * np.eye(
            side, dtype=field
        )
        a, b = wide(seen(triangle(stored, is_upper, is_unit), op)), normal(field, 1, m, n)
        is_read = triangle(np.ones((side, side)), is_upper, False) > is_unit * np.eye(side)
        x, y = Matrices(np.where(is_read, stored, np.nan)), Matrices(b)
        inputs = scalar(field, alpha), x.address, x.leading, y.address, y.leading
        wanted = alpha * wide(b)

        def residual(solution, a=a, wanted=wanted):
            found = solution @ a if is_on_right else a @ solution
            return np.linalg.norm(found - wanted) / (np.linalg.norm(wanted) or 1)

        arguments = is_on_right, is_upper, op, is_unit, m, n, *inputs
        name = f"cublas{'SC'[field is COMPLEX]}trsm_v2"
        check(name, arguments, y, residual, is_taken=alpha and m * n)


@functools.cache
def workspace(size):
    assert driver.cuMemAlloc_v2(byref(address := c_int64()), c_int64(size)) == 0
    return address


def potrf(form, is_upper, matrix, info):
    """Its name, and its arguments after the handle."""
    field, n, room = matrix.before.dtype.type, matrix.shape[0], 1 << 22 if IS_REAL else 1
    if form == "plain":
        operands = n, matrix.address, matrix.leading, workspace(8 * room), room
        return f"cusolverDn{'SC'[field is COMPLEX]}potrf", (is_upper, *operands, info.address)
    a = c_int64(n), TYPE_CODES[field], matrix.address, c_int64(matrix.leading), TYPE_CODES[field]
    workspaces = workspace(8 * room), c_int64(8 * room), None, c_int64(0)
    return "cusolverDnXpotrf", (None, is_upper, *a, *workspaces, info.address)


@pytest.mark.parametrize("field", [REAL, COMPLEX])
@pytest.mark.parametrize("form", ["plain", "X"])
def test_potrf(form, field):
    for _, is_upper, _, _, n, _, _ in cases([field], [0, 1]):
        root = wide(normal(field, 1, n, n))
        a = (root @ seen(root, ADJOINT) / (n or 1) + np.eye(n) / 100).astype(field)
        written = np.tri(n, dtype=bool).T if is_upper else np.tri(n, dtype=bool)
        x, info = Matrices(np.where(written, a, np.nan)), Matrices(normal(REAL, 1, 1, 1))

        def residual(factor, a=a, is_upper=is_upper, info=info):
            assert not a.size or info.result().view(np.int32) == 0
            lower = wide(seen(factor, ADJOINT * is_upper))
            return np.linalg.norm(lower @ seen(lower, ADJOINT) - a) / (np.linalg.norm(a) or 1)

        check(*potrf(form, is_upper, x, info), x, residual, written, is_taken=n)


@pytest.mark.parametrize("pivot", [0, -1, -np.inf, np.nan])
@pytest.mark.parametrize("is_upper", [0, 1])
def test_potrf_names_the_first_pivot_that_is_not_positive(is_upper, pivot):
    for n, row in [(9, 0), (35, 33)] + IS_REAL * [(2200, 128), (2200, 2100)]:
        a = np.eye(n, dtype=REAL)[None]
        a[0, row, row], a[0, -1, -1] = pivot, -1
        for switch in [lambda: warpline.enable(force=True)] + IS_REAL * [warpline.disable]:
            x, info = Matrices(a), Matrices(normal(REAL, 1, 1, 1))
            name, arguments = potrf("X", is_upper, x, info)
            switch()
            assert getattr(cusolver, name)(solver_handle, *arguments) == 0
            # cuSOLVER lets a NaN in an upper triangle pass, and it spreads to the last pivot.
            expected = 0 if is_upper and np.isnan(pivot) else row + 1
            assert info.result().view(np.int32) == expected, (n, switch)


@pytest.mark.skipif(not hasattr(cusolver, "cusolverDnSetMathMode"), reason="it came with CUDA 13")
def test_potrf_leaves_cusolvers_own_emulation_to_it():
    x, info = (Matrices(np.ones((1, 1, 1), REAL)) for _ in range(2))
    name, arguments = potrf("plain", 0, x, info)
    assert cusolver.cusolverDnCreate(byref(emulating := c_void_p())) == 0
    assert cusolver.cusolverDnSetMathMode(emulating, 2) == 0
    warpline.enable(force=True), warpline.stats(reset=True)
    getattr(cusolver, name)(emulating, *arguments)
    assert warpline.stats().reasons == {"math-mode": 1}


@pytest.mark.parametrize(
    ("position", "value"), [(0, 3), (2, -1), (7, 3), (9, 3), (12, 3), (5, None)]
)
def test_what_cublas_refuses_is_left_for_it_to_refuse(position, value):
    a, b, c = (Matrices(normal(REAL, 1, 4, 4)) for _ in range(3))
    one = scalar(REAL, 1)
    arguments = [
        0,
        0,
        4,
        4,
        4,
        one,
        a.address,
        a.leading,
        b.address,
        b.leading,
        one,
        c.address,
        c.leading,
    ]
    arguments[position] = value
    warpline.enable(force=True), warpline.stats(reset=True)
    assert cublas.cublasSgemm_v2(handle, *arguments) != 0
    assert warpline.stats().reasons == {"unsupported": 1}
    c.result(written=False)
