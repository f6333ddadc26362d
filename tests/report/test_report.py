"""The report says what is true of the model, and the plots show the model's own numbers."""

import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import hessnet as hn
from hessnet.fit import recipes
from hessnet.report import findings, words

SMALL = {"hidden": (3,), "committee": 1, "n_jobs": 1}
ODD = ["<script>alert(1)</script>", "$\\frac{ costs $", "_温度 &amp; {{ 7 * 7 }}"]


def table(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-2, 2, (rows, 3)), columns=["heat", "flow", "idle"])
    y = 2 * np.sin(1.5 * X.heat) + 0.6 * X.flow + 0.2 * rng.normal(size=rows)
    return X, y.rename("gain")


@pytest.fixture(scope="module")
def fitted():
    X, y = table()
    return hn.Regressor(**SMALL).fit(X, y), X, y


@pytest.fixture(scope="module")
def classifier():
    X, y = table()
    labels = pd.cut(y, [-9, -1, 1, 9], labels=ODD).astype(str)
    return hn.Classifier(**SMALL).fit(X, labels), X, labels


def test_an_honest_table(fitted, report):
    page = report(*fitted, source="runs.csv")
    good, matters, look = page.opening
    assert f"{fitted[0].validation_['rmse'][0]:.3g} (RMSE)" in good
    assert "as well" not in good
    assert "most on “heat”, then on “flow”; 1 of the 3 inputs hardly counts" in matters
    assert look.startswith("No row looks suspicious")
    assert page.tags.count("svg") == 6 and "interaction" not in page.words
    assert page.links and all(link.startswith(("#", "data:")) for link in page.links)
    assert "runs.csv" in page.html and len(page.html) < 300_000


def test_the_users_settings_neither_matter_nor_change(fitted, report):
    plain = report(*fitted).html
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        before = matplotlib.rcParams.copy()
        assert report(*fitted).html == plain
        assert matplotlib.rcParams.copy() == before


@pytest.mark.parametrize("quick_work", [0, np.inf], ids=["from the folds", "leave-one-out"])
@pytest.mark.slow
def test_a_typo_is_named_by_its_line(report, monkeypatch, quick_work):
    monkeypatch.setattr(findings, "_QUICK_WORK", quick_work)
    X, y = table()
    y[17] = 5000
    weights = np.r_[0, 0, np.ones(198)]
    with pytest.warns(hn.OutlierWarning):
        model = hn.Regressor(**SMALL).fit(X, y, weights)
    page = report(model, X, y, lines=np.arange(200) + 5, sample_weight=weights)
    good, _, look = page.opening
    assert good.startswith("Apart from 1 wild value") and "linear" not in good
    assert 0.15 < float(re.search(r"error of ([\d.]+)", good)[1]) < 0.35
    assert look.startswith("Check line 22,")
    assert "“wild” value is marked whatever its chance" in page.words
    assert "2 rows without a target or a weight" in page.words


@pytest.mark.parametrize(
    ("target", "good", "matters"),
    [
        (lambda X, noise: X.flow + 0.3 * noise, "would serve as well", "most on “flow”"),
        (lambda X, noise: noise, "no better than its mean", "No input"),
        (lambda X, noise: 0 * noise + 7, "the same in every row", "No input"),
        (lambda X, noise: noise > 0.5, "no better than a guess", "No input"),
        (lambda X, noise: np.c_[X.flow, noise, 0 * noise], "mean for “y2”; there is", "“flow”"),
    ],
)
@pytest.mark.slow
def test_the_opening_admits_a_weak_model(report, target, good, matters):
    X, _ = table()
    y = target(X, np.random.default_rng(1).normal(size=len(X)))
    model = (hn.Classifier if y.dtype == bool else hn.Regressor)(**SMALL).fit(X, y)
    sentences = report(model, X, y).opening
    assert good in sentences[0] and matters in sentences[1]
    assert sentences[2].startswith("No row")


@pytest.mark.parametrize("rows", [2, 5])
@pytest.mark.parametrize("kind", [hn.Regressor, hn.Classifier])
@pytest.mark.slow
def test_a_tiny_table(report, kind, rows):
    X, y = np.arange(rows, dtype=float)[:, None], np.arange(rows) % 2
    page = report(kind(**SMALL).fit(X, y), X, y)
    assert len(page.opening) == 3
    assert not [text for _, text in page.texts if re.search(r"\b(nan|inf)\b", text)]


def test_names_stay_text(report, classifier):
    X, y = table()
    X.columns, y = [*ODD[:2], "long\x00\n" * 400], y.rename(ODD[2])
    page = report(hn.Regressor(**SMALL).fit(X, y), X, y, source=ODD[0])
    assert "script" not in page.tags and "\x00" not in page.html
    assert set(ODD[:2]) <= set(page.inside("figcaption")) and ODD[2] in page.inside("td")
    page = report(*classifier)
    assert "script" not in page.tags
    assert ODD[1] in page.inside("text") and ODD[0] in page.words  # a legend, and the confusion


def test_models_without_a_held_out_record(fitted, report, tmp_path, ax):
    model, X, y = fitted
    model.save(tmp_path / "model")
    for other in hn.load(tmp_path / "model"), model.prune(X, y, keep=10):
        page = report(other, X, y)
        assert "keeps no held-out predictions" in page.html
        assert ("cannot judge them" in page.html) == other.is_pruned
        with pytest.raises(ValueError, match="give test rows"):
            hn.plots.residuals(other, ax=ax)
        assert hn.plots.residuals(other, *table(seed=1), ax=ax) is ax


def test_another_table_is_refused_and_nothing_is_lost(fitted, tmp_path):
    model, X, y = fitted
    (path := tmp_path / "old.html").write_text("old")
    for rows, options in (X.index[:50], {}), (X.index[::-1], {}), (X.index, {"lines": [1]}):
        with pytest.raises(ValueError, match=r"fitted on|lines has shape"):
            hn.write_report(model, X.loc[rows], y[rows], path, **options)
    assert path.read_text() == "old"


def test_calibration_on_test_rows_agrees_with_the_intervals(fitted, ax):
    model, (X, y) = fitted[0], table(seed=1)
    shares = hn.plots.calibration(model, X, y, ax=ax).lines[-1].get_ydata()
    for level in 50, 90:
        low, high = model.predict_interval(X, level / 100)
        assert shares[level] == np.mean((low <= y) & (y <= high))


def test_confusion_has_the_truth_down_the_side(classifier, ax):
    model, X, y = classifier
    y = np.roll(y.to_numpy(), 1)
    counts = pd.crosstab(y, model.predict(X)).to_numpy()
    cells = {
        t.get_position(): int(t.get_text()) for t in hn.plots.confusion(model, X, y, ax=ax).texts
    }
    assert cells == {(column, row): counts[row, column] for row, column in np.argwhere(counts)}


def test_reliability_of_labels_drawn_from_the_model(classifier, ax):
    model, (X, _) = classifier[0], table(5000, seed=2)
    draws = np.random.default_rng(0).random((len(X), 1))
    y = model.classes_[(model.predict_proba(X).cumsum(1) > draws).argmax(1)]
    given, right = hn.plots.reliability(model, X, y, ax=ax).lines[-1].get_data()
    np.testing.assert_allclose(right[-4:], given[-4:], atol=0.07)
    with pytest.raises(TypeError, match="for a Regressor"):
        hn.plots.residuals(model, ax=ax)


def test_responses_to_categories_dates_and_gaps(report):
    rng = np.random.default_rng(0)
    days, level, kind = rng.integers(0, 700, 300), rng.random(300), rng.choice(["a", "b", "c"], 300)
    gap = rng.random(300) < 0.2
    when = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"))
    X = pd.DataFrame(
        {"kind": kind, "when": when.mask(days % 11 == 0), "level": np.where(gap, np.nan, level)}
    )
    y = 2.0 * (kind == "b") + days / 350 + np.where(gap, 3, level) + 0.05 * rng.normal(size=300)
    model = hn.Regressor(hidden=()).fit(X, y)
    axes = [hn.plots.response(model, X, name, ax=Figure().add_subplot()) for name in X]
    heights = axes[0].lines[0].get_xdata()
    np.testing.assert_allclose(heights - heights[0], [0, 2, 0], atol=0.1)
    assert axes[1].lines[-1].get_xdata()[0].astype("datetime64[Y]") == np.datetime64("2020")
    missing, curve = axes[2].lines[0].get_ydata(), axes[2].lines[-1].get_ydata()
    assert missing[0] - curve[0] == pytest.approx(3, abs=0.15)
    assert report(model, X, y).inside("text").count("missing") == 2
    with pytest.raises(ValueError, match="no column 'When'"):
        hn.plots.response(model, X, "When")


def test_numbers_are_not_rounded_into_untruth():
    assert [words.percent(s) for s in (1, 0.9999, 0.5)] == ["100%", "over 99.9%", "50.0%"]
    assert [words.number(v) for v in (999.7, 12345.6, 0.01234)] == ["1,000", "12,346", "0.0123"]


def test_a_value_that_makes_most_of_the_error_is_named_whatever_its_chance(report, monkeypatch):
    monkeypatch.setattr(findings, "FALSE_ALARMS", 0)
    X, y = table()
    y[17] = 60
    page = report(hn.Regressor(hidden=(), outliers="keep").fit(X, y), X, y)
    assert page.opening[2].startswith("Check row 17, where one value makes most of")
    assert re.search(r"makes [89]\d\.\d% of the squared error", page.words)


@pytest.mark.slow
def test_wide_members_are_described_as_they_are(report, monkeypatch, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-2, 2, (400, 2)), columns=["heat", "flow"])
    y = np.floor(2 * X.heat) % 2 + 0.3 * X.flow + rng.normal(0, 0.05, 400)
    automatic = recipes.automatic_recipes
    monkeypatch.setattr(
        recipes,
        "automatic_recipes",
        lambda *a, **k: [r for r in automatic(*a, **k) if r.name in ("stepped", "linear")],
    )
    model = hn.Regressor(n_jobs=1).fit(X, y)
    calls, retrain = [], findings.suspicious_rows
    monkeypatch.setattr(findings, "suspicious_rows", lambda *a: calls.append(a) or retrain(*a))
    page = report(model, X, y)
    assert not calls and "of networks trained without the row" in page.words
    assert {"length of training", "1×", "2×"} <= set(page.inside("text"))
    assert "stricter priors" not in page.words
    model.save(tmp_path / "model")
    assert "together with some others" in report(hn.load(tmp_path / "model"), X, y).words
    assert len(calls) == 1
