import pytest
from matplotlib.figure import Figure
from reading import Page

import hessnet as hn


@pytest.fixture
def report(tmp_path):
    def written(model, X, y, **options):
        hn.write_report(model, X, y, tmp_path / "report.html", **options)
        return Page((tmp_path / "report.html").read_text("utf-8"))

    return written


@pytest.fixture
def ax():
    return Figure().add_subplot()
