"""Which kinds of network to try, and how large, from the shape of the table alone."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from hessnet.derivatives.network import Network
from hessnet.estimators.encoding import Encoder
from hessnet.estimators.inputs import components, screened
from hessnet.estimators.problem import Problem, picking

_MOST_COMPONENTS = 128
_MOST_LINEAR_INPUTS = 1500


@dataclass(frozen=True)
class Recipe:
    name: str
    features: np.ndarray
    """The encoder's features that it may use."""
    hidden: tuple[int, ...] = ()
    first_activation: str = "tanh"
    skip: bool = False
    """Whether the inputs also feed the outputs directly."""
    relevance: bool = True
    """Whether each input has a prior precision of its own."""
    sharpness: float = 1.0
    """The size of the first layer's starting weights."""
    leniency: float = 1.0
    """Weakens the prior of all stops."""
    reduction: Literal["screened", "components"] = "screened"
    most_inputs: int = 1 << 30
    brief: bool = False
    """Whether training will go on with many more rows, so that a trial need only start it."""

    def network(self, inputs: int, problem: Problem) -> Network:
        return Network(
            [inputs, *self.hidden, problem.targets.shape[1]],
            activation=[self.first_activation, *["tanh"] * len(self.hidden)][: len(self.hidden)],
            output=problem.output,
            skips=[(0, len(self.hidden) + 1)] * self.skip,
        )

    def projection(self, problem: Problem) -> tuple[np.ndarray | None, np.ndarray | None]:
        """The matrix from all features to the network's inputs, and the features that it picks."""
        total, picked = problem.features.shape[1], self.features
        if len(picked) > self.most_inputs:
            own = problem.features[:, picked]
            if self.reduction == "components":
                axes = components(own, self.most_inputs)
                matrix = np.zeros((total, axes.shape[1]))
                matrix[picked] = axes
                return matrix, None
            picked = picked[screened(own, problem.targets, problem.weights, self.most_inputs)]
        if len(picked) == total:
            return None, picked
        return picking(picked, total), picked


def weight_budget(rows: int) -> int:
    """More rows can settle more weights, and a step costs rows × weights²."""
    return int(np.clip(11 * rows**0.48, 120, 1500))


def linear_recipe(encoder: Encoder) -> Recipe:
    plain = encoder.view(warp=False)
    return Recipe("linear", plain, relevance=False, most_inputs=_MOST_LINEAR_INPUTS)


def plain_recipe(encoder: Encoder, hidden: tuple[int, ...]) -> Recipe:
    return Recipe("plain", encoder.view(warp=True), hidden) if hidden else linear_recipe(encoder)


def automatic_recipes(encoder: Encoder, problem: Problem) -> list[Recipe]:
    """Two networks that fail in different ways, and linear models with few or all inputs."""
    even, outputs = encoder.view(warp=True), problem.targets.shape[1]
    budget = weight_budget(len(problem)) + 12 * (outputs - 1)
    few = min(len(even), max(12, budget // 14))
    deep = Recipe("deep", even, skip=True, sharpness=3.5, most_inputs=few)
    deep = _largest(deep, (1.5, 1, 1), few, budget, problem)
    if len(even) <= 1.5 * few:
        other = Recipe("sine", even, first_activation="sine", skip=True, sharpness=1.5)
        other = _largest(other, (1.4, 1), len(even), budget, problem)
    else:
        other = _broad(encoder, problem)
    linear = linear_recipe(encoder)
    sparse = replace(linear, name="sparse linear", relevance=True, most_inputs=2 * few)
    return [deep, other, linear, sparse]


def _broad(encoder: Encoder, problem: Problem) -> Recipe:
    """One wide layer for many inputs. Class borders need no smoothness, and do better with ReLU."""
    units, numbers = len(problem) ** 0.5, problem.output == "linear"
    recipe = Recipe(
        "broad",
        encoder.view(warp=numbers),
        (int(np.clip(units, 8, 48)),),
        relevance=False,
        reduction="components",
        most_inputs=_MOST_COMPONENTS,
    )
    if numbers:
        return recipe
    return replace(
        recipe, hidden=(int(np.clip(2 * units, 16, 80)),), first_activation="relu", leniency=3
    )


def _largest(
    recipe: Recipe, shape: tuple[float, ...], inputs: int, budget: int, problem: Problem
) -> Recipe:
    """The recipe with the most hidden units, in the proportions of `shape`, within the budget."""
    outputs = problem.targets.shape[1]
    for size in range(64, 4, -1):
        hidden = tuple(round(size * share) for share in shape)
        widths = np.array([inputs, *hidden])
        if (widths + 1) @ [*hidden, outputs] <= budget:
            break
    return replace(recipe, hidden=hidden)
