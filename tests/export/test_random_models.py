"""Models of random tables, in every format."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from running import RUNNERS
from scipy.special import expit

import hessnet as hn

COLUMNS = {
    "plain": lambda z: z,
    "skewed": lambda z: np.exp(2 * z),
    "gaps": lambda z: np.where(z > 1, np.nan, z),
    "tiny": lambda z: 1e-12 * z,
    "seconds": lambda z: 1.7e9 + 100 * z,
    "date": lambda z: pd.Timestamp("2024-03-01") + pd.to_timedelta(z, "D"),
    "flag": lambda z: z > 0,
    "category": lambda z: np.array(["a", "b", "c"])[np.digitize(z, [-0.5, 0.5])],
    "constant": lambda z: np.full(len(z), 7.0),
}
TARGETS = {
    "plain": ("real", lambda y: y),
    "seconds": ("real", lambda y: 1.7e9 + 10 * y),
    "amount": ("positive", np.exp),
    "count": ("count", lambda y: np.exp(y).round()),
    "share": ((0, 1), expit),
    "pressure": ((1e6, 1e6 + 1), lambda y: 1e6 + expit(y)),
}


@st.composite
def models(draw):
    width, rows = draw(st.sampled_from([1, 2, 5, 13, 20])), draw(st.sampled_from([15, 60]))
    kinds = draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=width, max_size=width))
    hidden = draw(st.sampled_from([(), (2,), (3, 2)]))
    names = draw(st.lists(st.sampled_from(list(TARGETS)), max_size=2, unique=True))
    return draw(st.integers(0, 1000)), rows, tuple(kinds), hidden, tuple(names)


@cache
def fitted(seed, rows, kinds, hidden, names):
    """With some rows that it has not seen."""
    rng, width = np.random.default_rng(seed), len(kinds)
    Z = rng.normal(size=(rows + 6, width))
    X = pd.DataFrame({f"{kind} {d}": COLUMNS[kind](Z[:, d]) for d, kind in enumerate(kinds)})
    y = np.sin(Z[:rows, 0]) + Z[:rows, -1] / 2 + rng.normal(0, 0.2, rows)
    shape = {"hidden": hidden, "committee": rng.integers(1, 3)}
    if names:
        model = hn.Regressor(**shape, family={name: TARGETS[name][0] for name in names})
        y = pd.DataFrame({name: TARGETS[name][1](y) for name in names})
    else:
        model, y = hn.Classifier(**shape), pd.qcut(y, int(rng.integers(2, 4)), labels=False)
    return model.fit(X[:rows], y), X[rows:]


@pytest.mark.filterwarnings("ignore::hessnet.OutlierWarning")
@pytest.mark.parametrize("suffix", RUNNERS)
@settings(max_examples=8)
@given(case=models())
@pytest.mark.slow
def test_the_file_says_what_the_model_says(suffix, case, tmp_path_factory):
    model, X = fitted(*case)
    if isinstance(model, hn.Classifier):
        wanted = {False: (model.predict_proba(X), 1.0)}
    else:
        (mean, std), spread = model.predict(X, return_std=True), model.model_.target.deviations
        wanted = {False: (mean, spread), True: (np.c_[mean, std], np.tile(spread, 2))}
    for error_bars, (expected, spread) in wanted.items():
        path = tmp_path_factory.mktemp("export") / f"model{suffix}"
        hn.export(model, path, error_bars=error_bars)
        found = RUNNERS[suffix](path, model.model_.coded(X), expected.shape[1])
        tolerance = 1e-3 if suffix == ".onnx" else 1e-7
        np.testing.assert_allclose((found - expected) / spread, 0, atol=tolerance)
