"""What a model file holds. Every name here is part of the format; docs/model-file.md lists them."""

from pathlib import Path
from typing import Any

import numpy as np

from hessnet.arrays.namespace import require_shape
from hessnet.bayes.posterior import Posterior
from hessnet.bayes.prior import Prior
from hessnet.derivatives.inverses import DenseInverse, Inverse, KroneckerInverse, LowRankInverse
from hessnet.derivatives.network import Network
from hessnet.estimators.base import Estimator
from hessnet.estimators.classifier import Classifier
from hessnet.estimators.committee import Member
from hessnet.estimators.encoding import Encoder, Scale
from hessnet.estimators.noise import Noise
from hessnet.estimators.regressor import Regressor
from hessnet.formats.archive import ModelFileError, read_archive, write_archive

Node = dict[str, Any]

MOST_UNMASKED_WEIGHTS = 5_000_000


def save(model: Estimator, path: str | Path) -> None:
    settings = model.get_params()
    if not isinstance(settings["random_state"], int | np.integer):
        settings["random_state"] = None  # a generator's state is no part of the model
    names = getattr(model, "feature_names_in_", None)
    document = {
        "task": "regression" if isinstance(model, Regressor) else "classification",
        "settings": settings,
        "input_names": None if names is None else list(names),
        "target_names": model.target_names_,
        "validation": model.validation_,
        "encoder": _encoder_node(model.encoder_),
        "members": list(map(_member_node, model.members_)),
    }
    if isinstance(model, Regressor):
        document["target_scale"] = vars(model.target_scale_)
        document["flat_target"] = model.flat_target_
        document["noise"] = [vars(n) | {"network": _network_node(n.network)} for n in model.noise_]
    elif isinstance(model, Classifier):
        document["classes"] = _labels_node(model.classes_)
    write_archive(document, path)


def load(path: str | Path) -> Regressor | Classifier:
    """The model that `save` wrote. Reading runs no code from the file; a bad one is a ValueError."""
    document = read_archive(path)
    try:
        model = _model(document)
        _try_out(model)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelFileError(
            f"{path} is damaged: its parts do not fit together ({error})"
        ) from None
    return model


def _model(document: Node) -> Regressor | Classifier:
    settings = document["settings"]
    if isinstance(settings["hidden"], list):
        settings["hidden"] = tuple(settings["hidden"])
    model = {"regression": Regressor, "classification": Classifier}[document["task"]](**settings)
    model.encoder_ = _encoder(document["encoder"])
    model.n_features_in_ = len(model.encoder_.categories)
    if document["input_names"] is not None:
        model.feature_names_in_ = np.array(document["input_names"], dtype=object)
    model.target_names_ = document["target_names"]
    model.validation_ = document["validation"]
    model.members_ = list(map(_member, document["members"]))
    if isinstance(model, Regressor):
        model.target_scale_ = Scale(**document["target_scale"])
        model.flat_target_ = document["flat_target"]
        model.noise_ = [Noise(**n | {"network": _network(n["network"])}) for n in document["noise"]]
    else:
        model.classes_ = _labels(document["classes"])
    return model


def _try_out(model: Regressor | Classifier) -> None:
    """One prediction touches every array, so a wrong shape shows now and not in use."""
    with np.errstate(all="raise", under="ignore"):
        row = model.encoder_.features(np.full((1, model.n_features_in_), np.nan))
        if not np.isfinite(model.of_features(row)).all():
            raise ValueError("it does not give a finite prediction")


def _encoder_node(encoder: Encoder) -> Node:
    scales = {name: vars(getattr(encoder, name)) for name in ("columns_scale", "features_scale")}
    return vars(encoder) | scales


def _encoder(node: Node) -> Encoder:
    return Encoder(
        **node | {name: Scale(**node[name]) for name in ("columns_scale", "features_scale")}
    )


def _network_node(network: Network) -> Node:
    return {"sizes": network.sizes, **network.settings()}


def _network(node: Node) -> Network:
    sizes, settings = node["sizes"], {k: v for k, v in node.items() if k != "sizes"}
    pairs = [*node["skips"], *((n, n + 1) for n in range(len(sizes) - 1))]
    if len(sizes) > 100 or sum((sizes[a] + 1) * sizes[b] for a, b in pairs) > MOST_UNMASKED_WEIGHTS:
        raise ValueError(f"a network has over {MOST_UNMASKED_WEIGHTS:,} weights or 100 layers")
    return Network(sizes, **settings)


def _member_node(member: Member) -> Node:
    posterior = member.posterior
    return {
        "recipe": member.recipe,
        "share": member.share,
        "projection": member.projection,
        "network": _network_node(member.network),
        "weights": member.w,
        "prior": vars(posterior.prior),
        "noise_precision": posterior.noise_precision,
        "log_likelihood": posterior.log_likelihood,
        "covariance": _covariance_node(posterior.covariance),
    }


def _member(node: Node) -> Member:
    network, prior = _network(node["network"]), Prior(**node["prior"])
    w = network.checked_weights(node["weights"])
    require_shape(prior.groups, w.shape, "the prior's groups")
    covariance = _covariance(node["covariance"], network)
    posterior = Posterior(
        network, w, prior, node["noise_precision"], covariance, node["log_likelihood"]
    )
    return Member(node["recipe"], node["share"], posterior, node["projection"])


def _covariance_node(covariance: Inverse) -> Node:
    if isinstance(covariance, DenseInverse):
        return {"form": "dense", "root": covariance.root[np.tri(len(covariance.root), dtype=bool)]}
    form = "low rank" if isinstance(covariance, LowRankInverse) else "kronecker"
    return {"form": form} | {k: v for k, v in vars(covariance).items() if k != "layout"}


def _covariance(node: Node, network: Network) -> Inverse:
    form, W = node.pop("form"), network.n_weights
    if form == "dense":
        require_shape(node["root"], (W * (W + 1) // 2,), "the covariance's root")
        root = np.zeros((W, W))
        root[np.tri(W, dtype=bool)] = node["root"]
        return DenseInverse(root=root)
    return (
        LowRankInverse(**node) if form == "low rank" else KroneckerInverse(network.layout, **node)
    )


def _labels_node(labels: np.ndarray) -> Node:
    plain = [label.item() if isinstance(label, np.generic) else label for label in labels]
    if labels.dtype.kind in "mM":
        plain = labels.astype(np.int64).tolist()
    elif labels.dtype.kind == "S":
        plain = [label.decode("latin-1") for label in plain]
    if not all(isinstance(label, str | int | float) for label in plain):
        raise TypeError("only labels that are text, numbers or dates can be saved")
    return {"labels": plain, "dtype": "U" if labels.dtype.kind == "U" else labels.dtype.str}


def _labels(node: Node) -> np.ndarray:
    dtype = np.dtype(node["dtype"])
    if dtype.kind == "S":
        return np.array([label.encode("latin-1") for label in node["labels"]])
    if dtype.itemsize > 16:
        raise ValueError(f"the labels have the type {dtype}")
    return np.array(node["labels"], dtype=dtype)
