"""An ONNX graph. Each step's result is a matrix with a row for each row of x."""

from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from hessnet.compiler.symbols import Node
from hessnet.formats.export.recording import Recording, are_ids

_OPSET, _IR_VERSION = 13, 7
_COARSEST = 1e-4  # of a standard deviation: what a value may lose by being rounded to float32
_LARGEST_WEIGHT = 16  # in float32: larger ones cancel each other, and magnify its rounding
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
    "tanh": "Tanh", "sin": "Sin", "cos": "Cos", "arcsinh": "Asinh",
}  # fmt: skip
# ONNX Runtime has no Asinh, Cos or Erf in float64, and a code for a gap may have come as float32.
_ONLY_SINGLE = "arcsinh", "cos", "erfc", "equal"


def render(recording: Recording, _name: str) -> bytes:
    spreads = np.r_[recording.spreads, recording.results.spread]
    if (np.abs(np.log10(spreads[spreads > 0])) > 30).any():
        raise ValueError(_BEYOND_SINGLE)
    given, returned = _input_precision(recording), _output_precision(recording)
    tables = (step.arguments[0] for step in recording.steps if step.operation == "matmul")
    working = _DOUBLE if any(np.abs(each).max() > _LARGEST_WEIGHT for each in tables) else returned
    graph, D, K = _Graph(recording, working), len(recording.inputs), len(recording.outputs)
    for step in recording.steps:
        graph.add(step)
    result = graph.operand(np.array(list(recording.outputs.values())), returned)
    graph.nodes.append(helper.make_node("Identity", [result], ["y"]))
    x = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(given), ["rows", D])
    y = helper.make_tensor_value_info("y", helper.np_dtype_to_tensor_dtype(returned), ["rows", K])
    usage = f"x is {given} (rows, {D}), and y is {returned} (rows, {K})."
    return helper.make_model(
        helper.make_graph(graph.nodes, "predict", [x], [y], graph.tables),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="hessnet",
        doc_string="\n".join([usage, "", *recording.legend]),
    ).SerializeToString()


def _input_precision(recording: Recording) -> np.dtype:
    """Years and whole days are exact in float32. Whole ends suggest them, but are no proof."""
    size = np.abs(recording.ranges).max(0)
    whole = (recording.ranges % 1 == 0).all(0) & (size < 2**24)
    return _precision_for(size, recording.spreads * np.where(whole, 100, 1))


def _output_precision(recording: Recording) -> np.dtype:
    return _precision_for(np.abs(recording.results.centre), recording.results.spread)


def _precision_for(sizes: np.ndarray, spreads: np.ndarray) -> np.dtype:
    """float32, unless rounding to that would blur some column."""
    return _DOUBLE if ((sizes * 2.0**-24 > _COARSEST * spreads) & (spreads > 0)).any() else _SINGLE


class _Graph:
    """It works in one `precision`, but centres the inputs in float64: a date has many digits."""

    def __init__(self, recording: Recording, precision: np.dtype) -> None:
        self.precision = precision
        self.nodes: list[Any] = []
        self.tables: list[Any] = []
        self.makers = recording.recorder.makers
        self.made: dict[Node, tuple[str, np.dtype]] = {
            recording.recorder.nodes[0]: (self.cast("x", _DOUBLE), _DOUBLE)
        }
        self.one_per_row = self.node("Shape", self.node("Gather", "x", self.constant([0]), axis=1))

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, values: Any, dtype: Any = np.int64) -> str:
        with np.errstate(over="ignore"):
            table = np.asarray(values).astype(dtype)
        if np.isinf(table).any():
            raise ValueError(_BEYOND_SINGLE)
        self.tables.append(numpy_helper.from_array(table, name := f"c{len(self.tables)}"))
        return name

    def cast(self, name: str, dtype: Any) -> str:
        return self.node("Cast", name, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def operand(self, argument: np.ndarray, dtype: np.dtype) -> str:
        if not are_ids(argument):
            return self.constant(argument, dtype)
        made = [self.made[step] for step in self.makers(argument)]
        parts = [name if own == dtype else self.cast(name, dtype) for name, own in made]
        joined = self.node("Concat", *parts, axis=1) if len(parts) > 1 else parts[0]
        if np.array_equal(argument, ids := np.concatenate([s.ids for s in self.makers(argument)])):
            return joined
        return self.node("Gather", joined, self.constant(np.searchsorted(ids, argument)), axis=1)

    def add(self, step: Node) -> None:
        source = step.arguments[-1 if step.operation == "where" else 0]
        scaling = step.operation in ("subtract", "divide", "where") and are_ids(source)
        sources = self.makers(source) if scaling else ()
        dtype = np.result_type(self.precision, *(self.made[each][1] for each in sources))
        dtype = _SINGLE if step.operation in _ONLY_SINGLE else dtype
        args = [self.operand(argument, dtype) for argument in step.arguments]
        self.made[step] = self._applied(step, args, dtype), dtype

    def _applied(self, step: Node, args: list[str], dtype: np.dtype) -> str:
        match step.operation:
            case "matmul":
                shape = self.constant([-1, step.arguments[0].shape[1]])
                columns = self.node("Reshape", args[1], shape)
                product = self.node("Gemm", columns, args[0], transB=1)
                return self.node("Reshape", product, self.constant([-1, len(step.ids)]))
            case "copy":
                return self.node("Expand", *args, self.one_per_row)
            case "where":
                return self.node("Where", self.cast(args[0], bool), *args[1:])
            case "clip":
                return self.node("Min", self.node("Max", *args[:2]), args[2])
            case "square":
                return self.node("Mul", *args, *args)
            case "log1p":
                return self.node("Log", self.node("Add", *args, self.constant(1, dtype)))
            case "expm1":
                return self.node("Sub", self.node("Exp", *args), self.constant(1, dtype))
            case "erfc":
                return self.node("Sub", self.constant(1, dtype), self.node("Erf", *args))
        if step.operation in _COMPARISONS:
            return self.cast(self.node(_COMPARISONS[step.operation], *args), dtype)
        return self.node(_OPERATORS[step.operation], *args)
