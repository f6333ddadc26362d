"""A model's page end to end: by mouse, by keyboard, on a phone and on paper."""

from dataclasses import replace
from pathlib import Path

import pytest
from browsing import running_explorer, settle, visit
from learners import InChromium

pytestmark = pytest.mark.slow

FAULTS = Path(__file__).with_name("layout_faults.js").read_text("utf-8")
HEAT, SLIDER = '[name="input:0"]', '[name="slide:0"]'


@pytest.fixture(scope="module")
def url(workshop):
    names = list(workshop.model.schema.names)
    names[4] = "The_day_on_which_the_sample_was_taken_at_the_north_site 反応器の入口"
    model = replace(workshop.model, schema=replace(workshop.model.schema, names=names))
    with running_explorer(replace(workshop, model=model)) as address:
        yield address


@pytest.fixture(scope="module")
def phone(browser):
    with browser.new_context(viewport={"width": 390, "height": 800}) as context:
        yield context


@pytest.fixture
def user(phone, url):
    faults = []
    with phone.new_page() as page:
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line))
        visit(page, url)
        yield InChromium(page)
    assert not faults


def contributions(user):
    user.page.wait_for_selector("#later[aria-busy=false]")
    return user.text("#contributions")


def test_a_drag_moves_everything_and_is_undone_at_once(user):
    def seen():
        curve = user.ask("#input-1 .line.s0", "getAttribute('d')")
        return user.value(HEAT), user.text("#expected"), curve, contributions(user)

    start, mouse = seen(), user.page.mouse
    user.page.locator(SLIDER).scroll_into_view_if_needed()
    box = user.page.locator(SLIDER).bounding_box()
    mouse.move(box["x"] + box["width"] / 2, y := box["y"] + box["height"] / 2)
    mouse.down()
    for part in (0.6, 0.7, 0.8):
        mouse.move(box["x"] + part * box["width"], y)
        user.wait()
    mouse.up()
    moved = seen()
    assert all(a != b for a, b in zip(start, moved, strict=True)) and float(moved[0]) > 160
    assert moved[3].endswith(moved[1]) and user.page.locator(SLIDER).bounding_box() == box
    user.page.wait_for_url("**inputs=*")
    link = user.page.url
    user.click("[name=undo]")
    assert seen() == start
    user.open(link)
    assert seen() == moved


def test_the_keyboard_alone(user):
    def tab_to(name):
        for _ in range(60):
            user.press("Tab")
            if user.focus() == name:
                return
        pytest.fail(f"Tab does not reach {name}")

    tab_to("input:0")
    user.replace("120")
    user.press("Enter")
    user.press("Tab", "Space", "Tab", "ArrowRight", "ArrowRight")
    assert user.value(HEAT) == "121" and user.focus() == "slide:0"
    tab_to("aim:0")
    user.press("ArrowDown", "Tab", "Tab", "Enter")
    assert user.value('[name="aim:0"]') == "min" and "best settings" in user.text("#found")
    assert user.value(HEAT) == "121" and user.value('[name="input:1"]') == "1"
    user.press("z")
    assert user.value('[name="input:1"]') != "1"
    user.press("2")
    assert "Member 1 of" in user.text("#origin")
    user.travel(-1)
    assert user.value(HEAT) == "121"


def test_contributions_that_come_late_are_not_taken_for_the_present_ones(user):
    contributions(user)
    late = []

    def hold_back(route):
        if '"later"' in route.request.post_data:
            late.append(route)
        else:
            route.continue_()

    def asked():
        for _ in range(1500):
            if late:
                return late.pop()
            user.page.wait_for_timeout(10)
        return pytest.fail("the page did not ask for the contributions")

    user.page.route("**/view", hold_back)
    user.enter(HEAT, "110")
    outdated = asked()
    user.enter(HEAT, "170")
    outdated.continue_()
    present = asked()
    assert user.ask("#later", "ariaBusy") == "true" and "heat 110" not in user.text("#later")
    present.continue_()
    assert "heat 170" in contributions(user)


def test_marks_and_refusals_are_legible_everywhere(user):
    page, height = user.page, user.ask("#prediction", "offsetHeight")
    user.enter(HEAT, "250")
    assert "Outside the data" in user.text("#support")
    assert user.ask("#prediction", "offsetHeight") == height
    page.select_option('[name="aim:1"]', "most")
    settle(page)
    user.enter('[name="aim_value:1"]', "2")
    user.click("[name=find]")
    assert "The nearest has cost" in user.text("#message") and user.value(HEAT) == "250"
    assert user.ask("#prediction", "getBoundingClientRect().top") == 0
    assert "<i>salt</i>" in contributions(user) and not page.locator("#page i").count()
    user.press("Escape")
    for width, media, least in ((390, "screen", 11), (1280, "screen", 11), (718, "print", 8)):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media)
        limits = {"leastText": least, "leastBox": 24, "scrolls": False}
        assert page.evaluate(FAULTS, limits) == []
