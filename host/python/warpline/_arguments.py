"""NumPy values on their way into a simulated launch, and back."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Argument: TypeAlias = "NDArray[Any] | np.generic | tuple[Argument, ...]"

_MOST_BYTES = 1 << 30
# The simulator's name for each of NumPy's types.
_ELEMENTS = {"bool": "u8", "bfloat16": "bf16"} | {
    f"{kind}{bits}": f"{kind[0]}{bits}"
    for kind in ("int", "uint", "float")
    for bits in (8, 16, 32, 64)
}


class Arguments:
    """A launch's arguments. Each array becomes a buffer that holds its elements in C order."""

    def __init__(self, passing: str) -> None:
        self.passing = passing
        self.buffers: dict[str, NDArray[Any]] = {}

    def encode(self, name: str, value: object) -> object:
        """The value as `Argument` of simulation.rs takes it."""
        if isinstance(value, tuple):
            return [self.encode(f"{name}.{index}", field) for index, field in enumerate(value)]
        if not isinstance(value, np.ndarray | np.generic):
            raise TypeError(
                f"{name} is a {type(value).__name__}; pass a NumPy array, or a scalar that has a "
                "size, such as numpy.int32(8) or numpy.float32(0.5)"
            )
        if isinstance(value, np.ma.MaskedArray):
            raise TypeError(f"{name} is a masked array, and a kernel sees no mask; call filled()")
        is_struct = (
            bool(value.dtype.names) and not value.dtype.hasobject and self.passing != "numba"
        )
        element = "struct" if is_struct else _ELEMENTS.get(value.dtype.name)
        if element is None or not value.dtype.isnative:
            raise TypeError(
                f"{name} has dtype {value.dtype}; pass integers, floats, booleans or structs in "
                "the machine's byte order, or view it as those"
            )
        if isinstance(value, np.generic):
            return element, value.tobytes()
        if is_struct:
            # NumPy copies a struct field by field, which would leave its padding to chance.
            value = value.view(f"V{value.itemsize}")
        for earlier, array in self.buffers.items():
            if self.passing == "pointer" and _place(array) == _place(value):
                return earlier
        self.buffers[name] = value
        if sum(array.nbytes for array in self.buffers.values()) > _MOST_BYTES:
            raise ValueError("the arrays pass explain's limit of 1 GiB; use a smaller problem")
        if is_struct:
            passing = "structs" if self.passing == "slice" else self.passing
            return "u8", value.tobytes(), (*value.shape, value.itemsize), passing
        return element, value.tobytes(), value.shape, self.passing

    def update(self, contents: list[bytes]) -> None:
        """Gives each array its buffer's contents. If one cannot take them, none is changed."""
        pairs = zip(self.buffers.items(), contents, strict=True)
        changed = {name: data for (name, array), data in pairs if data != array.tobytes()}
        for name in changed:
            if not self.buffers[name].flags.writeable:
                raise ValueError(f"the kernel wrote to {name}, which is read-only")
            for other, array in self.buffers.items():
                if other != name and np.shares_memory(array, self.buffers[name]):
                    raise ValueError(
                        f"the kernel wrote to {name}, which overlaps {other}; the simulator gives "
                        "each a buffer of its own, so pass arrays that lie apart"
                    )
        for name, data in changed.items():
            array = self.buffers[name]
            array[...] = np.frombuffer(data, array.dtype).reshape(array.shape)


def _place(array: NDArray[Any]) -> object:
    return array.ctypes.data, array.shape, array.strides, array.dtype
