"""One row's prediction as a program. The core's own passes run on recording matrices."""

from typing import Any

import numpy as np
import pandas as pd

from hessnet.bayes.posterior import Posterior
from hessnet.derivatives.backward import Backward
from hessnet.derivatives.inverses import DenseInverse, KroneckerInverse
from hessnet.derivatives.network import Network
from hessnet.estimators.classifier import Classifier
from hessnet.estimators.committee import Committee, Member
from hessnet.estimators.encoding import CATEGORY, FARTHEST, MISSING, NUMBER, WARPED, Encoder
from hessnet.estimators.noise import Noise
from hessnet.estimators.reading import Column, label_key
from hessnet.estimators.regressor import Regressor
from hessnet.estimators.warps import warped
from hessnet.formats.export.legend import Legend
from hessnet.formats.export.program import Program, Value, named, numbered
from hessnet.network.activations import logistic
from hessnet.network.forward import Forward

_ROUNDING = 1e-12  # a standardised number's second scaling is by 0 and 1, give or take this


def program_of(model: Any, *, error_bars: bool) -> Program:
    if error_bars and isinstance(model, Classifier):
        raise ValueError("a classifier has no error bars: its probabilities hold its uncertainty")
    legend, encoder = Legend(model, error_bars), model.encoder_
    x = named(Value("input", [], (len(encoder.categories), 1)), legend.inputs)
    missing = _missing(x, model.reading_.inputs)
    features = named(_features(encoder, x, missing), legend.features)
    several = len(model.members_) > 1
    passes = [
        _forward(m.network, m.w, _projected(m, features), f"net{n}_" * several)
        for n, m in enumerate(model.members_, 1)
    ]
    if isinstance(model, Classifier):
        y = _probabilities(model.members_, passes)
    else:
        y = _targets(model, features, passes, (missing > 0, -x > 0) if error_bars else None)
    ranges, spreads = np.stack([encoder.lowest, encoder.highest]), encoder.columns_scale.spread
    return Program(x, named(y, legend.outputs), legend.lines(), ranges, spreads)


def _missing(x: Any, columns: tuple[Column, ...]) -> Any:
    """Positive for NaN, and for a column's own codes for a missing value."""
    gone = np.isnan(x)
    for d, column in enumerate(columns):
        codes = pd.to_numeric([label_key(code) for code in column.missing], errors="coerce")
        if column.kind == "number" and len(codes := codes[np.isfinite(codes)]):
            gone = gone + (np.arange(len(x)) == d)[:, None] * (x[d] == codes[:, None]).sum()
    return gone


def _features(encoder: Encoder, x: Any, missing: Any) -> Any:
    """As `Encoder.features`, with one operation for all the features of a kind."""
    centres, spreads = encoder.features_scale.centre, encoder.features_scale.spread
    centres = np.where(np.abs(centres) < _ROUNDING, 0, centres)
    spreads = np.where(np.abs(spreads - 1) < _ROUNDING, 1, spreads)
    parts, places = [], []
    for kind in np.unique(encoder.kind):
        own = np.flatnonzero(encoder.kind == kind)
        columns, parameters = encoder.column[own], encoder.parameters[own].T[:, :, None]
        values, gone = x[columns], missing[columns]
        if kind in (NUMBER, WARPED):
            scale = encoder.columns_scale
            made = _standard(values, scale.centre[columns], scale.spread[columns])
            made = made.clip(-FARTHEST, FARTHEST)
            made = warped(made, *parameters) if kind == WARPED else made
        else:
            made = gone > 0 if kind == MISSING else values == parameters[0]
        made = _standard(made, centres[own], spreads[own])
        if kind == CATEGORY:
            made = np.where(values >= 0, made, 0)
        parts.append(made if kind >= MISSING else np.where(gone, 0, made))
        places.append(own)
    return np.concatenate(parts)[np.argsort(np.concatenate(places))]


def _standard(values: Any, centre: np.ndarray, spread: np.ndarray) -> Any:
    """As `Scale.standard`, without the infinity by which that divides a constant."""
    standard = (values - centre[:, None]) / np.where(spread > 0, spread, 1)[:, None]
    return standard if spread.all() else standard * (spread > 0)[:, None]


def _projected(member: Member, features: Any) -> Any:
    if (matrix := member.projection) is None:
        return features
    picks = np.count_nonzero(matrix) == matrix.shape[1] and (matrix.max(0) == 1).all()
    return features[matrix.argmax(0)] if picks else matrix.T @ features


def _forward(network: Network, w: np.ndarray, inputs: Any, prefix: str) -> Forward:
    # A new array has NumPy's own dtype object, by which the core sees that no cast is needed.
    forward = Forward(network.layout, network.layout.matrices(np.array(w.tolist())), inputs.T)
    for n, hidden in enumerate(forward.z[1:-1], 1):
        numbered(hidden, f"{prefix}h{n}_")
    numbered(forward.a[-1], f"{prefix}a")
    return forward


def _variances(posterior: Posterior, forward: Forward, seeds: np.ndarray) -> Any:
    """Of the sums of the outputs' a that the columns of `seeds` stand for, as a column."""
    backward, covariance = Backward(forward, seeds), posterior.covariance
    if isinstance(covariance, KroneckerInverse):  # its own `whiten` needs a third axis
        squares: Any = np.concatenate(covariance.variance_shares(backward))
    elif isinstance(covariance, DenseInverse):
        squares = np.square(np.tril(covariance.root) @ backward.by_weights())
    else:
        squares = np.square(covariance.whiten(backward))
    return squares.sum(0, keepdims=True).T


def _probabilities(members: Committee, passes: list[Forward]) -> Any:
    logits: Any = 0
    for n, (member, forward) in enumerate(zip(members, passes, strict=True), 1):
        posterior, a = member.posterior, forward.a[-1]
        variances = _variances(posterior, forward, posterior.centred(np.eye(len(a))))
        kappa = posterior.moderation_by(numbered(variances, f"variance{n}_"))
        logits = logits + member.share * named(kappa, [f"kappa{n}"]) * posterior.centred(a)
    numbered(logits, "logit")
    if len(logits) == 1:
        return logistic(np.concatenate([-logits, logits]))
    odds = numbered(np.exp(logits - named(logits.max(), ["top"])), "odds")
    return odds / named(odds.sum(), ["total"])


def _targets(model: Regressor, features: Any, passes: list[Forward], unknown: Any) -> Any:
    """`unknown` marks the missing columns and the negative codes; None asks for no error bars."""
    each = list(zip(model.members_, passes, strict=True))
    mean: Any = sum(member.share * forward.a[-1] for member, forward in each)
    spread = model.target_scale_.spread[:, None]
    prediction = model.target_scale_.centre[:, None] + spread * numbered(mean, "mean")
    if unknown is None:
        return prediction
    variance: Any = 0
    for member, forward in each:
        own = _variances(member.posterior, forward, np.eye(len(mean)))
        disagreement = np.square(forward.a[-1] - mean) if len(each) > 1 else 0
        variance = variance + member.share * (own + disagreement)
    numbered(variance, "variance")
    squared_scale = np.concatenate(
        [
            _noise(noise, features, mean[k], f"noise{k + 1}") + noise.factor * variance[k]
            for k, noise in enumerate(model.noise_)
        ]
    )
    for marks, name in zip(unknown, ("if_missing", "if_unseen"), strict=True):
        squared_scale = squared_scale + np.array([getattr(n, name) for n in model.noise_]) @ marks
    std = spread * np.sqrt(model._variance_ratio[:, None] * squared_scale)
    return np.concatenate([prediction, std])


def _noise(noise: Noise, features: Any, mean: Any, name: str) -> Any:
    inputs = np.concatenate([features[noise.features], mean])
    fits = [
        _forward(noise.network, w, inputs, f"{name}_{n}_") for n, w in enumerate(noise.weights, 1)
    ]
    shape = np.concatenate([fit.a[-1] for fit in fits]).mean(0, keepdims=True)
    return named(noise.level * np.exp(shape.clip(*noise.limits)), [name])
