"""The likelihood with the random effects integrated out, for many parameter values at once.

Laplace's approximation is too coarse for a Bayes factor where each subject makes a few errors. The
next term of its series (Shun & McCullagh 1995, JRSS B 57) is, with H = ZM⁻¹Z' and h its diagonal,

    t'M⁻¹t / 8  −  Σ w''h² / 8  +  Σ w'ᵢ w'ⱼ Hᵢⱼ³ / 12

where the last sum keeps the pairs of trials that share a level.
"""

import math

import numpy as np

from evisynth.core.arrays import Floats
from evisynth.mixed.generalised.compiled import compiled, inner
from evisynth.mixed.generalised.derivatives import adjoint_of, skew
from evisynth.mixed.generalised.elimination import (
    Blocks,
    inverse_of,
    level_entry,
    solve,
    variances_of,
)
from evisynth.mixed.generalised.modes import Modes, Rows, find_modes

_TOLERANCE = 1e-2  # on the modes; the step that is left corrects the result to first order


@compiled
def integrated(rows: Rows, locations: Floats, roots: Floats, start: Floats, x: Floats) -> Floats:
    """Columns of the log-likelihood, the second term in it, and its slope and curvature in the
    coefficient of the column `x`."""
    results = np.zeros((len(locations), 4))
    for n in range(len(locations)):
        modes = find_modes(rows, locations[n], roots[n], start, _TOLERANCE)
        if not modes.criterion < math.inf:
            results[n, 0] = -math.inf
            continue
        inverse = inverse_of(modes.eliminated)
        variances = variances_of(modes.z, rows.effect, rows.slot, inverse)
        tilt, adjoint = adjoint_of(rows, modes, variances)
        side, thirds = np.zeros(len(start)), np.zeros(len(x))
        criterion, second, slope, curvature = modes.criterion - modes.decrement, 0.0, 0.0, 0.0
        for i in range(len(x)):
            above, below = modes.above[i], modes.below[i]
            up, down = above * (1 - above), below * (1 - below)
            thirds[i] = skew(above) - skew(below)
            second -= (up * (1 - 6 * up) + down * (1 - 6 * down)) * variances[i] ** 2 / 8
            slope += (below - above - variances[i] * thirds[i] / 2) * x[i]
            curvature += (up + down) * x[i] ** 2
            for a in range(modes.z.shape[1]):
                side[rows.effect[i, a]] += (up + down) * x[i] * modes.z[i, a]
        for j in range(len(start)):
            criterion += tilt[j] * modes.step[j]
            second += tilt[j] * adjoint[j] / 8
            slope += side[j] * (adjoint[j] / 2 - modes.step[j])
        second += _cubes(rows, modes, inverse, thirds) / 12
        curvature -= solve(modes.eliminated, side, tilt)
        results[n, 0], results[n, 1] = second - criterion / 2, second
        results[n, 2], results[n, 3] = slope, curvature
    return results


@inner
def _cubes(rows: Rows, modes: Modes, inverse: Blocks, thirds: Floats) -> float:
    """For each level, the squared size of T = Σ w' z⊗z⊗z in the metric of its block of M⁻¹."""
    z, total, start, column = modes.z, 0.0, 0, 0
    for group in range(len(rows.sizes)):
        q = rows.sizes[group]
        tensors = np.zeros((rows.levels[group] * q, q * q))
        for i in range(len(z)):
            for a in range(q):
                row = np.uint32(rows.effect[i, column + a] - start)
                for b in range(a + 1):
                    weighted = thirds[i] * z[i, column + a] * z[i, column + b]
                    for c in range(b + 1):
                        tensors[row, b * q + c] += weighted * z[i, column + c]
        whole, turned, before = np.zeros(q**3), np.zeros(q**3), np.zeros(q**3)
        for level in range(rows.levels[group]):
            for a in range(q):
                for b in range(q):
                    for c in range(q):
                        high, low = max(a, b, c), min(a, b, c)
                        entry = tensors[level * q + high, (a + b + c - high - low) * q + low]
                        whole[(a * q + b) * q + c] = turned[(a * q + b) * q + c] = entry
            for _ in range(3):  # multiply the first index by the block, and move it to the end
                before, turned = turned, before
                turned.fill(0.0)
                for a in range(q):
                    for b in range(q):
                        entry = level_entry(inverse, start + level * q, a, b)
                        for rest in range(q * q):
                            turned[rest * q + a] += entry * before[b * q * q + rest]
            for k in range(q**3):
                total += whole[k] * turned[k]
        start, column = start + len(tensors), column + q
    return total
