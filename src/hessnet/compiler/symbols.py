"""An array namespace that computes nothing and writes down what is asked of it.

A pass is traced on a block of one row. Each number then stands for a *line*: that number in
all the rows of a block. A `Symbol` is an array of line ids, so slices, transposes, broadcasts
and concatenations cost nothing. Export records a model's prediction on the same symbols.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin


@dataclass(eq=False)
class Node:
    """One step. It makes the lines `ids` from `arguments`: arrays of ids, or plain numbers."""

    operation: str
    ids: np.ndarray
    arguments: tuple[Any, ...] = ()

    @property
    def shared(self) -> bool:
        """Whether its numbers are the same in every row, as weights are."""
        return self.operation == "shared"


class RowSum(NamedTuple):
    """`left @ right.T` over the rows, which only a pass's result can be."""

    left: np.ndarray
    right: np.ndarray


@dataclass
class Tape:
    """The steps so far. It is also the namespace of its symbols."""

    dtype: np.dtype
    nodes: list[Node] = field(default_factory=list)
    literals: list[float] = field(default_factory=list)
    size: int = 0
    _starts: list[int] = field(default_factory=list)
    _sigmoids: dict[bytes, np.ndarray] = field(default_factory=dict)

    def step(self, operation: str, shape: Sequence[int], *arguments: Any) -> Symbol:
        ids = np.arange(self.size, self.size + math.prod(shape))
        self._starts.append(self.size)
        self.size += len(ids)
        self.nodes.append(Node(operation, ids, arguments))
        return Symbol(self, ids.reshape(shape))

    def maker(self, line: int) -> Node:
        return self.nodes[bisect_right(self._starts, line) - 1]

    def makers(self, ids: np.ndarray) -> list[Node]:
        if (first := self.maker(ids.min())) is self.maker(ids.max()):
            return [first]
        return [self.nodes[i - 1] for i in np.unique(np.searchsorted(self._starts, ids, "right"))]

    def symbol(self, values: Any) -> Symbol:
        """Constants become shared numbers of source 0, at their place among the literals."""
        if isinstance(values, Symbol):
            return values
        start = len(self.literals)
        self.literals += np.ravel(values).tolist()
        return self.step("shared", np.shape(values), 0, start)

    def lines(self, values: Any) -> np.ndarray:
        """The ids of `values`, with any shared numbers first spread over the rows."""
        symbol = self.symbol(values)
        return (self.elementwise("copy", symbol) if symbol.shared else symbol).ids

    def elementwise(self, operation: str, *operands: Any) -> Symbol:
        operands = tuple(o if np.isscalar(o) else self.symbol(o) for o in operands)
        shape = np.broadcast_shapes(*(o.shape for o in operands if isinstance(o, Symbol)))
        arguments = [
            np.broadcast_to(o.ids, shape).flatten() if isinstance(o, Symbol) else o
            for o in operands
        ]
        return self.step(operation, shape, *arguments)

    def sigmoid(self, x: Symbol) -> Symbol:
        """Kept, since the slopes of gated units ask for it again."""
        if (key := x.ids.tobytes()) not in self._sigmoids:
            self._sigmoids[key] = self.elementwise("sigmoid", x).ids
        return Symbol(self, self._sigmoids[key].reshape(x.shape))

    def matmul(self, left: Any, right: Any) -> Any:
        left = self.symbol(left)
        if left.ndim == 2 and _is_basis(right):
            return left.T[..., None]
        if not left.shared and isinstance(right, Symbol) and right.shared:  # a row times weights
            return self.matmul(right.T, left[..., None])[..., 0]
        if not left.shared:
            return RowSum(left.ids[..., 0], self.lines(right)[..., 0, :])
        shape = (*np.broadcast_shapes(left.shape[:-2], right.shape[:-2]), left.shape[-2], 1)
        return self.step("matmul", shape, left.ids, self.lines(right)[..., 0])

    def concat(self, parts: Sequence[Any], axis: int = 0) -> Symbol:
        return Symbol(self, np.concatenate([self.lines(part) for part in parts], axis))

    concatenate = concat

    def stack(self, parts: Sequence[Any]) -> Symbol:
        return self.concat([part[None] for part in parts])

    def take(self, x: Symbol, index: np.ndarray, *, axis: int) -> Symbol:
        return x.take(index, axis)

    def permute_dims(self, x: Symbol, axes: tuple[int, ...]) -> Symbol:
        return Symbol(self, x.ids.transpose(axes))

    def fold(self, operation: str, x: Symbol) -> Symbol:
        """Reduce along the first axis, half against half."""
        while len(x) > 1:
            half = len(x) // 2
            x = self.concat([self.elementwise(operation, x[:half], x[-half:]), x[half:-half]])
        return x[0]

    def max(self, x: Symbol, *, axis: int) -> Symbol:
        return self.fold("maximum", Symbol(self, np.moveaxis(x.ids, axis, 0)))

    def min(self, x: Symbol, *, axis: int) -> Symbol:
        return -self.max(-x, axis=axis)

    def sum(self, x: Symbol, *, axis: int) -> Symbol:
        return self.fold("add", Symbol(self, np.moveaxis(x.ids, axis, 0)))

    def ones(self, shape: tuple[int, ...], **_: Any) -> Symbol:
        """As lines, so that multiplying by them spreads any constant over the rows."""
        return Symbol(self, self.lines(np.ones(shape)))

    def any(self, _: Symbol) -> bool:
        """Not known until the code runs; `where` then skips a branch that no row takes."""
        return True

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if isinstance(function := getattr(np, name, None), np.ufunc) or name in ("where", "erfc"):
            return lambda *operands: self.elementwise(
                getattr(function, "__name__", name), *operands
            )
        if name in ("arange", "asarray", "eye", "zeros"):
            return getattr(np, name)
        raise AttributeError(name)


class Symbol(NDArrayOperatorsMixin):
    device = "cpu"

    def __init__(self, tape: Tape, ids: np.ndarray) -> None:
        self.tape, self.ids = tape, ids
        self.shape, self.ndim = ids.shape, ids.ndim
        self.dtype, self.itemsize = tape.dtype, tape.dtype.itemsize

    @property
    def shared(self) -> bool:
        return self.ids.size > 0 and self.tape.maker(self.ids.flat[0]).shared

    @property
    def T(self) -> Symbol:
        return Symbol(self.tape, self.ids.T)

    @property
    def mT(self) -> Symbol:
        return Symbol(self.tape, self.ids.mT)

    def reshape(self, *shape: Any) -> Symbol:
        return Symbol(self.tape, self.ids.reshape(*shape))

    def sum(self, axis: int, keepdims: bool = False) -> Symbol:
        total = self.tape.sum(self, axis=axis)
        return Symbol(self.tape, np.expand_dims(total.ids, axis)) if keepdims else total

    def mean(self, axis: int, keepdims: bool = False) -> Symbol:
        return self.sum(axis, keepdims) / self.shape[axis]

    def take(self, index: np.ndarray, axis: int) -> Symbol:
        return Symbol(self.tape, self.ids.take(index, axis))

    def sigmoid(self) -> Symbol:
        return self.tape.sigmoid(self)

    def clip(self, low: float, high: float) -> Symbol:
        return self.tape.elementwise("clip", self, low, high)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **_out: Any) -> Any:
        if ufunc is np.less:
            return self.tape.greater(*operands[::-1])
        return getattr(self.tape, ufunc.__name__)(*operands)

    def __array_function__(self, function: Any, _types: Any, operands: Any, options: Any) -> Any:
        return getattr(self.tape, function.__name__)(*operands, **options)

    def __array_namespace__(self, api_version: str | None = None) -> Tape:
        return self.tape

    def __getitem__(self, index: Any) -> Symbol:
        return Symbol(self.tape, self.ids[index])

    def __setitem__(self, index: Any, values: Symbol) -> None:
        self.ids = self.ids.copy()  # earlier steps may hold the old ids
        self.ids[index] = values.ids

    def __len__(self) -> int:
        return len(self.ids)


def _is_basis(seeds: Any) -> bool:
    """Whether it is a constant stack of unit columns, which pick columns and multiply nothing."""
    return type(seeds) is np.ndarray and np.array_equal(seeds, np.eye(len(seeds))[..., None])
