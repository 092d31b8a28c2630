"""The exact gradient of Laplace's criterion, and the curvature of its working linear model.

log|M| moves with each trial's weight w by h, the variance of its linear predictor. The weights
move with the modes, and the one adjoint solve v = M⁻¹Z'(h dw/dη) carries that to every parameter.
For changes E and F in Σ = ΛΛ', with s = Λ⁻ᵀu and N = Λ⁻ᵀ(I − M⁻¹)Λ⁻¹:

    gradient     tr(NE) − s'Es + v'Λ⁻¹Es
    information  2 s'ENFs − tr(NENF)

The last trace keeps only each level's own block of N.
"""

import math
from typing import NamedTuple

import numpy as np

from evisynth.core.arrays import Floats, Ints
from evisynth.mixed.generalised.compiled import compiled, inner
from evisynth.mixed.generalised.elimination import (
    Blocks,
    inverse_of,
    level_entry,
    solve,
    variances_of,
)
from evisynth.mixed.generalised.modes import Modes, Rows


class Derivatives(NamedTuple):
    """With respect to the location, and then the free entries of Σ."""

    criterion: float
    gradient: Floats
    information: Floats  # without tr(NENF)
    traces: Floats  # tr(NENF), which is also the expected information on Σ
    pulls: Floats  # how u moves against each parameter of the location


@compiled
def adjoint_of(rows: Rows, modes: Modes, variances: Floats) -> tuple[Floats, Floats]:
    """t = Z'(h dw/dη), the gradient of log|M| in u, and v = M⁻¹t."""
    z, effect = modes.z, rows.effect
    tilt, adjoint = np.zeros(len(modes.step)), np.zeros(len(modes.step))
    for i in range(len(z)):
        change = variances[i] * (skew(modes.above[i]) - skew(modes.below[i]))
        for a in range(z.shape[1]):
            tilt[effect[i, a]] += change * z[i, a]
    solve(modes.eliminated, tilt, adjoint)
    return tilt, adjoint


@inner
def skew(chance: float) -> float:
    """The third cumulant of a Bernoulli trial."""
    return chance * (1 - chance) * (1 - 2 * chance)


@compiled
def derivatives_at(
    rows: Rows, modes: Modes, inverse_root: Floats, entries: Ints, curvature: bool
) -> Derivatives:
    """`entries` holds the row and the column of each free entry of Σ."""
    inverse = inverse_of(modes.eliminated)
    variances = variances_of(modes.z, rows.effect, rows.slot, inverse)
    tilt, adjoint = adjoint_of(rows, modes, variances)
    located, effects = rows.fixed.shape[1] + len(rows.counts) - 2, len(tilt)
    size = located + len(entries)
    gradient, information = np.zeros(size), np.zeros((size, size))
    traces, sides = np.zeros((len(entries), len(entries))), np.zeros((size, effects))

    # The step that was not taken still corrects everything to first order.
    criterion, u, moved = modes.criterion - modes.decrement, np.zeros(effects), np.zeros(effects)
    for j in range(effects):
        criterion += tilt[j] * modes.step[j]
        u[j], moved[j] = modes.spherical[j] + modes.step[j], adjoint[j] - 2 * modes.step[j]
    _add_trials(rows, modes, variances, moved, gradient, information, sides, curvature)
    _add_gaps(rows, modes.cuts, gradient, information)
    _add_levels(rows, inverse, inverse_root, entries, u, adjoint, gradient, traces, sides)

    solved = np.zeros((size, effects))
    if curvature:
        for j in range(size):
            solve(modes.eliminated, sides[j], solved[j])
        for j in range(located, size):
            for e in range(effects):
                solved[j, e] -= sides[j, e]
        products = np.dot(solved, sides.T)
        for j in range(size):
            for k in range(j, size):
                sign = 1 if j < located <= k else -1
                information[j, k] += 2 * sign * products[j, k]
                information[k, j] = information[j, k]
    return Derivatives(criterion, gradient, information, traces, solved[:located])


@inner
def _add_trials(
    rows: Rows,
    modes: Modes,
    variances: Floats,
    moved: Floats,
    gradient: Floats,
    information: Floats,
    sides: Floats,
    curvature: bool,
) -> None:
    """The location's gradient, the upper triangle of 2X'WX, and X'WZ.

    A threshold is a coefficient of −1 for the Bernoulli trials that it takes part in.
    """
    x, z, effect = rows.fixed, modes.z, rows.effect
    p, highest = x.shape[1], len(rows.counts) - 1
    for i in range(len(x)):
        shift = 0.0
        for a in range(z.shape[1]):
            shift += z[i, a] * moved[effect[i, a]]
        above, below = modes.above[i], modes.below[i]
        weights = above * (1 - above), below * (1 - below)
        slopes = (
            2 * above + variances[i] * skew(above) - weights[0] * shift,
            -2 * below - variances[i] * skew(below) - weights[1] * shift,
        )
        for j in range(p):
            gradient[j] += (slopes[0] + slopes[1]) * x[i, j]
        for j in range(p if curvature else 0):
            weighted = (weights[0] + weights[1]) * x[i, j]
            for k in range(j, p):
                information[j, k] += 2 * weighted * x[i, k]
            for a in range(z.shape[1]):
                sides[j, effect[i, a]] += weighted * z[i, a]
        for side in range(2 if highest > 1 else 0):
            threshold = rows.category[i] - side
            if 0 < threshold < highest:
                k = p + threshold - 1
                gradient[k] -= slopes[side]
                information[k, k] += 2 * weights[side]
                for j in range(p):
                    information[j, k] -= 2 * weights[side] * x[i, j]
                for a in range(z.shape[1]):
                    sides[k, effect[i, a]] -= weights[side] * z[i, a]


@inner
def _add_gaps(rows: Rows, cuts: Floats, gradient: Floats, information: Floats) -> None:
    """From the factor 1 − exp(lower − upper) of each middle category."""
    for category in range(1, len(rows.counts) - 1):
        upper = rows.fixed.shape[1] + category - 1
        ratio = 1 / math.expm1(cuts[category + 1] - cuts[category])
        slope = 2 * rows.counts[category] * ratio
        gradient[upper] -= slope
        information[upper, upper] += slope * (1 + ratio)
        if category > 1:
            gradient[upper - 1] += slope
            information[upper - 1, upper - 1] += slope * (1 + ratio)
            information[upper - 1, upper] -= slope * (1 + ratio)


@inner
def _add_levels(
    rows: Rows,
    inverse: Blocks,
    inverse_root: Floats,
    entries: Ints,
    u: Floats,
    adjoint: Floats,
    gradient: Floats,
    traces: Floats,
    sides: Floats,
) -> None:
    """The gradient in Σ, tr(NENF), and Λ⁻¹Es."""
    located, start, column = len(gradient) - len(entries), 0, 0
    for group in range(len(rows.sizes)):
        q = rows.sizes[group]
        undo = inverse_root[column : column + q, column : column + q]
        s, v, half, n = np.zeros(q), np.zeros(q), np.zeros((q, q)), np.zeros((q, q))
        for _ in range(rows.levels[group]):
            for a in range(q):
                s[a] = v[a] = 0.0
                for b in range(q):
                    s[a] += undo[b, a] * u[start + b]
                    v[a] += undo[b, a] * adjoint[start + b]
                    half[a, b] = 0.0
                    for c in range(q):
                        half[a, b] += undo[c, a] * ((b == c) - level_entry(inverse, start, c, b))
                for b in range(q):
                    n[a, b] = 0.0
                    for c in range(q):
                        n[a, b] += half[a, c] * undo[c, b]
            for j in range(len(entries)):
                a, b = entries[j, 0] - column, entries[j, 1] - column
                if not 0 <= a < q:
                    continue
                share = 0.5 if a == b else 1.0  # E = share × (ab' + ba')
                gradient[located + j] += share * (
                    2 * (n[a, b] - s[a] * s[b]) + v[a] * s[b] + v[b] * s[a]
                )
                for c in range(q):
                    sides[located + j, start + c] = share * (undo[c, a] * s[b] + undo[c, b] * s[a])
                for k in range(len(entries)):
                    c, d = entries[k, 0] - column, entries[k, 1] - column
                    if 0 <= c < q:
                        paired = n[a, c] * n[b, d] + n[a, d] * n[b, c]
                        traces[j, k] += share * (1 if c == d else 2) * paired
            start += q
        column += q
