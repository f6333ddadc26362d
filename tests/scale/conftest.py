import pytest

from hessnet.estimators import growth, sampling
from hessnet.formats.tables import binary, delimited, table


@pytest.fixture
def small_limits(monkeypatch):
    """A table of a few thousand rows then goes the way of one with millions."""
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", (500, 500))
    monkeypatch.setattr(growth, "_LEAST_STAGE", 1000)
    monkeypatch.setattr(growth, "_MOST_STEPS", 8)
    monkeypatch.setattr("hessnet.arrays.parts.PART_BYTES", 40_000)
    for module in (binary, delimited, table):
        monkeypatch.setattr(module, "BLOCK_CELLS", 2000)
