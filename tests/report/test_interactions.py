"""The report names the strongest pair of inputs, and only where they really interact."""

import numpy as np
import pandas as pd
import pytest

import hessnet as hn
from hessnet.analysis.sensitivity import strongest_pair
from hessnet.fit.table import coded_rows
from hessnet.report.findings import Findings
from hessnet.report.interactions import PairPlot

SMALL = {"hidden": (5,), "committee": 1, "n_jobs": 1}


def table(rows):
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.uniform(-1, 1, (rows, 3)), columns=["heat", "flow", "<i>time"]), rng


def test_a_product_is_named_and_drawn_with_the_models_slopes(report, ax):
    X, rng = table(100)
    y = X.heat + X.flow + 3 * X.heat * X["<i>time"] + rng.normal(0, 0.1, 100)
    model = (fitted := hn.Regressor(**SMALL).fit(X, y)).model_
    page = report(fitted, X, y)
    assert page.opening[1].endswith("The effect of “heat” depends on “<i>time”.")
    assert "The strongest interaction" in page.inside("h2") and "i" not in page.tags
    pair = PairPlot.of(Findings(model, coded_rows(model.schema, model.target, X, y, None)))
    assert pair.share == pytest.approx(0.6, abs=0.15)
    legend = pair.draw(ax).get_legend()
    levels = np.array([float(text.get_text().replace("−", "-")) for text in legend.get_texts()])
    lines = [line.get_xydata() for line in ax.lines if line.get_linestyle() == "-"]
    slopes = [np.polyfit(*xy[np.isfinite(xy[:, 1])].T, 1)[0] for xy in lines]
    assert slopes == pytest.approx(1 + 3 * levels, abs=0.3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "noise", "related", "product"),
    [(40, 0.5, 0, 0), (150, 1, 0, 0), (150, 0.2, 1, 0), (300, 0.01, 0, 0.2)],
    ids=["few rows", "much noise", "related inputs", "real but slight"],
)
def test_nothing_is_said_of_chance_or_of_a_slight_interaction(rows, noise, related, product):
    X, rng = table(rows)
    X["flow"] = X.heat + X.flow / 4 if related else X.flow
    y = np.sin(3 * X.heat) + 2 * X.flow**2 + X["<i>time"] + product * X.heat * X.flow
    y += rng.normal(0, noise, rows)
    model = hn.Regressor(**SMALL).fit(X, y).model_
    assert model.relevance.min() > 0.1 and strongest_pair(model) is None


@pytest.mark.slow
@pytest.mark.parametrize("product", [0, 10])
def test_the_bounds_of_a_probability_are_no_interaction(product):
    X, rng = table(300)
    odds = 4 * X.heat + 4 * X.flow + product * X.heat * X["<i>time"]
    pair = strongest_pair(hn.Classifier(**SMALL).fit(X, odds > rng.logistic(size=300)).model_)
    assert (pair and pair[:2]) == ((0, 2) if product else None)


@pytest.mark.slow
def test_two_categories_of_a_later_target(report):
    X, rng = table(300)
    X["salt"], X["stirred"] = rng.choice(list("ABCDEF"), 300), X.flow > 0
    y = pd.DataFrame({"cost": X.heat, "gain": 1.0 * ((X.salt == "E") ^ X.stirred)})
    X, y = X[["heat", "salt", "stirred"]], y + rng.normal(0, 0.05, y.shape)
    page = report(hn.Regressor(**SMALL).fit(X, y), X, y)
    assert "gain against salt, by stirred" in page.words and "keep their distances" in page.words
