"""Bishop's Figure 5.9: ten noisy points of a sinusoid, fitted with 1, 3 and 10 hidden units."""

import numpy as np
from matplotlib.figure import Figure

import hessnet as hn


def sinusoid(count, seed):
    """Evenly spaced points on [0, 1], with noise of standard deviation 0.3."""
    x = np.linspace(0, 1, count)[:, None]
    return x, np.sin(2 * np.pi * x) + np.random.default_rng(seed).normal(0, 0.3, x.shape)


def train(loss, seed, steps):
    """Scaled conjugate gradients, from Gaussian weights of variance 10."""
    (w,) = hn.Prior.weight_decay(loss.network, 1 / 10).sample(seed=seed)
    return hn.minimize(loss, w, method="scaled_conjugate_gradients", max_steps=steps)


def fit(hidden):
    loss = hn.Loss(hn.Network([1, hidden, 1]), *sinusoid(10, seed=3))
    return loss, train(loss, seed=0, steps=3000)


def figure():
    result, x = Figure(figsize=(9, 2.8), layout="constrained"), np.linspace(0, 1, 300)[:, None]
    for axes, hidden in zip(result.subplots(1, 3, sharey=True), (1, 3, 10), strict=True):
        loss, fitted = fit(hidden)
        axes.plot(x, np.sin(2 * np.pi * x), ":", color="grey", label="sin 2πx")
        axes.plot(x, loss.network.predict(fitted.w, x), label="network")
        axes.plot(loss.X, loss.targets, "ko", fillstyle="none")
        axes.set(title=f"M = {hidden}", xlabel="x", ylim=(-2, 2))
    result.axes[0].legend(frameon=False)
    return result


if __name__ == "__main__":
    figure().savefig("figure_5_9.png")
