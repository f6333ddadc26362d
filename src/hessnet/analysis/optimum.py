"""The best settings for some goals, or the reason why there are none."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from hessnet.analysis.breeding import leaders
from hessnet.analysis.goals import Goals, Limits, require_size, trade_offs
from hessnet.analysis.naming import decoded, predicted_names, with_predictions
from hessnet.analysis.quest import REACHED, Quest, Starts
from hessnet.analysis.space import Space, even_points, in_words
from hessnet.model.model import Model, error_points
from hessnet.network.passes import job

_STARTS, _ERROR_POINTS = 1024, 16
_SOFTNESS = 0.01  # of the worst of several goals, so that it has a slope


class GoalError(ValueError):
    """What was asked cannot be had. `nearest` is the row that comes closest."""

    nearest: pd.DataFrame


def optimize(
    model: Model,
    goal: Any,
    bounds: Any = None,
    fixed: Any = None,
    limits: Any = None,
    constraints: Any = None,
    input_std: Any = None,
    n: int = 1,
) -> pd.DataFrame:
    """As `Regressor.optimize`."""
    require_size(model, n)
    goals, kept = Goals.of(model, goal), Limits.of(model, limits)
    space, errors = Space.of(model, bounds, fixed, constraints), np.zeros((1, len(model.relevance)))
    space.require_room(model.schema.keys)
    space = space.keeping(model.background.sums)
    if input_std is not None and (sizes := model.input_errors(input_std, errors)[0]).any():
        errors = sizes * error_points(sizes > 0, max(_ERROR_POINTS, 2 * int((sizes > 0).sum())))

    def as_frame(rows: np.ndarray) -> pd.DataFrame:
        found = model.distribution(rows, input_std)
        return with_predictions(
            model, decoded(model, rows), rows, found, kept.columns(model, found)
        )

    with job():
        quest = Quest(model, space, *_values_as_limits(goals, kept), errors)
        points = even_points(_STARTS, len(space.low), np.random.default_rng(0))
        rows = space.legal(np.r_[model.background.rows, _centres(model), space.at(points)])
        starts = Starts(rows, quest.predicted(rows))
        if quest.broken(first := quest.best(starts, _leading(quest))):
            quest, first = _without_support(quest, starts, as_frame)
        if np.count_nonzero(goals.signs) > 1:
            return as_frame(_trade_off(quest, starts, first, n))
        if not _reaches(quest, first):
            raise _refusal(quest, first, as_frame, of_limits=False)
        rows = first[None]
        while len(rows) < n:
            others = replace(quest, taken=list(rows))
            if others.broken(row := others.best(starts, _leading(quest))) or not _reaches(
                quest, row
            ):
                break
            rows = np.r_[rows, row[None]]
        return as_frame(_in_order(quest, rows))


def _centres(model: Model) -> np.ndarray:
    """Those of the clusters of training rows, since among many inputs few points are near any."""
    cover, encoder, usual = model.region.cover, model.encoder, model.background.rows
    rows = usual[np.arange(len(cover.centres)) % len(usual)]
    grid = np.sort(
        np.r_[np.linspace(encoder.lowest, encoder.highest), model.background.values], axis=0
    )
    features = encoder.features(np.where(encoder.labelled, 0, grid))
    for feature, centres in zip(cover.features, (cover.centres / cover.slopes).T, strict=True):
        d = encoder.column[feature]
        rows[:, d] = np.interp(centres, features[:, feature], grid[:, d])
    return rows


def _values_as_limits(goals: Goals, limits: Limits) -> tuple[Goals, Limits]:
    """Beside a goal that has a direction, a value to reach is not traded but kept."""
    if not goals.signs.any():
        return goals, limits
    kept, values = goals.signs == 0, goals.values[goals.signs == 0]
    ends = (np.r_[end, values] for end in (limits.low, limits.high))
    pursued = Goals(goals.places[~kept], goals.signs[~kept], goals.values[~kept])
    return pursued, Limits(np.r_[limits.places, goals.places[kept]], *ends)


def _leading(quest: Quest) -> Callable[[np.ndarray], np.ndarray]:
    """The first direction, or else all the values together."""
    return _only(0) if quest.goals.signs.any() else lambda values: values.sum(1)


def _only(goal: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda costs: costs[:, goal]


def _in_order(quest: Quest, rows: np.ndarray) -> np.ndarray:
    costs = replace(quest, supported=False).verdict(rows, quest.predicted(rows)).costs
    return rows[np.argsort(costs[:, 0], kind="stable")]


def _reaches(quest: Quest, row: np.ndarray) -> bool:
    """Whether the row misses each value to be reached by less than its outcomes vary."""
    goals, found = quest.goals, quest.model.distribution(row[None])
    predicted = quest.predicted(row[None])[0][:, goals.places]
    noise = found.std_parts()[0][0, goals.places] / 2 if hasattr(found, "std_parts") else 0
    allowed = np.maximum(REACHED * quest.goal_units, np.maximum(noise, predicted.std(0)))
    return bool(goals.signs.any() or (np.abs(predicted.mean(0) - goals.values) <= allowed).all())


def _without_support(
    quest: Quest, starts: Starts, as_frame: Callable[..., pd.DataFrame]
) -> tuple[Quest, np.ndarray]:
    """If the user's bounds leave no supported row, any will do. Else a limit is at fault."""
    unlimited = replace(quest, limits=Limits.of(quest.model, None))
    if unlimited.broken(unlimited.best(starts, _leading(quest))):
        quest = replace(quest, supported=False)
        if not quest.broken(row := quest.best(starts, _leading(quest))):
            return quest, row
    raise _refusal(quest, quest.best(starts, _leading(quest)), as_frame, of_limits=True)


def _refusal(
    quest: Quest, row: np.ndarray, as_frame: Callable[..., pd.DataFrame], *, of_limits: bool
) -> GoalError:
    names, limits, goals = predicted_names(quest.model), quest.limits, quest.goals
    asked = list(zip(limits.places, limits.low, limits.high, strict=True))
    asked = (
        asked
        if of_limits
        else [*zip(goals.places, goals.values, goals.values, strict=True), *asked]
    )
    values, nearest = quest.predicted(row[None])[0].mean(0), as_frame(row[None])
    settings = nearest.iloc[:, : len(row)].to_dict("records")[0]
    error = GoalError(
        f"no setting {'that the data support ' * quest.supported}has "
        + " together with ".join(in_words(names[k], *ends) for k, *ends in asked)
        + ". The nearest has "
        + " and ".join(f"{names[k]} = {values[k]:.4g}" for k in dict.fromkeys(k for k, *_ in asked))
        + ", at "
        + ", ".join(
            f"{k} = {f'{v:.4g}' if isinstance(v, float) else v}" for k, v in settings.items()
        )
        + ". Bounds that reach beyond the data allow more" * quest.supported
    )
    error.nearest = nearest
    return error


def _trade_off(quest: Quest, starts: Starts, first: np.ndarray, count: int) -> np.ndarray:
    """Each goal's best row sets the scales. Each aim between those is then bettered evenly."""
    goals = len(quest.goals)
    ends = np.array([first, *(quest.best(starts, _only(g)) for g in range(1, goals))])

    table = quest.verdict(ends, predicted := quest.predicted(ends)).costs
    units = np.maximum(np.ptp(table, axis=0), REACHED)
    starts = Starts(np.r_[starts.rows, ends], np.r_[starts.predicted, predicted])

    def worst(aim: np.ndarray, costs: np.ndarray) -> np.ndarray:
        gaps = (costs - aim) / units
        return _SOFTNESS * logsumexp(gaps / _SOFTNESS, axis=1) + _SOFTNESS * gaps.sum(1)

    rows = np.array(
        [quest.best(starts, partial(worst, aim)) for aim in trade_offs(goals, count) @ table]
    )
    rows = leaders(quest.space, rows, np.arange(count), count, 1e-4)
    costs = replace(quest, supported=False).verdict(rows, quest.predicted(rows)).costs
    gaps = costs[:, None] - costs
    beaten = np.any((gaps.min(2) >= 0) & (gaps.max(2) > 0), axis=1)
    return _in_order(quest, rows[~beaten])
