"""A trace as HTML. The notebook and the explorer share these templates."""

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from hessnet.tracing.diagram import Diagram
from hessnet.tracing.notation import by, number, slope_of


def environment(*packages: str) -> Environment:
    """Everything that is filled in is escaped."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, "hessnet.tracing")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters["n"] = number
    templates.globals.update(by=by, slope_of=slope_of, Diagram=Diagram)
    return templates
