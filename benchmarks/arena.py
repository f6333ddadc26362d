"""The default fit on TabArena's tables, ranked among the published entries.

With --peers, CatBoost and RealMLP are trained with their defaults in the same run.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn import metrics

import hessnet as hn
from benchmarks.timing import geometric_mean, machine

YARDSTICK = "CAT (default)"
PRETRAINED = "TABPFN|TABICL|TABDPT|TABFLEX|TABSTAR|MITRA|LIMIX|ORION|ILTM|SAP-RPT|BETA|extreme"
NAMED = {  # each with its label's offset, in points
    "hessnet": ("hessnet", -14, 10),
    "TA-TABPFN-3 (default)": ("TabPFN-3", 16, 6),
    "REALMLP_GPU (tuned + ensemble)": ("RealMLP, tuned", -18, 8),
    "REALMLP_GPU (default)": ("RealMLP", 34, 2),
    "AutoGluon 1.4 (best, 4h)": ("AutoGluon 1.4", 22, 18),
    "CAT (tuned + ensemble)": ("CatBoost, tuned", 14, -72),
    YARDSTICK: ("CatBoost", -46, -2),
    "GBM (default)": ("LightGBM", -20, 14),
    "RF (default)": ("random forest", 12, -10),
}


def split(folder, name):
    """(X, y, new X, new y) of the first official split."""
    table = pd.read_csv(folder / f"{name}.csv")
    test = table.index.isin(np.array((folder / f"{name}.splits").read_text().split(), int))
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    return X[~test], y[~test], X[test], y[test]


def error(metric, model, X, y):
    if metric == "rmse":
        return metrics.root_mean_squared_error(y, model.predict(X))
    chances = np.asarray(model.predict_proba(X), float)
    if metric == "roc_auc":
        return 1 - metrics.roc_auc_score(y == model.classes_[1], chances[:, 1])
    return metrics.log_loss(y, chances / chances.sum(1, keepdims=True), labels=model.classes_)


def contenders(metric, X, peers):
    """Each as (name, model, what it needs done to a table)."""
    kind = "Regressor" if metric == "rmse" else "Classifier"
    yield "hessnet", getattr(hn, kind)(), lambda rows: rows
    if not peers:
        return
    import catboost
    import pytabkit

    labels = list(X.select_dtypes(exclude="number"))

    def as_text(rows):
        return rows.astype(dict.fromkeys(labels, object)).fillna(dict.fromkeys(labels, ""))

    def filled(rows):
        return as_text(rows).fillna(X.median(numeric_only=True))

    quiet = {"verbose": 0, "allow_writing_files": False}
    yield "CatBoost", getattr(catboost, f"CatBoost{kind}")(cat_features=labels, **quiet), as_text
    yield "RealMLP", getattr(pytabkit, f"RealMLP_TD_{kind}")(device="cpu", random_state=0), filled


def standing(published, ours):
    """For each entry: its error over the yardstick's, its mean rank, and its median time."""
    every = pd.concat([published, ours[ours.method == "hessnet"]])
    errors = every.pivot(index="dataset", columns="method", values="error")
    return pd.DataFrame(
        {
            "error": errors.div(errors[YARDSTICK], axis=0).apply(geometric_mean),
            "rank": errors.rank(axis=1).mean(),
            "seconds": every.groupby("method").seconds.median(),
        }
    ).sort_values("rank")


def draw(table, path):
    figure = Figure(figsize=(7.5, 4.4), layout="constrained")
    axes, others = figure.subplots(), table.drop("hessnet")
    pretrained = others.index.str.contains(PRETRAINED)
    for rows, label, style in (
        (others[~pretrained], "trained from scratch", {"color": "#7a8794"}),
        (others[pretrained], "pretrained, on a GPU", {"color": "#c98a2b", "marker": "^"}),
        (table.loc[["hessnet"]], "hessnet, on two cores", {"color": "#1559c4", "s": 90}),
    ):
        axes.scatter(rows.seconds, rows["rank"], label=label, **{"s": 20} | style)
    line = {"arrowstyle": "-", "color": "#7a8794", "linewidth": 0.6}
    for method, (name, *offset) in NAMED.items():
        style = {"ha": "left" if offset[0] > 0 else "right", "va": "center", "arrowprops": line}
        place = table.loc[method, ["seconds", "rank"]]
        axes.annotate(name, place, offset, textcoords="offset points", **style)
    axes.set(xscale="log", xlabel="median training time, in seconds", ylim=(len(table), 0))
    axes.set(ylabel=f"mean rank among {len(table)} (1 is best)", xmargin=0.12)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds arena/")
    parser.add_argument("--peers", action="store_true", help="needs catboost and pytabkit")
    parser.add_argument("--picture", type=Path, help="of rank against training time")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    published, found = pd.read_csv(options.data / "arena" / "published.csv"), []
    print(f"{machine()}\n| Table | Rows | Model | Error | Of CatBoost's | Seconds |")
    print("|---|---|---|---|---|---|")
    for own in published[published.method == YARDSTICK].itertuples():
        X, y, new_X, new_y = split(options.data / "arena", own.dataset)
        for name, model, prepared in contenders(own.metric, X, options.peers):
            rows, start = prepared(X), time.perf_counter()
            model.fit(rows, y)
            seconds = time.perf_counter() - start
            missed = error(own.metric, model, prepared(new_X), new_y)
            found.append((own.dataset, name, missed, missed / own.error, seconds))
            cells = f"{missed:.4g} | {missed / own.error:.3f} | {seconds:.1f}"
            print(f"| {own.dataset} | {len(X):,} | {name} | {cells} |", flush=True)
    ours = pd.DataFrame(found, columns=["dataset", "method", "error", "share", "seconds"])
    print("\nGeometric means in this run")
    print(ours.groupby("method")[["share", "seconds"]].agg(geometric_mean).round(3).to_string())
    table = standing(published, ours)
    print(f"\n{table.round(3).head(30).to_string()}")
    if options.picture:
        draw(table, options.picture)


if __name__ == "__main__":
    main()
