"""Train: a race of minimisers, what controls a fit's complexity, and draws from the prior."""

from dataclasses import replace
from typing import Any

import numpy as np

from hessnet.bayes.prior import Prior
from hessnet.derivatives.network import Network
from hessnet.explorer import datasets, pasting, training
from hessnet.explorer.charts import Axis, Chart
from hessnet.explorer.datasets import Dataset
from hessnet.explorer.state import State
from hessnet.explorer.training import History, PriorSweep, Setup
from hessnet.explorer.views.fits import Learnt, fit_chart
from hessnet.tracing.notation import number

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
    shown: dict[str, Any] = {
        "datasets": datasets,
        "training": training,
        "pasting": pasting,
        "racers": RACERS,
    }
    shown |= {"data": None, "refusal": "", "fit": None, "learnt": None, "diverged": False}
    try:
        shown["data"] = data = _dataset(state)
    except pasting.PasteError as refusal:
        # The text is kept, so that the reader can mend it or say how it is to be read.
        return shown | {"refusal": str(refusal)}
    if data is None or not data.trainable:
        return shown | {"fit": data and fit_chart(data, None)}
    setup = Setup(data, state["hidden"], 10 ** state["decay"], state["seed"])
    if state["keep"] == "evidence":
        setup = replace(setup, decay=training.evidence_decay(setup))
    return shown | (_race(state, setup) if state["panel"] == "race" else _complexity(state, setup))


def _dataset(state: State) -> Dataset | None:
    name = state["data"]
    if name == "pasted":
        habits = state["separator"], state["decimal"], state["date_order"]
        return pasting.pasted(state["csv"], *habits) if state["csv"].strip() else None
    if name in datasets.BUILT_IN:
        return datasets.BUILT_IN[name][1]
    return datasets.clicked(state[name], classes=name == "clicked_classes")


def _run(state: State, setup: Setup, method: str) -> History:
    return training.run(
        setup, method, state["descent_rate"] if method == "gradient_descent" else None
    )


def _fit(state: State, setup: Setup) -> dict[str, Any]:
    """The fit, its errors and its curves all come from the one run."""
    run = _run(state, setup, state["method"])
    errors = training.mean_errors(setup, run.weights)
    steps, best = np.arange(errors.shape[1]), int(errors[1].argmin())
    kept = best if state["keep"] == "early" else int(steps[-1])
    w, wild = run.weights[kept], run.diverged and state["keep"] != "early"
    learnt = Learnt(setup.losses()[0].network, w, None if wild else training.posterior_at(setup, w))
    title = f"{RACERS[state['method']]}, decay {number(setup.decay, 2)}"
    curves = _error_chart(title, Axis.around("step", steps, pad=0.02, kind="whole"), steps, errors)
    curves.rule(best, f"early stop: {best}")
    curves.dots([kept, kept], errors[:, kept], "ink", "the fit shown")
    return {
        "fit": fit_chart(setup.data, learnt),
        "learnt": learnt,
        "decay": setup.decay,
        "kept": kept,
        "errors": errors[:, kept],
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
    chosen = training.evidence_decay(setup)
    at_chosen = training.sweep(replace(setup, decay=1), "decay", (chosen,)).log_evidence[0]
    by_size = _error_chart("hidden size", Axis("hidden units", 0, 21), _SIZES, sizes.errors)
    by_size.rule(setup.hidden, "yours")
    axis = Axis.around("weight decay", [1e-6, *_DECAYS, chosen], log=True, pad=0.025)
    by_decay = _error_chart("weight decay", axis, _DECAYS, decays.errors)
    evidence = _evidence(axis, decays, chosen, at_chosen)
    for chart in (by_decay, evidence):
        if state["keep"] != "evidence":
            chart.rule(setup.decay, "yours")
        chart.rule(chosen, "MacKay's choice")
    peak = int(np.argmax(decays.log_evidence))
    return _fit(state, setup) | {
        "sweeps": [by_size, by_decay, evidence],
        "chosen": (chosen, at_chosen),
        "peak": (_DECAYS[peak], decays.log_evidence[peak]),
        "out_of_time": sizes.out_of_time or decays.out_of_time,
    }


def _evidence(axis: Axis, decays: PriorSweep, chosen: float, at_chosen: float) -> Chart:
    y = Axis.around("log evidence", decays.log_evidence, at_chosen, pad=0.3)
    chart = Chart("The evidence, from the training rows alone", axis, y)
    chart.line(_DECAYS, decays.log_evidence, "s2")
    chart.dots(_DECAYS, decays.log_evidence, "s2", "a fit at each decay")
    chart.dots([chosen], [at_chosen], "ink hollow", "at MacKay's choice", shape=3)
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
