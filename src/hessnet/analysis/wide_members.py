"""Training a wide member again, since its last layer's curvature tells nothing of the others."""

from dataclasses import replace
from functools import partial

import numpy as np

from hessnet import tuning
from hessnet.arrays.threads import parallel_map
from hessnet.fit.wide import Wide, continued, train
from hessnet.model.committee import Committee, Member
from hessnet.optimize.minibatch import falling_rates
from hessnet.targets.problem import Problem


def retrained(member: Member, problem: Problem, seed: int) -> Member:
    """From a new start, for as long as before: going on would not forget a row that has gone."""
    assert member.minibatches
    wide, steps = Wide.behind(member, problem), member.minibatches.steps
    descent = wide.start(problem, rng := np.random.default_rng(seed))
    train(descent, problem, falling_rates(2 * steps, tuning.WIDE_RATE)[:steps])
    matrices = continued(wide, descent.average, problem, steps, rng)
    posterior, projection = wide.member(matrices, problem, member.posterior.noise_precision)
    return replace(member, posterior=posterior.on_host(), projection=projection)


def held_out_shift(members: Committee, problem: Problem) -> np.ndarray:
    """How the outputs move at each training row, were the wide members trained without its fold."""
    folds = np.random.default_rng(0).permutation(len(problem)) % tuning.LEFT_OUT_FOLDS
    shift = np.zeros(problem.targets.shape)
    for recipe in dict.fromkeys(member.recipe for member in members if member.minibatches):
        kind = [member for member in members if member.recipe == recipe]
        each = parallel_map(partial(_without, kind, problem, folds), range(folds.max() + 1))
        for fold, outputs in enumerate(each):
            shift[folds == fold] += sum(member.share for member in kind) * outputs
        shift -= sum(member.share * member.outputs(problem.features) for member in kind)
    return shift


def _without(kind: list[Member], problem: Problem, folds: np.ndarray, fold: int) -> np.ndarray:
    """One new network stands for all of the kind, by its outputs at each one's number of steps."""
    seen, rng = problem.on_rows(folds != fold), np.random.default_rng(fold)
    wide = Wide.behind(kind[fold % len(kind)], seen)
    held = wide.inputs(problem.features[folds == fold])
    stops = sorted(member.minibatches.steps for member in kind if member.minibatches)
    descent, rates = wide.start(seen, rng), falling_rates(2 * stops[-1], tuning.WIDE_RATE)
    outputs = []
    for steps in stops:
        train(descent, seen, rates[descent.steps : steps])
        outputs.append(wide.outputs(descent.average, held))
    return np.mean(outputs, axis=0)
