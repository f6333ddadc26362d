"""Leave-one-out, refit and prune on the first standard split of small UCI tables."""

import argparse
import time
from pathlib import Path

import numpy as np

import hessnet as hn
from benchmarks.tables import uci_splits


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def measure(X, y, new_X, new_y, checked_rows):
    def rmse(model):
        return np.sqrt(np.mean((model.predict(new_X) - new_y) ** 2))

    late = len(y) // 33
    order = np.random.default_rng(0).permutation(len(y))
    X, y = X[order], y[order]
    earlier = hn.Regressor().fit(X[late:], y[late:])
    model, fitting = timed(hn.Regressor().fit, X, y)
    refit, refitting = timed(earlier.refit, X, y)

    left_out, leaving = timed(model.leave_one_out, X, y)
    groups = np.array_split(rows := np.arange(checked_rows), 4)

    def shifts(method):
        without = (method(np.delete(X, g, 0), np.delete(y, g)).predict(X[g]) for g in groups)
        return np.concatenate(list(without)) - usual

    usual = model.predict(X[rows])
    true = shifts(hn.Regressor().fit)
    correlation = np.corrcoef(true, left_out[rows] - usual)[0, 1]
    forgotten = shifts(model.refit) @ true / (true @ true)

    small, pruning = timed(model.prune, X, y)
    low, high = small.predict_interval(new_X)
    return (
        f"{fitting:.2f} s, {rmse(model):.3g} | {leaving:.2f} s, {correlation:.2f} "
        f"| {refitting:.2f} s, {rmse(refit):.3g}, {forgotten:.0%} "
        f"| {pruning:.1f} s, {rmse(small):.3g} "
        f"| {model.n_weights_:,} → {small.n_weights_} "
        f"| {np.mean((low <= new_y) & (new_y <= high)):.0%}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds uci/")
    parser.add_argument("--rows", type=int, default=60, help="left out, a quarter at a time")
    options = parser.parse_args()
    print("| Table | Fit | Leave-one-out | Refit | Prune | Weights | Pruned intervals hold |")
    print("|---|---|---|---|---|---|---|")
    for name in ("energy", "concrete", "wine-quality-red"):
        split = next(uci_splits(options.data, name))
        print(f"| {name} | {measure(*split, options.rows)} |", flush=True)


if __name__ == "__main__":
    main()
