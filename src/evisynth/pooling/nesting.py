"""Integrals over the normal effects that nested groups of estimates share.

Given those effects the estimates are independent, so each group adds an integral in one dimension,
inside that of the group around it. Normal theory places the nodes, and they then move to the peak.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evisynth.core.arrays import Floats, Ints
from evisynth.core.distribution import log_normal
from evisynth.pooling.covariance import Runs
from evisynth.pooling.data import Data


@dataclass(frozen=True, eq=False)
class Rule:
    """For an integral over the line, in SDs from its peak."""

    rounds: int  # of the search for that peak
    nodes: Floats
    log_weights: Floats

    @staticmethod
    def hermite(rounds: int, size: int) -> "Rule":
        nodes, weights = np.polynomial.hermite_e.hermegauss(size)
        return Rule(rounds, nodes, np.log(weights) + nodes**2 / 2)

    @staticmethod
    def stretched(rounds: int, size: int, step: float, bend: float) -> "Rule":
        """The trapezoid rule through a sinh, which reaches a heavy tail or a second peak."""
        u = step * (np.arange(size) - size // 2) / bend
        return Rule(rounds, bend * np.sinh(u), np.log(step * np.cosh(u)))


class Tier(Runs):
    """Groups of adjacent rows. Their effect is a level's, a shared error, or both in one."""

    def __init__(self, codes: Ints, level: int | None, shared_error: Floats) -> None:
        super().__init__(codes)
        self.level, self.shared_error = level, shared_error
        self.is_alone = np.bincount(self.of_row)[self.of_row] == 1

    def sums(self, values: Floats, axis: int = -1) -> Floats:
        return np.add.reduceat(values, self.starts, axis=axis)

    def variance(self, taus: Floats) -> Floats:
        """The level's, at each point."""
        return np.zeros((len(taus), 1)) if self.level is None else taus[:, [self.level]] ** 2


def every_tier(data: Data) -> list[Tier]:
    """The shared errors, then each level."""
    tiers = [Tier(codes, level, np.zeros(data.k)) for level, codes in enumerate(data.levels, 1)]
    return tiers if data.sample is None else [Tier(data.sample, None, data.loading), *tiers]


def widest_tier(data: Data) -> list[Tier]:
    """One for all. A shared error rides on its effect, where the sample is the whole group."""
    groups = Runs(data.groups)
    sample = data.groups if data.sample is None else data.sample
    strays = np.bincount(groups.of_row, sample != sample[groups.starts][groups.of_row])
    shared_error = np.where(strays[groups.of_row] == 0, data.loading, 0.0)
    if not (data.levels or shared_error.any()):
        return []
    return [Tier(data.groups, len(data.levels) or None, shared_error)]


@dataclass(frozen=True)
class Effects:
    """A tier's standardised effects by normal theory. Arrays have a row for each point."""

    tier: Tier
    loading: Floats  # of each estimate
    pull: Floats  # Σ⁻¹·loading, with the tiers inside this one in Σ
    width: Floats  # each group's SD, given the effects around it

    @staticmethod
    def of(tier: Tier, loading: Floats, variance: Floats, inner: Sequence["Effects"]) -> "Effects":
        """By Woodbury's identity."""
        pull = loading / variance
        for each in inner:
            pull -= each.pull * each.centre(loading)[:, each.tier.of_row]
        return Effects(tier, loading, pull, (1 + tier.sums(pull * loading)) ** -0.5)

    def centre(self, residuals: Floats) -> Floats:
        return self.tier.sums(self.pull * residuals) * self.width**2

    def at(self, points: slice) -> "Effects":
        return replace(
            self, loading=self.loading[points], pull=self.pull[points], width=self.width[points]
        )


@dataclass(frozen=True)
class GroupNodes:
    """Nodes (axis 0) for each group's effect, with log likelihood × prior mass."""

    of: Effects
    effects: Floats
    log_masses: Floats
    inner: "GroupNodes | None"  # at each of these nodes

    @property
    def log_likelihood(self) -> Floats:
        """Each group's."""
        return log_total(self.log_masses)

    def by_row(self, taus: Floats) -> tuple[Floats, Floats, Floats]:
        """At every combination of nodes: its probability, all the effects, and the levels' part."""
        tier, loading = self.of.tier, self.of.loading
        masses = np.exp(self.log_masses - self.log_likelihood)[..., tier.of_row]
        shift = loading * self.effects[..., tier.of_row]
        found = masses, shift, shift * tier.variance(taus) / np.maximum(loading**2, 1e-300)
        if not self.inner:
            return found
        within = self.inner.by_row(taus)
        return found[0] * within[0], found[1] + within[1], found[2] + within[2]


def group_nodes(
    pointwise: Callable[[Floats], Floats],
    centres: Floats,
    anchor: Floats,
    tiers: Sequence[tuple[Effects, Rule]],
) -> GroupNodes:
    """For the last of the tiers. `anchor` stands for the estimates where nodes are placed."""
    *inner, (own, rule) = tiers
    tier = own.tier

    def joint(effects: Floats) -> tuple[Floats, GroupNodes | None]:
        moved, prior = centres + own.loading * effects[..., tier.of_row], log_normal(effects, 0, 1)
        if not inner:
            return tier.sums(pointwise(moved)) + prior, None
        nodes = group_nodes(pointwise, moved, anchor, inner)
        firsts = nodes.of.tier.of_row[tier.starts]
        return np.add.reduceat(nodes.log_likelihood, firsts, axis=-1) + prior, nodes

    def spread(nodes: Floats) -> Floats:
        return centre + width * nodes.reshape(-1, *[1] * centre.ndim)

    centre, width = own.centre(anchor - centres), own.width
    for _ in range(rule.rounds):  # to the top of the parabola through three points
        below, middle, above = joint(spread(np.array([-1.0, 0, 1])))[0]
        bend = np.hypot(2 * middle - below - above, 0.5 * width**2 + 0.02)
        centre = centre + width * 8 * np.tanh((above - below) / (16 * bend))
        width = width / np.sqrt(bend)
    effects = spread(rule.nodes)
    logs, within = joint(effects)
    log_weights = np.log(width) + rule.log_weights.reshape(-1, *[1] * centre.ndim)
    return GroupNodes(own, effects, logs + log_weights, within)


def node_count(rules: Sequence[Rule]) -> int:
    return math.prod(len(rule.nodes) for rule in rules)


def log_total(terms: Floats) -> Floats:
    """log Σ exp over the first axis."""
    top = terms.max(axis=0)
    return np.asarray(top + np.log(np.exp(terms - top).sum(axis=0)))
