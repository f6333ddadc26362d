"""Writes a small model of each kind, with rows and what it predicts for them.

    python tests/files/keep_models.py

Once a format version is released, its files stay as they are: every later version must open them.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import hessnet as hn
from hessnet.cli.process import run
from hessnet.formats.archive import VERSION
from hessnet.model.committee import Committee

KEPT = Path(__file__).parent / "kept"
SMALL = {"hidden": (2,), "committee": 2}


def made_up(rows, seed):
    rng = np.random.default_rng(seed)
    load, heat = rng.uniform(0, 4, rows).round(2), rng.lognormal(0, 1, rows).round(3)
    alloy = rng.choice(["brass", "steel", "zinc"], rows)
    wear = np.sin(load) + np.log(heat) + (alloy == "zinc") + rng.normal(0, 0.1, rows)
    return pd.DataFrame(
        {
            "load": load,
            "heat": np.where(np.arange(rows) % 7 == 3, np.nan, heat),
            "alloy": alloy,
            "cast": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, rows), "D"),
            "wear": wear.round(3),
            "noise": (load**2 + rng.normal(0, 0.5, rows)).round(3),
        }
    )


def with_covariance(form, X, y):
    model = hn.Regressor(hidden=(3, 2), committee=1).fit(X, y)
    (member,) = model.members_
    features = member.inputs(model.encoder_.features(X.to_numpy()))
    loss = hn.Loss(member.network, features[:6], np.zeros(6))
    posterior = hn.laplace(loss, member.w, member.posterior.prior, form=form)
    members = Committee([replace(member, posterior=posterior)])
    return model.holding(replace(model.model_, members=members))


def shaped(X, table):
    """Few rows, a count with a gap, and a share; repeated units; a tail; and many labels."""
    rng = np.random.default_rng(0)
    y = pd.DataFrame(
        {"cracks": rng.poisson(np.exp(table.load) / 3), "share": expit(3 * table.wear)}
    )
    y["cracks"] = y.cracks.mask(y.index == 3)
    units, long = made_up(15, 2).iloc[np.arange(90) // 6], made_up(700, 3)
    units = units.assign(load=np.arange(90) % 6 / 2, heat=units.heat.fillna(1))
    labels = long.assign(alloy=[f"mix {n // 2}" for n in range(500)] + [*long.alloy[500:]])
    failing = long.wear + rng.binomial(1, long.load / 50) * rng.normal(90, 9, 700)
    few = hn.Regressor().fit(table[["load"]][:12], np.sin(table.load[:12]).rename("wear"))
    process = replace(few.members_[-1], share=1.0)
    wide = hn.Regressor(family="real").fit(
        long[["load", "heat"]], (long.load * 5 // 1 % 3).rename("wear")
    )
    stepped = replace(next(m for m in wide.members_ if m.minibatches), share=1.0)
    plain, numbers = {"hidden": (), "family": "real"}, ["load", "heat"]
    return {
        "families": hn.Regressor(**SMALL, family={"cracks": "count", "share": (0, 1)}).fit(X, y),
        "process": few.holding(replace(few.model_, members=Committee([process]))),
        "wide": wide.holding(replace(wide.model_, members=Committee([stepped]))),
        "sketched": hn.Classifier(hidden=(16,), committee=6).fit(
            long[numbers], (long.wear > 0.5).rename("worn")
        ),
        "units": hn.Regressor(**SMALL).fit(units[X.columns], units.wear + units.load),
        "tail": hn.Regressor(**plain).fit(long[numbers], failing.rename("wear")),
        "effects": hn.Regressor(**plain).fit(labels[X.columns], long.wear),
    }


def models():
    table = made_up(60, 0)
    X, numbers = table[["load", "heat", "alloy", "cast"]], table[["load", "heat"]]
    grade = pd.cut(table.wear, 3, labels=["low", "middle", "high"]).astype(str).rename("grade")
    return {
        "regression": hn.Regressor(**SMALL).fit(X, table[["wear", "noise"]]),
        "two-classes": hn.Classifier(**SMALL).fit(X, (table.wear > 0.5).rename("worn")),
        "many-classes": hn.Classifier(**SMALL).fit(X, grade),
        "low-rank": with_covariance("rows", numbers, table.wear),
        "kronecker": with_covariance("kronecker", numbers, table.wear),
        "pruned": hn.Regressor(**SMALL).fit(X, table.wear).prune(X, table.wear, keep=6),
        **shaped(X, table),
    }


if __name__ == "__main__":
    folder = KEPT / f"version-{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    rows = made_up(6, 1).drop(columns=["wear", "noise"])
    rows.loc[5, "alloy"] = "tin"
    rows.to_csv(folder / "rows.csv", index=False)
    for name, model in models().items():
        model.save(path := folder / f"{name}.hessnet")
        out = path.with_suffix(".csv")
        assert run(["predict", str(path), str(folder / "rows.csv"), "--out", str(out)]) == 0
