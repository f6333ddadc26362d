"""What the text targets share: how an expression, a statement and a comment are written."""

import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from hessnet.data.encoding import FARTHEST
from hessnet.formats.export.recording import Recording
from hessnet.formats.export.scalars import Expr, written_out

FARTHEST_TEXT = f"{FARTHEST:.1f}"

_MOST_WRITTEN_OUT = 600  # products; beyond it, tables and loops are shorter
_COMPARISON, _SUM, _PRODUCT, _ATOM = range(4)
_INFIX = {
    "subtract": ("-", _SUM),
    "multiply": ("*", _PRODUCT),
    "divide": ("/", _PRODUCT),
    "equal": ("==", _COMPARISON),
    "greater": (">", _COMPARISON),
    "greater_equal": (">=", _COMPARISON),
}
_FUNCTIONS = {"arcsinh": "asinh", "absolute": "abs", "maximum": "max", "power": "pow"}
_GLUE = "\0"  # a space at which a line may not break


@dataclass(frozen=True)
class Dialect:
    comment: str
    assignment: str
    input: Callable[[int], str]
    helpers: Mapping[str, str]
    """By operation, the definition of a function that the language lacks."""
    spelling: Mapping[str, str] = field(default_factory=dict)
    continuation: str = ""
    bracketed: bool = False
    """Whether a statement of several lines needs brackets."""

    def heading(self, usage: Iterable[str], recording: Recording) -> list[str]:
        return [f"{self.comment} {line}".rstrip() for line in (*usage, "", *recording.legend)]

    def definitions(self, used: Collection[str]) -> list[str]:
        """For these operations."""
        return [text for op, text in self.helpers.items() if op in used]

    def formula(self, recording: Recording, indent: str = "    ") -> tuple[list[str], list[str]]:
        """The helpers' definitions, and statements that give each output its name."""
        inputs, terms = written_out(recording)
        pairs = [(term.name, self.input(d)) for d, term in inputs.items() if self.input(d)]
        pairs += [(term.name, self._spelt(term)[0]) for term in terms]
        used, waiting = set(), list(terms)
        while waiting:
            used.add((term := waiting.pop()).op)
            waiting += [arg for arg in term.args if isinstance(arg, Expr) and not arg.name]
        return self.definitions(used), [self.statement(*pair, indent) for pair in pairs]

    def statement(self, name: str, text: str, indent: str = "    ") -> str:
        if self.bracketed and len(name + text) > 85:
            text = f"({text})"
        lines = textwrap.wrap(
            self.assignment.format(name, text).replace(" = ", f"{_GLUE}={_GLUE}", 1),
            96,
            initial_indent=indent,
            subsequent_indent=indent + "    ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        return f"{self.continuation}\n".join(lines).replace(_GLUE, " ")

    def applied(self, op: str, operands: Iterable[str | float]) -> str:
        """One elementwise operation on numbers, and on operands that are written already."""
        args = (Expr("input", name=o) if isinstance(o, str) else o for o in operands)
        term = Expr("add" if op == "copy" else op, *args)
        return self._spelt(term)[0].replace(_GLUE, " ")

    def _operand(self, term: Any, least: int) -> str:
        if not isinstance(term, Expr):
            return number(term)
        text, binding = (term.name, _ATOM) if term.name else self._spelt(term)
        return text if binding >= least else f"({text})"

    def _spelt(self, term: Expr) -> tuple[str, int]:
        op, args = term.op, term.args
        if op == "subtract" and not isinstance(args[1], Expr):
            op, args = "add", (args[0], -args[1])
        if op == "add":
            rest = [self._operand(arg, _PRODUCT) for arg in args[1:]]
            signed = [f"-{_GLUE}{t[1:]}" if t[0] == "-" else f"+{_GLUE}{t}" for t in rest]
            return " ".join([self._operand(args[0], _SUM), *signed]), _SUM
        if op == "negative":
            return f"-{self._operand(args[0], _ATOM)}", _PRODUCT
        if op in _INFIX:
            sign, binding = _INFIX[op]
            left = self._operand(args[0], max(binding, _SUM))
            right = self._operand(args[1], binding + 1)
            return _GLUE.join([left, self.spelling.get(op, sign), right]), binding
        operands = ", ".join(self._operand(arg, _COMPARISON) for arg in args)
        return f"{self.spelling.get(op) or _FUNCTIONS.get(op, op)}({operands})", _ATOM


def is_short(recording: Recording) -> bool:
    return recording.products <= _MOST_WRITTEN_OUT


def number(value: float) -> str:
    """The shortest text that reads back exactly."""
    return repr(float(value))


def encoded(*parts: Iterable[str]) -> bytes:
    """Each part is some lines, and a blank line parts them."""
    return ("\n\n".join(filter(None, map("\n".join, parts))) + "\n").encode()
