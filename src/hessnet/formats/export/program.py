"""Matrices that record what NumPy code does to them, and the program that results.

A value is (units, seeds) for one row of data. What does not depend on the row stays a NumPy array.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from types import ModuleType
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_births = count()


class Value(NDArrayOperatorsMixin):
    """`op` is a NumPy function's name. Take, concatenate, sum and max work along the first axis."""

    dtype, itemsize, device = np.dtype(float), 8, "cpu"
    __hash__ = object.__hash__

    def __init__(self, op: str, args: Sequence[Any], shape: tuple[int, ...]) -> None:
        self.op, self.args, self.shape, self.birth = op, tuple(args), shape, next(_births)
        self.names: Sequence[str] = ()
        """Of its entries, where a reader would know them by name."""

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def T(self) -> "Value":
        if self.op == "transpose":
            return self.args[0]
        return Value("transpose", [self], self.shape[::-1])

    def __getitem__(self, rows: Any) -> "Value":
        index = np.atleast_1d(np.arange(len(self))[rows])
        if np.array_equal(index, np.arange(len(self))):
            return self
        return Value("take", [self, index], (len(index), self.shape[1]))

    def sum(self, axis: int = 0, keepdims: bool = True) -> "Value":
        return self._reduced("sum", axis, keepdims)

    def max(self, axis: int = 0, keepdims: bool = True) -> "Value":
        return self._reduced("max", axis, keepdims)

    def mean(self, axis: int = 0, keepdims: bool = True) -> "Value":
        return self.sum(axis, keepdims) / len(self)

    def clip(self, low: float, high: float) -> "Value":
        return _elementwise("clip", self, low, high)

    def _reduced(self, op: str, axis: int, keepdims: bool) -> "Value":
        assert axis in (0, -2) and keepdims
        return Value(op, [self], (1, self.shape[1]))

    def __array_namespace__(self) -> ModuleType:
        return np

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **_out: Any) -> "Value":
        if ufunc is np.matmul:
            return Value("matmul", args, (len(args[0]), args[1].shape[1]))
        return _elementwise(ufunc.__name__, *args)

    def __array_function__(self, function: Any, _types: Any, args: Any, options: Any) -> Any:
        if function is np.any:
            return False  # asked only for relative accuracy in a slope's tail, which adds nothing
        if function is np.where:
            return _elementwise("where", *args)
        assert options.get("axis", 0) in (0, -2)
        if function is np.take:
            return self[args[1]]
        assert function is np.concatenate
        if len(parts := args[0]) == 1:
            return self
        return Value("concatenate", parts, (sum(map(len, parts)), self.shape[1]))


def _elementwise(op: str, *args: Any) -> Value:
    matrices = [a if isinstance(a, Value) else np.atleast_2d(np.asarray(a, float)) for a in args]
    return Value(op, matrices, np.broadcast_shapes(*(matrix.shape for matrix in matrices)))


def named(value: Any, names: Sequence[str]) -> Any:
    value.names = value.names or names
    return value


def numbered(value: Any, stem: str) -> Any:
    return named(value, [f"{stem}{n + 1}" for n in range(value.size)])


def in_order(results: Sequence[Any]) -> list[Any]:
    """All the recorded things that `results` depend on, in the order in which they were made."""
    found, waiting = {}, list(results)
    while waiting:
        one = waiting.pop()
        if hasattr(one, "birth") and one.birth not in found:
            found[one.birth] = one
            waiting += one.args
    return [found[birth] for birth in sorted(found)]


@dataclass(frozen=True)
class Program:
    inputs: Value
    outputs: Value
    legend: list[str]
    """Lines that explain the inputs and outputs, safe inside any target's line comment."""
    ranges: np.ndarray
    """The inputs' lowest and highest values in training, (2, D), with their `spreads`."""
    spreads: np.ndarray

    @cached_property
    def steps(self) -> list[Value]:
        return [value for value in in_order([self.outputs]) if value is not self.inputs]

    @cached_property
    def tables(self) -> list[np.ndarray]:
        constants = (arg for step in self.steps for arg in step.args if not isinstance(arg, Value))
        return list({id(table): table for table in constants}.values())

    @property
    def stored(self) -> int:
        return sum(table.size for table in self.tables)

    @property
    def products(self) -> int:
        """How many terms its matrix products have when they are written out."""
        each = (step for step in self.steps if step.op == "matmul")
        return sum(int(np.count_nonzero(step.args[0])) * step.shape[1] for step in each)

    def require_at_most(self, most: int, numbers: int, what: str) -> None:
        if numbers > most:
            raise ValueError(
                f"this model needs {numbers:,} numbers, and {what} holds at most {most:,}; "
                "prune it first (hessnet prune, or model.prune) and export the result"
            )
