"""With no GPU, the routes into PyTorch are rehearsed: its CUDA entries get the CPU's tensors."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import pytest
import warpline
from warpline import _native


@dataclass
class Stage:
    device: str
    sdpa: Callable
    """`scaled_dot_product_attention`, with a GPU's choice of kernels."""

    def sized(self, small, large):
        return large if self.device == "cuda" else small


@pytest.fixture
def gpu(torch):
    torch.manual_seed(0)
    with warpline.torch.enabled(force=True):
        warpline.torch.stats(reset=True)
        yield Stage("cuda", torch.nn.functional.scaled_dot_product_attention)


@pytest.fixture
def rehearsal():
    torch = pytest.importorskip("torch")
    if torch.version.cuda is None:
        pytest.skip("this PyTorch has no CUDA entries")
    from torch.nn.attention import SDPBackend, sdpa_kernel

    aten, to_cuda = torch.ops.aten, torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA)
    fused = aten._scaled_dot_product_efficient_attention.default
    backward = aten._scaled_dot_product_efficient_attention_backward.default

    def sdpa(q, k, v, mask=None, dropout_p=0.0, is_causal=False, *, scale=None, enable_gqa=False):
        if (
            q.ndim != 4
            or q.shape[:2] != k.shape[:2]
            or q.shape[3] % 4
            or not q.dtype == torch.float
        ):
            return torch.nn.functional.scaled_dot_product_attention(
                q, k, v, mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
            )
        if mask is not None:
            mask = torch.where(mask, 0.0, -torch.inf) if mask.dtype == torch.bool else mask
            mask = mask.expand(*q.shape[:3], k.shape[2])
        return fused(q, k, v, mask, q.requires_grad, dropout_p, is_causal, scale=scale)[0]

    torch.manual_seed(0)
    _native.rehearse_attention("cpu")
    with (
        torch.library._scoped_library("aten", "IMPL") as kernels,
        # The CPU's own fused kernel is left out.
        sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]),
        warpline.torch.enabled(force=True),
    ):
        for op in (fused, backward, aten._native_multi_head_attention.default):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered")
                kernels.impl(
                    op, lambda *args, op=op, **rest: op.redispatch(to_cuda, *args, **rest), "CPU"
                )
        warpline.torch.stats(reset=True)
        yield Stage("cpu", sdpa)
    _native.rehearse_attention(None)


@pytest.fixture(params=["rehearsal", "gpu"])
def stage(request):
    return request.getfixturevalue(request.param)
