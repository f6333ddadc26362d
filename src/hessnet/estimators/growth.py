"""Networks that were found on a sample go on to ever more of the rows, and at last to all."""

import zlib
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from joblib import parallel_config

from hessnet.arrays.namespace import Array, cast
from hessnet.arrays.parts import Parts, rows_of
from hessnet.bayes.evidence import Training
from hessnet.bayes.posterior import Posterior
from hessnet.bayes.prior import Prior
from hessnet.derivatives.forms import Kind
from hessnet.derivatives.network import Network
from hessnet.derivatives.spread import SpreadLoss, drawn
from hessnet.estimators.effort import Effort, Job, State
from hessnet.estimators.trials import MOST_BETA, held_out_error

_GROWTH = 4  # from one stage's rows to the next's
_LEAST_STAGE = 200_000  # rows; on fewer, a step is hardly quicker
_STEPS_AT_MILLION, _MOST_STEPS = 9, 64
_STEP_IN_ROWS = 2_000_000  # a step's curvature and factorisation take as long as so many rows do
_UPDATE_EVERY = 4
_LEAST_GAIN = 0.003  # nats for each weight, against the ½ that chance in the rows is worth
_WORSE = 1.02
_HOPELESS = 1.5  # times the best kind's held-out error
_FLOAT32_BETA = 1e7  # beyond it, rounding would show beside the noise
_POSTERIOR_ROWS, _POSTERIOR_WORK = 200_000, 3e10
_TITLE = "Training on all rows"


class Encoded(NamedTuple):
    """As `spread.Data`, with a mark on the rows that are held out."""

    X: Array
    targets: Array
    weights: Array
    numbers: np.ndarray
    rarity: np.ndarray | None
    held: np.ndarray


@dataclass(frozen=True)
class Shoot:
    """A network in training, without its rows."""

    entry: int
    network: Network
    projection: np.ndarray | None
    form: Kind
    caution: float
    state: State
    rows: int
    """How many it was last trained on."""
    error: float
    """On held-out rows."""

    @property
    def is_linear(self) -> bool:
        return len(self.network.sizes) == 2

    def loss(self, parts: Parts) -> SpreadLoss:
        return SpreadLoss.of_parts(self.network, parts, self.projection)

    def training(self, parts: Parts) -> Training:
        state, loss = self.state, self.loss(parts)
        loss = loss.rounded() if state["beta"].max() < _FLOAT32_BETA else loss
        prior = Prior(state["groups"], state["precisions"])
        training = Training(loss, state["w"], prior, state["beta"], self.form, state["damping"])
        return replace(training.with_state(state), caution=self.caution)


def grow(
    shoots: list[Shoot],
    table: Parts,
    check: Parts,
    rows: int,
    held: float,
    seed: int,
    effort: Effort,
) -> list[tuple[Shoot, Posterior]]:
    """Each network before it has seen the held-out rows, and its posterior after.

    `table` holds all rows, and `check` a sample of the share `held` that is held out.
    """
    sizes = _sizes(rows)
    steps = [_MOST_STEPS, *map(_steps, sizes[1:])]
    finishing = max(1, steps[-1] // 4) if held < 0.15 else max(4, steps[-1] // 2)
    costs = np.multiply([*steps, finishing], [_cost(size) for size in (*sizes, rows)])
    edges = np.cumsum([0, *costs]) / costs.sum()

    def stage(number: int, parts: Parts, work: Any, share: float) -> list[Shoot]:
        # Under a time budget a second run can take another course, so a job goes by its start.
        jobs = {
            f"stage {number} {n} {zlib.crc32(shoot.state['w'].tobytes())}": Job(
                partial(work, shoot, parts), not shoot.is_linear
            )
            for n, shoot in enumerate(shoots)
        }
        with parallel_config(backend="threading"):  # the parts stay where they are
            return effort.run(jobs, share, effort.stage(_TITLE, *edges[number : number + 2]))

    for number, (size, count) in enumerate(zip(sizes, steps, strict=True)):
        if effort.seconds_left < 0:
            effort.stopped_early = True
            break
        parts = table.mapped(_without_held)
        if size < rows:
            parts = table.mapped(partial(_some, size / rows, seed)).kept()
        shoots = _promising(stage(number, parts, partial(_grown, count, check), 0.6))
    finished = stage(len(sizes), table, partial(_finished, finishing), 0.6)
    return [
        (shoot, sampled_posterior(s.training(table)))
        for shoot, s in zip(shoots, finished, strict=True)
    ]


def sampled_posterior(training: Training) -> Posterior:
    """On so many rows the weights are nearly certain, and a form that is quick to use serves."""
    loss, exact = training.loss, len(training.loss.network.sizes) == 2 and training.kind == "dense"
    rows = int(_POSTERIOR_WORK / len(training.w) ** 2) if exact else _POSTERIOR_ROWS
    sample = replace(training, loss=loss.sampled(rows, 0), kind="dense" if exact else "kronecker")
    return sample.posterior().on_host()


def _sizes(rows: int) -> list[int]:
    count = 1 + max(0, int(np.log(rows / _LEAST_STAGE) / np.log(_GROWTH)))
    return [rows // _GROWTH**n for n in reversed(range(count))]


def _steps(rows: int) -> int:
    """The more rows a network has seen, the nearer it is to where further rows would take it."""
    return int(np.clip(_STEPS_AT_MILLION * (rows / 1e6) ** -0.5, 2, _MOST_STEPS))


def _cost(rows: int) -> int:
    return rows + _STEP_IN_ROWS


def _without_held(part: Encoded) -> Encoded:
    return part._replace(weights=part.weights * cast(~part.held[:, None], part.weights))


def _some(fraction: float, seed: int, part: Encoded) -> Encoded:
    part = drawn(part, fraction, seed)
    return rows_of(part, np.flatnonzero(~part.held))


def _grown(
    steps: int, check: Parts, shoot: Shoot, parts: Parts, known: State | None
) -> tuple[State, Shoot]:
    """A stage that raises the held-out error is undone. Its rows were no new evidence, so the prior
    grows with them, and holds the network where it was.
    """
    if known is None:
        training, held_out = shoot.training(parts), shoot.loss(check)
        before, rows = held_out_error(held_out, training.w), training.loss.n_rows
        training.damping *= rows / shoot.rows
        training.step_seconds *= _cost(rows) / _cost(shoot.rows)
        steps = min(steps, 3) if shoot.is_linear else steps
        for done in range(0, steps, _UPDATE_EVERY):
            errors = held_out.by_output(training.w) / np.maximum(held_out.counts(), 1e-300)
            training.most_beta = np.minimum(2 / (errors + 1e-100), MOST_BETA)
            count = min(_UPDATE_EVERY, steps - done)
            if training.settle(count, _LEAST_GAIN * len(training.w), update=True):
                break
        after = held_out_error(held_out, training.w)
        known = training.state() | {"rows": rows, "error": after}
        if after > _WORSE * before:
            grown = {
                name: shoot.state[name] * rows / shoot.rows for name in ("precisions", "damping")
            }
            known = shoot.state | grown | {"rows": rows, "error": before}
    return known, replace(shoot, state=known, rows=int(known["rows"]), error=known["error"])


def _finished(steps: int, shoot: Shoot, parts: Parts, known: State | None) -> tuple[State, Shoot]:
    if known is None:
        training = shoot.training(parts)
        training.damping *= training.loss.n_rows / shoot.rows
        training.step_seconds *= _cost(training.loss.n_rows) / _cost(shoot.rows)
        training.settle(steps, _LEAST_GAIN * len(training.w))
        known = training.state()
    return known, replace(shoot, state=known)


def _promising(shoots: list[Shoot]) -> list[Shoot]:
    best = {s.entry: min(t.error for t in shoots if t.entry == s.entry) for s in shoots}
    least = min((s.error for s in shoots if not s.is_linear), default=0)
    return [s for s in shoots if s.is_linear or best[s.entry] <= _HOPELESS * least]
