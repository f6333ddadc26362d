"""A function for MATLAB (R2016b or later) and Octave."""

import re
from dataclasses import replace
from typing import Any

from hessnet.formats.export.dialect import FARTHEST_TEXT, Dialect, encoded, is_short
from hessnet.formats.export.loops import Loop, LoopProgram
from hessnet.formats.export.recording import Recording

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
# Keywords, and functions that the file calls, which a file of that name would hide.
_RESERVED = """abs asinh break case catch classdef clip continue cos do double else elseif end erfc
    error exp expm1 for function global if isempty isnan log1p max min nan one_row
    otherwise parfor persistent power reshape return sin size spmd sqrt square sscanf standard
    switch tanh try until where while zeros"""


def render(recording: Recording, name: str) -> bytes:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,62}", name) or name in _RESERVED.split():
        raise ValueError(
            f"MATLAB names a function after its file, and {name!r} cannot be that name; "
            "use one such as my_model.m"
        )
    if is_short(recording):
        definitions, body = _MATLAB.formula(recording)
        body.append(_MATLAB.statement("y", f"[{', '.join(recording.outputs)}]"))
    else:
        body = _body(loops := LoopProgram(recording))
        definitions = _MATLAB.definitions({loop.operation for loop in loops.loops})
    usage = [f"Y = {name}(X) gives a row of outputs for each row of inputs."]
    rows = _ROWS.format(inputs=len(recording.inputs), outputs=len(recording.outputs))
    function = [f"function Y = {name}(X)", *_MATLAB.heading(usage, recording), rows]
    return encoded(function, ["function y = one_row(x)", *body, "end"], definitions)


def _body(loops: LoopProgram) -> list[str]:
    """The tables are text, read once: a long matrix literal is slow to parse."""
    lines = ["persistent c", "if isempty(c)", "    read = {};"]
    for table in loops.tables:
        text, height = " ...\n".join(f"'{line} '" for line in table.lines(" ")), len(table.entries)
        lines.append(f"    read{{end + 1}} = reshape(sscanf([{text}], '%f'), [], {height}).';")
    lines += ["    c = read;", "end", f"v = [x; zeros({loops.size}, 1)];"]
    lines += [f"{_column(loop.result)} = {_loop(loop)};" for loop in loops.loops]
    return [f"    {line}" for line in (*lines, f"y = {_column(loops.outputs)};")]


def _loop(loop: Loop) -> str:
    operands = list(map(_column, loop.operands))
    if loop.operation != "matmul":
        return _ON_MATRICES.applied(loop.operation, operands)
    return f"{operands[0]} * reshape({operands[1]}, {loop.operands[0].entries.shape[1]}, [])"


def _column(operand: Any) -> Any:
    if isinstance(operand, float | range):
        return operand if isinstance(operand, float) else f"v({operand.start + 1}:{operand.stop})"
    table = f"c{{{operand.number + 1}}}"
    return f"v({table} + 1)" if operand.holds_places else table
