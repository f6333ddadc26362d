"""Whole campaigns by `suggest`, beside BoTorch's defaults and random choice, from the same starts.

A campaign's regret is the true value of its best run within the limit, above the least there is.
With --learning there is no goal, and the peer is a Latin hypercube.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.optimize import differential_evolution
from scipy.stats import qmc

import hessnet as hn
from benchmarks.timing import geometric_mean, machine

BATCH, FIRST = 4, 8
LEAST_REGRET = 1e-3  # of the function's deviation; below it, campaigns count as equal


class Problem(NamedTuple):
    """To be minimised on the unit cube. With `labels`, the last input picks one of so many."""

    function: Callable
    inputs: int
    runs: int
    noise: float = 0.0
    """As a share of the function's deviation."""
    labels: int = 0
    limit: Callable | None = None
    """A second outcome, which must be 0 or less."""


def branin(X):
    a, b = 15 * X[:, 0] - 5, 15 * X[:, 1]
    return (b - 0.1292 * a**2 + 5 * a / np.pi - 6) ** 2 + 9.602 * np.cos(a) + 10


def camel(X):
    a, b = 4 * X[:, 0] - 2, 2 * X[:, 1] - 1
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + 4 * (b**2 - 1) * b**2


def hartmann(X):
    widths = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    centres = [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
    return -np.exp(-(widths * (X[:, None] - np.divide(centres, 1e4)) ** 2).sum(2)) @ [
        1,
        1.2,
        3,
        3.2,
    ]


def rosenbrock(X):
    X = 4 * X - 2
    return (100 * (X[:, 1:] - X[:, :-1] ** 2) ** 2 + (1 - X[:, :-1]) ** 2).sum(1)


def styblinski(X):
    X = 10 * X - 5
    return (X**4 - 16 * X**2 + 5 * X).sum(1) / 2


def ackley(X):
    X = 10 * X - 3.7
    return -20 * np.exp(-0.2 * np.sqrt((X**2).mean(1))) - np.exp(np.cos(2 * np.pi * X).mean(1))


def reaction(X):
    """The yield of A → B → C by heat, time and dose, with one of three catalysts."""
    catalyst = (3 * X[:, 3]).astype(int).clip(0, 2)
    first = np.exp(3 * X[:, 0] - 1) * (0.2 + X[:, 2]) * np.array([1.0, 2.2, 0.7])[catalyst]
    second = (
        np.exp(5 * X[:, 0] - 3.5) * (1 + 4 * X[:, 2] ** 2) * np.array([0.5, 1.6, 1.0])[catalyst]
    )
    hours = 0.1 + 3 * X[:, 1]
    return first / (first - second) * (np.exp(-first * hours) - np.exp(-second * hours))


def gramacy_limit(X):
    return 1.5 - X[:, 0] - 2 * X[:, 1] - np.sin(2 * np.pi * (X[:, 0] ** 2 - 2 * X[:, 1])) / 2


PROBLEMS = {
    "Branin": Problem(branin, 2, 40),
    "camel, noisy": Problem(camel, 2, 40, 0.1),
    "Branin, 8 idle inputs": Problem(branin, 10, 60, 0.01),
    "Hartmann": Problem(hartmann, 6, 60, 0.02),
    "Rosenbrock": Problem(rosenbrock, 4, 48),
    "Styblinski-Tang": Problem(styblinski, 3, 48, 0.02),
    "Ackley": Problem(ackley, 5, 60, 0.05),
    "reaction, a category": Problem(reaction, 4, 40, 0.05, labels=3),
    "Gramacy, a limit": Problem(lambda X: X.sum(1), 2, 40, limit=gramacy_limit),
}
LOCAL = {
    "one ripple": Problem(
        lambda X: np.sin(40 * X[:, 0]) * np.exp(-150 * (X[:, 0] - 0.7) ** 2) + X[:, 0], 1, 40, 0.01
    ),
    "a wave in a corner": Problem(
        lambda X: (8 * X[:, 0] - 2) * np.exp(-((8 * X - 2) ** 2).sum(1)), 2, 60, 0.01
    ),
    "a front": Problem(lambda X: np.tanh(25 * (X[:, 0] + X[:, 1] ** 2 / 2 - 0.7)), 2, 48, 0.01),
    "a peak on a slope": Problem(
        lambda X: 2 * np.exp(-40 * ((X[:, :2] - 0.35) ** 2).sum(1)) + X[:, 2], 3, 60, 0.01
    ),
}


def as_table(problem, X):
    table = pd.DataFrame(X, columns=[f"x{d}" for d in range(problem.inputs)])
    if problem.labels:
        table[table.columns[-1]] = [f"kind {int(problem.labels * x)}" for x in X[:, -1]]
    return table


def by_hessnet(problem, X, Y, rng, goal=True):
    table, Y = as_table(problem, X), pd.DataFrame(Y, columns=["cost", "excess"][: Y.shape[1]])
    options = {"bounds": dict.fromkeys(table.select_dtypes("number"), (0, 1))}
    options |= {"goal": {"cost": "min"}} if goal else {}
    options |= {"limits": {"excess": (None, 0)}} if problem.limit else {}
    runs = hn.Regressor(n_jobs=1).fit(table, Y).suggest(table, Y, BATCH, **options)[table.columns]
    if problem.labels:
        last = table.columns[-1]
        runs[last] = (runs[last].str[5:].astype(int) + 0.5) / problem.labels
    return runs.to_numpy(float)


def by_botorch(problem, X, Y, rng):
    import torch
    from botorch import acquisition, fit, models, optim
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.set_num_threads(1)
    torch.manual_seed(int(rng.integers(1 << 30)))
    X, Y, last = torch.tensor(X), torch.tensor(Y), problem.inputs - 1
    if problem.labels:
        model = models.MixedSingleTaskGP(X, Y, cat_dims=[last])
    else:
        model = models.SingleTaskGP(X, Y)
    fit.fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    worth = acquisition.qLogNoisyExpectedImprovement(
        model,
        X,
        objective=acquisition.GenericMCObjective(lambda Y, X=None: -Y[..., 0]),
        constraints=[lambda Y: Y[..., 1]] if problem.limit else None,
    )
    box = torch.tensor([[0.0] * problem.inputs, [1.0] * problem.inputs], dtype=X.dtype)
    search = {"q": BATCH, "num_restarts": 10, "raw_samples": 512}
    if not problem.labels:
        return optim.optimize_acqf(worth, box, **search)[0].numpy()
    kinds = [{last: (n + 0.5) / problem.labels} for n in range(problem.labels)]
    return optim.optimize_acqf_mixed(worth, box, fixed_features_list=kinds, **search)[0].numpy()


def at_random(problem, X, Y, rng):
    return legal(problem, rng.random((BATCH, problem.inputs)))


def legal(problem, X):
    if problem.labels:
        X[:, -1] = ((problem.labels * X[:, -1]).astype(int) + 0.5) / problem.labels
    return X


def deviation(problem):
    return problem.function(np.random.default_rng(0).random((4000, problem.inputs))).std()


def outcomes(problem, X, rng):
    y = problem.function(X) + problem.noise * deviation(problem) * rng.normal(size=len(X))
    return np.c_[y, problem.limit(X)] if problem.limit else y[:, None]


def campaign(problem, choose, seed):
    """All its runs and outcomes, and the median seconds for a batch."""
    warnings.simplefilter("ignore")
    rng, seconds = np.random.default_rng(seed), []
    X = legal(problem, qmc.LatinHypercube(problem.inputs, rng=rng).random(FIRST))
    Y = outcomes(problem, X, rng)
    while len(X) < problem.runs:
        start = time.process_time()
        new = choose(problem, X, Y, rng)
        seconds.append(time.process_time() - start)
        X, Y = np.r_[X, new], np.r_[Y, outcomes(problem, new, rng)]
    return X, Y, np.median(seconds)


def regret(problem, choose, seed):
    def value(X):
        broken = np.maximum(problem.limit(X), 0) if problem.limit else 0
        return problem.function(X) + (broken > 0) * (1 + broken) * 10 * deviation(problem)

    search = {
        "vectorized": True,
        "updating": "deferred",
        "popsize": 60,
        "tol": 1e-6,
        "polish": False,
    }
    box = [(0, 1)] * problem.inputs
    least = min(
        differential_evolution(lambda X: value(X.T), box, rng=n, **search).fun for n in range(4)
    )
    X, _, seconds = campaign(problem, choose, seed)
    return max((value(X).min() - least) / deviation(problem), LEAST_REGRET), seconds


def share_of_runs(problem, seed):
    """A campaign's runs, over those with which a Latin hypercube has the same error."""
    rng = np.random.default_rng(seed + 1000)
    new_X = rng.random((3000, problem.inputs))

    def error(X, Y):
        model = hn.Regressor(n_jobs=1).fit(X, Y[:, 0])
        return np.sqrt(np.mean((model.predict(new_X) - problem.function(new_X)) ** 2))

    ours = error(*campaign(problem, lambda *run: by_hessnet(*run, goal=False), seed)[:2])
    sizes = (problem.runs * np.array([0.7, 1, 1.5, 2.2, 3.3])).astype(int)
    designs = [qmc.LatinHypercube(problem.inputs, rng=rng).random(size) for size in sizes]
    return np.log([ours, *(error(X, outcomes(problem, X, rng)) for X in designs)]), sizes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--learning", action="store_true")
    parser.add_argument("--only", nargs="+", choices=PROBLEMS, default=PROBLEMS)
    options, ratios = parser.parse_args(), []
    print(machine())
    if options.learning:
        print(
            "| Function | Runs | RMSE | Latin hypercube's | Share of its runs |\n"
            + "|---" * 5
            + "|"
        )
        for name, problem in LOCAL.items():
            logs, sizes = zip(
                *Parallel(-1)(delayed(share_of_runs)(problem, s) for s in options.seeds),
                strict=True,
            )
            ours, *theirs = np.mean(logs, axis=0)
            needed = np.exp(
                np.interp(-ours, np.maximum.accumulate(np.negative(theirs)), np.log(sizes[0]))
            )
            ratios.append(problem.runs / needed)
            cells = f"{np.exp(ours):.2g} | {np.exp(theirs[1]):.2g} | {ratios[-1]:.0%}"
            print(f"| {name} | {problem.runs} | {cells} |", flush=True)
        print(f"| geometric mean | | | | {geometric_mean(ratios):.0%} |")
        return
    print(
        "| Function | Inputs | Runs | Regret | BoTorch's | Random | Seconds a batch | BoTorch's |\n"
        + "|---" * 8
        + "|"
    )
    for name in options.only:
        problem = PROBLEMS[name]
        jobs = [
            (problem, choose, s)
            for choose in (by_botorch, by_hessnet, at_random)
            for s in options.seeds
        ]
        found = np.log(Parallel(-1)(delayed(regret)(*job) for job in jobs) + np.array(1e-12))
        theirs, ours, chance = np.exp(found.reshape(3, -1, 2).mean(1))
        ratios.append([*(ours / theirs), chance[0] / theirs[0]])
        cells = (
            f"{ours[0]:.2g} | {theirs[0]:.2g} | {chance[0]:.2g} | {ours[1]:.2f} | {theirs[1]:.2f}"
        )
        print(f"| {name} | {problem.inputs} | {problem.runs} | {cells} |", flush=True)
    regrets, seconds, chance = map(geometric_mean, np.transpose(ratios))
    print(f"| over BoTorch's | | | {regrets:.2f} | | {chance:.1f} | {seconds:.2f} | |")


if __name__ == "__main__":
    main()
