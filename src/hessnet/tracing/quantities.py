"""A quantity with its working. Its value is read from the core; the working explains it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from hessnet.tracing.notation import number
from hessnet.tracing.paper import cancels


class Term(NamedTuple):
    """One path's contribution: a `pattern` with a {} for each of the `names`."""

    pattern: str
    names: tuple[str, ...]
    operands: tuple[float, ...]
    value: float

    @property
    def formula(self) -> str:
        return self.pattern.format(*self.names)

    @property
    def numbers(self) -> str:
        gaps = self.pattern.split("{}")
        return self.pattern.format(
            *(
                number(value) if before.endswith("(") and after[:1] in ") " else bracketed(value)
                for before, after, value in zip(gaps, gaps[1:], self.operands, strict=False)
            )
        )


@dataclass(frozen=True, slots=True, repr=False)
class Quantity:
    """`value` is the sum of the `terms`. `owner` names the unit or weight that it belongs to."""

    name: str
    value: float
    terms: tuple[Term, ...]
    owner: str
    note: str = ""

    @property
    def formula(self) -> str:
        return " + ".join(term.formula for term in self.terms) or "0"

    @property
    def numbers(self) -> str:
        return " + ".join(term.numbers for term in self.terms) or "0"

    @property
    def contributions(self) -> str:
        """Each path's share, where there are several."""
        return " + ".join(bracketed(t.value) for t in self.terms) if len(self.terms) > 1 else ""

    @property
    def working(self) -> list[str]:
        """The sides of the equation, from the name to the value, with none repeated."""
        numbers = self.numbers
        if numbers == bracketed(self.value):
            numbers = ""
        sides = self.name, self.formula, numbers, self.contributions, number(self.value)
        return list(dict.fromkeys(filter(None, sides)))

    def to_dict(self) -> dict[str, Any]:
        terms = [{"formula": t.formula, "numbers": t.numbers, "value": t.value} for t in self.terms]
        fields = ("name", "formula", "numbers", "value", "note")
        return {name: getattr(self, name) for name in fields} | {"terms": terms}

    def __repr__(self) -> str:
        return " = ".join(self.working)


class Sheet:
    """Writes down quantities in order. Each may use the `values` of all that came before."""

    def __init__(self, values: dict[str, float]) -> None:
        self.values = dict(values)
        self.quantities: list[Quantity] = []

    def term(self, pattern: str, names: Sequence[str], value: float) -> Term:
        return Term(pattern, tuple(names), tuple([self.values[n] for n in names]), float(value))

    def product(self, names: Sequence[str]) -> Term:
        operands = tuple([self.values[name] for name in names])
        return Term(" × ".join(["{}"] * len(names)), tuple(names), operands, math.prod(operands))

    def write(
        self, name: str, value: float, terms: Iterable[Term], owner: str, note: str = ""
    ) -> None:
        self.values[name] = value = float(value) + 0.0
        self.quantities.append(Quantity(name, value, tuple(terms), owner, note))

    def sum(
        self, name: str, value: float, products: Iterable[Sequence[str]], owner: str, note: str = ""
    ) -> None:
        terms = [self.product(names) for names in products]
        self.write(name, 0 if cancels([t.value for t in terms]) else value, terms, owner, note)

    def function(
        self, name: str, value: float, pattern: str, of: Sequence[str], owner: str, note: str = ""
    ) -> None:
        self.write(name, value, [self.term(pattern, of, value)], owner, note)


def bracketed(value: float) -> str:
    return f"({number(value)})" if value < 0 else number(value)
