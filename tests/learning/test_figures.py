"""The examples show what the book's figures show."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from problems import compiling


@pytest.fixture
def example(monkeypatch):
    folder = Path(__file__).parents[2] / "examples"
    monkeypatch.syspath_prepend(folder)
    with compiling(False):
        yield lambda number: runpy.run_path(str(folder / f"figure_{number}.py"))


@pytest.mark.slow
def test_more_units_fit_the_points_more_closely(example):
    script = example("5_9")
    errors = [script["fit"](hidden)[1].value for hidden in (1, 3, 10)]
    assert errors[0] > errors[1] > errors[2]


def test_one_unit_is_too_few_and_starts_differ(example):
    script = example("5_10")
    one, five = (script["errors_of"](hidden, starts=4) for hidden in (1, 5))
    assert min(five) < 0.7 * min(one) and np.ptp(five) > 1e-3


def test_the_prior_sets_height_and_sharpness(example):
    script = example("5_11")
    plain, tall, sharp, _ = map(script["draws"], script["DEVIATIONS"])
    np.testing.assert_allclose(np.diff(tall), 10 * np.diff(plain), atol=1e-9)
    assert np.abs(np.diff(sharp)).max() > 20 * np.abs(np.diff(plain)).max()
    assert len(script["figure"]().axes) == 4
