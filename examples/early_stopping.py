"""Gradient descent stopped after τ steps of rate η acts like a decay of 1 / (τ η) (5.5.2)."""

import numpy as np

import hessnet as hn

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 25)) * np.geomspace(0.05, 1, 25)
y = X @ rng.normal(size=25) + rng.normal(size=40)
net = hn.Network([25, 1])
loss, start = hn.Loss(net, X, y), np.zeros(net.n_weights)
rate = 0.5 / loss.hessian(start).eigenvalues(1)[0]
unregularised = hn.minimize(loss, start).w

print("steps   decay   |stopped|  |decayed|  |difference|  |to no decay|")
for steps in (3, 10, 30, 100):
    stopped = hn.minimize(loss, start, method="gradient_descent", rate=rate, max_steps=steps).w
    decayed = hn.minimize(loss, start, prior=1 / (steps * rate)).w
    sizes = np.linalg.norm([stopped, decayed, stopped - decayed, stopped - unregularised], axis=1)
    print(f"{steps:5}  {1 / (steps * rate):6.2f}" + "".join(f"{size:12.2f}" for size in sizes))
    assert sizes[2] < 0.3 * sizes[0] < sizes[3]
