"""Dense curvature and a whole fit on a GPU, beside JAX and PyTorch on the same card.

It needs both with CUDA. `--device cpu` runs the same lines on the processor, to try the script.
"""

import argparse
import itertools
import os
import warnings

os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.5")  # PyTorch needs the rest
os.environ.setdefault("JAX_DEFAULT_MATMUL_PRECISION", "highest")  # float32 is to mean float32

import jax
import jax.numpy as jnp
import numpy as np
import torch
from torch import func

import hessnet as hn
from benchmarks.derivatives import with_jax, with_torch
from benchmarks.derivatives.grid import Case
from benchmarks.timing import geometric_mean, require_equal, seconds

SIZES = [(10, 26, 25, 1), (15, 45, 47, 4), (20, 80, 77, 1), (30, 126, 122, 6)]
OPERATIONS = ("hessian", "gauss_newton", "fit")
STEPS, DAMPING, BLOCK = 10, 100.0, 2000


def curvature(operation, case, device):
    w, _, X, targets = case.data()
    loss = hn.Loss(case.network, X, targets, device=device)
    peers = with_torch.contenders(operation, case, device)
    forms = {name: finished(call, device) for name, call in peers.items()}
    forms |= with_jax.contenders(operation, case)
    return finished(lambda: getattr(loss, operation)(w).dense(), device), forms


def fit(_, case, device):
    """The same steps of Levenberg-Marquardt in each library."""
    w, _, X, targets = case.data()
    loss = hn.Loss(case.network, X, targets, device=device)
    options = {"max_steps": STEPS, "damping": DAMPING, "geodesic": False, "form": "dense"}

    def outputs(tanh, w, x):
        for number, (inputs, units) in enumerate(itertools.pairwise(case.sizes)):
            matrix, biases = w[: units * inputs].reshape(units, inputs), w[units * inputs :][:units]
            x, w = (tanh(x) if number else x) @ matrix.T + biases, w[units * (inputs + 1) :]
        return x

    def parts(xp, transforms, compiled, solve, w, X, T):
        def block(w, X, T):
            by_row = transforms.vmap(
                transforms.jacrev(lambda w, x: outputs(xp.tanh, w, x)), (None, 0)
            )
            J = by_row(w, X).reshape(-1, len(w))
            return J.T @ J, J.T @ (outputs(xp.tanh, w, X) - T).reshape(-1)

        value = compiled(lambda w, X, T: ((outputs(xp.tanh, w, X) - T) ** 2).sum() / 2)
        block, solve = compiled(block), compiled(solve)
        blocks = [(X[n : n + BLOCK], T[n : n + BLOCK]) for n in range(0, len(X), BLOCK)]

        def sums(w):
            G, g = block(w, *blocks[0])
            for each in blocks[1:]:
                G, g = (old + new for old, new in zip((G, g), block(w, *each), strict=True))
            return G, g

        return lambda: marquardt(w, lambda w: float(value(w, X, T)), sums, solve)

    def torch_solve(G, damping, g):
        damped = G.clone()
        damped.diagonal().add_(damping)
        return torch.cholesky_solve(g[:, None], torch.linalg.cholesky(damped))[:, 0]

    def jax_solve(G, damping, g):
        return jax.scipy.linalg.solve(G + damping * jnp.eye(len(g)), g, assume_a="pos")

    tensors = (torch.asarray(each, device=device) for each in (w, X, targets))
    in_torch = parts(torch, func, lambda f: f, torch_solve, *tensors)
    in_jax = parts(jnp, jax, jax.jit, jax_solve, *map(jnp.asarray, (w, X, targets)))
    forms = {"PyTorch": in_torch, "JAX": in_jax}
    return lambda: torch.asarray(hn.minimize(loss, w, **options).w), forms


def marquardt(w, value, sums, solve):
    damping, lowest = DAMPING, value(w)
    for _ in range(STEPS):
        (G, gradient), moved = sums(w), False
        while not moved:
            step, factor = solve(G, damping, gradient), 4.0
            for length, change in ((1.0, 1 / 3), (0.5, 2.0)):
                if moved := (found := value(w - length * step)) < lowest:
                    w, lowest, factor = w - length * step, found, change
                    break
            damping *= factor
    return w


def finished(call, device):
    def run():
        result = call()
        if device.type == "cuda":
            torch.cuda.synchronize()
        return result

    return run


def sketch(result):
    """A matrix times a few fixed vectors. Comparing gigabytes on the host would take minutes."""
    result = torch.from_dlpack(result)
    if result.ndim == 2:
        probes = np.random.default_rng(0).normal(size=(len(result), 4))
        result = result @ torch.asarray(probes, dtype=result.dtype, device=result.device)
    return result.numpy(force=True)


def ratio(operation, case, device):
    ours, forms = (fit if operation == "fit" else curvature)(operation, case, device)
    expected, times = sketch(ours()), {}
    own = seconds(ours)
    for name, call in forms.items():
        torch.cuda.empty_cache()
        try:
            found = sketch(call())
        except (torch.OutOfMemoryError, jax.errors.JaxRuntimeError) as error:
            print(f"  {name} failed: {error!s:.80}")
            continue
        require_equal(found, expected, f"{name}, {case}", 1e-5 if operation == "fit" else 1e-10)
        times[name] = seconds(call)
    peers = ", ".join(f"{name} {time * 1e3:.1f}" for name, time in times.items())
    ratio = min(times.values()) / own
    print(f"{operation:13}{case!s:52}{own * 1e3:8.1f} ms {ratio:6.2f} ×  {peers}", flush=True)
    return ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--most-weights", type=int, default=21_000)
    parser.add_argument("--only", nargs="+", choices=OPERATIONS, default=OPERATIONS)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", message="Full backward hook")
    on_card = options.device.type == "cuda"
    if (jax.default_backend() == "gpu") != on_card:
        parser.error(f"JAX runs on {jax.default_backend()}, and not on {options.device}")
    print(torch.cuda.get_device_name(options.device) if on_card else "on the processor")
    for operation in options.only:
        dtypes = ["float64"] if operation == "fit" else ["float64", "float32"]
        cases = [Case(s, "tanh", "linear", options.rows, d) for s in SIZES for d in dtypes]
        cases = [case for case in cases if case.network.n_weights <= options.most_weights]
        mean = geometric_mean([ratio(operation, case, options.device) for case in cases])
        print(f"{operation}: {mean:.1f} times the fastest peer", flush=True)


if __name__ == "__main__":
    main()
