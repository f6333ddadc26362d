"""Seconds until a 1-20-1 network fits 20,000 points of sinc(10x) to a mean squared error of 1e-8.

All start from the same weights and work in float64. Compile time is left out.
"""

import argparse
import contextlib
import time

import equinox
import jax
import jax.numpy as jnp
import numpy as np
import optimistix
import torch
import torch_levenberg_marquardt as tlm
from scipy.optimize import least_squares

import hessnet as hn
from benchmarks.timing import geometric_mean, machine

jax.config.update("jax_enable_x64", True)

NET = hn.Network([1, 20, 1])
X = np.linspace(-1, 1, 20_000)[:, None]
Y = np.sinc(10 * X)
LOSS = hn.Loss(NET, X, Y)
TARGET = 1e-8 * len(X) / 2


class Reached(Exception):
    pass


def with_hessnet(w, deadline, geodesic=True):
    options = {"target": TARGET, "max_steps": 10**6, "tolerance": 0, "geodesic": geodesic}
    return hn.minimize(LOSS, w, max_seconds=deadline - time.perf_counter(), **options).value


def with_scipy(w, deadline, method):
    """With hessnet's residuals and Jacobian, which are faster than any it could be given."""
    best = np.inf

    def residuals(w):
        nonlocal best
        r = (NET.predict(w, X) - Y).ravel()
        best = min(best, r @ r / 2)
        if best <= TARGET or time.perf_counter() > deadline:
            raise Reached
        return r

    tight = dict.fromkeys(("ftol", "xtol", "gtol"), 1e-15)
    with contextlib.suppress(Reached):
        least_squares(
            residuals, w, lambda w: NET.weight_jacobian(w, X)[:, 0], method=method, **tight
        )
    return best


def _residuals(w, _):
    return jnp.tanh(X * w[:20] + w[20:40]) @ w[40:60] + w[60] - Y[:, 0], None


_SOLVER = optimistix.LevenbergMarquardt(0, 0)
_STRUCTURES = jax.ShapeDtypeStruct((len(X),), jnp.float64), None


def with_optimistix(w, deadline):
    state = _SOLVER.init(_residuals, jnp.asarray(w), None, {}, *_STRUCTURES, frozenset())
    value = np.inf
    while value > TARGET and time.perf_counter() < deadline:
        w, state, value = _optimistix_step(jnp.asarray(w), state)
    return float(value)


@equinox.filter_jit
def _optimistix_step(w, state):
    w, state, _ = _SOLVER.step(_residuals, w, None, {}, state, frozenset())
    return w, state, state.f_info.as_min()


def with_torch(w, deadline):
    model = torch.nn.Sequential(
        torch.nn.Linear(1, 20), torch.nn.Tanh(), torch.nn.Linear(20, 1)
    ).double()
    torch.nn.utils.vector_to_parameters(torch.tensor(w), model.parameters())
    module = tlm.training.LevenbergMarquardtModule(
        model, tlm.loss.MSELoss(), solve_method="cholesky"
    )
    inputs, targets, value = torch.tensor(X), torch.tensor(Y), np.inf
    while value > TARGET and time.perf_counter() < deadline:
        value = float(module.training_step(inputs, targets)[1]) * len(X) / 2
    return value


CONTENDERS = {
    "hessnet": with_hessnet,
    "hessnet, not geodesic": lambda w, deadline: with_hessnet(w, deadline, False),
    "SciPy lm": lambda w, deadline: with_scipy(w, deadline, "lm"),
    "SciPy trf": lambda w, deadline: with_scipy(w, deadline, "trf"),
    "Optimistix": with_optimistix,
    "torch-levenberg-marquardt": with_torch,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starts", type=int, default=3)
    parser.add_argument("--limit", type=float, default=20, help="seconds for each run")
    options = parser.parse_args()
    for run in CONTENDERS.values():
        run(NET.init(0), time.perf_counter() + 1)
    print(machine())
    ratios = []
    for seed in range(options.starts):
        seconds, limit = {}, options.limit
        for name, run in CONTENDERS.items():
            start = time.perf_counter()
            value = run(NET.init(seed), start + limit)
            seconds[name] = time.perf_counter() - start if value <= TARGET else limit
            missed = "" if value <= TARGET else f", and only at {2 * value / len(X):.0e}"
            print(f"start {seed}, {name}: {seconds[name]:.2f} s{missed}", flush=True)
        ratios.append(min(s for n, s in seconds.items() if "hessnet" not in n) / seconds["hessnet"])
    print(
        f"{geometric_mean(ratios):.1f} times as soon as the fastest peer, or more if none got there"
    )


if __name__ == "__main__":
    main()
