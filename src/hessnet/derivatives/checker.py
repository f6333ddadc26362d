"""Check derivatives against differences: hessnet's, an activation's, or ones worked by hand."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hessnet.arrays.namespace import as_floats, require_shape, to_host
from hessnet.derivatives.loss import Loss
from hessnet.derivatives.slopes import Slopes, numerical_slopes
from hessnet.network.activations import Custom
from hessnet.network.forward import Forward

_SINGLE_WEIGHTS = 300  # beyond this, a sample of the weights, and random directions for the rest
_RANDOM_DIRECTIONS = 4
_SAMPLE_ROWS = 200
_MARGIN = 4  # on the differences' own estimate of their error


@dataclass(frozen=True)
class Check:
    """One derivative against its differences, and the entry where they agree least."""

    name: str
    passed: bool
    compared: int
    corners: int
    """Entries that were left out because they sit on a corner, where there is no derivative."""
    where: str
    claimed: float
    numerical: float
    step: float

    def __str__(self) -> str:
        verdict = "FAILED" if not self.passed else "ok" if self.compared else "not checked"
        corners = f", {self.corners} on a corner left out" if self.corners else ""
        worst = (
            f"; worst at {self.where}: {self.claimed:.9g} against {self.numerical:.9g} "
            f"by a step of {self.step:.0e}"
        )
        return f"{self.name}: {verdict}, {self.compared} entries{corners}" + worst * bool(
            self.compared
        )


@dataclass(frozen=True)
class DerivativeReport:
    """True if every check passed. Print it for the details; index it by a check's name."""

    checks: tuple[Check, ...]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    def __bool__(self) -> bool:
        return self.passed

    def __getitem__(self, name: str) -> Check:
        return {check.name: check for check in self.checks}[name]

    def __repr__(self) -> str:
        return "\n".join(map(str, self.checks))


def check_derivatives(
    loss: Loss,
    w: Any,
    *,
    gradient: Any = None,
    hessian: Any = None,
    tolerance: float = 1e-6,
    seed: int = 0,
) -> DerivativeReport:
    """Compare the gradient, Hessian, input Jacobian and any custom h′ and h″ with differences.

    Give `gradient` (W,) or `hessian` (W, W) to have your own checked in place of hessnet's.
    An entry fails if it is off by more than `tolerance`, relatively, and by more than the
    differences themselves may be. The work is done in float64.
    """
    network, rng = loss.network, np.random.default_rng(seed)
    w = np.asarray(network.checked_weights(w), dtype=float)
    gradient = (
        loss.gradient(w) if gradient is None else network.checked_weights(gradient, "gradient")
    )
    hessian = loss.hessian(w) if hessian is None else as_floats(hessian, "hessian")
    require_shape(hessian, (len(w), len(w)), "hessian")

    names, directions = _directions(w, rng)
    # A gradient near a minimum is small only because the rows' terms cancel.
    terms = float(np.abs(loss.gradient(w)).max() + np.sqrt(2 * len(loss.X) * loss.value(w)))
    checks = [
        _compare(
            "gradient",
            directions @ gradient,
            _along(loss.value, w, directions),
            lambda i: names[i],
            tolerance,
        ),
        _compare(
            "Hessian",
            (hessian @ directions.T).T,
            _along(loss.gradient, w, directions, terms),
            lambda i, j: f"w[{j}] and {names[i]}",
            tolerance,
        ),
    ]
    X = to_host(loss.X[np.sort(rng.permutation(len(loss.X))[:_SAMPLE_ROWS])]).astype(float)
    checks += [_check_jacobian(loss, w, X, tolerance), *_check_activations(loss, w, X, tolerance)]
    return DerivativeReport(tuple(checks))


def _directions(w: np.ndarray, rng: np.random.Generator) -> tuple[list[str], np.ndarray]:
    chosen = np.sort(rng.permutation(len(w))[:_SINGLE_WEIGHTS])
    random = _RANDOM_DIRECTIONS if len(chosen) < len(w) else 0
    directions = np.zeros((len(chosen) + random, len(w)))
    directions[np.arange(len(chosen)), chosen] = 1
    directions[len(chosen) :] = rng.normal(size=(random, len(w))) / np.sqrt(len(w))
    return [f"w[{i}]" for i in chosen] + ["a random direction"] * random, directions


def _along(
    function: Callable[[np.ndarray], Any], at: np.ndarray, directions: Any, magnitude: float = 0.0
) -> Slopes:
    """The slopes along each direction, stacked. Steps grow with the size of what they move."""

    def along(direction: np.ndarray) -> Slopes:
        size = max(1.0, float(np.abs(at * direction).max()))
        value, uncertainty, step, corner = numerical_slopes(
            lambda step: function(at + step * size * direction), magnitude
        )
        return Slopes(value / size, uncertainty / size, step * size, corner)

    return Slopes(*map(np.stack, zip(*map(along, directions), strict=True)))


def _check_jacobian(loss: Loss, w: np.ndarray, X: np.ndarray, tolerance: float) -> Check:
    network, inputs = loss.network, np.eye(min(X.shape[1], _SINGLE_WEIGHTS), X.shape[1])
    magnitude = 1 + float(np.abs(network.predict(w, X)).max())
    return _compare(
        "input Jacobian",
        network.jacobian(w, X).transpose(2, 0, 1)[: len(inputs)],
        _along(lambda X: network.predict(w, X), X, inputs, magnitude),
        lambda d, _, k: f"output {k} by input {d}",
        tolerance,
    )


def _check_activations(
    loss: Loss, w: np.ndarray, X: np.ndarray, tolerance: float
) -> Iterator[Check]:
    """A user's h′ and h″ on their own, at the pre-activations that occur, to name the culprit."""
    layout = loss.network.layout
    forward = Forward(layout, layout.weight_matrices(w), X)
    for layer in layout.weighted:
        if isinstance(activation := layer.activation, Custom):
            a = forward.a[layer.number].ravel()
            for order, name in enumerate(("h′", "h″")):
                yield _compare(
                    f"{name} of layer {layer.number}",
                    activation.derivative(order + 1, a),
                    numerical_slopes(lambda step: activation.derivative(order, a + step), 1.0),  # noqa: B023
                    lambda i: f"a = {a[i]:.6g}",  # noqa: B023
                    tolerance,
                )


def _compare(
    name: str, claimed: np.ndarray, slopes: Slopes, describe: Callable[..., str], tolerance: float
) -> Check:
    allowed = tolerance * np.abs(slopes.value) + _MARGIN * slopes.uncertainty
    with np.errstate(over="ignore", invalid="ignore"):
        excess = np.nan_to_num(np.abs(claimed - slopes.value) / allowed, nan=np.inf)
    excess[slopes.corner] = -1
    worst = np.unravel_index(excess.argmax(), excess.shape)
    return Check(
        name,
        passed=bool(excess[worst] <= 1),
        compared=int((~slopes.corner).sum()),
        corners=int(slopes.corner.sum()),
        where=describe(*worst),
        claimed=float(claimed[worst]),
        numerical=float(slopes.value[worst]),
        step=float(slopes.step[worst]),
    )
