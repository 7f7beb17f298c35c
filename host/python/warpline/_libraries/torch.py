"""PyTorch's tensors."""

from functools import partial
from types import SimpleNamespace

import torch
from torch.autograd import forward_ad
from torch.utils.dlpack import to_dlpack

from warpline._libraries import Array, Device, Library, Loan, Shape
from warpline._native import View

_INSTEAD = "use PyTorch's own operators after warpline.torch.enable()"
_OPERATOR = "launch the kernel inside a torch.library.custom_op"


def _refuse_subclass(name: str, tensor: Array, instead: str) -> None:
    """A subclass with operators of its own is not the floats in its storage, if it has any."""
    kind = type(tensor)
    if kind is torch.Tensor:
        return
    function = getattr(kind.__torch_function__, "__func__", kind.__torch_function__)
    plain = torch.Tensor.__torch_function__.__func__, torch.nn.Parameter.__torch_function__
    if function not in plain or kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise TypeError(
            f"{name} is a {kind.__name__}, a subclass with operators of its own; "
            f"pass a plain tensor, or {instead}"
        )


def _refuse_recording(name: str, tensor: Array, instead: str) -> None:
    """PyTorch cannot see into a kernel, so it would record an empty result with no derivative."""
    if _is_tracing():
        raise TypeError(
            f"{name} is being traced or transformed, and this call cannot be; {instead}"
        )
    if tensor.requires_grad and torch.is_grad_enabled():
        raise RuntimeError(
            f"{name} requires grad, and this call records none; detach it, or {instead}"
        )
    if forward_ad.unpack_dual(tensor).tangent is not None:
        raise RuntimeError(
            f"{name} has a tangent, and this call computes none; detach it, or {instead}"
        )


def _is_tracing() -> bool:
    """Whether `jit.trace`, `make_fx`, `export`, fake tensors or a `torch.func` transform is on."""
    if torch.compiler.is_dynamo_compiling():
        # Dynamo fails on some of these tests, so they run between its graphs.
        return bool(torch.compiler.disable(_is_tracing)())
    core = torch._C  # PyTorch has no public test for most of these.
    key = core._TorchDispatchModeKey
    return bool(
        core._is_tracing()
        or core._are_functorch_transforms_active()
        or core._dispatch_tls_is_dispatch_key_included(core.DispatchKey.PreDispatch)
        or core._len_torch_dispatch_stack()
        and any(map(core._get_dispatch_mode, (key.PROXY, key.FAKE, key.FUNCTIONAL)))
    )


def _has_memory(tensor: Array) -> bool:
    """Not so for PyTorch's own wrappers and lazy zeros, or a parameter that FSDP has put away."""
    if tensor.numel() == 0:
        return True
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    last = tensor.storage_offset() + sum((size - 1) * stride for size, stride in steps)
    try:
        storage = tensor.untyped_storage()
        return bool(storage.data_ptr() and storage.nbytes() > last * tensor.element_size())
    except RuntimeError:
        return False


def _mark_written(tensor: Array) -> None:
    """So that autograd notices if it had saved the old values."""
    if not tensor.is_inference():
        torch.autograd.graph.increment_version(tensor)


# With this, a launch takes plain tensors on a GPU without `Adapter.lend`, unless an alarm is true.
SHORTCUT = SimpleNamespace(
    plain_types=(torch.Tensor, torch.nn.Parameter),
    alarms=(
        torch._C._is_tracing,
        torch._C._are_functorch_transforms_active,
        torch._C._len_torch_dispatch_stack,
        partial(torch._C._dispatch_tls_is_dispatch_key_included, torch._C.DispatchKey.PreDispatch),
        lambda: forward_ad._current_level >= 0,
    ),
    is_grad_enabled=torch.is_grad_enabled,
    current_stream=getattr(torch._C, "_cuda_getCurrentRawStream", None),
    mark_written=_mark_written,
)


class Adapter(Library):
    name = "PyTorch"
    float32 = torch.float32
    boolean = torch.bool

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        if device.type == "cuda":
            self.stream = torch.cuda.current_stream(device.index).cuda_stream

    @staticmethod
    def locate(name: str, array: Array, instead: str = _INSTEAD) -> Device:
        _refuse_subclass(name, array, instead)
        _refuse_recording(name, array, instead)
        if array.layout != torch.strided or array.is_nested:
            raise TypeError(f"{name} is sparse or nested; Warpline takes only dense tensors")
        if name == "out" and array.is_neg():
            raise ValueError("out is a negated view")
        if not (array.is_cuda or array.is_cpu):
            raise ValueError(f"{name} is on {array.device}, neither the CPU nor an NVIDIA GPU")
        if not _has_memory(array):
            raise TypeError(f"{name} has no memory of its own, or its storage has been freed")
        return array.device

    @staticmethod
    def lend(name: str, array: Array) -> Loan:
        device = Adapter.locate(name, array, _OPERATOR)
        gpu = device.index if array.is_cuda else None
        if array.is_neg() or array.is_conj():
            raise ValueError(f"{name} is a negated or conjugated view; resolve it first")
        stream = None if gpu is None else torch.cuda.current_stream(gpu).cuda_stream
        is_contiguous = array.is_contiguous()
        return Loan(array.data_ptr(), array.nbytes, is_contiguous, gpu, stream, is_tensor=True)

    @staticmethod
    def current_place() -> tuple[int, int] | None:
        if not torch.cuda.is_initialized():
            return None
        return torch.cuda.current_device(), torch.cuda.current_stream().cuda_stream

    def view(self, array: Array) -> View:
        # Unlike `__dlpack__`, this orders nothing, and on the current stream nothing needs it.
        return View(to_dlpack(array.resolve_neg()))

    def empty(self, shape: Shape) -> Array:
        return torch.empty(shape, dtype=torch.float32, device=self.device)

    def empty_like(self, array: Array) -> Array:
        return torch.empty_like(array)

    def packed(self, array: Array, shape: Shape) -> Array:
        return array.expand(shape).contiguous()

    def finish(self, array: Array, view: View, *, is_out: bool) -> Array:
        if is_out:
            _mark_written(array)
        return super().finish(array, view, is_out=is_out)
