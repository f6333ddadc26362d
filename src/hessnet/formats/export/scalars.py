"""A recording written out number by number, without its zeros: a short one reads as a formula."""

import math
from collections import Counter
from itertools import count
from typing import Any

import numpy as np

from hessnet.formats.export.recording import Recording, are_ids

_births = count()
_LONGEST = 40  # operands of an expression that gets no name of its own
_NEUTRAL = {"subtract": 0, "divide": 1}


class Expr:
    """An operation on floats and other terms. An "add" has any number of them."""

    __match_args__ = ("op", "args")

    def __init__(self, op: str, *args: Any, name: str = "") -> None:
        self.op, self.args, self.name, self.birth = op, args, name, next(_births)


def written_out(recording: Recording) -> tuple[dict[int, Expr], list[Expr]]:
    """The inputs that matter, by their place, and the terms that get a statement, outputs last."""
    inputs = [Expr("input", name=name) for name in recording.inputs]
    entries = np.empty(recording.recorder.size, object)
    entries[: len(inputs)] = inputs
    for step in recording.steps:
        args = [entries[each] if are_ids(each) else each for each in step.arguments]
        if step.operation == "matmul":
            columns = args[1].reshape(-1, args[0].shape[1])
            entries[step.ids] = [_dot(row, column) for column in columns for row in args[0]]
        else:
            entries[step.ids] = [_term(step.operation, *each) for each in zip(*args, strict=True)]
        for id_ in step.ids.tolist():
            if isinstance(term := entries[id_], Expr):
                term.name = term.name or recording.recorder.names.get(id_, "")
    results = [Expr("add", entries[i], name=name) for name, i in recording.outputs.items()]
    needed = _in_order(results)
    uses = Counter(arg for term in needed for arg in term.args)
    lengths, names = Counter[Any](), (f"t{n}" for n in count(1))
    for term in needed:
        length = sum(lengths[arg] or 1 for arg in term.args)
        if not term.name and (uses[term] > 1 or length > _LONGEST):
            term.name = next(names)
        lengths[term] = 1 if term.name else length
    statements = [term for term in needed if term.name and term.op != "input"]
    return {d: term for d, term in enumerate(inputs) if uses[term]}, statements


def _in_order(results: list[Expr]) -> list[Expr]:
    """All that `results` depend on, in the order in which it was made."""
    found, waiting = {}, list(results)
    while waiting:
        if isinstance(term := waiting.pop(), Expr) and term.birth not in found:
            found[term.birth] = term
            waiting += term.args
    return [found[birth] for birth in sorted(found)]


def _dot(row: np.ndarray, column: np.ndarray) -> Any:
    return _term("add", *(_term("multiply", row[i], column[i]) for i in np.flatnonzero(row)))


def _term(op: str, *args: Any) -> Any:
    """What adds 0 or multiplies by 1 is left out, and what is known already is worked out."""
    if op == "where" and not isinstance(args[0], Expr):
        return args[1] if args[0] else args[2]
    unknown = [arg for arg in args if isinstance(arg, Expr)]
    known = [float(arg) for arg in args if not isinstance(arg, Expr)]
    if op in ("add", "copy"):
        parts = unknown + [sum(known, 0.0)] * (sum(known) != 0 or not unknown)
        return parts[0] if len(parts) == 1 else Expr(op, *parts)
    if not unknown or (op == "equal" and np.isnan(known).any()):
        with np.errstate(over="ignore"):
            return 0.0 if unknown else float(getattr(math if op == "erfc" else np, op)(*known))
    if op == "multiply" and known:
        return {0.0: 0.0, 1.0: unknown[0]}.get(known[0], Expr(op, known[0], unknown[0]))
    if op in _NEUTRAL and args[1] == _NEUTRAL[op]:
        return args[0]
    return _shortened(Expr(op, *args))


def _shortened(term: Expr) -> Expr:
    """The way in which a column is commonly read has a name."""
    match term.args:
        case Expr("isnan"), 0, Expr("clip", (Expr("divide", (top, spread)), _, _)):
            if term.op == "where" and top.op == "subtract":
                return Expr("standard", *top.args, spread)
    return term
