"""Repetitions of one design, each with its fitted SE and degrees of freedom.

In a linear model, adding an effect to the data moves the estimate by as much, and changes nothing
else. And given its fit, the estimate's error is normal. So one set of fits serves every effect, and
no estimate need be drawn. Where the SE depends on the effect, `at_effect` gives the fits for each.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, stdtrit

from evisynth.core.arrays import Floats, Ints
from evisynth.core.distribution import Distribution
from evisynth.core.errors import EvisynthError
from evisynth.core.summary import LEVEL

FORMULA, EXACT, NORMAL, APPROXIMATE = "formula", "exact", "normal", "approximate"
STATISTICS, MATCHED, ROWS = "statistics", "matched", "rows"
_MIN_DF = 0.1  # below this the critical t is beyond any estimate anyway
_SLICES = 40  # of an effect's distribution, each with an SE of its own


@dataclass(frozen=True)
class Test:
    alpha: float = 0.05
    t2: bool = False  # |t| > 2 and ±2 SE, whatever the degrees of freedom
    side: int = 0  # the sign that a one-sided test looks for

    @property
    def tails(self) -> int:
        return 1 if self.side else 2

    def margins(self, se: Floats, df: Floats) -> tuple[Floats, Floats]:
        """The smallest significant estimate, and half of the 95% interval."""
        if self.t2:
            return 2 * se, 2 * se
        threshold = critical_t(df, 2 * self.alpha / self.tails) * se
        usual = abs(2 * self.alpha / self.tails - (1 - LEVEL)) < 1e-12
        return threshold, threshold if usual else critical_t(df, 1 - LEVEL) * se


@dataclass(frozen=True, eq=False)
class Experiments:
    """The fits that succeeded."""

    method: str
    test: Test
    weights: Floats
    scenario: Ints  # which of the study's sets of SDs is true
    spread: Floats  # the SD of the estimate about its mean
    se: Floats
    df: Floats
    threshold: Floats  # the smallest significant estimate
    half_width: Floats  # of the 95% interval
    simulations: int = 0  # failed ones too; 0 where nothing is simulated
    singular: int = 0
    bias: float = 0.0  # the estimate's mean less the true effect
    probit_error: float = 0.0  # Monte Carlo error in a chance's probit that the fits do not show
    at_effect: Callable[[float], "Experiments"] | None = None
    unit: Callable[[Floats], Floats] | None = None  # if an effect only rescales the test, by this

    @property
    def failed(self) -> int:
        return self.simulations and self.simulations - len(self.se)

    def at(self, effect: float) -> "Experiments":
        return self.at_effect(effect) if self.at_effect else self

    def rescaled(self, effect: Distribution) -> tuple[Distribution, "Experiments"]:
        """The same test as one with no effect on its SE, if it can be had so."""
        if self.unit is None:
            return effect, self
        means, sds = np.array([[part.mean, part.sds[0]] for part in _slices(effect)]).T
        units = self.unit(means)
        return Distribution.mixture(1, means / units, sds / units), self.at(0)

    def across(self, effect: Distribution) -> Iterator[tuple[Distribution, "Experiments"]]:
        """Equally likely parts of the effect's distribution, each with the fits that hold there."""
        if self.at_effect is None or effect.is_point:
            yield effect, self.at(effect.mean)
            return
        for part in _slices(effect):
            yield part, self.at_effect(part.means[0])


@functools.lru_cache(maxsize=8)
def _slices(effect: Distribution) -> list[Distribution]:
    groups = quantiles(effect).reshape(1 if effect.is_point else _SLICES, -1)
    return [Distribution.normal(values.mean(), values.std()) for values in groups]


@functools.lru_cache(maxsize=8)
def quantiles(effect: Distribution, count: int = 320) -> Floats:
    """Equally likely values."""
    count = 1 if effect.is_point else count
    return effect.quantile((np.arange(count) + 0.5) / count)


def critical_t(df: Floats, alpha: float) -> Floats:
    """Two-sided. Its log is nearly linear in 1/df, and the exact function costs more than a fit."""
    inverse = 1 / np.maximum(df, _MIN_DF)
    if inverse.min() == inverse.max():
        return np.full(df.shape, min(-stdtrit(max(df.flat[0], _MIN_DF), alpha / 2), 1e12))
    grid = np.linspace(inverse.min() ** 0.5, inverse.max() ** 0.5, 200) ** 2
    with np.errstate(divide="ignore"):
        exact = -stdtrit(1 / grid, alpha / 2)
    return np.asarray(np.exp(np.interp(inverse, grid, np.log(np.minimum(exact, 1e12)))))


def variance_ratios(df: float) -> tuple[Floats, Floats]:
    """Weights and nodes for χ²/df, by the trapezoid rule in its log."""
    low, high = np.log(chdtri(df, np.array([1 - 1e-12, 1e-12])) / df)
    logs = np.linspace(low, high, 400)
    weights = np.exp(df / 2 * (logs - np.expm1(logs)))
    return weights / weights.sum(), np.exp(logs)


def calculated(test: Test, known: Floats, df: float = np.inf) -> Experiments:
    """For estimates with these true SDs, whose fitted variance is the true one times χ²/df."""
    weights, ratios = (np.ones(1), np.ones(1)) if np.isinf(df) else variance_ratios(df)
    scenario = np.repeat(np.arange(len(known)), len(ratios))
    se = np.outer(known, np.sqrt(ratios)).ravel()
    weights, dfs = np.tile(weights, len(known)) / len(known), np.full(len(se), df)
    method = FORMULA if np.isinf(df) else EXACT
    return Experiments(
        method, test, weights, scenario, known[scenario], se, dfs, *test.margins(se, dfs)
    )


def check_failures(succeeded: int, total: int) -> None:
    if succeeded < max(2, total / 2):
        raise EvisynthError(
            f"The model could not be fitted to {total - succeeded:,} of {total:,} simulated "
            "experiments, so there is no power to report.",
            "Plan more trials for each subject and item, fewer missing ones, or a simpler model.",
        )


def collected(test: Test, method: str, fits: Floats, scenarios: int) -> Experiments:
    """From rows of spread, SE, df and singularity. Fits take the sets of SDs in turn."""
    total, kept = fits.shape[1], np.flatnonzero(fits[2] > 0)
    check_failures(len(kept), total)
    spread, se, df, singular = fits[:, kept]
    weights, margins = np.full(len(kept), 1 / len(kept)), test.margins(se, df)
    return Experiments(
        method,
        test,
        weights,
        kept % scenarios,
        spread,
        se,
        df,
        *margins,
        total,
        int(singular.sum()),
    )
