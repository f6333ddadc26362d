"""Fewer inputs for a network on a wide table: the most telling ones, or principal components."""

import numpy as np

from hessnet import tuning


def screened(
    features: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    count: int,
    among: np.ndarray | None = None,
) -> np.ndarray:
    """The `count` features, of all or `among` some, that best explain the targets in turn.

    Each is scored by a cubic in it, fitted to what the earlier ones have left unexplained.
    Half way, pairs join whose product explains much of the rest.
    """
    rows = slice(None, None, 1 + len(features) // tuning.SCREENING_ROWS)
    features, targets = features[rows], targets[rows]
    among = np.arange(features.shape[1]) if among is None else among
    root = np.sqrt(weights[rows].min(1, keepdims=True))
    used = _unit(root.T, 0)
    left = root * targets
    left = left - used.T @ (used @ left)
    if len(among) > (most := max(count, tuning.MOST_SCREENED)):
        chunks = np.array_split(among, 1 + len(among) // most)
        alone = np.concatenate([_scores(_cubics(features[:, c], root), left)[0] for c in chunks])
        among = among[np.sort(np.argsort(-alone, kind="stable")[:most])]
    cubics, chosen = _cubics(features[:, among], root), list[int]()
    for goal in (count // 2, count):
        while len(chosen) < goal:
            scores, curved = _scores(cubics, left)
            scores[chosen] = -1
            batch = min(1 + count // 64, goal - len(chosen))
            for best in np.argsort(-scores, kind="stable")[:batch]:
                chosen.append(int(best))
                for basis in cubics[best][np.r_[True, curved[best]]]:
                    if len(used) < len(left) // 2:  # or nothing would be left to explain
                        fresh = _unit((basis - (used @ basis) @ used)[None], 1e-6)
                        used, left = np.r_[used, fresh], left - fresh.T @ (fresh @ left)
        if goal < count:
            chosen = [*dict.fromkeys([*chosen, *_interacting(cubics[:, 0], left, count // 4)])]
    return among[np.sort(chosen)]


def _cubics(features: np.ndarray, root: np.ndarray) -> np.ndarray:
    """(features, 3, rows): orthonormal powers of each, under the weights whose `root` is given."""
    squashed, bases = np.tanh(features.T / 2), list[np.ndarray]()
    for power in range(4):
        basis = root.T * squashed**power
        for earlier in bases:
            basis = basis - earlier * np.vecdot(basis, earlier)[:, None]
        bases.append(_unit(basis, 1e-6 * np.linalg.norm(root)))
    return np.stack(bases[1:], axis=1)


def _scores(cubics: np.ndarray, left: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What each feature explains, and whether its square and its cube add more than chance."""
    explained = ((cubics.reshape(-1, len(left)) @ left) ** 2).sum(1).reshape(-1, 3)
    beyond = explained[:, 1:] - tuning.SCREENING_MARGIN * (left**2).sum() / len(left)
    return explained[:, 0] + np.maximum(beyond, 0).sum(1), beyond > 0


def _interacting(lines: np.ndarray, left: np.ndarray, most: int) -> list[int]:
    """The features of the pairs whose product explains more of `left` than any would by chance.

    By Stein's lemma, the mean of y xxᵀ is the function's average Hessian by its inputs.
    """
    lines, found = lines.astype(np.float32), list[int]()
    y = left @ np.linalg.svd(left, full_matrices=False)[2][0]
    by_chance = 4 * np.log(len(lines)) + tuning.PAIR_MARGIN  # the largest χ² among all pairs
    for _ in range(min(most, tuning.MOST_PAIRS)):
        weighed = lines * y.astype(np.float32)
        squares = np.triu((weighed @ lines.T) ** 2 / (weighed**2 @ (lines**2).T + 1e-30), 1)
        first, second = np.unravel_index(squares.argmax(), squares.shape)
        if squares[first, second] < by_chance:
            break
        found += [int(first), int(second)]
        (product,) = _unit((lines[first] * lines[second])[None].astype(float), 0)
        y = y - product * (product @ y)
    return found


def components(features: np.ndarray, count: int) -> np.ndarray:
    """A (features, count) projection on the principal axes. Their variances keep their ratios."""
    from sklearn.utils.extmath import randomized_svd  # slow to load, and seldom needed

    sample = features[:: 1 + len(features) // tuning.SCREENING_ROWS]
    _, sizes, axes = randomized_svd(sample, min(count, len(sample)), n_iter=2, random_state=0)
    return axes.T * np.sqrt(len(sample) * len(sizes) / (sizes @ sizes or 1.0))


def _unit(vectors: np.ndarray, negligible: float) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths > negligible, lengths, np.inf)
