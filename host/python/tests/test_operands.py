"""Arrays that are more or less than floats in memory give the right result, or are refused."""

import ctypes
import warnings

import numpy as np
import pytest
import warpline
from needs import imported
from numpy.testing import assert_array_equal
from warpline._libraries import numpy as numpy_library

A = np.arange(16, dtype=np.float32).reshape(4, 4) - 5


@pytest.fixture(scope="module")
def torch():
    """PyTorch, with or without a GPU."""
    return imported("torch")


@pytest.fixture(params=["matmul", "add"])
def operation(request):
    """Ours, and NumPy's."""
    return getattr(warpline, request.param), getattr(np, request.param)


def assert_refused_in_each_place(ours, odd, plain, error, cause):
    for name in ("a", "b", "out"):
        with pytest.raises(error, match=f"{name} .*{cause}"):
            ours(**{"a": plain, "b": plain, "out": None, name: odd})


def test_a_tangent_is_never_dropped(torch, operation):
    (ours, theirs), x = operation, torch.tensor(A)
    forward = torch.autograd.forward_ad
    with forward.dual_level(), torch.no_grad():
        dual = forward.make_dual(x.clone(), torch.ones_like(x))
        assert_refused_in_each_place(ours, dual, x, RuntimeError, "has a tangent")
        assert_array_equal(ours(dual.detach(), x), theirs(A, A))


def test_a_function_that_gives_its_own_derivatives_may_call_it(torch):
    class Product(torch.autograd.Function):
        @staticmethod
        def forward(context, a):
            return warpline.matmul(a, x)

        @staticmethod
        def backward(context, gradient):
            return warpline.matmul(gradient, x.T)

        @staticmethod
        def jvp(context, tangent):
            return warpline.matmul(tangent, x)

    x, leaf, ones = torch.tensor(A), torch.tensor(A, requires_grad=True), np.ones_like(A)
    Product.apply(leaf).sum().backward()
    assert_array_equal(leaf.grad, ones @ A.T)
    forward = torch.autograd.forward_ad
    with forward.dual_level():
        result = Product.apply(forward.make_dual(x, torch.tensor(ones)))
        assert_array_equal(forward.unpack_dual(result).tangent, ones @ A)


def make_fx(torch, function, x, **options):
    return imported("torch.fx.experimental.proxy_tensor").make_fx(function, **options)(x)


def export(torch, function, x, **options):
    module = type("Module", (torch.nn.Module,), {"forward": lambda self, x: function(x)})
    return torch.export.export(module(), (x,), **options)


def with_fake_tensors(torch, function, x):
    with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True):
        return function(x)


TRACERS = {
    "jit.trace": lambda torch, f, x: torch.jit._trace.trace(f, x),  # Private in 2.16.
    "make_fx": make_fx,
    "make_fx, fake": lambda *both: make_fx(*both, tracing_mode="fake"),
    "make_fx, before dispatch": lambda *both: make_fx(*both, pre_dispatch=True),
    "export": lambda *both: export(*both, strict=False),
    "fake tensors": with_fake_tensors,
    "vmap": lambda torch, f, x: torch.vmap(f)(x.expand(2, 4, 4)),
    "grad": lambda torch, f, x: torch.func.grad(lambda x: f(x).sum())(x),
    "jvp": lambda torch, f, x: torch.func.jvp(f, (x,), (x,)),
    "functionalize": lambda torch, f, x: torch.func.functionalize(f)(x),
}


@pytest.mark.parametrize("tracer", TRACERS.values(), ids=TRACERS)
@pytest.mark.parametrize("of_constants", [False, True])
@pytest.mark.filterwarnings("ignore")
def test_no_tracer_records_it(torch, operation, tracer, of_constants):
    constant = torch.tensor(A)

    def function(x):
        return x + operation[0](constant if of_constants else x, constant)

    with pytest.raises(TypeError, match=r"a is (being traced|a \w+Tensor)"):
        tracer(torch, function, torch.tensor(A))


@pytest.mark.filterwarnings("ignore")
def test_compile_runs_it_between_graphs(torch):
    x = torch.tensor(A)

    def function(x):
        return warpline.add(warpline.matmul(x + 1, x.T), x) * 2

    compiled = torch.compile(function, backend="aot_eager")
    for scale in (1, 2, 3):
        a = A * scale
        assert_array_equal(compiled(x * scale), ((a + 1) @ a.T + a) * 2)
    with pytest.raises(RuntimeError, match="requires grad"):
        compiled(x.clone().requires_grad_())
    torch.compiler.reset()
    with pytest.raises(torch._dynamo.exc.TorchDynamoException):
        export(torch, function, x, strict=True)


@pytest.mark.filterwarnings("ignore")
def test_compile_runs_attention_between_graphs(torch):
    def results(attend):
        x = (torch.tensor(A) / 8).requires_grad_()
        out = attend(x)
        return out, *torch.autograd.grad(out, x, torch.tensor(A))

    def attend(x):
        return warpline.attention(x + 1, x, x * 2, is_causal=True) * 2

    compiled = torch.compile(attend, backend="aot_eager")
    torch.testing.assert_close(results(compiled), results(attend))


def test_subclasses_with_operators_of_their_own_are_refused(torch, operation):
    class Wrapper(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, function, types, args, kwargs=None):
            raise NotImplementedError

    class Scaled(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            return super().__torch_function__(function, types, args, kwargs)

    class Tagged(torch.Tensor):
        pass

    (ours, theirs), x = operation, torch.tensor(A)
    # Like a slice of a DTensor, it has an offset and no memory.
    wrapper = torch.Tensor._make_wrapper_subclass(Wrapper, (4, 4), (4, 1), storage_offset=4)
    fake = torch._subclasses.FakeTensorMode().from_tensor(x)
    for odd in (wrapper, x.as_subclass(Scaled), fake, torch.nn.UninitializedParameter()):
        assert_refused_in_each_place(ours, odd, x, TypeError, "subclass")
    for plain in (x.as_subclass(Tagged), torch.nn.Parameter(x, requires_grad=False)):
        assert_array_equal(ours(plain, x), theirs(A, A))


def test_tensors_with_no_floats_in_memory_are_refused(torch, operation):
    x, freed, shrunk = torch.tensor(A), torch.ones(5, 4)[1:], torch.ones(4, 4)
    freed.untyped_storage().resize_(0)
    shrunk.untyped_storage().resize_(60)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        sparse = [x.to_sparse(), x.to_sparse_csr(), torch.nested.nested_tensor([x, x[:2]])]
    wrapped = [torch._to_functional_tensor(x), torch._add_batch_dim(x[None], 0, 1)]
    for tensors, error, cause in [
        ([freed, shrunk, torch._efficientzerotensor(5, 4)[1:]], TypeError, "no memory"),
        (wrapped, TypeError, "no memory"),
        (sparse, TypeError, "sparse or nested"),
        ([x.to("meta")], ValueError, "on meta"),
        ([torch.complex(x, x).conj()], TypeError, "complex64"),
    ]:
        for odd in tensors:
            assert_refused_in_each_place(operation[0], odd, x, error, cause)


def test_lazy_views_and_copies_give_their_values(torch, operation):
    (ours, theirs), x = operation, torch.tensor(A)
    for negated in (torch.complex(x, x).conj().imag, x._neg_view(), x.T.clone()._neg_view().T):
        assert_array_equal(ours(negated, x), theirs(-A, A))
        assert_array_equal(ours(negated, negated), theirs(-A, -A))
        with pytest.raises(ValueError, match="negated"):
            ours(x, x, out=negated)
    shared = torch.tensor(A)
    assert_array_equal(ours(x, x, out=shared._lazy_clone()), theirs(A, A))
    assert_array_equal(shared, A)


def test_autograd_sees_that_out_was_written(torch):
    weight, x = torch.tensor(A, requires_grad=True), torch.tensor(A)
    loss = (weight * x).sum()
    warpline.add(x, x, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_numpy_subclass_with_arithmetic_of_its_own_is_refused(operation):
    class Metres(np.ndarray):
        def __array_ufunc__(self, *arguments, **options):
            return NotImplemented

    assert_refused_in_each_place(operation[0], A.view(Metres), A, TypeError, "Metres")


def test_jax_transforms_are_refused(jax, operation):
    ours, x = operation[0], jax.numpy.array(A)
    for transformed in [
        jax.jit(lambda y: ours(y, x)),
        jax.jit(lambda y: y + ours(x, x)),
        jax.make_jaxpr(lambda y: y + ours(x[0], x)),
        jax.grad(lambda y: ours(x, y).sum()),
        jax.vmap(lambda y: ours(y, x)),
        jax.checkpoint(lambda y: ours(y, x)),
        lambda y: jax.jvp(ours, (y, y), (y, y)),
    ]:
        with pytest.raises(TypeError, match="outside jit"):
            transformed(x)


@pytest.mark.parametrize("order", [(2, 1, 0), (0, 2, 1), (1, 2, 0)])
def test_jax_layouts(jax, operation, order):
    layouts = imported("jax.experimental.layout")
    (ours, theirs), stack = operation, np.stack([A, 2 * A.T, A + 1])
    plain = jax.numpy.array(stack)
    laid = jax.device_put(plain, layouts.Format(layouts.Layout(order), plain.sharding))
    assert laid.format.layout.major_to_minor == order
    for a, b in [(laid, laid), (laid, plain), (plain, laid)]:
        assert_array_equal(ours(a, b), theirs(stack, stack))


def test_a_negative_stride_that_is_exported_as_unsigned(monkeypatch, operation):
    """CuPy's fault, given to NumPy so that no GPU is needed."""
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )

    def view(self, array):
        capsule = array.__dlpack__()
        # The fifth word of a DLTensor points to its strides.
        address = (ctypes.c_size_t * 5).from_address(pointer(capsule, b"dltensor"))[4]
        if array.strides[0] < 0:
            ctypes.c_int64.from_address(address).value += 1 << 62
        return numpy_library.View(capsule)

    monkeypatch.setattr(numpy_library.Adapter, "view", view)
    ours, theirs = operation
    assert_array_equal(ours(A[::-1], A), theirs(A[::-1], A))


def test_cupy_with_reversed_axes(cupy, operation):
    (ours, theirs), x = operation, cupy.array(A)
    for flip in (np.s_[::-1], np.s_[:, ::-1], np.s_[::-1, ::-1]):
        assert_array_equal(ours(x[flip], x[flip]).get(), theirs(A[flip], A[flip]))
        out = cupy.empty_like(x)[flip]
        assert_array_equal(ours(x, x, out=out).get(), theirs(A, A))
