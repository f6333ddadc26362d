"""What a PyTorch module's forward method does to a row, as steps that a `Network` can take."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import torch
from torch import fx, nn

_Kind = Literal["input", "linear", "batch norm", "affine", "activation", "softmax", "refused"]

_NO_EFFECT = "identity", "dropout", "alphadropout"
_PLAIN = {"tanh": "tanh", "sigmoid": "sigmoid", "relu": "relu", "silu": "silu", "sin": "sine"}
_TUNED = {
    "elu": ("elu", "alpha", 1.0),
    "leakyrelu": ("leaky_relu", "negative_slope", 0.01),
    "softplus": ("softplus", "beta", 1.0),
}
_ARITHMETIC = "add", "sub", "mul", "div", "truediv"
_LEAST_THRESHOLD = 20  # where a softplus is within 2e-9 of the line that PyTorch puts in its place
_ROWS_ONLY = "a Network takes one flat row at a time, so only reshaping to (rows, -1) is read"
# By a part of the name.
_REASONS = {
    "conv": "it uses each weight in several places",
    "batchnorm": "of the batch normalisations, only the module BatchNorm1d has weights by unit",
    "norm": "it makes each unit depend on the others",
    "prelu": "its slope is a parameter, and an activation has none",
    "": "it is no Linear, BatchNorm1d, sum or known activation",
}


@dataclass(eq=False)
class TracedStep:
    kind: _Kind
    label: str
    sources: dict[TracedStep, Any] = field(default_factory=dict)
    """Each with its factor in an affine step: one number, or one for each unit."""
    shift: Any = 0.0
    detail: Any = None
    """A weighted step's module, an activation's name, or the reason for a refusal."""
    units: int = 0

    def refusal(self, reason: str) -> ValueError:
        return ValueError(f"a Network cannot express {self.label}: {reason}")


def steps_of(model: Any) -> list[TracedStep]:
    """From the input to the result, in the order of the calls. Idle calls are left out."""
    name, root = type(model).__name__, nn.Sequential(model)  # a bare Linear would be taken apart
    try:
        first, *nodes, last = fx.Tracer().trace(root).nodes
    except (fx.proxy.TraceError, TypeError, RuntimeError) as error:
        raise ValueError(f"the forward method of {name} is no fixed chain: {error}") from None
    made = {first: TracedStep("input", "the input")}
    in_order = [made[first]]
    for node in nodes:
        call = _Call(root, node, made)
        in_order.append(step := call.step())
        if call.in_place:
            made |= {other: step for other, old in made.items() if old is call.source}
        made[node] = step
    if not isinstance(result := last.args[0], fx.Node):
        raise ValueError(f"{name} must return its last layer's result, and that alone")
    needed = {made[result]}
    for step in reversed(in_order):
        needed.update(step.sources if step in needed else ())
    steps = [step for step in dict.fromkeys(in_order) if step in needed]
    _check(steps, name)
    return steps


class _Call:
    """One node of the traced graph."""

    def __init__(self, root: Any, node: Any, made: dict[Any, TracedStep]) -> None:
        self.root, self.node, self.made = root, node, made
        self.module: Any = root.get_submodule(node.target) if node.op == "call_module" else None
        self.label = name = getattr(node.target, "__name__", node.target).removeprefix("0.")
        if self.module is not None:
            name = type(self.module).__name__
            self.label = f"{name} (layer {self.label})"
        self.name = name.lower().replace("_", "")
        self.source: Any = next(map(made.get, node.all_input_nodes), None)
        self.in_place = node.op != "get_attr" and (name.endswith("_") or self.setting("inplace"))

    def setting(self, name: str, place: int = -1, default: Any = None) -> Any:
        """A module holds it, and a function gets it as an argument."""
        if self.module is not None:
            return getattr(self.module, name, default)
        return self.node.kwargs.get(name, dict(enumerate(self.node.args)).get(place, default))

    def step(self) -> TracedStep:
        """A refusal is a step too, since it matters only if the result depends on it."""
        if self.node.op == "get_attr":
            return self._refused("it is used outside a Linear or BatchNorm1d")
        if self.name in _ARITHMETIC:
            return self._affine()
        if self.name in ("flatten", "view", "reshape"):
            return self.source if self._keeps_rows() else self._refused(_ROWS_ONLY)
        if len(self.node.all_input_nodes) != 1:
            return self._refused("of two tensors, only the sum and the difference are read")
        if self.name in _NO_EFFECT:
            return self.source
        if isinstance(self.module, nn.Linear):  # a quantised layer has only the name of one
            return self._of_source("linear", self.module)
        if isinstance(self.module, nn.BatchNorm1d):
            if self.module.running_mean is None:
                return self._refused("without running statistics, a row depends on the other rows")
            return self._of_source("batch norm", self.module)
        if self.name == "softmax":
            by_row = self.setting("dim", 1) in (None, 1, -1)
            return self._of_source("softmax") if by_row else self._refused("it mixes the rows")
        return self._activation()

    def _activation(self) -> TracedStep:
        if self.name == "softplus" and self.setting("threshold", 2, 20) < _LEAST_THRESHOLD:
            return self._refused(f"with a threshold below {_LEAST_THRESHOLD}, it jumps there")
        if self.name in _TUNED:
            stem, setting, usual = _TUNED[self.name]
            name = f"{stem}({float(self.setting(setting, 1, usual))!r})"
        elif self.name == "gelu":
            name = "gelu_tanh" if self.setting("approximate") == "tanh" else "gelu"
        elif self.name in _PLAIN:
            name = _PLAIN[self.name]
        else:
            return self._refused(next(why for part, why in _REASONS.items() if part in self.name))
        return self._of_source("activation", name)

    def _keeps_rows(self) -> bool:
        if self.name == "flatten":
            return self.setting("start_dim", 1, 0) == 1 and self.setting("end_dim", 2, -1) in (
                1,
                -1,
            )
        shape = [*self.node.args[1:], *self.node.kwargs.values()]
        # That the first of the two counts the rows shows when the results are compared.
        return len(shape[0] if isinstance(shape[0], tuple | list) else shape) == 2

    def _affine(self) -> TracedStep:
        left, right = map(self._operand, (self.setting("input", 0), self.setting("other", 1)))
        if self.name in ("add", "sub"):
            terms = [(left, 1.0), (right, self._operand(self.setting("alpha", default=1)))]
        elif self.name == "mul":
            terms = [(right, left) if isinstance(right, TracedStep) else (left, right)]
        elif isinstance(right, TracedStep) or not right.all() or self.setting("rounding_mode"):
            return self._refused("only a plain division by constants other than 0 is read")
        else:
            terms = [(left, 1 / right)]
        step = TracedStep("affine", self.label)
        for (term, factor), sign in zip(terms, (1, -1 if self.name == "sub" else 1), strict=False):
            if isinstance(factor, TracedStep):
                return self._refused("it multiplies two tensors of which neither is a constant")
            if isinstance(term, TracedStep):
                step.sources[term] = step.sources.get(term, 0.0) + sign * factor
            else:
                step.shift = step.shift + sign * factor * term
        return step if step.sources else self._refused("it does not depend on the input")

    def _operand(self, argument: Any) -> Any:
        """A step; or as an array, a number or a tensor that is no parameter."""
        if not isinstance(argument, fx.Node):
            return np.asarray(argument, float)
        if argument.op == "get_attr":
            owner, _, name = argument.target.rpartition(".")
            tensor = getattr(self.root.get_submodule(owner), name)
            if torch.is_tensor(tensor) and not isinstance(tensor, nn.Parameter):
                return tensor.double().numpy(force=True)
        return self.made[argument]

    def _of_source(self, kind: _Kind, detail: Any = None) -> TracedStep:
        return TracedStep(kind, self.label, {self.source: 1.0}, detail=detail)

    def _refused(self, reason: str) -> TracedStep:
        return TracedStep("refused", self.label, detail=reason)


def _check(steps: list[TracedStep], name: str) -> None:
    """Refuse what no `Network` does, and count each step's units."""
    seen: set[Any] = set()
    for step in steps:
        if step.kind == "refused":
            raise step.refusal(step.detail)
        if step.kind == "softmax" and step is not steps[-1]:
            raise step.refusal("a softmax can only come last")
        own = set(step.detail.parameters() if isinstance(step.detail, nn.Module) else ())
        if own & seen:
            raise step.refusal("it shares its weights")
        seen |= own
    if not any(step.kind == "linear" for step in steps):
        raise ValueError(f"{name} has no Linear layer")
    steps[0].units = next(filter(None, map(_widths, steps)))[0]
    for step in steps[1:]:
        given = sorted({source.units for source in step.sources})
        taken, step.units = _widths(step) or (given[0], given[0])
        if given[1:]:
            raise step.refusal(f"it adds {given[0]} units to {given[1]}")
        if given != [taken]:
            raise step.refusal(
                f"it takes {taken} values where a flat row has {given[0]}; layers that work on "
                "several positions before a Flatten share their weights"
            )
        for shape in map(np.shape, (step.shift, *step.sources.values())):
            if shape[-1:] not in ((), (1,), (taken,)) or np.prod(shape[:-1]) > 1:
                raise step.refusal(f"a constant of shape {shape} does not fit a row of {taken}")


def _widths(step: TracedStep) -> tuple[int, int] | None:
    """What a weighted step takes and gives."""
    if step.kind == "linear":
        return step.detail.weight.shape[::-1]
    return (len(step.detail.running_mean),) * 2 if step.kind == "batch norm" else None
