"""Accounts of how results come to be reported (Bartoš et al. 2023; Vevea & Hedges 1995).

Under selection, a result's relative chance of being reported is η₀, plus ηc for each step c in its
p value that it passes. Under PET and PEESE, reported estimates are inflated in step with their SE
or its square. Every parameter is written as a standard normal score of its prior.

Bartoš et al. take the η as uniform, which leaves almost no room for a filter that lets nothing else
through: ten significant results then point to a large effect, and plans fall short. The adjusted
answer has Jeffreys' prior instead.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from evisynth.core.arrays import Floats

LOG_DELTA_SD = 1.5  # the free step's prior: 95% within a factor of 19


@dataclass(frozen=True)
class Account:
    name: str
    prior: float
    steps: tuple[float, ...] = ()  # p values, the largest first
    two_sided: bool = False
    monotone: bool = True  # else one step, beyond which results may be either likelier or rarer
    power: int = 0  # of the SE, in the inflation
    slope_scale: float = 0.0  # of its half-Cauchy prior, for standardised differences
    is_uniform: bool = False  # the prior on η; else Jeffreys'

    @property
    def size(self) -> int:
        """The number of parameters."""
        return 1 if self.power else len(self.steps)

    @property
    def critical(self) -> Floats:
        return np.asarray(-ndtri(np.array(self.steps) / (2 if self.two_sided else 1)))

    def passes(self, z: Floats) -> Floats:
        """1 for each step (axis 0) that each z passes, after a first row of ones."""
        passed = (np.abs(z) if self.two_sided else z) >= self.critical[:, None] * (1 - 1e-9)
        return np.vstack([np.ones(len(z)), passed])

    def increments(self, scores: Floats) -> Floats:
        """η, along the last axis."""
        if not self.steps:
            return np.ones((len(scores), 1))
        if not self.monotone:
            delta = np.exp(LOG_DELTA_SD * scores[:, :1])
            return np.hstack([delta, 1 - delta])
        return (dirichlet if self.is_uniform else jeffreys)(scores[:, : len(self.steps)])

    def chance(self, increments: Floats, centre: Floats, sd: Floats, null_se: Floats) -> Floats:
        """That a normal estimate is reported. Points run along the last axis but one."""
        total, standardised, per_z = increments[:, :1], centre / sd, null_se / sd
        for step, critical in enumerate(self.critical, 1):
            passing = ndtr(standardised - critical * per_z)
            if self.two_sided:
                passing += ndtr(-critical * per_z - standardised)
            total = total + increments[:, [step]] * passing
        return total


def dirichlet(scores: Floats) -> Floats:
    """Dirichlet(1, …, 1) shares, one more than there are scores, by breaking a stick."""
    log_kept = log_ndtr(-scores) / np.arange(scores.shape[1], 0, -1)
    shares = np.ones((len(scores), scores.shape[1] + 1))
    shares[:, 1:] = np.exp(log_kept.cumsum(axis=1))
    shares[:, :-1] *= -np.expm1(log_kept)
    return shares


def jeffreys(scores: Floats) -> Floats:
    """Dirichlet(½, …, ½) shares. A pair's sum is Beta(1, ·), and is split by the arcsine law."""
    if not (size := scores.shape[1]):
        return np.ones((len(scores), 1))
    pair = np.sin(np.pi / 2 * ndtr(scores[:, :1] * [1, -1])) ** 2
    if size == 1:
        return np.asarray(pair)
    log_rest = log_ndtr(-scores[:, 1:2]) * 2 / (size - 1)
    return np.hstack([-np.expm1(log_rest) * pair, np.exp(log_rest) * jeffreys(scores[:, 2:])])


def half_cauchy(scores: Floats) -> Floats:
    return np.asarray(1 / np.tan(np.pi / 2 * ndtr(-scores.clip(-30, 30))))


UNBIASED = Account("No bias", 1 / 2)
ACCOUNTS = (
    UNBIASED,
    Account("Selection at two-sided .05", 1 / 24, (0.05,), two_sided=True),
    Account("Selection at two-sided .05, .10", 1 / 24, (0.10, 0.05), two_sided=True),
    Account("Selection at one-sided .05", 1 / 24, (0.05,)),
    Account("Selection at one-sided .025, .05", 1 / 24, (0.05, 0.025)),
    Account("Selection at one-sided .05, .5", 1 / 24, (0.5, 0.05)),
    Account("Selection at one-sided .025, .05, .5", 1 / 24, (0.5, 0.05, 0.025)),
    Account("PET", 1 / 8, power=1, slope_scale=1.0),
    Account("PEESE", 1 / 8, power=2, slope_scale=5.0),
)
FREE_STEP = Account("Selection at one-sided .025", 1.0, (0.025,), monotone=False)
