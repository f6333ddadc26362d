"""A plot hides nothing that matters, however many classes, categories and targets there are."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import hessnet as hn
from hessnet.report import drawing, labels
from hessnet.report.class_plots import Confusion
from hessnet.targets.classes import MOST_CLASSES


@pytest.fixture(scope="module")
def many_classes():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(0, 4, (300, 2)), columns=["a", "b"])
    y = (X + rng.normal(0, 0.3, X.shape)).clip(0, 3.9).astype(int) @ [4, 1]
    return hn.Classifier(hidden=(), n_jobs=1).fit(X, y), X


def test_only_right_rows_lie_on_the_diagonal(many_classes):
    model = many_classes[0]
    table = Confusion.of(model.held_out_)
    assert table.counts.shape == (12, 13) and table.counts.sum() == 300
    assert table.counts[-1, -1] > 0  # mistakes among the merged classes
    assert np.trace(table.counts) / 300 == pytest.approx(1 - model.validation_["error_rate"])


def test_a_class_keeps_a_look_of_its_own(many_classes):
    looks = set()
    for column in "ab":
        legend = hn.plots.response(*many_classes, column, ax=Figure().add_subplot()).get_legend()
        for text, line in zip(legend.get_texts(), legend.get_lines(), strict=True):
            assert line.get_color() == drawing.look_of(int(text.get_text()))["color"]
            looks.add(text.get_text())
    assert len(looks) > 4  # the two plots chose different classes
    assert len({str(drawing.look_of(c)) for c in range(MOST_CLASSES)}) == MOST_CLASSES


def test_each_target_gets_its_inputs_and_rare_categories_that_matter(report, ax):
    rng = np.random.default_rng(0)
    kind = np.r_[np.arange(240) % 16, 16 + np.arange(12) % 3]
    X = pd.DataFrame({"kind": [f"k{k:02}" for k in kind], "heat": rng.random(len(kind))})
    y = pd.DataFrame({"cost": 5.0 * (kind >= 16), "gain": X.heat}) + rng.normal(0, 0.02, X.shape)
    model = hn.Regressor(hidden=(), outliers="keep").fit(X, y)
    hn.plots.response(model, X, target="cost", ax=ax)
    assert {"k16", "k17", "k18"} <= {text.get_text() for text in ax.get_yticklabels()}
    assert ax.get_ylabel() == "12 of 19 categories of kind"
    words = report(model, X, y).words
    assert "cost, against each input kind" in words and "gain, against each input heat" in words
    assert "12 of 19 categories" in words


def test_the_scale_holds_the_rows_of_a_model_that_learnt_nothing(ax):
    rng = np.random.default_rng(0)
    X, y = rng.random((300, 1)), rng.normal(size=300)
    model = hn.Regressor(hidden=()).fit(X, y)
    y[0] = 1000
    low, high = hn.plots.predictions(model, X, y, ax=ax).get_ylim()
    assert np.flatnonzero((y < low) | (y > high)).tolist() == [0]


@pytest.mark.parametrize(
    "form",
    [
        "Strength of the specimen after {} days in the curing chamber (MPa)",
        "反応器の入口における{}日後の冷却水の温度と圧力の測定値 (MPa)",
        "ПРОЧНОСТЬ ОБРАЗЦА ЧЕРЕЗ {} СУТОК ВЫДЕРЖКИ В КАМЕРЕ (MPa)",
    ],
)
def test_short_names_fit_differ_and_keep_their_unit(form):
    names = labels.apart([form.format(days) for days in (7, 28, 280)], 18)
    assert len(set(names)) == 3 and "7" in names[0] and "280" in names[2]
    assert all(labels.width(name) <= 18 and name.endswith("(MPa)") for name in names)
    lines = labels.wrapped(form * 3, 20).splitlines()
    assert len(lines) == 3 and max(map(labels.width, lines)) <= 20 and lines[2].endswith("(MPa)")
