"""The cumulative-logit model of one response. With one threshold it is the logistic model."""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from evisynth.core.arrays import Floats

MAX_CATEGORIES = 11
LOGIT_VARIANCE = 2.89  # a normal error of this variance is closest to a logistic one
CEILING = float(logit(0.99))  # a predictor beyond this makes the response all but certain

_NODES, _WEIGHTS = hermegauss(31)
_WEIGHTS /= _WEIGHTS.sum()


def probabilities(predictor: ArrayLike, thresholds: ArrayLike) -> Floats:
    """Of each category, along a new last axis."""
    below: Floats = expit(thresholds - np.asarray(predictor)[..., None])
    return np.diff(below, prepend=0, append=1)


def thresholds_of(shares: ArrayLike) -> Floats:
    """Those that give these probabilities at a predictor of 0."""
    sums = np.cumsum(shares)
    return np.asarray(logit(sums[:-1] / sums[-1]))


def scores(predictor: ArrayLike, thresholds: ArrayLike) -> Floats:
    """Each category's slope of the log-likelihood in the predictor."""
    shares = probabilities(predictor, thresholds)
    return np.asarray(2 * np.cumsum(shares, axis=-1) - shares - 1)


def _spread(predictor: ArrayLike, sd: ArrayLike) -> Floats:
    return np.asarray(np.expand_dims(predictor, -1) + np.expand_dims(sd, -1) * _NODES)


def average_probabilities(predictor: ArrayLike, sd: ArrayLike, thresholds: ArrayLike) -> Floats:
    """Over normal random effects with this SD."""
    return _WEIGHTS @ probabilities(_spread(predictor, sd), thresholds)


def average_information(predictor: ArrayLike, sd: ArrayLike, thresholds: ArrayLike) -> Floats:
    """Of one response about its predictor, likewise: (1 − Σp³)/3."""
    cubes = probabilities(_spread(predictor, sd), thresholds) ** 3
    return np.asarray(np.maximum(1 - cubes.sum(axis=-1), 1e-12) / 3 @ _WEIGHTS)
