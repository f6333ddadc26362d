"""Curvature times vectors for one block of rows (5.110, 5.111), in O(W) per row and vector."""

from hessnet.arrays.namespace import Array
from hessnet.derivatives.r_operator import along_weights
from hessnet.derivatives.record import CurvatureRecord


def product_terms(record: CurvatureRecord, directions: list[Array]) -> dict[int, Array]:
    """R{∂E/∂w} = R{δ} z + δ R{z}, as augmented matrices shaped like `directions`."""
    forward, backward = record.forward, record.backward
    tangent = along_weights(forward, directions)
    if backward is None:
        return record.respond(tangent).summed_by_weights()
    hidden = forward.layout.layers[1:-1]
    moved_weights = {layer.number: backward.pull(layer, directions) for layer in hidden}
    terms = record.respond(tangent, moved_weights).summed_by_weights()
    for layer in hidden:
        for n, columns in layer.consumers:
            terms[n][..., columns] += backward.delta[n] @ tangent.z[layer.number].mT
    return terms
