"""Each study left out in turn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from evisynth.core.distribution import log_normal, log_sum, mixture_summaries
from evisynth.core.progress import Progress, silent
from evisynth.core.summary import Summary
from evisynth.pooling.bayes import Bayesian, integrate_without_each
from evisynth.pooling.classical import SCAN_UP_TO, Classical, obstacle


@dataclass(frozen=True, slots=True)
class LeftOut:
    """The fit without one row, and how that fit would have predicted the row."""

    mean: Summary
    tau: float
    studentised_residual: float  # the normal deviate with the same tail probability
    log_density: float


def leave_one_out(fit: Bayesian | Classical, progress: Progress = silent) -> dict[int, LeftOut]:
    """By row. A row that the model cannot be fitted without has no entry."""
    rows = np.setdiff1d(np.arange(fit.data.k), fit.data.indispensable()).tolist()
    if not rows:
        return {}
    return _exact(fit, rows) if isinstance(fit, Bayesian) else _refitted(fit, rows, progress)


def _exact(posterior: Bayesian, rows: Sequence[int]) -> dict[int, LeftOut]:
    """No refit: removing a row divides each node's weight by that row's predictive density."""
    integral = integrate_without_each(posterior, rows)
    log_weights = (integral.log_masses - integral.log_totals[:, None])[1:]
    matters = log_weights.max(axis=0) > math.log(1e-12)
    deleted = posterior.likelihood.deleted(integral.fits.take(matters))
    weights = np.exp(log_weights)
    means = mixture_summaries(weights[:, matters], deleted.mean[rows], deleted.mean_se[rows])
    z = (deleted.residual / np.sqrt(deleted.residual_variance))[rows]
    below, above = (log_sum(log_weights[:, matters] + log_ndtr(side * z)) for side in (1, -1))
    residuals = np.sign(above - below) * ndtri_exp(np.minimum(below, above))
    densities = integral.log_totals[0] - integral.log_totals[1:]
    taus = map(integral.tau, weights)
    found = map(LeftOut, means, taus, residuals.tolist(), densities.tolist())
    return dict(zip(rows, found, strict=True))


def _refitted(fit: Classical, rows: Sequence[int], progress: Progress) -> dict[int, LeftOut]:
    starts = [point for _, point in fit.maxima] if fit.data.k > SCAN_UP_TO else []
    found = {}
    for done, row in enumerate(rows, 1):
        rest = fit.data.take(np.arange(fit.data.k) != row)
        if obstacle(rest, fit.method) is None:
            refit = Classical(rest, fit.method, starts)
            residual, variance = _predicted(fit, refit, row)
            found[row] = LeftOut(
                refit.summary(),
                float(refit.taus[0]),
                float(residual / math.sqrt(variance)),
                float(log_normal(residual, 0.0, variance)),
            )
        progress(done, len(rows))
    return found


def _predicted(fit: Classical, refit: Classical, row: int) -> tuple[float, float]:
    """The row's distance from what the fit without it predicts, and the variance of that."""
    data, x = fit.data, fit.data.design[row]
    if data.is_multilevel or data.sample is not None or data.tables:
        deleted = fit.likelihood.deleted(fit.likelihood.at(refit.point))
        return deleted.residual[row, 0], deleted.residual_variance[row, 0]
    variance = data.se[row] ** 2 + refit.taus[0] ** 2 + x @ refit.fit.covariance[0] @ x
    return data.y[row] - x @ refit.fit.coefficients[0], variance
