"""`hessnet explain`."""

import json

import numpy as np

from hessnet.cli.console import output as opened
from hessnet.derivatives.network import Network
from hessnet.tracing.example import Trace
from hessnet.tracing.lesson import Lesson
from hessnet.tracing.setups import (
    example_for,
    read_activations,
    read_numbers,
    read_sizes,
    worked_example,
)


def typed(
    layers: str | None,
    activation: str | None,
    output: str | None,
    weights: str | None,
    seed: int | None,
    inputs: str | None,
    target: str | None,
) -> Trace:
    if weights is not None and seed is not None:
        raise ValueError("choose one of --weights and --seed")
    sizes, activations = read_sizes(layers or "2,2,1"), read_activations(activation or "relu")
    base = example_for(Network(sizes, activation=activations, output=output or "linear"), seed)

    def read(text: str | None, default: np.ndarray, option: str) -> np.ndarray:
        return default if text is None else read_numbers(text, len(default), option)

    w, x = read(weights, base.w, "--weights"), read(inputs, base.x, "--input")
    return Trace(base.network, w, x, read(target, base.target, "--target"))


def run(trace: Trace, about: str, rate: float, step: float, check: str | None, form: str) -> None:
    lesson = Lesson(trace, rate=rate, step=step, nudged=check, about=about)
    if trace.values == worked_example().values:
        lesson.switch_off("W1[1,1]", -0.8)
    if form == "json":
        text = json.dumps(lesson.to_dict(), indent=2, ensure_ascii=False)
    else:
        text = lesson.markdown() if form == "markdown" else lesson.text()
    with opened(None) as file:
        file.write(f"{text}\n".encode())
