"""The balanced design that behaves like one with lost trials or unequal lists.

Losing a share p of the trials at random divides the residual variance by 1 − p. The counts then
differ between cells, which to second order multiplies it by 1 + p/(1 − p) × (random effects that
are estimated, after shrinkage) / trials. Unequal lists are matched by the variance of generalised
least squares on the list × set means, which hold all that the data say about the effect.
"""

from dataclasses import replace

import numpy as np

from evisynth.core.arrays import Floats
from evisynth.core.components import VarianceComponents
from evisynth.planning.crossed import Crossed
from evisynth.planning.study import Size, Study

# Beyond these, fits begin to fail or to differ from the stand-in's.
_MAX_MISSING = 0.3
_MIN_TRIALS = 3  # that a subject or an item keeps in each condition, on average
_MAX_RATIO = 3  # of two lists' sizes


def can_stand_in(study: Crossed, size: Size, fewest_trials: float = _MIN_TRIALS) -> bool:
    sizes = study.list_sizes(size[0])
    kept = min(*sizes, size[1] // study.layout.sets) * (1 - study.missing)
    is_even = max(sizes) <= _MAX_RATIO * min(sizes) + _MAX_RATIO
    return study.missing <= _MAX_MISSING and kept >= fewest_trials and is_even


def matched_sds(study: Crossed, size: Size) -> tuple[VarianceComponents, ...]:
    sds = tuple(replace(sd, residual=_residual(study, sd, size)) for sd in study.sds)
    return tuple(_scaled(sd, unevenness(study, sd, size)) for sd in sds)


def _residual(study: Crossed, sd: VarianceComponents, size: Size) -> float:
    layout, variance = study.layout, sd.noise**2 / (1 - study.missing)
    codings, per_trial = (layout.subject_coding, layout.item_coding), 0.0
    for covariance, coding, trials in zip(layout.covariances(sd), codings, size[::-1], strict=True):
        signal = np.linalg.eigvals(covariance * trials * np.mean(coding**2, axis=0)).real
        per_trial += (signal / (signal + variance)).sum() / trials
    return float(np.sqrt(variance * (1 + per_trial * study.missing / (1 - study.missing))))


def unevenness(study: Study, sd: VarianceComponents, size: Size) -> float:
    """The factor on the subjects' and residual SDs that costs as much as the unequal lists do."""
    layout = study.layout
    if len(set(study.list_sizes(size[0]))) == 1 and size[1] % layout.sets == 0:
        return 1.0
    lists = np.array(study.list_sizes(size[0]), dtype=float)
    sets = np.bincount(np.arange(size[1]) % layout.sets).astype(float)
    even = np.full_like(lists, lists.mean()), np.full_like(sets, sets.mean())
    wanted = _variance(study, sd, lists, sets)
    plain, doubled = (_variance(study, _scaled(sd, k), *even) for k in (1, 2**0.5))
    return float(np.sqrt(1 + max(wanted - plain, 0) / (doubled - plain)))


def _scaled(sd: VarianceComponents, factor: float) -> VarianceComponents:
    return replace(sd.times(factor), item=sd.item, item_slope=sd.item_slope)


def _variance(study: Study, sd: VarianceComponents, lists: Floats, sets: Floats) -> float:
    layout = study.layout
    in_list, in_set = np.indices(layout.square.shape).reshape(2, -1)
    condition = layout.square.ravel()
    covariance = np.diag(sd.noise**2 / (lists[in_list] * sets[in_set]))
    factors = (layout.subject_coding, in_list, lists), (layout.item_coding, in_set, sets)
    for random, (coding, group, sizes) in zip(layout.covariances(sd), factors, strict=True):
        shared = (group[:, None] == group) / sizes[group]
        covariance += shared * (coding[condition] @ random @ coding[condition].T)
    fixed = layout.coding[condition]
    return float(np.linalg.inv(fixed.T @ np.linalg.solve(covariance, fixed))[1, 1])
