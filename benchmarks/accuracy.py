"""The default fit on the standard splits of seven UCI tables."""

import argparse
import itertools
import time
from pathlib import Path

import numpy as np

import hessnet as hn
from benchmarks.tables import UCI, uci_splits
from benchmarks.timing import machine


def scores(X, y, new_X, new_y):
    start = time.perf_counter()
    model = hn.Regressor().fit(X, y)
    seconds = time.perf_counter() - start
    mean, _, low, high = model.predict_summary(new_X)
    inside = np.mean((low <= new_y) & (new_y <= high))
    return (
        np.sqrt(np.mean((mean - new_y) ** 2)),
        model.log_density(new_X, new_y).mean(),
        inside,
        seconds,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds uci/")
    parser.add_argument("--tables", nargs="+", choices=UCI, default=UCI)
    parser.add_argument("--splits", type=int, default=20, help="the most splits of a table")
    options = parser.parse_args()
    print(f"{machine()}\n| Table | Splits | RMSE | Log-likelihood | In 95% interval | Seconds |")
    print("|---|---|---|---|---|---|")
    for name in options.tables:
        splits = itertools.islice(uci_splits(options.data, name), options.splits)
        found = np.array([scores(*split) for split in splits])
        (rmse, density, inside, seconds), errors = found.mean(0), found.std(0) / len(found) ** 0.5
        print(
            f"| {name} | {len(found)} | {rmse:.4g} ± {errors[0]:.1g} "
            f"| {density:.3f} ± {errors[1]:.1g} "
            f"| {inside:.1%} | {seconds:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
