import numpy as np
import pandas as pd
import pytest
from browsing import CHROMIUM, REQUIRED, chromium, running_explorer

import hessnet as hn
from hessnet.explorer import training
from hessnet.tracing.origin import Origin


@pytest.fixture(scope="session")
def url():
    with running_explorer() as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        (pytest.fail if REQUIRED else pytest.skip)("chromium is not on the PATH")
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="session")
def workshop():
    """A linear model of two targets, with an input of every kind and a name that holds markup."""
    rng, rows = np.random.default_rng(0), 120
    X = pd.DataFrame(
        {
            "heat": rng.uniform(100, 180, rows),
            "passes": rng.integers(1, 7, rows),
            "<i>salt</i>": rng.choice(["K", "Na", "<b>Li</b>"], rows, p=[0.25, 0.5, 0.25]),
            "stirred": rng.random(rows) < 0.3,
            "day": pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D"),
            "wait": pd.to_timedelta(rng.integers(0, 600, rows), "min"),
            "dose": np.where(rng.random(rows) < 0.1, np.nan, 10 ** rng.uniform(-3, 1, rows)),
            "purity": [f"{n}%" for n in rng.integers(50, 100, rows)],
            "site": 1.0,
        }
    )
    gain = X.heat / 20 + X.passes / 4 + 2 * (X["<i>salt</i>"] == "K") + X.stirred
    y = pd.DataFrame({"gain": gain, "cost": X.heat / 10}) + rng.normal(0, 0.1, (rows, 2))
    fitted = hn.Regressor(hidden=(), family="real", n_jobs=1).fit(X, y)
    return Origin(fitted.model_, 1, "workshop.hessnet")


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    """What a run reaches must not depend on how busy the machine is."""
    monkeypatch.setattr(training, "MOST_SECONDS", 60)
