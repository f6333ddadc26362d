import pytest
from browsing import running_explorer


@pytest.fixture(scope="session")
def url():
    with running_explorer() as address:
        yield address
