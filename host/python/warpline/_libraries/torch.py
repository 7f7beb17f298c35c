"""PyTorch's tensors."""

import torch
from torch.autograd.forward_ad import unpack_dual
from torch.utils.dlpack import to_dlpack

from warpline._libraries import Array, Device, Library, Shape
from warpline._native import View

_INSTEAD = "use PyTorch's own operators after warpline.torch.enable()"


def _refuse_subclass(name: str, tensor: Array) -> None:
    """A subclass with operators of its own is not the floats in its storage, if it has any."""
    kind = type(tensor)
    if kind is torch.Tensor:
        return
    function = getattr(kind.__torch_function__, "__func__", kind.__torch_function__)
    plain = torch.Tensor.__torch_function__.__func__, torch.nn.Parameter.__torch_function__
    if function not in plain or kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise TypeError(
            f"{name} is a {kind.__name__}, a subclass with operators of its own; "
            f"pass a plain tensor, or {_INSTEAD}"
        )


def _refuse_recording(name: str, tensor: Array) -> None:
    """PyTorch cannot see into a kernel, so it would record an empty result with no derivative."""
    if _is_tracing():
        raise TypeError(
            f"{name} is being traced or transformed, and this call cannot be; {_INSTEAD}"
        )
    if tensor.requires_grad and torch.is_grad_enabled():
        raise RuntimeError(
            f"{name} requires grad, and this call records none; detach it, or {_INSTEAD}"
        )
    if unpack_dual(tensor).tangent is not None:
        raise RuntimeError(
            f"{name} has a tangent, and this call computes none; detach it, or {_INSTEAD}"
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


class Adapter(Library):
    name = "PyTorch"
    float32 = torch.float32
    boolean = torch.bool

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        if device.type == "cuda":
            self.stream = torch.cuda.current_stream(device.index).cuda_stream

    @staticmethod
    def locate(name: str, array: Array) -> Device:
        _refuse_subclass(name, array)
        _refuse_recording(name, array)
        if array.layout != torch.strided or array.is_nested:
            raise TypeError(f"{name} is sparse or nested; Warpline takes only dense tensors")
        if name == "out" and array.is_neg():
            raise ValueError("out is a negated view")
        if not (array.is_cuda or array.is_cpu):
            raise ValueError(f"{name} is on {array.device}, neither the CPU nor an NVIDIA GPU")
        if not _has_memory(array):
            raise TypeError(f"{name} has no memory of its own, or its storage has been freed")
        return array.device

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
        if is_out and not array.is_inference():
            # So that autograd notices if it had saved the old values.
            torch.autograd.graph.increment_version(array)
        return super().finish(array, view, is_out=is_out)
