"""A made-up process with known answers, and models of it that the tests share."""

from functools import cache

import numpy as np
import pandas as pd

import hessnet as hn


def runs(count=120, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "heat": rng.uniform(100, 180, count),
            "dose (g)": rng.uniform(0, 2, count),
            "passes": rng.integers(1, 8, count),
            "salt": rng.choice(["K", "Na", "=Li"], count),
        }
    )
    return X, truth(X) + rng.normal(size=(count, 2)) * [0.02, 0.01]


def truth(X):
    """The gain is at most 10.5: at heat 150, dose 1.2, four passes and K."""
    gain = 10 - ((X.heat - 150) / 30) ** 2 - 2 * (X["dose (g)"] - 1.2) ** 2
    gain += 0.5 * (X.salt == "K") - (X.passes - 4.1) ** 2 / 8
    return pd.DataFrame({"gain": gain, "cost": X.heat / 100 + X["dose (g)"]})


@cache
def fitted(task="gain"):
    X, y = runs()
    if task == "classes":
        grade = np.select([y.gain > 9, y.cost > 2.6], ["good", "dear"], "poor")
        return hn.Classifier(hidden=(6,), committee=2).fit(X, pd.Series(grade, name="grade"))
    return hn.Regressor(hidden=(8,), committee=2, family="real").fit(
        X, y if task == "both" else y.gain
    )
