import pytest
from browsing import running_explorer

from hessnet.explorer import training


@pytest.fixture(scope="session")
def url():
    with running_explorer() as address:
        yield address


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    """What a run reaches must not depend on how busy the machine is."""
    monkeypatch.setattr(training, "MOST_SECONDS", 60)
