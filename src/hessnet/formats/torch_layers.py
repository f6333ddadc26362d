"""A PyTorch module's steps as the layers of a `Network` whose weights are its parameters.

Nothing is folded into a parameter, since the curvature would then be by other numbers. What is
constant, such as a residual's shortcut or a running mean, becomes fixed connections.
"""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hessnet.derivatives.network import Network

if TYPE_CHECKING:
    from hessnet.formats.torch_steps import TracedStep


class _Connections(NamedTuple):
    values: np.ndarray
    free: Any = False
    """True for those that are parameters."""


@dataclass
class _Draft:
    """A layer, with a matrix for the number of each source."""

    matrices: dict[int, _Connections]
    biases: _Connections
    activation: str = "identity"


def network_of(steps: list[TracedStep], output: str) -> tuple[Network, np.ndarray]:
    """The last step gives the outputs' a."""
    layers = _Drafts(steps)
    sizes, parts = [len(layer.biases.values) for layer in layers], []
    for n, layer in enumerate(layers[1:], 1):
        # A Network always links neighbours, which parallel branches are not.
        matrices = {n - 1: _Connections(np.zeros((sizes[n], sizes[n - 1])))} | layer.matrices
        parts += [[matrices[source] for source in sorted(matrices)], [layer.biases]]
    values = _packed([[each.values for each in part] for part in parts])
    free = _packed([[np.broadcast_to(c.free, c.values.shape) for c in part] for part in parts])
    network = Network(
        sizes,
        activation=[layer.activation for layer in layers[1:-1]],
        output=output,
        skips=[(source, n) for n, layer in enumerate(layers) for source in layer.matrices],
        mask=None if free.all() else free,
        fixed=np.where(free, 0, values),
    )
    return network, values[free]


class _Drafts(list[_Draft]):
    """A sum or an activation joins the layer before it where it can, and else gets its own."""

    def __init__(self, steps: list[TracedStep]) -> None:
        super().__init__([_Draft({}, _Connections(np.zeros(steps[0].units)))])
        self._uses = Counter(source for step in steps for source in step.sources)
        self._number = {steps[0]: 0}
        for step in steps[1:]:
            self._number[step] = self._place(step)
        if self[-1].activation != "identity":
            self._add_fixed({steps[-1]: 1.0})

    def _place(self, step: TracedStep) -> int:
        """The number of the layer that holds the step's result."""
        source, module = max(step.sources, key=self._number.__getitem__), step.detail
        number = self._number[source]
        if step.kind == "linear":
            return self._add_weighted(number, _Connections(_numpy(module.weight), True), module)
        if step.kind == "batch norm":
            scales = (_numpy(module.running_var) + module.eps) ** -0.5
            number = self._add_fixed({source: scales}, -scales * _numpy(module.running_mean))
            if module.weight is None:
                return number
            gains = _Connections(np.diag(_numpy(module.weight)), np.eye(step.units, dtype=bool))
            return self._add_weighted(number, gains, module)
        shortcuts = self._diagonals({s: f for s, f in step.sources.items() if s is not source})
        unchanged = np.all(step.sources[source] == 1) and not np.any(step.shift)
        if unchanged and self._is_open(source) and not shortcuts.keys() & self[number].matrices:
            self[number].matrices |= shortcuts
        else:
            number = self._add_fixed(step.sources, step.shift)
        if step.kind == "activation":
            self[number].activation = step.detail
        return number

    def _is_open(self, step: TracedStep) -> bool:
        """Whether it is a layer's plain sum, which nothing else reads."""
        number = self._number[step]
        return number > 0 and self._uses[step] == 1 and self[number].activation == "identity"

    def _add_weighted(self, source: int, matrix: _Connections, module: Any) -> int:
        biases = _Connections(np.zeros(len(matrix.values)))
        if module.bias is not None:
            biases = _Connections(_numpy(module.bias), True)
        self.append(_Draft({source: matrix}, biases))
        return len(self) - 1

    def _add_fixed(self, factors: dict[TracedStep, Any], shift: Any = 0.0) -> int:
        biases = np.ravel(shift) + np.zeros(next(iter(factors)).units)
        self.append(_Draft(self._diagonals(factors), _Connections(biases)))
        return len(self) - 1

    def _diagonals(self, factors: dict[TracedStep, Any]) -> dict[int, _Connections]:
        return {
            self._number[step]: _Connections(np.ravel(factor) * np.eye(step.units))
            for step, factor in factors.items()
        }


def _packed(parts: list[list[np.ndarray]]) -> np.ndarray:
    return np.concatenate([np.concatenate(part, axis=-1).ravel() for part in parts])


def _numpy(tensor: Any) -> np.ndarray:
    return tensor.numpy(force=True)
