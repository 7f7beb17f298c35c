"""The array libraries, as fixtures."""

import os
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from needs import imported, lacking

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(scope="session")
def torch():
    """PyTorch, with a GPU."""
    torch = imported("torch")
    if not torch.cuda.is_available():
        lacking("GPU for PyTorch")
    return torch


@pytest.fixture(scope="session")
def cupy():
    return imported("cupy")


@pytest.fixture(scope="session")
def jax():
    return imported("jax")


@dataclass
class Library:
    name: str
    array: Callable
    numpy: Callable = np.asarray


@pytest.fixture(scope="session", params=["numpy", "torch-cpu", "torch", "cupy", "jax"])
def library(request):
    """Each library, as conversions from NumPy and back."""
    name = request.param
    if name == "numpy":
        return Library(name, np.array)
    if name == "torch-cpu":
        return Library(name, imported("torch").tensor)
    module = request.getfixturevalue(name)
    if name == "torch":
        return Library(name, lambda x: module.tensor(x, device="cuda"), lambda x: x.cpu().numpy())
    if name == "cupy":
        return Library(name, module.array, module.asnumpy)
    return Library(name, module.numpy.array)
