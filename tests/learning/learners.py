"""Someone at the explorer with a mouse and a keyboard, in either browser."""

from browsing import settle, visit

_SETTLED = """const done = arguments[0], page = document.querySelector("#page");
const look = () => (page.ariaBusy === "false" ? done() : setTimeout(look, 5));
look();"""


class Learner:
    """Keys go to whatever has the focus. An action waits for the server, unless that is held."""

    held = False

    def ask(self, selector, attribute):
        return self.js(f"document.querySelector({selector!r})?.{attribute}")

    def text(self, selector):
        return self.ask(selector, "innerText")

    def value(self, selector):
        return self.ask(selector, "value")

    def focus(self):
        return self.js("document.activeElement.name || document.activeElement.id")

    def enter(self, selector, text):
        self.click(selector)
        self.replace(text)
        self.press("Enter")

    def hold_replies(self):
        self.held = True
        self.js("""void (window.gate = new Promise((open) => (window.release = open)),
            window.fetch = ((f) => (...a) => window.gate.then(() => f(...a)))(window.fetch))""")

    def release_replies(self):
        self.held = False
        assert self.ask("#page", "ariaBusy") == "true"
        self.js("window.release()")
        self.wait()

    def travel(self, steps):
        self.js(f"""new Promise((done) => {{
            addEventListener("popstate", () => done(), {{ once: true }});
            history.go({steps});
        }})""")
        self.wait()

    def wait(self):
        if not self.held:
            self.settle()


class InChromium(Learner):
    def __init__(self, page):
        self.page, self.js = page, page.evaluate

    def settle(self):
        settle(self.page)

    def open(self, url):
        visit(self.page, url)

    def click(self, selector):
        self.page.locator(selector).first.click()
        self.wait()

    def replace(self, text):
        self.page.keyboard.press("Control+a")
        self.type(text)

    def type(self, text):
        self.page.keyboard.type(text)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.wait()


class InFirefox(Learner):
    def __init__(self, driver):
        from selenium.webdriver import ActionChains, Keys

        self.driver, self.keys, self.actions = driver, Keys, lambda: ActionChains(driver, 0)

    def js(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def settle(self):
        self.driver.execute_async_script(_SETTLED)

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)
        self.settle()

    def click(self, selector):
        self.driver.find_element("css selector", selector).click()
        self.wait()

    def replace(self, text):
        self.actions().key_down(self.keys.CONTROL).send_keys("a").key_up(
            self.keys.CONTROL
        ).perform()
        self.type(text)

    def type(self, text):
        self.actions().send_keys(text).perform()

    def press(self, *keys):
        names = [key.upper().replace("ARROW", "ARROW_") for key in keys]
        self.type(
            "".join(getattr(self.keys, name, key) for name, key in zip(names, keys, strict=True))
        )
        self.wait()
