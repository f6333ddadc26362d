"""A program written out number by number, without its zeros: a short one reads as a formula."""

from collections import Counter
from functools import reduce
from itertools import count
from typing import Any

import numpy as np

from hessnet.formats.export.program import Program, Value, in_order

_births = count()
_NEUTRAL = {"subtract": 0, "divide": 1}


class Term:
    """An operation on floats and other terms. An "add" has any number of them."""

    __match_args__ = ("op", "args")

    def __init__(self, op: str, *args: Any, name: str = "") -> None:
        self.op, self.args, self.name, self.birth = op, args, name, next(_births)


def written_out(program: Program) -> tuple[dict[int, Term], list[Term]]:
    """The inputs that matter, by their place, and the terms that get a statement, outputs last."""
    inputs = [Term("input", name=name) for name in program.inputs.names]
    entries: dict[Value, np.ndarray] = {program.inputs: np.array(inputs)[:, None]}
    for step in program.steps:
        args = [entries[arg] if isinstance(arg, Value) else arg for arg in step.args]
        entries[step] = _entries(step.op, args)
        if step is not program.outputs:
            for term, name in zip(entries[step].flat, step.names, strict=False):
                if isinstance(term, Term):
                    term.name = term.name or name
    results = zip(entries[program.outputs].flat, program.outputs.names, strict=True)
    needed = in_order([Term("add", term, name=name) for term, name in results])
    uses = Counter(arg for term in needed for arg in term.args)
    for n, term in enumerate((term for term in needed if uses[term] > 1 and not term.name), 1):
        term.name = f"t{n}"
    statements = [term for term in needed if term.name and term.op != "input"]
    return {d: term for d, term in enumerate(inputs) if uses[term]}, statements


def _entries(op: str, args: list[np.ndarray]) -> np.ndarray:
    first = args[0]
    match op:
        case "take":
            return first[args[1]]
        case "transpose":
            return first.T
        case "concatenate":
            return np.concatenate(args, dtype=object)
        case "matmul":
            return np.array([[_dot(row, column) for column in args[1].T] for row in first], object)
        case "sum":
            return np.array([[_term("add", *column) for column in first.T]], object)
        case "max":
            return reduce(lambda a, b: _entries("maximum", [a, b]), first[:, None])
    return np.frompyfunc(lambda *terms: _term(op, *terms), len(args), 1)(*args)


def _dot(row: np.ndarray, column: np.ndarray) -> Any:
    return _term("add", *(_term("multiply", row[i], column[i]) for i in np.flatnonzero(row)))


def _term(op: str, *args: Any) -> Any:
    """What adds 0 or multiplies by 1 is left out, and what is known already is worked out."""
    unknown = [arg for arg in args if isinstance(arg, Term)]
    known = [float(arg) for arg in args if not isinstance(arg, Term)]
    if op == "add":
        parts = unknown + [sum(known, 0.0)] * (sum(known) != 0 or not unknown)
        return parts[0] if len(parts) == 1 else Term(op, *parts)
    if not unknown:
        with np.errstate(over="ignore"):
            return float(getattr(np, op)(*known))
    if op == "multiply" and known:
        return {0.0: 0.0, 1.0: unknown[0]}.get(known[0], Term(op, known[0], unknown[0]))
    if op in _NEUTRAL and args[1] == _NEUTRAL[op]:
        return args[0]
    return _shortened(Term(op, *args))


def _shortened(term: Term) -> Term:
    """The two ways in which a column is commonly read."""
    match term:
        case Term("greater", (Term("isnan") as missing, 0)):
            return missing
        case Term("where", (Term("isnan"), 0, Term("clip", (Term("divide", (top, spread)), _, _)))):
            if top.op == "subtract":
                return Term("standard", *top.args, spread)
    return term
