"""Bishop's Figure 5.11: functions drawn from the prior of a 1-12-1 tanh network."""

import numpy as np
from matplotlib.figure import Figure

import hessnet as hn

NETWORK, X = hn.Network([1, 12, 1]), np.linspace(-1, 1, 600)[:, None]
# Of the first weights, first biases, second weights and second bias. The book labels these as
# precisions, but its curves are those of standard deviations.
DEVIATIONS = [(1, 1, 1, 1), (1, 1, 10, 1), (1000, 100, 1, 1), (1000, 1000, 1, 1)]


def draws(deviations):
    precisions = 1 / np.square(deviations)
    prior = hn.Prior.by_layer(NETWORK, precisions[::2], biases=precisions[1::2])
    return np.array([NETWORK.predict(w, X)[:, 0] for w in prior.sample(5)])


def figure():
    result = Figure(figsize=(8, 5), layout="constrained")
    for axes, deviations in zip(result.subplots(2, 2, sharex=True).flat, DEVIATIONS, strict=True):
        axes.plot(X, draws(deviations).T, linewidth=1.2)
        axes.set(title=f"standard deviations {deviations}", xlim=(-1, 1), xticks=(-1, 0, 1))
    return result


if __name__ == "__main__":
    figure().savefig("figure_5_11.png")
