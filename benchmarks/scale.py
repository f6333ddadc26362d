"""The command on long files: its time, its peak memory and its error, by the number of rows."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

import hessnet as hn
from benchmarks.timing import machine

NOISE, PART = 0.1, 100_000
WRITERS = {"csv": csv.CSVWriter, "parquet": parquet.ParquetWriter}


def rows(count, seed):
    """Ten inputs, the target, and the target without its noise."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(10, count)).round(6)
    truth = np.sin(x[0] * x[1]) + np.abs(x[2]) * x[3] / 2 + np.tanh(x[4] + x[5] ** 2 - 1)
    truth += 0.3 * x[6] * np.cos(2 * x[7]) + 0.02 * x[8]
    X = pd.DataFrame(x.T, columns=[f"x{d}" for d in range(10)])
    return X, (truth + NOISE * rng.normal(size=count)).round(6), truth


def write(path, count):
    parts = (rows(min(PART, count - start), start) for start in range(0, count, PART))
    tables = (pa.table({**X.to_dict("series"), "y": y}) for X, y, _ in parts)
    first = next(tables)
    with WRITERS[path.suffix[1:]](path, first.schema) as writer:
        writer.write(first)
        for table in tables:
            writer.write(table)


def command(*arguments):
    """Its seconds, and its peak memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "hessnet", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def errors(path):
    X, y, truth = rows(200_000, seed=1)
    mean, _, low, high = hn.load(path).predict_summary(X)
    return f"{np.sqrt(np.mean((mean - truth) ** 2)):.4f} | {np.mean((low <= y) & (y <= high)):.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000, 10_000_000])
    parser.add_argument("--form", choices=WRITERS, default="csv")
    parser.add_argument("--no-predict", action="store_true")
    options = parser.parse_args()
    print(f"{machine()}\n| Rows | Fit | RMSE from the truth | In 95% interval | Predict |")
    print("|---|---|---|---|---|")
    for count in options.rows:
        with tempfile.TemporaryDirectory() as folder:
            table, model = Path(folder, f"table.{options.form}"), Path(folder, "model.hessnet")
            write(table, count)
            taken = [command("fit", table, "--target", "y", "--out", model)]
            if not options.no_predict:
                taken.append(command("predict", model, table))
            fit, *predict = (f"{seconds:.0f} s, {size:.0f} MB" for seconds, size in taken)
            print(f"| {count:,} | {fit} | {errors(model)} | {''.join(predict)} |", flush=True)


if __name__ == "__main__":
    main()
