"""Fits of several shapes and all that follows them, timed in the library and the command."""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.neural_network import MLPClassifier, MLPRegressor

import hessnet as hn
from benchmarks.timing import machine

SHAPES = {  # rows, columns, targets, classes
    "100 rows": (100, 4, 1, 0),
    "1,000 rows": (1000, 8, 1, 0),
    "1,000 rows, 3 classes": (1000, 8, 3, 3),
    "10,000 rows": (10_000, 8, 1, 0),
    "1,000 rows, 500 columns": (1000, 500, 1, 0),
    "2,500 rows, 50 classes": (2500, 8, 50, 50),
    "1,000 rows, 20 targets": (1000, 8, 20, 0),
}


def table(rows, columns, targets, classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    hidden = np.tanh(X[:, :8] @ rng.normal(size=(min(columns, 8), 6)) / 2)
    y = hidden @ rng.normal(size=(6, targets)) + 0.2 * rng.normal(size=(rows, targets))
    return X, (y / y.std(0)).argmax(1) if classes else y.squeeze()


def once(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def in_turn(calls, rounds, repeats=5):
    """Each one's median time. They take turns, so that a machine's slow spells hit all alike."""
    times = [[[once(call)[1] for _ in range(repeats)] for call in calls] for _ in range(rounds)]
    return np.median(times, axis=(0, 2))


def shown(time):
    return (
        f"{time * 1e6:.0f} µs"
        if time < 1e-3
        else f"{time * 1e3:.2g} ms"
        if time < 0.1
        else f"{time:.3g} s"
    )


def of_shape(name, folder):
    (X, y), classes = table(*SHAPES[name]), SHAPES[name][3]
    model, fitting = once((hn.Classifier if classes else hn.Regressor)().fit, X, y)
    with warnings.catch_warnings(action="ignore"):  # it need not converge to be timed
        mlp = (MLPClassifier if classes else MLPRegressor)(max_iter=1).fit(X, y)
    mean, theirs = (
        (model.predict_proba, mlp.predict_proba) if classes else (model.predict, mlp.predict)
    )
    spread = mean if classes else model.predict_interval
    row, many = X[:1], np.resize(X, (20_000, X.shape[1]))
    each = [theirs, mean, spread]
    path = Path(folder, "model")
    times = [
        fitting,
        *in_turn([partial(call, row) for call in each], 300),
        once(spread, many)[1] / len(many),
        once(model.save, path)[1],
        once(hn.load, path)[1],
        once(hn.write_report, model, X, y, Path(folder, "report.html"))[1],
        once(model.leave_one_out, X, y)[1],
    ]
    return f"| {name} | {' | '.join(map(shown, times))} | {path.stat().st_size / 1e6:.2g} MB |"


def of_commands(folder):
    X, y = table(*SHAPES["1,000 rows"])
    frame = pd.DataFrame(X.round(5), columns=list("abcdefgh"))
    frame.assign(y=y).to_csv(Path(folder, "t.csv"), index=False)
    frame[:1].to_csv(Path(folder, "one.csv"), index=False)
    pd.concat([frame] * 1000).to_csv(Path(folder, "million.csv"), index=False)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

    def run(*arguments):
        return partial(
            subprocess.run, [sys.executable, *arguments], cwd=folder, check=True, **quiet
        )

    long = ["fit t.csv --target y", "predict t.hessnet million.csv"]
    for line in [*long, "refit t.hessnet t.csv", "prune t.hessnet t.csv"]:
        yield f"| `hessnet {line}` | {shown(once(run('-m', 'hessnet', *line.split()))[1])} |"
    codes = ["import pandas", "from hessnet import Loss", "from hessnet import Regressor"]
    lines = ["--help", "explain", "explain t.hessnet --data t.csv", "predict t.hessnet one.csv"]
    runs = {code: run("-c", code) for code in codes}
    for line in [*lines, "export t.hessnet --out t.c"]:
        runs[f"hessnet {line}"] = run("-m", "hessnet", *line.split())
    times = in_turn(runs.values(), 5, repeats=1)
    for name, taken in zip(runs, times, strict=True):
        yield f"| `{name}` | {shown(taken)} | {taken / times[0]:.2f} × import pandas |"

    model, million = hn.load(Path(folder, "t.hessnet")), pd.concat([frame] * 1000)
    for name in ("predict", "predict_interval"):
        taken = once(getattr(model, name), million)[1]
        yield f"| `model.{name}` of a million rows | {shown(taken)} |"
    process = GaussianProcessRegressor(kernels.RBF() + kernels.WhiteKernel(), optimizer=None)
    process.fit(X, y)
    theirs = 50 * in_turn([partial(process.predict, np.resize(X, (20_000, 8)), True)], 3, 1)[0]
    yield f"| the exact process, likewise | {shown(theirs)} | hessnet takes {taken / theirs:.2f} |"
    for bars in False, True:
        hn.export(model, path := Path(folder, "t.c"), error_bars=bars)
        yield f"| C with error_bars={bars} | {path.stat().st_size / 1e3:.0f} kB |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=[*SHAPES, "commands"], default=[*SHAPES, "commands"]
    )
    only = parser.parse_args().only
    print(machine())
    print("| Table | Fit | One row: MLP | mean | interval | Bulk, a row | Save | Load ", end="")
    print("| Report | Leave-one-out | File |\n" + "|---" * 11 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name in only:
            for line in of_commands(folder) if name == "commands" else [of_shape(name, folder)]:
                print(line, flush=True)


if __name__ == "__main__":
    main()
