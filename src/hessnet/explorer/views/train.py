"""Train: a race of minimisers, what controls a fit's complexity, and draws from the prior."""

from dataclasses import replace
from typing import Any

import numpy as np

from hessnet.bayes.prior import Prior
from hessnet.derivatives.network import Network
from hessnet.explorer import datasets, training
from hessnet.explorer.charts import Axis, Chart
from hessnet.explorer.datasets import Dataset
from hessnet.explorer.state import State
from hessnet.explorer.training import History, PriorSweep, Setup
from hessnet.explorer.views.fits import fit_chart

RACERS = {
    "levenberg_marquardt": "Levenberg-Marquardt",
    "gradient_descent": "Gradient descent",
    "newton_cg": "Newton-CG",
    "lbfgs": "L-BFGS",
    "scaled_conjugate_gradients": "Scaled conjugate gradients",
    "adam": "Adam",
}
_SIZES, _DECAYS = (1, 2, 3, 5, 8, 12, 20), tuple(10.0**power for power in range(-5, 3))
_PRIOR_NETWORK = Network([1, 12, 1])


def context(state: State) -> dict[str, Any]:
    if state["panel"] == "prior":
        return {"draws": _draws(state)}
    data = _dataset(state)
    shown = {"datasets": datasets, "training": training, "racers": RACERS, "data": data}
    if data is None or not data.trainable:
        return shown | {"fit": data and fit_chart(data, None), "posterior": None, "diverged": False}
    setup = Setup(data, state["hidden"], 10 ** state["decay"], state["seed"])
    return shown | (_race(state, setup) if state["panel"] == "race" else _complexity(state, setup))


def _dataset(state: State) -> Dataset | None:
    name = state["data"]
    if name == "pasted":
        return datasets.pasted(state["csv"]) if state["csv"].strip() else None
    if name in datasets.BUILT_IN:
        return datasets.BUILT_IN[name][1]
    return datasets.clicked(state[name], classes=name == "clicked_classes")


def _run(state: State, setup: Setup, method: str) -> History:
    return training.run(
        setup, method, state["descent_rate"] if method == "gradient_descent" else None
    )


def _fit(state: State, setup: Setup) -> dict[str, Any]:
    run = _run(state, setup, state["method"])
    errors = training.mean_errors(setup, run.weights)
    steps, best = np.arange(errors.shape[1]), int(errors[1].argmin())
    if state["keep"] == "evidence":
        posterior = training.by_evidence(replace(setup, decay=1))
    else:
        w = run.weights[best] if state["keep"] == "early" else run.result.w
        posterior = training.posterior_at(setup, w)
    curves = _error_chart(
        RACERS[state["method"]], Axis.around("step", steps, pad=0.02), steps, errors
    )
    curves.rule(best, f"early stop: step {best}")
    return {
        "fit": fit_chart(setup.data, posterior),
        "posterior": posterior,
        "errors": training.mean_errors(setup, [posterior.w])[:, 0],
        "curves": curves,
        "diverged": run.diverged,
    }


def _error_chart(title: str, axis: Axis, x: Any, errors: np.ndarray) -> Chart:
    y = Axis.around("error per row", errors, log=True)
    chart = Chart(f"Training and validation: {title}", axis, y)
    chart.line(x, errors[0], "s0", "training")
    chart.line(x, errors[1], "s1", "validation")
    return chart


def _race(state: State, setup: Setup) -> dict[str, Any]:
    runs = {method: _run(state, setup, method) for method in RACERS}
    histories = [run.result.history for run in runs.values()]
    ends = [min(h) for h in histories], 1.5 * histories[0][0]
    y = Axis.around("error + weight decay", *ends, log=True)
    chart = Chart("The race, from the same weights", Axis("step", 0, training.STEPS), y)
    for k, (name, history) in enumerate(zip(RACERS.values(), histories, strict=True)):
        chart.line(np.arange(len(history)), history, f"s{k}", name)
    diverged = runs["gradient_descent"].diverged
    return _fit(state, setup) | {"race": chart, "runs": runs, "diverged": diverged}


def _complexity(state: State, setup: Setup) -> dict[str, Any]:
    # The setting that is swept is taken out of the key, so that changing it repeats no fit.
    sizes = training.sweep(replace(setup, hidden=1), "hidden", _SIZES)
    decays = training.sweep(replace(setup, decay=1), "decay", _DECAYS)
    chosen = training.decay_of(training.by_evidence(replace(setup, decay=1)))
    by_size = _error_chart("hidden size", Axis("hidden units", 0, 21), _SIZES, sizes.errors)
    by_size.rule(setup.hidden, "yours")
    axis = Axis("weight decay", -6.2, 2.2, log=True)
    charts = _error_chart("weight decay", axis, _DECAYS, decays.errors), _evidence(axis, decays)
    for chart in charts:
        chart.rule(setup.decay, "yours")
        chart.rule(chosen, "MacKay's choice")
    shown = {"sweeps": [by_size, *charts], "chosen_decay": chosen}
    return _fit(state, setup) | shown | {"out_of_time": sizes.out_of_time or decays.out_of_time}


def _evidence(axis: Axis, decays: PriorSweep) -> Chart:
    y = Axis.around("log evidence", decays.log_evidence, pad=0.25)
    chart = Chart("The evidence, from the training rows alone", axis, y)
    chart.line(_DECAYS, decays.log_evidence, "s2")
    chart.dots(_DECAYS, decays.log_evidence, "s2")
    return chart


def _draws(state: State) -> Chart:
    precisions = np.array([10 ** (-2 * state[f"spread{i}"]) for i in range(4)])
    prior = Prior.by_layer(_PRIOR_NETWORK, precisions[::2], biases=precisions[1::2])
    x = np.linspace(-1, 1, 301)
    curves = [
        _PRIOR_NETWORK.predict(w, x[:, None])[:, 0] for w in prior.sample(5, seed=state["draw"])
    ]
    chart = Chart(
        "Five functions drawn from the prior", Axis("x", -1, 1), Axis.around("ŷ", *curves)
    )
    for k, curve in enumerate(curves):
        chart.line(x, curve, f"s{k} solid")
    return chart
