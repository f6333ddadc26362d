"""Saving a model, and loading one that is whole and consistent."""

from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hessnet.arrays.namespace import require_shape
from hessnet.bayes.posterior import Posterior
from hessnet.derivatives.inverses import DenseInverse, Inverse, KroneckerInverse, LowRankInverse
from hessnet.derivatives.network import Network
from hessnet.estimators.base import Estimator
from hessnet.estimators.classifier import Classifier
from hessnet.estimators.committee import Committee, Member
from hessnet.estimators.encoding import CATEGORY
from hessnet.estimators.planning import checked_committee, checked_hidden
from hessnet.estimators.reading import KINDS
from hessnet.estimators.regressor import Regressor
from hessnet.formats import model_parts as parts
from hessnet.formats.archive import ModelFileError, read_archive, write_archive
from hessnet.formats.model_parts import MATRIX, NUMBER, TEXT, VECTOR, many, optional, part, require

Node = dict[str, Any]

MOST_NETWORKS = 10_000
MOST_WEIGHTS = 20_000_000
"""Over all networks, counting those that a mask has removed."""
MOST_DERIVATIVES = 50_000_000
"""Outputs times weights of one network: what the error bar of a single row takes."""

_SETTINGS = ("committee", "hidden", "n_jobs", "random_state")


def save(model: Estimator, path: str | Path) -> None:
    settings = {name: getattr(model, name) for name in _SETTINGS}
    if not isinstance(settings["random_state"], int | np.integer):
        settings["random_state"] = None  # a generator's state is no part of the model
    document = {
        "task": "regression" if isinstance(model, Regressor) else "classification",
        "settings": settings,
        "input_names": optional(many(TEXT)).write(getattr(model, "feature_names_in_", None)),
        "target_names": model.target_names_,
        "reading": parts.READING.write(model.reading_),
        "validation": model.validation_,
        "encoder": parts.ENCODER.write(model.encoder_),
        "region": parts.REGION.write(model.region_),
        "relevance": model.relevance_,
        "rows": model.n_rows_,
        "members": list(map(_member_node, model.members_)),
    }
    if isinstance(model, Regressor):
        document["target_scale"] = parts.SCALE.write(model.target_scale_)
        document["flat_target"] = model.flat_target_
        document["wild_limits"] = model.wild_limits_
        document["noise"] = many(parts.NOISE).write(model.noise_)
    elif isinstance(model, Classifier):
        document["classes"] = _labels_node(model.classes_)
    _check_limits(document)  # or the file could be written and never read
    write_archive(document, path)


def load(path: str | Path) -> Regressor | Classifier:
    """The model that `save` wrote. No code in the file is run; a bad file is a ValueError."""
    document = read_archive(path)
    try:
        with np.errstate(all="raise", under="ignore"):
            _check_limits(document)
            model = _model(document)
            _check_columns(model)
            _try_out(model)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelFileError(
            f"{path} is damaged: its parts do not fit together ({error!s:.200})"
        ) from None
    return model


def _check_limits(document: Node) -> None:
    networks = [node["network"] for node in (*document["members"], *document.get("noise", ()))]
    require(len(networks) <= MOST_NETWORKS, f"a model may have {MOST_NETWORKS:,} networks")
    counts = list(map(parts.unmasked_weights, networks))
    require(sum(counts) <= MOST_WEIGHTS, f"a model may have {MOST_WEIGHTS:,} weights")
    most = max(count * node["sizes"][-1] for count, node in zip(counts, networks, strict=True))
    require(most <= MOST_DERIVATIVES, f"outputs times weights may be {MOST_DERIVATIVES:,}")


def _model(document: Node) -> Regressor | Classifier:
    settings = {name: document["settings"][name] for name in _SETTINGS}
    if isinstance(settings["hidden"], list):
        settings["hidden"] = tuple(settings["hidden"])
    model = {"regression": Regressor, "classification": Classifier}[document["task"]](**settings)
    checked_hidden(model.hidden), checked_committee(model.committee), model._threads()
    model.encoder_ = parts.ENCODER.read(document["encoder"])
    model.n_features_in_ = len(model.encoder_.categories)
    if document["input_names"] is not None:
        model.feature_names_in_ = np.array(many(TEXT).read(document["input_names"]), dtype=object)
    model.target_names_ = many(TEXT).read(document["target_names"])
    model.reading_ = parts.READING.read(document["reading"])
    model.validation_ = parts.plain(dict).read(document["validation"])
    model.region_ = parts.REGION.read(document["region"])
    model.relevance_ = VECTOR.read(document["relevance"])
    model.n_rows_ = parts.WHOLE.read(document["rows"])
    model.members_ = Committee(map(_member, document["members"]))
    if isinstance(model, Regressor):
        model.target_scale_ = parts.SCALE.read(document["target_scale"])
        model.flat_target_ = parts.FLAG.read(document["flat_target"])
        model.wild_limits_ = VECTOR.read(document["wild_limits"])
        model.noise_ = many(parts.NOISE).read(document["noise"])
    else:
        model.classes_ = _labels(document["classes"])
    return model


def _check_columns(model: Regressor | Classifier) -> None:
    encoder, reading, D = model.encoder_, model.reading_, model.n_features_in_
    names = getattr(model, "feature_names_in_", range(D))
    by_column = (*astuple(encoder.columns_scale), encoder.lowest, encoder.highest)
    require(len(model.relevance_) == D, "relevance")
    require({len(x) for x in (*by_column, names, set(names), reading.inputs)} == {D}, "inputs")
    by_feature = (*astuple(encoder.features_scale), encoder.kind, encoder.parameters)
    require(set(map(len, by_feature)) == {len(encoder.column)}, "features")
    require(encoder.column.min() >= 0 and set(encoder.kind) <= set(range(CATEGORY + 1)), "features")
    require(len(reading.targets) in (0, len(model.target_names_)), "targets")
    require(len(set(model.target_names_)) == len(model.target_names_), "targets")
    of_targets = "category" if isinstance(model, Classifier) else "number"
    require(all(column.kind == of_targets for column in reading.targets), "targets")
    for column, labels in zip(reading.inputs, encoder.categories, strict=True):
        require(column.kind in KINDS and (column.kind == "category") == bool(labels), "kinds")
        require(len(set(labels or ())) == len(labels or ()), "a category is there twice")


def _try_out(model: Regressor | Classifier) -> None:
    """A few predictions touch every array, so that a fault shows now and not in use."""
    encoder, K = model.encoder_, len(model.target_names_)
    require(min(member.share for member in model.members_) > 0, "the members' shares")
    outputs = {member.network.sizes[-1] for member in model.members_}
    if isinstance(model, Classifier):
        classes = len(model.classes_)
        require(K == 1 < classes and outputs == {classes if classes > 2 else 1}, "the classes")
    else:
        scale = model.target_scale_
        require(len(model.wild_limits_) == K, "targets")
        require(
            outputs | {len(model.noise_), len(scale.centre), len(scale.spread)} == {K}, "targets"
        )
        require(scale.spread.min() > 0 and (K == 1 or not model.flat_target_), "targets")
        for added in (each for n in model.noise_ for each in (n.if_missing, n.if_unseen)):
            require(len(added) == model.n_features_in_ and added.min() >= 0, "the noise")
        require(all(n.degrees > 2 and n.level > 0 <= n.factor for n in model.noise_), "the noise")
    for row in (encoder.lowest, encoder.highest, encoder.lowest * np.nan):
        require(np.isfinite(model.of_features(encoder.features(row[None]))).all(), "no prediction")
        model.region_.excludes(row[None], encoder)


def _member_node(member: Member) -> Node:
    posterior = member.posterior
    return {
        "recipe": member.recipe,
        "share": member.share,
        "projection": member.projection,
        "network": parts.NETWORK.write(member.network),
        "weights": member.w,
        "prior": parts.PRIOR.write(posterior.prior),
        "noise_precision": posterior.noise_precision,
        "log_likelihood": posterior.log_likelihood,
        "covariance": _covariance_node(posterior.covariance),
    }


def _member(node: Node) -> Member:
    network, prior = parts.NETWORK.read(node["network"]), parts.PRIOR.read(node["prior"])
    w = network.checked_weights(VECTOR.read(node["weights"]))
    require_shape(prior.groups, w.shape, "the prior's groups")
    posterior = Posterior(
        network,
        w,
        prior,
        VECTOR.read(node["noise_precision"]),
        _covariance(node["covariance"], network),
        NUMBER.read(node["log_likelihood"]),
    )
    projection = optional(MATRIX).read(node["projection"])
    return Member(TEXT.read(node["recipe"]), NUMBER.read(node["share"]), posterior, projection)


def _covariance_node(covariance: Inverse) -> Node:
    if isinstance(covariance, DenseInverse):
        return {"form": "dense", "root": covariance.root[np.tri(len(covariance.root), dtype=bool)]}
    if isinstance(covariance, LowRankInverse):
        return {"form": "low rank"} | part(LowRankInverse, **parts.LOW_RANK).write(covariance)
    return {"form": "kronecker"} | part(KroneckerInverse, **parts.KRONECKER).write(covariance)


def _covariance(node: Node, network: Network) -> Inverse:
    form, W = node.pop("form"), network.n_weights
    if form == "dense":
        require_shape(VECTOR.read(node["root"]), (W * (W + 1) // 2,), "the covariance's root")
        root = np.zeros((W, W))
        root[np.tri(W, dtype=bool)] = node["root"]
        return DenseInverse(root=root)
    if form == "low rank":
        require_shape(MATRIX.read(node["directions"]), (W, "rank"), "the covariance's directions")
        return part(LowRankInverse, **parts.LOW_RANK).read(node)
    require(form == "kronecker", "a covariance has an unknown form")
    return part(partial(KroneckerInverse, network.layout), **parts.KRONECKER).read(node)


def _labels_node(labels: np.ndarray) -> Node:
    plain = [label.item() if isinstance(label, np.generic) else label for label in labels]
    if labels.dtype.kind in "mM":
        plain = labels.astype(np.int64).tolist()
    if not all(isinstance(label, str | int | float) for label in plain):
        raise TypeError("only labels that are text, numbers or dates can be saved")
    return {"labels": plain, "dtype": "U" if labels.dtype.kind == "U" else labels.dtype.str}


def _labels(node: Node) -> np.ndarray:
    labels = many(parts.plain(str, int, float, bool)).read(node["labels"])
    dtype = np.dtype(TEXT.read(node["dtype"]))
    require(dtype.kind in "biufmMOU" and dtype.itemsize <= 16, "the labels' type")
    # An array of text gives every label the room of the longest.
    room = len(labels) * max(len(str(label)) for label in labels)
    require(room <= MOST_WEIGHTS and len(set(labels)) == len(labels), "the labels")
    return np.array(labels, dtype=dtype)
