"""Time every operation in hessnet and in each peer, after checking that the results are equal."""

import argparse
import dataclasses
import json
import time
import warnings
from pathlib import Path

import numpy as np

import hessnet as hn
from benchmarks.derivatives import with_jax, with_torch
from benchmarks.derivatives.grid import DENSE, OPERATIONS, ROWS, cases
from benchmarks.timing import geometric_mean, machine, require_equal, seconds
from hessnet.derivatives import dense


def in_hessnet(operation, case):
    net, (w, v, X, targets) = case.network, case.data()
    loss = hn.Loss(net, X, targets)
    return {
        "prediction": lambda: net.predict(w, X),
        "gradient": lambda: loss.gradient(w),
        "hessian_vector": lambda: loss.hessian(w) @ v,  # a first product: no record is kept
        "input_jacobian": lambda: net.jacobian(w, X),
        "diagonal": lambda: loss.hessian(w).diagonal(),
        "hessian": lambda: loss.hessian(w).dense(),
        "gauss_newton": lambda: loss.gauss_newton(w).dense(),
    }[operation]


def measure(operation, case, outclassed):
    """`outclassed` holds the forms that were both slow and far behind on fewer rows."""
    ours = in_hessnet(operation, case)
    expected, first = timed(ours)
    peers, firsts, network = {}, {}, dataclasses.replace(case, rows=0)
    for library in (with_jax, with_torch):
        for name, call in library.contenders(operation, case).items():
            if (network, name) not in outclassed:
                found, firsts[name] = timed(call)
                require_equal(library.flat(found), expected.ravel(), f"{name}, {operation}, {case}")
                peers[name] = seconds(call)
    best = min(peers.values())
    outclassed |= {(network, name) for name, t in peers.items() if t > max(0.1, 2.5 * best)}
    in_jax = min((t for name, t in firsts.items() if "JAX" in name), default=None)
    times = {"hessnet": seconds(ours), "peers": peers, "first": first, "first in JAX": in_jax}
    return {"operation": operation, **vars(case), **times}


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def ratio(result):
    return min(result["peers"].values()) / result["hessnet"]


def products(operation, net):
    """The multiply-adds that one row needs in matrix products. Activations are not counted."""
    if operation in DENSE:
        layers = tuple(range(1, len(net.sizes)))
        return dense.plan(net, layers, layers, False, net.output == "linear").cost.total
    first, *_, last = (layer.size for layer in net.layout.weighted)
    W, later = net.n_weights, net.n_weights - first
    return {
        "prediction": W,
        "gradient": 2 * W + later,
        "diagonal": 2 * W + later,  # the least: exact second derivatives of deep layers take more
        "hessian_vector": 3 * first + 8 * later,
        "input_jacobian": W + net.sizes[-1] * (W - last),
    }[operation]


def share_of_peak(result, peak):
    """Against the rate of a large matrix product."""
    needed = products(result["operation"], hn.Network(result["sizes"], output=result["output"]))
    return result["rows"] * needed / result["hessnet"] / peak[result["dtype"]]


def peak_rates():
    rates = {}
    for dtype in ("float64", "float32"):
        square = np.ones((2000, 2000), dtype)
        other = square.copy()
        rates[dtype] = 2000**3 / seconds(lambda square=square, other=other: square @ other, 1)
    return rates


def summarise(results):
    groups = {}
    for result in results:
        name = result["operation"]
        if name == "gauss_newton":
            name += ", one output" if result["sizes"][-1] == 1 else ", four or more"
        groups.setdefault(name, []).append(result)
    peak = peak_rates()
    print(f"\n{machine()}; peak", ", ".join(f"{2e-9 * r:.0f} GFLOPS {d}" for d, r in peak.items()))
    print(
        "| Operation | Cases | Times the fastest peer | From 1,000 rows | Worst | Slower ", end=""
    )
    print("| Share of peak | At best | First call | JAX's |\n" + "|---" * 10 + "|")
    for name, group in groups.items():
        large = [result for result in group if result["rows"] > 1000]
        shares = [share_of_peak(result, peak) for result in large]
        new = [r for r in group if r["rows"] == ROWS[0] and r["first in JAX"]]
        cells = [f"{geometric_mean(map(ratio, part)):.1f}" for part in (group, large)]
        cells += [f"{min(map(ratio, group)):.2f}", str(sum(ratio(r) < 1 for r in group))]
        cells += [f"{geometric_mean(shares):.0%}", f"{max(shares):.0%}"]
        cells += [
            f"{1e3 * np.median([r[k] for r in new]):.0f} ms" for k in ("first", "first in JAX")
        ]
        print(f"| {name} | {len(group)} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=OPERATIONS, default=OPERATIONS)
    parser.add_argument("--seed", type=int, help="draw other networks of the same sizes")
    parser.add_argument("--json", type=Path, help="also write every timing to this file")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", message="Full backward hook")
    results, start = [], time.perf_counter()
    for operation in options.only:
        outclassed = set()
        for case in cases(operation, options.seed):
            results.append(result := measure(operation, case, outclassed))
            print(
                f"{operation:15}{case!s:68}{result['hessnet'] * 1e3:9.3f} ms "
                f"{ratio(result):6.2f} × {min(result['peers'], key=result['peers'].get)}",
                flush=True,
            )
            if options.json:
                options.json.write_text(json.dumps(results))
    summarise(results)
    print(f"\n{time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main()
