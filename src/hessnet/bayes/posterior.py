"""The Laplace approximation (5.167), with the network linearised for predictions (5.171)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hessnet.arrays.devices import beside
from hessnet.arrays.namespace import Array, namespace, one_each, to_host
from hessnet.arrays.rows import Block, Cost, Rows
from hessnet.bayes.prior import Prior, checked_prior
from hessnet.derivatives.backward import Backward
from hessnet.derivatives.forms import Kind, cheapest_form, form_of
from hessnet.derivatives.inverses import Inverse
from hessnet.derivatives.loss import Loss
from hessnet.derivatives.network import Network
from hessnet.derivatives.record import output_basis
from hessnet.derivatives.second_order import mixed_derivative
from hessnet.network.forward import Forward


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """A Gaussian over the weights around `w`, with covariance A⁻¹ = (βG + diag α)⁻¹."""

    network: Network
    w: np.ndarray
    prior: Prior
    noise_precision: np.ndarray
    """β of each linear output; ones for the other kinds."""
    covariance: Inverse
    log_likelihood: float
    """Of the data, at `w`."""

    @property
    def log_evidence(self) -> float:
        """ln p(data | α, β), by (5.175) or (5.183)."""
        self.prior.require_proper("evidence")
        occam = np.log(self.prior.per_weight).sum() - self.covariance.log_determinant
        return self.log_likelihood - self.prior.penalty(self.w) + float(occam) / 2

    @property
    def effective_parameters(self) -> float:
        """γ (5.179): how many directions of the weights the data has settled."""
        return float(determined(self.covariance, self.prior.per_weight).sum())

    def predict(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The mean of each output's a, and its variance from the weights alone: both (N, K).

        For a linear output, add 1 / `noise_precision` to get the variance of a new target.
        """
        mean, variance = self._moments(X, centred=False)
        return mean.T, variance.T

    def expected(self, X: Any) -> np.ndarray:
        """The expected targets, with the weights' uncertainty averaged over: (N, K)."""
        return self.network.likelihood.predict(self.moderated(X).T).T

    def probabilities(self, X: Any) -> np.ndarray:
        """Moderated class probabilities, shaped (N, K)."""
        if not self.network.likelihood.of_classes:
            raise ValueError(f"a {self.network.output} output has no classes; use expected")
        return self.expected(X)

    def moments(self, X: Any) -> np.ndarray:
        """The mean and the variance of the outputs' centred a, shaped (2, K, N)."""
        return self._moments(X, centred=True)

    def moments_of(self, forward: Forward, *, centred: bool = True) -> tuple[Array, Array]:
        """The same for one block of rows, from its forward pass."""
        centre = self.network.likelihood.centred if centred else lambda a: a
        backward = Backward(forward, centre(output_basis(forward)))
        return centre(forward.a[-1]), self.covariance.variance(backward)

    def moderated(self, X: Any) -> np.ndarray:
        """The a that gives the `expected` targets, shaped (N, K). For classes, κ a (5.190)."""
        if not self.network.likelihood.inverse_link:  # y = a, whatever the variance
            return self.network.predict(self.w, X)
        likelihood, (mean, variance) = self.network.likelihood, self.moments(X)
        return likelihood.moderated(mean, likelihood.pooled(variance)).T

    def moderation(self, X: Any) -> np.ndarray:
        """The derivative of `moderated` by a, shaped (N, K). For classes, κ (5.189)."""
        if not self.network.likelihood.inverse_link:
            return np.ones((len(X), self.network.sizes[-1]))
        likelihood, (mean, variance) = self.network.likelihood, self.moments(X)
        by_mean, _ = likelihood.moderated_slopes(mean, likelihood.pooled(variance))
        return np.broadcast_to(by_mean, mean.shape).T

    def moderated_jacobian(self, X: Any) -> np.ndarray:
        """The derivatives of `moderated` by the inputs, through the variance too: (N, K, D)."""
        network, inputs = self.network, self.network.layout.layers[0]
        if not (likelihood := network.likelihood).inverse_link:
            return network.jacobian(self.w, X)

        def jacobian(forward: Forward) -> Array:
            backward = Backward(forward, likelihood.centred(output_basis(forward)))
            directions = network.layout.matrices(self.covariance.times(backward.by_weights().mT))
            variance_slopes = 2 * mixed_derivative(backward, directions).swapaxes(0, 1)
            by_mean, by_variance = likelihood.moderated_slopes(
                likelihood.centred(forward.a[-1]),
                likelihood.pooled(self.covariance.variance(backward)),
            )
            slopes = by_mean * backward.pull(inputs).swapaxes(0, 1)
            slopes = slopes + by_variance * likelihood.pooled(variance_slopes)
            return namespace(slopes).permute_dims(slopes, (2, 1, 0))

        return self._by_row(X, jacobian, (network.sizes[-1], network.sizes[0]), self.row_cost)

    def sample(self, count: int = 1, *, seed: int | None = 0) -> np.ndarray:
        """Weight vectors, shaped (count, W). For error bars, `predict` is the better guide."""
        noise = np.random.default_rng(seed).standard_normal((count, self.network.layout.full_size))
        return self.w + self.covariance.colour(noise)

    def on_host(self) -> Posterior:
        """With the covariance in NumPy, wherever it was made."""
        return replace(self, covariance=self.covariance.on_host())

    def whitened(self, forward: Forward) -> np.ndarray:
        """Vectors (K, ..., rows) whose inner products are the covariances of the outputs' a."""
        return self.covariance.whiten(Backward(forward, output_basis(forward)))

    @property
    def row_cost(self) -> Cost:
        size = self.network.sizes[-1] * len(self.w)
        return Cost(2 * size, size * min(len(self.w), 1000) // 2, least_rows=max(8, 40_000 // size))

    @property
    def _variance_cost(self) -> Cost:
        if self.covariance.kind != "kronecker":
            return self.row_cost
        return self.network.cost(sweeps=2 + 2 * self.network.sizes[-1])._replace(least_rows=16)

    def _by_row(
        self, X: Any, term: Callable[[Forward], Array], shape: tuple[int, ...], cost: Cost
    ) -> np.ndarray:
        layout, w = self.network.layout, beside(self.w, self.covariance.like)
        X, matrices = beside(self.network.checked_inputs(X), w), layout.weight_matrices(w)

        def of_block(block: Block) -> Array:
            return term(Forward(layout, matrices, block.columns[0]))

        return to_host(Rows(X).map(of_block, cost, shape, w))

    def _moments(self, X: Any, *, centred: bool) -> np.ndarray:
        def both(forward: Forward) -> Array:
            mean, variance = self.moments_of(forward, centred=centred)
            return namespace(mean).stack([mean.T, variance.T], axis=1)

        shape = 2, self.network.sizes[-1]
        return self._by_row(X, both, shape, self._variance_cost).transpose(1, 2, 0)

    def __repr__(self) -> str:
        return (
            f"<Posterior of {self.network!r}: {self.effective_parameters:.1f} effective parameters>"
        )


def laplace(
    loss: Loss, w: Any, prior: Any, *, noise_precision: Any = 1.0, form: Kind | None = None
) -> Posterior:
    """The posterior around `w`, which should be a minimum of β E + ½ Σ αᵢwᵢ².

    `prior` gives the α: a `Prior`, one number, or one per weight. `noise_precision` is β, for
    linear outputs only: one number, or one per output. The `form` of the covariance is by default
    exact where that is affordable, and Kronecker-factored beyond.
    """
    network = loss.network
    w = np.array(to_host(network.checked_weights(w)), dtype=float)
    prior = checked_prior(prior, network)
    beta = checked_noise_precision(network, noise_precision)
    weighted = with_noise_precision(loss, beta)
    kind = form or (cheapest_form(loss) if prior.proper else "dense")
    if kind != "dense":
        prior.require_proper(f"covariance in the {kind} form")
    covariance = form_of(weighted.gauss_newton(w), kind).inverse(prior.per_weight)
    log_likelihood = loss.total(_log_constant) - weighted.value(w)
    if network.likelihood.has_noise:
        log_likelihood += float(loss.counts() @ np.log(beta / (2 * np.pi))) / 2
    return Posterior(network, w, prior, beta, covariance, log_likelihood)


def _log_constant(loss: Loss) -> float:
    return loss.network.likelihood.log_constant(loss.targets, loss.sample_weight)


def determined(covariance: Inverse, precisions: np.ndarray) -> np.ndarray:
    """Each weight's share of γ: 1 − αᵢ [A⁻¹]ᵢᵢ."""
    return np.clip(1 - precisions * covariance.diagonal(), 0, 1)


def with_noise_precision(loss: Loss, beta: np.ndarray) -> Loss:
    return loss if (beta == 1).all() else loss.scaled(beta[:1] if (beta == beta[0]).all() else beta)


def checked_noise_precision(network: Network, noise_precision: Any) -> np.ndarray:
    beta = one_each(noise_precision, network.sizes[-1], "noise_precision").copy()
    if not np.all((beta > 0) & (beta < np.inf)):
        raise ValueError("noise_precision must be positive and finite")
    if not network.likelihood.has_noise and (beta != 1).any():
        raise ValueError(f"a {network.output} output has no noise precision")
    return beta
