"""Laplace's approximation to −2 log-likelihood, at the modes of the random effects.

With η the linear predictor, a trial between the thresholds `lower` and `upper` has probability

    (1 − above)(1 − below)(1 − exp(lower − upper)),  above = F(η − upper),  below = F(lower − η)

for F the logistic function. So it acts as two Bernoulli trials, and a binary one as one.
"""

import math
from typing import NamedTuple

import numpy as np

from evisynth.core.arrays import Floats, Ints
from evisynth.mixed.generalised.compiled import compiled, inner
from evisynth.mixed.generalised.elimination import Blocks, eliminate, solve

_MAX_LOGIT = 100.0
_MAX_STEPS = 200
_SLOW = 0.03  # the Newton decrement's ratio at which a new elimination pays


class Rows(NamedTuple):
    """The trials. Effects are numbered by grouping factor, then by level, then by column."""

    category: Ints  # from 0, with every one used
    counts: Floats  # of each category
    fixed: Floats
    random: Floats  # every grouping factor's columns, side by side
    effect: Ints  # the effect that multiplies each entry of `random`
    slot: Ints  # for the other factors' entries, that effect's column in `Blocks.across`
    met: Ints  # as in `Blocks`
    levels: Ints  # of each grouping factor
    sizes: Ints  # its number of columns


class Modes(NamedTuple):
    criterion: float  # infinite if the modes were not found
    spherical: Floats  # u, where the random effects are Λu
    step: Floats  # the Newton step in u that was too small to take
    decrement: float  # what that step would have gained
    z: Floats  # the random columns times Λ
    cuts: Floats  # the thresholds, between −∞ and ∞
    above: Floats
    below: Floats
    eliminated: Blocks


@compiled
def find_modes(
    rows: Rows, location: Floats, root: Floats, start: Floats, tolerance: float
) -> Modes:
    """`location` holds the coefficients, then the thresholds but the first, which is 0."""
    (count, p), categories = rows.fixed.shape, len(rows.counts)
    cuts, between = np.zeros(categories + 1), 0.0
    cuts[0], cuts[-1] = -math.inf, math.inf
    for k in range(1, categories - 1):
        cuts[k + 1] = location[p + k - 1]
        between -= 2 * rows.counts[k] * np.log(-math.expm1(cuts[k] - cuts[k + 1]))
    offset = np.zeros(count)
    for i in range(count):
        for a in range(p):
            offset[i] += rows.fixed[i, a] * location[a]

    z, u, size = np.dot(rows.random, root), start.copy(), len(start)
    q = rows.sizes[0]
    first, dense = rows.levels[0] * q, size - rows.levels[0] * q
    across = np.zeros((first, rows.met.shape[1] if len(rows.met) else dense))
    blocks = Blocks(np.zeros((first, q)), across, np.zeros((dense, dense)), rows.met)
    above, below, weights = np.zeros(count), np.zeros(count), np.zeros(count)
    score, step = np.zeros(size), np.zeros(size)
    criterion = best = decrement = math.inf
    stale = True
    for _ in range(_MAX_STEPS if between < math.inf else 0):
        deviance = _penalised_deviance(rows, offset, z, cuts, u, above, below, score)
        if not deviance <= best * (1 + 1e-12):
            for j in range(size):
                step[j] /= 2
                u[j] -= step[j]
            stale = True
            continue
        best = deviance
        if not stale:  # an older M serves while it converges quickly
            previous, decrement = decrement, solve(blocks, score, step)
            stale = decrement < tolerance or decrement > _SLOW * previous
        if stale:
            for i in range(count):
                weights[i] = above[i] * (1 - above[i]) + below[i] * (1 - below[i])
            log_determinant = eliminate(z, rows.effect, rows.slot, weights, blocks)
            decrement, stale = solve(blocks, score, step), False
            if decrement < tolerance:
                criterion = deviance + between + log_determinant
                break
        for j in range(size):
            u[j] += step[j]
    return Modes(criterion, u, step, decrement, z, cuts, above, below, blocks)


@inner
def _penalised_deviance(
    rows: Rows,
    offset: Floats,
    z: Floats,
    cuts: Floats,
    u: Floats,
    above: Floats,
    below: Floats,
    score: Floats,
) -> float:
    """Also fills in the last three; `score` is minus half the gradient in u."""
    category, effect = rows.category, rows.effect
    odds = np.zeros(len(cuts))
    for k in range(len(cuts)):
        odds[k] = math.exp(cuts[k])
    deviance, product = 0.0, 1.0
    for j in range(len(u)):
        deviance += u[j] * u[j]
        score[j] = -u[j]
    for i in range(len(z)):
        eta = offset[i]
        for a in range(z.shape[1]):
            eta += z[i, a] * u[effect[i, a]]
        above[i] = math.exp(min(max(eta, -_MAX_LOGIT), _MAX_LOGIT))
    for i in range(len(z)):
        up, down = above[i] / odds[category[i] + 1], odds[category[i]] / above[i]
        above[i], below[i] = up / (1 + up), down / (1 + down)
        product *= (1 + up) * (1 + down)
        if product > 1e150:  # one log serves hundreds of trials
            deviance, product = deviance + 2 * math.log(product), 1.0
        for a in range(z.shape[1]):
            score[effect[i, a]] += (below[i] - above[i]) * z[i, a]
    return deviance + 2 * math.log(product)
