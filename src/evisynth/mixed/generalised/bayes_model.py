"""The Bayesian logistic or ordinal model, as a density of all but its random effects.

The effect δ is handled as in the linear model, through a normal likelihood for each draw. A draw
holds a nearby value δ*, and stands for L(δ) N(δ − δ*; 0, k²), whose integral over δ* is L(δ). With
k below the SE, the slope and curvature of log L at δ* give that product as a normal density.
"""

import math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from evisynth.core.arrays import Floats
from evisynth.core.distribution import Distribution, log_normal
from evisynth.design.focus import Focus
from evisynth.mixed.bayes_model import BayesProblem, Evaluated
from evisynth.mixed.design import Design
from evisynth.mixed.generalised.compiled import reporting
from evisynth.mixed.generalised.fit import GeneralisedFit
from evisynth.mixed.generalised.marginal import integrated
from evisynth.mixed.generalised.modes import find_modes
from evisynth.mixed.marginal import Conditional
from evisynth.mixed.posterior import EffectPosterior, PoorWeightsError
from evisynth.mixed.priors import Priors, VarianceSpace

_FARTHEST = 25.0  # of an SD's or a gap's coordinate; beyond it they underflow or overflow
_PINNED = 1e8  # the root precision of a coefficient that is sampled and not integrated out
_BATCH_TRIALS = 200_000
_CHECKED_DRAWS = 300
# Against quadrature, a shift of 0.12 SD left a Bayes factor 3% off, and one of 0.5 SD 16% or more.
_MAX_SHIFT, _MAX_SECOND = 0.25, 0.1


class PoorApproximationError(PoorWeightsError):
    cause = "Laplace's approximation is too coarse for these data"


def usual_priors(categories: int) -> Priors:
    """People differ more in their use of a rating scale than in their accuracy."""
    slope, intercept = Distribution.normal(0, 1), Distribution.normal(0, 2.5)
    return Priors(intercept, slope, sd=1.0 if categories == 2 else 2.0)


class GeneralisedBayes(BayesProblem):
    """A point holds the variances, the logs of the gaps between thresholds, and then the fixed
    effects in `to_basis`. Each threshold's distance below the central response has the intercept's
    prior, and they are in order."""

    fit: GeneralisedFit

    def __init__(self, design: Design, fit: GeneralisedFit, focus: Focus, priors: Priors) -> None:
        super().__init__(design, fit, focus, priors)
        self.prior_sds[-1] /= math.sqrt(len(fit.thresholds))  # the centre is their mean
        self.likelihood = likelihood = fit.profile.search.likelihood
        self.space = VarianceSpace(design.blocks, self._typical(), priors)
        self._gaps = slice(self.space.size, self.space.size + len(fit.thresholds) - 1)
        self._tested = design.fixed @ self.from_basis[:, -1]
        known = fit.profile.step.known[: len(self.to_basis), : len(self.to_basis)]
        weights = np.linalg.solve(likelihood.fixed_scale.T, self.to_basis[-1])
        self.kernel = min(math.sqrt(2 * weights @ known @ weights) / 2, 0.15 / self._tested.std())
        (location,), (root,) = self.for_likelihood(self.starts(Distribution.normal(0, 100))[:1])
        zeros = np.zeros(likelihood.effects)
        self.modes = find_modes(likelihood.rows, location, root, zeros, 1e-2).spherical

    def _typical(self) -> Floats:
        """The fitted SDs, each raised to about the least that the data could tell from 0."""
        shares = self.likelihood.rows.counts / len(self.design.response)
        weight = (1 - np.sum(shares**3)) / 3  # one trial's information
        fitted = np.concatenate([covariance.diagonal() for covariance in self.fit.covariances])
        resolution = [
            math.sqrt(2 * g.levels) / np.square(g.columns).sum(axis=0)
            for g in self.design.groupings
        ]
        sds = np.sqrt(fitted + np.concatenate(resolution) / weight) * self.widths
        return np.asarray(sds / np.sqrt(1 + np.square(sds / (2 * self.priors.sd))))

    @property
    def spreads(self) -> Floats:
        ses = np.sqrt((self.to_basis @ self.fit.covariance @ self.to_basis.T).diagonal())
        gaps = 1 / np.sqrt(self.likelihood.rows.counts[1:-1])
        return np.concatenate([np.full(self.space.size, 0.4), gaps, ses / 2])

    def starts(self, effect: Distribution) -> Floats:
        basis, se = self.to_basis @ self.fit.estimates, self.fit.contrast(self.to_basis[-1])[1]
        basis[-1] += (effect.mean - basis[-1]) * se**2 / (se**2 + effect.sd**2)
        rest = np.concatenate([np.log(np.diff(self.fit.thresholds)), basis])
        return np.array([[*self.space.point(sds), *rest] for sds in self.absorbing_sds(effect)])

    def thresholds(self, points: Floats) -> Floats:
        """They sum to 0."""
        steps = np.cumsum(np.pad(np.exp(points[:, self._gaps]), ((0, 0), (1, 0))), axis=1)
        return np.asarray(steps - steps.mean(axis=1, keepdims=True))

    def basis(self, points: Floats) -> Floats:
        return points[:, self._gaps.stop :]

    def own_parameters(self, points: Floats) -> dict[str, Floats]:
        return {"thresholds": self.thresholds(points)} if len(self.fit.thresholds) > 1 else {}

    def for_likelihood(self, points: Floats) -> tuple[Floats, Floats]:
        """Each point's location, and its factor of the covariance matrix."""
        factors = self.space.at(points).factors / self.widths[:, None]
        roots = self.likelihood.standardised([factors[:, s, s] for s in self.design.random_spans])
        coefficients = self.basis(points) @ self.from_basis.T
        return self.likelihood.location(coefficients, self.thresholds(points)), roots

    def log_prior(self, points: Floats) -> Floats:
        """Of all but the effect, up to a constant."""
        fixed = log_normal(self.basis(points)[:, :-1], self.prior_means, self.prior_sds**2)
        spread = -0.5 * np.square(self.thresholds(points) / self.priors.intercept.sd)
        parts = np.column_stack([fixed, spread, points[:, self._gaps]])
        return np.asarray(self.space.at(points).log_prior + parts.sum(axis=1))

    def integrated(self, points: Floats) -> Floats:
        """The rows of `marginal.integrated`, on all cores."""
        locations, roots = self.for_likelihood(points)
        cores, rows = os.cpu_count() or 1, self.likelihood.rows
        size = max(min(_BATCH_TRIALS // len(self._tested), len(points) // cores), 1)

        def batch(start: int) -> Floats:
            part = slice(start, start + size)
            return integrated(rows, locations[part], roots[part], self.modes, self._tested)

        results = []
        with reporting(lambda *_: self._advance(0)), ThreadPoolExecutor(cores) as pool:
            for result in pool.map(batch, range(0, len(points), size)):
                results.append(result)
                self._advance(len(result))
        return np.vstack(results).T

    def verify(self, posterior: EffectPosterior, rng: np.random.Generator) -> None:
        """Where the series' second term matters this much, the third may matter too."""
        points = posterior.draws(_CHECKED_DRAWS, rng).points
        second, effects = self.integrated(points)[1], points[:, -1]
        shift = abs(np.cov(second, effects)[0, 1]) / effects.std()
        size = np.abs(second).mean() / self.likelihood.rows.levels.sum()
        if shift > _MAX_SHIFT or size > _MAX_SECOND:
            raise PoorApproximationError(
                f"its correction moves the effect by {shift:.2f} SD, and the log-likelihood by "
                f"{size:.2f} for each subject or item"
            )

    def evaluate(self, points: Floats) -> Evaluated:
        kept = points.copy()
        kept[:, : self._gaps.stop] = points[:, : self._gaps.stop].clip(-_FARTHEST, _FARTHEST)
        log_likelihood, _, slope, curvature = self.integrated(kept)
        root = np.sqrt(curvature + self.kernel**-2)
        log_mass = log_likelihood + (slope / root) ** 2 / 2 - np.log(self.kernel * root)
        basis = self.basis(points)
        size = basis.shape[1]
        upper = np.tile(np.eye(size + 1) * _PINNED, (len(points), 1, 1))
        upper[:, : size - 1, -1] = basis[:, :-1] * _PINNED
        upper[:, -2, -2], upper[:, -2, -1] = root, root * basis[:, -1] + slope / root
        possible = (kept == points).all(axis=1)
        log_flat = np.where(possible, self.log_prior(kept) + log_mass, -np.inf)
        return Evaluated(points, log_flat, Conditional(log_mass, upper))
