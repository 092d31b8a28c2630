"""A distribution as the fewest normal components that match it."""

import functools

import numpy as np
from scipy.special import ndtr

from evisynth.core.arrays import Floats
from evisynth.core.distribution import Distribution, log_normal, log_sum

TOLERANCE = 0.005  # the largest difference allowed between the two CDFs
MAX_COMPONENTS = 8
_PROBITS = np.linspace(-5, 5, 161)


@functools.lru_cache(maxsize=2)  # a plan and a prior ask for the same one
def approximate(exact: Distribution, components: int | None = None) -> tuple[Distribution, float]:
    """The mixture, and the largest difference between its CDF and the exact one."""
    probabilities = ndtr(_PROBITS)
    points = exact.quantile(probabilities)
    masses = np.exp(-0.5 * _PROBITS**2)
    for size in [components] if components else range(1, MAX_COMPONENTS + 1):
        mixture = _fit(points, masses / masses.sum(), size)
        error = float(np.abs(mixture.cdf(points) - probabilities).max())
        if error <= TOLERANCE:
            break
    return mixture, error


def _fit(points: Floats, masses: Floats, size: int) -> Distribution:
    """EM on weighted quantiles, which keeps the mean and the variance, from nested shells."""
    middle = len(points) // 2
    narrowest = (points[middle + 1] - points[middle - 1]) / 2
    reach = np.abs(points - points[middle])[np.abs(_PROBITS) < 1 + size / 3].max()
    sds = np.geomspace(10 * narrowest, max(reach, 20 * narrowest), size)
    weights, means = 0.5 ** np.arange(size), np.full(size, points[middle])
    for _ in range(400 if size > 1 else 1):
        terms = np.log(weights) + log_normal(points[:, None], means, sds**2)
        responsibilities = masses[:, None] * np.exp(terms - log_sum(terms)[:, None])
        weights = responsibilities.sum(axis=0)
        means = points @ responsibilities / weights
        spreads = np.sqrt((responsibilities * (points[:, None] - means) ** 2).sum(axis=0) / weights)
        sds = np.maximum(spreads, narrowest)
    order = np.argsort(-weights)
    return Distribution.mixture(weights[order], means[order], sds[order])
