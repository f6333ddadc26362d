"""From a state and a change to the next state and its page."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from hessnet.explorer.edits import PRESETS, edited, side_effect
from hessnet.explorer.profiler.page import CONTROLS, ModelPage
from hessnet.explorer.state import MOST_WEIGHTS, VIEWS, State, texts_of
from hessnet.explorer.views import calculate, check, curvature, train
from hessnet.network.activations import ACTIVATIONS
from hessnet.network.likelihoods import LIKELIHOODS
from hessnet.network.passes import job
from hessnet.tracing.example import Trace, require_traceable
from hessnet.tracing.lesson import CAUTIONS
from hessnet.tracing.markup import environment
from hessnet.tracing.nudges import overshoots, safe_rate
from hessnet.tracing.origin import Origin, printable
from hessnet.tracing.setups import worked_example

_VIEWS = dict(zip(VIEWS, (calculate, check, curvature, train), strict=True))
_OF_NETWORK = (*texts_of(worked_example()), "origin", "rate")


class Pages:
    """It starts from an example, or from a model. `origin.model` is then the whole.

    With `on_member` it opens on the origin's member, and refuses one that cannot be shown.
    """

    start: State

    def __init__(self, first: Trace | Origin, *, on_member: bool = False) -> None:
        self.origin = first if isinstance(first, Origin) else None
        self.presets = {State(texts_of(make())).example: key for key, (_, make) in PRESETS.items()}
        self.templates = environment("hessnet.explorer")
        self.templates.filters.update(printable=printable, part=lambda part: f"{part:.2%}")
        self.templates.globals.update(
            presets=PRESETS,
            activations=ACTIVATIONS,
            outputs=LIKELIHOODS,
            cautions=CAUTIONS,
            overshoots=overshoots,
            has_model=bool(self.origin),
            file=self.origin and self.origin.file,
        )
        self._model_page: ModelPage | None = None
        if not isinstance(first, Origin):
            self._begin(State(texts_of(first)))
            return
        try:
            self._begin(self._member_state(first))
        except ValueError:
            if on_member:
                raise
            self._begin(State(texts_of(worked_example())))
        with job(threads=1), np.errstate(all="ignore"):
            self._model_page = ModelPage(first.model)
        self.answer(self.start.texts, "view", "model")
        self.start = self.start if on_member else self.start.but(view="model")

    def _member_state(self, origin: Origin) -> State:
        require_traceable(origin.member.network, MOST_WEIGHTS)
        trace, self._row, self._aim = origin.made_up()
        # A link may be opened on another model, whose names are not these.
        mark = f"{zlib.crc32(trace.w.tobytes()):x}"
        return State(texts_of(trace) | {"origin": mark, "rate": f"{safe_rate(trace):g}"})

    def _begin(self, start: State) -> None:
        self.start = start
        # This refuses what cannot be shown, and spares the first edit the loading.
        for view in VIEWS[:3]:
            self.answer(start.texts, "view", view)

    @property
    def model_page(self) -> ModelPage:
        if not self._model_page:
            raise ValueError("a model's page needs `hessnet explore MODEL`")
        return self._model_page

    def answer(
        self, texts: Mapping[str, str], name: str = "", value: str = "", narrow: bool = False
    ) -> dict[str, Any]:
        """`undo` holds the texts that take the change back; `place`, those that Back restores.

        The name "later" changes nothing, and asks for the part of the page that was left out.
        """
        before = self._state(texts)
        with job(threads=1), np.errstate(all="ignore"):
            if name == "later":
                parts = self.model_page.split(before)
                return {"html": self.templates.get_template("contributions.html").render(parts)}
            if name.partition(":")[0] in CONTROLS:
                state, remark = self.model_page.edited(before, name, value)
            else:
                state = edited(before, name, value, self.start) if name else before
                remark = side_effect(before, state, name)
            html = self._html(state, narrow, remark)
        undo = state.way_back(before, everything=name == "reset")
        shared = self._shared(state)
        return {"state": shared, "html": html, "undo": undo or None, "place": state.place}

    def _shared(self, state: State) -> dict[str, str]:
        """The address of a model's page leaves out the member, until that has been changed."""
        if not self.origin:
            return state.shared
        first = all(state.texts[name] == self.start.texts[name] for name in _OF_NETWORK)
        if first and state["view"] == "model":
            return {name: text for name, text in state.shared.items() if name not in _OF_NETWORK}
        return state.shared | {"w": state.texts["w"]}

    def _state(self, texts: Mapping[str, str]) -> State:
        if not texts:
            return self.start
        if self.origin and "w" not in texts:
            return State({name: self.start.texts[name] for name in _OF_NETWORK} | dict(texts))
        return State(texts)

    def _html(self, state: State, narrow: bool, remark: str) -> str:
        template = self.templates.get_template(f"{state['view']}.html")
        if state["view"] == "model":
            return template.render(self.model_page.context(state), state=state, remark=remark)
        return template.render(
            _VIEWS[state["view"]].context(state) | self._provenance(state),
            state=state,
            trace=state.trace,
            preset=self.presets.get(state.example),
            narrow=narrow,
            remark=remark,
            untraced=self.origin and not self.start["origin"],
        )

    def _provenance(self, state: State) -> dict[str, Any]:
        """Of what was true of the model's member at the start, all that still is."""
        if not (self.origin and state["origin"]) or state["origin"] != self.start["origin"]:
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
