import pytest
from browsing import CHROMIUM, REQUIRED, chromium, running_explorer

from hessnet.explorer import training


@pytest.fixture(scope="session")
def url():
    with running_explorer() as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        (pytest.fail if REQUIRED else pytest.skip)("chromium is not on the PATH")
    with chromium() as opened:
        yield opened


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    """What a run reaches must not depend on how busy the machine is."""
    monkeypatch.setattr(training, "MOST_SECONDS", 60)
