"""The core's forward and backward record of one row, read out one quantity at a time."""

import re

from hessnet.derivatives.backward import Backward
from hessnet.derivatives.record import Record
from hessnet.network.activations import Activation
from hessnet.tracing.notation import Graph, Unit, Weight, by, number, slope_of
from hessnet.tracing.quantities import Sheet

_FLAT = 0.01  # a slope below this is worth a remark


def write_forward(sheet: Sheet, graph: Graph, record: Record) -> None:
    forward = record.forward
    for layer in forward.layout.weighted:
        for unit in graph.layers[layer.number]:
            at = unit.place, 0
            products = [[w.name, *_source(w)] for w in graph.into[unit]]
            sheet.sum(unit.total, forward.a[unit.layer][at], products, unit.name)
            if layer.consumers:
                value, pattern = forward.z[unit.layer][at], layer.activation.name + "({})"
                sheet.function(unit.name, value, pattern, [unit.total], unit.name)
    _write_outputs(sheet, graph, record)
    _write_loss(sheet, graph, record)


def write_backward(sheet: Sheet, graph: Graph, record: Record) -> None:
    """In each product, the derivative that arrives from above comes first."""
    backward, link = record.backward(), record.likelihood.inverse_link
    layers, gradient = backward.forward.layout.layers, backward.by_weights()[:, 0]
    note = link and f"The slopes of the {link} and of the logarithm cancel."
    for unit, target in zip(graph.layers[-1], graph.targets, strict=True):
        delta = backward.delta[unit.layer][unit.place, 0]
        sheet.function(by(unit.total), delta, "{} − {}", [unit.name, target], unit.name, note)
    for layer in reversed(layers[1:]):
        units = graph.layers[layer.number]
        for unit in units if layer.consumers else ():
            _write_hidden(sheet, graph, backward, unit)
        for w in (w for unit in units for w in graph.into[unit]):
            product = [by(w.to.total), *_source(w)]
            sheet.sum(by(w.name), gradient[w.place], [product], w.name, _why_zero(sheet, w))
    for unit, value in zip(graph.layers[0], backward.pull(layers[0])[:, 0], strict=True):
        _write_pull(sheet, graph, unit, value)


def _source(weight: Weight) -> list[str]:
    return [weight.source.name] if weight.source else []


def _write_outputs(sheet: Sheet, graph: Graph, record: Record) -> None:
    likelihood, units = record.likelihood, graph.layers[-1]
    if not likelihood.inverse_link:
        return
    for unit, value in zip(units, likelihood.predict(record.forward.a[-1])[:, 0], strict=True):
        pattern, names = likelihood.inverse_link + "({})", [unit.total]
        if not likelihood.elementwise:  # a softmax, written out
            pattern = "exp({}) / (" + " + ".join(["exp({})"] * len(units)) + ")"
            names += [each.total for each in units]
        sheet.function(unit.name, value, pattern, names, unit.name)


def _write_loss(sheet: Sheet, graph: Graph, record: Record) -> None:
    formula, terms = record.likelihood.loss_formula, []
    for unit, t, share in zip(graph.layers[-1], graph.targets, record.error()[:, 0], strict=True):
        names = [{"y": unit.name, "t": t}[field] for field in re.findall(r"{(.)}", formula)]
        terms.append(sheet.term(formula.format(y="{}", t="{}"), names, share))
    sheet.write("L", record.error().sum(), terms, "L")


def _write_pull(sheet: Sheet, graph: Graph, unit: Unit, value: float) -> None:
    products = [[by(w.to.total), w.name] for w in graph.out_of[unit]]
    count = len(products)
    note = f"{unit.name} reaches L by {count} routes, whose contributions add." * (count > 1)
    sheet.sum(by(unit.name), value, products, unit.name, note)


def _write_hidden(sheet: Sheet, graph: Graph, backward: Backward, unit: Unit) -> None:
    layer, at = backward.forward.layout.layers[unit.layer], (unit.place, 0)
    slope, name = backward.forward.slope(layer)[at], layer.activation.name
    _write_pull(sheet, graph, unit, backward.by_z[unit.layer][at])
    note = _about_slope(unit, layer.activation, sheet.values[unit.total], slope)
    sheet.function(slope_of(unit), slope, name + "′({})", [unit.total], unit.name, note)
    product = [by(unit.name), slope_of(unit)]
    sheet.sum(by(unit.total), backward.delta[unit.layer][at], [product], unit.name)


def _about_slope(unit: Unit, activation: Activation, total: float, slope: float) -> str:
    name = activation.name.replace("relu", "ReLU").replace("leaky_", "leaky ")
    if activation.has_corner and total == 0:
        taken = number(slope)
        return f"{unit.total} is on the corner of the {name}, where the slope is taken as {taken}."
    if activation.has_corner and not activation.bends and slope == 0:
        return (
            f"{unit.name} is inactive for this input: {unit.total} = {number(total)} is below 0, "
            f"where the {name} is flat, so no derivative passes through it."
        )
    if abs(slope) < _FLAT:
        return f"The {name} is nearly flat here, so little of the derivative passes through."
    return ""


def _why_zero(sheet: Sheet, weight: Weight) -> str:
    if sheet.values.get(slope_of(weight.to)) == 0:
        return f"Zero: {weight.to.name} has slope 0, so a small change of this weight stops there."
    if weight.source and sheet.values[weight.source.name] == 0:
        return f"Zero: this weight multiplies {weight.source.name} = 0."
    return ""
