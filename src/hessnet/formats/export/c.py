"""C99 that needs only math.h. It allocates nothing and keeps no state."""

from typing import Any

from hessnet.formats.export.dialect import FARTHEST_TEXT, Dialect, encoded, is_short
from hessnet.formats.export.loops import Loop, LoopProgram
from hessnet.formats.export.recording import Recording, require_at_most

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
    },
    spelling={"isnan": "missing", "absolute": "fabs", "maximum": "fmax"},
)
_MOST_ON_STACK = 500_000  # numbers: half of the usual 8 MB
_SIGNATURE = "void predict(const double *x, double *y)"


def render(recording: Recording, _name: str) -> bytes:
    last_input, last_output = len(recording.inputs) - 1, len(recording.outputs) - 1
    usage = [
        f"{_SIGNATURE};",
        f"reads one row from x[0..{last_input}] and writes y[0..{last_output}].",
        "Link with -lm. Do not compile with -ffast-math, which hides missing values (NAN).",
    ]
    if is_short(recording):
        definitions, body = _C.formula(recording)
        body += [f"    y[{k}] = {name};" for k, name in enumerate(recording.outputs)]
    else:
        loops = LoopProgram(recording)
        require_at_most(_MOST_ON_STACK, loops.size, "a C function's stack")
        usage.append(f"Its array takes {8 * loops.size:,} bytes of stack.")
        definitions = [*_C.definitions({loop.operation for loop in loops.loops}), ""]
        for table in loops.tables:
            short = table.fits_float32
            kind = "int" if table.holds_places else "float" if short else "double"
            rows = ",\n    ".join(table.lines(",", float32=short))
            definitions.append(f"static const {kind} c{table.number}[] = {{{rows}}};")
        first, last = f"double v[{loops.size}];", f"y[i] = {_at(loops.outputs)};"
        lines = [first, _each(last_input + 1, "v[i] = x[i];"), *map(_loop, loops.loops)]
        body = [f"    {line}" for line in (*lines, _each(last_output + 1, last))]
    heading = _C.heading(usage, recording)
    function = [_SIGNATURE, "{", *body, "}"]
    return encoded(heading, ["#include <math.h>", "#define nan NAN"], definitions, function)


def _loop(loop: Loop) -> str:
    count, own = len(loop.result), _at(loop.result)
    if loop.operation != "matmul":
        return _each(count, f"{own} = {_C.applied(loop.operation, map(_at, loop.operands))};")
    (table, columns), (height, width) = loop.operands, loop.operands[0].entries.shape
    left, right = (
        _at(table, f"i % {height} * {width} + k"),
        _at(columns, f"i / {height} * {width} + k"),
    )
    total = f"double sum = 0; for (int k = 0; k < {width}; k++) sum += {left} * {right};"
    return _each(count, f"{{ {total} {own} = sum; }}")


def _at(operand: Any, i: str = "i") -> Any:
    if isinstance(operand, float | range):
        return operand if isinstance(operand, float) else f"v[{operand.start} + {i}]"
    return f"v[c{operand.number}[{i}]]" if operand.holds_places else f"c{operand.number}[{i}]"


def _each(count: int, statement: str) -> str:
    return f"for (int i = 0; i < {count}; i++) {statement}"
