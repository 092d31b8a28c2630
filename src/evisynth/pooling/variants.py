"""The joint density of meta-analyses that are not normal: selective reporting, or heavy tails.

The coefficients are written as deviations from their normal-theory estimates, in units of their
SEs, and all else as normal scores of its prior: the density is then nearly a standard normal one,
with no funnel between the mean and τ. The groups' effects are integrated out.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evisynth.core.arrays import Bools, Floats, Ints, keep_freed_memory
from evisynth.core.distribution import LOG_2PI, log_normal
from evisynth.core.threads import in_threads
from evisynth.pooling import nesting
from evisynth.pooling.literature import Literature
from evisynth.pooling.nesting import Effects, GroupNodes, Rule
from evisynth.pooling.priors import Priors, TauPrior
from evisynth.pooling.reporting import UNBIASED, Account, half_cauchy

STUDENT_DF = 4
_BATCH = 30_000  # points × rows × nodes at a time, which stays in the cache

# From normal scores to the SDs between estimates and at each level, one point to a row.
Heterogeneity = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Variant:
    account: Account = UNBIASED
    mean: float | None = None  # None leaves it to its prior
    heterogeneous: bool = True


@dataclass(frozen=True)
class Parameters:
    """One point to a row. The arrays from `expected` on have a column for each estimate."""

    account: Account
    increments: Floats
    effects: Sequence[Effects]  # of the groups, the innermost first
    coefficients: Floats
    taus: Floats
    log_prior: Floats
    expected: Floats  # with any inflation
    variance: Floats  # given the groups' effects


def separate_priors(priors: Sequence[TauPrior]) -> Heterogeneity:
    if not priors:
        return np.zeros_like
    return lambda scores: np.column_stack(list(map(TauPrior.quantiles, priors, scores.T)))


# For the integral over the widest group's effect, and for those inside it.
_NORMAL_RULES = Rule.hermite(0, 2), Rule.hermite(0, 2)
_SELECTION_RULES = {  # up to so many studies, since their errors add up
    most: (Rule.hermite(rounds, size), Rule.hermite(0, 5))
    for most, rounds, size in ((20, 1, 4), (100, 1, 5), (math.inf, 2, 6))
}
_STUDENT_RULES = Rule.stretched(0, 11, 1.1, 3.0), Rule.hermite(0, 5)


class Variants:
    """Points hold the coefficients' deviations, then scores for the SDs, then the account's.

    Unless `every_level` is set, only the outermost level links the estimates, and any inner one's
    variance is counted with their own.
    """

    def __init__(
        self,
        literature: Literature,
        variants: Sequence[Variant],
        priors: Priors,
        heterogeneity: Heterogeneity,
        student: bool = False,
        every_level: bool = False,
    ) -> None:
        self.literature, self.variants, self.student = literature, variants, student
        self._heterogeneity = heterogeneity
        data = literature.data
        inner = [c for c in (data.sample, *data.levels) if every_level and c is not None]
        self.order = np.lexsort([*inner, data.groups])
        self.data = data = literature.data.take(self.order)
        self._z, self._null_se = literature.z[self.order], literature.null_se[self.order]
        self._tiers = (nesting.every_tier if every_level else nesting.widest_tier)(data)
        self.depth = len(self._tiers)
        shared = sum((tier.shared_error**2 for tier in self._tiers), np.zeros(data.k))
        self.own_variance = data.se**2 - shared

        self._terms, self._sds = data.design.shape[1], 1 + len(data.levels)
        self._prior_mean, self._prior_precision = np.zeros((2, self._terms))
        for column, prior in priors.on_coefficients(data).items():
            self._prior_mean[column], self._prior_precision[column] = prior.mean, prior.sd**-2
        self._products = (data.design[:, :, None] * data.design[:, None]).reshape(data.k, -1)

        kinds = [(v.account, v.heterogeneous or bool(shared.any())) for v in variants]
        self._kinds, self._kind = kinds, np.array([kinds.index(kind) for kind in kinds])
        self._means = np.array([v.mean for v in variants], float)
        self._heterogeneous = np.array([v.heterogeneous for v in variants])
        # A fixed mean's coordinate is not integrated over, which takes its normal constant away.
        self._scores = self.free[:, self._terms :].sum(axis=1) - ~np.isnan(self._means)
        sizes, unit = literature.imprecision[self.order] / literature.unit, literature.unit
        self._inflations = np.array(
            [
                literature.direction * unit * v.account.slope_scale * sizes**v.account.power
                for v in variants
            ]
        )

        self._anchor, self.widths, self.log_shares = data.y, np.ones(1), np.zeros(1)
        if student:
            # Normal theory only places the nodes, and does so better with outliers drawn in.
            fitted = data.design @ np.linalg.lstsq(data.design, data.y)[0]
            fitted = fitted + np.median(data.y - fitted)
            reach = 4 * (np.median(np.abs(data.y - fitted)) + data.se)
            self._anchor = data.y.clip(fitted - reach, fitted + reach)
            # t is a normal with a gamma precision: the trapezoid rule in its log, past any outlier.
            farthest = max(8, 2 * math.log(1 + 5 * np.ptp(data.y) / np.median(data.se)))
            logs = np.arange(1.5, -farthest, -1.0)
            self.widths, shares = np.exp(-logs / 2), STUDENT_DF / 2 * (logs - np.exp(logs))
            self.log_shares = shares - nesting.log_total(shares)

    @property
    def free(self) -> Bools:
        """The coordinates that each variant has."""
        most = max(variant.account.size for variant in self.variants)
        return np.array(
            [
                [v.mean is None, *[True] * (self._terms - 1), *[v.heterogeneous] * self._sds]
                + [i < v.account.size for i in range(most)]
                for v in self.variants
            ]
        )

    def log_density(self, which: Ints, points: Floats) -> Floats:
        def find(at: Parameters) -> Floats:
            nodes = self.group_nodes(at)
            logs = nodes.log_likelihood if nodes else self.pointwise(at, at.expected)
            return np.asarray(at.log_prior + logs.sum(axis=-1))

        return np.concatenate(self.each(find, which, points))

    def each(
        self, find: Callable[[Parameters], Floats], which: Ints, points: Floats
    ) -> list[Floats]:
        """`find` for every batch. Long work is shared among the cores."""

        def part(first: int) -> list[Floats]:
            return list(map(find, self.batches(which[first:][:size], points[first:][:size])))

        size = 2 * self._batch_size
        if len(which) <= size:
            return part(0)
        keep_freed_memory()
        errors = np.errstate(**np.geterr())  # which a new thread would not inherit
        parts = in_threads(errors(part), range(0, len(which), size), is_large=True)
        return list(itertools.chain(*parts))

    @functools.cached_property
    def _batch_size(self) -> int:
        nodes = nesting.node_count(self._rules(self.variants[0].account))
        return max(1, _BATCH // (self.data.k * (1 + nodes // 3)))

    def batches(self, which: Ints, points: Floats) -> Iterator[Parameters]:
        """The points in order, in runs that share an account and the need for groups' effects."""
        step = self._batch_size
        for first in range(0, len(which), step):
            own, chunk = which[first : first + step], points[first : first + step]
            effects, arrays = self._parameters(own, chunk)
            breaks = np.flatnonzero(np.diff(self._kind[own])) + 1
            for run in itertools.starmap(slice, itertools.pairwise([0, *breaks, len(own)])):
                account, grouped = self._kinds[self._kind[own[run.start]]]
                increments = account.increments(chunk[run, self._terms + self._sds :])
                groups = [each.at(run) for each in effects if grouped]
                yield Parameters(account, increments, groups, *(a[run] for a in arrays))

    def _effects(self, taus: Floats) -> tuple[list[Effects], Floats]:
        """Each tier's, and the variance of the estimates given them."""
        linked = [tier.level for tier in self._tiers if tier.level]
        variance = self.own_variance + (np.delete(taus, linked, 1) ** 2).sum(axis=1, keepdims=True)
        loadings = []
        for tier in self._tiers:
            # A lone outlier's effect would have two peaks; added to its variance, it is exact.
            alone = tier.variance(taus) * (tier.is_alone & self.student)
            loadings.append(np.sqrt(tier.variance(taus) - alone + tier.shared_error**2))
            variance = variance + alone
        effects: list[Effects] = []
        for tier, loading in zip(self._tiers, loadings, strict=True):
            effects.append(Effects.of(tier, loading, variance, effects))
        return effects, variance

    def _parameters(self, which: Ints, points: Floats) -> tuple[list[Effects], tuple[Floats, ...]]:
        """The fields of `Parameters`, from the effects on."""
        data, terms = self.data, self._terms
        means, heterogeneous = self._means[which], self._heterogeneous[which]
        taus = self._heterogeneity(points[:, terms : terms + self._sds]) * heterogeneous[:, None]
        effects, variance = self._effects(taus)
        inflation = np.zeros((1, data.k))
        if self._inflations.any():
            inflation = half_cauchy(points[:, [terms + self._sds]]) * self._inflations[which]

        # Generalised least squares, with Woodbury's identity for each group.
        residuals = self._anchor - inflation
        information = ((1 / variance) @ self._products).reshape(-1, terms, terms)
        score = (residuals / variance) @ data.design
        for each in effects:
            pulls = each.tier.sums(each.pull[..., None] * data.design, 1) * each.width[..., None]
            information -= pulls.mT @ pulls
            score -= ((each.centre(residuals) / each.width)[:, None] @ pulls)[:, 0]

        # A fixed mean has a prior that is too narrow to tell from a point.
        fixed = ~np.isnan(means)
        precision = np.tile(self._prior_precision, (len(taus), 1))
        prior_mean = np.tile(self._prior_mean, (len(taus), 1))
        precision[fixed, 0], prior_mean[fixed, 0] = 1e10 * information[fixed, 0, 0], means[fixed]
        information += precision[:, None] * np.eye(terms)
        coefficients, log_det = _deviated(
            information, score + precision * prior_mean, points[:, :terms]
        )
        proper = np.where(precision > 0, precision, 2 * np.pi)  # a flat prior has density 1
        log_prior = np.log(proper) - LOG_2PI - precision * (coefficients - prior_mean) ** 2
        scores = self._scores[which]
        log_prior = log_prior.sum(axis=1) - log_det - (points[:, terms:] ** 2).sum(axis=1)
        log_prior, expected = 0.5 * (log_prior - LOG_2PI * scores), coefficients @ data.design.T
        return effects, (coefficients, taus, log_prior, expected + inflation, variance)

    def parts(self, at: Parameters) -> tuple[Floats, Floats]:
        """For each normal part of the study effects: y's variance, and share × peak density."""
        variances = at.variance + (self.widths**2 - 1)[:, None, None] * at.taus[:, :1] ** 2
        return variances, np.exp(self.log_shares)[:, None, None] / np.sqrt(2 * np.pi * variances)

    def pointwise(self, at: Parameters, centres: Floats) -> Floats:
        """The log density of each estimate about its centre, given that it was reported."""
        if self.student:
            return _log_mixture((self.data.y - centres) ** 2, *self.parts(at))
        logs = log_normal(self.data.y, centres, at.variance)
        if at.account.steps:
            sign = self.literature.direction
            sds = np.sqrt(at.variance)
            reported = at.account.chance(at.increments, sign * centres, sds, self._null_se)
            logs += np.log(at.increments @ at.account.passes(sign * self._z) / reported)
        return logs

    def _rules(self, account: Account) -> Sequence[Rule]:
        """For each tier, the innermost first."""
        plain = _STUDENT_RULES if self.student else _NORMAL_RULES
        selection = next(rules for most, rules in _SELECTION_RULES.items() if self.data.k <= most)
        widest, inner = selection if account.steps else plain
        return [widest if tier is self._tiers[-1] else inner for tier in self._tiers]

    def group_nodes(self, at: Parameters) -> GroupNodes | None:
        if not at.effects:
            return None
        tiers = list(zip(at.effects, self._rules(at.account), strict=True))
        pointwise = functools.partial(self.pointwise, at)
        return nesting.group_nodes(pointwise, at.expected, self._anchor, tiers)


def _log_mixture(squares: Floats, variances: Floats, heights: Floats) -> Floats:
    """In place, since nearly all the time of a Student-t fit goes here."""
    total, term = np.full_like(squares, 1e-300), np.empty_like(squares)
    for rate, height in zip(-0.5 / variances, heights, strict=True):
        np.exp(np.multiply(squares, rate, out=term), out=term)
        total += np.multiply(term, height, out=term)
    return np.log(total)


def _deviated(information: Floats, score: Floats, deviations: Floats) -> tuple[Floats, Floats]:
    """The coefficients at these deviations from their estimates, and log det of the information."""
    if information.shape[1] == 1:
        total = information[:, 0]
        return score / total + deviations / np.sqrt(total), np.log(total[:, 0])
    # By hand, since LAPACK refuses a whole batch if one far-out point is singular.
    root, solved = information.copy(), score.copy()
    for j in range(score.shape[1]):
        root[:, j:, j] -= (root[:, j:, :j] @ root[:, j, :j, None])[..., 0]
        root[:, j:, j] /= np.sqrt(root[:, [j], j])
        solved[:, j] -= (root[:, j, :j] * solved[:, :j]).sum(axis=1)
        solved[:, j] /= root[:, j, j]
    solved += deviations
    for j in reversed(range(score.shape[1])):
        solved[:, j] -= (root[:, j + 1 :, j] * solved[:, j + 1 :]).sum(axis=1)
        solved[:, j] /= root[:, j, j]
    return solved, 2 * np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)
