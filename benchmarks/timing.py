"""What the benchmarks share: a timer, a check of results, a mean, and a line about the machine."""

import os
import statistics
import sys
import time

import numpy as np
import threadpoolctl


def seconds(function, budget=0.2):
    """The median time of a call, over as many calls as fit in the budget. Warm it up first."""
    time.sleep(0.12)  # the last contender's threads may still be spinning
    times = []
    while sum(times) < budget or (len(times) < 3 and sum(times) < 5 * budget):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def require_equal(found, expected, what, tolerance=1e-10):
    # In float32 a ReLU input within rounding of its corner may fall on either side.
    error = np.abs(found - expected) / np.abs(expected).max()
    if not (error.max() < tolerance if found.itemsize == 8 else np.quantile(error, 0.99) < 1e-3):
        sys.exit(f"results differ by {error.max():.1e}: {what}")


def geometric_mean(values):
    return statistics.geometric_mean(list(values))


def machine():
    blas = [i for i in threadpoolctl.threadpool_info() if i["user_api"] == "blas"]
    kernels = sorted({f"{i['internal_api']} {i.get('architecture', '')}".strip() for i in blas})
    return f"{os.cpu_count()} cores, {', '.join(kernels)}"
