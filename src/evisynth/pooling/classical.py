"""REML, ML, DerSimonian-Laird, Paule-Mandel, and the common effect by three weightings."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc

from evisynth.core.arrays import Floats
from evisynth.core.distribution import Distribution
from evisynth.core.errors import EvisynthError
from evisynth.core.notes import Note
from evisynth.core.student import critical_value, two_sided_p
from evisynth.core.summary import TAILS, Summary, Z
from evisynth.pooling.data import Data
from evisynth.pooling.fit import Fit
from evisynth.pooling.likelihood import Fits, Likelihood
from evisynth.pooling.maximise import highest, local_maxima, root_between

METHOD_NAMES = {
    "reml": "REML",
    "ml": "maximum likelihood",
    "dl": "DerSimonian-Laird",
    "pm": "Paule-Mandel",
    "common": "common effect",
    "mh": "Mantel-Haenszel",
    "peto": "Peto",
}
COMMON = ("common", "mh", "peto")  # these have no heterogeneity
MULTILEVEL = ("reml", "ml")
SCAN_UP_TO = 50  # with more studies, a small change cannot open a new maximum worth a scan


@dataclass(frozen=True)
class Heterogeneity:
    """Cochran's Q about the fitted means; I² in per cent, from the fit's own τ²."""

    q: float
    df: int
    p: float
    i2: float


@dataclass(frozen=True)
class WaldTest:
    """`f` is the chi-square over its df and over Knapp and Hartung's factor."""

    chi_square: float
    f: float
    df1: int
    df2: float
    p: float


class Classical(Fit):
    """`starts` are parameters to climb from, in place of a scan of the likelihood."""

    def __init__(self, data: Data, method: str = "reml", starts: Sequence[Floats] = ()) -> None:
        if reason := obstacle(data, method):
            raise EvisynthError(reason.text, reason.remedy, reason.option)
        self.data, self.method = data, method
        self.likelihood = Likelihood(data)
        self.maxima: list[tuple[float, Floats]] = []
        if method in MULTILEVEL:
            self.maxima = self._maxima(starts)
            self.point = self.maxima[0][1]
        elif method == "dl":
            excess = max(self._q(0.0) - data.residual_df, 0)
            self.point = np.array([math.sqrt(excess / self._information)])
        else:
            self.point = np.array([self._tau_where_q(data.residual_df) if method == "pm" else 0.0])
        self.fit = self.likelihood.at(self.point)
        self.taus = self.fit.taus[0]
        if method == "mh" and data.tables:
            estimate, variance = data.tables.mantel_haenszel()
            self.fit = replace(
                self.fit,
                coefficients=np.array([[estimate]]),
                covariance=np.array([[[variance]]]),
                q=np.array([(((data.y - estimate) / data.se) ** 2).sum()]),
            )

    @property
    def has_rival_maximum(self) -> bool:
        return any(height < self.maxima[0][0] - 1e-6 for height, _ in self.maxima)

    def typical_point(self) -> Floats:
        return self.point

    def _height(self, fits: Fits) -> Floats:
        return fits.log_marginal if self.method == "reml" else fits.log_maximum

    def _log_likelihood(self, *axes: Floats) -> Floats:
        return self._height(self.likelihood.on_grid(*axes))

    def _maxima(self, starts: Sequence[Floats]) -> list[tuple[float, Floats]]:
        """Beyond a grid: from equal SDs, and with few studies from each SD as the largest."""
        likelihood, parameters = self.likelihood, self.likelihood.parameters
        if likelihood.has_grid:
            return local_maxima(self._log_likelihood, likelihood.finest, likelihood.reach, starts)
        if not starts:
            shapes = np.eye(parameters.size)[: parameters.sds]
            shapes = np.vstack([shapes.sum(axis=0), shapes + 0.1 * shapes.sum(axis=0)])
            sizes = likelihood.reach * np.geomspace(0.003, 1, 8)[:, None]
            starts = [
                (points := sizes * shape)[self._height(likelihood.at_points(points)).argmax()]
                for shape in shapes[: None if self.data.k <= 2 * SCAN_UP_TO else 1]
            ]
        return sorted((self._climb(start) for start in starts), key=lambda found: -found[0])

    def _climb(
        self, start: Floats, held: Callable[[Floats], Floats] = np.asarray
    ) -> tuple[float, Floats]:
        """In asinh of the SDs, and in the angles. `held` puts a constraint on the points."""
        unit = np.array(self.likelihood.finest)
        sds = len(unit)

        def points(u: Floats) -> Floats:
            return held(np.hstack([unit * np.sinh(u[:, :sds]), u[:, sds:]]))

        origin = np.append(np.arcsinh(start[:sds] / unit), start[sds:])
        height, u = highest(lambda u: self._height(self.likelihood.at_points(points(u))), origin)
        u[:sds] *= np.abs(u[:sds]) > 1e-3
        found = points(u[None])[0]
        return height, found if self.data.outcomes else np.abs(found)

    def _q(self, tau: float) -> float:
        return float(self.likelihood.on_grid(np.array([tau])).q[0])

    @functools.cached_property
    def _information(self) -> float:
        """tr(P) at τ = 0: how fast the expected Q grows with τ²."""
        deleted = self.likelihood.deleted(self.likelihood.on_grid())
        return float((1 / deleted.residual_variance).sum())

    def _tau_where_q(self, target: float) -> float:
        """Q falls as τ grows and is cheap in batches, so each round narrows it down 32-fold."""
        if self._q(0.0) <= target:
            return 0.0
        unit, end = self.likelihood.finest[0], self.likelihood.reach
        while self._q(end) > target:
            end *= 4
        low, high = 0.0, math.asinh(end / unit)
        for _ in range(4):
            u = np.linspace(low, high, 33)
            taus = unit * np.sinh(u)
            q = self.likelihood.on_grid(taus).q
            cell = min(max(int((q > target).sum()), 1), 32)
            low, high = u[cell - 1 : cell + 1]
        return math.sqrt(np.interp(target, q[::-1], taus[::-1] ** 2))

    def df(self, weights: Floats | None = None) -> float:
        """With clusters, the fewest among the coefficients that are combined."""
        if self.method in COMMON:
            return math.inf
        if not self.data.is_multilevel:
            return self.data.residual_df
        return int(self.data.dfs[self._or_mean(weights) != 0].min())

    def test(self, rows: Floats, df2: float) -> WaldTest:
        """That these combinations of the coefficients are all 0."""
        values = rows @ self.fit.coefficients[0]
        chi_square = float(values @ np.linalg.solve(rows @ self.fit.covariance[0] @ rows.T, values))
        f = chi_square / len(rows) / self.inflation
        p = chdtrc(len(rows), chi_square) if math.isinf(df2) else fdtrc(len(rows), df2, f)
        return WaldTest(chi_square, f, len(rows), df2, float(p))

    def wald_se(self, weights: Floats | None = None) -> float:
        weights = self._or_mean(weights)
        return math.sqrt(weights @ self.fit.covariance[0] @ weights)

    @property
    def inflation(self) -> float:
        """Knapp and Hartung's variance factor, never below 1. Multilevel models have none."""
        if self.method in COMMON or self.data.is_multilevel:
            return 1.0
        return max(1.0, float(self.fit.q[0]) / self.data.residual_df)

    def summary(self, weights: Floats | None = None, new_study: bool = False) -> Summary:
        weights = self._or_mean(weights)
        variance = self.inflation * self.wald_se(weights) ** 2
        se = math.sqrt(variance + new_study * self.taus @ self.taus)
        estimate = float(self.fit.coefficients[0] @ weights)
        return Summary.around(estimate, se, critical_value(self.df(weights)))

    def _distribution(self, weights: Floats, new_study: bool) -> Distribution:
        summary, df = self.summary(weights, new_study), self.df(weights)
        if math.isinf(df):
            return Distribution.normal(summary.estimate, summary.sd)
        return Distribution.student(df, summary.estimate, summary.sd)

    def p_value(self, weights: Floats | None = None) -> float:
        summary = self.summary(weights)
        return two_sided_p(summary.estimate / summary.sd, self.df(weights))

    def tau(self, level: int = 0) -> Summary:
        """With a Q-profile interval, or a profile-likelihood one where there are clusters."""
        if self.method in COMMON:
            return Summary(0.0, 0.0, 0.0, 0.0)
        estimate = float(self.likelihood.parameters.reported(self.point[None])[0, level])
        if not self.data.is_multilevel:
            lower, upper = (self._tau_where_q(chdtri(self.data.residual_df, p)) for p in TAILS)
        else:
            lower, upper = self._profile_interval(level, estimate)
        return Summary(estimate, (upper - lower) / (2 * Z), lower, upper)

    def _profile(self, level: int) -> Callable[[float], float]:
        """The highest likelihood at a value of one SD. Each call climbs on from the last."""
        likelihood = self.likelihood
        shares = likelihood.parameters.shares[level]
        own = np.flatnonzero(shares)
        starts = [self.point]
        if likelihood.has_grid:
            starts = [self.point[[1 - level]]] if self.data.k > SCAN_UP_TO else []

        def on_grid(tau: float) -> float:
            def surface(others: Floats) -> Floats:
                axes = np.array([tau]), others
                return self._log_likelihood(*(reversed(axes) if level else axes))

            unit = likelihood.finest[1 - level]
            height, other = local_maxima(surface, [unit], likelihood.reach, starts)[0]
            starts[:] = [other] if starts else []
            return height

        def climbed(tau: float) -> float:
            def held(points: Floats) -> Floats:
                points[:, own] *= tau / np.sqrt(points[:, own] ** 2 @ shares[own])[:, None]
                return points

            start = starts[0].copy()
            start[own] += np.where(start[own] == 0, likelihood.finest[own[0]], 0)
            height, point = self._climb(start, held)
            starts[:] = [point] if tau else starts
            return height

        return on_grid if likelihood.has_grid else climbed

    def _profile_interval(self, level: int, estimate: float) -> tuple[float, float]:
        """Where the root of the profile deviance, nearly linear in asinh(τ/c), reaches 1.96."""
        own = self.likelihood.parameters.shares[level].argmax()
        unit, profile = self.likelihood.finest[own], self._profile(level)

        def excess(u: float) -> float:
            return math.sqrt(2 * max(self.maxima[0][0] - profile(unit * math.sinh(u)), 0)) - Z

        best = math.asinh(estimate / unit)
        lower = 0.0
        if best > 0 and (at_zero := excess(0.0)) > 0:
            lower = root_between(excess, (best, -Z), (0.0, at_zero))
        inside, step = (best, -Z), 1.0
        while (outside := (inside[0] + step, excess(inside[0] + step)))[1] < 0:
            inside, step = outside, 2 * step
        return unit * math.sinh(lower), unit * math.sinh(root_between(excess, inside, outside))

    def shrunken(self) -> list[Summary]:
        table = np.empty((self.data.k, 2))
        for rows, means, sds in self.likelihood.true_effects(self.fit):
            table[rows] = np.hstack([means, sds])
        return [Summary.around(mean, sd) for mean, sd in table.tolist()]

    def heterogeneity(self) -> Heterogeneity:
        q = float(self.fit.q[0]) if self.method in COMMON else self._q(0.0)
        df = self.data.residual_df
        excess = (
            max(q - df, 0) if self.method in COMMON else self.taus @ self.taus * self._information
        )
        return Heterogeneity(q, df, float(chdtrc(df, q)), float(100 * excess / (excess + df)))

    def moderator_chi_square(self) -> float:
        """Wald's statistic for all slopes together."""
        slopes = self.fit.coefficients[0, 1:]
        return float(slopes @ np.linalg.solve(self.fit.covariance[0, 1:, 1:], slopes))

    def r_squared(self) -> float:
        """The per cent of the heterogeneity that the moderators explain."""
        before = Classical(replace(self.data, design=self.data.design[:, :1]), self.method).taus
        if not before.any():
            return 0.0
        return 100 * max(0, 1 - float(self.taus @ self.taus / (before @ before)))


def obstacle(data: Data, method: str) -> Note | None:
    """Why this method cannot be used on these data, if it cannot."""
    if data.levels and method not in MULTILEVEL:
        return Note(
            f"The method {method} has no level for clusters.",
            "With {option} use bayes, reml or ml.",
            option="cluster",
        )
    if data.outcomes and method not in MULTILEVEL:
        return Note(
            f"The method {method} has one tau for all outcomes.",
            "With {option} use bayes, reml, ml or common.",
            option="outcomes",
        )
    if data.outcomes and data.outcomes.indicators.sum(axis=0).min() < 2:
        return Note(
            f"{METHOD_NAMES[method]} cannot estimate the heterogeneity of an outcome that has "
            "only one estimate.",
            "Use `{option} bayes`, or leave that outcome out with --where.",
            option="method",
        )
    if method == "mh" and data.tables and not data.tables.limits.any(axis=0).all():
        return Note(
            "The Mantel-Haenszel ratio is 0 or infinite: one cell is empty in every table.",
            "Use `{option} bayes`.",
            option="method",
        )
    if method in COMMON:
        return None
    groups = len(np.unique(data.groups)) if data.is_multilevel else data.k
    if data.residual_df < 1 or (data.is_multilevel and data.between_df < 1):
        return Note(
            f"{METHOD_NAMES[method]} needs more independent studies than coefficients to estimate "
            f"the heterogeneity, and there {'is' if groups == 1 else 'are'} {groups}.",
            "Use `{option} bayes`, or `{option} common`.",
            option="method",
        )
    return None
