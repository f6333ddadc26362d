"""A change of the inputs' or outputs' units, absorbed by the weights (5.115 to 5.120)."""

from typing import Any

import numpy as np

from hessnet.arrays.namespace import one_each
from hessnet.network.architecture import Architecture


def rescale(
    network: Architecture,
    w: Any,
    *,
    inputs: tuple[Any, Any] = (1.0, 0.0),
    outputs: tuple[Any, Any] = (1.0, 0.0),
) -> np.ndarray:
    """The weights that take a x + b where `w` took x, and give c y + d where `w` gave y.

    `inputs` is (a, b) and `outputs` is (c, d): each one number, or one per column.
    """
    layout = network.layout
    a, b = (one_each(part, network.sizes[0], "inputs") for part in inputs)
    c, d = (one_each(part, network.sizes[-1], "outputs") for part in outputs)
    if not a.all():
        raise ValueError("an input cannot be scaled by 0")
    if network.likelihood.inverse_link and ((c != 1).any() or d.any()):
        raise ValueError(f"a {network.output} output cannot be rescaled")
    matrices = layout.weight_matrices(np.asarray(network.checked_weights(w), dtype=float))
    for layer, columns in layout.layers[0].consumers:
        matrices[layer][:, columns] /= a
        matrices[layer][:, -1] -= matrices[layer][:, columns] @ b
    matrices[-1] *= c[:, None]
    matrices[-1][:, -1] += d
    rescaled = layout.vector(matrices)
    if not all(
        map(np.array_equal, layout.weight_matrices(rescaled)[1:], matrices[1:], strict=True)
    ):
        if network.fixed is not None:
            raise ValueError("the new units would change a connection that is fixed or absent")
        raise ValueError("the shift needs a bias that the mask has removed")
    return rescaled
