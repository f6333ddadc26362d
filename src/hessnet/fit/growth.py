"""Networks that were found on a sample go on to ever more of the rows, and at last to all."""

import zlib
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from joblib import parallel_config

from hessnet import tuning
from hessnet.arrays.namespace import Array, cast
from hessnet.arrays.parts import Parts, drawn, rows_of, total
from hessnet.bayes.evidence import Training
from hessnet.bayes.posterior import Posterior
from hessnet.bayes.prior import Prior
from hessnet.derivatives.forms import Kind
from hessnet.derivatives.network import Network
from hessnet.derivatives.spread import SpreadLoss
from hessnet.fit.runner import Job, JobState, Runner
from hessnet.fit.trials import Trial, form_for, held_out_error


class Encoded(NamedTuple):
    """As `spread.Data`, with a mark on the rows that are held out."""

    X: Array
    targets: Array
    weights: Array
    numbers: np.ndarray
    rarity: np.ndarray | None
    held: np.ndarray
    outliers: np.ndarray
    """(N, K): the weight that each outlier would have had."""


@dataclass(frozen=True)
class Snapshot:
    """A network in training, without its rows."""

    candidate: int
    network: Network
    projection: Any
    form: Kind
    state: JobState
    rows: int
    """How many it was last trained on."""
    error: float
    """On held-out rows."""

    @classmethod
    def of(cls, candidate: int, trial: Trial, n_rows: int) -> Snapshot:
        (last,), network = trial.stops, trial.held_out.network
        state = last.state() | {"gamma_multiplier": trial.recipe.prior_scale}
        seen = state, last.loss.n_rows, held_out_error(trial.held_out, last.w)
        return cls(candidate, network, trial.projection, form_for(last.loss, n_rows), *seen)

    @property
    def is_linear(self) -> bool:
        return not self.network.activation

    def resumed(self, rows: SpreadLoss) -> Training:
        """Its training on these rows, with a damping and a pace that suit their number."""
        state, loss = self.state, rows.through(self.projection, self.network)
        loss = loss.rounded() if state["beta"].max() < tuning.FLOAT32_BETA else loss
        prior = Prior(state["groups"], state["precisions"])
        training = Training(loss, state["w"], prior, state["beta"], self.form, 0).with_state(state)
        training.damping *= loss.n_rows / self.rows
        training.step_seconds *= _cost(loss.n_rows) / _cost(self.rows)
        return training


class Grown(NamedTuple):
    snapshots: list[Snapshot]
    """Each network before it has seen the held-out rows."""
    posteriors: list[Posterior]
    """Each one after."""
    outliers: np.ndarray
    """For each target, how many values were kept from the networks."""


def grow(
    snapshots: list[Snapshot],
    table: Parts,
    check: Parts,
    rows: int,
    held: float,
    seed: int,
    runner: Runner,
) -> Grown:
    """`table` holds all rows, and `check` a sample of the share `held` that is held out."""
    sizes, loss_of = _sizes(rows), partial(SpreadLoss.of_parts, snapshots[0].network)
    steps = [tuning.MOST_STAGE_STEPS, *map(_steps, sizes[1:])]
    finishing = max(1, steps[-1] // 4) if held < tuning.MUCH_HELD else max(4, steps[-1] // 2)
    costs = np.multiply([*steps, finishing], [_cost(size) for size in (*sizes, rows)])
    edges = np.cumsum([0, *costs]) / costs.sum()

    def stage(number: int, work: Any, loss: SpreadLoss) -> list[Snapshot]:
        # Under a time budget a second run can take another course, so a job goes by its start.
        jobs = {}
        for n, each in enumerate(snapshots):
            name = f"stage {number} {n} {zlib.crc32(each.state['w'].tobytes())}"
            jobs[name] = Job(partial(work, each, loss), not each.is_linear)
        report = runner.stage("Training on all rows", *edges[number : number + 2])
        with parallel_config(backend="threading"):  # the parts stay where they are
            return runner.run(jobs, tuning.STAGE_TIME, report)

    held_out, whole = loss_of(check), loss_of(table)
    for number, (size, count) in enumerate(zip(sizes, steps, strict=True)):
        if runner.seconds_left < 0:
            runner.stopped_early = True
            break
        parts = table.mapped(_without_held)
        if size < rows:
            parts = table.mapped(partial(_some, size / rows, seed)).kept()
        snapshots = _promising(stage(number, partial(_grown, count, held_out), loss_of(parts)))
    finished = stage(len(sizes), partial(_finished, finishing), whole)
    posteriors = [sampled_posterior(each.resumed(whole)) for each in finished]
    return Grown(snapshots, posteriors, total(table.each(_outliers)))


def sampled_posterior(training: Training) -> Posterior:
    """On so many rows the weights are nearly certain, and a form that is quick to use serves."""
    loss, exact = training.loss, not training.loss.network.activation and training.kind == "dense"
    rows = int(tuning.POSTERIOR_WORK / len(training.w) ** 2) if exact else tuning.POSTERIOR_ROWS
    sample = replace(training, loss=loss.sampled(rows, 0), kind="dense" if exact else "kronecker")
    return sample.posterior().on_host()


def _outliers(part: Encoded) -> np.ndarray:
    return np.count_nonzero(part.outliers, axis=0)


def _sizes(rows: int) -> list[int]:
    count = 1 + max(0, int(np.log(rows / tuning.LEAST_STAGE_ROWS) / np.log(tuning.GROWTH)))
    return [rows // tuning.GROWTH**n for n in reversed(range(count))]


def _steps(rows: int) -> int:
    return int(np.clip(tuning.STEPS_AT_MILLION * (rows / 1e6) ** -0.5, 2, tuning.MOST_STAGE_STEPS))


def _cost(rows: int) -> int:
    return rows + tuning.STEP_IN_ROWS


def _without_held(part: Encoded) -> Encoded:
    return part._replace(weights=part.weights * cast(~part.held[:, None], part.weights))


def _some(fraction: float, seed: int, part: Encoded) -> Encoded:
    part = drawn(part, fraction, seed)
    return rows_of(part, np.flatnonzero(~part.held))


def _grown(
    steps: int, check: SpreadLoss, start: Snapshot, loss: SpreadLoss, known: JobState | None
) -> tuple[JobState, Snapshot]:
    """One stage. If it raises the held-out error it is undone.

    Its rows were then no new evidence, so the prior grows with them and holds the network still.
    """
    if known is None:
        training, held_out = start.resumed(loss), check.through(start.projection, start.network)
        before, rows = held_out_error(held_out, training.w), loss.n_rows
        steps = min(steps, tuning.LINEAR_STAGE_STEPS) if start.is_linear else steps
        for done in range(0, steps, tuning.UPDATE_EVERY):
            squares = 2 * held_out.by_output(training.w) / np.maximum(held_out.counts(), 1e-300)
            training.most_beta = np.minimum(tuning.USUAL[1] / (squares + 1e-100), tuning.MOST_BETA)
            count = min(tuning.UPDATE_EVERY, steps - done)
            if training.settle(count, tuning.STAGE_GAIN * len(training.w), update=True):
                break
        after = held_out_error(held_out, training.w)
        known = training.state() | {"rows": rows, "error": after}
        if after > tuning.UNDONE_FROM * before:
            held = {key: start.state[key] * rows / start.rows for key in ("precisions", "damping")}
            known = start.state | held | {"rows": rows, "error": before}
    return known, replace(start, state=known, rows=int(known["rows"]), error=known["error"])


def _finished(
    steps: int, start: Snapshot, loss: SpreadLoss, known: JobState | None
) -> tuple[JobState, Snapshot]:
    if known is None:
        training = start.resumed(loss)
        training.settle(steps, tuning.STAGE_GAIN * len(training.w))
        known = training.state()
    return known, replace(start, state=known)


def _promising(snapshots: list[Snapshot]) -> list[Snapshot]:
    """Without the networks of a candidate whose best is far behind another's."""
    limit = tuning.DROPPED_FROM * min((s.error for s in snapshots if not s.is_linear), default=0)
    running = {s.candidate for s in snapshots if s.is_linear or s.error <= limit}
    return [s for s in snapshots if s.candidate in running]
