"""The shapes that are timed, and the data that every contender gets."""

import itertools
from dataclasses import dataclass

import numpy as np

import hessnet as hn

PASSES = ("prediction", "gradient", "hessian_vector", "input_jacobian")
DENSE = ("hessian", "gauss_newton")
OPERATIONS = (*PASSES, "diagonal", *DENSE)

# (sizes, activation, output)
ANY_SIZE = [
    ((4, 10, 1), "tanh", "linear"),
    ((7, 19, 13, 3), "tanh", "softmax"),
    ((13, 101, 1), "sigmoid", "sigmoid"),
    ((20, 47, 33, 29, 5), "tanh", "linear"),
    ((64, 128, 96, 10), "relu", "softmax"),
    ((100, 301, 299, 255, 10), "tanh", "linear"),
]
DENSE_SIZE = [
    ((8, 15, 11, 1), "tanh", "linear"),
    ((19, 47, 1), "tanh", "sigmoid"),
    ((13, 37, 33, 31, 1), "tanh", "linear"),
    ((9, 21, 4), "tanh", "linear"),
    ((11, 25, 21, 7), "sigmoid", "softmax"),
    ((21, 40, 41, 10), "tanh", "linear"),
]
ROWS = (100, 1_003, 10_000, 100_000)


@dataclass(frozen=True)
class Case:
    sizes: tuple[int, ...]
    activation: str
    output: str
    rows: int
    dtype: str

    @property
    def network(self):
        return hn.Network(self.sizes, activation=self.activation, output=self.output)

    def data(self):
        """Weights, a direction, inputs and targets."""
        rng, K = np.random.default_rng(0), self.sizes[-1]
        if self.output == "linear":
            targets = rng.normal(size=(self.rows, K))
        elif self.output == "sigmoid":
            targets = rng.integers(2, size=(self.rows, K))
        else:
            targets = np.eye(K)[rng.integers(K, size=self.rows)]
        X = rng.normal(size=(self.rows, self.sizes[0]))
        arrays = self.network.init(1), self.network.init(2), X, targets
        return [array.astype(self.dtype) for array in arrays]

    def __str__(self):
        shape = "-".join(map(str, self.sizes))
        return f"{shape} {self.activation} {self.output}, {self.rows} rows, {self.dtype}"


def cases(operation, seed=None):
    """The fixed grid, or with a seed other networks of the same sizes."""
    networks = DENSE_SIZE if operation in DENSE else ANY_SIZE
    if seed is not None:
        networks = [_similar(*network, np.random.default_rng(seed)) for network in networks]
    for network, dtype, rows in itertools.product(networks, ("float64", "float32"), ROWS):
        case = Case(*network, rows, dtype)
        if rows == ROWS[0] or _peers_can_finish(operation, case):
            yield case


def _peers_can_finish(operation, case):
    """Leaves out the cases that would take the fastest peer more than a few seconds a call."""
    W, K, widest = case.network.n_weights, case.sizes[-1], max(case.sizes[1:])
    work = {
        "hessian": W * W,
        "gauss_newton": W * W * K / 12,
        "diagonal": 30 * W * widest,
        "input_jacobian": 2 * W * K,
    }
    return case.rows * work.get(operation, W / 2) < 1.2e10


def _similar(sizes, activation, output, rng):
    rng = np.random.default_rng([*sizes, rng.integers(1 << 30)])
    weights = hn.Network(sizes).n_weights
    while True:
        hidden = np.exp(rng.uniform(1.5, 6.2) + rng.uniform(-0.3, 0.3, rng.integers(1, 4)))
        other = (int(sizes[0] * rng.uniform(0.5, 2)), *map(int, hidden), sizes[-1])
        if 0.9 < sum((a + 1) * b for a, b in itertools.pairwise(other)) / weights < 1.1:
            return other, activation, output
