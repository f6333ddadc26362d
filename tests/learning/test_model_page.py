"""A model's page says what the model says, in the user's units. No browser is needed."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit

import hessnet as hn
from hessnet.analysis import contributions
from hessnet.cli.members import origin_in
from hessnet.data.schema import Column
from hessnet.explorer.pages import Pages
from hessnet.explorer.profiler.outlook import Outlook
from hessnet.explorer.profiler.subject import Subject
from hessnet.explorer.profiler.writing import Writing
from hessnet.explorer.state import State, can_show
from hessnet.model.committee import Committee
from hessnet.tracing.origin import Origin
from hessnet.tracing.setups import worked_example

FILES = Path(__file__).parents[1] / "files"
SAVED = sorted(FILES.rglob("*.hessnet"))


@pytest.fixture(scope="module")
def pages(workshop):
    return Pages(workshop)


def after(pages, *edits):
    reply = {"state": {}}
    for edit in edits or [()]:
        reply = pages.answer(reply["state"], *edit)
    return reply


def context(pages, reply):
    return pages.model_page.context(State(reply["state"]))


def kept(name):
    return origin_in(FILES / "kept" / "version-2" / f"{name}.hessnet", None, can_show)


def test_each_kind_of_control_sets_what_a_table_would(pages, workshop):
    typed = {0: "151.5", 1: "5", 4: "2023-03-04", 5: "2:30", 6: "", 7: "80"}
    edits = [(f"input:{d}", text) for d, text in typed.items()]
    salt = workshop.model.schema.categories[2].index("K")
    reply = after(pages, *edits, ("pick:2", str(salt)), ("pick:3", "1"))
    cells = [151.5, 5, "K", True, pd.Timestamp("2023-03-04"), pd.Timedelta("150min"), np.nan]
    row = workshop.model.coded(
        pd.DataFrame([[*cells, "80%", 1]], columns=workshop.model.schema.names)
    )
    found, shown = workshop.model.distribution(row), context(pages, reply)
    assert_allclose(shown["choices"].row, row[0])
    assert_allclose(shown["here"][:3], [found.expected, *found.interval(0.95)])
    for d, text in typed.items():
        assert f'name="input:{d}" value="{text}"' in reply["html"]
    assert "input:8" not in reply["html"] and "constant there" in reply["html"]


def test_a_curve_passes_through_the_settings_and_follows_another_input(pages):
    def height(reply):
        shown = context(pages, reply)
        card = next(card for card in shown["cards"] if card.control.name == "heat")
        at = card.chart.y.low + card.point[1] * (card.chart.y.high - card.chart.y.low)
        assert at == pytest.approx(shown["here"].expected[0, 0])
        return at

    few, many = (height(after(pages, ("slide:1", passes))) for passes in "15")
    assert many - few == pytest.approx(1, abs=0.1)


def test_every_position_of_a_slider_gives_a_new_value_within_the_data(pages):
    subject = pages.model_page.subject
    for control in (each for each in map(subject.control, subject.ranked) if not each.labels):
        low, high, step = control.slider
        values = [control.slid(str(at)) for at in np.arange(low, high + step / 2, step)]
        assert values == sorted(values) and len(set(values)) >= len(values) - 1
        assert_allclose([values[0], values[-1]], [control.low, control.high], rtol=0.005)
        assert control.log == (control.name == "dose")


def test_settings_outside_the_data_are_marked(pages):
    assert "Within the data" in after(pages)["html"]
    html = after(pages, ("input:0", "300"))["html"]
    assert "Outside the data:</b> out of range" in html and "The data run from 100." in html


def test_the_typical_row_avoids_medians_that_lie_in_a_hole():
    turn = np.linspace(0, 2 * np.pi, 200)
    X = np.c_[np.cos(turn), np.sin(turn)]
    model = hn.Regressor(hidden=(), family="real", n_jobs=1).fit(X, X.sum(1)).model_
    medians = np.median(model.background.rows, axis=0)
    assert model.outside(np.array([medians, Subject(model).typical])).tolist() == [True, False]


def test_the_contributions_add_up_to_the_plotted_target(pages):
    state = State(after(pages, ("input:0", "175"), ("plot", "1"))["state"])
    split = pages.model_page.split(state)
    total = sum(float(part.text.replace("−", "-")) for part in split["parts"])
    expected = pages.model_page.context(state)["here"].expected[0, 1]
    assert split["average"] + total == pytest.approx(expected, abs=0.03)
    assert split["parts"][0][:2] == ("heat", "175")


def test_the_search_keeps_limits_and_held_inputs(pages):
    held = [(f"hold:{d}", "") for d in (1, 3, 4, 5, 7)]
    reply = after(pages, *held, ("aim:1", "most"), ("aim_value:1", "15"), ("find", ""))
    shown, best = context(pages, reply), json.loads(reply["state"]["inputs"])
    assert best.keys() == {"heat", "<i>salt</i>", "dose"} and best["<i>salt</i>"] == "K"
    assert shown["here"].expected[0, 1] == pytest.approx(15, abs=0.01)
    assert "keeps the limits with a chance of" in reply["html"] and reply["undo"] == {"inputs": ""}


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        ([("input:0", "hot")], "not a number"),
        ([("input:0", "")], "never missing"),
        ([("input:0", "1e300")], "too far from the data"),
        ([("input:1", "2.5")], "whole numbers"),
        ([("input:4", "01/02/2023")], "not a date"),
        ([("input:5", "soon")], "not a time"),
        ([("pick:2", "3")], "no such category"),
        ([("slide:99", "1")], "no control"),
        ([("another", "colour")], "the inputs are 'heat'"),
        ([("aim:0", "hope")], "a goal is one of"),
        ([("aim:0", ""), ("find", "")], "choose something"),
        ([("input:6", ""), ("hold:6", ""), ("find", "")], "dose is missing"),
        ([("inputs", '{"colour":1}')], "no input 'colour'"),
        ([("inputs", '{"heat":1')], "cut short"),
        pytest.param(
            [("aim:0", "reach"), ("aim_value:0", "99"), ("find", "")],
            "The nearest has gain",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_what_cannot_be_done_is_refused_in_words(pages, edits, words):
    with pytest.raises(ValueError, match=words):
        after(pages, *edits)


def test_names_and_categories_stay_text(pages):
    reply = after(pages, ("pick:2", "0"))
    for html in (reply["html"], pages.answer(reply["state"], "later")["html"]):
        assert "&lt;i&gt;salt" in html and "&lt;b&gt;Li" in html
        assert "<i>" not in html and "<b>Li" not in html


def test_the_address_is_short_and_each_reset_keeps_the_other_views_numbers(pages):
    assert after(pages, ("input:0", "150"))["state"] == {
        "view": "model",
        "inputs": '{"heat":150.0}',
    }
    both = ("input:0", "150"), ("view", "calculate"), ("preset", "worked")
    assert "inputs" in after(pages, *both, ("reset", ""))["state"]
    back = after(pages, *both, ("view", "model"), ("reset", ""), ("view", "calculate"))
    assert "inputs" not in back["state"] and 'value="worked" selected' in back["html"]


@pytest.mark.parametrize(
    ("column", "span", "value", "exact", "rough"),
    [
        (Column("number"), 0.02, 1013.25125, "1013.25125", "1,013.2513"),
        (Column("number"), 1e7, 12345678, "12345678", "12,345,678"),
        (Column("number"), 80, -0.0312, "−0.0312", "−0.031"),
        (Column("number", percent=True), 0.5, 0.51, "51", "51.0"),
        (Column("date"), 9, 0.5, "1970-01-01 12:00", "1970-01-01 12:00"),
        (Column("time"), 2, -1.5, "-36:00", "-36:00"),
    ],
)
def test_a_value_reads_back_as_it_is_written(column, span, value, exact, rough):
    writing = Writing(column, span)
    assert (writing.exact(value), writing.rough(value + 1e-9)) == (exact, rough)
    assert writing.read(exact) == pytest.approx(value, rel=1e-12)


def test_a_probabilitys_range_scales_with_its_log_odds():
    """The members' shares set a classifier's confidence, and are no disagreement."""
    model = kept("two-classes").model
    softer = replace(model, members=Committee(replace(m, share=m.share / 2) for m in model.members))
    whole, half = (logit(Outlook.of(m, model.background.rows)[:3]) for m in (model, softer))
    assert_allclose(2 * half, whole, atol=1e-4)
    assert (whole[1] < whole[0]).all() and (whole[0] < whole[2]).all()


def test_without_a_model_there_is_no_such_page():
    plain = Pages(worked_example())
    assert 'value="model"' not in plain.answer({})["html"]
    with pytest.raises(ValueError, match="needs `hessnet explore MODEL`"):
        plain.answer({"view": "model"})


@pytest.mark.slow
@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_saved_model_opens_within_its_data_and_is_searched(path):
    pages = Pages(first := origin_in(path, None, can_show))
    start, best = after(pages), after(pages, ("find", ""))
    before, now = (context(pages, reply) for reply in (start, best))
    k = now["plotted"].k
    gained = now["here"].expected[0, k] >= before["here"].expected[0, k]
    assert best["undo"] and gained != ("Your settings promised more" in best["html"])
    assert "Within the data" in start["html"] and "Within the data" in best["html"]
    parts = pages.answer(best["state"], "later")["html"]
    assert "Average" in parts and not re.search(r"\b(nan|inf)\b", start["html"] + parts)
    untraced = 'id="untraced"' in after(pages, ("view", "calculate"))["html"]
    assert untraced != can_show(first.member.network)


@pytest.mark.slow
def test_of_many_inputs_the_most_relevant_are_shown_and_others_can_be_added(monkeypatch):
    X = np.random.default_rng(0).normal(size=(150, 70))
    fitted = hn.Regressor(hidden=(), n_jobs=1).fit(X, X[:, 65] + X[:, 3] / 2)
    pages = Pages(Origin(fitted.model_, 1, "many.hessnet"))
    shown = context(pages, start := after(pages))
    assert [card.control.name for card in shown["cards"][:2]] == ["x66", "x4"]
    assert "Of 70 inputs, 20 are shown" in start["html"]
    best = after(pages, ("another", name := shown["unshown"][-1]), ("find", ""))
    moved = json.loads(best["state"]["inputs"])
    assert len(moved) == 21 and name in moved and moved["x66"] > 1
    assert "the other 59 inputs" in pages.answer(best["state"], "later")["html"]
    monkeypatch.setattr(contributions, "MOST_INPUTS", 50)
    assert "up to 50 inputs" in pages.answer(best["state"], "later")["html"]
