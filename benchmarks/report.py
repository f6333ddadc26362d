"""How long the report adds to a fit, with its imports: python -m benchmarks.report [--quick]

Each table is fitted and reported in a new process. --quick fits one small network and not the
default committee.
"""

import multiprocessing
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import hessnet as hn
from benchmarks.timing import machine

TABLES = {  # rows, columns, targets, classes
    "1,000 rows": (1000, 8, 1, 0),
    "40,000 rows": (40_000, 9, 1, 0),
    "100 columns": (1000, 100, 1, 0),
    "20 targets": (1000, 8, 20, 0),
    "10 classes": (2000, 8, 10, 10),
}


def measure(name, quick):
    rows, columns, targets, classes = TABLES[name]
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    y = np.tanh(X[:, :8] @ rng.normal(size=(8, targets)) / 2)
    y += 0.1 * rng.normal(size=y.shape)
    y = y.argmax(1) if classes else y
    settings = {"hidden": (4,), "committee": 1} if quick else {}
    model = (hn.Classifier if classes else hn.Regressor)(**settings).fit(X, y)
    assert "matplotlib" not in sys.modules
    with tempfile.TemporaryDirectory() as folder:
        path, start = Path(folder, "report.html"), time.perf_counter()
        hn.write_report(model, X, y, path)
        return time.perf_counter() - start, path.stat().st_size


if __name__ == "__main__":
    print(machine())
    for name in TABLES:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            seconds, size = pool.apply(measure, (name, "--quick" in sys.argv))
        print(f"{name:12} {seconds:5.2f} s {size / 1000:5.0f} kB", flush=True)
