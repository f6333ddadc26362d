"""What leaving a training row out would change, from one Newton step at the minimum.

Without row n the weights move by A⁻¹Jᵀ (I − ΛJA⁻¹Jᵀ)⁻¹ δ, with J = ∂a/∂w, δ = ∂Eₙ/∂a and
Λ = ∂²Eₙ/∂a∂a. For one linear output that is the familiar residual ÷ (1 − leverage).
"""

import numpy as np

from hessnet.arrays.rows import Block
from hessnet.bayes.posterior import Posterior, with_noise_precision
from hessnet.derivatives.loss import Loss
from hessnet.derivatives.record import Record, output_basis
from hessnet.network.forward import Forward


def left_out_shifts(posterior: Posterior, loss: Loss, X: np.ndarray | None = None) -> np.ndarray:
    """How the outputs' a would move were each row of the training `loss` left out.

    At the row itself, shaped (N, K); or at each of the M rows of `X`, shaped (N, M, K).
    """
    network, K = posterior.network, posterior.network.sizes[-1]
    matrices = network.layout.weight_matrices(posterior.w)
    most = _most_leverage(posterior)
    asked = None if X is None else posterior.whitened(Forward(network.layout, matrices, X))

    def shifts(block: Block) -> np.ndarray:
        record = Record(network, matrices, block.columns)
        forward = record.forward
        whitened = posterior.whitened(forward).transpose(2, 0, 1)
        covariance = whitened @ whitened.mT
        curvature = record.curvature().times(output_basis(forward)) * forward.ones
        leverage = curvature.transpose(2, 0, 1) @ covariance
        largest = np.linalg.eigvals(leverage).real.max(1) if K > 1 else leverage[:, 0, 0]
        leverage *= (most / np.maximum(largest, most))[:, None, None]
        pull = np.linalg.solve(np.eye(K) - leverage, record.delta().T[..., None])
        if asked is None:
            return (covariance @ pull)[..., 0]
        return np.tensordot((pull * whitened).sum(1), asked, (1, 1)).mT

    rows = with_noise_precision(loss, posterior.noise_precision).rows
    return rows.map(shifts, posterior.row_cost, (K,) if X is None else (len(X), K), posterior.w)


def _most_leverage(posterior: Posterior) -> float:
    """Near a leverage of 1, any error in it or in the minimum is blown up."""
    if posterior.covariance.kind == "kronecker":
        return 0.9
    return 0.99 if len(posterior.network.sizes) > 2 else 1 - 1e-6
