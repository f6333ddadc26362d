"""A document of each earlier format version as one of the next. Only its data change."""

from typing import Any

import numpy as np
from scipy.special import ndtri

Node = dict[str, Any]

_BACKGROUND_ROWS, _CATEGORY = 32, 3


def _from_1(document: Node) -> None:
    """Real targets with symmetric errors, and nothing known of holes, units or time.

    A % was a unit like any other, so such a column goes on reading 51% as 51.
    """
    nothing = np.zeros(0)
    cover = {"features": nothing.astype(int), "slopes": nothing, "radii": nothing}
    document["region"]["cover"] = cover | {"centres": np.zeros((0, 0))}
    document["settings"] |= {"family": "auto", "outliers": "auto"}
    document["encoder"]["effects"], document["checksum"] = None, 0
    document["reading"]["measures"], document["structures"] = [], []
    ranges = np.abs([document["encoder"]["lowest"], document["encoder"]["highest"]]).max(0)
    for column, largest in zip(document["reading"]["inputs"], ranges.tolist(), strict=True):
        column |= {"percent": False, "largest": largest if column["kind"] == "number" else None}
    for column in document["reading"]["targets"]:
        column |= {"percent": False, "largest": None}
    document["background"] = _background(document["encoder"], document["reading"]["inputs"])
    for member in document["members"]:
        member |= {"projection": _projection(member["projection"]), "minibatches": None}
        member["directions"] = None
    if "noise" in document:
        spread = document["target_scale"]["spread"]
        real = {"name": "real", "low": None, "high": None, "floor": 0, "ceiling": None, "knee": 1}
        document |= {"families": [real] * len(spread), "tails": [None] * len(spread)}
        document |= {"deviations": spread, "least_noise": 0 * spread}
        for noise in document["noise"]:
            noise |= {"skew": 0, "shift": 0, "usual_model": 0, "centring": 0}


def _background(encoder: Node, inputs: list[Node]) -> Node:
    """Independent columns: normal within their ranges, or with their marks' shares."""
    rng, levels = np.random.default_rng(0), (np.arange(_BACKGROUND_ROWS) + 0.5) / _BACKGROUND_ROWS
    centre, spread = encoder["columns_scale"]["centre"], encoder["columns_scale"]["spread"]
    values = (centre + spread * ndtri(levels)[:, None]).clip(encoder["lowest"], encoder["highest"])
    whole = np.array([column["kind"] in ("boolean", "category") for column in inputs])
    for d in np.flatnonzero(whole):
        values[:, d] = np.where(levels < 1 - centre[d], encoder["lowest"][d], encoder["highest"][d])
        marks = np.flatnonzero((encoder["column"] == d) & (encoder["kind"] == _CATEGORY))
        if len(marks) > 1:
            shares = np.cumsum(encoder["features_scale"]["centre"][marks])
            values[:, d] = encoder["parameters"][
                marks[np.searchsorted(shares / shares[-1], levels)], 0
            ]
    return {
        "values": rng.permuted(values, axis=0),
        "gaps": np.zeros(values.shape, bool),
        "whole": whole,
        "extremes": np.zeros((0, 0)),
        "sums": np.zeros((0, len(whole) + 1)),
    }


def _projection(matrix: np.ndarray | None) -> Node:
    """It was a matrix, also where it only picked features."""
    if matrix is None:
        return {"picks": None, "layers": []}
    if np.count_nonzero(matrix) == matrix.shape[1] and (matrix.max(0) == 1).all():
        return {"picks": matrix.argmax(0), "layers": []}
    layer = {"weights": matrix, "biases": np.zeros(matrix.shape[1]), "activation": "identity"}
    return {"picks": None, "layers": [layer]}


_FROM = {1: _from_1}


def migrate(document: Node) -> None:
    while step := _FROM.get(document["version"]):
        step(document)
        document["version"] += 1
