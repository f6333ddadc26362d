"""`contributions` against the shap package: its exact values, and its default's time."""

import argparse
from pathlib import Path

import numpy as np
import shap

import hessnet as hn
from benchmarks.tables import uci_splits
from benchmarks.timing import machine, seconds

ROWS = 20


def measure(X, y, new_X, _):
    model, rows = hn.Regressor().fit(X, y), new_X[:ROWS]
    ours = model.contributions(rows)[:, 0]
    exact = shap.explainers.Exact(model.predict, model.model_.background.rows)(rows).values
    usual = shap.Explainer(model.predict, X)
    usual(rows[:2])  # it compiles
    times = [seconds(lambda f=f: f(rows)) / ROWS for f in (model.contributions, usual)]
    errors = np.abs(ours - exact) / y.std()
    return (
        f"{X.shape[1]} | {errors.mean():.1%} | {errors.max():.1%} "
        f"| {1000 * times[0]:.1f} ms | {times[1] / times[0]:.0f}×"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds uci/")
    folder = parser.parse_args().data
    print(f"{machine()}\n| Table | Inputs | Mean difference | Largest | A row | Faster by |")
    print("|---|---|---|---|---|---|")
    for name in ("yacht", "concrete", "wine-quality-red"):
        print(f"| {name} | {measure(*next(uci_splits(folder, name)))} |", flush=True)


if __name__ == "__main__":
    main()
