"""An explorer of the tests' own on a free port, and headless browsers to open it."""

import os
import shutil
from contextlib import contextmanager
from threading import Thread

from hessnet.explorer.pages import Pages
from hessnet.explorer.server import listener, server_for
from hessnet.tracing.setups import worked_example

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
GECKODRIVER = shutil.which("geckodriver")
REQUIRED = os.environ.get("HESSNET_REQUIRE_TOOLS") == "1"
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@contextmanager
def running_explorer(first=None, port=0):
    server = server_for(Pages(first or worked_example()))
    with listener(port) as sock:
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


@contextmanager
def firefox():
    """Playwright drives only its own Firefox. Given both paths, Selenium fetches nothing."""
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX
    options.add_argument("--headless")
    service = webdriver.FirefoxService(GECKODRIVER)
    service.send_remote_shutdown_command = lambda: None  # it is refused, and the reply left open
    with webdriver.Firefox(options, service) as driver:
        yield driver


def settle(page):
    page.wait_for_selector("#page[aria-busy=false]", state="attached")


def visit(page, url):
    page.goto("about:blank")
    page.goto(url)
    settle(page)
