"""A posterior over one or several variants of the meta-analysis, as weighted lattice nodes."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from evisynth.core.arrays import Bools, Floats, Ints
from evisynth.core.distribution import Distribution, log_normal, log_sum, mixture_summaries
from evisynth.core.progress import Progress
from evisynth.core.summary import TAILS, Summary
from evisynth.inference.cubature import Rule, integrate
from evisynth.inference.weights import MAX_PARETO_K, Weights
from evisynth.pooling.fit import Draws, Fit
from evisynth.pooling.reporting import FREE_STEP
from evisynth.pooling.variants import Parameters, Variants

_BINS = 48  # of a distribution's location; a new study's SD has a sixth as many
_FOR_STUDIES = 1000  # nodes
_FOR_NESTED_STUDIES = 250  # where each holds integrals within integrals


@dataclass(frozen=True)
class Nodes:
    """The nodes of some variants' rules, end to end, with their posterior weights."""

    which: Ints
    points: Floats
    weights: Floats

    @staticmethod
    def of(rules: Sequence[Rule], probabilities: Floats) -> "Nodes":
        which = np.repeat(np.arange(len(rules)), [len(rule.points) for rule in rules])
        weights = np.concatenate([rule.weights.normalised for rule in rules]) * probabilities[which]
        kept = weights > 1e-12 * weights.sum()
        points = np.concatenate([rule.points for rule in rules])
        return Nodes(which[kept], points[kept], weights[kept] / weights[kept].sum())


def weighed(
    variants: Variants,
    sums: Sequence[Bools],
    size: int,
    progress: Progress,
    is_needed: Callable[[Floats], bool] = lambda _: True,
) -> tuple[list[Rule], Floats]:
    """Rules that are accurate for each of these sums of variants, and log prior × evidence."""
    log_priors = np.log([variant.account.prior for variant in variants.variants])

    def shares(log_evidence: Floats) -> Floats:
        logs = np.where(sums, log_priors + log_evidence, -np.inf)
        found = np.exp(logs - log_sum(logs)[:, None]).max(axis=0)
        return found if is_needed(log_priors + log_evidence) else np.zeros_like(found)

    if variants.data.k > 100 or variants.depth > 1:  # it is all but normal, or slow to find
        size //= 2
    rules = integrate(variants.log_density, variants.free, shares, size, progress)
    return rules, log_priors + np.array([rule.weights.log_evidence for rule in rules])


def weighted_summary(values: Floats, weights: Floats, median: bool = False) -> Summary:
    order = np.argsort(values)
    below = np.cumsum(weights[order]) - weights[order] / 2
    middle, lower, upper = np.interp((0.5, *TAILS), below, values[order]).tolist()
    mean = float(weights @ values)
    sd = math.sqrt(weights @ (values - mean) ** 2)
    return Summary(middle if median else mean, sd, lower, upper)


class Integrated(Fit):
    def __init__(self, variants: Variants, nodes: Nodes) -> None:
        self.data, self.variants, self._nodes = variants.literature.data, variants, nodes
        self._weights = nodes.weights
        found = [(at.coefficients, at.taus) for at in variants.batches(nodes.which, nodes.points)]
        self.coefficients, self.taus = map(np.concatenate, zip(*found, strict=True))

    def after(self, estimate: float, se: float) -> Summary:
        """The mean once one more study is added, which is reported whatever it finds."""
        variances = self._new_study_sds() ** 2 + se**2
        terms = log_normal(estimate, self.coefficients[:, :1], variances) + self.variants.log_shares
        logs = np.log(self._weights) + log_sum(terms)
        return weighted_summary(self.coefficients[:, 0], np.exp(logs - log_sum(logs)))

    def fitted(self) -> Floats:
        """The posterior mean at each row's moderators, free of any inflation."""
        return np.asarray(self.data.design @ (self._weights @ self.coefficients))

    def _new_study_sds(self) -> Floats:
        """For each node, and each normal part of the study effects."""
        outer = (self.taus[:, 1:] ** 2).sum(axis=1, keepdims=True)
        return np.asarray(np.sqrt((self.taus[:, :1] * self.variants.widths) ** 2 + outer))

    def _distribution(self, weights: Floats, new_study: bool) -> Distribution:
        """A normal for each bin of nodes, with their mean and variance, and smoothed a little."""
        values, masses = self.coefficients @ weights, self._weights
        summary = weighted_summary(values, masses)
        spread = (summary.upper - summary.lower) / 4
        places = np.arcsinh((values - summary.estimate) / (2 * spread))
        bins = np.round(places * _BINS / (12 if new_study else 4)).astype(np.intp)
        added = np.zeros(len(values))
        if new_study:
            sds = self._new_study_sds()
            masses = np.outer(masses, np.exp(self.variants.log_shares)).ravel()
            values, bins = values.repeat(sds.shape[1]), bins.repeat(sds.shape[1])
            added = sds.ravel() ** 2
            rank = np.round(np.log1p(added / spread**2) / 0.8).astype(np.intp)
            bins = (bins - bins.min()) * (np.ptp(rank) + 1) + rank
        bins = np.unique(bins, return_inverse=True)[1]
        mass = np.bincount(bins, masses)
        means = np.bincount(bins, masses * values) / mass
        variances = np.bincount(bins, masses * ((values - means[bins]) ** 2 + added)) / mass
        # Each is widened to meet its neighbours, and all are drawn in to keep the variance.
        blur = (4 / _BINS) ** 2 * (4 * spread**2 + (means - summary.estimate) ** 2) / 4
        between = mass @ (means - summary.estimate) ** 2
        shrink = math.sqrt(max(1 - float(mass @ blur / between), 0))
        means = summary.estimate + shrink * (means - summary.estimate)
        return Distribution.mixture(mass * (mass > 1e-9), means, np.sqrt(variances + blur))

    def tau(self, level: int = 0) -> Summary:
        return weighted_summary(self.taus[:, level], self._weights, median=True)

    def delta(self) -> Summary:
        """The relative chance that a result which fails the free step is reported."""
        deltas = FREE_STEP.increments(self._nodes.points[:, -1:])[:, 0]
        return weighted_summary(deltas, self._weights, median=True)

    def _by_study(
        self, nodes: Ints, find: Callable[[Parameters, Floats, Floats], Floats]
    ) -> Floats:
        """The mean of `find` (…, node, point, row) over the groups' effects, at these points."""
        variants = self.variants

        def mean(at: Parameters) -> Floats:
            groups, rows = variants.group_nodes(at), at.expected.shape
            each = groups.by_row(at.taus) if groups else (np.ones(rows), *np.zeros((2, *rows)))
            masses, shifts, effects = (values.reshape(-1, *rows) for values in each)
            return np.asarray((find(at, at.expected + shifts, effects) * masses).sum(axis=-3))

        found = variants.each(mean, self._nodes.which[nodes], self._nodes.points[nodes])
        return np.concatenate(found, axis=-2)[..., np.argsort(variants.order)]

    def _true_effects(self, nodes: Ints) -> tuple[Floats, Floats]:
        """Each one's mean and SD at these nodes. Given its estimate, selection tells no more."""
        variants = self.variants

        def moments(at: Parameters, centres: Floats, group_effects: Floats) -> Floats:
            residuals = variants.data.y - centres
            squares, sums = residuals**2, np.zeros((3, *residuals.shape))
            for variance, height in zip(*variants.parts(at), strict=True):
                share = np.exp(squares * (-0.5 / variance)) * height + 1e-300
                for total in sums:  # of the share times each power of the part's pull
                    total += share
                    share *= 1 - variants.own_variance / variance
            pull, square = sums[1:] / sums[0]
            means = at.coefficients @ variants.data.design.T + group_effects - origin
            means += pull * residuals
            spread = (square - pull**2) * squares + pull * variants.own_variance
            return np.array([means, means**2 + spread])

        origin = float(self._weights @ self.coefficients[:, 0])
        mean, square = self._by_study(nodes, moments)
        return origin + mean, np.sqrt(np.maximum(square - mean**2, 1e-12 * self.data.se**2))

    def _evenly(self, size: int) -> Ints:
        """Equally weighted nodes, stratified by the heterogeneity."""
        order = np.argsort((self.taus**2).sum(axis=1))
        places = np.searchsorted(np.cumsum(self._weights[order]), (np.arange(size) + 0.5) / size)
        return np.sort(order[places])

    def _thinned(self, size: int) -> tuple[Ints, Floats]:
        """At most so many nodes, and their weights."""
        size = _FOR_NESTED_STUDIES if self.variants.depth > 1 else size
        if size >= len(self._weights):
            return np.arange(len(self._weights)), self._weights
        nodes, counts = np.unique(self._evenly(size), return_counts=True)
        return nodes, counts / size

    def shrunken(self) -> list[Summary]:
        nodes, weights = self._thinned(_FOR_STUDIES)
        means, sds = self._true_effects(nodes)
        return mixture_summaries(weights, means.T, sds.T)

    def draws(self, size: int, with_studies: bool, rng: np.random.Generator) -> Draws:
        nodes, shuffled = self._evenly(size), rng.permutation(size)
        parts = rng.choice(len(self.variants.widths), size, p=np.exp(self.variants.log_shares))
        new_study = rng.normal(self.coefficients[nodes, 0], self._new_study_sds()[nodes, parts])
        return Draws(
            self.coefficients[nodes][shuffled],
            self.taus[nodes][shuffled],
            new_study[shuffled],
            rng.normal(*self._true_effects(nodes))[shuffled] if with_studies else None,
        )

    @functools.cached_property
    def left_out(self) -> tuple[Floats, Bools]:
        """Each row's log density given the others, and whether its weights can be trusted."""

        def reciprocal(at: Parameters, centres: Floats, _: Floats) -> Floats:
            logs = self.variants.pointwise(at, centres) + np.log(self.variants.data.se)
            return np.exp(np.minimum(-logs, 700))

        nodes, weights = self._thinned(len(self._weights))
        ratios = self._by_study(nodes, reciprocal).T * weights
        logs = np.log(np.maximum(ratios, 1e-300))
        reliable = np.array([Weights(row).pareto_k <= MAX_PARETO_K for row in logs])
        return -log_sum(logs) - np.log(self.data.se), reliable
