"""Whether error bars hold their share: on made-up kinds of table, few rows, and real tables."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import QuantileRegressor
from sklearn.model_selection import GroupKFold, KFold

import hessnet as hn
from benchmarks.hard_tables import FUNCTIONS, KINDS, SMOOTH
from benchmarks.timing import machine

LEVELS = 0.5, 0.8, 0.95, 0.99
REAL = {  # the file, and the values that its target can take
    "boat-trips": (0, np.inf),
    "doctor-visits": (0, np.inf),
    "executive-pay": (0, np.inf),
    "medical-spending": (0, np.inf),
    "pension-participation": (0, 100),
    "lung-survival": (0, np.inf),
    "theophylline": (0, np.inf),
}


def fitted(X, y, **known):
    with warnings.catch_warnings(action="ignore", category=hn.OutlierWarning):
        return hn.Regressor(n_jobs=1).fit(X, y, **known)


def interval_score(low, high, y, level):
    """The width, and a price for each miss (Gneiting and Raftery, 2007)."""
    return np.mean(high - low + 2 / (1 - level) * ((low - y).clip(0) + (y - high).clip(0)))


def held(model, X, y, possible=(-np.inf, np.inf)):
    """Each level's share; the 95% interval's misses on each side; and what is impossible."""
    ends = np.array([model.predict_interval(X, level) for level in LEVELS])
    every = np.r_[ends.ravel(), model.predict(X)]
    shares = ((ends[:, 0] <= y) & (y <= ends[:, 1])).mean(1)
    wrong = np.mean((every < possible[0]) | (every > possible[1]))
    return [*shares, np.mean(y < ends[2, 0]), np.mean(y > ends[2, 1]), wrong]


def show(title, columns, rows):
    print(f"\n| {title} | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for name, cells in rows:
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def percents(shares):
    return [f"{share:.1%}" for share in shares]


HELD = [*(f"{level:.0%}" for level in LEVELS), "Below 95%", "Above 95%", "Impossible"]


def one_kind(name, seed):
    table = KINDS[name](np.random.default_rng(seed))
    model = fitted(table.X, table.y, **table.known)
    return held(model, table.new_X, table.new_y, table.possible)


def kinds(run, seeds, _):
    found = ((n, np.array(run(delayed(one_kind)(n, s) for s in range(seeds)))) for n in KINDS)
    rows = ((n, [*percents(f.mean(0)), f"{f[:, 2].min():.1%}"]) for n, f in found)
    show("Kind", [*HELD, "Worst seed's 95%"], rows)


def one_gap(name, seed):
    rng, function = np.random.default_rng(seed), SMOOTH[name]
    x = np.r_[rng.uniform(0, 3, 50), rng.uniform(7, 10, 50)]
    model, found = fitted(x[:, None], function(x) + 0.1 * rng.normal(size=100)), []
    for asked in np.linspace(4, 6, 200), np.r_[np.linspace(-3, -1, 100), np.linspace(11, 13, 100)]:
        y = function(asked) + 0.1 * rng.normal(size=200)
        found += [held(model, asked[:, None], y)[2], model.outside(asked[:, None]).mean()]
    return found


def gaps(run, seeds, _):
    found = ((n, np.mean(run(delayed(one_gap)(n, s) for s in range(seeds)), 0)) for n in SMOOTH)
    columns = ["Held in the hole", "Marked", "Held beyond the ends", "Marked"]
    show("Function", columns, ((name, percents(shares)) for name, shares in found))


def one_experiment(name, count, seed):
    """hessnet's figures and the process's: the log RMSE, the log interval score, the share held."""
    inputs, function, noise = FUNCTIONS[name]
    rng = np.random.default_rng([seed, count, inputs])
    truth = function(X := rng.random((count + 1000, inputs)))
    y = truth + noise * truth.std() * rng.normal(size=len(X))
    X = (X - X[:count].mean(0)) / X[:count].std(0)
    matern = kernels.ConstantKernel() * kernels.Matern(np.ones(inputs), (1e-2, 1e3), nu=2.5)
    kernel = matern + kernels.WhiteKernel(0.1, (1e-8, 10))
    peer = GaussianProcessRegressor(
        kernel, normalize_y=True, n_restarts_optimizer=3, random_state=0
    )
    with warnings.catch_warnings(action="ignore"):
        mean, std = peer.fit(X[:count], y[:count]).predict(X[count:], return_std=True)
    own, new = fitted(X[:count], y[:count]).predict_summary(X[count:]), y[count:]
    return [
        (
            np.log(np.mean((mean - new) ** 2)) / 2,
            np.log(interval_score(low, high, new, 0.95)),
            np.mean((low <= new) & (new <= high)),
        )
        for mean, low, high in (own[:1] + own[2:], (mean, *stats.norm.interval(0.95, mean, std)))
    ]


def few(run, seeds, _):
    def row(count):
        jobs = (delayed(one_experiment)(n, count, s) for n in FUNCTIONS for s in range(seeds))
        own, peer = np.mean(run(jobs), 0)
        return [*(f"{ratio:.2f}" for ratio in np.exp(own - peer)[:2]), *percents([own[2], peer[2]])]

    columns = ["RMSE over the process's", "Interval score over its", "Held", "Held by it"]
    show("Rows", columns, ((count, row(count)) for count in (10, 20, 45)))


def one_fold(X, y, train, test, possible):
    """The shares held, then the mean interval scores of hessnet and of the two peers."""
    model, coded = (
        fitted(X.iloc[train], y[train]),
        pd.get_dummies(X, drop_first=True).to_numpy(float),
    )
    coded = (coded - coded.mean(0)) / coded.std(0)
    peers = [
        lambda q: QuantileRegressor(quantile=q, alpha=0, solver="highs-ipm"),
        lambda q: HistGradientBoostingRegressor(loss="quantile", quantile=q),
    ]

    def scores(level):
        each = [model.predict_interval(X.iloc[test], level)]
        for peer in peers:
            ends = (peer(q).fit(coded[train], y[train]) for q in (0.5 - level / 2, 0.5 + level / 2))
            each.append(np.sort([end.predict(coded[test]) for end in ends], axis=0))
        return [interval_score(*ends, y[test], level) for ends in each]

    return [*held(model, X.iloc[test], y[test], possible), *np.ravel([scores(0.8), scores(0.95)])]


def real(run, seeds, data):
    def row(name):
        X = pd.read_csv(data / "targets" / f"{name}.csv")
        y, subjects = X.pop(X.columns[-1]).to_numpy(float), X.get("Subject")
        X = X.drop(columns=["Subject", "status"], errors="ignore")
        splitter = KFold if subjects is None else GroupKFold
        folds = [
            fold
            for seed in range(max(1, seeds // 10))
            for fold in splitter(5, shuffle=True, random_state=seed).split(X, y, subjects)
        ]
        found = np.mean(run(delayed(one_fold)(X, y, *fold, REAL[name]) for fold in folds), 0)
        ratios = [own / min(peers) for own, *peers in found[len(HELD) :].reshape(2, 3)]
        return [*percents(found[: len(HELD)]), *(f"{ratio:.2f}" for ratio in ratios)]

    columns = [*HELD, "80% score over the better peer's", "95%"]
    show("Table", columns, ((name, row(name)) for name in REAL))


def main():
    parts = {part.__name__: part for part in (kinds, gaps, few, real)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds targets/")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    print(machine())
    for name in options.parts:
        parts[name](Parallel(-1), options.seeds, options.data)


if __name__ == "__main__":
    main()
