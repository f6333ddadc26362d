"""Made-up tables on which one symmetric error bar, set on random held-out rows, would be wrong."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

ROWS, NEW_ROWS = 300, 3000
ANY, POSITIVE = (-np.inf, np.inf), (0, np.inf)


class Table(NamedTuple):
    X: Any
    y: np.ndarray
    new_X: Any
    new_y: np.ndarray
    possible: tuple[float, float]
    known: dict


def drawn(target, possible=ANY, rows=ROWS):
    """A kind whose `target` is a function of a generator and two of three uniform inputs."""

    def table(rng):
        X = rng.random((rows + NEW_ROWS, 3))
        y = target(rng, X[:, 0], X[:, 1]).astype(float)
        return Table(X[:rows], y[:rows], X[rows:], y[rows:], possible, {})

    return table


def wave(rng, a, b):
    return np.sin(5 * a) + b + 0.2 * rng.normal(size=len(a))


def slips(rng):
    table = drawn(wave)(rng)
    table.y[:3] += 50, -300, 9999
    return table


def lifetimes(rng):
    table = drawn(lambda rng, a, b: np.exp(2 * a + b) * rng.weibull(2, len(a)), POSITIVE)(rng)
    ends = rng.uniform(2, 12, ROWS)
    return table._replace(y=np.minimum(table.y, ends), known={"censored": table.y > ends})


def known_errors(rng):
    table, errors = drawn(wave)(rng), rng.choice([0.01, 1.0], ROWS)
    return table._replace(y=rng.normal(table.y, errors), known={"y_std": errors})


def many_labels(rng):
    shop, x = rng.zipf(1.2, 2000 + NEW_ROWS) % 800, rng.normal(size=2000 + NEW_ROWS)
    y = rng.normal(size=800)[shop] + np.sin(2 * x) + 0.3 * rng.normal(size=len(x))
    X = pd.DataFrame({"shop": pd.Categorical(shop), "x": x})
    return Table(X[:2000], y[:2000], X[2000:], y[2000:], ANY, {})


def new_units(rng):
    unit, age = np.repeat(np.arange(400), 8), np.tile(np.arange(8.0), 400)
    traits = rng.random((400, 3))[unit]
    y = np.sin(4 * traits[:, 0]) + np.sqrt(age) + 0.4 * rng.normal(size=400)[unit]
    X, y = np.c_[traits, age], rng.normal(y, 0.1)
    return Table(X[:320], y[:320], X[320:], y[320:], ANY, {})


def later_period(rng):
    x, drift = rng.random(600), 0.04 * rng.normal(size=600).cumsum()
    X = pd.DataFrame({"day": pd.date_range("2020", periods=600), "x": x})
    y = np.sin(5 * x) + drift + 0.1 * rng.normal(size=600)
    return Table(X[:450], y[:450], X[450:], y[450:], ANY, {})


KINDS = {
    "even noise": drawn(wave),
    "skewed noise": drawn(lambda rng, a, b: np.sin(5 * a) - 0.3 * rng.gamma(2, size=len(a))),
    "log-normal": drawn(lambda rng, a, b: rng.lognormal(2 * a, 1.0), POSITIVE),
    "five decades": drawn(lambda rng, a, b: rng.lognormal(9 * a + 2 * b, 0.1), POSITIVE),
    "counts": drawn(lambda rng, a, b: rng.poisson(np.exp(4 * a + b - 1)), POSITIVE),
    "mostly zero": drawn(lambda rng, a, b: rng.binomial(1, a / 2) * rng.gamma(4, 9 + b), POSITIVE),
    "shares": drawn(lambda rng, a, b: expit(rng.normal(6 * a - 3 * b, 0.7)), (0, 1)),
    "piled on 100": drawn(lambda rng, a, b: rng.normal(75 + 40 * a, 8).clip(0, 100), (0, 100)),
    "breakdowns": drawn(
        lambda rng, a, b: wave(rng, a, b) + rng.binomial(1, 0.1 * a) * rng.normal(30, 5, len(a)),
        rows=1000,
    ),
    "three slips": slips,
    "censored lifetimes": lifetimes,
    "known errors": known_errors,
    "800 labels": many_labels,
    "new units": new_units,
    "a later period": later_period,
}

SMOOTH = {
    "sine": np.sin,
    "slow sine": lambda x: 2 * np.sin(0.5 * x + 1),
    "sine on a slope": lambda x: np.sin(1.5 * x) + 0.5 * x,
    "parabola": lambda x: 0.1 * (x - 4) ** 2,
    "step": lambda x: np.tanh(x - 5.5) + 0.1 * x,
    "levelling off": lambda x: 3 * np.tanh(x / 6),
}


def branin(X):
    a, b = 15 * X[:, 0] - 5, 15 * X[:, 1]
    return (b - 0.129 * a**2 + 1.592 * a - 6) ** 2 + 9.6 * np.cos(a) - 20


def friedman(X):
    return 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + X[:, 3:] @ [10, 5]


FUNCTIONS = {  # the inputs, the function, and the noise as a share of its spread
    "sine": (1, lambda X: np.sin(6 * X[:, 0]), 0.1),
    "Forrester": (1, lambda X: (6 * X[:, 0] - 2) ** 2 * np.sin(12 * X[:, 0] - 4), 0.05),
    "Branin": (2, branin, 0.03),
    "peak": (2, lambda X: np.exp(-8 * ((X - 0.4) ** 2).sum(1)) - 0.3, 0.1),
    "Friedman": (5, friedman, 0.2),
    "plane": (4, lambda X: X @ [1, -2, 0.5, 0], 0.3),
    "saddle": (4, lambda X: (X[:, 0] - 0.3) ** 2 - X[:, 1] * X[:, 2], 0.1),
    "idle inputs": (6, lambda X: np.sin(4 * X[:, 0]) * X[:, 1], 0.1),
}
