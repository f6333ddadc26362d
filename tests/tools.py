import os
import shutil

import pytest


def require_tool(name):
    """A missing program skips the test, or fails it where HESSNET_REQUIRE_TOOLS=1."""
    if not shutil.which(name):
        required = os.environ.get("HESSNET_REQUIRE_TOOLS") == "1"
        (pytest.fail if required else pytest.skip)(f"{name} is not on the PATH")
    return name
