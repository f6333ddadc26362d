"""Tables as spreadsheets put them on the clipboard, and the axes that they get."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hessnet.explorer.charts import Axis, Chart
from hessnet.explorer.pasting import PasteError, pasted
from hessnet.explorer.views.fits import fit_chart

DAYS = range(8, 16)


def copied(header, row, end="\r\n", days=DAYS):
    """Excel ends every line with CR LF, and LibreOffice with LF. Both give cells as displayed."""
    return "".join(line + end for line in [header, *(row.format(d=d) for d in days)])


@pytest.mark.parametrize("end", ["\r\n", "\n"], ids=["Excel", "LibreOffice"])
@pytest.mark.parametrize(
    ("header", "row", "first"),
    [
        ("x\ty", "{d}\t{d}.5", (8, 8.5)),
        ("x\ty", "{d}\t{d},5", (8, 8.5)),
        ("x\ty", "{d}\t1,{d:03},000", (8, 1_008_000)),
        ("x\ty", "{d}\t1.{d:03},25 €", (8, 1008.25)),
        ("x\ty", "{d}\t1\u202f{d:03},5", (8, 1008.5)),
        ("x\ty", "{d}%\t $1,{d:03}.00 ", (0.08, 1008)),
        ("x\ty", "{d}\t({d}.50)", (8, -8.5)),
        ("x\ty", "{d}\t{d}.00E+03", (8, 8000)),
        ('"two\nlines"\ty\t', "{d}\t{d}\t", (8, 8)),
        ("day\ty", "1/{d}/2024\t{d}", (19730, 8)),
        ("day\ty", "{d:02}.01.24\t{d}", (19730, 8)),
        ("day\ty", "{d}-Jan-24\t{d}", (19730, 8)),
        ("at\ty", "{d}:00:00\t{d}", (1 / 3, 8)),
    ],
)
def test_cells_as_displayed(header, row, first, end):
    data = pasted(copied(header, row, end))
    assert (data.X[0, 0], data.y[0]) == pytest.approx(first) and len(data.y) == len(DAYS)


@pytest.mark.parametrize(
    ("text", "menu", "choice", "first"),
    [
        (copied("x\ty", "{d}\t200,{d:03}"), "Decimal mark", {"decimal": "."}, (8, 200_008)),
        (copied("x\ty", "{d}\t200,{d:03}"), "Decimal mark", {"decimal": ","}, (8, 200.008)),
        (
            copied("x\ty", "1/{d}/2024\t{d}", days=range(2, 9)),
            "Order of dates",
            {"date_order": "mdy"},
            (19724, 2),
        ),
    ],
    ids=["thousands", "decimals", "dates"],
)
def test_a_doubt_names_the_menu_that_settles_it(text, menu, choice, first):
    with pytest.raises(PasteError, match=f"Correct the text, or choose the {menu}.$"):
        pasted(text)
    data = pasted(text, **choice)
    assert (data.X[0, 0], data.y[0]) == pytest.approx(first)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (copied("x\ty", "{d}\t{d}") + "oops\t3\n1\t2", "holds 'oops'"),
        (copied("x,y", "{d},{d}") + "1,2,3\n1,2", "has 3 cells"),
        (copied("a, b;c", "p, q;r"), "choose the Separator"),
        (copied("x\ty", "{d}\t{d}") + "4\t\n1\t2", "line 10 has no value for 'y'"),
        (copied("x\ty", "{d}\t1"), "only one value"),
        (copied("town\ty", "Ely\t{d}"), "'town' holds text"),
        (copied("x\ty", "{d}\t{d}", days=range(600)), "600 rows"),
    ],
    ids=["word", "cells", "separator", "gap", "constant", "text", "long"],
)
def test_no_refusal_names_an_option_of_the_command(text, words):
    with pytest.raises(PasteError, match=words) as refusal:
        pasted(text)
    assert "--" not in str(refusal.value)


@pytest.mark.parametrize(
    ("row", "label"),
    [("2024-01-{d:02}", "2024-01-"), ("19{d:02}-03-01", "1910"), ("{d}:30", "12:00")],
)
def test_dates_and_times_are_labelled_as_such(row, label):
    across, _ = fit_chart(pasted(copied("when\ty", row + "\t{d}")), None).ticks()
    assert len(across) > 1 and any(tick.text.startswith(label) for tick in across)


@given(st.floats(-1e9, 1e9), st.integers(-3, 12))
def test_a_ticks_label_is_its_place(centre, power):
    axis = Axis.around("x", [centre, centre + 10.0**power])
    across, up = Chart("", axis, axis).ticks()
    assert len(up) > 1
    for tick in across + up:
        np.testing.assert_allclose(
            axis.fraction(float(tick.text.replace("−", "-"))), tick.fraction, atol=0.01
        )


@given(st.floats(-25_000, 40_000), st.floats(-4, 4.5))
@example(0.0, 0.25)
def test_dates_of_any_span_have_different_labels(start, power):
    ticks = Axis.around("x", [start, start + 10**power], kind="date").ticks(6)
    assert 1 < len(ticks) <= 6 and all(-1e-6 <= tick.fraction <= 1 + 1e-6 for tick in ticks)
    assert len({tick.text for tick in ticks[1:]}) == len(ticks) - 1
