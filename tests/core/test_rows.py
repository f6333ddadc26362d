"""Blocks, threads, memory and a second array library."""

import threading
import tracemalloc

import numpy as np
import pytest
from problems import assert_close, compiling, random_problem

import hessnet as hn
from hessnet.arrays.threads import check_cancelled, limited_threads, parallel_map

NET = hn.Network([6, 12, 3], output="softmax")
W = NET.init(0)


def loss_of(rows):
    rng = np.random.default_rng(0)
    return hn.Loss(NET, rng.normal(size=(rows, 6)), rng.integers(3, size=rows), rng.random(rows))


def sums(loss):
    H = loss.hessian(W)
    return [loss.value(W), loss.gradient(W), H @ W, H.diagonal(), H.dense()]


@pytest.mark.parametrize("compiled", [False, True])
def test_sums_depend_on_neither_blocks_nor_threads(compiled):
    loss = loss_of(30_001)
    with compiling(compiled):
        with limited_threads(1):
            alone = sums(loss)
        with limited_threads(3):
            assert all(map(np.array_equal, sums(loss), alone, strict=True))
        parts = [sums(loss.on_rows(slice(start, start + 500))) for start in range(0, 30_001, 500)]
    for whole, pieces in zip(alone, zip(*parts, strict=True), strict=True):
        assert_close(whole, sum(pieces))


@pytest.mark.parametrize("compiled", [False, True])
def test_working_memory_does_not_grow_with_the_rows(compiled):
    def peak(rows):
        loss = loss_of(rows)
        tracemalloc.start()
        sums(loss)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    with compiling(compiled), limited_threads(1):
        sums(loss_of(100))
        assert peak(200_000) < 1.3 * peak(50_000) + 1e6


def test_a_failure_calls_off_the_other_threads():
    started = threading.Event()

    def work(task):
        if task:
            started.wait()
            raise KeyboardInterrupt
        started.set()
        while True:
            check_cancelled()

    with limited_threads(2), pytest.raises(KeyboardInterrupt):
        parallel_map(work, [0, 1])


@pytest.mark.parametrize("seed", range(9))
def test_the_same_lines_run_on_pytorch(seed):
    torch = pytest.importorskip("torch")
    p = random_problem(seed, rows=300, custom=False)
    data = [x if x is None else torch.asarray(x) for x in (p.w, p.X, p.targets, p.weights)]

    def results(w, X, *rest):
        loss = hn.Loss(p.net, X, *rest)
        H = loss.hessian(w)
        by_inputs = [p.net.predict(w, X), p.net.jacobian(w, X)]
        return [
            *by_inputs,
            loss.gradient(w),
            H @ w,
            H.diagonal(),
            H.dense(),
            loss.gauss_newton(w).dense(),
        ]

    with compiling(False):
        expected = results(p.w, p.X, p.targets, p.weights)
    for found, wanted in zip(results(*data), expected, strict=True):
        assert isinstance(found, torch.Tensor)
        assert_close(found.numpy(), wanted)
