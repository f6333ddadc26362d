"""With awkward names, all text is large enough, whole and apart: on any screen, and in print."""

import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from tools import require_tool

import hessnet as hn

pytestmark = pytest.mark.slow

FAULTS = Path(__file__).with_name("legibility.js").read_text("utf-8")
# A width, and the least size of text, in pixels. A4's width within its margins is 718; 9.3 is 7 pt.
VIEWS = {
    "phone": ("screen", 390, 11),
    "tablet": ("screen", 660, 11),
    "desktop": ("screen", 1200, 11),
    "print": ("print", 718, 9.3),
}


@pytest.fixture(scope="module")
def fits():
    rng, rows = np.random.default_rng(0), 400
    supplier, (heat, flow, level) = rng.integers(0, 20, rows), rng.random((3, rows))
    when = pd.Timestamp("2020-01-01") + pd.to_timedelta((700 * level).round(), "D")
    X = pd.DataFrame(
        {
            "Supplier of the raw material": [
                f"原材料を納入した会社の名前{n}" if n % 2 else f"WHOLESALE SUPPLIER {n} OF MINERALS"
                for n in supplier
            ],
            "Температура охлаждающей жидкости на входе в реактор, К": 1013 + heat / 100,
            "反応器の入口における冷却水の温度と圧力の測定値 (kPa)": np.where(
                flow < 0.1, np.nan, flow
            ),
            "when": when,
        }
    )
    X.iloc[5, 1] = 10_130
    first, second = supplier % 5 + 4 * heat, 1e5 * (flow + level + 8 * (flow - 0.5) * (heat - 0.5))
    name = "Compressive strength of the specimen after {} days of curing (MPa)"
    y = pd.DataFrame({name.format(7): first, name.format(28): second})
    y += rng.normal(size=y.shape) * [0.1, 1e4]
    grade = pd.qcut(first + second / 5e4 + rng.normal(0, 0.3, rows), 15, labels=False)
    grades = [
        f"とても長い等級の名前その{n}" if n % 2 else f"A rather long grade, no. {n}" for n in grade
    ]
    each = {"numbers": y, "classes": grades, "two": np.where(grade > 7, grades[0] * 2, "A" * 30)}
    kinds = {"numbers": hn.Regressor, "classes": hn.Classifier, "two": hn.Classifier}
    with warnings.catch_warnings(action="ignore", category=hn.OutlierWarning):
        return {
            kind: (kinds[kind](hidden=(3,), committee=1, n_jobs=1).fit(X, y), X, y)
            for kind, y in each.items()
        }


@pytest.fixture(scope="module")
def page():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium-browser") or shutil.which(require_tool("chromium"))
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet).new_page()


@pytest.mark.parametrize("kind", ["numbers", "classes", "two"])
def test_a_report_is_legible(page, fits, report, kind):
    page.set_content(report(*fits[kind]).html)
    faults = {}
    for view, (media, width, least) in VIEWS.items():
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        faults[view] = page.evaluate(FAULTS, least)
    assert faults == {view: [] for view in VIEWS}
    assert page.locator("svg text").count() > 30
    assert kind != "numbers" or page.get_by_text("The strongest interaction").count() == 1


def test_the_check_sees_each_kind_of_fault(page):
    page.set_content(
        '<p style="font-size: 4px">tiny</p><p style="width: 2em; overflow-wrap: anywhere">strength'
        '</p><details><summary>open</summary><p>shut</p></details><svg width="50" height="50">'
        '<text y="20">one</text><text y="20">a long label</text></svg>'
    )
    kinds = {fault.split(":")[0] for fault in page.evaluate(FAULTS, 11)}
    assert kinds == {"small", "broken", "hidden", "clipped", "overprinted"}


@pytest.mark.filterwarnings("ignore:Glyph .* missing from")
@pytest.mark.parametrize("size", [(4, 3.5), (6.4, 4.8)])
def test_names_stay_inside_a_users_figure(fits, size):
    (numbers, X, _), classes, plots = fits["numbers"], fits["classes"][0], hn.plots
    for plot, *arguments in (
        (plots.predictions, numbers),
        (plots.relevance, numbers),
        (plots.confusion, classes),
        (plots.reliability, fits["two"][0]),
        *((plots.response, model, X, d) for model in (numbers, classes) for d in (0, 2)),
    ):
        figure = Figure(size, layout="constrained")
        ax = plot(*arguments, ax=figure.add_subplot())
        figure.draw_without_rendering()
        titles = [title for title in (ax.xaxis.label, ax.yaxis.label) if title.get_text()]
        for each in filter(None, [ax, *titles, ax.get_legend()]):
            corners, frame = each.get_tightbbox().corners(), figure.bbox.padded(1)
            assert all(frame.contains(*corner) for corner in corners), (plot, each)
