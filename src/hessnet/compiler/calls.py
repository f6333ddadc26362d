"""For each loop of a schedule: the kernel that runs it, and the table that tells it where."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hessnet.compiler import kernels
from hessnet.compiler.emitter import LINE_STRIDE, Registers
from hessnet.compiler.schedule import Schedule
from hessnet.compiler.symbols import Node, Tape

SCRATCH, RESULT, LITERALS = range(3)
"""Slots among a program's arrays. Its vectors follow, and then its columns."""

_PANEL = 256  # lines that a sum over rows keeps in the cache at a time

type Kernel = tuple[Callable[..., None], tuple[Any, ...]]
"""One of `kernels`, and its arguments."""


class Call(NamedTuple):
    kernel: Kernel
    table: np.ndarray

    @classmethod
    def of(cls, kernel: Kernel, *parts: Any) -> Call:
        """The table's header has each part that is a number, and where each array begins."""
        header, arrays, end = [], [], len(parts)
        for part in parts:
            header.append(end if np.ndim(part) else part)
            if np.ndim(part):
                arrays.append(np.ravel(part))
                end += len(arrays[-1])
        return cls(kernel, np.concatenate([header, *arrays], dtype=np.int32))


class Calls:
    def __init__(self, tape: Tape, plan: Schedule, registers: Registers) -> None:
        self.tape, self.plan, self.registers = tape, plan, registers
        self.lanes = registers.n_bytes // tape.dtype.itemsize

    def copy(self, kernel: Callable[..., None], slot: int, ids: np.ndarray) -> Call:
        """Between lines and the rows of an array."""
        return Call.of((kernel, (min(len(ids), self.lanes),)), slot, len(ids), self._offsets(ids))

    def elementwise(self, root: Node) -> Call:
        leaves = list({ids.tobytes(): ids for ids in self._leaves(root)}.values())
        numbers, steps = {ids.tobytes(): n for n, ids in enumerate(leaves)}, list[kernels.Step]()

        def number(argument: Any) -> int | kernels.Constant:
            if not isinstance(argument, np.ndarray):
                return kernels.Constant(float(argument))
            if (key := argument.tobytes()) not in numbers:
                maker = self._maker(argument)
                steps.append((maker.operation, tuple(map(number, maker.arguments))))
                numbers[key] = len(numbers)
            return numbers[key]

        number(root.ids)
        slots = list(map(self._slot, leaves))
        kernel = kernels.elementwise, (tuple(slot != SCRATCH for slot in slots), tuple(steps))
        places = np.stack([self._offsets(ids) for ids in [root.ids, *leaves]], axis=1)
        return Call.of(kernel, len(root.ids), places, *slots)

    def matmul(self, node: Node) -> Call:
        """With as many units in the registers as they hold."""
        left, right = node.arguments
        units, depth = left.shape[-2:]
        front = np.broadcast_shapes(left.shape[:-2], right.shape[:-1])
        weights = np.broadcast_to(self._offsets(left), (*front, units, depth))
        weights = weights.reshape(-1, units, depth)
        inputs = np.broadcast_to(self._offsets(right), (*front, depth))
        tiles, runs = _tiles(units, self.registers.number * 3 // 8), _even_runs(weights[0])
        jobs = np.c_[
            np.repeat(depth * np.arange(len(weights)), len(tiles)),
            self._offsets(node.ids).reshape(-1, units)[:, tiles].reshape(-1, tiles.shape[1]),
            weights[:, tiles[:, :1], [run.start for run in runs]].reshape(-1, len(runs)),
        ]
        kernel = kernels.matmul, tiles.shape[1:]
        return Call.of(kernel, self._slot(left), len(jobs), len(runs), jobs, runs, inputs)

    def row_sum(self, node: Node, start: int) -> tuple[Call, tuple[int, ...]]:
        """Into the totals from `start` on. Also the shape that it has there, with padding."""
        left, right = node.arguments
        front = np.broadcast_shapes(left.shape[:-1], right.shape[:-1])
        broad = left.shape[-1] <= 2 and self.registers.number >= 32
        width = min(8 if broad else 4, 1 << (right.shape[-1] - 1).bit_length())
        lefts = self._padded_tiles(left, front, self.registers.number * 3 // 16)
        rights = self._padded_tiles(right, front, width, exact=True)
        (batches, down, height), across = lefts.shape, rights.shape[1]
        stride, panel = across * width, _PANEL // width
        # Each job takes one tile of the left lines through a panel of the right ones.
        b, a, d = np.mgrid[:batches, :across:panel, :down].reshape(3, -1)
        corners = (b * down + d) * height * stride + a * width
        jobs = np.c_[b * down + d, b * across + a, np.minimum(panel, across - a), corners]
        lines = np.union1d(lefts, rights)
        sizes = RESULT, start, stride, len(jobs), len(lines)
        call = Call.of((kernels.row_sum, (height, width)), *sizes, jobs, lefts, rights, lines)
        return call, (*front, down * height, stride)

    def _padded_tiles(
        self, ids: np.ndarray, front: tuple[int, ...], most: int, *, exact: bool = False
    ) -> np.ndarray:
        """(batches, tiles, lines of a tile). The last line fills up the last tile."""
        count = ids.shape[-1]
        tiles = -(-count // most)
        length = most if exact else -(-count // tiles)
        offsets = np.broadcast_to(self._offsets(ids), (*front, count))
        return offsets.take(np.arange(tiles * length), -1, mode="clip").reshape(-1, tiles, length)

    def _leaves(self, node: Node) -> list[np.ndarray]:
        leaves: list[np.ndarray] = []
        for ids in node.arguments:
            if isinstance(ids, np.ndarray):
                maker = self._maker(ids)
                leaves += self._leaves(maker) if maker in self.plan.fused else [ids]
        return leaves

    def _maker(self, ids: np.ndarray) -> Node:
        return self.tape.maker(ids.flat[0])

    def _slot(self, ids: np.ndarray) -> int:
        maker = self._maker(ids)
        return LITERALS + maker.arguments[0] if maker.shared else SCRATCH

    def _offsets(self, ids: np.ndarray) -> np.ndarray:
        stride = 1 if self._maker(ids).shared else LINE_STRIDE // self.tape.dtype.itemsize
        return self.plan.place[ids] * stride


class _Span(NamedTuple):
    start: int
    length: int
    by_unit: int
    by_input: int


def _even_runs(offsets: np.ndarray) -> list[_Span]:
    """Runs of columns that are evenly spaced in memory: a layer's weights, then its biases."""
    by_unit = offsets[1 % len(offsets)] - offsets[0]
    runs: list[_Span] = []
    for i, stride in enumerate(by_unit):
        step = offsets[0, i] - offsets[0, i - 1]
        if (
            runs
            and stride == runs[-1].by_unit
            and (runs[-1].length == 1 or step == runs[-1].by_input)
        ):
            runs[-1] = runs[-1]._replace(length=runs[-1].length + 1, by_input=step)
        else:
            runs.append(_Span(i, 1, stride, 0))
    return runs


def _tiles(count: int, most: int) -> np.ndarray:
    """Runs of equal length that cover `range(count)`. The last may overlap the one before."""
    tiles = -(-count // most)
    length = -(-count // tiles)
    return np.minimum(length * np.arange(tiles), count - length)[:, None] + np.arange(length)
