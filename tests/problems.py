"""Seeded random problems, and the same problems written for an outside autodiff."""

from contextlib import nullcontext
from dataclasses import dataclass
from unittest.mock import patch

import autograd.numpy as anp
import numpy as np
from autograd.scipy.special import logsumexp
from scipy.special import xlogy

import hessnet as hn

POISSON = range(100, 107)
"""The seeds whose output is Poisson."""

SINE = (np.sin, np.cos, lambda a: -np.sin(a))
REFERENCE_ACTIVATIONS = {
    "tanh": anp.tanh,
    "sigmoid": lambda a: 1 / (1 + anp.exp(-a)),
    "relu": lambda a: a * (a > 0),
    "softplus": lambda a: anp.logaddexp(0, a),
    "identity": lambda a: a,
    "sine": anp.sin,
    SINE: anp.sin,
}


@dataclass
class Problem:
    net: hn.Network
    w: np.ndarray
    X: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None

    @property
    def loss(self):
        return hn.Loss(self.net, self.X, self.targets, self.weights)

    def logits(self, w, X):
        """Written from the documented layout alone, with no help from the package."""
        net = self.net
        if net.mask is not None:
            w = anp.dot(np.eye(len(net.mask))[:, net.mask], w)
        values, start = [X], 0
        for layer, units in enumerate(net.sizes[1:], 1):
            sources = sorted({layer - 1, *(source for source, to in net.skips if to == layer)})
            inputs = anp.concatenate([values[source] for source in sources], axis=1)
            stop = start + units * inputs.shape[1]
            a = anp.dot(inputs, w[start:stop].reshape(units, -1).T) + w[stop : stop + units]
            start = stop + units
            if layer < len(net.sizes) - 1:
                values.append(REFERENCE_ACTIVATIONS[net.activation[layer - 1]](a))
        return a

    def predict(self, w, X):
        a = self.logits(w, X)
        if self.net.output == "softmax":
            return anp.exp(a - logsumexp(a, axis=1, keepdims=True))
        if self.net.output == "poisson":
            return anp.exp(a)
        return a if self.net.output == "linear" else 1 / (1 + anp.exp(-a))

    def row_errors(self, a):
        t = self.targets
        if self.net.output == "linear":
            errors = 0.5 * (a - t) ** 2
        elif self.net.output == "poisson":
            errors = anp.exp(a) - t - t * a + xlogy(t, t)
        elif self.net.output == "sigmoid":
            errors = anp.logaddexp(0, a) - t * a
        else:
            errors = t * (logsumexp(a, axis=1, keepdims=True) - a)
        if self.weights is not None:
            errors = errors * self.weights.reshape(len(t), -1)
        return anp.sum(errors, axis=1)

    def value(self, w):
        return anp.sum(self.row_errors(self.logits(w, self.X)))


def random_problem(seed, rows=7, custom=True):
    rng = np.random.default_rng(seed)
    output = ["linear", "sigmoid", "softmax"][seed % 3] if seed not in POISSON else "poisson"
    hidden = [0, 1, 2, 2, 3, 3, 4][seed % 7]
    sizes = [*rng.integers(1, 5, hidden + 1), rng.integers(1 + (output == "softmax"), 4)]
    choices = [choice for choice in REFERENCE_ACTIVATIONS if custom or choice is not SINE]
    options = {
        "activation": [choices[i] for i in rng.integers(len(choices), size=hidden)],
        "output": output,
        "skips": [(a, b) for b in range(len(sizes)) for a in range(b - 1) if rng.random() < 0.4],
    }
    net = hn.Network(sizes, **options)
    if rng.random() < 0.4:
        mask = rng.random(net.n_weights) < 0.8
        mask[-1] = True
        net = hn.Network(sizes, **options, mask=mask)
    K = sizes[-1]
    targets = rng.dirichlet(np.ones(K), rows) if output == "softmax" else rng.random((rows, K))
    targets = np.floor(4 * targets) if output == "poisson" else targets
    per_output = None if output == "softmax" else rng.random((rows, K))
    weights = [None, 2 * rng.random(rows), per_output][rng.integers(3)]
    w = 0.8 * rng.normal(size=net.n_weights)
    return Problem(net, w, rng.normal(size=(rows, sizes[0])), targets, weights)


def compiling(allowed):
    return nullcontext() if allowed else patch("hessnet.network.passes.LEAST_ROWS", np.inf)


def assert_close(found, expected, tolerance=1e-10):
    """Equal to a tolerance that is relative to the largest entry."""
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape
    assert np.abs(found - expected).max() <= tolerance * np.abs(expected).max() + 1e-300
