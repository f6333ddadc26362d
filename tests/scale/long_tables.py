import numpy as np
import pandas as pd

NOISE = 0.1
SMALL = {"hidden": (8,), "committee": 2}


def long_table(count, seed=0):
    """X with a category and gaps, y, and y without its noise."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"load": rng.uniform(-2, 2, count), "heat": rng.normal(size=count)})
    X["alloy"] = rng.choice(["brass", "steel", "zinc"], count)
    X["spare"] = np.where(rng.random(count) < 0.1, np.nan, rng.normal(size=count))
    truth = np.sin(2 * X.load) + np.tanh(X.heat) + (X.alloy == "zinc")
    return X, (truth + NOISE * rng.normal(size=count)).rename("wear"), truth.to_numpy()


def assert_good(model):
    """Close to the truth, which no sample of 500 rows gets, and with honest intervals."""
    X, y, truth = long_table(4000, seed=1)
    mean, _, low, high = model.predict_summary(X)
    assert np.sqrt(np.mean((mean - truth) ** 2)) < 0.2 * NOISE
    assert 0.9 < np.mean((low <= y) & (y <= high)) < 0.99
