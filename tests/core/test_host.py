"""What hessnet shares with the rest of its process, and what the system may deny it."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from problems import assert_close
from threadpoolctl import ThreadpoolController, threadpool_limits

import hessnet as hn
from hessnet.arrays import blas, memory, threads
from hessnet.arrays.threads import available_threads, limited_threads, parallel_map


def limits():
    return {each["num_threads"] for each in ThreadpoolController().select(user_api="blas").info()}


class LimitPerThread(threading.local):
    """As threadpoolctl presents MKL."""

    user_api, internal_api, num_threads = "blas", "mkl", 2

    def get_num_threads(self):
        return self.num_threads

    def set_num_threads(self, limit):
        self.num_threads = limit


@pytest.fixture(params=["installed", "per thread"])
def own_limits(request, monkeypatch):
    """Gives the limits that the calling thread sees. At first they are 2."""
    if request.param == "installed":
        if not limits():
            pytest.skip("threadpoolctl cannot limit this BLAS")
        with threadpool_limits(2, "blas"):
            yield limits
        return
    controller, library = ThreadpoolController(), LimitPerThread()
    controller.lib_controllers = [library]
    monkeypatch.setattr(blas, "ThreadpoolController", lambda: controller)
    monkeypatch.setattr(threads, "single_blas", blas.SingleBlas(threading.Lock()))
    monkeypatch.setattr(threads, "_idle", [])
    yield lambda: {library.num_threads}


def test_blas_is_held_in_every_thread_and_gets_its_threads_back(own_limits):
    def work():
        with limited_threads(2):
            return parallel_map(lambda _: own_limits(), range(2)), available_threads()

    with ThreadPoolExecutor(1) as other:
        assert work() == other.submit(work).result() == ([{1}, {1}], 2)
        assert own_limits() == other.submit(own_limits).result() == {2}


def test_of_two_fits_the_first_to_begin_may_end_first(own_limits):
    with ThreadPoolExecutor(1) as other:
        later = limited_threads()
        with limited_threads():
            other.submit(later.__enter__).result()
        assert other.submit(own_limits).result() == {1}
        other.submit(later.__exit__, None, None, None).result()
        assert own_limits() == other.submit(own_limits).result() == {2}
    assert available_threads() == 2


def test_the_users_own_limit_works_afterwards_in_another_thread():
    def limited():
        with threadpool_limits(3, "blas"):
            return limits()

    hn.minimize(hn.Loss(hn.Network([1, 1]), np.ones((3, 1)), np.ones(3)), np.zeros(2))
    with ThreadPoolExecutor(1) as other:
        assert other.submit(limited).result() <= {3}


SUMS = """
import numpy as np, hessnet as hn
net, X = hn.Network([2, 3, 1]), np.linspace(-1, 1, 4000).reshape(-1, 2)
loss, w = hn.Loss(net, X, X[:, :1]), net.init(0)
sums = np.r_[loss.gradient(w), loss.hessian(w).dense().ravel(), hn.minimize(loss, w, max_steps=1).w]
"""
DENIALS = {
    "no llvmlite": "sys.modules['llvmlite'] = None",
    # PR_SET_MDWE, which is what systemd's MemoryDenyWriteExecute sets.
    "no executable memory": "if sys.platform != 'linux' or ctypes.CDLL(None).prctl(65, 1, 0, 0, 0):"
    " sys.exit()",
}


@pytest.mark.parametrize("denial", DENIALS)
def test_without_the_compiler_the_passes_run_on_numpy(denial):
    code = f"import ctypes, sys\n{DENIALS[denial]}\n{SUMS}\nprint(*sums)"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    if not printed:
        pytest.skip("this system cannot deny executable memory")
    exec(SUMS, compiled := {})
    assert_close(np.array(printed.split(), float), compiled["sums"], 1e-8)


@pytest.mark.parametrize(
    ("line", "folder", "files", "none"),
    [
        ("0::/jobs/own", "jobs", ("memory.max", "memory.current", ""), "max"),
        ("0::/", "", ("memory.max", "memory.current", ""), "max"),
        (
            "4:memory:/docker/a",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
            2**63,
        ),
    ],
)
def test_the_memory_guard_knows_a_containers_limit(
    line, folder, files, none, tmp_path, monkeypatch
):
    (limit, used, prefix), group = files, tmp_path / folder
    group.mkdir(exist_ok=True)
    (tmp_path / "own").write_text(f"1:cpu:/\n{line}\n")
    (group / used).write_text("900000000\n")
    (group / "memory.stat").write_text(f"anon 5\n{prefix}inactive_file 100000000\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_ALL_GROUPS", tmp_path)
    (group / limit).write_text(f"{none}\n")
    assert memory.fits_in_memory(300_000_000)
    (group / limit).write_text("1000000000\n")
    with pytest.raises(MemoryError, match=r"needs 0\.3 GB, and 0\.2 GB are free"):
        memory.require_memory(300_000_000, "It", "")
