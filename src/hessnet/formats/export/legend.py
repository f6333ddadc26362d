"""The user's names in a generated file: as identifiers, and quoted in its opening comment."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

import hessnet
from hessnet.data.encoding import CATEGORY, EFFECT, MISSING, WARPED
from hessnet.data.text import as_text
from hessnet.model.model import Model

_KINDS = {
    "number": "a number",
    "boolean": "1 for true, 0 for false",
    "date": "a date, in days since 1970-01-01 00:00 UTC",
    "time": "a time, in days (noon is 0.5)",
    "empty": "not used",
    "category": "a category, by its code:",
}


class Legend:
    def __init__(self, model: Model, error_bars: bool) -> None:
        self.model, places = model, [f"column {d + 1}" for d in range(len(model.relevance))]
        self.columns = model.schema.names or places
        self.inputs = _identifiers(("x", name) for name in self.columns)
        self.features = _identifiers(("u", name) for name in self._feature_names())
        targets = model.target.names
        if len(model.target.classes):
            about = f"the probability that {quoted(targets[0])} is"
            self.results = [("p", label, about) for label in as_text(model.target.classes)]
        else:
            kinds = [("y", "the expected")] + [("std", "the standard deviation of")] * error_bars
            self.results = [(prefix, name, about) for prefix, about in kinds for name in targets]
        self.outputs = _identifiers(result[:2] for result in self.results)

    def lines(self) -> list[str]:
        networks = [member.network for member in self.model.members]
        made_of = "one network" if len(networks) == 1 else f"{len(networks)} networks"
        weights = sum(network.n_weights for network in networks)
        outputs = enumerate(zip(self.outputs, self.results, strict=True), 1)
        return [
            f"Written by hessnet {hessnet.__version__}: {made_of}, {weights:,} weights.",
            "",
            "Inputs, in this order. Pass NaN for a missing value, and -1 for an unlisted category.",
            *self._input_lines(),
            "",
            "Outputs, in this order.",
            *(f"  {n}. {own}: {about} {quoted(name)}" for n, (own, (_, name, about)) in outputs),
        ]

    def _input_lines(self) -> Iterator[str]:
        for d, column in enumerate(self.model.schema.inputs):
            line = f"  {d + 1}. {self.inputs[d]}: {quoted(self.columns[d])}, {_KINDS[column.kind]}"
            if column.unit:
                line += f", in {quoted(column.unit)}"
            if column.percent:
                line += ", with 0.51 for 51%"
            if column.missing:
                line += f" (missing was written {', '.join(map(quoted, column.missing))})"
            yield line
            for code, label in enumerate(self.model.encoder.categories[d] or ()):
                yield f"       {code} = {quoted(label)}"

    def _feature_names(self) -> Iterator[str]:
        encoder = self.model.encoder
        codes = encoder.parameters[:, 0]
        for d, kind, code in zip(encoder.column, encoder.kind, codes, strict=True):
            own = {WARPED: "warped", MISSING: "missing", EFFECT: f"effect {code + 1:g}"}.get(
                kind, ""
            )
            if kind == CATEGORY:
                own = (encoder.categories[d] or [])[int(code)]
            yield f"{self.inputs[d][2:32]} {own}"


def quoted(text: str) -> str:
    """On one line, printable, without a C trigraph, and ending in a quote, not in a backslash."""
    return repr(str(text)).replace("??", r"?\x3f")


def _identifiers(names: Iterable[tuple[str, str]]) -> list[str]:
    """Distinct, ASCII and short enough for MATLAB. The prefix keeps them from any reserved word."""
    taken: dict[str, None] = {}
    for place, (prefix, name) in enumerate(names, 1):
        plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        own = f"{prefix}_{'_'.join(re.findall('[A-Za-z0-9]+', plain))[:44] or place}"
        while own in taken:
            own += f"_{place}"
        taken[own] = None
    return list(taken)
