"""Variance components for planning, from those of earlier studies."""

from dataclasses import replace

from evisynth.core.components import pooled_components
from evisynth.core.estimate import Estimate
from evisynth.planning.study import MIXED, Study

# Of the residual SD. Slope SDs in the bundled reading studies run from 0 to about four times this.
PLAUSIBLE_SLOPE = 0.15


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
