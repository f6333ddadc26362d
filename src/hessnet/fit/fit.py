"""One fit, from top to bottom: encode, try networks on held-out rows, train them, calibrate."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.optimize  # noqa: F401  Loaded now, and not by several workers on the fit's clock.

from hessnet import tuning
from hessnet.arrays.devices import checked_device, plain_memory_errors
from hessnet.arrays.parts import Parts, lots, rows_of
from hessnet.data.encoding import Encoder, most_features
from hessnet.data.strays import strays
from hessnet.derivatives.spread import refuse_remote_device
from hessnet.fit import long_tables, outliers
from hessnet.fit.growth import Grown, grow
from hessnet.fit.outliers import Slips
from hessnet.fit.runner import Runner
from hessnet.fit.sampling import Oversampling, is_long, sample_rows
from hessnet.fit.search import TRYING, Search
from hessnet.fit.selection import Stack, cross_validate
from hessnet.fit.stray_rows import tame_scores
from hessnet.fit.structure import structures
from hessnet.fit.table import CodedTable, at_full_weight
from hessnet.model.committee import Committee
from hessnet.model.model import HeldOut, Model
from hessnet.model.settings import Settings, threads_for
from hessnet.model.structure import Structure
from hessnet.network.passes import job
from hessnet.targets.base import Scores, Target, Unseen
from hessnet.targets.problem import CodedRows

FINISHING = "Fitting the error bars"


class Trained(NamedTuple):
    """Where short and long tables both end: the members, and how they did on unseen `rows`."""

    target: Target
    members: Committee
    rows: CodedRows
    unseen: Unseen
    stack: Stack
    curves: list[np.ndarray]
    n_rows: int
    slips: Slips
    structures: tuple[list[Structure], Scores]
    typical: Any = slice(None)
    """Those of the `rows` that are a fair sample of the table."""


def fit(table: CodedTable, settings: Settings, runner: Runner) -> Model:
    device, seed = checked_device(settings.device), settings.drawn_seed()
    refuse_remote_device(table.parts, device)
    with job(threads_for(settings.n_jobs)), plain_memory_errors(device):
        counts, weight, fingerprint = table.surveyed((settings, seed) if runner.store else None)
        runner.resume(fingerprint)
        width = most_features(table.schema.categories) + len(table.target.classes)
        parts, n_rows = table.parts.narrowed(counts, 8 * width), sum(counts)
        parts = parts.mapped(partial(at_full_weight, mean=weight / n_rows))
        encoder = Encoder.fit(parts, table.schema.categories, len(table.target.classes))
        about = table.schema, table.target, encoder
        search = Search(*about, settings, seed, device, runner, table.is_local)
        if is_long(n_rows, len(encoder.column)):
            return _fit_long(search, parts, n_rows)
        return runner.where_rows_are(parts, TRYING, partial(_fit_short, search))


def _fit_short(search: Search, rows: CodedRows) -> Model:
    """Every row is held out by one fold. The best trials then go on with all the rows."""
    with job(search.settings.threads(rows.coded)):
        selection = cross_validate(search, rows)
        selection = outliers.set_aside(search, rows, selection)
        found = structures(search, rows, selection)
        members, problem = selection.members(search.runner), selection.problem
        target = outliers.with_limits(selection, members)
        target, marks = outliers.with_tails(target, problem, selection.stack.outputs, rows.weights)
        held_out = rows, selection.unseen(rows.groups), selection.stack, selection.curves()
        slips = Slips.of(marks, rows.numbers)
        return _model(search, Trained(target, members, *held_out, len(problem), slips, found))


def _fit_long(search: Search, parts: Parts, n_rows: int) -> Model:
    """Trials on a sample give starts, which grow to all the rows but a share that is held out."""
    runner, size = search.runner, sample_rows(len(search.encoder.column))
    search = replace(search, target=search.target.allowing(parts.each(search.target.extremes)))
    oversampling = Oversampling.of(parts, search.encoder, search.target)
    sample = parts.mapped(partial(oversampling.drawn, size / n_rows, search.seed))
    start = runner.where_rows_are(sample, TRYING, partial(long_tables.start, search, n_rows))

    fraction, seed = tuning.CHECKED_ROWS * size / (start.split.share * n_rows), search.seed + 2
    checked = parts.mapped(partial(oversampling.drawn, fraction, seed)).mapped(start.split.held)
    checked = checked.kept()

    runner.progress("Encoding all rows", 0, 1)
    encode, on_device = partial(start.encoded, oversampling, search.device), bool(search.device)
    table, check = (each.mapped(encode).kept(in_memory=on_device) for each in (parts, checked))
    grown = grow(start.snapshots, table, check, n_rows, start.split.share, search.seed + 3, runner)
    target, slips = start.target, Slips.of(np.zeros((0, len(start.target.names)), bool), [])
    if grown.outliers.any():
        far = table.mapped(partial(long_tables.around_outliers, grown, size / n_rows, seed))
        target, slips = runner.where_rows_are(
            far, FINISHING, partial(long_tables.tails, start, grown)
        )
    start = replace(start, target=outliers.with_limits_in_use(target, grown.outliers))

    finish = partial(_finish_long, search, start, grown, n_rows, slips, (fraction, seed))
    return runner.where_rows_are(checked, FINISHING, finish)


def _finish_long(
    search: Search,
    start: long_tables.Start,
    grown: Grown,
    n_rows: int,
    slips: Slips,
    draw: tuple[float, int],
    rows: CodedRows,
) -> Model:
    with job(search.settings.threads(rows.coded)):
        members, unseen, stack = long_tables.stacked_members(start, grown, rows)
        # Rare rows were drawn more often, which a plot or an average of the others must not show.
        typical = lots(rows.numbers, draw[1]) < draw[0]
        held_out = rows, unseen, stack, start.curves
        whole = n_rows, slips, start.structures, typical
        return _model(search, Trained(start.target, members, *held_out, *whole))


def _model(search: Search, trained: Trained) -> Model:
    rows, problem, typical = trained.rows, trained.unseen.problem, trained.typical
    target, seen = trained.target.calibrated(trained.unseen, search.seed)
    seen, outputs = seen.given(rows), trained.unseen.outputs
    kept = rows.weights * ~target.slips(problem, lambda: outputs)
    scores = target.validation(seen, trained.stack.linear, rows, kept, trained.slips.counts)
    stray, fair = np.zeros(len(problem), bool), np.arange(len(problem))[typical]
    far = strays(rows.coded[typical], search.encoder.labelled)
    if far:
        stray[fair[[each.row for each in far]]] = True
        scores |= tame_scores(search, seen, rows, problem, kept, stray)
    found, ratios = trained.structures
    scores |= {key: (ratio * scores["tame_rmse"]).tolist() for key, ratio in ratios.items()}
    places = None if isinstance(typical, slice) else rows.numbers[typical]
    shown = rows.values[typical], seen.on_rows(typical)
    held_out = HeldOut(*shown, trained.curves, places, far)
    return Model.around(
        problem.features[typical],
        rows_of(rows, typical),
        schema=search.schema,
        encoder=search.encoder,
        target=target,
        members=trained.members,
        n_rows=trained.n_rows,
        validation=scores,
        settings=search.settings,
        structures=found,
        outlier_rows=trained.slips.rows,
        held_out=held_out if search.keeps_held_out else None,
        stopped_early=search.runner.stopped_early,
    )
