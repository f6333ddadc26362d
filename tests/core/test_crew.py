"""The lanes of a short compiled pass, on threads that do not take the interpreter's lock."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from problems import assert_close

import hessnet as hn
from hessnet.arrays import rows
from hessnet.arrays.threads import limited_threads
from hessnet.network import passes

crew = pytest.importorskip("hessnet.compiler.crew")

NET = hn.Network([7, 40, 30, 2])
X = np.random.default_rng(0).normal(size=(3001, 7))


def results(seed):
    return np.r_[hn.Loss(NET, X, X[:, :2]).gradient(w := NET.init(seed)), *NET.predict(w, X).T]


@pytest.fixture
def five_lanes(monkeypatch):
    monkeypatch.setattr(rows, "cores", lambda: 5)
    yield rows._lanes.cache_clear(), rows._single_blocks.cache_clear()
    rows._lanes.cache_clear(), rows._single_blocks.cache_clear()


def test_any_number_of_threads_gives_the_same_bits(five_lanes, monkeypatch):
    monkeypatch.setattr(crew, "_idle", [])
    monkeypatch.setattr(crew, "available_threads", lambda: 1)
    alone = results(0)
    assert not crew._idle
    for threads in (2, 3, 8):
        monkeypatch.setattr(crew, "available_threads", lambda threads=threads: threads)
        assert all(np.array_equal(results(0), alone) for _ in range(20))
        assert len(crew._idle) == min(threads, 5) - 1
    monkeypatch.setattr(passes, "can_compile", lambda: False)
    assert_close(alone, results(0))


def test_callers_on_several_threads_keep_their_own_results(five_lanes):
    with limited_threads(1):
        expected = [results(seed) for seed in range(60)]
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(results, range(60))), expected)


def test_helpers_go_to_sleep(five_lanes, monkeypatch):
    monkeypatch.setattr(crew, "available_threads", lambda: 2)
    results(0)
    deadline = time.monotonic() + 30
    while any(helper._box[1] for helper in crew._idle):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert crew._idle


@pytest.mark.parametrize("pause", sorted({*crew._PAUSES.values(), crew._ANY_PAUSE}))
def test_the_code_is_valid_for_each_processor(pause):
    from llvmlite import binding

    module = binding.parse_assembly(crew._CODE.format(pause=pause, looks=1))
    module.verify()
    assert module.get_function("serve")


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_fork_and_an_exit_while_a_helper_watches():
    script = """
import os, numpy as np, hessnet as hn
net, X = hn.Network([7, 40, 30, 2]), np.ones((3000, 7))
before = net.predict(net.init(0), X)
if not (child := os.fork()):
    os._exit(int((net.predict(net.init(0), X) != before).any()))
print(os.waitpid(child, 0)[1], (net.predict(net.init(0), X) == before).all())
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert (ran.returncode, ran.stdout) == (0, b"0 True\n")
