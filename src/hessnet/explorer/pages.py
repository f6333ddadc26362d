"""From a state and a change to the next state and its page."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from hessnet.explorer.edits import PRESETS, edited, side_effect
from hessnet.explorer.state import VIEWS, State, texts_of
from hessnet.explorer.views import calculate, check, curvature, train
from hessnet.network.activations import ACTIVATIONS
from hessnet.network.likelihoods import LIKELIHOODS
from hessnet.network.passes import job
from hessnet.tracing.example import Trace
from hessnet.tracing.lesson import CAUTIONS
from hessnet.tracing.markup import environment
from hessnet.tracing.nudges import overshoots, safe_rate
from hessnet.tracing.origin import Origin

_VIEWS = dict(zip(VIEWS, (calculate, check, curvature, train), strict=True))


class Pages:
    """It starts from an example, or from a member of a model. `origin.model` is then the whole."""

    def __init__(self, first: Trace | Origin) -> None:
        self.origin = first if isinstance(first, Origin) else None
        if isinstance(first, Origin):
            trace, self._row, self._aim = first.made_up()
            # A link may be opened on another model, whose names are not these.
            mark = f"{zlib.crc32(trace.w.tobytes()):x}"
            self.start = State(texts_of(trace) | {"origin": mark, "rate": f"{safe_rate(trace):g}"})
        else:
            self.start = State(texts_of(first))
        self.presets = {State(texts_of(make())).example: key for key, (_, make) in PRESETS.items()}
        self.templates = environment("hessnet.explorer")
        self.templates.globals.update(
            presets=PRESETS,
            activations=ACTIVATIONS,
            outputs=LIKELIHOODS,
            cautions=CAUTIONS,
            overshoots=overshoots,
        )
        # This refuses what cannot be shown, and spares the first edit the loading.
        for view in VIEWS[:3]:
            self.answer(self.start.texts, "view", view)

    def answer(
        self, texts: Mapping[str, str], name: str = "", value: str = "", narrow: bool = False
    ) -> dict[str, Any]:
        """`undo` holds the texts that take the change back; `place`, those that Back restores."""
        before = State(texts) if texts else self.start
        with job(threads=1), np.errstate(all="ignore"):
            state = edited(before, name, value, self.start) if name else before
            html = self._html(state, narrow, side_effect(before, state, name))
        undo = state.way_back(before, everything=name == "reset")
        return {"state": state.shared, "html": html, "undo": undo or None, "place": state.place}

    def _html(self, state: State, narrow: bool, remark: str) -> str:
        view = state["view"]
        return self.templates.get_template(f"{view}.html").render(
            _VIEWS[view].context(state) | self._provenance(state),
            state=state,
            trace=state.trace,
            preset=self.presets.get(state.example),
            narrow=narrow,
            remark=remark,
        )

    def _provenance(self, state: State) -> dict[str, Any]:
        """Of what was true of the model's member at the start, all that still is."""
        if not self.origin or state["origin"] != self.start["origin"]:
            return {"origin": None, "meanings": {}}
        kept = {name for name, text in self.start.texts.items() if state.texts[name] == text}
        return {
            "origin": self.origin,
            "meanings": self.origin.meanings,
            "is_member": {"w", "activation"} <= kept,
            "made_up_row": self._row * ("x" in kept),
            "made_up_target": self._aim * ({"w", "activation", "x", "y"} <= kept),
            "same_target": "y" in kept,
        }
