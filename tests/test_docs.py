"""The examples run: those in the docs, in docstrings and in examples/."""

import doctest
import re
import runpy
from pathlib import Path

import pytest

import hessnet as hn

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


@pytest.mark.filterwarnings("ignore::hessnet.OutlierWarning")  # the tutorial plants a typo
@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text("utf-8")], ids=lambda page: page.name
)
@pytest.mark.slow
def test_a_pages_python_runs(page):
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    exec(compile("\n".join(blocks), page.name, "exec"), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    assert [name for name in hn.__all__ if f"`{name}" not in reference] == []


@pytest.mark.parametrize("name", ["Network", "Loss"])
def test_docstrings(name):
    (test,) = [
        t
        for t in doctest.DocTestFinder().find(
            getattr(hn, name), globs={"Network": hn.Network, "Loss": hn.Loss}
        )
        if t.examples
    ]
    assert doctest.DocTestRunner().run(test).failed == 0


@pytest.mark.parametrize("name", ["chained_modules", "early_stopping", "demo"])
@pytest.mark.slow
def test_an_example_runs(name, capfd):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    assert capfd.readouterr().out
