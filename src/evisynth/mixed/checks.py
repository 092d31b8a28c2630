"""Checks of a fitted model: its residuals, and whether a few extreme trials drive the effect."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from evisynth.core.arrays import Floats, Ints
from evisynth.core.errors import EvisynthError
from evisynth.design.terms import first_dependent
from evisynth.mixed.design import Design
from evisynth.mixed.reml import LinearFit, refit

_FEW = 5
_SHIFT = 0.5  # of the estimate, in SEs
_NARROWING = 0.8  # of the SE


@dataclass(frozen=True)
class Residuals:
    """The shape of the conditional residuals. A normal distribution has 0 for both moments."""

    skewness: float
    excess_kurtosis: float
    beyond_3_sd: int
    expected_beyond_3_sd: float

    @staticmethod
    def of(residuals: Floats) -> "Residuals":
        z = (residuals - residuals.mean()) / residuals.std()
        squares, count = z * z, len(z)
        return Residuals(
            float(squares @ z / count),
            float(squares @ squares / count - 3),
            int(np.count_nonzero(squares > 9)),
            float(2 * ndtr(-3) * count),
        )


def without(
    design: Design, fit: LinearFit, residuals: Floats, rows: Ints, reml: bool
) -> LinearFit | None:
    """The fit without some trials; None if the others alone cannot support the model."""
    if not len(rows):
        return fit
    kept = np.delete(np.arange(len(design.response)), rows)
    if first_dependent(fixed := design.fixed[kept]):
        return None
    groupings = [replace(g, codes=g.codes[kept], columns=g.columns[kept]) for g in design.groupings]
    shrinkage = math.sqrt(np.square(residuals[kept]).mean() / np.square(residuals).mean())
    start = replace(fit, residual_sd=fit.residual_sd * shrinkage)
    try:
        return refit(start, design.response[kept], fixed, groupings, reml)
    except EvisynthError:
        return None


def without_extremes(
    design: Design, fit: LinearFit, residuals: Floats, weights: Floats, reml: bool
) -> tuple[Ints, LinearFit] | None:
    """The fewest extreme trials whose removal changes the effect much, and the fit without them.

    Extreme is beyond what normal residuals reach in one data set in twenty. Trials are taken in
    order of size, whichever way they pull, and a cheap forecast decides which refits are worth it.
    """
    limit = -ndtri(0.025 / len(residuals)) * fit.residual_sd
    extreme = np.flatnonzero(np.abs(residuals) > limit)
    extreme = extreme[np.argsort(-np.abs(residuals[extreme]))][:_FEW]
    if not len(extreme):
        return None
    estimate, se, _ = fit.contrast(weights)
    pulls = design.fixed[extreme] @ np.linalg.solve(design.fixed.T @ design.fixed, weights)
    shifts = np.abs(np.cumsum(pulls * residuals[extreme])) / se
    shares = np.cumsum(np.square(residuals[extreme])) / (residuals @ residuals)
    for count in np.flatnonzero((shifts > 0.8 * _SHIFT) | (shares > 0.3)) + 1:
        if (other := without(design, fit, residuals, extreme[:count], reml)) is None:
            return None
        new_estimate, new_se, _ = other.contrast(weights)
        if math.fabs(new_estimate - estimate) > _SHIFT * se or new_se < _NARROWING * se:
            return extreme[:count], other
    return None
