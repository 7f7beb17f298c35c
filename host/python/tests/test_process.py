"""Forks and Ctrl-C. Each test has a process of its own, with a time limit."""

import os
import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these need fork and signals")


def run(program, **variables):
    prelude = "import multiprocessing, os, signal, threading, numpy as np, warpline\n"
    command = [sys.executable, "-c", prelude + textwrap.dedent(program)]
    subprocess.run(command, check=True, timeout=120, env=os.environ | variables)


@pytest.mark.parametrize("parent_is_busy", [False, True])
def test_a_forked_child_computes(parent_is_busy):
    run(
        f"""
        def product(scale):
            a = np.full((300, 8), scale, np.float32)
            return warpline.matmul(a, a.T[:, :40]), warpline.add(a, a)

        def keep_busy():
            while {parent_is_busy} and not done.is_set():
                product(1)

        product(1)
        done = threading.Event()
        threading.Thread(target=keep_busy, daemon=True).start()
        with multiprocessing.get_context("fork").Pool(3) as pool:
            done.set()
            for scale, (c, twice) in enumerate(pool.map_async(product, range(6)).get(100)):
                assert (c == 8 * scale**2).all() and (twice == 2 * scale).all()
        """,
        RAYON_NUM_THREADS="4",
    )


@pytest.mark.parametrize("precision", ["auto", "ordered"])
@pytest.mark.parametrize("shape", [(4096, 4096, 4096), (128, 512, 1 << 19)], ids=["wide", "deep"])
def test_ctrl_c_stops_a_product_on_the_cpu(shape, precision):
    run(
        f"""
        m, n, k = {shape}
        # The system gives untouched zeros no memory.
        a, b = np.zeros((m, k), np.float32), np.zeros((k, n), np.float32)
        out = np.ones((m, n), np.float32)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        assert warpline.matmul(out[:2, :2], out[:2, :2])[0, 0] == 2
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        try:
            warpline.matmul(a, b, out=out, precision="{precision}")
        except KeyboardInterrupt:
            assert out.any(), "the product ran to its end"
        else:
            raise AssertionError("nothing was raised")
        assert warpline.matmul(a[:2, :2], b[:2, :2])[0, 0] == 0
        """,
        CUDA_VISIBLE_DEVICES="",
        RAYON_NUM_THREADS="2",
    )
