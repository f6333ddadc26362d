"""The tables that accuracy is measured on. Each is (X, y, new X, new y)."""

import numpy as np
import pandas as pd
from sklearn import datasets

UCI = ("yacht", "energy", "concrete", "wine-quality-red", "kin8nm", "power-plant", "protein")


def uci_splits(folder, name):
    """The standard splits of Hernández-Lobato and Adams (2015)."""
    rows = pd.read_csv(folder / "uci" / f"{name}.csv").to_numpy(float)
    for line in (folder / "uci" / f"{name}.splits").read_text().splitlines():
        test = np.isin(np.arange(len(rows)), np.array(line.replace(",", " ").split(), int))
        yield rows[~test, :-1], rows[~test, -1], rows[test, :-1], rows[test, -1]


def given_split(folder, training, test, target, unused=()):
    frames = [pd.read_csv(folder / "classic" / name) for name in (training, test)]
    dropped = [c for c in frames[0] if c == target or c.startswith(tuple(unused))]
    return tuple(part.to_numpy() for f in frames for part in (f.drop(columns=dropped), f[target]))


def _split(X, y, rows, rng):
    order = rng.permutation(len(X))
    return X[order[:rows]], y[order[:rows]], X[order[rows:]][:2000], y[order[rows:]][:2000]


def _friedman(X):
    return 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + X[:, 3:5] @ [10, 5]


def _piston(U):
    """The cycle time of a piston, a standard test of emulators (Kenett and Zacks 1998)."""
    low = np.array([30, 0.005, 0.002, 1000, 90_000, 290, 340])
    high = np.array([60, 0.020, 0.010, 5000, 110_000, 296, 360])
    mass, area, volume, spring, pressure, ambient, gas = (low + U * (high - low)).T
    force = pressure * area + 19.62 * mass - spring * volume / area
    heat = pressure * volume * ambient / gas
    swept = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * heat) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * heat / swept**2))


def _impedance(U):
    """Friedman's second problem: the impedance of an alternating current circuit."""
    resistance, frequency, inductance, capacitance = (
        U * [100, 520 * np.pi, 1, 10] + [0, 40 * np.pi, 0, 1]
    ).T
    return np.hypot(resistance, frequency * inductance - 1 / (frequency * capacitance))


def regression_tables(seed, folder=None):
    rng = np.random.default_rng(seed)

    def made(truth, inputs, rows, noise):
        X = rng.random((rows + 2000, inputs))
        scale = noise(X) if callable(noise) else noise
        return _split(X, truth(X) + scale * rng.normal(size=len(X)), rows, rng)

    slopes = rng.normal(size=1000)
    yield "sinusoid, 30 rows", made(lambda X: np.sin(2 * np.pi * X[:, 0]), 1, 30, 0.2)
    yield "Friedman, 60 rows", made(_friedman, 5, 60, 1)
    yield "Friedman, 200 rows", made(_friedman, 10, 200, 1)
    yield "Friedman, 5 of 60 inputs", made(_friedman, 60, 500, 1)
    yield "impedance", made(_impedance, 4, 300, 20)
    yield "linear, 50 rows", made(lambda X: X @ slopes[:6], 6, 50, 0.3)
    yield "linear, 400 rows", made(lambda X: X @ slopes[:25], 25, 400, 0.5)
    yield "linear, 1,000 inputs", made(lambda X: X @ slopes, 1000, 1500, 3)
    yield "4 of 300 inputs, 100 rows", made(lambda X: X[:, :4] @ [3, -2, 2, 1], 300, 100, 0.3)
    yield "pure noise", made(lambda X: 0 * X[:, 0], 8, 150, 1)
    yield "piston, no noise", made(_piston, 7, 250, 0)
    yield "ripple, no noise", made(lambda X: np.sin(9 * X[:, 0]) * np.exp(X[:, 1]), 2, 150, 0)
    yield "wiggly", made(lambda X: np.sin(18 * X[:, 0] * X[:, 1]) + X[:, 2], 3, 700, 0.1)
    yield "steps", made(lambda X: (X[:, :3] > [0.3, 0.5, 0.8]) @ [1, 2, -1], 5, 700, 0.2)
    yield (
        "varying noise",
        made(lambda X: np.cos(5 * X[:, 0]) * X[:, 1], 3, 800, lambda X: 0.02 + X[:, 2] / 3),
    )
    X, y, *new = made(_friedman, 5, 300, 0.5)
    yield "2% wild targets", (X, y + 80 * rng.normal(size=300) * (np.arange(300) < 6), *new)
    yield "diabetes", _split(*datasets.load_diabetes(return_X_y=True), 280, rng)
    if folder:
        yield "robot arm", given_split(folder, "robot-arm.train.csv", "robot-arm.test.csv", "y1")
        for name in UCI:
            X, y, *_ = next(uci_splits(folder, name))
            yield f"{name}, part", _split(X, y, min(1000, len(X) * 2 // 3), rng)


def classification_tables(seed, folder=None):
    rng = np.random.default_rng(seed)
    for name in ("iris", "wine", "breast_cancer", "digits"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield name.replace("_", " "), _split(X, y, len(X) * 3 // 5, rng)
    yield "moons", _split(*datasets.make_moons(2000, noise=0.25, random_state=seed), 150, rng)
    clusters = {"n_informative": 5, "n_clusters_per_class": 3, "n_classes": 3, "random_state": seed}
    yield "clusters", _split(*datasets.make_classification(3000, 20, **clusters), 800, rng)
    X, chance = rng.normal(size=(3000, 6)), rng.random(3000)
    yield "separable", _split(X, X[:, 0] > X[:, 1], 200, rng)
    yield (
        "rare class",
        _split(X, chance < 1 / (1 + np.exp(5 - 2 * X[:, 0] - X[:, 1] * X[:, 2])), 800, rng),
    )
    yield "random labels", _split(X, chance < 0.4, 200, rng)
    if folder:
        yield "Pima", given_split(folder, "Pima.tr.csv", "Pima.te.csv", "type")
        yield "synth", given_split(folder, "synth.tr.csv", "synth.te.csv", "yc")
        files = "oil-flow.train.csv", "oil-flow.test.csv"
        yield "oil flow", given_split(folder, *files, "flow_class", ["fraction"])
