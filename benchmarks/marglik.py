"""The default fit against laplace-torch's `marglik_training`, on the four small UCI tables."""

import argparse
import itertools
import time
import warnings
from pathlib import Path

import numpy as np
import torch
from laplace import marglik_training
from scipy.stats import norm
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.accuracy import scores
from benchmarks.tables import UCI, uci_splits


def peer_scores(X, y, new_X, new_y):
    """One layer of 50 units and the function's defaults, which include 300 epochs of Adam."""
    torch.manual_seed(0)
    inputs, new_inputs = (torch.tensor((x - X.mean(0)) / X.std(0)).float() for x in (X, new_X))
    targets = torch.tensor((y - y.mean()) / y.std()).float()[:, None]
    loader = DataLoader(TensorDataset(inputs, targets), batch_size=128, shuffle=True)
    layers = torch.nn.Linear(X.shape[1], 50), torch.nn.Tanh(), torch.nn.Linear(50, 1)
    start = time.perf_counter()
    posterior = marglik_training(
        torch.nn.Sequential(*layers), loader, "regression", optimizer_kwargs={"lr": 0.01}
    )[0]
    seconds = time.perf_counter() - start
    mean, variance = (part.detach().ravel().numpy() for part in posterior(new_inputs))
    mean, std = (
        y.mean() + y.std() * mean,
        y.std() * np.sqrt(variance + posterior.sigma_noise.item() ** 2),
    )
    inside = np.mean(np.abs(mean - new_y) < 1.96 * std)
    return (
        np.sqrt(np.mean((mean - new_y) ** 2)),
        norm.logpdf(new_y, mean, std).mean(),
        inside,
        seconds,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds uci/")
    parser.add_argument("--splits", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Table | RMSE | Log-likelihood | Seconds | Times as fast |\n|---|---|---|---|---|")
    for name in UCI[:4]:
        splits = list(itertools.islice(uci_splits(options.data, name), options.splits))
        ours, peer = (
            np.mean([f(*split) for split in splits], axis=0) for f in (scores, peer_scores)
        )
        pairs = " | ".join(f"{ours[i]:.3g} / {peer[i]:.3g}" for i in (0, 1, 3))
        print(f"| {name} | {pairs} | {peer[3] / ours[3]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
