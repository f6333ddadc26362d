"""Typing, clicking and the focus, in Chromium and in Firefox."""

from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
from browsing import FIREFOX, GECKODRIVER, REQUIRED, firefox, running_explorer
from learners import InChromium, InFirefox

pytestmark = pytest.mark.slow

LAYOUT_FAULTS = Path(__file__).with_name("layout_faults.js").read_text("utf-8")


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def anyone(request):
    if request.param == "chromium":
        with request.getfixturevalue("browser").new_context() as context:
            yield InChromium(context.new_page())
        return
    if not (FIREFOX and GECKODRIVER):
        (pytest.fail if REQUIRED else pytest.skip)("Firefox or geckodriver is not on the PATH")
    with firefox() as driver:
        yield InFirefox(driver)


@pytest.fixture
def learner(anyone, url):
    anyone.held = False
    anyone.open(url)
    return anyone


def box(name):
    return f'.diagram [name="value:{name}"]'


def listed(name):
    return f'table [name="value:{name}"]'


def button(name, value):
    return f'button[name={name}][value="{value}"]'


def test_typing_goes_to_the_box_that_was_clicked(learner):
    learner.enter("[name=layers]", "3,4,3")
    learner.click(button("selected", "W₁[2,3]"))
    other = learner.value(listed("b₁[2]"))
    learner.enter(box("b₁[1]"), "0.77")
    assert (learner.value(listed("b₁[1]")), learner.value(listed("b₁[2]"))) == ("0.77", other)
    assert learner.focus() == "value:b₁[1]"


def test_the_focus_stays_when_a_unit_is_switched_off_and_on(learner):
    learner.enter(box("b₁[1]"), "-3")
    assert "inactive" in learner.text("#selection") and learner.focus() == "value:b₁[1]"
    learner.replace("2")
    learner.press("Enter")
    assert learner.value(listed("b₁[1]")) == "2" and learner.focus() == "value:b₁[1]"


def test_a_button_that_goes_leaves_the_focus_in_its_section(learner):
    learner.click(button("selected", "h₁"))
    learner.click(button("selected", ""))
    assert learner.focus() == "selection"
    learner.click(button("mode", "questions"))
    learner.click("[name=solution]")
    assert learner.focus() == "question"
    learner.press("ArrowRight")
    assert "Question 2" in learner.text("#question") and learner.focus() == "question"


def test_arrows_lose_neither_presses_nor_digits(learner):
    learner.enter(box("W₁[1,1]"), "0.6123456")
    learner.hold_replies()
    learner.press(*["ArrowUp"] * 5, "ArrowDown")
    learner.release_replies()
    assert learner.value(listed("W₁[1,1]")) == "1.012346"
    learner.press(*["ArrowDown"] * 4)
    assert learner.value(listed("W₁[1,1]")) == "0.6123456"


def test_a_late_reply_does_not_overwrite_newer_typing(learner):
    learner.hold_replies()
    learner.enter(box("x₁"), "3")
    learner.replace("4.")
    learner.release_replies()
    learner.type("5")
    learner.press("Tab")
    assert learner.value(listed("x₁")) == "4.5"


def test_right_goes_with_the_answer_that_earned_it(learner):
    learner.click(button("mode", "questions"))
    for wrong in ("abc", "9" * 41):
        learner.enter("[name=answer]", "-0.285")
        assert "Right" in learner.text("#question")
        learner.replace(wrong)
        learner.click("[data-uses=answer]")
        assert "Right" not in learner.text("#question")


def test_undo_takes_back_only_the_numbers_and_back_only_the_view(learner):
    learner.enter(box("W₁[1,1]"), "0.7")
    learner.enter("[name=rate]", "0.05")
    learner.click(button("mode", "questions"))
    learner.click("[name=undo]")
    assert (learner.value(box("W₁[1,1]")), learner.value("[name=rate]")) == ("0.6", "0.05")
    learner.click(button("view", "check"))
    learner.enter('[name="value:W₁[1,1]"]', "0.9")
    learner.travel(-1)
    assert learner.text("#question") and learner.value(box("W₁[1,1]")) == "0.9"
    learner.travel(1)
    assert learner.text("#nudge")


def test_undo_without_a_server_asks_once_and_loses_nothing(learner):
    with running_explorer() as url:
        learner.open(url)
        learner.click("[name=update]")
    learner.js("""void (window.asked = 0,
        window.fetch = ((real) => (...a) => (window.asked++, real(...a)))(window.fetch))""")
    learner.click("[name=undo]")
    assert "did not answer" in learner.text("#message") and learner.js("window.asked") == 1
    with running_explorer(port=urlsplit(url).port):
        learner.click("[name=undo]")
    assert learner.value(box("W₁[1,1]")) == "0.6"


def test_a_refused_table_takes_the_old_fit_away_and_can_be_mended(learner, url):
    rows = "a;b\n" + "\n".join(f"{i};{i * i}" for i in range(9))
    learner.open(
        f"{url}#" + urlencode({"view": "train", "data": "pasted", "csv": rows, "hidden": 1})
    )
    assert learner.text("#fit")
    learner.click("textarea")
    learner.replace("a;b\n" + "\n".join(f"{i};2{i}0.000" for i in range(9)))
    learner.click("[data-uses=csv]")
    learner.press("Escape")
    learner.click("[data-uses=csv]")
    assert "choose the Decimal mark" in learner.text("#refusal") and not learner.text("#fit")
    learner.js("document.querySelector('[name=decimal]').focus()")
    learner.press("c")
    assert "240000" in learner.text("#fit") and learner.focus() == "decimal"


@pytest.mark.parametrize("view", ["calculate", "check", "curvature", "train&panel=prior"])
def test_text_is_legible_in_this_browser(learner, url, view):
    learner.open(f"{url}#view={view}")
    limits = "{leastText: 11, leastBox: 24, scrolls: true}"
    assert learner.js(f"({LAYOUT_FAULTS})({limits})") == []
