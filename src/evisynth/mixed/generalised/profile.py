"""Tests and intervals from the likelihood ratio, on Satterthwaite's degrees of freedom.

Wald's test fails near ceiling, where the likelihood is far from normal, and χ² fails with few
items. In a linear model the fall in deviance is exactly (df + q) log(1 + qF/df) for q restrictions.
Reading it so here keeps the level in both cases, once the fall is corrected for the fixed effects
that are not tested: maximum likelihood lets them, too, take from the variances.
"""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from evisynth.core.arrays import Floats
from evisynth.mixed.generalised.search import Optimum, Search, Step, observed_information

MAX_DF = 1e6
_BEYOND_DOUBT = 100.0  # Wald's z², from which the null is too far off to be worth a search
_MAX_BIAS = 0.75
_MAX_DISTANCE = 30.0  # log-odds; a limit that lies further off is as good as infinite


def f_ratio(fall: float, restrictions: int, df: float) -> float:
    return df / restrictions * math.expm1(min(max(fall, 0) / (df + restrictions), 500))


@dataclass(frozen=True)
class Profile:
    """The likelihood around its optimum. Weights apply to the location."""

    search: Search
    optimum: Optimum
    tolerance: float

    @functools.cached_property
    def step(self) -> Step:
        point, learnt = self.optimum.point, self.optimum.learnt
        return self.optimum.last or self.search.step(point, observed_information(point) + learnt)

    @functools.cached_property
    def covariance_errors(self) -> Floats:
        """How the working model's covariance of the location moves with independent errors in Σ.

        They come from the expected information, so a variance that is fitted at 0 still has one.
        """
        likelihood, point = self.search.likelihood, self.optimum.point
        derivatives, k, size = point.derivatives, len(point.location), len(point.values)
        moves, undo = np.zeros((size, size, k, k)), np.linalg.inv(point.root)
        leverage = np.linalg.solve(derivatives.information[:k, :k] / 2, derivatives.pulls)
        for span, own in zip(likelihood.spans, likelihood.effect_spans, strict=True):
            q = span.stop - span.start
            by_level = leverage[:, own].reshape(k, -1, q) @ undo[span, span]
            flat = by_level.transpose(2, 0, 1).reshape(q * k, -1)
            moves[span, span] = (flat @ flat.T).reshape(q, k, q, k).swapaxes(1, 2)
        values, axes = np.linalg.eigh(derivatives.traces)
        kept = values > 1e-10 * values.max(initial=0)
        errors = (axes[:, kept] * np.sqrt(2 / values[kept])).T @ self.search.entries.filled
        errors = (errors @ moves.reshape(size * size, k * k)).reshape(-1, k, k)
        return np.concatenate([errors, [self.step.location_covariance * math.sqrt(2 / MAX_DF)]])

    def df(self, weights: Floats) -> float:
        errors = self.covariance_errors @ weights @ weights
        variance = weights @ self.step.location_covariance @ weights
        return float(2 * variance**2 / (errors @ errors))

    def unbiased(self, rows: Floats) -> float:
        """The factor on the fall for these restrictions: 1 less the variance's relative bias.

        Where p other coefficients rest on the same N subjects or items, that is 1 − p/N.
        """
        k, errors = rows.shape[1], self.covariance_errors[:-1]
        precision = self.optimum.point.derivatives.information[:k, :k] / 2
        tested = rows.T @ np.linalg.solve(rows @ np.linalg.solve(precision, rows.T), rows)
        whole, own = (np.einsum("ij,aij->a", matrix, errors) for matrix in (precision, tested))
        return 1 - min(max(float(own @ (whole - own)) / (2 * len(rows)), 0), _MAX_BIAS)

    def restricted(self, rows: Floats, values: Floats, near: Optimum | None = None) -> Optimum:
        """The best fit in which these weighted sums have these values."""
        near = near or self.optimum
        search, point = replace(self.search, held=rows), near.point
        step, gaps = self.step, values - rows @ point.location
        # All else first moves as the information suggests; failing that, nothing else moves.
        through = step.carried @ step.whitened
        along = np.vstack([step.location_covariance, -2 * step.whitened @ through.T]) @ rows.T
        change = along @ np.linalg.solve(rows @ along[: rows.shape[1]], gaps)
        start = search.moved(point, change, 1e-3)
        if start is None:
            p = len(search.likelihood.constant)
            change[:], change[:p] = 0, np.linalg.pinv(rows[:, :p]) @ gaps
            start = search.moved(point, change, 1e-3)
        found = start and search.minimise(start, self.tolerance, near.learnt)
        assert found
        return found

    def fall(self, restricted: Optimum) -> float:
        return max(restricted.criterion - self.optimum.criterion, 0)

    def t(self, weights: Floats, df: float) -> float:
        """Against 0. Close to the estimate, the curvature is more accurate than a second search."""
        estimate = float(weights @ self.optimum.location)
        fall = estimate**2 / float(weights @ self.step.location_covariance @ weights)
        factor = self.unbiased(weights[None])
        if fall > _BEYOND_DOUBT:
            return math.copysign(math.sqrt(factor * fall * df / (df + 1)), estimate)
        if fall > 5 * self.tolerance:
            fall = self.fall(self.restricted(weights[None], np.zeros(1)))
        return math.copysign(math.sqrt(f_ratio(factor * fall, 1, df)), estimate)

    def distance(self, weights: Floats, t: float, df: float) -> float:
        """From the estimate to the value that has this t, by Newton's method on √fall."""
        wanted = math.sqrt((df + 1) * math.log1p(t * t / df) / self.unbiased(weights[None]))
        estimate, sign = float(weights @ self.optimum.location), math.copysign(1, t)
        distance = wanted * math.sqrt(weights @ self.step.location_covariance @ weights)
        inside, outside, near = 0.0, math.inf, None
        for _ in range(20):
            if inside >= _MAX_DISTANCE:
                break
            distance = min(distance, _MAX_DISTANCE)
            near = self.restricted(weights[None], np.array([estimate + sign * distance]), near)
            root = math.sqrt(self.fall(near))
            inside, outside = (distance, outside) if root < wanted else (inside, distance)
            gradient = near.point.derivatives.gradient[: len(weights)]
            slope = sign * float(gradient @ weights / (weights @ weights))
            guess = distance + (wanted - root) * 2 * root / slope if slope > 0 else math.inf
            upper = min(outside, 3 * distance)
            settled = abs(root - wanted) < 0.05 and inside <= guess <= upper
            distance = guess if inside <= guess <= upper else (inside + upper) / 2
            if settled:
                break
        return min(distance, _MAX_DISTANCE)
