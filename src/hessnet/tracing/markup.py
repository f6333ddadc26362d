"""A trace as HTML. The notebook and the explorer share these templates."""

import re

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from hessnet.tracing.diagram import Diagram, shortened
from hessnet.tracing.notation import brief, by, number, slope_of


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
    templates.filters.update(n=number, brief=brief, unbroken=_unbroken, shortened=shortened)
    templates.globals.update(by=by, slope_of=slope_of, Diagram=Diagram)
    return templates


def _unbroken(text: str) -> Markup:
    """A browser would break the line inside ∂L/∂x, at the stroke."""
    return Markup(re.sub(r"∂\S+/∂\S+", r'<span class="whole">\g<0></span>', str(escape(text))))
