"""Train a first module through a fixed second one (5.71).

The second module is a learnt model of a two-jointed arm: angles to the position of the hand. The
first learns which angles reach a wanted position, though it is never shown any.
"""

import numpy as np
from scipy.optimize import minimize

import hessnet as hn


def hand(angles):
    shoulder, both = angles[:, 0], angles.sum(1)
    return np.c_[np.cos(shoulder) + np.cos(both), np.sin(shoulder) + np.sin(both)]


rng = np.random.default_rng(0)
angles = rng.uniform([-0.6, 0.6], [0.6, 2.0], (300, 2))
arm = hn.Network([2, 10, 2])
arm_w = hn.minimize(hn.Loss(arm, angles, hand(angles)), arm.init(0), prior=1e-5, max_steps=50).w

controller, wanted = hn.Network([2, 10, 2]), hand(angles)


def error_and_gradient(w):
    chosen = controller.predict(w, wanted)
    miss = arm.predict(arm_w, chosen) - wanted
    _, by_angles = arm.vjp(arm_w, chosen, miss)
    by_weights, _ = controller.vjp(w, wanted, by_angles)
    return (miss**2).sum() / 2, by_weights


start = 0.1 * controller.init(0)
start[-2:] = angles.mean(0)
w = minimize(error_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 500}).x
real_miss = np.linalg.norm(hand(controller.predict(w, wanted)) - wanted, axis=1).mean()
print(f"The real arm, 2 long, misses by {real_miss:.3f} on average.")
assert real_miss < 0.03
