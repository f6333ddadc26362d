"""From a state and a change to the next state and its page."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hessnet.explorer.edits import PRESETS, edited
from hessnet.explorer.state import VIEWS, State, texts_of
from hessnet.explorer.views import calculate, check, curvature, train
from hessnet.network.activations import ACTIVATIONS
from hessnet.network.likelihoods import LIKELIHOODS
from hessnet.network.passes import job
from hessnet.tracing.example import Trace
from hessnet.tracing.lesson import CAUTIONS
from hessnet.tracing.markup import environment

_VIEWS = dict(zip(VIEWS, (calculate, check, curvature, train), strict=True))


class Pages:
    """`about` says where the first example comes from, if it is a model's."""

    def __init__(self, first: Trace, about: str = "") -> None:
        self.start, self.about = State(texts_of(first)), about
        self.presets = {State(texts_of(make())).example: key for key, (_, make) in PRESETS.items()}
        self.templates = environment("hessnet.explorer")
        self.templates.globals.update(
            presets=PRESETS, activations=ACTIVATIONS, outputs=LIKELIHOODS, cautions=CAUTIONS
        )
        # This refuses what cannot be shown, and spares the first edit the loading.
        for view in VIEWS[:3]:
            self.answer(self.start.texts, "view", view)

    def answer(self, texts: Mapping[str, str], name: str = "", value: str = "") -> dict[str, Any]:
        before = State(texts) if texts else self.start
        with job(threads=1), np.errstate(all="ignore"):
            state = edited(before, name, value, self.start) if name else before
            html = self._html(state)
        undoable = state.example != before.example or name in ("point", "csv", "reset")
        return {"state": state.shared, "html": html, "undoable": undoable or "clicked" in name}

    def _html(self, state: State) -> str:
        view = state["view"]
        about = self.about if state.example[:5] == self.start.example[:5] else ""
        template = self.templates.get_template(f"{view}.html")
        common = {"state": state, "trace": state.trace, "preset": self.presets.get(state.example)}
        return template.render(_VIEWS[view].context(state), about=about, **common)
