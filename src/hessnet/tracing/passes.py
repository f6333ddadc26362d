"""The core's forward and backward record of one row, read out one quantity at a time."""

from hessnet.derivatives.backward import Backward
from hessnet.derivatives.record import Record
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


def write_backward(sheet: Sheet, graph: Graph, backward: Backward, output: str) -> None:
    """In each product, the derivative that arrives from above comes first."""
    layers, gradient = backward.forward.layout.layers, backward.by_weights()[:, 0]
    note = "" if output == "linear" else f"The slopes of the {output} and of the logarithm cancel."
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
    if record.output.name == "linear":
        return
    units = graph.layers[-1]
    for unit, value in zip(units, record.output.predict(record.forward.a[-1])[:, 0], strict=True):
        pattern, names = "sigmoid({})", [unit.total]
        if record.output.name == "softmax":
            pattern = "exp({}) / (" + " + ".join(["exp({})"] * len(units)) + ")"
            names += [each.total for each in units]
        sheet.function(unit.name, value, pattern, names, unit.name)


def _write_loss(sheet: Sheet, graph: Graph, record: Record) -> None:
    terms = []
    for unit, y, share in zip(graph.layers[-1], graph.targets, record.error()[:, 0], strict=True):
        pattern, names = {
            "linear": ("½({} − {})²", [unit.name, y]),
            "sigmoid": ("(−{} × ln({}) − (1 − {}) × ln(1 − {}))", [y, unit.name] * 2),
            "softmax": ("(−{} × ln({}))", [y, unit.name]),
        }[record.output.name]
        terms.append(sheet.term(pattern, names, share))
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
    note = _why_flat(unit, name, sheet.values[unit.total], slope)
    sheet.function(slope_of(unit), slope, name + "′({})", [unit.total], unit.name, note)
    product = [by(unit.name), slope_of(unit)]
    sheet.sum(by(unit.total), backward.delta[unit.layer][at], [product], unit.name)


def _why_flat(unit: Unit, activation: str, total: float, slope: float) -> str:
    if activation == "relu" and total == 0:
        return f"{unit.total} is on the corner of the ReLU, where the slope is taken as 0."
    if activation == "relu" and slope == 0:
        return (
            f"{unit.name} is inactive for this input: {unit.total} = {number(total)} is below 0, "
            "where the ReLU is flat, so no derivative passes through it."
        )
    if abs(slope) < _FLAT:
        return f"The {activation} is nearly flat here, so little of the derivative passes through."
    return ""


def _why_zero(sheet: Sheet, weight: Weight) -> str:
    if sheet.values.get(slope_of(weight.to)) == 0:
        return f"Zero: {weight.to.name} has slope 0, so a small change of this weight stops there."
    if weight.source and sheet.values[weight.source.name] == 0:
        return f"Zero: this weight multiplies {weight.source.name} = 0."
    return ""
