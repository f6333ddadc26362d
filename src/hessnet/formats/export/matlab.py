"""A function for MATLAB (R2016b or later) and Octave."""

import re
from dataclasses import replace

from hessnet.formats.export.dialect import (
    FARTHEST_TEXT,
    Dialect,
    encoded,
    is_short,
    table_lines,
    variables,
)
from hessnet.formats.export.program import Program, Value

_MATLAB = Dialect(
    comment="%",
    assignment="{} = {};",
    input=lambda d: f"x({d + 1})",
    helpers={
        "where": "function r = where(c, a, b)\n    r = a + zeros(size(c));\n"
        "    b = b + zeros(size(c));\n    r(~c) = b(~c);\nend\n",
        "clip": "function r = clip(a, low, high)\n    r = min(max(a, low), high);\nend\n",
        "standard": "function r = standard(x, centre, spread)\n    r = ~isnan(x) * "
        f"min(max((x - centre) / spread, -{FARTHEST_TEXT}), {FARTHEST_TEXT});\nend\n",
        "square": "function r = square(a)\n    r = a .* a;\nend\n",
    },
    spelling={"power": "power"},
    continuation=" ...",
)
_ON_MATRICES = replace(_MATLAB, spelling={"power": "power", "multiply": ".*", "divide": "./"})
_ROWS = """\
    if size(X, 2) ~= {inputs}
        error('X must have {inputs} columns, not %d', size(X, 2));
    end
    Y = zeros(size(X, 1), {outputs});
    for n = 1:size(X, 1)
        Y(n, :) = one_row(double(X(n, :)).');
    end
end"""
_STRUCTURAL = {
    "matmul": "{} * {}",
    "take": "{}({} + 1, :)",
    "transpose": "{}.'",
    "sum": "sum({}, 1)",
    "max": "max({}, [], 1)",
}
# Keywords, and functions that the file calls, which a file of that name would hide.
_RESERVED = """abs asinh break case catch classdef clip continue cos do double else elseif end error
    exp for function global if isempty isnan log1p max min one_row otherwise parfor persistent power
    reshape return sin size spmd sqrt square sscanf standard sum switch
    tanh try until where while zeros"""


def render(program: Program, name: str) -> bytes:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,62}", name) or name in _RESERVED.split():
        raise ValueError(
            f"MATLAB names a function after its file, and {name!r} cannot be that name; "
            "use one such as my_model.m"
        )
    if is_short(program):
        definitions, body = _MATLAB.formula(program)
        body.append(_MATLAB.statement("y", f"[{', '.join(program.outputs.names)}]"))
    else:
        definitions, body = _MATLAB.definitions(program.steps), _with_tables(program)
    usage = [f"Y = {name}(X) gives a row of outputs for each row of inputs."]
    rows = _ROWS.format(inputs=len(program.inputs), outputs=len(program.outputs))
    return encoded(
        [f"function Y = {name}(X)", *_MATLAB.heading(usage, program), rows],
        ["function y = one_row(x)", *body, "end"],
        definitions,
    )


def _with_tables(program: Program) -> list[str]:
    """The tables are text, read once: a long matrix literal is slow to parse."""
    names = variables(program)
    names |= {id(table): f"c{{{n}}}" for n, table in enumerate(program.tables, 1)}
    lines = ["persistent c", "if isempty(c)", "    read = {};"]
    for table in program.tables:
        text = " ...\n".join(f"'{line} '" for line in table_lines(table, " "))
        lines.append(f"    read{{end + 1}} = reshape(sscanf([{text}], '%f'), [], {len(table)}).';")
    lines += ["    c = read;", "end"]
    lines += [f"{names[id(step)]} = {_step(step, names)};" for step in program.steps]
    return [f"    {line}" for line in (*lines, f"y = {names[id(program.outputs)]};")]


def _step(step: Value, names: dict[int, str]) -> str:
    args = [names[id(arg)] for arg in step.args]
    if step.op == "concatenate":
        return f"[{'; '.join(args)}]"
    if step.op in _STRUCTURAL:
        return _STRUCTURAL[step.op].format(*args)
    return _ON_MATRICES.applied(step.op, args)
