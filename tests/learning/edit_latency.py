"""Time an edit in the explorer, from its event to the laid-out page.

python tests/learning/edit_latency.py [MODEL ...]
"""

import sys
from pathlib import Path

import numpy as np
from browsing import chromium, running_explorer, settle, visit

from hessnet.cli.members import origin_in

EDIT = """async ([name, values]) => {
  const page = document.querySelector("#page"), times = [];
  for (const value of values) {
    await new Promise((next) => setTimeout(next, 40));
    const field = page.querySelector(`[name="${name}"]`), start = performance.now();
    field.value = value;
    field.dispatchEvent(new Event("input", { bubbles: true }));
    field.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
    await new Promise((done) => {
      const look = (_, watch) => page.ariaBusy === "false" && done(watch.disconnect());
      new MutationObserver(look).observe(page, { attributes: true });
    });
    page.getBoundingClientRect();
    times.push(performance.now() - start);
    if (!document.querySelector("#message").hidden) throw new Error("the edit was refused");
  }
  return times;
}"""
WEIGHTS = np.linspace(0.4, 0.9, 20).round(3).tolist()
CASES = [
    ("Calculate, 9 weights", "calculate", None, "value:W₁[1,1]", WEIGHTS),
    ("Calculate, 101 weights", "calculate", "4,8,6,1", "value:x₁", WEIGHTS),
    ("Calculate, 963 weights", "calculate", "8,26,26,1", "value:x₁", WEIGHTS[:5]),
    ("Check, 9 weights", "check", None, "value:W₁[1,1]", WEIGHTS),
    ("Curvature, 9 weights", "curvature", None, "reach", WEIGHTS),
    ("Curvature, 73 weights", "curvature", "4,12,1", "reach", WEIGHTS),
    ("Train, a prior's slider", "train&panel=prior", None, "spread0", WEIGHTS),
    ("Train, a new race", "train", None, "hidden", list(range(2, 12))),
]


def report(title, times):
    print(f"{title:26} median {np.median(times):4.0f} ms, slowest {max(times):4.0f} ms")


def time_a_model(path):
    with running_explorer(origin_in(path, None)) as url, chromium() as browser:
        visit(page := browser.new_page(viewport={"width": 1360, "height": 900}), url)
        page.wait_for_selector("#later[aria-busy=false]")
        slider = page.locator("[type=range]").first
        name, low, high = map(slider.get_attribute, ("name", "min", "max"))
        values = np.linspace(float(low), float(high), 40).tolist()
        report(path.name, page.evaluate(EDIT, [name, values]))


def time_the_examples():
    with running_explorer() as url, chromium() as browser:
        page = browser.new_page(viewport={"width": 1360, "height": 900})
        for title, view, layers, name, values in CASES:
            visit(page, f"{url}#view={view}")
            if layers:
                page.fill("[name=layers]", layers)
                page.keyboard.press("Enter")
                settle(page)
            report(title, page.evaluate(EDIT, [name, values]))


if __name__ == "__main__":
    for path in sys.argv[1:]:
        time_a_model(Path(path))
    if not sys.argv[1:]:
        time_the_examples()
