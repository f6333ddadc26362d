"""A gather whose index is the sum of two tables' rows, without the index ever being stored."""

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np
from llvmlite import ir

from hessnet.arrays.threads import compiler_lock
from hessnet.compiler.emitter import ENTRY, INDEX, POINTER, Emitter
from hessnet.compiler.machine import host, machine_code

_made: dict[np.dtype, Callable[..., None]] = {}


def gather(
    result: np.ndarray, flat: np.ndarray, tables: list[np.ndarray], rows: list[np.ndarray]
) -> None:
    """result[r, c] = flat[tables[0][rows[0][r], c] + tables[1][rows[1][r], c]].

    All are C-ordered; the tables and rows are int32.
    """
    if result.size:
        arrays = result, flat, *tables, *rows
        with compiler_lock if flat.dtype not in _made else nullcontext():
            function = _made[flat.dtype] = _made.get(flat.dtype) or _compiled(flat.dtype)
        function(*result.shape, *[array.ctypes.data for array in arrays])


def _compiled(dtype: np.dtype) -> Callable[..., None]:
    module = ir.Module()
    signature = ir.FunctionType(ir.VoidType(), [INDEX] * 2 + [POINTER] * 6)
    function = ir.Function(module, signature, "run")
    height, width, result, flat, *arrays = function.args
    builder = ir.IRBuilder(function.append_basic_block())
    code = Emitter(builder, dtype, host()[0])
    with code.loop(height) as r:
        starts = [code.offset(0, code.entry(rows, r), width) for rows in arrays[2:]]
        first, second = (
            builder.gep(table, [start], source_etype=ENTRY)
            for table, start in zip(arrays[:2], starts, strict=True)
        )
        row = code.at(result, code.offset(0, r, width))
        with code.loop(width) as c:
            source = code.at(flat, builder.add(code.entry(first, c), code.entry(second, c)))
            builder.store(builder.load(source, typ=code.scalar), code.at(row, c))
    builder.ret_void()
    return machine_code(module)
