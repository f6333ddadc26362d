"""From a pass written against the array namespace to a list of calls of machine code."""

import ctypes
import math
import struct
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, cast

import numpy as np

from hessnet.compiler import kernels
from hessnet.compiler.calls import LITERALS, RESULT, Call, Calls
from hessnet.compiler.crew import run_lanes
from hessnet.compiler.emitter import ALIGNMENT, LINE_BYTES, LINE_STRIDE
from hessnet.compiler.machine import driver, host, kernel_addresses
from hessnet.compiler.schedule import NOT_ELEMENTWISE, schedule
from hessnet.compiler.symbols import Node, RowSum, Tape
from hessnet.compiler.vectors import ELEMENTWISE

_STRUCTURAL = "where", *NOT_ELEMENTWISE
_NO_LINES = np.empty(0, np.intp)


class Untraceable(Exception):
    """The function uses an operation that the compiler lacks."""


class Program:
    """`function(columns, *vectors)`, compiled for any number of rows.

    `columns` are arrays of rows, each with so many `widths` (None for an absent one), and the
    `vectors` have the given `shapes`. The function returns rows, or named sums over the rows.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        dtype: np.dtype,
        widths: Sequence[int | None],
        shapes: Sequence[tuple[int, ...]],
    ) -> None:
        tape = Tape(dtype)
        present = [i for i, width in enumerate(widths) if width is not None]
        columns: list[Any] = [None] * len(widths)
        for slot, i in enumerate(present):
            columns[i] = tape.step("read", (1, widths[i] or 0), slot)
        vectors = [tape.step("shared", shape, i, 0) for i, shape in enumerate(shapes, 1)]
        try:
            results = _results(tape, function(columns, *vectors))
        except (AttributeError, TypeError) as error:
            raise Untraceable from error
        if lacking := {node.operation for node in tape.nodes} - {*ELEMENTWISE, *_STRUCTURAL}:
            raise Untraceable(lacking)
        plan = schedule(tape, [node for _, node in results])

        self.dtype = dtype
        self._sums: dict[Any, tuple[slice, tuple[int, ...], int, int]] = {}
        self.n_totals = 0
        self._scratch_bytes = plan.lines * LINE_STRIDE + ALIGNMENT
        self._literals = np.array(tape.literals, dtype)
        planner, names = Calls(tape, plan, host()[0]), {node: name for name, node in results}
        first_column = LITERALS + 1 + len(shapes)
        calls = [self._call(planner, node, first_column, names.get(node)) for node in plan.loops]
        self._tables = [call.table for call in calls]
        code = kernel_addresses((call.kernel for call in calls), dtype, planner.registers)
        self._calls = np.c_[code, [table.ctypes.data for table in self._tables]].astype(np.uintp)
        self._run = driver()
        self._driver = ctypes.cast(cast(Any, self._run), ctypes.c_void_p).value or 0
        self._settings = LINE_BYTES // dtype.itemsize, len(calls), self._calls.ctypes.data
        self._pointers = struct.Struct(f"{first_column + len(present)}P")

    def __call__(self, rows: int, vectors: list[Any], columns: list[Any], result: Any) -> None:
        """Write the rows to `result`, or add the sums to it. All are C-ordered, of this dtype."""
        scratch = np.empty(self._scratch_bytes, np.uint8)
        arrays = scratch, result, self._literals, *vectors, *columns
        self._run(0, rows, *self._settings, self._pointers.pack(*map(id, arrays)))

    def in_lanes(
        self, edges: Sequence[int], vectors: list[Any], columns: list[Any], results: Sequence[Any]
    ) -> None:
        """The same on several threads, for the rows between each two `edges` and their result."""
        scratches = [np.empty(self._scratch_bytes, np.uint8) for _ in results]
        shared, records = list(map(id, (self._literals, *vectors, *columns))), list[int]()
        for (start, stop), scratch, result in zip(pairwise(edges), scratches, results, strict=True):
            records += start, stop - start, id(scratch), id(result), *shared
        run_lanes((self._driver, *self._settings), records, len(results))

    def sums(self, totals: np.ndarray) -> dict[Any, np.ndarray]:
        """Each named sum, as a view of the totals."""
        return {
            name: totals[span].reshape(padded)[..., :height, :width]
            for name, (span, padded, height, width) in self._sums.items()
        }

    def _call(self, planner: Calls, node: Node, first_column: int, name: Any) -> Call:
        if node.operation == "read":
            return planner.copy(kernels.read, first_column + node.arguments[0], node.ids)
        if node.operation == "write":
            return planner.copy(kernels.write, RESULT, node.arguments[0])
        if node.operation != "sum":
            return planner.matmul(node) if node.operation == "matmul" else planner.elementwise(node)
        start = self._sums[name][0].start if name in self._sums else self.n_totals
        call, padded = planner.row_sum(node, start)
        span = slice(start, start + math.prod(padded))
        height, width = (ids.shape[-1] for ids in node.arguments)
        self._sums[name] = span, padded, height, width
        self.n_totals = max(self.n_totals, span.stop)
        return call


def _results(tape: Tape, returned: Any) -> list[tuple[Any, Node]]:
    if hasattr(returned, "shape"):
        return [(None, Node("write", _NO_LINES, (tape.lines(returned).ravel(),)))]
    parts: list[tuple[Any, RowSum]] = list(returned)
    return [(name, Node("sum", _NO_LINES, tuple(part))) for name, part in parts]
