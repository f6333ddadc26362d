"""What a model does to one row, as steps on a flat list of numbers that starts with the inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hessnet.compiler.symbols import Node, Symbol, Tape
from hessnet.data.scale import Scale


@dataclass
class Recorder(Tape):
    """A tape whose steps hold their constants as arrays of floats, beside arrays of ids."""

    names: dict[int, str] = field(default_factory=dict)
    """By id, where a reader would know a number by name."""

    def name(self, symbol: Any, names: Sequence[str] | str) -> Any:
        """Give a name to each entry, or a stem that they number. A first name stays."""
        for n, id_ in enumerate(symbol.ids.ravel().tolist()):
            self.names.setdefault(id_, f"{names}{n + 1}" if isinstance(names, str) else names[n])
        return symbol

    def elementwise(self, operation: str, *operands: Any) -> Symbol:
        arrays = [o.ids if isinstance(o, Symbol) else np.asarray(o, float) for o in operands]
        arrays = list(np.broadcast_arrays(*arrays))
        return self.step(operation, arrays[0].shape, *(array.flatten() for array in arrays))

    def sigmoid(self, x: Symbol) -> Symbol:
        return 1 / (1 + self.exp(-x))

    def lines(self, values: Any) -> np.ndarray:
        return (values if isinstance(values, Symbol) else self.elementwise("copy", values)).ids

    def matmul(self, left: Any, right: Any) -> Symbol:
        """One of the two is a constant matrix, or on the right a constant vector."""
        if isinstance(left, Symbol):
            rows = self.matmul(np.atleast_2d(right.T), left[..., None])[..., 0]
            return rows if right.ndim == 2 else rows[..., 0]
        return self.step("matmul", (*right.shape[:-2], len(left), 1), left, right.ids.ravel())

    def sum(self, x: Symbol, *, axis: int) -> Symbol:
        return Symbol(self, np.moveaxis(x.ids, axis, -1)) @ np.ones(x.shape[axis])

    def any(self, _: Symbol) -> bool:
        """It is asked only for relative accuracy in a slope's tail, which adds nothing here."""
        return False


@dataclass(frozen=True)
class Recording:
    recorder: Recorder
    inputs: list[str]
    outputs: dict[str, int]
    """Each one's id, by its name."""
    legend: list[str]
    """Lines that explain the inputs and outputs, safe inside any target's line comment."""
    ranges: np.ndarray
    """The inputs' lowest and highest values in training, (2, D), with their `spreads`."""
    spreads: np.ndarray
    results: Scale
    """Of the values that it predicts, in the user's units."""

    @cached_property
    def steps(self) -> list[Node]:
        """Those that the outputs depend on."""
        needed, steps = np.zeros(self.recorder.size, bool), []
        needed[list(self.outputs.values())] = True
        for step in self.recorder.nodes[:0:-1]:
            if needed[step.ids].any():
                steps.append(step)
                for ids in filter(are_ids, step.arguments):
                    needed[ids] = True
        return steps[::-1]

    @property
    def stored(self) -> int:
        return sum(a.size for step in self.steps for a in step.arguments if not are_ids(a))

    @property
    def products(self) -> int:
        """How many terms its matrix products have when they are written out."""
        each = [(s.arguments[0], len(s.ids)) for s in self.steps if s.operation == "matmul"]
        return sum(int(np.count_nonzero(table)) * size // len(table) for table, size in each)


def are_ids(argument: np.ndarray) -> bool:
    return argument.dtype.kind == "i"


def require_at_most(most: int, numbers: int, what: str) -> None:
    if numbers > most:
        raise ValueError(
            f"this model needs {numbers:,} numbers, and {what} holds at most {most:,}; "
            "prune it first (hessnet prune, or model.prune) and export the result"
        )
