"""The joint density of data and random effects, against the normal approximation to the effects.

Averaged over that normal, the ratio is the exact likelihood. So it carries a bridge from PyMC's
draws to the marginal likelihood, with no approximation in between.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit

from evisynth.core.arrays import Floats
from evisynth.mixed.generalised.derivatives import adjoint_of
from evisynth.mixed.generalised.elimination import inverse_of, solve, variances_of
from evisynth.mixed.generalised.modes import Modes, Rows, find_modes


@dataclass(frozen=True)
class NormalEffects:
    """N(modes, M⁻¹) for the spherical effects, at one value of the parameters."""

    rows: Rows
    location: Floats
    modes: Modes

    @staticmethod
    def of(rows: Rows, location: Floats, root: Floats, start: Floats) -> "NormalEffects":
        return NormalEffects(rows, location, find_modes(rows, location, root, start, 1e-8))

    @property
    def _weights(self) -> Floats:
        above, below = self.modes.above, self.modes.below
        return above * (1 - above) + below * (1 - below)

    def _random(self, spherical: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", self.modes.z, spherical[self.rows.effect]))

    def predictor(self, spherical: Floats) -> Floats:
        fixed = self.rows.fixed
        return np.asarray(fixed @ self.location[: fixed.shape[1]] + self._random(spherical))

    def draw(self, rng: np.random.Generator) -> Floats:
        """M⁻¹ times a draw from N(0, I + Z'WZ)."""
        modes, size = self.modes, len(self.modes.spherical)
        noise = modes.z * (np.sqrt(self._weights) * rng.normal(size=len(modes.z)))[:, None]
        right = rng.normal(size=size) + np.bincount(self.rows.effect.ravel(), noise.ravel(), size)
        solve(modes.eliminated, right, shift := np.empty(size))
        return modes.spherical + shift

    def skew_shift(self) -> Floats:
        """The effects' mean less their mode, to first order."""
        inverse = inverse_of(self.modes.eliminated)
        variances = variances_of(self.modes.z, self.rows.effect, self.rows.slot, inverse)
        return -adjoint_of(self.rows, self.modes, variances)[1] / 2

    def _deviance(self, spherical: Floats) -> float:
        """Without the terms that the effects do not enter."""
        eta, cuts, category = self.predictor(spherical), self.modes.cuts, self.rows.category
        logs = log_expit(cuts[1:][category] - eta) + log_expit(eta - cuts[category])
        return float(spherical @ spherical - 2 * logs.sum())

    def log_ratio(self, spherical: Floats) -> float:
        if not math.isfinite(self.modes.criterion):
            return -math.inf
        shift = spherical - self.modes.spherical
        normal = shift @ shift + self._weights @ np.square(self._random(shift))
        excess = self._deviance(spherical) - self._deviance(self.modes.spherical) - normal
        return float(-(self.modes.criterion + excess) / 2)
