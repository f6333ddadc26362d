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
    rows = range(checked_rows)
    true = [model.refit(np.delete(X, n, 0), np.delete(y, n)).predict(X[[n]])[0] for n in rows]
    usual = model.predict(X)[rows]
    correlation = np.corrcoef(true - usual, left_out[rows] - usual)[0, 1]

    small, pruning = timed(model.prune, X, y)
    low, high = small.predict_interval(new_X)
    return (
        f"{fitting:.2f} s, {rmse(model):.3g} | {leaving:.3f} s, {correlation:.3f} "
        f"| {refitting:.2f} s, {rmse(refit):.3g} | {pruning:.1f} s, {rmse(small):.3g} "
        f"| {model.n_weights_:,} → {small.n_weights_} "
        f"| {np.mean((low <= new_y) & (new_y <= high)):.0%}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds uci/")
    parser.add_argument("--rows", type=int, default=40, help="left out by true refits")
    options = parser.parse_args()
    print("| Table | Fit | Leave-one-out | Refit | Prune | Weights | Pruned intervals hold |")
    print("|---|---|---|---|---|---|---|")
    for name in ("energy", "concrete", "wine-quality-red"):
        split = next(uci_splits(options.data, name))
        print(f"| {name} | {measure(*split, options.rows)} |", flush=True)


if __name__ == "__main__":
    main()
