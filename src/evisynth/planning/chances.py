"""The chances of a study's possible results: exact given each fit, then averaged over the fits."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from evisynth.core.arrays import Floats, Ints
from evisynth.core.distribution import Distribution
from evisynth.evidence.rope import MEANINGS, verdicts
from evisynth.planning.experiments import Experiments, critical_t

DECISIVE = "ABE"  # the verdicts that settle whether a prediction holds
_NEIGHBOURS = 5  # effects in order, which share their SEs
_COMPONENTS = 128  # of the effect at a time; a sampled posterior has thousands


@dataclass(frozen=True)
class Measured:
    value: float
    mc_error: float


def average(values: Floats, weights: Floats, simulations: int) -> Measured:
    mean = float(weights @ values)
    variance = weights @ (values - mean) ** 2 / (simulations - 1) if simulations else 0.0
    return Measured(mean, math.sqrt(variance))


@dataclass(frozen=True)
class Margins:
    """Experiments as a margin around the estimate: a significance threshold or half an interval."""

    weights: Floats
    scenario: Ints
    spread: Floats
    margin: Floats
    simulations: int
    bias: float
    side: int
    probit_error: float = 0.0

    @staticmethod
    def of(experiments: Experiments, margin: Floats) -> "Margins":
        """Neighbouring fits are merged, which changes far less than the Monte Carlo error."""
        weights, scenario, spread = experiments.weights, experiments.scenario, experiments.spread
        if not experiments.simulations:
            return Margins(
                weights, scenario, spread, margin, 0, experiments.bias, experiments.test.side
            )
        order = np.argsort(margin)
        order = order[np.argsort(scenario[order], kind="stable")]
        sizes = np.bincount(scenario)
        own = scenario[order]
        rank = (np.arange(len(order)) - (np.cumsum(sizes) - sizes)[own] + 0.5) / sizes[own]
        bins = min(128, max(8, 4096 // len(sizes)))
        # Narrower groups in the tails, where margins lie further apart.
        group = own * bins + (bins * np.arccos(1 - 2 * rank) / np.pi).astype(int)
        starts = np.flatnonzero(np.diff(group, prepend=-1))
        counts = np.diff(starts, append=len(order))
        square, mean = (np.add.reduceat(x[order], starts) / counts for x in (spread**2, margin))
        weights = counts / len(order)
        return Margins(
            weights,
            own[starts],
            np.sqrt(square),
            mean,
            len(order),
            experiments.bias,
            experiments.test.side,
            experiments.probit_error,
        )

    def average(self, values: Floats) -> Measured:
        return average(values, self.weights, self.simulations)

    def chance(self, values: Floats) -> Measured:
        measured = self.average(values)
        value = min(1.0, max(0.0, measured.value))
        density = math.exp(-(ndtri(value) ** 2) / 2) / math.sqrt(2 * math.pi)
        return Measured(value, math.hypot(measured.mc_error, density * self.probit_error))

    def ratio(self, above: Floats, below: Floats) -> Measured:
        total = float(self.weights @ below)
        if total < 1e-300:
            return Measured(math.nan, math.nan)
        ratio = float(self.weights @ above) / total
        return Measured(ratio, self.average(above - ratio * below).mc_error / total)

    def below(self, effect: Distribution, limit: Floats) -> Floats:
        """For each experiment, the chance of an estimate below its limit."""
        total, limit = np.zeros(limit.shape), limit - self.bias
        for start in range(0, len(effect.weights), _COMPONENTS):
            part = slice(start, start + _COMPONENTS)
            sds = np.sqrt(self.spread[:, None] ** 2 + effect.sds[part] ** 2)
            total += ndtr((limit[..., None] - effect.means[part]) / sds) @ effect.weights[part]
        return total

    def tails(self, effect: float | Floats) -> tuple[Floats, Floats]:
        """The chances of a significant estimate of the right sign, and of the wrong one."""
        mean = np.add(effect, self.bias)[..., None]
        if self.side:
            right = ndtr((self.side * mean - self.margin) / self.spread)
            return right, np.zeros_like(right)
        size = np.where(np.asarray(effect)[..., None] < 0, -mean, mean)
        return ndtr((size - self.margin) / self.spread), ndtr((-size - self.margin) / self.spread)


@functools.lru_cache(maxsize=1)  # a design is asked many things in a row
def _tests(experiments: Experiments) -> Margins:
    return Margins.of(experiments, experiments.threshold)


def _mean(parts: Sequence[Measured]) -> Measured:
    """Of equally likely parts that come from the same simulations, so that their errors add."""
    values, errors = np.mean([(part.value, part.mc_error) for part in parts], axis=0).tolist()
    return Measured(values, errors)


def power_at(experiments: Experiments, effect: float) -> Measured:
    tests = _tests(experiments.at(effect))
    return tests.chance(np.add(*tests.tails(effect)))


def assurance(experiments: Experiments, effect: Distribution) -> Measured:
    """The chance of a significant result in the expected direction."""
    parts, flip = [], 1 if effect.mean < 0 else -1
    effect, experiments = experiments.rescaled(effect)
    for part, fits in experiments.across(effect):
        tests = replace(_tests(fits), bias=flip * fits.bias)
        parts.append(tests.chance(tests.below(part.times(flip), -tests.margin)))
    return _mean(parts)


def equivalence(
    experiments: Experiments, effect: Distribution, low: float, high: float
) -> Measured:
    """The chance that one-sided tests reject both limits."""
    parts = []
    for part, fits in experiments.across(effect):
        tests = Margins.of(fits, critical_t(fits.df, 2 * fits.test.alpha) * fits.se)
        limits = tests.below(part, np.array([low + tests.margin, high - tests.margin]))
        parts.append(tests.chance(np.maximum(limits[1] - limits[0], 0)))
    return _mean(parts)


def type_s(experiments: Experiments, effect: float) -> Measured:
    tests = _tests(experiments.at(effect))
    right, wrong = tests.tails(effect)
    return tests.ratio(wrong, right + wrong) if effect else Measured(math.nan, math.nan)


def type_m(experiments: Experiments, effect: float) -> Measured:
    """The mean size of a significant estimate over the true size (Gelman & Carlin 2014)."""
    if not effect:
        return Measured(math.nan, math.nan)
    tests = _tests(experiments.at(effect))
    right, wrong = tests.tails(effect)
    mean = abs(effect + tests.bias)
    z = (tests.margin + np.array([[-mean]] if tests.side else [[mean], [-mean]])) / tests.spread
    densities = np.exp(-0.5 * np.minimum(np.abs(z), 40) ** 2).sum(axis=0) / math.sqrt(2 * math.pi)
    sizes = tests.ratio(mean * (right - wrong) + tests.spread * densities, right + wrong)
    return Measured(sizes.value / abs(effect), sizes.mc_error / abs(effect))


def power_distribution(experiments: Experiments, effects: Floats) -> Floats:
    """Power for each true effect (rows) under each set of SDs (columns)."""
    if experiments.unit:
        effects, experiments = effects / experiments.unit(effects), experiments.at(0)
    if experiments.at_effect and len(effects) > _NEIGHBOURS:
        groups = np.array_split(effects, math.ceil(len(effects) / _NEIGHBOURS))
        return np.vstack([power_distribution(experiments, group) for group in groups])
    tests = _tests(experiments.at(effects.mean()))
    starts = np.flatnonzero(np.diff(tests.scenario, prepend=-1))
    total = np.add.reduceat(np.add(*tests.tails(effects)) * tests.weights, starts, axis=1)
    return np.asarray(np.minimum(total / np.add.reduceat(tests.weights, starts), 1))


def verdict_chances(
    experiments: Experiments, effect: Distribution, low: float, high: float
) -> dict[str, Measured]:
    """Of each verdict, and of a "decisive" one.

    A verdict changes only where an interval's end meets the range's.
    """
    groups = {letter: [letter] for letter in sorted(MEANINGS)} | {"decisive": list(DECISIVE)}
    parts: dict[str, list[Measured]] = {name: [] for name in groups}
    for part, fits in experiments.across(effect):
        is_usual = fits.half_width is fits.threshold
        intervals = _tests(fits) if is_usual else Margins.of(fits, fits.half_width)
        half = intervals.margin
        cuts = np.sort([low - half, low + half, high - half, high + half], axis=0)
        chances = np.diff(intervals.below(part, cuts), axis=0, prepend=0, append=1)
        inside = np.vstack([cuts[0] - half, (cuts[1:] + cuts[:-1]) / 2, cuts[-1] + half])
        letters = verdicts(inside - half, inside + half, low, high)
        for name, group in groups.items():
            parts[name].append(intervals.chance((chances * np.isin(letters, group)).sum(axis=0)))
    return {name: _mean(each) for name, each in parts.items()}


def width_quantile(experiments: Experiments, p: float = 0.5) -> Measured:
    """By default the median: a few fits with hardly any degrees of freedom would rule a mean."""
    count = len(experiments.se) if experiments.simulations else math.inf
    off = math.sqrt(p * (1 - p) / count)  # the standard error of the quantile's rank
    lower, middle, upper = np.interp([p - off, p, p + off], *_width_curve(experiments))
    return Measured(float(middle), float(upper - lower) / 2)


def chance_within(experiments: Experiments, width: float) -> Measured:
    """The chance of an interval no wider than this."""
    shares, widths = _width_curve(experiments)
    share = float(np.interp(width, widths, shares, left=0, right=1))
    count = len(experiments.se) if experiments.simulations else math.inf
    return Measured(share, math.sqrt(share * (1 - share) / count))


def _width_curve(experiments: Experiments) -> tuple[Floats, Floats]:
    order = np.argsort(experiments.half_width)
    weights = experiments.weights[order]
    return np.cumsum(weights) - weights / 2, 2 * experiments.half_width[order]
