"""Training in which the evidence sets the priors and the noise levels (5.178 to 5.180)."""

import time
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from hessnet.arrays.namespace import to_host
from hessnet.arrays.rows import Cost, Terms
from hessnet.arrays.threads import check_cancelled
from hessnet.bayes.posterior import (
    Posterior,
    checked_noise_precision,
    determined,
    laplace,
    with_noise_precision,
)
from hessnet.bayes.prior import Prior, checked_prior
from hessnet.derivatives.forms import DenseForm, Form, Kind, cheapest_form, form_of
from hessnet.derivatives.inverses import Inverse
from hessnet.derivatives.loss import Loss
from hessnet.derivatives.record import CurvatureRecord
from hessnet.network.passes import job
from hessnet.optimize.deadline import has_time_for
from hessnet.optimize.levenberg_marquardt import Marquardt, first_damping
from hessnet.optimize.objective import Objective

_HYPERPRIOR = 0.02  # worth this many weights; it keeps the precision of an unused group finite
_SHARE_VALUES = 512  # rows × outputs from which γ is shared out among several outputs
_ROWS_PER_WEIGHT, _LEAST_SAMPLE = 8, 8000  # for a step's curvature; its gradient has all the rows
_LEAST_SHARE, _MOST_SAMPLE = 0.01, 100_000  # a smaller share would cost less than the gradient
_FLOAT32_REACH = 1e6  # Σ Gᵢᵢ/αᵢ over √W, up to which float32's rounding stays below the prior
_CHANGING = (
    *("w", "beta", "damping", "typical_squares", "gamma_multiplier", "most_beta", "gamma", "steps"),
    *("step_seconds", "_diagonal", "_float32_works"),
)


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
    gamma_multiplier: float = 1.0
    """γ counts this many times over in α. Above 1, it allows for what linearising leaves out."""
    most_beta: Any = np.inf
    fixed_noise: bool = False
    gamma: float = 0.0
    steps: int = 0
    step_seconds: float = 0.0
    """What the last step took. No step is begun that would pass a deadline."""
    _diagonal: Any = field(default=np.inf, repr=False)
    _float32_works: bool = True
    _value: float = np.nan

    @classmethod
    def resumed(cls, posterior: Posterior, loss: Loss) -> Training:
        """From a minimum for nearly the same rows."""
        w, prior, beta = posterior.w, posterior.prior, posterior.noise_precision
        damping = float(np.median(prior.per_weight) / beta.mean())
        return cls(loss, w, prior, beta, posterior.covariance.kind, damping)

    def on(self, loss: Loss) -> Training:
        """A copy that goes on with other rows or targets."""
        return replace(self, loss=loss)

    def state(self) -> dict[str, Any]:
        """All that changes in training, as numbers and arrays."""
        own = {name: getattr(self, name) for name in _CHANGING}
        return own | {"groups": self.prior.groups, "precisions": self.prior.precisions}

    def with_state(self, state: dict[str, Any]) -> Training:
        prior = Prior(state["groups"], state["precisions"])
        return replace(self, prior=prior, **{name: state[name] for name in _CHANGING})

    def step(self, *, update: bool) -> bool:
        """One step, after new α and β if `update`. False if none is found, or time is up."""
        check_cancelled()
        if not has_time_for(self.step_seconds):
            return False
        self.steps, started = self.steps + 1, time.perf_counter()
        with np.errstate(all="ignore"):  # a trial that overflows is a rejected step
            sample = self._sample()
            form = self._form(sample)
            if update:
                self._update(form)
            stepper = Marquardt(self.damping)
            moved = stepper.step(self.objective(), self.w, form, self._relative(sample))
        self.damping = stepper.damping
        self.step_seconds = time.perf_counter() - started
        if moved:
            self.w, self._value = moved
        return bool(moved)

    def settle(self, most_steps: int, least_gain: float, *, update: bool = False) -> bool:
        """Go down until two steps in a row gain less than so many nats each. True if it got there.

        With `update`, α and β are set anew before the first step.
        """
        values = [self.objective().value(self.w)] if most_steps > 2 and not update else []
        for number in range(most_steps):
            if not self.step(update=update and number == 0):
                return True
            values.append(self._value)
            if len(values) > 2 and (values[-3] - values[-1]) * self._level < 2 * least_gain:
                return True
        return False

    def objective(self) -> Objective:
        return Objective(self._relative(self.loss), self.prior.per_weight / self._level)

    def posterior(self) -> Posterior:
        """With a fresh covariance. Should rounding defeat its factorisation, α is raised."""
        for _ in range(8):
            try:
                at = self.loss, self.w, self.prior
                return laplace(*at, noise_precision=self.beta, form=self.kind)
            except np.linalg.LinAlgError:
                self.prior = self.prior.with_precisions(10 * self.prior.precisions)
        raise np.linalg.LinAlgError("the curvature is not finite; are the data on a sane scale?")

    @property
    def _level(self) -> float:
        return float(self.beta[0] if len(self.beta) == 1 else np.exp(np.log(self.beta).mean()))

    def _relative(self, loss: Loss) -> Loss:
        return with_noise_precision(loss, self.beta / self._level)

    def _sample(self) -> Loss:
        """The rows for a step's curvature."""
        share = min(int(_LEAST_SHARE * self.loss.n_rows), _MOST_SAMPLE)
        enough = max(_LEAST_SAMPLE, _ROWS_PER_WEIGHT * len(self.w), share)
        return self.loss.sampled(enough, self.steps) if self.kind == "dense" else self.loss

    def _form(self, sample: Loss) -> Form:
        """In float32 where that resolves the prior."""
        loss, w = self._relative(sample), self.w
        stiffness = np.sum(self._diagonal * self._level / self.prior.per_weight)
        if self._float32_works and stiffness < _FLOAT32_REACH * len(w) ** 0.5:
            loss, w = loss.in_float32(), w.astype(np.float32)
        form = form_of(loss.gauss_newton(w), self.kind)
        if isinstance(form, DenseForm):
            self._diagonal = to_host(form.matrix.diagonal()).copy()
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
        wanted = (self.gamma_multiplier * gammas + _HYPERPRIOR) / (
            prior.group_sums(self.w**2) + _HYPERPRIOR * self.typical_squares
        )
        self.prior = prior.with_precisions(
            np.clip(wanted, prior.precisions / 10, prior.precisions * 10)
        )
        if self.loss.network.likelihood.has_noise and not self.fixed_noise:
            counts = self.loss.counts()
            left = np.maximum(counts - self.gamma * self._shares(covariance), counts / 20)
            wanted = np.minimum(left / (2 * self.loss.by_output(self.w)), self.most_beta)
            wanted = np.where(counts > 0, wanted, self.beta)
            self.beta = np.clip(wanted, self.beta / 10, self.beta * 4)

    def _shares(self, covariance: Inverse) -> Any:
        """Each output's part of γ: βₖ tr(A⁻¹Gₖ), from a sample of the rows."""
        outputs, W = len(self.beta), len(self.w)
        if outputs == 1 or self.loss.n_rows > 30 * W:  # there γ hardly counts
            return 1 / outputs
        sample = self._relative(self.loss.sampled(max(48, _SHARE_VALUES // outputs), self.steps))

        def terms(record: CurvatureRecord) -> Terms:
            return [("γ", covariance.variance(record.root_backward()).sum(1))]

        cost = Cost(2 * outputs * W, outputs * W * W // 2, least_rows=32)
        shares = to_host(sample.gauss_newton(self.w).sum_records(terms, cost)["γ"]) + 1e-300
        return shares / shares.sum()


def maximize_evidence(
    loss: Loss,
    w: Any,
    prior: Any,
    *,
    noise_precision: Any = None,
    max_steps: int = 200,
    form: Kind | None = None,
) -> Posterior:
    """Train from `w`, while the evidence sets each group's α and each linear output's β.

    The precisions of `prior`, and `noise_precision`, are where they start; β by default at ten
    over the targets' variance. The weights should be of about unit size at the solution.
    If `prior` is one number, or one per weight, then weights of equal precision form a group.
    """
    prior = checked_prior(prior, loss.network)
    prior.require_proper("evidence")
    network, w = loss.network, np.array(to_host(loss.network.checked_weights(w)), dtype=float)
    has_noise = network.likelihood.has_noise
    variance = _target_variance(loss) if has_noise else np.ones(1)
    if noise_precision is None:
        noise_precision = 10 / variance if has_noise else 1.0
    beta = checked_noise_precision(network, noise_precision)
    with job():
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


def _target_variance(loss: Loss) -> np.ndarray:
    counts = loss.counts() + 1e-300
    mean = loss.total(partial(_moment, 0.0, 1)) / counts
    variance = loss.total(partial(_moment, mean, 2)) / counts + 1e-12 * mean**2
    return np.where(variance > 1e-200, variance, 1.0)


def _moment(centre: Any, power: int, loss: Loss) -> np.ndarray:
    weights = 1.0 if loss.sample_weight is None else to_host(loss.sample_weight)
    return (weights * (to_host(loss.targets).astype(float) - centre) ** power).sum(0)
