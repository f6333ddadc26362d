"""A fit on more rows than trials on folds could bear, in memory that does not grow with them.

The trials run on a sample. Their networks then grow to all the rows, and a held-out sample sets
their shares and the error bars. Whatever needs rows runs where the parts are.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hessnet.arrays.devices import on_device
from hessnet.arrays.namespace import to_host
from hessnet.arrays.parts import Parts, lots, rows_of, total
from hessnet.bayes.posterior import Posterior
from hessnet.estimators.committee import Member
from hessnet.estimators.effort import Effort
from hessnet.estimators.growth import Encoded, Shoot, grow
from hessnet.estimators.intake import Piece
from hessnet.estimators.planning import TRYING, Plan
from hessnet.estimators.problem import Problem, on_grid, project
from hessnet.estimators.sampling import Holding, Rarity, sample_rows
from hessnet.estimators.selection import Entry, Selection, stacked
from hessnet.estimators.trials import form_for, held_out_error
from hessnet.estimators.wild import screening_limits

_CHECKED = 0.4  # held-out rows that are looked at, for each row of the sample
_NAMED_WILD = 1000
_LEAST_GROUP, _GROUP_REACH = 3, 8.0


@dataclass(frozen=True)
class _Start:
    """What the trials on the sample have found."""

    model: Any
    holding: Holding
    entries: list[Entry]
    shoots: list[Shoot]
    curves: list[np.ndarray]
    wild_limits: np.ndarray | None

    def problem(self, piece: Piece) -> Problem:
        """In which wild targets have no weight."""
        features = self.model.encoder_.features(piece.coded)
        problem = self.model._problem_of(features, piece.targets, piece.weights[:, None])
        if self.wild_limits is None:
            return problem
        tame = self.misses(problem) < self.wild_limits
        return replace(problem, targets=problem.targets * tame, weights=problem.weights * tame)

    def misses(self, problem: Problem) -> np.ndarray:
        best = min(self.shoots, key=lambda shoot: shoot.error)
        mean = best.network.predict(best.state["w"], project(problem.features, best.projection))
        return np.abs(mean - problem.targets)

    def encoded(self, rarity: Rarity, device: Any, piece: Piece) -> Encoded:
        problem = self.problem(piece)
        columns = problem.features, problem.targets, problem.weights
        X, targets, weights = (on_device(c.astype(np.float32, "C"), device) for c in columns)
        return Encoded(X, targets, weights, piece.numbers, rarity(piece), self.holding(piece))


def fit_large(model: Any, parts: Parts, rows: int, plan: Plan) -> Any:
    """`model` has its encoder already. Returns it fitted, or a copy from where the rows are."""
    effort, size = plan.effort, sample_rows(len(plan.encoder.column))
    rarity = Rarity.of(parts, plan.encoder, len(getattr(model, "classes_", ())))
    sample = parts.mapped(partial(rarity.drawn, size / rows, plan.seed))
    start = plan.gathered(sample, TRYING, partial(_start, model, rows))

    effort.progress("Encoding all rows", 0, 1)
    fraction = _CHECKED * size / (start.holding.share * rows)
    checked = parts.mapped(partial(_checked, start.holding, rarity, fraction, plan.seed + 2)).kept()
    encode, placed = partial(start.encoded, rarity, plan.device), plan.device is not None
    table, check = (each.mapped(encode).kept(in_memory=placed) for each in (parts, checked))
    grown = grow(start.shoots, table, check, rows, start.holding.share, plan.seed + 3, effort)

    counts, places = zip(*table.each(_wild_rows), strict=True)
    conclude = partial(_conclude, start, grown, rows, total(counts), fraction)
    model = plan.gathered(checked, "Fitting the error bars", conclude)
    if plan.keeps_rows:
        model.held_out_ = replace(model.held_out_, wild_rows=np.concatenate(places)[:_NAMED_WILD])
    return model


def _wild_rows(part: Encoded) -> tuple[np.ndarray, np.ndarray]:
    wild = to_host(part.weights == 0)
    return wild.sum(0), part.numbers[wild.any(1)][:_NAMED_WILD]


def _start(model: Any, rows: int, plan: Plan, sample: Piece) -> _Start:
    holding = Holding.for_sample(sample, _CHECKED * len(sample.numbers) / rows, plan.seed + 1)
    unseen, sample = rows_of(sample, held := holding(sample)), rows_of(sample, ~held)
    sizes = None if sample.groups is None else np.unique(sample.groups, return_counts=True)[1]
    divisible = sizes is not None and sizes.max() <= sizes.sum() / 2
    plan = replace(plan, groups=sample.groups if divisible else None, is_sample=True)
    with model._training_on(sample.coded):
        features = on_grid(plan.encoder.features(sample.coded))
        selection = model._select(features, sample.targets, sample.weights[:, None], plan)
        shoots = []
        for e, (entry, trials) in enumerate(zip(selection.entries, selection.trials, strict=True)):
            for trial in trials[: max(1, entry.members)]:
                (best,), network = trial.stops, trial.held_out.network
                form, caution = form_for(best.loss, rows), 1 / entry.recipe.leniency
                seen = best.state(), best.loss.n_rows, held_out_error(trial.held_out, best.w)
                shoots.append(Shoot(e, network, trial.projection, form, caution, *seen))
    start = _Start(model, holding, selection.entries, shoots, selection.curves(), None)
    if selection.problem.output != "linear":
        return start
    limits = screening_limits(selection, rows)
    if unseen.groups is not None:  # a whole group that is missed is no run of mistakes
        misses = pd.DataFrame(start.misses(start.problem(unseen))).groupby(unseen.groups)
        usual = misses.median()[misses.size() >= _LEAST_GROUP].to_numpy()
        limits = np.maximum(limits, _GROUP_REACH * usual.max(0, initial=0))
    return replace(start, wild_limits=limits)


def _checked(holding: Holding, rarity: Rarity, fraction: float, seed: int, piece: Piece) -> Piece:
    piece = rarity.drawn(fraction, seed, piece)
    return rows_of(piece, holding(piece))


def _conclude(
    start: _Start,
    grown: list[tuple[Shoot, Posterior]],
    rows: int,
    wild: np.ndarray,
    fraction: float,
    plan: Plan,
    checked: Piece,
) -> Any:
    model, problem = start.model, start.problem(checked)
    exact = model._problem_of(problem.features, checked.targets, problem.weights)
    with model._training_on(checked.coded):
        selection = _GrownSelection(exact, start, grown)
        model._conclude(selection, checked.targets, checked.weights[:, None], plan)
        # Rare rows were drawn more often, which a plot or an average of the others must not show.
        plain = lots(checked.numbers, plan.seed + 2) < fraction
        model.held_out_ = model.held_out_.of_sample(plain, checked.numbers)
        model._describe(problem.features[plain], rows)
    if start.wild_limits is not None:
        model.wild_limits_ = np.where(wild > 0, start.wild_limits, 0)
        model.validation_["wild_targets"] = wild.tolist()
    return plan.handed_back(model)


class _GrownSelection(Selection):
    """One held-out sample, and for each entry the mean of its grown networks."""

    def __init__(self, problem: Problem, start: _Start, grown: list[tuple[Shoot, Posterior]]):
        kept = sorted({shoot.entry for shoot, _ in grown})
        owners = np.array([kept.index(shoot.entry) for shoot, _ in grown])
        self._means, self._variances = np.zeros((2, len(grown), *problem.targets.shape))
        for n, (shoot, posterior) in enumerate(grown):
            unseen, X = (
                replace(posterior, w=shoot.state["w"]),
                project(problem.features, shoot.projection),
            )
            if problem.output == "linear":
                self._means[n], self._variances[n] = unseen.predict(X)
            else:
                self._means[n] = unseen.moderated_logits(X)
        entries = [start.entries[e] for e in kept]
        held_out = [self._means[owners == e].mean(0)[None] for e in range(len(kept))]
        weights = stacked(entries, held_out, problem)
        super().__init__(problem, np.zeros(len(problem), int), entries, [], held_out, weights)
        self._shares = (np.concatenate(weights) / np.bincount(owners))[owners]
        self._start, self._grown = start, grown

    def curves(self) -> list[np.ndarray]:
        return self._start.curves

    def avoidable(self) -> np.ndarray:
        return np.zeros(self.problem.targets.shape)

    def variance(self) -> np.ndarray:
        return np.tensordot(
            self._shares, self._variances + (self._means - self.prediction()) ** 2, 1
        )

    def members(self, effort: Effort) -> list[Member]:
        return [
            Member(self._start.entries[shoot.entry].recipe.name, share, posterior, shoot.projection)
            for (shoot, posterior), share in zip(self._grown, self._shares.tolist(), strict=True)
            if share > 0
        ]
