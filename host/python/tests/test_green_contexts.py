"""Warpline inside one of PyTorch's green contexts, on a GPU."""

import gc

import pytest
import warpline

SIDE = 2048


@pytest.mark.parametrize("call", ["enable", "matmul"])
def test_a_green_context_keeps_its_order_and_can_be_destroyed(torch, call):
    contexts = pytest.importorskip("torch.cuda.green_contexts")
    a, b = (torch.ones(SIDE, SIDE, device="cuda") for _ in range(2))
    c = torch.empty_like(a)
    warpline.torch.stats(reset=True)
    with warpline.torch.enabled():
        for _ in range(2):
            green = contexts.GreenContext.create(num_sms=16, device_id=0)
            green.set_context()
            try:
                for value in range(1, 6):
                    # On any other stream, the product would overtake the fill.
                    torch.cuda._sleep(10_000_000)
                    a.fill_(value)
                    (torch.matmul if call == "enable" else warpline.matmul)(a, b, out=c)
                    assert bool((c == value * SIDE).all())
            finally:
                green.pop_context()
            torch.cuda.synchronize()
            del green
            gc.collect()
            warpline.release_memory()
            assert bool((a @ b == 5 * SIDE).all())
    assert warpline.torch.stats().warpline == (12 if call == "enable" else 2)
