"""An ONNX graph in float32. A value gains a first axis, for the rows."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from hessnet.formats.export.program import Program, Value

_OPSET, _IR_VERSION = 13, 7
_COARSEST = 1e-4  # of a standard deviation: what an input may lose by being rounded to float32
_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
_BEYOND_SINGLE = "this model's numbers are beyond the range of ONNX's float32; export C or Python"
_COMPARISONS = {
    "equal": "Equal",
    "greater": "Greater",
    "greater_equal": "GreaterOrEqual",
    "isnan": "IsNaN",
}
_OPERATORS = {
    "add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "negative": "Neg",
    "absolute": "Abs", "maximum": "Max", "power": "Pow", "sqrt": "Sqrt", "exp": "Exp",
    "tanh": "Tanh", "sin": "Sin", "cos": "Cos", "arcsinh": "Asinh", "matmul": "MatMul",
}  # fmt: skip


def render(program: Program, _name: str) -> bytes:
    if (np.abs(np.log10(program.spreads[program.spreads > 0])) > 30).any():
        raise ValueError(_BEYOND_SINGLE)
    given = _DOUBLE if _needs_double(program) else _SINGLE
    graph = _Graph(program.inputs, given)
    for step in program.steps:
        graph.add(step)
    result = graph.operand(program.outputs, _SINGLE)
    graph.nodes.append(helper.make_node("Squeeze", [result, graph.constant([2])], ["y"]))
    D, K = len(program.inputs), len(program.outputs)
    x = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(given), ["rows", D])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["rows", K])
    usage = f"x is {given} (rows, {D}), and y is float32 (rows, {K})."
    return helper.make_model(
        helper.make_graph(graph.nodes, "predict", [x], [y], graph.tables),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="hessnet",
        doc_string="\n".join([usage, "", *program.legend]),
    ).SerializeToString()


def _needs_double(program: Program) -> bool:
    """Whether rounding to float32 would blur an input. Years and whole days stay exact."""
    size = np.abs(program.ranges).max(0)
    whole = (program.ranges % 1 == 0).all(0) & (size < 2**24)
    blurred = size * 2.0**-24 > _COARSEST * program.spreads
    return bool((blurred & ~whole & (program.spreads > 0)).any())


class _Graph:
    """The inputs are centred and scaled in float64, or a year or a date would lose its digits."""

    def __init__(self, inputs: Value, given: np.dtype) -> None:
        self.nodes: list[Any] = []
        self.tables: list[Any] = []
        x = self.node("Unsqueeze", "x", self.constant([2]))
        self.made: dict[Value, tuple[str, np.dtype]] = {inputs: (self.cast(x, _DOUBLE), _DOUBLE)}
        self.one_per_row = self.node("Shape", self.node("Gather", x, self.constant([0]), axis=1))

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, values: Any, dtype: Any = np.int64) -> str:
        with np.errstate(over="ignore"):
            table = np.asarray(values).astype(dtype)
        if not np.isfinite(table).all():
            raise ValueError(_BEYOND_SINGLE)
        self.tables.append(numpy_helper.from_array(table, name := f"c{len(self.tables)}"))
        return name

    def cast(self, name: str, dtype: Any) -> str:
        return self.node("Cast", name, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def operand(self, value: Any, dtype: np.dtype) -> str:
        if not isinstance(value, Value):
            return self.constant(value, dtype if value.ndim == 2 else np.int64)
        name, own = self.made[value]
        return name if own == dtype else self.cast(name, dtype)

    def add(self, step: Value) -> None:
        scaling = step.op in ("take", "subtract", "divide") and isinstance(step.args[0], Value)
        dtype = self.made[step.args[0]][1] if scaling else _SINGLE
        self.made[step] = self._applied(step, [self.operand(a, dtype) for a in step.args]), dtype

    def _applied(self, step: Value, args: list[str]) -> str:
        match step.op:
            case "take":
                return self.node("Gather", *args, axis=1)
            case "transpose":
                return self.node("Transpose", *args, perm=[0, 2, 1])
            case "concatenate":
                parts = [
                    name if isinstance(arg, Value) else self.node("Expand", name, self.one_per_row)
                    for name, arg in zip(args, step.args, strict=True)
                ]
                return self.node("Concat", *parts, axis=1)
            case "sum":
                return self.node("ReduceSum", *args, self.constant([1]))
            case "max":
                return self.node("ReduceMax", *args, axes=[1])
            case "where":
                return self.node("Where", self.cast(args[0], bool), *args[1:])
            case "clip":
                return self.node("Min", self.node("Max", *args[:2]), args[2])
            case "square":
                return self.node("Mul", *args, *args)
            case "log1p":
                return self.node("Log", self.node("Add", *args, self.constant(1, _SINGLE)))
        if step.op in _COMPARISONS:
            return self.cast(self.node(_COMPARISONS[step.op], *args), _SINGLE)
        return self.node(_OPERATORS[step.op], *args)
