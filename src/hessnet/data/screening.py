"""Fewer inputs for a network on a wide table: the most telling ones, or principal components."""

import numpy as np

from hessnet import tuning


def screened(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray, count: int
) -> np.ndarray:
    """The `count` features that best explain the targets, chosen one after another.

    Each is scored by a cubic in it, fitted to what the earlier ones have left unexplained.
    """
    rows = slice(None, None, 1 + len(features) // tuning.SCREENING_ROWS)
    root = np.sqrt(weights[rows].min(1, keepdims=True))
    squashed = np.tanh(features[rows].T / 2)
    bases = [np.broadcast_to(root.T, squashed.shape)]
    for power in range(4):
        basis = root.T * squashed**power
        for earlier in bases[1:]:
            basis = basis - earlier * np.vecdot(basis, earlier)[:, None]
        bases.append(_unit(basis, 1e-6 * np.linalg.norm(root)))
    stacked = np.stack(bases[2:], axis=1)
    used = bases[1][:1]
    left = root * targets[rows]
    left = left - used.T @ (used @ left)
    chosen: list[int] = []
    while len(chosen) < count:
        explained = ((stacked.reshape(-1, len(root)) @ left) ** 2).sum(1).reshape(-1, 3)
        margin = tuning.SCREENING_MARGIN * ((left**2).sum() / len(left))
        scores = explained[:, 0] + np.maximum(explained[:, 1:] - margin, 0).sum(1)
        scores[chosen] = -1
        for best in np.argsort(-scores, kind="stable")[: min(1 + count // 64, count - len(chosen))]:
            chosen.append(int(best))
            for basis in stacked[best][np.r_[True, explained[best, 1:] > margin]]:
                fresh = _unit((basis - (used @ basis) @ used)[None], 1e-6)
                used, left = np.r_[used, fresh], left - fresh.T @ (fresh @ left)
    return np.sort(chosen)


def components(features: np.ndarray, count: int) -> np.ndarray:
    """A (features, count) projection on the principal axes. Their variances keep their ratios."""
    from sklearn.utils.extmath import randomized_svd  # slow to load, and seldom needed

    sample = features[:: 1 + len(features) // tuning.SCREENING_ROWS]
    _, sizes, axes = randomized_svd(sample, min(count, len(sample)), n_iter=2, random_state=0)
    return axes.T * np.sqrt(len(sample) * len(sizes) / (sizes @ sizes or 1.0))


def _unit(vectors: np.ndarray, negligible: float) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths > negligible, lengths, np.inf)
