"""The model's own prediction, run on a row of symbols."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hessnet.data.scale import Scale
from hessnet.formats.export.legend import Legend
from hessnet.formats.export.recording import Recorder, Recording
from hessnet.model.committee import Committee, Member
from hessnet.model.model import Model
from hessnet.network.forward import Forward

_ROUNDING = 1e-12  # a standardised number's second scaling is by 0 and 1, give or take this


def recording_of(model: Model, *, error_bars: bool) -> Recording:
    legend, encoder, recorder = Legend(model, error_bars), model.encoder, Recorder(np.dtype(float))
    centre, spread = encoder.features_scale.centre, encoder.features_scale.spread
    spread = np.where(abs(spread - 1) < _ROUNDING, 1, spread)
    exact = Scale(centre * (abs(centre) > _ROUNDING), spread)
    members = Committee(
        _Named(
            **vars(replace(member)),  # a copy has its fields alone
            prefix=f"net{n}_" * (len(model.members) > 1),
            names=legend.features,
        )
        for n, member in enumerate(model.members, 1)
    )
    model = replace(model, members=members, encoder=replace(encoder, features_scale=exact))
    coded = model.schema.with_gaps(recorder.step("read", (1, len(legend.inputs))))
    found: Any = model.distribution(coded) if error_bars else None
    y = recorder.concat([found.expected, found.std()], 1) if found else model.expected(coded)
    outputs = dict(zip(legend.outputs, y.ids.ravel().tolist(), strict=True))
    ranges, spreads = np.stack([encoder.lowest, encoder.highest]), encoder.columns_scale.spread
    return Recording(
        recorder, legend.inputs, outputs, legend.lines(), ranges, spreads, model.target.usual_values
    )


@dataclass(frozen=True, kw_only=True)
class _Named(Member):
    """It takes the row as one block, and names the features and its own units for the reader."""

    prefix: str
    names: list[str]

    def outputs(self, features: Any) -> Any:
        return self._forward(features).a[-1].T

    def moments(self, features: Any) -> Any:
        mean, variance = self.predictor.moments_of(self._forward(features))
        return mean, features.tape.name(variance, f"{self.prefix}variance")

    def _forward(self, features: Any) -> Forward:
        layout, name = self.network.layout, features.tape.name
        forward = Forward(layout, layout.matrices(self.w), self.inputs(name(features, self.names)))
        for n, hidden in enumerate(forward.z[1:-1], 1):
            name(hidden, f"{self.prefix}h{n}_")
        name(forward.a[-1], f"{self.prefix}a")
        return forward
