"""`--where`: comparisons of sums, as bounds, limits and constraints. Nothing is evaluated."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from hessnet.analysis.naming import coded_value, place_of, predicted_names
from hessnet.data.text import as_text
from hessnet.model.model import Model

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_COMPARISON = r"\s*(<=|>=|==|!=|[<>=≤≥≠])\s*"
_SPELLINGS = str.maketrans({"≤": "<=", "≥": ">=", "≠": "!=", "−": "-"})
_MARK = "\0"  # around a name's place, which stands for the name while the rest is read
_NAME = rf"{_MARK}(\d+){_MARK}"
_TERM = (
    rf"([+-]?)\s*(?:(?:({_NUMBER})\s*\*?\s*)?{_NAME}(?:\s*\*\s*({_NUMBER}))?|({_NUMBER})(\s*%)?)\s*"
)

Sum = dict[int | None, float]
"""A coefficient for each name's place, and the constant under None."""


class Conditions:
    def __init__(self, model: Model, typed: Sequence[str]) -> None:
        self._model, self._inputs = model, as_text(model.schema.keys)
        self._names = [*self._inputs, *predicted_names(model)]
        self._ends: dict[int, list[float]] = defaultdict(lambda: [-math.inf, math.inf])
        self._labels: dict[int, set[int]] = {}
        self._constraints: list[tuple[dict[str, float], float, float]] = []
        # A name that reads as a number needs quotes, and the longest name goes first.
        names = sorted(self._names, key=len, reverse=True)
        bare = [re.escape(name) for name in names if name and not re.fullmatch(_NUMBER, name)]
        self._pattern = (
            r"""(["'`])(.+?)\1|\d\.?[eE][+-]?\d|"""
            + rf"(?<![^\W\d])({'|'.join(bare) or '(?!)'})(?!\w)"
        )
        for text in typed:
            self._add(text.replace(_MARK, "").strip())

    @property
    def options(self) -> dict[str, Any]:
        """As `optimize` takes them."""
        names, count, labels = self._names, len(self._inputs), self._model.schema.categories
        bounds: dict[str, Any] = {names[d]: ends for d, ends in self._ends.items() if d < count}
        for d, codes in self._labels.items():
            bounds[names[d]] = [(labels[d] or [])[code] for code in codes]
        limits = {names[k]: ends for k, ends in self._ends.items() if k >= count}
        return {"bounds": bounds, "limits": limits, "constraints": self._constraints}

    def _add(self, text: str) -> None:
        first = re.match(rf"(?:{self._pattern}){_COMPARISON}", text, re.IGNORECASE)
        if first and (first[2] or first[3]) and self._categories(d := self._place(first)):
            return self._add_labels(d, first[4], text[first.end() :])
        marked = re.sub(self._pattern, self._marked, text, flags=re.IGNORECASE)
        parts = re.split(_COMPARISON, marked.translate(_SPELLINGS))
        sides, signs = parts[::2], parts[1::2]
        if not signs or "!=" in signs or _MARK not in marked:
            raise self._unreadable(text)
        for (left, right), sign in zip(pairwise(sides), signs, strict=True):
            own, other = self._sum(left, right, text), self._sum(right, left, text)
            weights = {key: own.get(key, 0) - other.get(key, 0) for key in own | other}
            self._compare(
                {k: w for k, w in weights.items() if w and k is not None},
                sign,
                -weights.get(None, 0),
                text,
            )
        return None

    def _place(self, found: re.Match[str]) -> int:
        return place_of(found[2] or found[3], self._names, "--where", "names")

    def _marked(self, found: re.Match[str]) -> str:
        """An exponent stays, though a column be called e."""
        return f"{_MARK}{self._place(found)}{_MARK}" if found[2] or found[3] else found[0]

    def _categories(self, place: int) -> list[str]:
        return (place < len(self._inputs) and self._model.schema.categories[place]) or []

    def _add_labels(self, d: int, sign: str, text: str) -> None:
        if sign not in ("=", "==", "!=", "≠"):
            raise ValueError(f"--where compares the categories of {self._names[d]!r} by = or !=")
        labels, every = self._categories(d), set(range(len(self._categories(d))))
        asked = (
            [text] if text in labels else [part.strip().strip("\"'") for part in text.split(",")]
        )
        codes = {int(coded_value(self._model.schema, d, label, "--where")) for label in asked}
        self._labels[d] = self._labels.get(d, every) & (codes if sign[0] == "=" else every - codes)

    def _sum(self, side: str, other: str, text: str) -> Sum:
        """Facing one input, a value is read as that input's cells are: a date, or 51%."""
        lone = re.fullmatch(_NAME, other)
        if lone and _MARK not in side and int(lone[1]) < len(self._inputs):
            plain = self._model.schema.inputs[int(lone[1])].kind == "number"
            value = float(side) if plain and re.fullmatch(f"[+-]?{_NUMBER}", side) else side
            return {None: coded_value(self._model.schema, int(lone[1]), value, "--where")}
        total, end = defaultdict[int | None, float](float), 0
        while end < len(side) or not total:
            if not (term := re.compile(_TERM).match(side, end)) or (end and not term[1]):
                raise self._unreadable(text)
            sign, before, place, after, constant, percent = term.groups()
            if constant and None in total:  # 5-7 is meant as a range
                raise self._unreadable(text)
            size = math.prod(
                float(factor or 1) for factor in (before, after, constant, percent and 0.01)
            )
            total[int(place) if place else None] += -size if sign == "-" else size
            end = term.end()
        return dict(total)

    def _compare(self, weights: dict[int, float], sign: str, value: float, text: str) -> None:
        count, whole = len(self._inputs), self._model.background.whole
        if not weights or not math.isfinite(value):
            raise self._unreadable(text)
        if sign in "<>" and all(d < count and whole[d] and w % 1 == 0 for d, w in weights.items()):
            value += (value % 1 == 0) * (1 if sign == ">" else -1)
        low, high = (-math.inf if "<" in sign else value), (math.inf if ">" in sign else value)
        if len(weights) == 1:
            ((place, weight),) = weights.items()
            ends, (low, high) = self._ends[place], sorted([low / weight, high / weight])
            if place < count and whole[place] and abs(weight) != 1:
                low, high = np.ceil(low), np.floor(high)
            ends[:] = max(ends[0], low), min(ends[1], high)
            if self._categories(place) or ends[0] > ends[1]:
                raise ValueError(f"--where {text!r} leaves no value of {self._names[place]!r}")
        elif max(weights) < count:
            inputs = self._model.schema.inputs
            if (
                "%" not in text
                and all(inputs[d].percent for d in weights)
                and abs(value) > sum(map(abs, weights.values()))
            ):
                raise ValueError(f"--where {text!r} adds up percentages; write {abs(value):g}%")
            self._constraints.append(({self._names[d]: w for d, w in weights.items()}, low, high))
        else:
            raise ValueError(f"--where {text!r} has a target in a sum, where only inputs can stand")

    def _unreadable(self, text: str) -> ValueError:
        shown = ", ".join(map(repr, self._names[:40])) + ", …" * (len(self._names) > 40)
        return ValueError(
            f"--where takes a comparison such as 'a + 2*b <= 400', '1 <= a <= 9' or 'salt = K', "
            f"not {text!r}; the names are {shown}"
        )
