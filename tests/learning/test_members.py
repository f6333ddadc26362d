"""What `hessnet explore MODEL` says of a member."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hessnet.cli.members import origin_in
from hessnet.cli.process import run
from hessnet.explorer.pages import Pages
from hessnet.explorer.views import curvature

KEPT = Path(__file__).parents[1] / "files" / "kept" / "version-2"
QUICK = "two-classes", "wide"
OTHERS = "effects", "families", "kronecker", "many-classes", "pruned", "regression", "tail", "units"


def origin(name):
    return origin_in(KEPT / f"{name}.hessnet", None)


@pytest.mark.parametrize(
    "name", [*QUICK, *(pytest.param(n, marks=pytest.mark.slow) for n in OTHERS)]
)
def test_it_opens_on_a_row_with_something_to_see_and_a_rate_that_works(name):
    pages = Pages(first := origin(name))
    start = pages.start
    assert start.trace.w.tolist() == first.member.w.tolist() and pages.origin.model is first.model
    assert start.trace.updated(start["rate"]).values["L"] < start.trace.values["L"]
    assert np.count_nonzero(curvature.context(start)["maps"][0].matrix.diagonal()) > 3
    assert not first.model.outside(first._row()[None])[0]
    html = pages.answer({}, "view", "calculate")["html"]
    assert "The target is made up" in html and first.model.target.names[0] in html


def test_the_names_are_those_of_the_columns_and_classes():
    first = origin("two-classes")
    trace, row, _ = first.made_up()
    assert first.meanings["ŷ"] == "P(worn is True)" and "alloy = zinc" in row
    alloys = {first.meanings[f"x{n}"]: trace.values[f"x{n}"] > 0 for n in "₄₅₆"}
    assert alloys == {"alloy is brass": False, "alloy is steel": False, "alloy is zinc": True}


def test_the_units_of_fixed_layers_are_not_called_columns():
    wide = origin("wide")
    assert list(wide.meanings) == ["ŷ"] and "Only its last layer" in wide.about


def test_the_banner_says_only_what_is_still_true():
    pages = Pages(origin("regression"), on_member=True)
    start = pages.answer({})["state"]

    def claims(*edit):
        html = pages.answer(start, *edit)["html"]
        return [each in html for each in ("counts for 50%", "load = ", "alloy is zinc")]

    assert claims("view", "curvature") == [True, True, True]
    assert claims("value:x₁", "2") == [True, False, True]
    assert claims("update", "") == claims("activation:0", "relu") == [False, True, True]
    assert claims("preset", "worked") == claims("layers", "7,3,2") == [False] * 3
    assert "alloy" not in Pages(origin("two-classes")).answer(start)["html"]


def test_a_columns_name_stays_text():
    first = origin("regression")
    schema = replace(first.model.schema, names=["<i>a\x1b", "b", "c", "d"])
    pages = Pages(replace(first, model=replace(first.model, schema=schema)), on_member=True)
    html = pages.answer({})["html"]
    assert "&lt;i&gt;a?" in html and "<i>" not in html


def test_a_member_that_is_too_large_is_refused_with_advice_that_works(capsys):
    assert run(["explore", str(KEPT / "process.hessnet"), "--member", "1", "--no-browser"]) == 2
    assert capsys.readouterr().err.strip().endswith("use `hessnet explain`, or leave out --member")
