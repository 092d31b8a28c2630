"""The meta-analysis by NUTS: normal or Student-t study effects, or selective reporting."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evisynth.core.arrays import Bools, Floats, Ints
from evisynth.core.distribution import Distribution, log_normal, log_sum
from evisynth.core.errors import EvisynthError
from evisynth.core.progress import Progress
from evisynth.core.summary import Summary, Z
from evisynth.inference.nuts import flat_draws, sample
from evisynth.inference.weights import MAX_PARETO_K, Weights
from evisynth.pooling.bayes import Bayesian
from evisynth.pooling.fit import Draws, Fit
from evisynth.pooling.influence import leave_one_out
from evisynth.pooling.integrated import Integrated, weighted_summary
from evisynth.pooling.literature import Literature
from evisynth.pooling.priors import Priors
from evisynth.pooling.reporting import FREE_STEP, LOG_DELTA_SD
from evisynth.pooling.variants import STUDENT_DF

MAX_STUDIES = 5000
_KERNEL = 0.15


@dataclass(frozen=True)
class LooComparison:
    """Expected log predictive density of this model less the normal model's; above 0 favours it."""

    elpd: float
    elpd_normal: float
    difference: float
    difference_se: float
    unreliable: int  # studies with Pareto k above 0.7


class Sampled(Fit):
    """Study effects are integrated out, so the sampler meets no funnel between them and τ."""

    def __init__(
        self, literature: Literature, priors: Priors, family: str, seed: int, progress: Progress
    ) -> None:
        data = literature.data
        if data.k > MAX_STUDIES:
            raise EvisynthError(
                f"PyMC is used for at most {MAX_STUDIES:,} studies.",
                "Leave out {option}.",
                "engine",
            )
        self.data, self.priors, self.family, self._literature = data, priors, family, literature
        # Student's t is a mixture of normals, which the sampling error simply widens.
        self._effects = _student_effects() if family == "student-t" else Distribution.normal(0, 1)
        self._own_variance = data.own_variance
        model = self._model()
        self.tree, self.diagnostics = sample(
            model, seed, [rv.name for rv in model.free_RVs], progress
        )
        self.coefficients = flat_draws(self.tree, "coefficients")
        self.taus = flat_draws(self.tree, "taus")
        self._rng = np.random.default_rng(seed)
        widths = self._rng.choice(self._effects.sds, len(self.taus), p=self._effects.weights)
        self._new_sd = np.hypot(self.taus[:, 0] * widths, np.linalg.norm(self.taus[:, 1:], axis=1))
        self.true_effects = self._draw_true_effects()

    def _model(self) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        data, prior = self.data, self.priors.tau
        # In units of the data's spread, on orthogonal columns, so that any unit does as well.
        spread = float(max(np.median(data.se), data.y.std()))
        basis = np.linalg.inv(np.linalg.qr(data.design / spread, mode="r"))
        start = np.linalg.lstsq(data.design, data.y)[0]
        with pm.Model() as model:
            scales = np.array([each.scale for each in self.priors.taus(data)]) / spread
            scaled = (pm.HalfNormal if prior.family == "halfnormal" else pm.HalfCauchy)(
                "scaled_taus", scales, initval=np.full(len(scales), 0.5)
            )
            taus = pm.Deterministic("taus", scaled * spread)
            coefficients = start + pt.dot(basis, pm.Flat("rotated", shape=len(start)))
            expected = pt.dot(data.design, coefficients)
            for level, codes in enumerate(data.levels, 1):
                # The clusters' average is kept apart, as the data cannot tell it from the mean.
                n = int(codes.max()) + 1
                expected += taus[level] * pm.ZeroSumNormal(f"clusters_{level}", shape=n)[codes]
                average = taus[level] / math.sqrt(n) * pm.Normal(f"average_{level}")
                coefficients -= average * np.eye(len(start))[0]
            pm.Deterministic("coefficients", coefficients)
            for column, normal in self.priors.on_coefficients(data).items():
                pm.Potential(
                    f"prior_{column}",
                    -0.5 * ((coefficients[column] - normal.mean) / normal.sd) ** 2,
                )
            centre = pm.Deterministic("expected", expected)
            if data.sample is not None:
                shared = pm.Normal("samples", shape=int(data.sample.max()) + 1)
                centre += data.loading * shared[data.sample]
            centre = pm.Deterministic("centre", centre)
            sds = pt.sqrt(self._own_variance[:, None] + (taus[0] * self._effects.sds) ** 2)
            terms = pm.logp(pm.Normal.dist(centre[:, None], sds), data.y[:, None])
            pointwise = pt.logsumexp(terms + np.log(self._effects.weights), axis=1)
            if self.family == "selection":
                log_delta = pm.Normal("log_delta", 0, LOG_DELTA_SD)
                sign = self._literature.direction
                z = (sign * centre - Z * self._literature.null_se) / sds[:, 0]
                passing, failing = (pm.logcdf(pm.Normal.dist(), side * z) for side in (1, -1))
                pointwise += (1 - FREE_STEP.passes(sign * self._literature.z)[1]) * log_delta
                pointwise -= pt.logaddexp(passing, log_delta + failing)
            pm.Potential("likelihood", pm.Deterministic("pointwise", pointwise).sum())
        return model

    def _draw_true_effects(self) -> Floats:
        """For each draw: the mixture component, then the study effect given it."""
        effects = flat_draws(self.tree, "expected").copy()
        residuals = self.data.y - flat_draws(self.tree, "centre")
        variances = (self.taus[:, :1] * self._effects.sds) ** 2
        for row, own in enumerate(self._own_variance):
            odds = np.log(self._effects.weights) + log_normal(
                residuals[:, [row]], 0, variances + own
            )
            chances = np.exp(odds - log_sum(odds)[:, None]).cumsum(axis=1)[:, :-1]
            chosen: Ints = (chances < self._rng.random((len(odds), 1))).sum(axis=1)
            variance = variances[np.arange(len(odds)), chosen]
            share = variance / (variance + own)
            effects[:, row] += self._rng.normal(share * residuals[:, row], np.sqrt(share * own))
        return effects

    def _distribution(self, weights: Floats, new_study: bool) -> Distribution:
        """Narrow kernels on the draws, drawn in so that the mean and the variance are kept."""
        draws = self.coefficients @ weights
        centres = draws.mean() + math.sqrt(1 - _KERNEL**2) * (draws - draws.mean())
        sds = np.hypot(_KERNEL * draws.std(), new_study * self._new_sd)
        return Distribution.mixture(1.0, centres, sds)

    def draws(self, size: int, with_studies: bool, rng: np.random.Generator) -> Draws:
        new_study = rng.normal(self.coefficients[:, 0], self._new_sd)
        return Draws(
            self.coefficients, self.taus, new_study, self.true_effects if with_studies else None
        )

    def tau(self, level: int = 0) -> Summary:
        return _median_summary(self.taus[:, level])

    def delta(self) -> Summary:
        return _median_summary(np.exp(flat_draws(self.tree, "log_delta")))

    def shrunken(self) -> list[Summary]:
        return [
            replace(_median_summary(draws), estimate=float(draws.mean()))
            for draws in self.true_effects.T
        ]

    @property
    def left_out(self) -> tuple[Floats, Bools]:
        """Each row's log density given the others, and whether its weights can be trusted."""
        weights = [Weights(-logs) for logs in flat_draws(self.tree, "pointwise").T]
        return -np.array([w.log_evidence for w in weights]), np.array(
            [w.pareto_k <= MAX_PARETO_K for w in weights]
        )


def compare_with_normal(fit: Sampled | Integrated, priors: Priors) -> LooComparison:
    """This model's leave-one-out by importance weights, against the normal model's exact one."""
    normal = leave_one_out(Bayesian(fit.data, priors))
    ours, reliable = (values[list(normal)] for values in fit.left_out)
    theirs = np.array([row.log_density for row in normal.values()])
    return LooComparison(
        float(ours.sum()),
        float(theirs.sum()),
        float((ours - theirs).sum()),
        math.sqrt(len(ours) * (ours - theirs).var()),
        int((reliable == 0).sum()),
    )


def _student_effects() -> Distribution:
    """Every other normal of the mixture: the density keeps three digits, at half the cost."""
    fine = Distribution.student(STUDENT_DF, 0, 1)
    return Distribution.mixture(fine.weights[::2], 0, fine.sds[::2])


def _median_summary(draws: Floats) -> Summary:
    return weighted_summary(draws, np.full(len(draws), 1 / len(draws)), median=True)
