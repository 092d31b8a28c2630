"""Funnel-plot asymmetry: Egger's tests, PET-PEESE, and trim-and-fill."""

import math
from dataclasses import dataclass, replace

import numpy as np

from evisynth.core.arrays import Floats
from evisynth.core.student import critical_value, two_sided_p
from evisynth.core.summary import Summary
from evisynth.pooling.classical import Classical
from evisynth.pooling.data import Data
from evisynth.pooling.likelihood import ZERO, Likelihood

_SLOPE = np.array([0.0, 1.0])


@dataclass(frozen=True)
class EggerTest:
    """A regression on the SE; `limit` is its intercept, the estimate of an infinite study."""

    slope: float
    statistic: float  # t, or z where there are no degrees of freedom
    df: int | None
    p: float
    limit: Summary
    tau: float | None = None


@dataclass(frozen=True)
class PetPeese:
    """PEESE's intercept is chosen where PET's lies beyond 0 at one-sided p < .05 (Stanley 2014)."""

    pet: Summary
    peese: Summary
    chosen: str
    mean: Summary


@dataclass(frozen=True)
class TrimFill:
    side: str  # where studies seem to be missing
    k0: int
    mean: Summary  # with the Wald SE
    tau: float
    filled: tuple[tuple[float, float], ...]  # each imputed estimate and its SE


def _regressed_on(data: Data, predictor: Floats) -> tuple[Data, Floats]:
    """The data with one centred moderator, and the weights that give the fit where it is 0."""
    centre = np.average(predictor, weights=data.se**-2)
    design = np.column_stack([np.ones(data.k), predictor - centre])
    return replace(data, design=design), np.array([1, -centre])


def weighted_regression(data: Data, predictor: Floats) -> EggerTest | None:
    """Least squares with a multiplicative dispersion; None where the line fits exactly."""
    regression, at_zero = _regressed_on(data, predictor)
    fit, df = Likelihood(regression).on_grid(ZERO), regression.residual_df
    if fit.q[0] < 1e-12:
        return None
    coefficients, covariance = fit.coefficients[0], fit.covariance[0] * fit.q[0] / df
    t = float(coefficients[1] / math.sqrt(covariance[1, 1]))
    limit = Summary.around(
        float(at_zero @ coefficients), math.sqrt(at_zero @ covariance @ at_zero), critical_value(df)
    )
    return EggerTest(float(coefficients[1]), t, df, two_sided_p(t, df), limit)


def mixed_regression(data: Data) -> EggerTest:
    """A REML meta-regression on the SE, with the data's cluster level if it has one."""
    regression, at_zero = _regressed_on(data, data.se)
    fit = Classical(regression)
    slope = fit.summary(_SLOPE).estimate
    z = slope / fit.wald_se(_SLOPE)
    limit = Summary.around(fit.summary(at_zero).estimate, fit.wald_se(at_zero))
    return EggerTest(slope, z, None, two_sided_p(z), limit, float(fit.fit.heterogeneity[0]))


def pet_peese(data: Data, pet: EggerTest, direction: int) -> PetPeese | None:
    peese = weighted_regression(data, data.se**2)
    if peese is None:
        return None
    t = direction * pet.limit.estimate / pet.limit.sd
    if t > 0 and two_sided_p(t, data.k - 2) < 0.1:
        return PetPeese(pet.limit, peese.limit, "PEESE", peese.limit)
    return PetPeese(pet.limit, peese.limit, "PET", pet.limit)


def trim_and_fill(data: Data, side: str) -> TrimFill | None:
    """Duval and Tweedie's L0 estimator with REML at every step; None if it does not settle."""
    sign = 1 if side == "left" else -1
    order = np.argsort(sign * data.y, kind="stable")
    y, se, k = sign * data.y[order], data.se[order], data.k
    missing = 0
    for _ in range(100):
        kept = Data.independent(y[: k - missing], se[: k - missing])
        centre = Classical(kept, "reml" if kept.k > 1 else "common").summary().estimate
        ranks = np.abs(y - centre).argsort(kind="stable").argsort() + 1
        estimated = max(0, round((4 * int(ranks[y > centre].sum()) - k * (k + 1)) / (2 * k - 1)))
        if estimated == missing:
            break
        missing = min(estimated, k - 1)
    else:
        return None
    mirrored, their_se = sign * (2 * centre - y[k - missing :]), se[k - missing :]
    fit = Classical(Data.independent(np.append(data.y, mirrored), np.append(data.se, their_se)))
    mean = Summary.around(fit.summary().estimate, fit.wald_se())
    filled = tuple(zip(mirrored.tolist(), their_se.tolist(), strict=True))
    return TrimFill(side, missing, mean, float(fit.taus[0]), filled)
