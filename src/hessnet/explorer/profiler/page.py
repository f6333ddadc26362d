"""What the controls of a model's page do, and what its templates are given."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hessnet.analysis.contributions import average, contributions
from hessnet.explorer.profiler.choices import AIMS, PageChoices, Wish
from hessnet.explorer.profiler.controls import MOST_LISTED
from hessnet.explorer.profiler.curves import cards_for
from hessnet.explorer.profiler.search import searched
from hessnet.explorer.profiler.subject import Subject
from hessnet.explorer.state import State
from hessnet.model.model import Model

CONTROLS = ("input", "slide", "pick", "hold", "another", "plot", "aim", "aim_value", "find")
_MOST_PREDICTED = 6  # targets or classes that are listed unasked
_MOST_PARTS = 12


class Contribution(NamedTuple):
    """Its bar runs between two fractions of the width."""

    name: str
    setting: str
    text: str
    start: float
    end: float


class ModelPage:
    def __init__(self, model: Model) -> None:
        self.subject = Subject(model)

    def edited(self, state: State, name: str, value: str) -> tuple[State, str]:
        """After a change of one of the `CONTROLS`, with a remark on what that did."""
        choices, (kind, _, which) = PageChoices.of(self.subject, state), name.partition(":")
        if kind == "find":
            best, remark = searched(choices)
            return best.into(state), remark
        return choices.edited(kind, which, value).into(state), ""

    def context(self, state: State) -> dict[str, Any]:
        subject, choices = self.subject, PageChoices.of(self.subject, state)
        here, cards = cards_for(choices)
        # The order must not follow the settings, or rows would jump while a slider is dragged.
        listed = sorted({*self._usually_listed, choices.plotted, *choices.wishes})
        shown = set(choices.shown)
        return {
            "subject": subject,
            "choices": choices,
            "plotted": subject.predicted[choices.plotted],
            "listed": [subject.predicted[k] for k in listed],
            "likeliest": subject.predicted[int(here.expected[0].argmax())],
            "here": here,
            "cards": cards,
            "beyond": any(card.control.is_beyond(card.value) for card in cards),
            "unshown": [subject.names[d] for d in subject.ranked if d not in shown],
            "aims": list(AIMS.items()),
            "no_wish": Wish(),
            "most_listed": MOST_LISTED,
        }

    def split(self, state: State) -> dict[str, Any]:
        """The contributions. They take longer than the curves, so the page asks for them later."""
        subject, choices = self.subject, PageChoices.of(self.subject, state)
        row, plotted = choices.row, subject.predicted[choices.plotted]
        try:
            parts = contributions(subject.model, row[None])[0, plotted.k]
        except ValueError as error:
            return {"problem": str(error)}
        order = sorted(subject.ranked, key=lambda d: -abs(parts[d]))
        own = order if len(order) <= _MOST_PARTS else order[: _MOST_PARTS - 1]
        lines = [(subject.control(d).title, subject.control(d).text(row[d]), parts[d]) for d in own]
        if rest := order[len(own) :]:
            lines.append((f"the other {len(rest):,} inputs", "", parts[rest].sum()))
        sizes = np.array([0, *(size for *_, size in lines)])
        # Small parts stay small, and are not blown up to the full width.
        width = max(np.ptp(sizes), plotted.writing.span / 4) or 1
        places = ((sizes - (sizes.min() + sizes.max()) / 2) / width + 0.5).tolist()
        start = self._average[plotted.k]
        return {
            "problem": "",
            "plotted": plotted,
            "average": start,
            "prediction": start + parts.sum(),
            "parts": [
                Contribution(name, setting, plotted.writing.change(size), places[0], end)
                for (name, setting, size), end in zip(lines, places[1:], strict=True)
            ],
        }

    @cached_property
    def _average(self) -> np.ndarray:
        return average(self.subject.model)

    @cached_property
    def _usually_listed(self) -> list[int]:
        """The first targets, or the commonest classes."""
        subject = self.subject
        order = np.argsort(-self._average) if subject.of_classes else range(len(subject.predicted))
        return [int(k) for k in order[:_MOST_PREDICTED]]
