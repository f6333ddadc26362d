"""No text is too small, cut off or overprinted: on a phone, on a desk or on paper."""

from pathlib import Path
from urllib.parse import urlencode

import pytest
from browsing import running_explorer, visit

from hessnet.cli.members import origin_in
from hessnet.explorer.pages import Pages
from hessnet.tracing.setups import worked_example

FAULTS = Path(__file__).with_name("layout_faults.js").read_text("utf-8")
KEPT = Path(__file__).parents[1] / "files" / "kept" / "version-2"
PAGES = Pages(worked_example())
ON_SCREEN = {"leastText": 11, "leastBox": 24, "scrolls": True}
MEDIA = {
    "phone": (390, "screen", ON_SCREEN),
    "desk": (1280, "screen", ON_SCREEN),
    "A4": (718, "print", {"leastText": 8, "leastBox": 0, "scrolls": False}),
}
LONG_NAMES = "The day on which the sample was taken, north site\tДавление на уровне моря (hPa)\n"
LONG_NAMES += "\n".join(f"2024-01-{d + 1:02}\t{1013 + d % 5 / 70}" for d in range(20))
SCREENS = {
    "network": {"selected": "W₁[1,2]"},
    "inactive": {"preset": "inactive"},
    "wider": {"layers": "3,4,3", "selected": "W₁[2,3]"},
    "scalar": {"mode": "scalar"},
    "questions": {"mode": "questions", "solution": "1"},
    "check": {"view": "check", "preset": "corner"},
    "curvature": {"view": "curvature"},
    "large maps": {"view": "curvature", "layers": "2,12,1"},
    "race": {"view": "train"},
    "evidence": {"view": "train", "panel": "complexity"},
    "prior": {"view": "train", "panel": "prior"},
    "long names": {"view": "train", "hidden": "1", "data": "pasted", "csv": LONG_NAMES},
}


def faults(browser, medium, addresses):
    width, media, limits = MEDIA[medium]
    with browser.new_context(viewport={"width": width, "height": 800}) as context:
        page, found = context.new_page(), {}
        page.emulate_media(media=media)
        for name, address in addresses.items():
            visit(page, address)
            found[name] = page.evaluate(FAULTS, limits)
    return {name: each for name, each in found.items() if each}


@pytest.mark.slow
@pytest.mark.parametrize("medium", MEDIA)
def test_every_screen(browser, url, medium):
    addresses = {}
    for screen, edits in SCREENS.items():
        state = {}
        for edit in edits.items():
            state = PAGES.answer(state, *edit)["state"]
        addresses[screen] = f"{url}#{urlencode(state)}"
    assert faults(browser, medium, addresses) == {}


@pytest.mark.slow
def test_a_models_names(browser):
    with running_explorer(first := origin_in(KEPT / "many-classes.hessnet", None)) as url:
        member = Pages(first).answer({}, "view", "calculate")["state"]
        addresses = {"member": f"{url}#{urlencode(member)}"}
        assert [faults(browser, medium, addresses) for medium in MEDIA] == [{}] * 3


@pytest.mark.slow
def test_the_worked_diagram_fits_a_phone_and_planted_faults_are_found(browser, url):
    with browser.new_context(viewport={"width": 390, "height": 800}) as context:
        visit(page := context.new_page(), url)
        diagram, frame = (
            page.locator(each).first.bounding_box() for each in (".diagram", ".scroll")
        )
        assert diagram["width"] <= frame["width"] and diagram["height"] <= frame["height"]
        page.evaluate("""() => {
            const [first, second, third] = document.querySelectorAll(".diagram .name");
            first.style.fontSize = "4px";
            second.setAttribute("x", 0);
            third.setAttribute("y", +third.getAttribute("y") + 20);
        }""")
        found = "\n".join(page.evaluate(FAULTS, ON_SCREEN))
    assert all(words in found for words in ("px: x₁", "cut off: x₂", "overprinted: 0.3 and h₁"))
