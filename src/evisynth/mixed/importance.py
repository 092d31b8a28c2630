"""Adaptive importance sampling of any smooth log density that can be evaluated in batches.

The proposal is a mixture of multivariate t distributions, one for each mode that is found. It
starts from Laplace's approximation, and is then matched to the weighted draws, round by round.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from evisynth.core.arrays import Floats
from evisynth.core.distribution import log_sum
from evisynth.mixed.weights import Weights

# From draws × parameters to one value for each draw; −inf where the density is 0.
LogDensity = Callable[[Floats], Floats]

_DF = 10.0  # tails heavier than the target's keep the weights bounded
_MOST_ROUNDS = 8


@dataclass(frozen=True)
class Proposal:
    """A mixture of multivariate t distributions, with components along the first axis."""

    shares: Floats
    centres: Floats
    roots: Floats  # each scale matrix is root @ root'

    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        standard = rng.normal(size=(size, self.centres.shape[1]))
        standard /= np.sqrt(rng.chisquare(_DF, (size, 1)) / _DF)
        chosen = np.searchsorted(np.cumsum(self.shares[:-1]), rng.random(size))
        candidates = self.centres[:, None] + standard @ self.roots.swapaxes(1, 2)
        return np.asarray(candidates[chosen, np.arange(size)])

    def log_density(self, points: Floats) -> Floats:
        return log_sum(self._log_parts(points))

    def _log_parts(self, points: Floats) -> Floats:
        size = points.shape[1]
        standard = (points - self.centres[:, None]) @ np.linalg.inv(self.roots).swapaxes(1, 2)
        power = (_DF + size) / 2
        constant = math.lgamma(power) - math.lgamma(_DF / 2) - size / 2 * math.log(_DF * math.pi)
        heights = np.log(self.shares) + constant - np.linalg.slogdet(self.roots)[1]
        return np.asarray(heights - power * np.log1p(np.square(standard).sum(axis=2).T / _DF))

    def adapted(self, points: Floats, weights: Weights) -> "Proposal":
        """Moved towards the draws' weighted moments, as far as their number justifies."""
        size = points.shape[1]
        while weights.ess < min(3 * size, len(points) / 4):  # flatten weights that say too little
            weights = Weights(np.maximum(0.7 * (weights.logs - weights.logs.max()), -1e4))
        parts = self._log_parts(points)
        owned = np.exp(parts - log_sum(parts)[:, None]).T * weights.shares + 1e-100
        masses = owned.sum(axis=1)
        centres, roots = [], []
        for w, centre, root in zip(owned / masses[:, None], self.centres, self.roots, strict=True):
            ess = 1 / (w @ w)
            mean = w @ points
            scatter = (points - mean).T * w @ (points - mean)
            trust = ess / (ess + 3 * size)
            centres.append(centre + ess / (ess + 3) * (mean - centre))
            roots.append(np.linalg.cholesky(trust * scatter + (1 - trust) * root @ root.T))
        return Proposal(_defensive(masses), np.array(centres), np.array(roots))


@dataclass(frozen=True)
class Sample:
    """Weighted draws. `Weights(other(points) - log_proposal)` reweights them to another target."""

    points: Floats
    log_proposal: Floats
    weights: Weights
    proposal: Proposal


def laplace(log_density: LogDensity, starts: Floats, spreads: Floats) -> Proposal:
    """A first proposal, around the modes reached from each row of `starts`.

    `spreads` guesses each parameter's posterior SD; a factor of ten does no harm.
    """
    found = [_mode(log_density, start, np.diag(spreads)) for start in np.atleast_2d(starts)]
    found.sort(key=lambda mode: -mode[0])
    modes = found[:1]
    for mass, centre, root in found[1:]:
        distances = [np.linalg.norm(np.linalg.solve(r, centre - c)) for _, c, r in modes]
        if mass > modes[0][0] - 12 and min(distances) > 1.5:
            modes.append((mass, centre, root))
    masses, centres, roots = map(np.array, zip(*modes, strict=True))
    return Proposal(_defensive(np.exp(masses - masses[0])), centres, roots)


def adapt(
    log_density: LogDensity, proposal: Proposal, rng: np.random.Generator, draws: int = 1000
) -> Proposal:
    """A better proposal, from rounds of so many draws, until it is good or stops improving."""
    previous = 0.0
    for _ in range(_MOST_ROUNDS):
        found = importance_sample(log_density, proposal, rng, draws)
        proposal = proposal.adapted(found.points, found.weights)
        efficiency = found.weights.ess / draws
        if efficiency > 0.4 or 0.1 < efficiency < 1.15 * previous:
            break
        previous = efficiency
    return proposal


def importance_sample(
    log_density: LogDensity, proposal: Proposal, rng: np.random.Generator, draws: int
) -> Sample:
    points = proposal.draw(draws, rng)
    log_proposal = proposal.log_density(points)
    return Sample(points, log_proposal, Weights(log_density(points) - log_proposal), proposal)


def _defensive(masses: Floats) -> Floats:
    """Shares that leave every mode enough draws to be measured."""
    return np.asarray(0.8 * masses / masses.sum() + 0.2 / len(masses))


def _stencil(size: int) -> Iterator[Floats]:
    """Each axis, and then each pair of axes halfway between them."""
    axes = np.eye(size)
    yield from axes
    yield from ((one + other) / 2 for one, other in itertools.combinations(axes, 2))


def _mode(log_density: LogDensity, centre: Floats, root: Floats) -> tuple[float, Floats, Floats]:
    """A mode's log mass, place and covariance root, by Newton steps on differences of one SD."""
    size = len(centre)
    offsets, pairs = np.array(list(_stencil(size))), np.triu_indices(size, 1)
    lengths = 2.0 ** np.arange(2, -7, -1)
    height = float(log_density(centre[None])[0])
    for _ in range(40):
        shifts = offsets @ root.T
        up, down = log_density(np.vstack([centre + shifts, centre - shifts])).reshape(2, -1)
        bends = 2 * height - up - down
        if not np.abs(bends).max() < 100:  # too far apart to say anything of the centre
            root = root * (0.3 if np.abs(bends[:size]).max() < 100 else _narrowing(bends[:size]))
            continue
        curvature = np.diag(bends[:size])
        curvature[pairs] = 2 * bends[size:] - (bends[pairs[0]] + bends[pairs[1]]) / 2
        values, axes = np.linalg.eigh(curvature, UPLO="U")
        turn = axes / np.sqrt(np.maximum(np.abs(values), 0.1))
        root, slope = root @ turn, (up - down)[:size] / 2 @ turn
        candidates = centre + lengths[:, None] * (root @ slope)
        heights = log_density(candidates)
        gain = heights.max() - height
        if gain > 0:
            centre, height = candidates[heights.argmax()], float(heights.max())
        if gain < 0.3 and values[0] > 0.1 and values[-1] < 10:
            break
    return height + float(np.linalg.slogdet(root)[1]), centre, root


def _narrowing(bends: Floats) -> Floats:
    """Factors that bring each axis's second difference down towards 1."""
    return np.asarray(np.clip(np.nan_to_num(np.abs(bends), nan=np.inf), 1, 100) ** -0.5)
