"""How much each candidate counts, judged by its predictions for rows that it had not seen."""

import numpy as np
from scipy.optimize import minimize, nnls

from hessnet.estimators.problem import Problem
from hessnet.network.outputs import OUTPUTS

_FAR = 6.0  # times the best candidate's usual error
_DOUBT = 3.0  # against a confidence far from that of the members themselves
_EVENNESS = 2.0  # against leaning on one candidate


def stack(predictions: np.ndarray, problem: Problem) -> np.ndarray:
    """A weight of 0 or more for each candidate's (N, K) predictions.

    For numbers the weights sum to 1. For logits their sum is free, and calibrates the confidence.
    """
    if problem.output == "linear":
        return _least_squares(predictions, problem)
    return _least_cross_entropy(predictions, problem)


def _least_squares(predictions: np.ndarray, problem: Problem) -> np.ndarray:
    errors = (predictions - problem.targets) * np.sqrt(problem.weights / problem.weights.mean())
    # Each target counts alike, and a row that most candidates miss by far counts for little.
    squares = np.minimum(errors**2, np.quantile(errors**2, 0.97, axis=1, keepdims=True))
    errors /= np.sqrt(squares.mean(1).min(0) + 1e-6 * (errors**2).mean(1).min(0)) + 1e-150
    errors /= np.maximum(1, np.median(np.abs(errors), axis=0) / _FAR) ** 2
    errors = errors.reshape(len(errors), -1)
    gram = errors @ errors.T
    gram /= gram.diagonal().min() + 1e-300
    gram += np.diag(1e-9 * gram.diagonal() + 1e-12)
    # The least wᵀ gram w on the simplex has the direction of this non-negative solution.
    root = np.linalg.cholesky(gram)
    weights = nnls(root.T, np.linalg.solve(root, np.ones(len(gram))), maxiter=1000)[0]
    return weights / weights.sum()


def _least_cross_entropy(logits: np.ndarray, problem: Problem) -> np.ndarray:
    output, targets = OUTPUTS[problem.output], problem.targets.T
    row_weights = problem.weights.T / max(1.0, problem.weights.mean())

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        a, total = np.tensordot(weights, logits, 1).T, weights.sum() + 1e-9
        value = (output.error(a, targets) * row_weights).sum()
        gradient = np.tensordot(logits, (output.delta(a, targets) * row_weights).T, 2)
        # Without a prior, classes that were parted without error would make it certain.
        shares = weights / total
        value += _DOUBT * np.log(total) ** 2 + _EVENNESS * shares @ shares
        gradient += 2 * (_DOUBT * np.log(total) + _EVENNESS * (shares - shares @ shares)) / total
        return float(value), gradient

    start = np.full(len(logits), 1 / len(logits))
    return minimize(
        objective, start, jac=True, method="L-BFGS-B", bounds=[(1e-9, None)] * len(start)
    ).x
