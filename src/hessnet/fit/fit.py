"""One fit, from top to bottom: encode, try networks on held-out rows, train them, calibrate."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hessnet import tuning
from hessnet.arrays.devices import checked_device, plain_memory_errors
from hessnet.arrays.parts import Parts, lots
from hessnet.data.encoding import Encoder, most_features
from hessnet.derivatives.spread import refuse_remote_device
from hessnet.fit import long_tables, outliers
from hessnet.fit.growth import Grown, grow
from hessnet.fit.runner import Runner
from hessnet.fit.sampling import Oversampling, is_long, sample_rows
from hessnet.fit.search import TRYING, Search
from hessnet.fit.selection import Stack, cross_validate
from hessnet.fit.table import CodedTable
from hessnet.model.committee import Committee
from hessnet.model.model import HeldOut, Model
from hessnet.model.settings import Settings, threads_for
from hessnet.network.passes import job
from hessnet.targets.base import Target, Unseen
from hessnet.targets.problem import CodedRows


class Trained(NamedTuple):
    """Where short and long tables both end: the members, and how they did on unseen `rows`."""

    target: Target
    members: Committee
    rows: CodedRows
    unseen: Unseen
    stack: Stack
    curves: list[np.ndarray]
    n_rows: int
    outliers: np.ndarray
    """How many each target has in the whole table."""
    typical: Any = slice(None)
    """Those of the `rows` that are a fair sample of the table."""
    outlier_rows: np.ndarray | None = None


def fit(table: CodedTable, settings: Settings, runner: Runner) -> Model:
    device, seed = checked_device(settings.device), settings.drawn_seed()
    refuse_remote_device(table.parts, device)
    with job(threads_for(settings.n_jobs)), plain_memory_errors(device):
        counts, fingerprint = table.surveyed((settings, seed) if runner.store else None)
        runner.resume(fingerprint)
        width = most_features(table.schema.categories) + len(table.target.classes)
        parts, n_rows = table.parts.narrowed(counts, 8 * width), sum(counts)
        encoder = Encoder.fit(parts, table.schema.categories)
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
        members, problem = selection.members(search.runner), selection.problem
        target = outliers.with_limits(selection, members)
        held_out = rows, selection.unseen(), selection.stack, selection.curves()
        counts = (problem.weights == 0).sum(0)
        return _model(search, Trained(target, members, *held_out, len(problem), counts))


def _fit_long(search: Search, parts: Parts, n_rows: int) -> Model:
    """Trials on a sample give starts, which grow to all the rows but a share that is held out."""
    runner, size = search.runner, sample_rows(len(search.encoder.column))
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

    finish = partial(_finish_long, search, start, grown, n_rows, (fraction, seed))
    return runner.where_rows_are(checked, "Fitting the error bars", finish)


def _finish_long(
    search: Search,
    start: long_tables.Start,
    grown: Grown,
    n_rows: int,
    draw: tuple[float, int],
    rows: CodedRows,
) -> Model:
    with job(search.settings.threads(rows.coded)):
        members, unseen, stack = long_tables.stacked_members(start, grown, rows)
        target = outliers.with_limits_in_use(start.target, grown.outliers)
        # Rare rows were drawn more often, which a plot or an average of the others must not show.
        typical = lots(rows.numbers, draw[1]) < draw[0]
        held_out = rows, unseen, stack, start.curves
        whole = n_rows, grown.outliers, typical, grown.outlier_rows
        return _model(search, Trained(target, members, *held_out, *whole))


def _model(search: Search, trained: Trained) -> Model:
    rows, problem, typical = trained.rows, trained.unseen.problem, trained.typical
    target, seen = trained.target.calibrated(trained.unseen, search.seed)
    scores = target.validation(seen, trained.stack.linear, rows, problem.weights, trained.outliers)
    places = None if isinstance(typical, slice) else rows.numbers[typical]
    shown = rows.values[typical], seen.on_rows(typical)
    held_out = HeldOut(*shown, trained.curves, places, trained.outlier_rows)
    return Model.around(
        problem.features[typical],
        schema=search.schema,
        encoder=search.encoder,
        target=target,
        members=trained.members,
        n_rows=trained.n_rows,
        validation=scores,
        settings=search.settings,
        held_out=held_out if search.keeps_held_out else None,
        stopped_early=search.runner.stopped_early,
    )
