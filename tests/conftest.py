import os
import shutil

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def require_tool(name):
    """A missing program skips the test, or fails it where HESSNET_REQUIRE_TOOLS=1."""
    if not shutil.which(name):
        required = os.environ.get("HESSNET_REQUIRE_TOOLS") == "1"
        (pytest.fail if required else pytest.skip)(f"{name} is not on the PATH")
    return name
