"""The normal mixture: posterior, prediction, prior, hypothesis and planning effect alike."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from evisynth.core.arrays import Floats
from evisynth.core.notation import parse_family
from evisynth.core.summary import TAILS, Summary

LOG_2PI = math.log(2 * math.pi)


def log_normal(x: ArrayLike, mean: ArrayLike, variance: ArrayLike) -> Floats:
    """The normal log density."""
    return np.asarray(-0.5 * (np.subtract(x, mean) ** 2 / variance + np.log(variance) + LOG_2PI))


def log_sum(terms: Floats) -> Floats:
    """log Σ exp over the last axis; SciPy's version costs more than a whole small fit."""
    top = terms.max(axis=-1, keepdims=True)
    return np.asarray(top[..., 0] + np.log(np.exp(terms - top).sum(axis=-1)))


def mixture_moments(weights: Floats, means: Floats, sds: Floats) -> tuple[Floats, Floats]:
    """Means and SDs of many mixtures, whose components run along the last axis."""
    mean = (weights * means).sum(axis=-1)
    return mean, np.sqrt((weights * (sds**2 + (means - mean[..., None]) ** 2)).sum(axis=-1))


def mixture_quantiles(p: ArrayLike, weights: Floats, means: Floats, sds: Floats) -> Floats:
    """Quantiles of many mixtures: Newton steps on the probit of the CDF, kept in a bracket."""
    target = ndtri(np.asarray(p, dtype=float))
    own = means + target[..., None] * sds  # the answer lies among the components' own quantiles
    low, high = own.min(axis=-1), own.max(axis=-1)
    x = (weights * own / sds).sum(axis=-1) / (weights / sds).sum(axis=-1)
    heights = weights / sds
    for _ in range(200):
        z = (x[..., None] - means) / sds
        probit = ndtri(np.clip((weights * ndtr(z)).sum(axis=-1), 1e-300, 1 - 1e-16))
        miss = probit - target
        low, high = np.where(miss < 0, x, low), np.where(miss > 0, x, high)
        slope = (heights * np.exp(-0.5 * z * z)).sum(axis=-1) * np.exp(0.5 * probit**2)
        step = x - miss / np.maximum(slope, 1e-200)
        x = np.where((step >= low) & (step <= high), step, (low + high) / 2)
        if np.all((np.abs(miss) < 1e-6) | (high - low <= 1e-14 * np.abs(x))):
            break  # convergence is quadratic, so the step just taken leaves about 1e-12
    return np.asarray(x)


def mixture_summaries(weights: Floats, means: Floats, sds: Floats) -> list[Summary]:
    """One summary for each row of `means` and `sds`."""
    limits = mixture_quantiles(np.array(TAILS)[:, None], weights, means, sds)
    columns = np.vstack([*mixture_moments(weights, means, sds), limits])
    return [Summary(*row) for row in columns.T.tolist()]


@dataclass(frozen=True, eq=False)
class Distribution:
    """A finite mixture of normals. A single component with an SD of 0 is a point."""

    weights: Floats
    means: Floats
    sds: Floats

    def __repr__(self) -> str:
        with np.printoptions(threshold=9, edgeitems=2):  # a posterior has hundreds of components
            return f"Distribution(weights={self.weights}, means={self.means}, sds={self.sds})"

    @staticmethod
    def mixture(weights: ArrayLike, means: ArrayLike, sds: ArrayLike) -> "Distribution":
        """A mixture with its weights normalised and components of no weight dropped."""
        w, m, s = (np.ravel(a).astype(float) for a in np.broadcast_arrays(weights, means, sds))
        return Distribution(w[w > 0] / w.sum(), m[w > 0], s[w > 0])

    @staticmethod
    def normal(mean: float, sd: float) -> "Distribution":
        return Distribution.mixture(1.0, mean, sd)

    @staticmethod
    def point(value: float) -> "Distribution":
        return Distribution.normal(value, 0.0)

    @staticmethod
    def student(df: float, centre: float, scale: float) -> "Distribution":
        """Student's t, as normals mixed over a gamma precision by the trapezoid rule in its log."""
        spread = math.sqrt(2 / df)
        log_precision = np.arange(-9 * spread - 44 / df, min(9 * spread, 4.5), min(spread, 0.7) / 2)
        log_weights = df / 2 * (log_precision - np.expm1(log_precision))
        return Distribution.mixture(np.exp(log_weights), centre, scale * np.exp(-log_precision / 2))

    @staticmethod
    def parse(given: "str | float | Distribution", option: str) -> "Distribution":
        """A number (a point) or `normal(mean, sd)`; `option` is named in a refusal."""
        if isinstance(given, Distribution):
            return given
        text = str(given).strip()
        text = f"point({text})" if text[:1] in "+-−.0123456789" else text
        _, values = parse_family(text, option, {"normal": ("mean", "sd"), "point": ("value",)})
        return Distribution.normal(*values) if len(values) == 2 else Distribution.point(values[0])

    @property
    def is_point(self) -> bool:
        return not self.sds.any()

    @property
    def mean(self) -> float:
        return float(self.weights @ self.means)

    @property
    def sd(self) -> float:
        return float(mixture_moments(self.weights, self.means, self.sds)[1])

    def cdf(self, x: ArrayLike) -> Floats:
        distance = np.asarray(x, dtype=float)[..., None] - self.means
        below = distance >= 0 if self.is_point else ndtr(distance / self.sds)
        return np.asarray(below @ self.weights)

    def probability(self, lower: float, upper: float) -> float:
        return float(self.cdf(upper) - self.cdf(lower))

    def log_density(self, x: ArrayLike) -> Floats:
        return self.log_evidence(x, 0.0)

    def log_evidence(self, estimate: ArrayLike, se: ArrayLike) -> Floats:
        """The log density of an estimate with this SE, if the true effect has this distribution."""
        variance = np.square(se)[..., None] + self.sds**2
        terms = log_normal(np.asarray(estimate)[..., None], self.means, variance)
        return log_sum(np.log(self.weights) + terms)

    def quantile(self, p: ArrayLike) -> Floats:
        if self.is_point:
            return np.full(np.shape(p), self.mean)
        return mixture_quantiles(p, self.weights, self.means, self.sds)

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        chosen = rng.choice(len(self.weights), size, p=self.weights)
        return rng.normal(self.means[chosen], self.sds[chosen])

    def times(self, factor: float) -> "Distribution":
        return Distribution(self.weights, self.means * factor, self.sds * abs(factor))

    def summary(self) -> Summary:
        return Summary(self.mean, self.sd, *self.quantile(TAILS).tolist())

    def __str__(self) -> str:
        if self.is_point:
            return f"{self.mean:.4g}"
        if len(self.weights) == 1:
            return f"normal({self.mean:.4g}, {self.sd:.4g})"
        return f"mixture of {len(self.weights)} normals (mean {self.mean:.4g}, SD {self.sd:.4g})"
