"""Bishop's Figure 5.10: test error against hidden size, from 30 random starts each.

The book gives no set sizes. Here there are 30 training points and 100 test points.
"""

import numpy as np
from figure_5_9 import sinusoid, train
from matplotlib.figure import Figure

import hessnet as hn


def errors_of(hidden, starts=30):
    """The sum-of-squares test error that each start ends with."""
    network = hn.Network([1, hidden, 1])
    loss, test = hn.Loss(network, *sinusoid(30, seed=1)), hn.Loss(network, *sinusoid(100, seed=2))
    return [test.value(train(loss, seed, steps=300).w) for seed in range(starts)]


def figure():
    result, sizes = Figure(figsize=(6, 3.4), layout="constrained"), np.arange(1, 11)
    axes = result.subplots()
    axes.plot(sizes, [errors_of(hidden) for hidden in sizes], "+", color="C0")
    axes.set(xlabel="hidden units", ylabel="test error", xticks=sizes, yscale="log")
    axes.yaxis.set(major_formatter="{x:g}", minor_formatter="{x:g}")
    return result


if __name__ == "__main__":
    figure().savefig("figure_5_10.png")
