"""The report's first three sentences: how good, what matters, what to look at."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hessnet.model.model import Model
from hessnet.model.remarks import stray_in_words
from hessnet.report.findings import Findings, Score
from hessnet.report.fit_plots import by_relevance
from hessnet.report.words import counted, input_names, joined, label, number, percent

_LEADING, _SLIGHT = 0.25, 0.05  # of the largest relevance


def how_good(found: Findings, test: Mapping[str, Any] | None = None) -> str:
    scores, model = found.scores, found.model
    aside = [f"{counted(found.stray_rows, 'row')} with a stray input"] * bool(found.stray_rows)
    if len(scores) > 1:
        said = _of_numbers(scores, model)
    elif found.of_classes:
        said = _of_classes(scores[0], model)
    else:
        aside += [f"{counted(scores[0].wild, 'wild value')} set aside in training"] * bool(
            scores[0].wild
        )
        said = _of_number(scores[0], model)
    said = f"Apart from {joined(aside)}, {said}" if aside else said[0].upper() + said[1:]
    beaten = any(score.linear_wins and not score.constant for score in scores)
    if found.stray_rows and beaten and not found.of_classes:  # a few rows can halve an error rate
        said += " A linear model does better without such rows, so they may have spoilt this fit."
    return said + _on_test_rows(found, test)


def _on_test_rows(found: Findings, test: Mapping[str, Any] | None) -> str:
    if not test or len(found.scores) > 1:
        return ""
    rows = counted(test["rows"], "test row")
    if found.of_classes:
        return f" It is right on {percent(1 - test['error_rate'])} of the {rows}."
    return f" On the {rows} its error is {number(test['rmse'][0])}."


def _of_classes(score: Score, model: Model) -> str:
    name, right = _quoted(score.target), percent(1 - score.tame_error)
    blind = f"{percent(1 - score.blind)} for always naming the commonest class"
    if score.useless:
        return (
            f"the model predicts {name} little or no better than a guess: it is right on {right} "
            f"of held-out rows, against {blind}."
        )
    subject, linear = "before pruning, the model was" if model.is_pruned else "the model is", ""
    if _has_hidden_units(model) and score.tame_linear is not None:
        linear = f" and {percent(1 - score.tame_linear)} for a linear model"
        linear += ", so it gains little or no accuracy over one" * score.linear_serves
    return f"{subject} right about {name} on {right} of held-out rows, against {blind}{linear}."


def _of_number(score: Score, model: Model) -> str:
    name, error, linear = _quoted(score.target), number(score.tame_error), ""
    if score.skill is None:
        return f"{name} is the same in every row, so there is nothing to learn."
    if score.useless:
        return (
            f"the model predicts {name} little or no better than its mean does: the typical error "
            f"on held-out rows is {error} (RMSE), against {number(score.blind)}."
        )
    if _has_hidden_units(model) and score.tame_linear is not None:
        linear = f"; a linear model’s error is {number(score.tame_linear)}"
        linear += (
            f", so it would serve {'better' if score.linear_wins else 'as well'}"
            * score.linear_serves
        )
    return (
        f"the model predicts {name} on held-out rows with a typical error of "
        f"{'about ' * model.is_pruned}{error} (RMSE), which explains {percent(score.skill)} of its "
        f"variance{linear}."
    )


def _of_numbers(scores: list[Score], model: Model) -> str:
    good = [(s.skill, _quoted(s.target)) for s in scores if s.skill is not None and not s.useless]
    clauses = []
    if good:
        (least, worst), (most, best) = min(good), max(good)
        share = f"{percent(most)} of the variance of {best}"
        if len(good) == 2:
            share += f" and {percent(least)} of that of {worst}"
        elif len(good) > 2:
            share = f"from {percent(least)} ({worst}) to {percent(most)} ({best}) of the variance"
        clauses.append(f"the model explains {share}")
    useful = [s for s in scores if s.skill is not None and not s.useless]
    for wording, these in {
        "a linear model does as well for {}": [
            s for s in useful if s.linear_serves and _has_hidden_units(model)
        ],
        "the model is little or no better than the mean for {}": [s for s in scores if s.useless],
        "there is nothing to learn for the constant {}": [s for s in scores if s.constant],
        "wild values of {} are not counted": [s for s in scores if s.wild and s.skill is not None],
    }.items():
        if these:
            clauses.append(wording.format(joined([_quoted(s.target) for s in these])))
    return f"on held-out rows, {'; '.join(clauses)}."


def what_matters(found: Findings) -> str:
    if not has_learnt(found):
        return "No input can be shown to matter."
    relevance, names = found.model.relevance, input_names(found.model)
    shares = relevance / relevance.max()
    leading = [_quoted(names[d]) for d in by_relevance(found.model) if shares[d] >= _LEADING][:3]
    if len(names) == 1:
        return f"The prediction depends on the only input, {leading[0]}."
    then = f", then on {joined(leading[1:])}" if leading[1:] else ""
    slight = np.count_nonzero(shares < _SLIGHT)
    rest = f"; {slight:,} of the {len(names):,} inputs hardly count{'s' * int(slight == 1)}"
    return f"The prediction depends most on {leading[0]}{then}{rest * bool(slight)}."


def has_learnt(found: Findings) -> bool:
    learnt = any(not (score.useless or score.constant) for score in found.scores)
    return learnt and bool(found.model.relevance.any())


def what_to_look_at(found: Findings, lines: np.ndarray, unit: str) -> str:
    """`lines` are the rows' numbers for the reader, and `unit` is what they count."""
    first = _rows_to_check(found, lines, unit)
    if found.sampled:
        first += f" (a sample of {len(lines):,} rows was checked)"
    if off := [score for score in found.scores if score.miscalibrated]:
        score = min(off, key=lambda score: score.coverage or 0)
        held = score.coverage or 0
        return (
            f"{first}; the 95% intervals of {_quoted(score.target)} are too "
            f"{'narrow' if held < 0.95 else 'wide'}, holding {percent(held)} of held-out rows."
        )
    if not has_learnt(found) and not all(score.constant for score in found.scores):
        if first.startswith("Check"):  # those rows may be why
            return f"{first}."
        return f"{first}; a better model needs other inputs or more rows."
    covering = [s.coverage for s in found.scores if s.coverage is not None and not s.constant]
    if covering:
        held = float(np.mean(covering))
        return f"{first}; the 95% intervals hold {percent(held)} of the held-out values."
    return f"{first}{_commonest_mistake(found)}."


def _rows_to_check(found: Findings, lines: np.ndarray, unit: str) -> str:
    """Each row is named once, for the likeliest cause: a stray input makes a target look wrong."""
    model, named, clauses = found.model, set[int](), []
    reasons: dict[str, Any] = {}
    if found.strays:
        stray = found.strays[0]
        one = stray_in_words(stray, _quoted(input_names(model)[stray.column]), model.schema)
        where = "an input lies far from the rest of its column" if found.strays[1:] else one
        reasons[f"where {where}"] = [stray.row for stray in found.strays]
    if (table := found.surprises) is not None:
        reasons |= {
            "where the target is much further from what the other rows suggest than chance would "
            "explain": table["row"][table["unlikely"]],
            "where the fit set the target aside as wild": table["row"][table["wild"]],
            "where one value makes most of the squared error": table["row"][table["dominant"]],
        }
    for reason, all_rows in reasons.items():
        if rows := [row for row in dict.fromkeys(all_rows) if row not in named]:
            places = joined([str(line) for line in lines[rows]])
            clauses.append(f"{unit}{'s' * (len(rows) > 1)} {places}, {reason}")
            named.update(rows)
    if clauses:
        return f"Check {', and '.join(clauses)}"
    if table is None:
        return "A pruned model cannot check its rows, so see the report from before pruning"
    return "No row looks suspicious"


def _commonest_mistake(found: Findings) -> str:
    model = found.model
    if not (found.of_classes and model.held_out):
        return ""
    pairs = np.c_[found.targets, model.held_out.distribution.best]
    mistakes, counts = np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0, return_counts=True)
    if counts.max(initial=0) < 3:
        return ""
    true, taken = map(_quoted, model.target.classes[mistakes[counts.argmax()]])
    return f"; the commonest mistake is to take {true} for {taken} ({counts.max():,} rows)"


def _has_hidden_units(model: Model) -> bool:
    """The automatic choice may end with a linear model, but it has then tried networks."""
    return model.settings.layers != ()


def _quoted(name: str) -> str:
    return f"“{label(name)}”"
