"""A local Dask cluster of one worker and of two, beside one thread without Dask."""

import argparse
import time

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_limits

import hessnet as hn
from benchmarks.scale import rows
from benchmarks.timing import machine, seconds

NETWORK = hn.Network([10, 30, 20, 20, 1])
W = NETWORK.init(0)


def timings(X, y):
    loss = hn.Loss(NETWORK, X, y)
    calls = [lambda: loss.gradient(W)] + [lambda: loss.gauss_newton(W).dense()] * (len(y) <= 1e5)
    return [(call(), seconds(call, 1)) for call in calls]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", type=int, metavar="ROWS", help="also time a fit of two networks")
    options = parser.parse_args()
    X, y, _ = (np.asarray(each) for each in rows(4_000_000, 0))
    counts, found = (10_000, 100_000, 1_000_000, 4_000_000), {}
    with threadpool_limits(1):
        found[0] = [timings(X[:n], y[:n]) for n in counts]
    print(machine())
    for workers in (1, 2):
        settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with (
            LocalCluster(n_workers=workers, threads_per_worker=1, **settings) as c,
            Client(c) as client,
        ):

            def dealt(array, client=client):
                homes = sorted(client.nthreads())
                return da.concatenate(
                    da.from_delayed(client.scatter(part, homes[n % len(homes)]), part.shape, float)
                    for n, part in enumerate(np.array_split(array, 8))
                )

            found[workers] = [timings(dealt(X[:n]), dealt(y[:n])) for n in counts]
            if options.fit:
                table, start = (
                    (dealt(X[: options.fit]), dealt(y[: options.fit])),
                    time.perf_counter(),
                )
                rmse = hn.Regressor(hidden=(24, 16), committee=2).fit(*table).validation_["rmse"][0]
                print(
                    f"fit, {workers} workers: {time.perf_counter() - start:.0f} s, RMSE {rmse:.4f}"
                )
    print("| Sum | Rows | No Dask | 1 worker | 2 workers |\n|---|---|---|---|---|")
    for k, name in enumerate(("gradient", "Gauss-Newton")):
        for count, *each in zip(counts, *found.values(), strict=True):
            if results := [own[k] for own in each if k < len(own)]:
                local = results[0][0]
                assert all(
                    abs(sum_ - local).max() < 1e-11 * abs(local).max() for sum_, _ in results
                )
                print(f"| {name} | {count:,} | {' | '.join(f'{t:.3g} s' for _, t in results)} |")


if __name__ == "__main__":
    main()
