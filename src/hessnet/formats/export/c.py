"""C99 that needs only math.h. It allocates nothing and keeps no state."""

import re
from collections.abc import Iterator
from typing import Any

from hessnet.formats.export.dialect import (
    FARTHEST_TEXT,
    Dialect,
    encoded,
    is_short,
    table_lines,
    variables,
)
from hessnet.formats.export.program import Program, Value

_C = Dialect(
    comment="//",
    assignment="const double {} = {};",
    input="x[{}]".format,
    helpers={
        "isnan": "static double missing(double a) { return isnan(a) ? 1 : 0; }",
        "where": "static double where(double c, double a, double b) { return c != 0 ? a : b; }",
        "clip": "static double clip(double a, double low, double high)\n"
        "{\n    return fmin(fmax(a, low), high);\n}",
        "standard": "static double standard(double x, double centre, double spread)\n{\n"
        "    if (isnan(x)) return 0;\n"
        f"    return fmin(fmax((x - centre) / spread, -{FARTHEST_TEXT}), {FARTHEST_TEXT});\n}}",
        "square": "static double square(double a) { return a * a; }",
        "matmul": """
static void multiply(int rows, int inner, int columns, const double *a, const double *b, double *c)
{
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++) {
            double sum = 0;
            for (int k = 0; k < inner; k++) sum += a[i * inner + k] * b[k * columns + j];
            c[i * columns + j] = sum;
        }
}""",
    },
    spelling={"isnan": "missing", "absolute": "fabs", "maximum": "fmax"},
)
_MOST_ON_STACK = 500_000  # numbers: half of the usual 8 MB
_SIGNATURE = "void predict(const double *x, double *y)"


def render(program: Program, _name: str) -> bytes:
    last_input, last_output = len(program.inputs) - 1, len(program.outputs) - 1
    usage = [
        f"{_SIGNATURE};",
        f"reads one row from x[0..{last_input}] and writes y[0..{last_output}].",
        "Link with -lm. Do not compile with -ffast-math, which hides missing values (NAN).",
    ]
    if is_short(program):
        definitions, body = _C.formula(program)
        body += [f"    y[{k}] = {name};" for k, name in enumerate(program.outputs.names)]
    else:
        names = variables(program)
        sizes = {names[id(step)]: step.size for step in program.steps}
        program.require_at_most(_MOST_ON_STACK, sum(sizes.values()), "a C function's stack")
        usage.append(f"Its arrays take {8 * sum(sizes.values()):,} bytes of stack.")
        definitions = [*_C.definitions(program.steps), "", *_tables(program, names)]
        arrays = [f"double {name}[{size}];" for name, size in sizes.items()]
        body = [f"    {line}" for line in (*arrays, *_loops(program, names))]
    heading = _C.heading(usage, program)
    return encoded(heading, ["#include <math.h>"], definitions, [_SIGNATURE, "{", *body, "}"])


def _tables(program: Program, names: dict[int, str]) -> Iterator[str]:
    for table in program.tables:
        kind = "double" if table.ndim == 2 else "int"
        rows = ",\n    ".join(table_lines(table, ","))
        yield f"static const {kind} {names[id(table)]}[] = {{{rows}}};"


def _loops(program: Program, names: dict[int, str]) -> Iterator[str]:
    for step in program.steps:
        yield from _step(step, names)
    yield _each((len(program.outputs), 1), f"y[i] = {names[id(program.outputs)]}[i];")


def _step(step: Value, names: dict[int, str]) -> Iterator[str]:
    def at(matrix: Any, i: str = "i", j: str = "j") -> str:
        rows, columns = matrix.shape
        place = [i if columns == 1 else f"({i}) * {columns}"] * (rows > 1) + [j] * (columns > 1)
        return f"{names[id(matrix)]}[{' + '.join(place) or 0}]"

    first, own = step.args[0], at(step)
    match step.op:
        case "matmul":
            matrices = ", ".join(names[id(matrix)] for matrix in (*step.args, step))
            yield f"multiply({len(first)}, {first.shape[1]}, {step.shape[1]}, {matrices});"
        case "take":
            yield _each(step.shape, f"{own} = {at(first, f'{names[id(step.args[1])]}[i]')};")
        case "transpose":
            yield _each(step.shape, f"{own} = {at(first, 'j', 'i')};")
        case "concatenate":
            start = 0
            for part in step.args:
                yield _each(part.shape, f"{at(step, f'{start} + i')} = {at(part)};")
                start += len(part)
        case "sum" | "max":
            joined = _C.applied("add" if step.op == "sum" else "maximum", [own, at(first)])
            yield _each(step.shape, f"{own} = {'0' if step.op == 'sum' else '-HUGE_VAL'};")
            yield _each(first.shape, f"{own} = {joined};")
        case _:
            yield _each(step.shape, f"{own} = {_C.applied(step.op, map(at, step.args))};")


def _each(shape: tuple[int, ...], statement: str) -> str:
    for index, size in zip("ji", shape[::-1], strict=True):
        if size > 1 or re.search(rf"\b{index}\b", statement):
            statement = f"for (int {index} = 0; {index} < {size}; {index}++) {statement}"
    return statement
