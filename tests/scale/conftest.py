import pytest

from hessnet import tuning
from hessnet.formats.tables import binary, delimited, table


@pytest.fixture
def small_limits(monkeypatch):
    """A table of a few thousand rows then goes the way of one with millions."""
    monkeypatch.setattr(tuning, "SAMPLE_ROWS", (500, 500))
    monkeypatch.setattr(tuning, "LEAST_STAGE_ROWS", 1000)
    monkeypatch.setattr(tuning, "MOST_STAGE_STEPS", 8)
    monkeypatch.setattr("hessnet.arrays.parts.PART_BYTES", 40_000)
    for module in (binary, delimited, table):
        monkeypatch.setattr(module, "BLOCK_CELLS", 2000)
