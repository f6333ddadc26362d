"""From a pass written against the array namespace to a function in machine code."""

import ctypes
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from llvmlite import binding, ir

from hessnet.compiler.emitter import INDEX, LINE_BYTES, LINE_STRIDE, POINTER, Emitter, Registers
from hessnet.compiler.loops import Loops
from hessnet.compiler.schedule import NOT_ELEMENTWISE, Schedule, schedule
from hessnet.compiler.symbols import Node, RowSum, Tape
from hessnet.compiler.vectors import ELEMENTWISE

_ALIGNMENT = 64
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
        self._scratch_bytes = plan.lines * LINE_STRIDE + _ALIGNMENT
        self._literals = np.array(tape.literals, dtype)
        module, self._tables = self._write(tape, plan, results, len(shapes), len(present))
        self._function = machine_code(module)

    def __call__(self, rows: int, vectors: list[Any], columns: list[Any], result: Any) -> None:
        """Write the rows to `result`, or add the sums to it. All are C-ordered, of this dtype."""
        scratch = np.empty(self._scratch_bytes, np.uint8)
        self._function(rows, *[a.ctypes.data for a in (scratch, result, *vectors, *columns)])

    def sums(self, totals: np.ndarray) -> dict[Any, np.ndarray]:
        """Each named sum, as a view of the totals."""
        return {
            name: totals[span].reshape(padded)[..., :height, :width]
            for name, (span, padded, height, width) in self._sums.items()
        }

    def _write(
        self, tape: Tape, plan: Schedule, results: list[Any], n_vectors: int, n_columns: int
    ) -> tuple[Any, np.ndarray]:
        module = ir.Module()
        signature = ir.FunctionType(
            ir.VoidType(), [INDEX] + [POINTER] * (2 + n_vectors + n_columns)
        )
        function = ir.Function(module, signature, "run")
        rows, scratch, result, *arrays = function.args
        entry, body = function.append_basic_block(), function.append_basic_block()
        builder = ir.IRBuilder(body)
        code = Emitter(builder, self.dtype, host()[0])
        code.tables = builder.phi(POINTER)  # their address is known only once all are written
        aligned = code.offset(_ALIGNMENT - 1, builder.ptrtoint(scratch, INDEX))
        code.scratch = builder.inttoptr(builder.and_(aligned, INDEX(-_ALIGNMENT)), POINTER)
        literals = builder.inttoptr(INDEX(self._literals.ctypes.data), POINTER)
        loops = Loops(code, tape, plan, [literals, *arrays[:n_vectors]])
        names = {node: name for name, node in results}

        block_rows = LINE_BYTES // self.dtype.itemsize
        with code.loop(rows, block_rows) as first:
            code.rows = code.least(builder.sub(rows, first), block_rows)
            for node in plan.loops:
                if node.operation == "read":
                    column = arrays[n_vectors + node.arguments[0]]
                    loops.read(node, code.at(column, code.offset(0, first, len(node.ids))))
                elif node.operation == "write":
                    loops.write(
                        node, code.at(result, code.offset(0, first, len(node.arguments[0])))
                    )
                elif node.operation == "sum":
                    known = self._sums.get(names[node])
                    start = known[0].start if known else self.n_totals
                    padded = loops.sum(node, code.at(result, start))
                    span = slice(start, start + math.prod(padded))
                    height, width = (ids.shape[-1] for ids in node.arguments)
                    self._sums[names[node]] = span, padded, height, width
                    self.n_totals = max(self.n_totals, span.stop)
                elif node.operation == "matmul":
                    loops.matmul(node)
                else:
                    loops.elementwise(node)
        builder.ret_void()

        tables = np.concatenate(code.entries)
        builder.position_at_end(entry)
        code.tables.add_incoming(builder.inttoptr(INDEX(tables.ctypes.data), POINTER), entry)
        builder.branch(body)
        return module, tables


def _results(tape: Tape, returned: Any) -> list[tuple[Any, Node]]:
    if hasattr(returned, "shape"):
        return [(None, Node("write", _NO_LINES, (tape.lines(returned).ravel(),)))]
    parts: list[tuple[Any, RowSum]] = list(returned)
    return [(name, Node("sum", _NO_LINES, tuple(part))) for name, part in parts]


@cache
def host() -> tuple[Registers, dict[str, str]]:
    """This processor's vector registers, and its description for LLVM."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = binding.get_host_cpu_features()
    if features.get("avx512f"):
        registers = Registers(64, 32)
    elif features.get("avx"):
        registers = Registers(32, 16)
    else:
        registers = Registers(16, 16)
    return registers, {"cpu": binding.get_host_cpu_name(), "features": features.flatten()}


def machine_code(module: Any) -> Callable[..., None]:
    """The module's function "run", whose arguments are whole numbers and addresses."""
    target = binding.Target.from_triple(binding.get_process_triple())
    machine = target.create_target_machine(**host()[1], opt=2, jit=True)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(str(module)), machine)
    engine.finalize_object()
    kinds = [
        ctypes.c_int64 if a.type == INDEX else ctypes.c_void_p for a in module.globals["run"].args
    ]
    function: Any = ctypes.CFUNCTYPE(None, *kinds)(engine.get_function_address("run"))
    function.engine = engine  # it owns the code, and must live as long as any caller
    return function
