"""The formula, to be read."""

from hessnet.formats.export.dialect import FARTHEST_TEXT, Dialect, encoded
from hessnet.formats.export.recording import Recording, require_at_most

MOST_TERMS = 1_000_000

_FORMULA = Dialect(
    comment="#",
    assignment="{} = {}",
    input=lambda _: "",
    helpers={
        "standard": "# standard(x, centre, spread) is (x - centre) / spread; 0 if x is missing.\n"
        f"# It is kept between -{FARTHEST_TEXT} and {FARTHEST_TEXT}.",
        "where": "# where(c, a, b) is a if c holds, and otherwise b.",
        "isnan": "# isnan(x) holds if x is missing. As a number, true is 1 and false is 0.",
        "clip": "# clip(a, low, high) is a, kept between low and high.",
        "square": "# square(a) is a * a.",
        "power": "# pow(a, b) is a to the power b.",
        "log1p": "# log1p(a) is the natural logarithm of 1 + a.",
        "expm1": "# expm1(a) is exp(a) - 1.",
        "erfc": "# erfc(a) is 1 - erf(a), the complementary error function.",
    },
    bracketed=True,
)
_USAGE = [
    "The model as a formula, to be worked from top to bottom.",
    "Names start with x for an input, u once scaled, h for a hidden and a for an output unit.",
    "An input that appears in no line has no effect.",
]
_ON_CLASSES = [
    "The t and variance lines only draw the probabilities towards even, where the model is",
    "unsure. One network chooses the class of its largest a, or the second of two if a1 > 0.",
]


def render(recording: Recording, _name: str) -> bytes:
    require_at_most(MOST_TERMS, recording.products, "a formula")
    usage = _USAGE + _ON_CLASSES * min(recording.outputs).startswith("p_")
    return encoded(_FORMULA.heading(usage, recording), *_FORMULA.formula(recording, indent=""))
