"""Training in which the evidence sets the priors and the noise levels (5.178 to 5.180)."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from hessnet.arrays.threads import check_cancelled, limited_threads
from hessnet.bayes.posterior import (
    Posterior,
    checked_noise_precision,
    determined,
    laplace,
    row_counts,
    with_noise_precision,
)
from hessnet.bayes.prior import Prior
from hessnet.derivatives.forms import DenseForm, Form, Kind, cheapest_form, form_of
from hessnet.derivatives.inverses import Inverse
from hessnet.derivatives.loss import Loss
from hessnet.network.passes import compiling_for, compiling_once
from hessnet.optimize.levenberg_marquardt import Marquardt, first_damping
from hessnet.optimize.objective import Objective

_HYPERPRIOR = 0.02  # worth this many weights; it keeps the precision of an unused group finite
_SHARE_ROWS = 256  # rows from which γ is shared out among several outputs
_ROWS_PER_WEIGHT, _LEAST_SAMPLE = 8, 8000  # for a step's curvature; its gradient has all the rows
_FLOAT32_REACH = 1e6  # Σ Gᵢᵢ/αᵢ over √W, up to which float32's rounding stays below the prior


@dataclass
class Training:
    """Levenberg-Marquardt steps, with MacKay's updates of α and β between them.

    Steps minimise the objective divided by the mean β, so that a change in the noise level
    changes neither the curvature nor the damping.
    """

    loss: Loss
    w: np.ndarray
    prior: Prior
    beta: np.ndarray
    kind: Kind
    damping: float
    typical_squares: Any = 1.0
    """For each group, the squared weight that its hyperprior expects."""
    caution: float = 1.0
    """γ counts this many times over in α. Above 1, it allows for what linearising leaves out."""
    most_beta: Any = np.inf
    fixed_noise: bool = False
    gamma: float = 0.0
    steps: int = 0
    _diagonal: Any = field(default=np.inf, repr=False)
    _float32_works: bool = True

    @classmethod
    def resumed(cls, posterior: Posterior, loss: Loss) -> "Training":
        """From a minimum for nearly the same rows."""
        w, prior, beta = posterior.w, posterior.prior, posterior.noise_precision
        damping = float(np.median(prior.per_weight) / beta.mean())
        return cls(loss, w, prior, beta, posterior.covariance.kind, damping)

    def on(self, loss: Loss) -> "Training":
        """A copy that goes on with other rows or targets."""
        return replace(self, loss=loss)

    def step(self, *, update: bool) -> bool:
        """One step, after new α and β if `update`. False if no step lowers the objective."""
        check_cancelled()
        self.steps += 1
        with np.errstate(all="ignore"):  # a trial that overflows is a rejected step
            form = self._form()
            if update:
                self._update(form)
            stepper = Marquardt(self.damping)
            moved = stepper.step(self.objective(), self.w, form)
        self.damping = stepper.damping
        if moved:
            self.w = moved[0]
        return bool(moved)

    def settle(self, most_steps: int, least_gain: float) -> None:
        """Go down to a minimum, until two steps in a row gain less than so many nats each."""
        values = [self.objective().value(self.w)]
        while len(values) <= most_steps and self.step(update=False):
            values.append(self.objective().value(self.w))
            if len(values) > 2 and (values[-3] - values[-1]) * self._level < 2 * least_gain:
                break

    def objective(self) -> Objective:
        return Objective(self._relative(self.loss), self.prior.per_weight / self._level)

    def posterior(self) -> Posterior:
        """With a fresh covariance. Should rounding defeat its factorisation, α is raised."""
        for _ in range(8):
            try:
                with compiling_once(len(self.loss.X) * 20):  # a dense matrix is worth many passes
                    return laplace(
                        self.loss, self.w, self.prior, noise_precision=self.beta, form=self.kind
                    )
            except np.linalg.LinAlgError:
                self.prior = self.prior.with_precisions(10 * self.prior.precisions)
        raise np.linalg.LinAlgError("the curvature is not finite; are the data on a sane scale?")

    @property
    def _level(self) -> float:
        return float(self.beta[0] if len(self.beta) == 1 else np.exp(np.log(self.beta).mean()))

    def _relative(self, loss: Loss) -> Loss:
        return with_noise_precision(loss, self.beta / self._level)

    def _form(self) -> Form:
        """From a sample of many rows, and in float32 where that resolves the prior."""
        loss, w = self.loss, self.w
        rows, enough = len(loss.X), max(_LEAST_SAMPLE, _ROWS_PER_WEIGHT * len(w))
        if self.kind == "dense" and rows > 1.5 * enough:
            loss = loss.on_rows(
                np.sort(np.random.default_rng(self.steps).choice(rows, enough, replace=False))
            )
            weights = np.ones((enough, 1)) if loss.sample_weight is None else loss.sample_weight
            loss = loss.reweighted(weights * (rows / enough))
        loss = self._relative(loss)
        stiffness = np.sum(self._diagonal * self._level / self.prior.per_weight)
        if self._float32_works and stiffness < _FLOAT32_REACH * len(w) ** 0.5:
            loss, w = loss.in_float32(), w.astype(np.float32)
        form = form_of(loss.gauss_newton(w), self.kind)
        if isinstance(form, DenseForm):
            self._diagonal = form.matrix.diagonal().copy()
        return form

    def _update(self, form: Form) -> None:
        prior, precisions = self.prior, self.prior.per_weight / self._level
        try:
            covariance = form.inverse(precisions)
        except np.linalg.LinAlgError:  # the prior is lost in the curvature's rounding
            if not self._float32_works:
                self.prior = prior.with_precisions(2 * prior.precisions)
            self._float32_works = False
            return
        gammas = prior.group_sums(determined(covariance, precisions))
        self.gamma = float(gammas.sum())
        wanted = (self.caution * gammas + _HYPERPRIOR) / (
            prior.group_sums(self.w**2) + _HYPERPRIOR * self.typical_squares
        )
        self.prior = prior.with_precisions(
            np.clip(wanted, prior.precisions / 10, prior.precisions * 10)
        )
        if self.loss.network.output == "linear" and not self.fixed_noise:
            counts = row_counts(self.loss)
            left = np.maximum(counts - self.gamma * self._shares(covariance), counts / 20)
            wanted = np.minimum(left / (2 * self.loss.by_output(self.w)), self.most_beta)
            self.beta = np.clip(wanted, self.beta / 10, self.beta * 4)

    def _shares(self, covariance: Inverse) -> Any:
        """Each output's part of γ: βₖ tr(A⁻¹Gₖ), from a sample of the rows."""
        if len(self.beta) == 1:
            return 1.0
        sample = self._relative(
            self.loss.on_rows(slice(None, None, 1 + len(self.loss.X) // _SHARE_ROWS))
        )
        curvature, shares = sample.gauss_newton(self.w), np.full(len(self.beta), 1e-300)
        for block in sample.rows.in_order(64):
            shares += (covariance.whiten(curvature.record(block).root_backward()) ** 2).sum((1, 2))
        return shares / shares.sum()


def maximize_evidence(
    loss: Loss,
    w: Any,
    prior: Prior,
    *,
    noise_precision: Any = None,
    max_steps: int = 200,
    form: Kind | None = None,
) -> Posterior:
    """Train from `w`, while the evidence sets each group's α and each linear output's β.

    The precisions of `prior`, and `noise_precision`, are where they start; β by default at ten
    over the targets' variance. The weights should be of about unit size at the solution.
    """
    prior.require_proper("evidence")
    network, w = loss.network, np.array(loss.network.checked_weights(w), dtype=float)
    counts = np.ones(1) if loss.sample_weight is None else loss.sample_weight + 1e-300
    average = partial(np.average, axis=0, weights=np.broadcast_to(counts, loss.targets.shape))
    mean = average(loss.targets)
    variance = average((loss.targets - mean) ** 2) + 1e-12 * mean**2
    variance = np.where(variance > 1e-200, variance, 1.0)
    if noise_precision is None:
        noise_precision = 10 / variance if network.output == "linear" else 1.0
    beta = checked_noise_precision(network, noise_precision)
    with limited_threads(), compiling_for(len(loss.X)):
        damping = first_damping(Objective(loss), w)
        training = Training(loss, w, prior, beta, form or cheapest_form(loss), damping)
        training.most_beta, training.typical_squares = 1e12 / variance, 0.01
        for number in range(max_steps):
            before = np.r_[training.prior.precisions, training.beta]
            update = number >= min(10, max_steps // 4)
            moved = training.step(update=update)
            settled = np.allclose(np.r_[training.prior.precisions, training.beta], before, 1e-7, 0)
            if update and settled and not moved:
                break
        training.settle(40, 1e-9)  # the Laplace approximation is taken at a minimum
        return training.posterior()
