"""Which kinds of network to try, and how large, from the shape of the table alone."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from hessnet import tuning
from hessnet.data.encoding import Encoder
from hessnet.data.screening import components, screened
from hessnet.derivatives.network import Network
from hessnet.network.projection import FixedLayer, Projection
from hessnet.targets.problem import Problem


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
    first_weight_scale: float = 1.0
    """The size of the first layer's starting weights."""
    prior_scale: float = 1.0
    """Below 1, it weakens the prior that the evidence sets."""
    reduction: Literal["screened", "components"] = "screened"
    most_inputs: int = 1 << 30
    process: bool = False
    """Whether it is a Gaussian process: a linear model on fixed sine units."""
    effort: float = 0.0
    """Above 0 it is a wide network, trained in minibatches for so many times the usual steps."""
    stepped: bool = False
    """Whether a wide network gets each number also as smooth steps."""

    larger: Recipe | None = None
    """What takes its place if it leads after the first folds."""

    def network(self, inputs: int, problem: Problem) -> Network:
        return Network(
            [inputs, *self.hidden, problem.targets.shape[1]],
            activation=[self.first_activation, *["tanh"] * len(self.hidden)][: len(self.hidden)],
            output=problem.output,
            skips=[(0, len(self.hidden) + 1)] * self.skip,
        )

    def picks(self, problem: Problem) -> np.ndarray:
        """The features that it takes, from the lowest place up."""
        picks = self.features
        if len(picks) <= self.most_inputs:
            return picks
        if self.reduction == "components":
            return picks[:: 1 + len(picks) // tuning.MOST_SCREENED]
        return screened(problem.features, problem.targets, problem.weights, self.most_inputs, picks)

    def projection(self, problem: Problem) -> Projection:
        picks = self.picks(problem)
        if len(picks) <= self.most_inputs:
            return Projection(None if len(picks) == problem.features.shape[1] else picks)
        axes = components(problem.features[:, picks], self.most_inputs)
        return Projection(picks, (FixedLayer(axes, np.zeros(axes.shape[1]), "identity"),))


def linear_recipe(encoder: Encoder) -> Recipe:
    plain = encoder.view(warp=False)
    return Recipe("linear", plain, relevance=False, most_inputs=tuning.MOST_LINEAR_INPUTS)


def plain_recipe(encoder: Encoder, hidden: tuple[int, ...]) -> Recipe:
    return Recipe("plain", encoder.view(warp=True), hidden) if hidden else linear_recipe(encoder)


def automatic_recipes(encoder: Encoder, problem: Problem, *, wide: bool) -> list[Recipe]:
    """Networks that fail in different ways, and linear models with few or all inputs.

    `wide` ones, which are trained in minibatches, are among them if there are enough rows.
    """
    even, outputs = encoder.view(warp=True), problem.targets.shape[1]
    budget = tuning.WEIGHTS * len(problem) ** tuning.WEIGHTS_POWER
    budget = int(np.clip(budget, *tuning.WEIGHTS_RANGE)) + tuning.WEIGHTS_PER_OUTPUT * (outputs - 1)
    few, (deep, other) = _few(even, budget), _exact(encoder, problem, budget)
    linear = linear_recipe(encoder)
    sparse = Recipe("sparse linear", linear.features, most_inputs=tuning.SPARSE_INPUTS * few)
    process = Recipe(
        "process", even, relevance=False, most_inputs=tuning.PROCESS_INPUTS, process=True
    )
    has_few_values = problem.likelihood.has_noise and problem.targets.size <= tuning.PROCESS_VALUES
    if not wide or len(problem) < tuning.LEAST_WIDE_ROWS:
        return [deep, other, linear, sparse] + [process] * has_few_values
    if problem.likelihood.of_classes and outputs > tuning.MOST_EXACT_CLASSES:
        return [*_wide(even, len(problem)), linear]
    exact = [deep, other]
    if budget > (least := tuning.HEAT_WEIGHTS + tuning.WEIGHTS_PER_OUTPUT * (outputs - 1)):
        each = zip(_exact(encoder, problem, least), exact, strict=True)
        exact = [replace(small, larger=full) for small, full in each]
    exact = [recipe for recipe in exact if recipe.name != "broad"]
    return [*exact, *_wide(even, len(problem)), linear, sparse]


def _few(features: np.ndarray, budget: int) -> int:
    return min(len(features), max(tuning.LEAST_INPUTS, budget // tuning.WEIGHTS_PER_INPUT))


def _exact(encoder: Encoder, problem: Problem, budget: int) -> tuple[Recipe, Recipe]:
    """Two networks of about so many weights, to be trained on their exact curvature."""
    few = _few(even := encoder.view(warp=True), budget)
    deep = Recipe("deep", even, skip=True, first_weight_scale=tuning.DEEP_SCALE, most_inputs=few)
    deep = _largest(deep, tuning.DEEP_SHAPE, few, budget, problem)
    if len(even) > tuning.SINE_INPUTS * few:
        return deep, _broad(encoder, problem)
    sine = Recipe("sine", even, (), "sine", skip=True, first_weight_scale=tuning.SINE_SCALE)
    return deep, _largest(sine, tuning.SINE_SHAPE, len(even), budget, problem)


def _wide(features: np.ndarray, rows: int) -> list[Recipe]:
    units = next(units for most, units in tuning.WIDE_UNITS if rows <= most)
    wide = Recipe("wide", features, (units, units), most_inputs=tuning.MOST_WIDE_INPUTS)
    stepped = replace(wide, name="stepped", stepped=True, effort=tuning.STEPPED_EFFORT)
    stepped = replace(stepped, first_weight_scale=tuning.STEPPED_SCALE)
    return [stepped, replace(wide, effort=tuning.WIDE_EFFORT, first_weight_scale=tuning.WIDE_SCALE)]


def _broad(encoder: Encoder, problem: Problem) -> Recipe:
    """One wide layer for many inputs. Class borders need no smoothness, and do better with ReLU."""
    units, smooth = len(problem) ** 0.5, not problem.likelihood.of_classes
    recipe = Recipe("broad", encoder.view(warp=smooth), relevance=False, reduction="components")
    recipe = replace(recipe, most_inputs=tuning.MOST_COMPONENTS)
    if smooth:
        return replace(recipe, hidden=(int(np.clip(units, *tuning.BROAD_UNITS)),))
    hidden = int(np.clip(2 * units, *tuning.BROAD_CLASS_UNITS))
    scale = tuning.BROAD_CLASS_PRIOR_SCALE
    return replace(recipe, hidden=(hidden,), first_activation="relu", prior_scale=scale)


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
