"""An array namespace that computes nothing and writes down what is asked of it.

A pass is traced on a block of one row. Each number then stands for a *line*: that number in
all the rows of a block. A `Symbol` is an array of line ids, so slices, transposes, broadcasts
and concatenations cost nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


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
class Trace:
    """The steps so far. It is also the namespace of its symbols."""

    dtype: np.dtype
    nodes: list[Node] = field(default_factory=list)
    literals: list[float] = field(default_factory=list)
    size: int = 0

    def step(self, operation: str, shape: Sequence[int], *arguments: Any) -> "Symbol":
        ids = np.arange(self.size, self.size + int(np.prod(shape)))
        self.size += len(ids)
        self.nodes.append(Node(operation, ids, arguments))
        return Symbol(self, ids.reshape(shape))

    def makers(self, ids: np.ndarray) -> list[Node]:
        starts = [node.ids[0] for node in self.nodes]
        return [self.nodes[i - 1] for i in np.unique(np.searchsorted(starts, ids, "right"))]

    def symbol(self, values: Any) -> "Symbol":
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

    def elementwise(self, operation: str, *operands: Any) -> "Symbol":
        operands = tuple(o if np.isscalar(o) else self.symbol(o) for o in operands)
        shape = np.broadcast_shapes(*(o.shape for o in operands if isinstance(o, Symbol)))
        arguments = [
            np.broadcast_to(o.ids, shape).flatten() if isinstance(o, Symbol) else o
            for o in operands
        ]
        return self.step(operation, shape, *arguments)

    def matmul(self, left: Any, right: Any) -> Any:
        left = self.symbol(left)
        if not left.shared:
            return RowSum(left.ids[..., 0], self.lines(right)[..., 0, :])
        shape = (*np.broadcast_shapes(left.shape[:-2], right.shape[:-2]), left.shape[-2], 1)
        return self.step("matmul", shape, left.ids, self.lines(right)[..., 0])

    def concat(self, parts: Sequence[Any], axis: int = 0) -> "Symbol":
        return Symbol(self, np.concatenate([self.lines(part) for part in parts], axis))

    def take(self, x: "Symbol", index: np.ndarray, *, axis: int) -> "Symbol":
        return Symbol(self, x.ids.take(index, axis))

    def permute_dims(self, x: "Symbol", axes: tuple[int, ...]) -> "Symbol":
        return Symbol(self, x.ids.transpose(axes))

    def fold(self, operation: str, x: "Symbol") -> "Symbol":
        """Reduce along the first axis, half against half."""
        while len(x) > 1:
            half = len(x) // 2
            x = self.concat([self.elementwise(operation, x[:half], x[-half:]), x[half:-half]])
        return x[0]

    def max(self, x: "Symbol", *, axis: int) -> "Symbol":
        return self.fold("maximum", Symbol(self, np.moveaxis(x.ids, axis, 0)))

    def min(self, x: "Symbol", *, axis: int) -> "Symbol":
        return -self.max(-x, axis=axis)

    def sum(self, x: "Symbol", *, axis: int) -> "Symbol":
        return self.fold("add", Symbol(self, np.moveaxis(x.ids, axis, 0)))

    def ones(self, shape: tuple[int, ...], **_: Any) -> "Symbol":
        """As lines, so that multiplying by them spreads any constant over the rows."""
        return Symbol(self, self.lines(np.ones(shape)))

    def any(self, _: "Symbol") -> bool:
        """Not known until the code runs; `where` then skips a branch that no row takes."""
        return True

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name in ("abs", "cos", "exp", "log1p", "maximum", "sin", "tanh", "where"):
            return lambda *operands: self.elementwise(name, *operands)
        if name in ("arange", "asarray", "eye", "zeros"):
            return getattr(np, name)
        raise AttributeError(name)


def _operator(operation: str, *, swapped: bool = False) -> Callable[..., "Symbol"]:
    def method(self: "Symbol", other: Any) -> "Symbol":
        return self.trace.elementwise(operation, *((other, self) if swapped else (self, other)))

    return method


class Symbol:
    __array_ufunc__ = None  # makes NumPy leave mixed arithmetic to the methods here
    device = "cpu"

    def __init__(self, trace: Trace, ids: np.ndarray) -> None:
        self.trace, self.ids = trace, ids
        self.shape, self.ndim = ids.shape, ids.ndim
        self.dtype, self.itemsize = trace.dtype, trace.dtype.itemsize

    @property
    def shared(self) -> bool:
        return any(node.shared for node in self.trace.makers(self.ids.flat[:1]))

    @property
    def T(self) -> "Symbol":
        return Symbol(self.trace, self.ids.T)

    @property
    def mT(self) -> "Symbol":
        return Symbol(self.trace, self.ids.mT)

    def reshape(self, *shape: Any) -> "Symbol":
        return Symbol(self.trace, self.ids.reshape(*shape))

    def __array_namespace__(self, api_version: str | None = None) -> Trace:
        return self.trace

    def __getitem__(self, index: Any) -> "Symbol":
        return Symbol(self.trace, self.ids[index])

    def __setitem__(self, index: Any, values: "Symbol") -> None:
        self.ids = self.ids.copy()  # earlier steps may hold the old ids
        self.ids[index] = values.ids

    def __len__(self) -> int:
        return len(self.ids)

    def __neg__(self) -> "Symbol":
        return -1 * self

    def __matmul__(self, other: Any) -> Any:
        return self.trace.matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return self.trace.matmul(other, self)

    __add__ = __radd__ = _operator("add")
    __mul__ = __rmul__ = _operator("multiply")
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", swapped=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", swapped=True)
    __lt__, __gt__ = _operator("less"), _operator("less", swapped=True)
    __eq__ = _operator("equal")  # type: ignore[assignment]
