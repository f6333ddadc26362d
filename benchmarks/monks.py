"""Optimal Brain Surgeon on the MONK's problems, beside Hassibi and Stork (1993).

Each start is trained with weight decay and pruned. The best start is chosen on the training rows.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import hessnet as hn

# problem: hidden units, and the published weights and test accuracy
PROBLEMS = {1: (3, 14, 1.0), 2: (2, 15, 1.0), 3: (2, 4, 0.972)}
DECAYS = 0.01, 0.1, 1.0  # the starts take these in turn


def one_hot(path):
    frame = pd.read_csv(path)
    return pd.get_dummies(frame.drop(columns="class").astype(str)).to_numpy(float), frame[
        "class"
    ].to_numpy()


def accuracy(network, w, X, labels):
    return np.mean((network.predict(w, X)[:, 0] > 0.5) == labels)


def pruned_start(problem, X, labels, seed, method):
    """Problems 1 and 2 are pruned while all training rows stay right; the noisy 3 to a count."""
    (units, count, _), decay = PROBLEMS[problem], DECAYS[seed % len(DECAYS)]
    network = hn.Network([17, units, 1], output="sigmoid")
    loss = hn.Loss(network, X, labels)
    w = hn.minimize(
        loss, network.init(seed), prior=max(decay, 0.1), max_steps=100, tolerance=1e-5
    ).w
    w = hn.minimize(loss, w, prior=decay, max_steps=50, tolerance=1e-5).w
    until = (
        {"keep": count} if problem == 3 else {"accept": lambda *net: accuracy(*net, X, labels) == 1}
    )
    return hn.prune(loss, w, prior=decay, method=method, attempts=8, **until).path[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds monks/")
    parser.add_argument("--starts", type=int, default=30)
    parser.add_argument("--method", default="surgeon")
    options = parser.parse_args()
    print("| Problem | Published | Chosen start | Weights: least / median / most | Accuracy |")
    print("|---|---|---|---|---|")
    for problem, (_, count, published) in PROBLEMS.items():
        training, test = (
            one_hot(options.data / f"monks/monks-{problem}.{part}.csv")
            for part in ("train", "test")
        )
        runs = [
            pruned_start(problem, *training, seed, options.method) for seed in range(options.starts)
        ]
        best = min(
            runs, key=lambda r: (-accuracy(r.network, r.w, *training), r.network.n_weights, r.error)
        )
        sizes = np.quantile([run.network.n_weights for run in runs], [0, 0.5, 1])
        scores = np.quantile([accuracy(run.network, run.w, *test) for run in runs], [0, 0.5, 1])
        print(
            f"| {problem} | {count}, {published:.1%} "
            f"| {best.network.n_weights}, {accuracy(best.network, best.w, *test):.1%} "
            f"| {' / '.join(f'{s:.0f}' for s in sizes)} "
            f"| {' / '.join(f'{s:.1%}' for s in scores)} |"
        )


if __name__ == "__main__":
    main()
