"""A fit in probabilities and ratings, and how well it predicts each trial from the others."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, expit, ndtri

from evisynth.core import categories
from evisynth.core.arrays import Floats, Ints
from evisynth.core.student import critical_value
from evisynth.core.summary import TAILS, Summary, Z
from evisynth.mixed.generalised.elimination import inverse_of, variances_of
from evisynth.mixed.generalised.fit import GeneralisedFit
from evisynth.mixed.generalised.modes import find_modes

_DRAWS = 4000


def expected_score(predictor: Floats, thresholds: Floats, scores: Floats) -> Floats:
    """The mean of the categories' scores; for 0 and 1, the probability of the second."""
    return np.asarray(scores[0] + expit(predictor[..., None] - thresholds) @ np.diff(scores))


def weighted_scores(fit: GeneralisedFit, rows: Floats, weights: Floats, scores: Floats) -> Summary:
    """That sum of the cells' expected scores, for a typical subject and item.

    Its interval comes from draws in which the same sum on the log-odds scale follows its own
    profile likelihood, and all else is normal given that. So the two intervals agree about 0.
    """
    contrast, p = weights @ rows, rows.shape[1]
    estimate, se, _, _, lower, upper = fit.test(contrast)
    ordered, deviates = _deviates(len(fit.joint_covariance))
    along = fit.joint_covariance[:, :p] @ contrast / se**2
    values, axes = np.linalg.eigh(fit.joint_covariance - np.outer(along, along) * se**2)
    widening = critical_value(max(fit.contrast(rows.mean(axis=0))[2], 2)) / Z
    reach = np.where(ordered < 0, estimate - lower, upper - estimate) / Z
    draws = np.outer(ordered * reach, along)
    draws += widening * deviates @ (axes * np.sqrt(values.clip(0))).T
    draws = np.vstack([0 * along, draws]) + np.concatenate([fit.estimates, fit.thresholds])
    sums = expected_score(draws[:, :p] @ rows.T, draws[:, None, p:], scores) @ weights
    return Summary(float(sums[0]), float(sums[1:].std()), *np.quantile(sums[1:], TAILS).tolist())


@functools.cache
def _deviates(size: int) -> tuple[Floats, Floats]:
    """The seed is fixed, so that an interval depends on the data alone."""
    ordered = ndtri((np.arange(_DRAWS) + 0.5) / _DRAWS)
    half = np.random.default_rng(0).normal(size=(_DRAWS // 2, 1, size))
    return ordered, np.hstack([half, -half]).reshape(_DRAWS, size)


@dataclass(frozen=True)
class LeftOut:
    """Each trial's linear predictor as the other trials give it, and that value's variance."""

    predictor: Floats
    variance: Floats
    thresholds: Floats

    @staticmethod
    def of(fit: GeneralisedFit) -> "LeftOut":
        """One Newton step takes a trial out of the random effects' modes."""
        rows, point = fit.profile.search.likelihood.rows, fit.profile.optimum.point
        modes = find_modes(rows, point.location, point.root, point.spherical, 1e-6)
        own = variances_of(modes.z, rows.effect, rows.slot, inverse_of(modes.eliminated))
        variance = own / (1 - own * (modes.above - modes.above**2 + modes.below - modes.below**2))
        predictor = rows.fixed @ point.location[: rows.fixed.shape[1]]
        predictor += np.einsum("ij,ij->i", modes.z, modes.spherical[rows.effect])
        predictor -= variance * (modes.below - modes.above)
        return LeftOut(predictor, variance, modes.cuts[1:-1])

    @property
    def probabilities(self) -> Floats:
        """Of each category, averaged over that variance."""
        shrink = 1 / np.sqrt(1 + self.variance / categories.LOGIT_VARIANCE)
        return categories.probabilities(self.predictor * shrink, self.thresholds * shrink[:, None])


@dataclass(frozen=True)
class ShapeTest:
    """Pearson's test that conditions only shift the ratings, as one set of thresholds implies."""

    chi_square: float
    df: int
    p: float

    @staticmethod
    def of(counts: Ints, expected: Floats) -> "ShapeTest | None":
        """From conditions × categories. Rare categories say too little to count."""
        kept = expected.min(axis=0) >= 2
        if (df := (len(counts) - 1) * (np.count_nonzero(kept) - 2)) < 1:
            return None
        expected = expected * counts.sum(axis=0) / expected.sum(axis=0)
        chi_square = float((np.square(counts - expected) / expected)[:, kept].sum())
        return ShapeTest(chi_square, int(df), float(chdtrc(df, chi_square)))
