"""Covariances are most of a model's file and of the time of its error bars. This cuts both."""

from dataclasses import replace

import numpy as np

from hessnet import tuning
from hessnet.arrays.namespace import as_float32_holds
from hessnet.arrays.threads import parallel_map
from hessnet.bayes.sketch import draw_directions
from hessnet.derivatives.inverses import DenseInverse
from hessnet.model.committee import Committee, Member

_SLOPES = 1000  # rows times outputs, from which a sketch's leading directions are found
_MOST_ROUNDING = 0.1  # of a whitened vector's length, at worst; its square moves 1% or so
_PANEL = 32


def compacted(members: Committee, features: np.ndarray, n_rows: int) -> Committee:
    """`features` are those of some of the training rows."""
    total = sum(member.share for member in members)

    def compact(n: int) -> Member:
        member, directions = members[n], None
        if n_rows >= tuning.SKETCH_ROWS:
            directions = _sketch(member, member.share / total, features, seed=n)
        if isinstance(covariance := member.posterior.covariance, DenseInverse):
            # Leave-one-out is exact for a linear network, and magnifies any rounding there.
            rough = directions is not None and len(member.network.sizes) > 2
            root = in_half_precision(covariance.root) if rough else None
            covariance = DenseInverse(
                root=as_float32_holds(covariance.root if root is None else root)
            )
        posterior = replace(member.posterior, covariance=covariance)
        return replace(member, posterior=posterior, directions=directions)

    return Committee(parallel_map(compact, range(len(members))))


def _sketch(member: Member, share: float, features: np.ndarray, seed: int) -> np.ndarray | None:
    """None where the exact variance is as quick."""
    W, K = len(member.w), member.network.sizes[-1]
    # A class's probability bends with each member's own variance, so luck does not average out.
    classes = member.network.likelihood.of_classes
    count = max(tuning.LEAST_DIRECTIONS * (1 + classes), round(tuning.ALL_DIRECTIONS * share))
    count += (member.n_weights - W) // W  # as much work again as a wide member's layers take
    if member.posterior.covariance.kind == "kronecker" or count >= W * min(K, 2) / 4:
        return None
    X = member.inputs(features[:: 1 + len(features) * K // _SLOPES])
    found = draw_directions(member.posterior, X, count, leading=classes * count // 2, seed=seed)
    return as_float32_holds(found)


def in_half_precision(root: np.ndarray) -> np.ndarray | None:
    """A root R rounded to float16, as (I + F) R with a small F; None if F is too large.

    Plain rounding would swamp the directions that the data have settled. So, as in Optimal Brain
    Surgeon, each column makes up for the errors of those that were rounded before it.
    """
    columns, rounded, errors = root.T.copy(), np.zeros(root.shape), np.zeros(root.shape)
    with np.errstate(all="ignore"):
        for stop in range(len(root), 0, -_PANEL):
            start = max(0, stop - _PANEL)
            wanted = columns[start:stop] + columns[start:stop, stop:] @ errors[stop:]
            for c in range(stop - 1, start - 1, -1):
                own = wanted[c - start] + columns[c, c + 1 : stop] @ errors[c + 1 : stop]
                rounded[c] = own.astype(np.float16)
                errors[c] = (rounded[c] - own) / columns[c, c]
        small = np.linalg.norm(errors, axis=1).max() <= _MOST_ROUNDING
    return rounded.T.copy() if small else None
