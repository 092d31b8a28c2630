"""Averaging over selective reporting (Bartoš et al. 2023, Research Synthesis Methods 14).

The 36 models cross an effect or none, heterogeneity or none, and nine accounts of bias.
"""

import functools
import itertools
import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_ndtr, ndtri

from evisynth.core.arrays import Bools, Floats
from evisynth.core.distribution import Distribution, log_sum
from evisynth.core.progress import Progress, silent
from evisynth.core.summary import Summary
from evisynth.pooling.integrated import Integrated, Nodes, weighed, weighted_summary
from evisynth.pooling.literature import Literature
from evisynth.pooling.priors import Priors
from evisynth.pooling.reporting import Account, dirichlet
from evisynth.pooling.screening import shows_no_bias
from evisynth.pooling.skewness import log_bf_skewed
from evisynth.pooling.variants import Heterogeneity, Variant, Variants, separate_priors

TAU_SCALE = 0.15  # of the inverse-gamma(1) prior, for standardised differences
_LOG_THRESHOLD = math.log(3)
_SCREEN_FROM = 50
_NODES = 512
_EDGES = np.array([0, 0.025, 0.05, 0.5, 0.95, 0.975, 1])  # one-sided p values, at every step


@dataclass(frozen=True)
class ReportingChance:
    """For results whose one-sided p value lies in this range, relative to the smallest."""

    p_from: float
    p_to: float
    chance: Summary


class Ensemble:
    """All 36 models. A prior on the mean replaces the usual one, and so does a stated one on τ."""

    def __init__(
        self,
        literature: Literature,
        priors: Priors,
        stated_tau: bool = False,
        progress: Progress = silent,
        only_if_biased: bool = False,
    ) -> None:
        variants = [
            Variant(replace(account, is_uniform=True), mean, heterogeneous)
            for account, heterogeneous, mean in itertools.product(
                literature.accounts, (False, True), (0.0, None)
            )
        ]
        mean_prior = priors.mean or Distribution.normal(0, literature.unit)
        tau_prior = (
            priors.tau if stated_tau else f"inverse-gamma(1, {TAU_SCALE * literature.unit:.4g})"
        )
        self.priors = {"mean": str(mean_prior), "tau": str(tau_prior)}
        self._variants = Variants(
            literature,
            variants,
            replace(priors, mean=mean_prior),
            separate_priors(priors.taus(literature.data))
            if stated_tau
            else _inverse_gamma(TAU_SCALE * literature.unit),
        )
        self.effect, self.heterogeneous, self.biased = margins = np.array(
            [(v.mean is None, v.heterogeneous, v.account.size > 0) for v in variants]
        ).T

        def is_needed(logs: Floats) -> bool:
            """Laplace's approximation is enough to tell that the Bayes factor is far below 3."""
            return not only_if_biased or _log_odds(logs, self.biased) > math.log(1.2)

        self._rules, self._logs = weighed(
            self._variants,
            [*margins, *~margins, self.effect & self.biased],
            _NODES,
            progress,
            is_needed,
        )
        self.probabilities = np.exp(self._logs - log_sum(self._logs))

    def log_bf(self, models: Bools, among: Bools | slice = slice(None)) -> float:
        """For these models against the rest, which are as probable beforehand."""
        return _log_odds(self._logs[among], models[among])

    @functools.cached_property
    def is_skewed(self) -> bool:
        """Whether skewed true effects are evident, and explain about as much as bias or more."""
        skewed = log_bf_skewed(self._variants.literature)
        return skewed > max(_LOG_THRESHOLD, self.log_bf(self.biased) - _LOG_THRESHOLD)

    @property
    def calls_for_adjusting(self) -> bool:
        return self.log_bf(self.biased) > _LOG_THRESHOLD and not self.is_skewed

    @property
    def shows_bias(self) -> bool:
        """No effect with some bias can mimic a small effect, so those with one must agree."""
        return self.calls_for_adjusting and self.log_bf(self.biased, self.effect) > _LOG_THRESHOLD

    def given(self, models: Bools) -> Integrated:
        logs = np.where(models, self._logs, -np.inf)
        return Integrated(self._variants, Nodes.of(self._rules, np.exp(logs - logs.max())))

    def mean(self) -> Summary:
        """With a point at 0 for the models that have no effect."""
        nodes = Nodes.of(self._rules, self.probabilities)
        means = Integrated(self._variants, nodes).coefficients[:, 0]
        return weighted_summary(np.where(self.effect[nodes.which], means, 0.0), nodes.weights)

    def by_account(self) -> list[tuple[Account, float]]:
        """Each one with its posterior probability."""
        accounts = self._variants.literature.accounts
        totals = self.probabilities.reshape(len(accounts), -1).sum(axis=1)
        return list(zip(accounts, totals.tolist(), strict=True))

    def reporting_chances(self) -> list[ReportingChance]:
        nodes, z = Nodes.of(self._rules, self.probabilities), -ndtri((_EDGES[1:] + _EDGES[:-1]) / 2)
        batches = self._variants.batches(nodes.which, nodes.points)
        chances = np.concatenate([at.increments @ at.account.passes(z) for at in batches])
        return [
            ReportingChance(low, high, weighted_summary(column.clip(0, 1), nodes.weights))
            for (low, high), column in zip(
                itertools.pairwise(_EDGES.tolist()), chances.T, strict=True
            )
        ]


def ensemble_if_biased(
    literature: Literature, priors: Priors, stated_tau: bool, progress: Progress = silent
) -> Ensemble | None:
    """The 36 models if their Bayes factor for bias passes 3, found with the least work."""
    if literature.data.k > _SCREEN_FROM and shows_no_bias(literature):
        return None
    ensemble = Ensemble(literature, priors, stated_tau, progress, only_if_biased=True)
    return ensemble if ensemble.log_bf(ensemble.biased) > _LOG_THRESHOLD else None


def _log_odds(logs: Floats, models: Bools) -> float:
    return float(log_sum(logs[models]) - log_sum(logs[~models]))


def _inverse_gamma(scale: float) -> Heterogeneity:
    """On the total SD, with all ways of sharing its variance among the levels equally likely."""

    def taus(scores: Floats) -> Floats:
        total = -scale / log_ndtr(scores[:, :1].clip(-1e6, 8))
        return np.asarray(total * np.sqrt(dirichlet(scores[:, 1:])))

    return taus
