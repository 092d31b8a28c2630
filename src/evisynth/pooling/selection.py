"""The step selection model of Vevea and Hedges (1995), by maximum likelihood."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from evisynth.core.arrays import Floats
from evisynth.core.distribution import log_normal
from evisynth.core.errors import EvisynthError
from evisynth.core.student import critical_value
from evisynth.core.summary import Summary, Z
from evisynth.pooling.literature import Literature
from evisynth.pooling.maximise import highest
from evisynth.pooling.reporting import FREE_STEP

MIN_STUDIES = 10
MIN_ON_EACH_SIDE = 3
_MAX_LOG_DELTA = 29
_STEP = 1e-4  # of the finite differences
_STEPS = _STEP * np.eye(3)


@dataclass(frozen=True)
class SelectionFit:
    direction: str  # "greater" or "less": the side on which results pass the step
    n_significant: int
    mean: Summary
    tau: float
    delta: float  # how likely any other result is to be reported, relative to those
    log_likelihood: float


def _passed(literature: Literature) -> Floats:
    return np.asarray(FREE_STEP.passes(literature.direction * literature.z)[1])


def selection_obstacle(literature: Literature) -> str | None:
    data, passed = literature.data, int(_passed(literature).sum())
    if data.k >= MIN_STUDIES and min(passed, data.k - passed) >= MIN_ON_EACH_SIDE:
        return None
    return (
        f"it needs {MIN_STUDIES} studies, with {MIN_ON_EACH_SIDE} on each side of one-sided "
        f"p = .025, and there are {passed} below and {data.k - passed} above"
    )


def fit_selection(literature: Literature) -> SelectionFit | None:
    """None where the likelihood has no proper maximum. With papers, the SE is cluster-robust."""
    data, direction = literature.data, literature.direction
    unit = float(np.median(data.se))
    y, se = direction * data.y / unit, data.se / unit
    passed, threshold = _passed(literature), Z * literature.null_se / unit
    finest = se.min()

    def pointwise(points: Floats) -> Floats:
        """Each row's log likelihood, at points of the mean, asinh(τ) and log δ."""
        mean, u, log_delta = points.T[..., None]
        variance = se**2 + (finest * np.sinh(u)) ** 2
        z = (mean - threshold) / np.sqrt(variance)
        log_reported = np.logaddexp(log_ndtr(z), log_delta + log_ndtr(-z))
        return np.asarray(log_normal(y, mean, variance) + (1 - passed) * log_delta - log_reported)

    def scores(point: Floats) -> Floats:
        return (pointwise(point + _STEPS) - pointwise(point - _STEPS)) / (2 * _STEP)

    starts = [[np.median(y), math.asinh(s * y.std() / finest), 0.0] for s in (0.05, 0.3, 1.0, 2.0)]
    try:
        found = [highest(lambda x: pointwise(x).sum(axis=1), np.array(start)) for start in starts]
    except EvisynthError:
        return None
    height, best = max(found, key=lambda maximum: maximum[0])
    information = np.array([(scores(best - h) - scores(best + h)).sum(axis=1) for h in _STEPS])
    information /= 2 * _STEP
    if np.linalg.eigvalsh(information)[0] <= 0 or abs(best[2]) > _MAX_LOG_DELTA:
        return None
    mean, u, log_delta = best.tolist()
    covariance, df = np.linalg.inv(information), math.inf
    variance = covariance[0, 0]
    if data.levels:
        df, pulls = data.between_df, np.bincount(data.groups, covariance[0] @ scores(best))
        variance = max(variance, pulls @ pulls * (1 + 1 / df))
    return SelectionFit(
        "greater" if direction > 0 else "less",
        int(passed.sum()),
        Summary.around(direction * mean * unit, math.sqrt(variance) * unit, critical_value(df)),
        float(unit * finest * math.sinh(abs(u))) if abs(u) > 1e-4 else 0.0,
        math.exp(log_delta),
        height - data.k * math.log(unit),
    )
