"""CuPy's arrays."""

import cupy

from warpline._libraries import Array, Device, Library, Loan, Shape
from warpline._native import View

# DLPack's stream for "order nothing".
_SAME_STREAM = -1


class Adapter(Library):
    name = "CuPy"
    float32 = cupy.dtype(cupy.float32)
    boolean = cupy.dtype(cupy.bool_)

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        with device:
            self.stream = cupy.cuda.get_current_stream().ptr

    @staticmethod
    def locate(name: str, array: Array) -> Device:
        return array.device

    @staticmethod
    def lend(name: str, array: Array) -> Loan:
        memory = array.data
        stream = cupy.cuda.get_current_stream(memory.device_id).ptr
        return Loan(memory.ptr, array.nbytes, array.flags.c_contiguous, memory.device_id, stream)

    @staticmethod
    def current_place() -> tuple[int, int] | None:
        if not cupy.cuda.is_available():
            return None
        return cupy.cuda.get_device_id(), cupy.cuda.get_current_stream().ptr

    def view(self, array: Array) -> View:
        with self.device:
            return View(array.__dlpack__(stream=_SAME_STREAM))

    def empty(self, shape: Shape) -> Array:
        with self.device:
            return cupy.empty(shape, cupy.float32)

    def empty_like(self, array: Array) -> Array:
        with self.device:
            return cupy.empty_like(array)

    def packed(self, array: Array, shape: Shape) -> Array:
        with self.device:
            return cupy.asarray(cupy.broadcast_to(array, shape), order="C")

    def assign(self, target: Array, source: Array) -> None:
        with self.device:
            super().assign(target, source)
