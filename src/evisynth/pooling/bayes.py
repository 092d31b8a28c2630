"""The exact Bayesian meta-analysis: normal given τ, and a finite normal mixture over its nodes."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evisynth.core.arrays import Floats
from evisynth.core.distribution import (
    Distribution,
    log_normal,
    log_sum,
    mixture_moments,
    mixture_summaries,
)
from evisynth.core.summary import Summary
from evisynth.inference.quadrature import Axis, IntegrationError, margin, place_nodes
from evisynth.pooling.data import Data
from evisynth.pooling.fit import Draws, Fit
from evisynth.pooling.integrated import weighted_summary
from evisynth.pooling.lattice import lattice_nodes
from evisynth.pooling.likelihood import Fits, Likelihood
from evisynth.pooling.priors import Priors

# The log density of the mean's estimate, given its SE, under some hypothesis about the mean.
Evidence = Callable[[Floats, Floats], Floats]

_FULL_GRID_UP_TO = 30  # rows
_LATTICE = 2048  # nodes, for up to six parameters
_FOR_TOTALS = 512  # an integral converges faster than a quantile
_FOR_ROWS = 128  # of a lattice's nodes
_MIN_ESS = 0.25  # of that of the posterior for which a lattice was laid


@dataclass(frozen=True)
class Integral:
    """Several related posteriors (rows of `log_masses`) on one set of nodes."""

    axes: Sequence[Axis]  # none for a lattice, or without heterogeneity
    fits: Fits
    log_masses: Floats

    @property
    def log_totals(self) -> Floats:
        return log_sum(self.log_masses)

    @property
    def weights(self) -> Floats:
        return np.exp(self.log_masses - self.log_totals[:, None])

    def margin(self, weights: Floats, level: int) -> Floats:
        """One posterior's mass along one axis."""
        return margin(weights[None], self.axes, level).ravel()

    def tau(self, weights: Floats) -> float:
        """One posterior's median of the SD between estimates."""
        if self.axes:
            return float(self.axes[0].quantiles([0.5], self.margin(weights, 0))[0])
        return weighted_summary(self.fits.taus[:, 0], weights, median=True).estimate


def _joint(likelihood: Likelihood, priors: Priors, axes: Sequence[Axis]) -> tuple[Fits, Floats]:
    """The fits on a grid, and the log of likelihood × prior × width at each node."""
    fits = likelihood.on_grid(*(axis.taus for axis in axes))
    each = zip(priors.taus(likelihood.data), axes, strict=True)
    terms = (prior.log_density(axis.taus) + axis.log_widths for prior, axis in each)
    return fits, fits.log_marginal + np.ravel(sum(np.ix_(*terms)))


def integrate(
    likelihood: Likelihood,
    priors: Priors,
    log_factors: Callable[[Fits], Floats],
    size: int = _LATTICE,
) -> Integral:
    """Integrates the posterior times each row of exp(`log_factors`) over the heterogeneity."""
    if not (likelihood.has_grid or priors.tau.is_none):
        size *= 1 if likelihood.parameters.size <= 6 else 4
        fits, joint = lattice_nodes(likelihood, priors, lambda at: log_factors(at)[0], size)
        return Integral((), fits, joint + log_factors(fits))
    latest: list[Integral] = []

    def log_masses(axes: Sequence[Axis]) -> Floats:
        fits, joint = _joint(likelihood, priors, axes)
        latest[:] = [Integral(axes, fits, joint + log_factors(fits))]
        return latest[0].log_masses

    scales = [prior.scale for prior in priors.taus(likelihood.data)]
    units = list(map(min, likelihood.finest, scales))
    if scales:
        place_nodes(log_masses, units, max(likelihood.reach / 4, *scales))
    else:
        log_masses([])
    return latest[0]


class Bayesian(Fit):
    def __init__(self, data: Data, priors: Priors, size: int = _LATTICE) -> None:
        """`size` is that of the lattice, if the model needs one."""
        self.data, self.priors = data, priors
        self.likelihood = Likelihood(data, priors.on_coefficients(data))
        # A half-Cauchy tail leaves τ² a finite mean only with two groups to spare.
        flat = set(range(data.design.shape[1])) - set(self.likelihood.priors)
        self.finite_variance = priors.tau.family != "halfcauchy" or (
            len(np.unique(data.groups)) - len(flat.intersection(data.between_terms())) >= 2
        )
        powers = np.array([[0], [2]] if self.finite_variance else [[0]])
        self._integral = integrate(  # the second row makes the nodes cover the variances as well
            self.likelihood,
            priors,
            lambda fits: powers * np.log(np.hypot(fits.heterogeneity, self.likelihood.finest[0])),
            size,
        )
        weights = self._integral.weights
        self._all_weights = weights[0]
        matters = weights.max(axis=0) > (1e-9 if data.is_multilevel else 1e-12)
        self._fits = self._integral.fits.take(matters)
        self._weights = weights[0, matters] / weights[0, matters].sum()

    @property
    def log_marginal(self) -> float:
        return float(self._integral.log_totals[0])

    def _distribution(self, weights: Floats, new_study: bool) -> Distribution:
        return self._fits.mixture(self._weights, weights, new_study)

    def summary(self, weights: Floats | None = None, new_study: bool = False) -> Summary:
        summary = super().summary(weights, new_study)
        bounded = not new_study and self.priors.mean is not None
        return summary if self.finite_variance or bounded else replace(summary, sd=math.inf)

    def tau(self, level: int = 0) -> Summary:
        if self.priors.tau.is_none:
            return Summary(0.0, 0.0, 0.0, 0.0)
        if self.likelihood.has_grid:
            mass = self._integral.margin(self._all_weights, level)
            summary = self._integral.axes[level].summary(mass)
        else:
            sds = self.likelihood.parameters.reported(self._integral.fits.points)
            summary = weighted_summary(sds[:, level], self._all_weights, median=True)
        return summary if self.finite_variance else replace(summary, sd=math.inf)

    def typical_point(self) -> Floats:
        if self.likelihood.has_grid:
            return super().typical_point()
        each = (weighted_summary(x, self._weights, median=True) for x in self._fits.points.T)
        return np.array([summary.estimate for summary in each])

    def correlation(self, one: int, other: int) -> Summary:
        """Of two outcomes' true effects within a study."""
        values = self.likelihood.parameters.correlations(self._fits.points)[:, one, other]
        return weighted_summary(values, self._weights, median=True)

    @functools.cached_property
    def _for_rows(self) -> tuple[Floats, Fits]:
        """Weights and fits for work on every row, which a level's full grid would make slow."""
        if not self.likelihood.has_grid:  # equally weighted, and stratified by the heterogeneity
            order = np.argsort(self._fits.taus[:, 0])
            places = (np.arange(_FOR_ROWS) + 0.5) / _FOR_ROWS
            chosen = order[np.searchsorted(self._weights[order].cumsum(), places)]
            nodes, counts = np.unique(chosen, return_counts=True)
            return counts / _FOR_ROWS, self._fits.take(nodes)
        if not self.data.levels or self.data.k <= _FULL_GRID_UP_TO:
            return self._weights, self._fits
        axes = [
            axis.coarsest(self._integral.margin(self._all_weights, level))
            for level, axis in enumerate(self._integral.axes)
        ]
        fits, joint = _joint(self.likelihood, self.priors, axes)
        matters = joint > joint.max() + math.log(1e-5)
        return np.exp(joint[matters] - log_sum(joint[matters])), fits.take(matters)

    def shrunken(self) -> list[Summary]:
        weights, fits = self._for_rows
        found: dict[int, Summary] = {}
        for rows, means, sds in self.likelihood.true_effects(fits):
            found |= zip(rows.tolist(), mixture_summaries(weights, means, sds), strict=True)
        return [found[row] for row in range(self.data.k)]

    def true_effect_moments(self) -> Floats:
        """The posterior means of the rows' true effects, and their SDs."""
        weights, fits = self._for_rows
        moments = np.empty((2, self.data.k))
        for rows, means, sds in self.likelihood.true_effects(fits):
            moments[:, rows] = mixture_moments(weights, means, sds)
        return moments

    def _draw_nodes(self, size: int, rng: np.random.Generator) -> Fits:
        """From a much finer grid, as far as the coefficients' covariances fit in memory."""
        if not self.likelihood.has_grid:
            return self._fits.take(rng.choice(len(self._weights), size, p=self._weights))
        finer = min(300, 3000 // self.data.design.shape[1]) if self.data.levels else 4000
        axes = [replace(axis, size=finer) for axis in self._integral.axes]
        fits, joint = _joint(self.likelihood, self.priors, axes)
        return fits.take(rng.choice(len(joint), size, p=np.exp(joint - log_sum(joint))))

    def draws(self, size: int, with_studies: bool, rng: np.random.Generator) -> Draws:
        """Independent draws of the heterogeneity, and of β given it."""
        fits = self._draw_nodes(size, rng)
        noise = rng.standard_normal((*fits.coefficients.shape, 1))
        coefficients = fits.coefficients + (np.linalg.cholesky(fits.covariance) @ noise)[..., 0]
        return Draws(
            coefficients,
            fits.taus,
            rng.normal(coefficients[:, 0], fits.heterogeneity),
            self.likelihood.draw_true_effects(fits, coefficients, rng) if with_studies else None,
        )


def log_marginals(data: Data, priors: Priors, hypotheses: Sequence[Evidence]) -> Floats:
    """The log marginal likelihood under each hypothesis about the mean."""
    likelihood = Likelihood(data, replace(priors, mean=None).on_coefficients(data))

    def factor(evidence: Evidence) -> Callable[[Fits], Floats]:
        return lambda fits: evidence(fits.mean, fits.mean_se)

    return log_integrals(likelihood, priors, list(map(factor, hypotheses)))


def log_integrals(
    likelihood: Likelihood, priors: Priors, log_factors: Sequence[Callable[[Fits], Floats]]
) -> Floats:
    """Of the posterior times each factor. One that drives τ far out gets nodes of its own."""

    def each(fits: Fits) -> Floats:
        return np.array([factor(fits) for factor in log_factors])

    try:
        found = integrate(likelihood, priors, each, _FOR_TOTALS)
    except IntegrationError:
        if len(log_factors) == 1:
            raise
        return np.concatenate([log_integrals(likelihood, priors, [f]) for f in log_factors])
    totals, sizes = found.log_totals, 1 / (found.weights**2).sum(axis=1)
    if not likelihood.has_grid and len(rest := np.flatnonzero(sizes < _MIN_ESS * sizes[0])):
        totals[rest] = log_integrals(likelihood, priors, [log_factors[i] for i in rest.tolist()])
    return totals


def log_bf_heterogeneity(data: Data, priors: Priors) -> float:
    """For heterogeneity under its prior, against none at any level."""
    posterior = Bayesian(data, priors)
    return posterior.log_marginal - float(posterior.likelihood.on_grid().log_marginal[0])


def integrate_without_each(posterior: Bayesian, rows: Sequence[int]) -> Integral:
    """The whole posterior (row 0), then the posterior without each of `rows`."""

    def log_factors(fits: Fits) -> Floats:
        deleted = posterior.likelihood.deleted(fits)
        own = log_normal(deleted.residual[rows], 0.0, deleted.residual_variance[rows])
        return np.vstack([np.zeros(len(fits.taus)), -own])

    return integrate(posterior.likelihood, posterior.priors, log_factors)
