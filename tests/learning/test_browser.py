"""The explorer end to end, in headless Chromium."""

import pytest
from browsing import settle, visit

pytestmark = pytest.mark.slow

WEIGHT = '.diagram [name="value:W₁[1,1]"]'


@pytest.fixture
def page(browser, url):
    """Every test also requires that the page stays on its own server and throws nothing."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        page.set_default_timeout(15_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line))
        visit(page, url)
        yield page
    assert not faults


def enter(page, selector, text):
    page.fill(selector, text)
    press(page, "Enter")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    settle(page)


def click(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()
    settle(page)


def choose(page, name, value):
    page.select_option(f'[name="{name}"]', value)
    settle(page)


def result(page, name):
    row = page.locator("#steps tr").filter(has=page.get_by_role("button", name=name, exact=True))
    return row.locator(".result").inner_text()


def test_update_undo_and_reset(page):
    assert result(page, "L") == "0.45125"
    click(page, "Update weights")
    assert (result(page, "ŷ"), page.input_value(WEIGHT)) == ("0.9348775", "0.695")
    click(page, "Update weights")
    click(page, "Undo")
    assert result(page, "L") == "0.00212047"
    click(page, "Reset")
    assert result(page, "L") == "0.45125"


def test_an_edit_in_place_switches_a_unit_off_and_is_shared_by_url(page):
    enter(page, WEIGHT, "-0.8")
    assert (result(page, "z₁"), result(page, "∂L/∂w₂[1]")) == ("−1.1", "0")
    assert "h₁ is inactive for this input" in page.inner_text("#selection")
    assert page.evaluate("document.activeElement.name") == "value:W₁[1,1]"
    page.wait_for_url("**w=-0.8*")
    visit(page, page.url)
    assert result(page, "z₁") == "−1.1"


def test_the_diagram_and_the_table_are_linked(page):
    page.click('.diagram [name="value:x₁"]')
    settle(page)
    assert page.locator("#paths .result").all_inner_texts() == ["−0.57", "−0.1425", "−0.7125"]
    assert page.locator("#steps .current th").all_inner_texts() == ["∂L/∂x₁"]
    click(page, "∂L/∂W₁[1,2]")
    assert page.locator(".diagram .edge:not(.dim)").count() == 2


def test_layers_and_activations(page):
    enter(page, "[name=layers]", "2,3,2,1")
    choose(page, "activation:1", "tanh")
    assert page.locator(".diagram circle").count() == 8
    assert all(text in page.inner_text("#steps") for text in ("relu(z₁[3])", "tanh(z₂[1])"))


def test_the_keyboard_alone(page):
    click(page, "Start")
    press(page, *["ArrowRight"] * 3, "ArrowLeft")
    assert (result(page, "h₁"), result(page, "z₂")) == ("0.3", "?")
    page.focus(WEIGHT)
    press(page, "ArrowUp")
    assert result(page, "h₁") == "0.4"
    page.get_by_role("button", name="Select h₂").focus()
    press(page, "Enter")
    assert "The arithmetic of h₂" in page.inner_text("#selection")
    press(page, "z", "2")
    assert "−0.0009495" in page.inner_text("#nudge")


def assert_message_beside(page, selector, words):
    field, message = (page.locator(each).bounding_box() for each in (selector, "#message"))
    assert words in page.inner_text("#message").lower()
    assert 0 <= message["y"] - field["y"] - field["height"] < 20


def test_bad_and_diverging_values_keep_the_state(page):
    enter(page, WEIGHT, "0,7")
    assert_message_beside(page, WEIGHT, "not a number")
    press(page, "Escape")
    assert page.input_value(WEIGHT) == "0.6"
    page.fill("[name=rate]", "fast")
    click(page, "Update weights")
    assert_message_beside(page, "[name=rate]", "not a number")
    enter(page, "[name=rate]", "1e6")
    click(page, "Update weights")
    assert_message_beside(page, "[name=rate]", "diverges")
    assert result(page, "L") == "0.45125"


def test_a_broken_link_opens_the_start(page, url):
    visit(page, url + "#view=check&w=1,2")
    assert "link cannot be shown" in page.inner_text("#message") and result(page, "L") == "0.45125"


def test_questions_and_the_scalar_graph(page):
    click(page, "Questions")
    enter(page, "[name=answer]", "0.285")
    assert "look at the signs" in page.inner_text("#question")
    enter(page, "[name=answer]", "-0.285")
    assert "(−0.95) × 0.3" in page.inner_text("#solution")
    click(page, "Scalar graph")
    click(page, "Edit and step through this one")
    enter(page, '[name="value:x"]', "3")
    assert "∂ −0.9" in page.locator(".scalar .weight").first.text_content()


def test_check_and_curvature(page):
    click(page, "Check")
    enter(page, "[name=nudge]", "0.5")
    assert "meets the corner of h₁, 0.3 away" in page.inner_text("main")
    click(page, "Curvature")
    assert page.locator(".heat").count() == 5 and "0.75" in page.inner_text("#jacobian")
    choose(page, "direction", "W₁[1,2]")
    click(page, "Start")
    click(page, "Next →")
    assert page.locator("#r-operator .result").all_inner_texts()[:2] == ["2", "?"]


def test_training_on_clicked_points(page):
    click(page, "Train")
    assert page.locator("#race tbody tr").count() == 6
    enter(page, "[name=descent_rate]", "50")
    assert "diverged" in page.inner_text(".problem")
    choose(page, "data", "clicked_curve")
    box = page.locator(".clickable").bounding_box()
    for i in range(1, 7):
        position = {"x": box["width"] * i / 8, "y": box["height"] * (0.25 + i % 2 / 2)}
        page.click(".clickable", position=position)
    page.wait_for_selector("#fit .band")
    page.wait_for_url("**clicked_curve=-0.7*%2C-0.*")


def test_pasted_text_stays_text(page):
    click(page, "Train")
    choose(page, "data", "pasted")
    rows = [f"{i},{i % 4},{'<i>low</i>' if i < 6 else 'high'}" for i in range(12)]
    text = "\n".join(["</textarea><i>a</i>,b,kind", *rows])
    page.fill("textarea", text[:50])
    click(page, "Use this table")
    assert "rows" in page.inner_text("#refusal")
    click(page, "New start")
    assert page.input_value("textarea") == text[:50]
    page.fill("textarea", text)
    click(page, "Use this table")
    assert "<i>low</i>" in page.inner_text("#fit .key") and page.locator("main i").count() == 0
    assert page.input_value("textarea") == text


def test_a_slider_redraws_the_prior(page, url):
    visit(page, url + "#view=train&panel=prior")
    before = page.get_attribute(".chart .s0", "d")
    page.locator("[type=range]").first.focus()
    press(page, "End")
    assert page.get_attribute(".chart .s0", "d") != before and "1000" in page.inner_text("main")
