"""Python that needs only its standard library. A matrix is a list of rows."""

from hessnet.formats.export.dialect import (
    FARTHEST_TEXT,
    Dialect,
    encoded,
    is_short,
    table_lines,
    variables,
)
from hessnet.formats.export.program import Program, Value

_PYTHON = Dialect(
    comment="#",
    assignment="{} = {}",
    input="x[{}]".format,
    helpers={
        **{op: f"from math import {op}" for op in ("cos", "isnan", "log1p", "sin", "sqrt", "tanh")},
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

def table(columns, text):
    numbers = list(map(float, text.split()))
    return [numbers[n : n + columns] for n in range(0, len(numbers), columns)]


def multiply(a, b):
    columns = list(zip(*b))
    return [[sum(map(operator.mul, row, column)) for column in columns] for row in a]


def stretched(*lists):
    size = max(map(len, lists))
    return zip(*(one if len(one) == size else one * size for one in lists))


def each(function, *matrices):
    return [[function(*cells) for cells in stretched(*rows)] for rows in stretched(*matrices)]
"""
_OPENING = """
def predict(x):
    x = [math.nan if value is None else float(value) for value in x]
    if len(x) != {0}:
        raise ValueError("predict takes {0} inputs, not %d" % len(x))"""
_STRUCTURAL = {
    "matmul": "multiply({}, {})",
    "take": "[{}[int(i)] for i, in {}]",
    "transpose": "list(zip(*{}))",
    "sum": "[list(map(sum, zip(*{})))]",
    "max": "[list(map(max, zip(*{})))]",
}


def render(program: Program, _name: str) -> bytes:
    if is_short(program):
        definitions, body = _PYTHON.formula(program)
        body.append(f"    return [{', '.join(program.outputs.names)}]")
    else:
        names = variables(program)
        definitions = ["import operator", *_PYTHON.definitions(program.steps), _MATRICES, ""]
        for table in program.tables:
            text = "\n".join(table_lines(table, " "))
            definitions.append(f'{names[id(table)]} = table({table[0].size}, """{text}""")')
        body = ["    x = [[value] for value in x]"]
        body += [f"    {names[id(step)]} = {_step(step, names)}" for step in program.steps]
        body.append(f"    return [value for value, in {names[id(program.outputs)]}]")
    function = [_OPENING.format(len(program.inputs)), *body]
    return encoded(_PYTHON.heading(_USAGE, program), ["import math", *definitions], function)


def _step(step: Value, names: dict[int, str]) -> str:
    args = [names[id(arg)] for arg in step.args]
    if step.op == "concatenate":
        return " + ".join(args)
    if step.op in _STRUCTURAL:
        return _STRUCTURAL[step.op].format(*args)
    cells = "abc"[: len(args)]
    return f"each(lambda {', '.join(cells)}: {_PYTHON.applied(step.op, cells)}, {', '.join(args)})"
