"""How much each candidate counts, judged by its predictions for rows that it had not seen."""

import numpy as np
import scipy

from hessnet import tuning
from hessnet.targets.problem import Problem


def least_squares(predictions: np.ndarray, problem: Problem) -> np.ndarray:
    """Weights of 0 or more that sum to 1, for each candidate's (N, K) predictions."""
    errors = (predictions - problem.targets) * np.sqrt(problem.weights / problem.weights.mean())
    # Each target counts alike, and a row that most candidates miss by far counts for little.
    cap = np.quantile(errors**2, tuning.STACKING_QUANTILE, axis=1, keepdims=True)
    squares = np.minimum(errors**2, cap)
    errors /= np.sqrt(squares.mean(1).min(0) + 1e-6 * (errors**2).mean(1).min(0)) + 1e-150
    errors /= np.maximum(1, np.median(np.abs(errors), axis=0) / tuning.FAR_MISS) ** 2
    errors = errors.reshape(len(errors), -1)
    gram = errors @ errors.T
    gram /= gram.diagonal().min() + 1e-300
    gram += np.diag(1e-9 * gram.diagonal() + 1e-12)
    # The least wᵀ gram w on the simplex has the direction of this non-negative solution.
    root = np.linalg.cholesky(gram)
    weights = scipy.optimize.nnls(root.T, np.linalg.solve(root, np.ones(len(gram))), maxiter=1000)[
        0
    ]
    return weights / weights.sum()


def least_cross_entropy(logits: np.ndarray, problem: Problem) -> np.ndarray:
    """Weights of 0 or more. Their sum is free, and so calibrates the confidence."""
    likelihood, targets = problem.likelihood, problem.targets.T
    confidence, evenness = tuning.CONFIDENCE_PRIOR, tuning.EVENNESS_PRIOR
    row_weights = problem.weights.T / max(1.0, problem.weights.mean())

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        a, total = np.tensordot(weights, logits, 1).T, weights.sum() + 1e-9
        value = (likelihood.error(a, targets) * row_weights).sum()
        gradient = np.tensordot(logits, (likelihood.delta(a, targets) * row_weights).T, 2)
        shares = weights / total
        value += confidence * np.log(total) ** 2 + evenness * shares @ shares
        gradient += 2 * (confidence * np.log(total) + evenness * (shares - shares @ shares)) / total
        return float(value), gradient

    start = np.full(len(logits), 1 / len(logits))
    bounds = [(1e-9, None)] * len(start)
    return scipy.optimize.minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x
