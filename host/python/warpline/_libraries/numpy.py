"""NumPy's arrays and scalars."""

import numpy as np

from warpline._libraries import Array, Device, Library, Loan, Shape
from warpline._native import View

# Before 2.1, DLPack could not carry an array that is read-only.
_EXPORTS_READ_ONLY = np.lib.NumpyVersion(np.__version__) >= "2.1.0"


class Adapter(Library):
    name = "NumPy"
    float32 = np.dtype(np.float32)
    boolean = np.dtype(np.bool_)

    @staticmethod
    def locate(name: str, array: Array) -> Device:
        if type(array) is not np.ndarray and isinstance(array, np.ndarray):
            if isinstance(array, np.ma.MaskedArray):
                raise TypeError(f"{name} is a masked array, and its mask would be lost")
            if type(array).__array_ufunc__ is not np.ndarray.__array_ufunc__:
                raise TypeError(
                    f"{name} is a {type(array).__name__}, whose own arithmetic would be lost; "
                    "pass numpy.asarray of it"
                )
        if name == "out" and not (array.flags.writeable and array.flags.aligned):
            raise ValueError("out is read-only, or is not aligned to a float's 4 bytes")
        return "cpu"

    @staticmethod
    def lend(name: str, array: Array) -> Loan | None:
        if isinstance(array, np.generic):
            return None
        Adapter.locate(f"`{name}`", array)
        if array.dtype.hasobject or not array.dtype.isnative:
            raise TypeError(f"{name} holds Python's objects, or is in the wrong byte order")
        flags = array.flags
        return Loan(
            array.ctypes.data, array.nbytes, flags.c_contiguous, is_writable=flags.writeable
        )

    def view(self, array: Array) -> View:
        array = np.asarray(array)
        if not array.flags.aligned or not (_EXPORTS_READ_ONLY or array.flags.writeable):
            array = array.copy()
        if _EXPORTS_READ_ONLY:
            return View(array.__dlpack__(max_version=(1, 0)))
        return View(array.__dlpack__())

    def empty(self, shape: Shape) -> Array:
        return np.empty(shape, np.float32)

    def empty_like(self, array: Array) -> Array:
        return np.empty_like(array, subok=False)

    def packed(self, array: Array, shape: Shape) -> Array:
        return np.asarray(
            array if array.shape == shape else np.broadcast_to(array, shape), order="C"
        )

    def finish(self, array: Array, view: View, *, is_out: bool) -> Array:
        # NumPy gives a scalar for a result with no dimensions.
        return array if is_out or array.ndim else array[()]
