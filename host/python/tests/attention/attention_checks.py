"""What attention's tests share. Importing it skips them if there is no PyTorch."""

import sys
from pathlib import Path

import pytest
import warpline

torch = pytest.importorskip("torch")
sys.path.append(str(Path(__file__).parents[2] / "benchmark"))
import attention_cases as cases  # noqa: E402

NAMES = ["out", "dq", "dk", "dv", "dmask"]


def counted():
    """The passes of attention since the last time: how many were taken, and why others were not."""
    stats = warpline.torch.stats(reset=True)
    taken = stats.routines.get("attention", 0)
    reasons = (name.partition("attention-") for name in stats.reasons)
    return taken, {reason for _, is_attention, reason in reasons if is_attention}


def assert_within_contract(ours, theirs, exact):
    """Each is a list of the output and the gradients."""
    faults = []
    for name, our, their, truth in zip(NAMES[: len(exact)], ours, theirs, exact, strict=True):
        assert our.shape == truth.shape, name
        errors = zip(cases.errors(our, truth), cases.errors(their, truth), strict=True)
        for lines, (error, peer_error) in zip(("rows", "columns"), errors, strict=True):
            if not error <= max(1e-6, 2 * peer_error):
                faults.append(f"{name}'s {lines}: {error:.1e} (PyTorch: {peer_error:.1e})")
    assert not faults, "; ".join(faults)


def assert_close_as_a_whole(ours, theirs, exact):
    """The same bound, on the norm of each result's error."""
    for name, our, their, truth in zip(NAMES[: len(exact)], ours, theirs, exact, strict=True):
        error, peer_error = (float((it - truth).norm() / truth.norm()) for it in (our, their))
        assert error <= max(1e-6, 2 * peer_error), f"{name}: {error:.1e} ({peer_error:.1e})"


def assert_accurate(case, by):
    """`by` computes the case as the contract says. Returns its results, and PyTorch's."""
    ours = case.results(by=by)
    with warpline.torch.enabled(False):
        theirs, exact = case.results(), case.results(torch.float64)
    assert_within_contract(ours, theirs, exact)
    return ours, theirs
