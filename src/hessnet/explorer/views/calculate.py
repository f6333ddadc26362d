"""Calculate: the diagram, the table and the working of whatever is selected."""

from itertools import islice
from typing import Any

from hessnet.explorer.charts import rows_on_show
from hessnet.explorer.state import State
from hessnet.explorer.views.questions import questions
from hessnet.explorer.views.scalar import MOST_SCALAR_WEIGHTS, ScalarGraph
from hessnet.tracing.diagram import feeding
from hessnet.tracing.example import Trace
from hessnet.tracing.notation import Unit, Weight, by, slope_of
from hessnet.tracing.setups import two_parameters

_PATHS = 12


def context(state: State) -> dict[str, Any]:
    trace = state.trace
    if state["mode"] == "questions":
        return _question(state)
    step = min(state["step"], len(trace.quantities))
    hidden = {q.name for q in trace.quantities[step:]}
    known = {name: value for name, value in trace.values.items() if name not in hidden}
    shown = {"step": step, "known": known}
    if state["mode"] == "network":
        return shown | _selection(state, step, known)
    graph = ScalarGraph(trace) if len(trace.w) <= MOST_SCALAR_WEIGHTS else None
    return shown | {
        "graph": graph,
        "first": ScalarGraph(two_parameters()),
        "most": MOST_SCALAR_WEIGHTS,
    }


def _selection(state: State, step: int, known: dict[str, float]) -> dict[str, Any]:
    trace = state.trace
    parts: dict[str, Unit | Weight] = {w.name: w for w in trace.graph.weights}
    parts |= {unit.name: unit for unit in trace.graph.units}
    chosen = state["selected"] if state["selected"] in (*parts, "L") else ""
    own, lit, paths = [q for q in trace if q.owner == chosen], None, []
    if chosen in parts:
        lit = feeding(trace.graph, parts[chosen])
        if by(chosen) in known:
            paths = list(islice(trace.paths(by(chosen)), _PATHS + 1))
    elif not chosen and 0 < step < len(trace.quantities):
        own = [trace.quantities[step - 1]]
        chosen, lit = own[0].owner, _owners(trace, own[0].name)
    return {
        "chosen": chosen,
        "own": own,
        "inactive": [trace[s] for s in map(slope_of, trace.graph.units) if known.get(s) == 0],
        "lit": lit,
        "paths": paths[:_PATHS],
        "more_paths": len(paths) > _PATHS,
        "rows": rows_on_show(len(trace.quantities), step, state["row"]),
    }


def _owners(trace: Trace, name: str) -> set[str]:
    """The units and weights that take part in one quantity."""
    owner = {q.name: q.owner for q in trace}
    return {owner[name], *(owner.get(n, n) for term in trace[name].terms for n in term.names)}


def _question(state: State) -> dict[str, Any]:
    trace, asked = state.trace, questions(state.trace, state["rate"])
    place, answer = state["question"] % len(asked), state["answer"]
    question = asked[place]
    right, verdict = question.judged(answer) if answer.strip() else (False, "")
    hidden = set() if right or state["solution"] else question.hidden
    known = {name: value for name, value in trace.values.items() if name not in hidden}
    return {
        "question": question,
        "place": place,
        "count": len(asked),
        "right": right,
        "verdict": verdict,
        "known": known,
    }
