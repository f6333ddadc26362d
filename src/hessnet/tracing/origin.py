"""One member of a saved model: what it is to the model, and what its inputs and outputs mean."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hessnet.data.encoding import CATEGORY, EFFECT, MISSING, WARPED
from hessnet.data.text import as_text
from hessnet.model.committee import Member
from hessnet.model.model import Model
from hessnet.tracing.example import Trace
from hessnet.tracing.notation import graph_of, number

_FEATURES = {WARPED: "{}, warped", MISSING: "{} is missing", EFFECT: "an effect of {}"}
_NAMED_VALUES = 12


@dataclass(frozen=True)
class Origin:
    """`number` counts the members from 1. `file` is the model's name."""

    model: Model
    number: int
    file: str

    @property
    def member(self) -> Member:
        return self.model.members[self.number - 1]

    @property
    def title(self) -> str:
        return f"Member {self.number} of {len(self.model.members)} in {printable(self.file)}"

    @property
    def about(self) -> str:
        return " ".join(filter(None, [f"{self.title}.", self._part, self._scales]))

    @cached_property
    def meanings(self) -> dict[str, str]:
        """By the name of an input or an output. Units of fixed layers have none."""
        layers, target = graph_of(self.member.network).layers, self.model.target
        outputs = [f"P({target.names[0]} is {label})" for label in as_text(target.classes)]
        # Two classes have one output, which is the second's.
        named = dict(zip(layers[-1][::-1], (outputs or target.names)[::-1], strict=False))
        if not (projection := self.member.projection).layers:
            picks = range(len(layers[0])) if projection.picks is None else projection.picks
            named |= dict(zip(layers[0], map(self._feature, picks), strict=True))
        return {unit.name: printable(named[unit]) for unit in sorted(named)}

    def made_up(self) -> tuple[Trace, str, str]:
        """An example, as a model holds no training row; and its row and its target in words."""
        member, coded, target = self.member, self._row(), self.model.target
        x = member.inputs(self.model.encoder.features(coded[None]))
        outputs = member.network.predict(member.w, x)[0]
        if len(target.classes):
            # With the likeliest class as the target, the derivatives could all be nearly 0.
            shares = np.r_[1 - outputs, outputs] if len(outputs) == 1 else outputs
            place = np.argsort(shares)[-2]
            y = np.eye(len(shares))[place, -len(outputs) :]
            aim = f"{printable(as_text(target.classes)[place])}, the second likeliest class"
        else:
            y, aim = (outputs + 1).round(1), "about one standard deviation above the output"
        cells = [f"{name} = {self._cell(d, coded[d])}" for d, name in enumerate(self._columns)]
        row = ", ".join(cells[:_NAMED_VALUES]) + ", …" * (len(cells) > _NAMED_VALUES)
        return Trace(member.network, member.w, x, y), printable(row), aim

    @property
    def _part(self) -> str:
        share, total = self.member.share, sum(member.share for member in self.model.members)
        if len(self.model.target.classes):
            return (
                "The model shrinks each member's sums o for their uncertainty and adds them up, "
                f"this one's times {number(share, 2)}. The factors also set its confidence, so "
                f"their total, {number(total, 3)}, need not be 1."
            )
        if len(self.model.members) == 1:
            return ""
        return f"The model averages its members' outputs, and this one counts for {share:.0%}."

    @property
    def _scales(self) -> str:
        inputs = "Its inputs are the encoded columns, standardised."
        if layers := self.member.projection.layers:
            fixed = "a fixed layer" if len(layers) == 1 else f"{len(layers)} fixed layers"
            inputs = (
                f"Only its last layer is shown: the inputs x are not the columns, but the units of "
                f"{fixed} that the columns go through first."
            )
        if len(self.model.target.classes):
            return inputs
        bent = any(family.name != "real" for family in getattr(self.model.target, "families", ()))
        scale = ", on the latent scale of the target's family" * bent
        return f"{inputs} Outputs and targets are standardised{scale}."

    @cached_property
    def _columns(self) -> list[str]:
        schema = self.model.schema
        return schema.names or [f"column {d + 1}" for d in range(len(schema.inputs))]

    def _feature(self, place: int) -> str:
        encoder = self.model.encoder
        d, kind = encoder.column[place], encoder.kind[place]
        if kind == CATEGORY:
            return f"{self._columns[d]} is {self._cell(d, encoder.parameters[place, 0])}"
        return _FEATURES.get(kind, "{}").format(self._columns[d])

    def _row(self) -> np.ndarray:
        """Coded. It lies beside the average, at which every input is 0 and most derivatives too."""
        encoder = self.model.encoder
        row = np.zeros(len(self._columns))
        for d, column in enumerate(self.model.schema.inputs):
            centre, spread = encoder.columns_scale.centre[d], encoder.columns_scale.spread[d]
            marks = np.flatnonzero((encoder.column == d) & (encoder.kind == CATEGORY))
            if len(marks):  # the commonest of those that have an input
                row[d] = encoder.parameters[marks[encoder.features_scale.centre[marks].argmax()], 0]
            elif column.kind == "boolean":
                row[d] = round(centre)
            elif not encoder.labelled[d]:
                digits = 1 - int(np.floor(np.log10(spread or 1)))
                digits = 0 if column.kind == "date" and spread > 2 else digits
                value = round(float(centre + (-1) ** d * spread / 2), digits)
                row[d] = np.clip(value, encoder.lowest[d], encoder.highest[d])
        return row

    def _cell(self, d: int, value: float) -> str:
        column = self.model.schema.inputs[d]
        if labels := self.model.encoder.categories[d]:
            return labels[int(value)]
        if column.kind == "date":
            moment = str(np.datetime64(round(value * 86400), "s"))
            return moment.removesuffix("T00:00:00").replace("T", " ")
        if column.kind == "boolean":
            return str(bool(value))
        unit = "days" if column.kind == "time" else column.unit
        return f"{number(value, 12)} {unit}".strip()


def printable(text: str) -> str:
    """A terminal would obey a control character in a name."""
    return "".join(c if c.isprintable() else "?" for c in str(text))
