"""JAX's arrays. JAX shows no stream, so a call waits for its inputs and for its own work."""

import jax
import jax.numpy as jnp

from warpline._libraries import Array, Device, Library, Loan, Shape
from warpline._native import View, wait


def _refuse_tracer(name: str, array: Array) -> None:
    if isinstance(array, jax.core.Tracer):
        raise TypeError(f"{name} is being traced; call Warpline outside jit, grad and vmap")


def _device_of(name: str, array: Array) -> Device:
    _refuse_tracer(name, array)
    device, *others = array.sharding.device_set
    if others:
        raise ValueError(f"{name} is spread over {len(others) + 1} devices; it must be on one")
    return device


class Adapter(Library):
    name = "JAX"
    float32 = jnp.dtype(jnp.float32)
    boolean = jnp.dtype(jnp.bool_)

    @staticmethod
    def locate(name: str, array: Array) -> Device:
        if name == "out":
            raise TypeError("out cannot be a JAX array, since those are immutable")
        return _device_of(name, array)

    @staticmethod
    def lend(name: str, array: Array) -> Loan:
        device, is_ref = _device_of(name, array), not isinstance(array, jax.Array)
        if device.platform not in ("cpu", "gpu"):
            raise ValueError(f"{name} is on {device}, neither the CPU nor an NVIDIA GPU")
        # A reference cannot be waited for, but a value that is read from it can.
        ready = array[(slice(1),) * array.ndim] if is_ref else array
        _refuse_tracer("the launch", ready)
        ready.block_until_ready()
        return Loan(
            array.unsafe_buffer_pointer(),
            array.size * array.dtype.itemsize,
            array.format.layout.major_to_minor == tuple(range(array.ndim)),
            device.local_hardware_id if device.platform == "gpu" else None,
            is_writable=is_ref,
        )

    def view(self, array: Array) -> View:
        # Inside jit, even an array that is made from concrete ones is traced.
        _refuse_tracer("the result", array)
        return View(array.block_until_ready().__dlpack__())

    def empty(self, shape: Shape) -> Array:
        # Nothing else has seen this array, so writing it once breaks no promise.
        return jnp.empty(shape, jnp.float32, device=self.device)

    def packed(self, array: Array, shape: Shape) -> Array:
        array = jnp.broadcast_to(array, shape)
        # That keeps a layout that the user chose. A vector has only one.
        return array if self.view(array).is_row_major else array.ravel().reshape(shape)

    def finish(self, array: Array, view: View, *, is_out: bool) -> Array:
        wait(view)
        return super().finish(array, view, is_out=is_out)
