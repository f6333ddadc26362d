"""Numeric targets. Networks learn each on its family's latent scale, standardised."""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from hessnet import tuning
from hessnet.arrays.namespace import Array
from hessnet.bayes.process import fit_process
from hessnet.data.encoding import Encoder
from hessnet.data.scale import Scale
from hessnet.targets.base import Deferred, NewRows, Scores, SoftLabels, Target, Unseen, named
from hessnet.targets.centring import centring_steps
from hessnet.targets.choice import chosen_family
from hessnet.targets.families import Family, asked_families
from hessnet.targets.mixture import Mixture, rmse
from hessnet.targets.noise import Noise, Noises, fit_noises
from hessnet.targets.problem import CodedRows, Observed, Problem
from hessnet.targets.stacking import least_squares
from hessnet.targets.tails import Tail

_FARTHEST = 1e100  # standard deviations, whose square is still a number
_WORSE = 1.15  # times the held-out error: a table on which a model errs more is another table


@dataclass(frozen=True, eq=False)
class Numbers(Target):
    """Each list and array has an entry for each target."""

    flat: bool
    """Whether y had one dimension."""
    families: list[Family]
    scale: Scale
    """Of the latent values."""
    deviations: np.ndarray
    """Of the values themselves."""
    least_noise: np.ndarray
    """Where values came with known errors, the standardised variance beyond those."""
    outlier_limits: np.ndarray
    """The standardised residual from which a value was kept from the networks; 0 for none."""
    tails: list[Tail | None]
    noises: list[Noise] = field(default_factory=list)
    asked: list[Family | None] = field(default_factory=list)
    """During a fit, what the user has said of the families."""
    unsampled: np.ndarray | None = None
    """During the fit of a long table, its `extremes`."""

    task, effect_unit = "regression", "standard deviations of the target"
    loss_name = "½ squared error, standardised"

    @staticmethod
    def outline(y: Any) -> np.ndarray:
        return np.zeros((0, *np.asarray(y).shape[1:]))

    @classmethod
    def of(cls, names: list[Any], outline: np.ndarray, family: Any = "auto") -> Numbers:
        zeros = np.zeros(count := 1 if outline.ndim == 1 else outline.shape[1])
        names, plain = named(names, count), ([Family()] * count, Scale(zeros, zeros + 1), zeros + 1)
        asked = asked_families(family, names)
        return cls(names, outline.ndim == 1, *plain, zeros, zeros, [None] * count, asked=asked)

    @property
    def output_names(self) -> list[str]:
        return self.names

    @property
    def usual_values(self) -> Scale:
        return Scale(self.in_units(np.zeros((1, len(self.names))))[0], self.deviations)

    def coded(self, y: Any, rows: int, name: str = "y") -> np.ndarray:
        found = list(map(str, getattr(y, "columns", ())))
        if isinstance(y, pd.DataFrame) and found != self.names and set(found) == set(self.names):
            y = y.rename(columns=str)[self.names]
        y = y.to_numpy(float, na_value=np.nan) if hasattr(y, "iloc") else np.asarray(y, float)
        shape = rows, len(self.names)
        if y.shape != shape and (*y.shape, 1) != shape:
            needed = shape[: 2 - self.flat]
            raise ValueError(f"{name} has shape {y.shape}, but shape {needed} is needed")
        if (wrong := np.isinf(y) | (np.isnan(y) & (shape[1] == 1) & (name == "y"))).any():
            raise ValueError(
                f"{name} holds NaN or infinity in row {np.argwhere(wrong)[0, 0]} (counting from 0)"
            )
        return y.reshape(shape)

    def observed(self, rows: CodedRows, y_std: Any, censored: Any) -> CodedRows:
        """A row without any target has no weight."""
        errors, sides = (
            given
            if given is None
            else np.nan_to_num(
                self.coded(
                    np.full(rows.values.shape, given) if np.isscalar(given) else given,
                    len(rows.values),
                    name,
                )
            )
            for name, given in {"y_std": y_std, "censored": censored}.items()
        )
        if errors is not None and errors.min() < 0:
            raise ValueError("y_std must not be negative")
        if sides is not None and not np.isin(sides, (-1, 0, 1)).all():
            raise ValueError(
                "censored must be 1 or True for a true value above y, -1 below, else 0"
            )
        weights = rows.weights * ~np.isnan(rows.values).all(1, keepdims=True)
        return rows._replace(weights=weights, errors=errors, censored=sides)

    def require_possible(self, values: Any, censored: Any, places: Any, unit: str) -> None:
        sides = np.zeros(values.shape) if censored is None else censored
        for name, family, own, side in zip(self.names, self.asked, values.T, sides.T, strict=False):
            if family and (wrong := family.impossible(own, side)).any():
                beyond = {1: "above ", -1: "below ", 0: ""}[side[row := wrong.argmax()]]
                raise ValueError(
                    f"{unit.format(places[row])}: {name!r} is {beyond}{own[row]:g}, "
                    f"which the family {family.described!r} does not allow"
                )

    def extremes(self, rows: CodedRows) -> np.ndarray:
        """The least and the greatest, and some that are not whole."""
        exact = np.where(rows.sides, np.nan, rows.values)
        each = exact, -exact, np.where(exact % 1 > 0, exact, np.nan)
        least, greatest, broken = (np.sort(own, axis=0)[: tuning.LEAST_TAIL] for own in each)
        return np.r_[least, -greatest, broken]

    def allowing(self, extremes: list[np.ndarray]) -> Self:
        return replace(self, unsampled=np.concatenate(extremes))

    def centred(self, features: np.ndarray, members: Any, rows: CodedRows) -> Self:
        if self._is_real or rows.censored is not None:
            return self
        outputs = cache(partial(members.outputs, features))
        found = self.distribution(features, outputs(), 0.0)
        slips = self.slips(self.as_trained(self.problem(features, rows), outputs), outputs)
        known = ~np.isnan(rows.values) & ~slips
        steps = centring_steps(found, rows.values, rows.weights * known)
        steps *= [family.name != "real" for family in self.families]
        variances = np.median(members.moments(features[:: 1 + len(features) // 300])[1], axis=0)
        return replace(
            self, noises=list(map(Noise.adjusted, self.noises, steps, variances, strict=True))
        )

    def scaled_to(self, features: np.ndarray, rows: CodedRows) -> Self:
        """A constant target gets a tiny spread, so that it still has a density."""
        present = ~np.isnan(rows.values)
        weights, families = rows.weights * present, list[Family]()
        censored = rows.sides
        for k, name in enumerate(self.names):
            own = np.asarray(weights[:, k] > 0)
            if np.count_nonzero(own & (censored[:, k] == 0)) < 2:
                raise ValueError(f"{name!r} needs 2 or more values that are known and not censored")
            # A few outliers may be slips, which need not be possible values.
            few = np.count_nonzero(present[:, k] & ~own) < tuning.LEAST_TAIL
            y, exact = rows.values[own, k], (own if few else present[:, k]) & (censored[:, k] == 0)
            others = y[:0] if self.unsampled is None else self.unsampled[:, k]
            others = others[np.abs(others - np.median(y)) <= 2 * np.ptp(y)]  # the rest may be slips
            seen = np.r_[rows.values[exact, k], np.setdiff1d(others, y)]
            families.append(chosen_family(self.asked[k], features[own], y, censored[own, k], seen))
        scaled = replace(self, families=families)
        scales = [_scale(each, weights) for each in (scaled.latent(rows.values), rows.values)]
        scaled = replace(scaled, scale=scales[0], deviations=scales[1].spread)
        if rows.errors is None:
            return scaled
        some = np.random.default_rng(0).permutation(len(features))[: tuning.PROCESS_VALUES]
        problem, errors = scaled.problem(features, rows).on_rows(some), scaled.error_variances(rows)
        noise = fit_process(
            problem.features, problem.targets, problem.weights, 0, errors[some]
        ).noise
        return replace(scaled, least_noise=noise + tuning.LEAST_NOISE * np.median(errors, axis=0))

    def latent(self, values: np.ndarray) -> np.ndarray:
        return np.stack([f.latent(own) for f, own in zip(self.families, values.T, strict=True)], 1)

    def in_units(self, outputs: Array) -> np.ndarray:
        """The values whose standardised latent ones these are."""
        each = zip(self.families, (self.scale.centre + self.scale.spread * outputs).T, strict=True)
        return np.stack([family.value(z) for family, z in each], 1)

    def error_variances(self, rows: CodedRows) -> Any:
        """Of the values' known errors, on the standardised latent scale."""
        if rows.errors is None:
            return 0.0
        each = zip(
            self.families, self.latent(np.nan_to_num(rows.values)).T, rows.errors.T, strict=True
        )
        latent = [errors / (family.stretch(z) + 1e-300) for family, z, errors in each]
        return np.minimum(np.stack(latent, 1) / self.scale.spread, 1e6) ** 2

    def problem(self, features: np.ndarray, rows: CodedRows) -> Problem:
        present, values = ~np.isnan(rows.values), np.nan_to_num(rows.values)
        targets = self._standard(self.latent(values)) * present
        weights = rows.weights if present.all() else rows.weights * present
        if self._is_real and rows.censored is None and rows.errors is None and present.all():
            return Problem(features, targets, weights, "linear")
        censored = rows.sides * present
        cells = [f.cells(values[:, k], censored[:, k]) for k, f in enumerate(self.families)]
        lower, upper = (
            np.where(present, self._standard(end.T), 0) for end in np.swapaxes(cells, 0, 1)
        )
        sides, errors = (
            1 * np.isinf(upper) - np.isinf(lower),
            self.error_variances(rows) + 0 * targets,
        )
        targets = np.where(sides > 0, lower, np.where(sides < 0, upper, targets))
        precisions = 1 / (self.least_noise + errors) if self.least_noise.all() else 1 + 0 * errors
        observed = Observed(present, lower, upper, sides, errors, precisions / precisions.mean(0))
        return Problem(features, targets, weights, "linear", observed=observed)

    def stack(self, outputs: np.ndarray, problem: Problem) -> np.ndarray:
        return least_squares(outputs, problem.around(outputs.mean(0)))

    def calibrated(self, unseen: Unseen, seed: int) -> tuple[Self, Mixture]:
        shifted = [family.name != "real" for family in self.families]
        fitted = replace(self, noises=fit_noises(unseen, shifted, seed))
        seen = fitted.distribution(unseen.problem.features, unseen.outputs, unseen.variance)
        chance = zip(fitted.noises, (unseen.trial_variance / seen.squared_scale).T, strict=True)
        return replace(self, noises=[noise.for_committee(part) for noise, part in chance]), seen

    def with_effects(self, effects: np.ndarray, encoder: Encoder, rows: int) -> Self:
        each = zip(self.noises, effects.T, strict=True)
        return replace(self, noises=[noise.with_effects(own, encoder, rows) for noise, own in each])

    def validation(
        self, seen: Any, linear: np.ndarray, rows: CodedRows, kept: np.ndarray, outliers: Any
    ) -> Scores:
        return seen.scores(rows.values, rows.weights) | {
            "linear_rmse": replace(seen, outputs=linear).scores(rows.values, rows.weights)["rmse"],
            "tame_rmse": seen.scores(rows.values, kept)["rmse"],
            "wild_targets": np.broadcast_to(outliers, len(self.names)).tolist(),
        }

    def expected(self, features: Array, outputs: Array) -> Array:
        if self._is_plain:
            return self.scale.centre + self.scale.spread * outputs
        return self.distribution(features, outputs, 0.0).expected

    def distribution(
        self, features: Array, outputs: Array, variance: Array, new: NewRows | None = None
    ) -> Mixture:
        noise, model = self._joined.at(features, outputs), self._joined.factor * variance
        usual, tails = noise + self._joined.usual_model, None
        if any(self.tails):
            chances = [tail.chance(features) if tail else 0 * noise[:, :1] for tail in self.tails]
            tails = np.concatenate(chances, axis=1)
        if new:
            model = model + new.beyond()
            if (widening := new.widening()) is not None:  # the members may know it already
                model = np.maximum(model, (widening > 0) * ((1 + widening) * usual - noise))
            model = model + np.isnan(new.coded) @ self._joined.if_missing.T
            model = model + (new.coded < 0) @ self._joined.if_unseen.T
        return Mixture(self, outputs, noise, model, tails, usual)

    def slopes(self, features: np.ndarray, outputs: Deferred, slopes: np.ndarray) -> np.ndarray:
        """Where the scale is curved, the expected value also follows the noise; and any tail."""
        if self._is_plain:
            return slopes * self.scale.spread[:, None]
        found, result = self.distribution(features, outputs(), 0.0), np.empty(slopes.shape)
        for k, marginal in enumerate(found.for_expected()):
            by_weight, by_location, by_scale = marginal.slopes()
            by_noise = (by_scale / marginal.scales).sum(1, keepdims=True) / 2
            noise = self.noises[k].slopes(features, found.outputs[:, k : k + 1], slopes[:, k])
            result[:, k] = by_location.sum(1, keepdims=True) * slopes[:, k] + by_noise * noise
            if tail := self.tails[k]:
                gate = tail.network.jacobian(tail.weights, features[:, tail.features])[:, 0]
                result[:, k, tail.features] += np.diff(by_weight) * gate
        return result

    def effect(self, change: np.ndarray) -> np.ndarray:
        return np.abs(change) / self.deviations

    def as_trained(self, problem: Problem, outputs: Deferred) -> Problem:
        if not (self.outlier_limits.any() or problem.is_censored):
            return problem
        limits, found = self.outlier_limits, outputs()
        kept = (limits == 0) | (np.abs(problem.misses(found)) < limits)
        return replace(problem, weights=problem.weights * kept).around(found)

    def slips(self, problem: Problem, outputs: Deferred) -> np.ndarray:
        slips = problem.aside
        for k, tail in enumerate(self.tails):
            if tail:
                slips[:, k] &= ~tail.explains(-problem.misses(outputs())[:, k])
        return slips

    def checks(self, rows: CodedRows, problem: Problem, outputs: Any) -> Scores:
        slips, values = self.slips(problem, lambda: outputs), rows.values
        each = zip(self.families, np.where(slips, np.nan, values).T, rows.sides.T, strict=True)
        impossible = [family.impossible(own, sides).any() for family, own, sides in each]
        found = self.distribution(problem.features, outputs, 0.0).given(rows)
        scores = found.scores(values, rows.weights * ~slips)
        return scores | {"impossible": impossible, "slips": slips.sum(0)}

    def still_fits(self, checks: dict[str, np.ndarray], weights: Any, before: Scores) -> bool:
        close = rmse(checks["rmse"], weights[:, None]) <= _WORSE * np.array(before["tame_rmse"])
        same_slips = checks["slips"].sum(0) == before["wild_targets"]
        return bool((close & same_slips & ~checks["impossible"].any(0)).all())

    def soft_labels(
        self, features: np.ndarray, teacher: Any, real: Any, tolerance: float, before: Scores
    ) -> SoftLabels:
        """Errors count in units of the usual error, and less where the committee is lost."""
        squares = real.squared_scale * [noise.shape.variance for noise in self.noises]
        usual = np.minimum(squares, np.quantile(squares, 0.98, axis=0)).mean(0)
        # On a curved scale the RMSE hangs on the rows where the scale is steep.
        in_units = (squares * self._stretches(real.outputs) ** 2).mean(0)
        usual = np.minimum(usual, in_units / (self._stretches(teacher.outputs) ** 2 + 1e-300))
        weights = 1 / np.maximum(usual, teacher.model / 4)
        allowed = len(self.names) * ((1 + tolerance) ** 2 - 1) / 2
        return SoftLabels(Problem(features, teacher.outputs, weights, "linear"), allowed)

    def for_student(self, teacher: Any, student: Unseen) -> Self:
        """They are fitted to its misses of targets that are drawn from the teacher."""
        rng, count = np.random.default_rng(0), len(teacher.outputs)
        draws = np.stack([noise.shape.drawn(count, rng) for noise in self.noises], 1)
        targets = teacher.outputs + draws * np.sqrt(teacher.squared_scale)
        drawn = replace(student.problem, targets=targets, weights=np.ones((count, 1)))
        found = fit_noises(student._replace(problem=drawn), [False] * len(self.names), seed=0)
        each = zip(found, self.noises, strict=True)
        return replace(
            self, noises=[replace(new, shift=old.shift, centring=old.centring) for new, old in each]
        )

    def with_excess(self, validation: Scores, excess: float) -> Scores:
        rise = (1 + 2 * excess / len(self.names)) ** 0.5
        raised = (key for key in validation if key.endswith("rmse") and "linear" not in key)
        return validation | {key: [rise * each for each in validation[key]] for key in raised}

    @cached_property
    def _is_real(self) -> bool:
        return all(family.name == "real" for family in self.families)

    @cached_property
    def _is_plain(self) -> bool:
        """Whether the networks give the expected values themselves."""
        return self._is_real and not any(self.tails)

    def _stretches(self, outputs: np.ndarray) -> np.ndarray:
        """Each family's slope, in knees."""
        each = zip(self.families, (self.scale.centre + self.scale.spread * outputs).T, strict=True)
        return np.stack([family.stretch(z) / family.knee + 0 * z for family, z in each], 1)

    @cached_property
    def _joined(self) -> Noises:
        return Noises(self.noises)

    def _standard(self, z: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.where(np.isinf(z), z, self.scale.standard(z).clip(-_FARTHEST, _FARTHEST))


def _scale(values: np.ndarray, weights: np.ndarray) -> Scale:
    scales = [
        Scale.of(own[:, None], counts) for own, counts in zip(values.T, weights.T, strict=True)
    ]
    centre, spread = np.array([[s.centre[0], s.spread[0]] for s in scales]).T
    return Scale(centre, np.where(spread > 0, spread, 1e-6 * np.where(centre, np.abs(centre), 1)))
