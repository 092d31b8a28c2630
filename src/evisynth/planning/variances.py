"""Variance components for planning, from those of earlier studies."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace

from evisynth.core.components import SD_NAMES, VarianceComponents
from evisynth.core.estimate import Estimate
from evisynth.planning.study import MIXED, Study

# Of the residual SD. Slope SDs in the bundled reading studies run from 0 to about four times this.
PLAUSIBLE_SLOPE = 0.15


def pooled_components(sets: Sequence[VarianceComponents]) -> VarianceComponents:
    """The mean of the covariance matrices, with every study counting alike."""
    if len(sets) == 1:
        return sets[0]
    sds = {
        name: math.sqrt(statistics.fmean(getattr(sd, name) ** 2 for sd in sets))
        for name in SD_NAMES
    }

    def correlation(factor: str) -> float | None:
        terms = factor, f"{factor}_slope", f"{factor}_correlation"
        covariance = statistics.fmean(math.prod(getattr(sd, t) or 0 for t in terms) for sd in sets)
        return max(-1, min(1, covariance / (sds[terms[0]] * sds[terms[1]]))) if covariance else None

    return VarianceComponents(
        **sds, subject_correlation=correlation("subject"), item_correlation=correlation("item")
    )


def zero_slopes(study: Study) -> dict[str, float]:
    """A plausible value for each slope SD that the design uses and that is 0 throughout."""
    sd, layout = pooled_components(study.sds), study.layout
    used = {"subject_slope": layout.sets > 1, "item_slope": layout.lists > 1}
    return {
        name: PLAUSIBLE_SLOPE * sd.residual
        for name in used
        if study.design == MIXED and used[name] and getattr(sd, name) < 1e-3 * sd.residual
    }


def with_sds(study: Study, changes: dict[str, float]) -> Study:
    return replace(study, sds=tuple(replace(sd, **changes) for sd in study.sds))


def implied_trials(row: Estimate) -> float | None:
    """The trials per subject that a two-condition study's SE and variance components imply."""
    if row.components is None or not row.subjects or not row.items:
        return None
    sd = row.components
    rest = row.se**2 - sd.subject_slope**2 / row.subjects - sd.item_slope**2 / row.items
    return 4 * sd.residual**2 / (rest * row.subjects) if rest > 0 else None
