"""An explorer of the tests' own on a free port, and headless Chromium to open it."""

import os
import shutil
from contextlib import contextmanager
from threading import Thread

from hessnet.explorer.pages import Pages
from hessnet.explorer.server import listener, server_for
from hessnet.tracing.setups import worked_example

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
REQUIRED = os.environ.get("HESSNET_REQUIRE_TOOLS") == "1"
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@contextmanager
def running_explorer():
    server = server_for(Pages(worked_example()))
    with listener(0) as sock:
        url = "http://{}:{}/".format(*sock.getsockname())
        thread = Thread(target=server.run, args=[[sock]])
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)


def settle(page):
    page.wait_for_selector("#page[aria-busy=false]", state="attached")


def visit(page, url):
    page.goto("about:blank")
    page.goto(url)
    settle(page)
