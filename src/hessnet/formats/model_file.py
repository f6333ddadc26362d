"""Saving a model, and loading one that is whole and consistent."""

from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hessnet.arrays.namespace import require_shape
from hessnet.bayes.posterior import Posterior
from hessnet.data.encoding import EFFECT
from hessnet.data.schema import KINDS, Schema
from hessnet.derivatives.inverses import DenseInverse, Inverse, KroneckerInverse, LowRankInverse
from hessnet.derivatives.network import Network
from hessnet.formats import model_parts as parts
from hessnet.formats.archive import ModelFileError, read_archive, write_archive
from hessnet.formats.migrations import migrate
from hessnet.formats.model_parts import MATRIX, NUMBER, TEXT, VECTOR, many, optional, part, require
from hessnet.model.committee import Committee, Member
from hessnet.model.model import Model
from hessnet.model.settings import Settings
from hessnet.targets.base import Target
from hessnet.targets.classes import Classes
from hessnet.targets.families import NAMES, asked_family
from hessnet.targets.numbers import Numbers
from hessnet.targets.problem import CodedRows

Node = dict[str, Any]

MOST_NETWORKS = 10_000
MOST_WEIGHTS = 20_000_000
"""Over all networks, counting those that a mask has removed."""
MOST_DERIVATIVES = 50_000_000
"""Outputs times weights of one network: what the error bar of a single row takes."""

_SETTINGS = ("committee", "family", "hidden", "n_jobs", "outliers", "random_state")


def save(model: Model, path: str | Path) -> None:
    settings = {name: getattr(model.settings, name) for name in _SETTINGS}
    if not isinstance(settings["random_state"], int | np.integer):
        settings["random_state"] = None  # a generator's state is no part of the model
    settings["family"] = _asked(settings["family"])
    document = {
        "task": model.target.task,
        "settings": settings,
        "input_names": model.schema.names,
        "target_names": model.target.names,
        "reading": parts.READING.write(model.schema),
        "validation": model.validation,
        "encoder": parts.ENCODER.write(model.encoder),
        "region": parts.REGION.write(model.region),
        "structures": many(parts.STRUCTURE).write(model.structures),
        "background": parts.BACKGROUND.write(model.background),
        "relevance": model.relevance,
        "rows": model.n_rows,
        "checksum": model.checksum,
        "members": list(map(_member_node, model.members)),
        **_target_nodes(model.target),
    }
    _check_limits(document)  # or the file could be written and never read
    write_archive(document, path)


def load(path: str | Path) -> Model:
    document = read_archive(path)
    try:
        with np.errstate(all="raise", under="ignore"):
            migrate(document)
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
    nodes = *document["members"], *document.get("noise", ()), *document.get("tails", ())
    networks = [node["network"] for node in nodes if node is not None]
    require(len(networks) <= MOST_NETWORKS, f"a model may have {MOST_NETWORKS:,} networks")
    counts = list(map(parts.unmasked_weights, networks))
    require(sum(counts) <= MOST_WEIGHTS, f"a model may have {MOST_WEIGHTS:,} weights")
    most = max(count * node["sizes"][-1] for count, node in zip(counts, networks, strict=True))
    require(most <= MOST_DERIVATIVES, f"outputs times weights may be {MOST_DERIVATIVES:,}")


def _model(document: Node) -> Model:
    settings = {name: document["settings"][name] for name in _SETTINGS}
    if isinstance(settings["hidden"], list):
        settings["hidden"] = tuple(settings["hidden"])
    settings["family"] = _asked(settings["family"])
    encoder = parts.ENCODER.read(document["encoder"])
    names, reading = optional(many(TEXT)).read(document["input_names"]), document["reading"]
    return Model(
        Schema(names, categories=encoder.categories, **parts.READING.read(reading)),
        encoder,
        _target(document),
        Committee(map(_member, document["members"])),
        parts.REGION.read(document["region"]),
        VECTOR.read(document["relevance"]),
        parts.WHOLE.read(document["rows"]),
        parts.plain(dict).read(document["validation"]),
        Settings(**settings),
        parts.BACKGROUND.read(document["background"]),
        many(parts.STRUCTURE).read(document["structures"]),
        parts.WHOLE.read(document["checksum"]),
    )


def _asked(family: Any) -> Any:
    """The setting `family` in plain values, with None for an open end."""
    if isinstance(family, dict):
        return {str(name): _asked(own) for name, own in family.items()}
    if (found := asked_family(family)) is None:
        return family
    return (found.low, found.high) if found.name == "bounded" else found.name


def _target_nodes(target: Any) -> Node:
    if isinstance(target, Classes):
        return {"classes": _labels_node(target.labels)}
    return {
        "target_scale": parts.SCALE.write(target.scale),
        "flat_target": target.flat,
        "families": many(parts.FAMILY).write(target.families),
        "deviations": target.deviations,
        "least_noise": target.least_noise,
        "tails": many(optional(parts.TAIL)).write(target.tails),
        "wild_limits": target.outlier_limits,
        "noise": many(parts.NOISE).write(target.noises),
    }


def _target(document: Node) -> Target:
    names = many(TEXT).read(document["target_names"])
    require(len(set(names)) == (K := len(names)), "targets")
    if document["task"] == Classes.task:
        require(K == 1 < len(labels := _labels(document["classes"])), "the classes")
        return Classes(names, labels)
    require(document["task"] == Numbers.task, "the task")
    scale = parts.SCALE.read(document["target_scale"])
    flat = parts.FLAG.read(document["flat_target"])
    families, noises = (
        many(parts.FAMILY).read(document["families"]),
        many(parts.NOISE).read(document["noise"]),
    )
    sizes = [VECTOR.read(document[key]) for key in ("deviations", "least_noise", "wild_limits")]
    tails = many(optional(parts.TAIL)).read(document["tails"])
    require(set(map(len, (*sizes, families, tails, noises, *astuple(scale)))) == {K}, "targets")
    require(np.min(sizes) >= 0 < sizes[0].min(), "targets")
    for family in families:
        require(family.name in (*NAMES[1:], "bounded") and family.knee > 0, "a family")
        require(family.ends[0] < family.ends[1], "a family")
    require(scale.spread.min() > 0 and (K == 1 or not flat), "targets")
    require(all(n.degrees > 2 and n.level > 0 <= n.factor for n in noises), "the noise")
    require(min(min(*n.if_missing, *n.if_unseen) for n in noises) >= 0, "the noise")
    return Numbers(names, flat, families, scale, sizes[0], sizes[1], sizes[2], tails, noises)


def _check_columns(model: Model) -> None:
    encoder, schema, D = model.encoder, model.schema, len(model.relevance)
    names = range(D) if schema.names is None else schema.names
    by_column = (*astuple(encoder.columns_scale), encoder.lowest, encoder.highest)
    require({len(x) for x in (*by_column, names, set(names), schema.inputs)} == {D}, "inputs")
    by_feature = (*astuple(encoder.features_scale), encoder.kind, encoder.parameters)
    require(set(map(len, by_feature)) == {len(encoder.column)}, "features")
    require(encoder.column.min() >= 0 and set(encoder.kind) <= set(range(EFFECT + 1)), "features")
    values, gaps, whole, extremes, sums = astuple(model.background)
    require(
        values.size and values.shape == gaps.shape == (len(values), *whole.shape), "the background"
    )
    ends = [len(own or ()) or np.inf for own in encoder.categories]
    require(len(whole) == D and (values < ends).all(), "the background")
    known = extremes.shape in ((0, 0), (2, len(model.target.output_names)))
    require(known and sums.shape[1] == D + 1, "the background")
    picked = [m.projection.picks for m in model.members if m.projection.picks is not None]
    require(all(map(len, picked)), "a member's features")
    for picks in picked + [noise.features for noise in getattr(model.target, "noises", ())]:
        require(((picks >= 0) & (picks < len(encoder.column))).all(), "a network's features")
    for own in model.structures:
        require(own.kind in ("units", "time") and own.widening.min() >= 0, "a structure")
        require(set(own.columns) <= set(range(D)), "a structure")
    for each in encoder.effects.labels if encoder.effects else ():
        shape = len(encoder.categories[each.column] or ()), len(each.ratios)
        require(each.sums.shape == each.counts.shape == shape, "the effects")
    require(all(len(pair) == 2 for pair in schema.measures), "the measures")
    require(len(schema.targets) in (0, len(model.target.names)), "targets")
    of_targets = "category" if len(model.target.classes) else "number"
    require(all(column.kind == of_targets for column in schema.targets), "targets")
    for column, labels in zip(schema.inputs, encoder.categories, strict=True):
        require(column.kind in KINDS and (column.kind == "category") == bool(labels), "kinds")
        require(len(set(labels or ())) == len(labels or ()), "a category is there twice")


def _try_out(model: Model) -> None:
    """A few predictions touch every array, so that a fault shows now and not in use."""
    require(min(member.share for member in model.members) > 0, "the members' shares")
    lowest, highest, target = model.encoder.lowest, model.encoder.highest, model.target
    values = np.zeros(1, int) if len(target.classes) else np.zeros((1, len(target.names)))
    problem = model.problem(CodedRows(lowest[None], values, np.ones((1, 1)), None, np.zeros(1)))
    outputs = {(member.network.sizes[-1], member.network.output) for member in model.members}
    require(outputs == {(problem.targets.shape[1], problem.output)}, "the members' outputs")
    for row in (lowest, highest, lowest * np.nan):
        found = [x for x in vars(model.distribution(row[None])).values() if type(x) is np.ndarray]
        require(all(np.isfinite(x).all() for x in found), "no prediction")
        model.outside(row[None])


def _member_node(member: Member) -> Node:
    posterior = member.posterior
    return {
        "recipe": member.recipe,
        "share": member.share,
        "directions": member.directions,
        "projection": parts.PROJECTION.write(member.projection),
        "minibatches": parts.MINIBATCHES.write(member.minibatches),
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
    fixed = parts.PROJECTION.read(node["projection"]), parts.MINIBATCHES.read(node["minibatches"])
    if (directions := optional(MATRIX).read(node["directions"])) is not None:
        require_shape(directions, ("count", len(w)), "a member's directions")
        require(len(directions), "a member's directions")
    share = NUMBER.read(node["share"])
    return Member(TEXT.read(node["recipe"]), share, posterior, *fixed, directions)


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
