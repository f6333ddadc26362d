"""Python that needs only its standard library."""

from typing import Any

from hessnet.formats.export.dialect import FARTHEST_TEXT, Dialect, encoded, is_short
from hessnet.formats.export.loops import Loop, LoopProgram
from hessnet.formats.export.recording import Recording

_FROM_MATH = "cos", "erfc", "expm1", "isnan", "log1p", "sin", "sqrt", "tanh"
_PYTHON = Dialect(
    comment="#",
    assignment="{} = {}",
    input="x[{}]".format,
    helpers={
        **{op: f"from math import {op}" for op in _FROM_MATH},
        "arcsinh": "from math import asinh",
        "exp": "\n\ndef exp(a):\n    return math.exp(min(a, 709.0))",
        "where": "\n\ndef where(condition, a, b):\n    return a if condition else b",
        "clip": "\n\ndef clip(a, low, high):\n    return min(max(a, low), high)",
        "standard": "\n\ndef standard(x, centre, spread):\n    return 0.0 if math.isnan(x) else "
        f"min(max((x - centre) / spread, -{FARTHEST_TEXT}), {FARTHEST_TEXT})",
        "square": "\n\ndef square(a):\n    return a * a",
    },
    bracketed=True,
)
_USAGE = [
    "predict(x) takes one row as a sequence of numbers, and returns a list.",
    "None also stands for a missing value.",
]
_MATRICES = """

def multiply(matrix, width, columns):
    rows = [matrix[n : n + width] for n in range(0, len(matrix), width)]
    columns = [columns[n : n + width] for n in range(0, len(columns), width)]
    return [sum(map(operator.mul, row, column)) for column in columns for row in rows]
"""
_OPENING = """
def predict(x):
    x = [math.nan if value is None else float(value) for value in x]
    if len(x) != {0}:
        raise ValueError("predict takes {0} inputs, not %d" % len(x))"""


def render(recording: Recording, _name: str) -> bytes:
    if is_short(recording):
        definitions, body = _PYTHON.formula(recording)
        body.append(f"    return [{', '.join(recording.outputs)}]")
    else:
        loops = LoopProgram(recording)
        helpers = _PYTHON.definitions({loop.operation for loop in loops.loops})
        definitions = ["import operator", *helpers, _MATRICES, ""]
        for table in loops.tables:
            kind, text = "int" if table.holds_places else "float", "\n".join(table.lines(" "))
            definitions.append(f'c{table.number} = list(map({kind}, """{text}""".split()))')
        body = [f"    v = x + [0.0] * {loops.size - len(recording.inputs)}"]
        body += [f"    {_list(loop.result)} = {_loop(loop)}" for loop in loops.loops]
        body.append(f"    return {_list(loops.outputs)}")
    function = [_OPENING.format(len(recording.inputs)), *body]
    imports = ["import math", "from math import nan", *definitions]
    return encoded(_PYTHON.heading(_USAGE, recording), imports, function)


def _loop(loop: Loop) -> str:
    if loop.operation == "matmul":
        table, columns = loop.operands
        return f"multiply({_list(table)}, {table.entries.shape[1]}, {_list(columns)})"
    each = dict(zip("abc", loop.operands, strict=False))
    lists = {cell: _list(own) for cell, own in each.items() if not isinstance(own, float)}
    text = _PYTHON.applied(loop.operation, [cell if cell in lists else each[cell] for cell in each])
    if not lists:
        return f"[{text}] * {len(loop.result)}"
    return f"map(lambda {', '.join(lists)}: {text}, {', '.join(lists.values())})"


def _list(operand: Any) -> str:
    if isinstance(operand, range):
        return f"v[{operand.start}:{operand.stop}]"
    return f"[v[i] for i in c{operand.number}]" if operand.holds_places else f"c{operand.number}"
