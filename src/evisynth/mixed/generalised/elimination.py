"""M = I + Z'WZ, the precision of the spherical random effects, by block elimination.

The first grouping factor's part of M is block-diagonal, and is eliminated level by level. The
other factors' effects are left in one dense matrix. Where each subject meets few items, only those
have a column in its rows of the block between the two, so that memory follows the trials.
"""

import math
from typing import NamedTuple

import numpy as np

from evisynth.core.arrays import Floats, Ints
from evisynth.mixed.generalised.compiled import compiled, inner


class Blocks(NamedTuple):
    """A symmetric matrix over all effects, without its entries between first-factor levels."""

    own: Floats  # the first factor's effects × those of the same level
    across: Floats  # the first factor's effects × all others, or those that its level meets
    dense: Floats  # all others × all others
    met: Ints  # each level's columns of `across`, as rising places in `dense`; empty if it has all


@inner
def eliminate(z: Floats, effect: Ints, slot: Ints, weights: Floats, out: Blocks) -> float:
    """log|M|. Leaves L⁻¹ for M₁₁ = LL', then C = L⁻¹M₁₂, and then (M₂₂ − C'C)⁻¹ in `out`."""
    own, across, dense, met = out
    first, q = own.shape
    for block in (own, across, dense):
        block.fill(0.0)
    for i in range(len(z)):
        for a in range(q):
            row, weighted = effect[i, a], weights[i] * z[i, a]
            for b in range(q):
                own[row, b] += weighted * z[i, b]
            for b in range(q, z.shape[1]):
                across[row, slot[i, b]] += weighted * z[i, b]
        for a in range(q, z.shape[1]):
            row, weighted = np.uint32(effect[i, a] - first), weights[i] * z[i, a]
            for b in range(q, z.shape[1]):
                dense[row, np.uint32(effect[i, b] - first)] += weighted * z[i, b]

    log_determinant, lower = 0.0, np.empty((q, q))
    for start in range(0, first, max(q, 1)):
        determinant = 1.0
        for a in range(q):  # a row of Cholesky's L, and the same row of L⁻¹[I M₁₂]
            row = start + a
            for b in range(a + 1):
                left = own[row, b] + (a == b)
                for c in range(b):
                    left -= lower[a, c] * lower[b, c]
                lower[a, b] = math.sqrt(left) if a == b else left / lower[b, b]
            determinant *= lower[a, a]
            for c in range(q):
                own[row, c] = a == c
            for b in range(a):
                _subtract(own, row, start + b, lower[a, b])
                _subtract(across, row, start + b, lower[a, b])
            _scale(own, row, 1 / lower[a, a])
            _scale(across, row, 1 / lower[a, a])
        log_determinant += 2 * math.log(determinant)

    explained = _gram(across, met, len(dense)) if len(met) else np.dot(across.T, across)
    for a in range(len(dense)):
        for b in range(len(dense)):
            dense[a, b] -= explained[a, b]
        dense[a, a] += 1
    return log_determinant + invert(dense)


@inner
def _gram(across: Floats, met: Ints, size: int) -> Floats:
    found, q = np.zeros((size, size)), len(across) // len(met)
    for row in range(len(across)):
        values, places = across[row], met[row // q]
        for c in range(len(values)):
            target = found[places[c]]
            for d in range(c + 1):
                target[places[d]] += values[c] * values[d]
    for a in range(size):
        for b in range(a):
            found[b, a] = found[a, b]
    return found


@inner
def _times(across: Floats, met: Ints, matrix: Floats) -> Floats:
    """The entries of `across` @ `matrix` that `across` itself has."""
    found, q = np.zeros_like(across), len(across) // len(met)
    for row in range(len(across)):
        values, places = across[row], met[row // q]
        for c in range(len(values)):
            source, total = matrix[places[c]], 0.0
            for d in range(len(values)):
                total += values[d] * source[places[d]]
            found[row, c] = total
    return found


@inner
def _subtract(matrix: Floats, row: int, other: int, times: float) -> None:
    target, source = matrix[row], matrix[other]
    for c in range(len(target)):
        target[c] -= times * source[c]


@inner
def _scale(matrix: Floats, row: int, times: float) -> None:
    for c in range(matrix.shape[1]):
        matrix[row, c] *= times


@compiled
def invert(matrix: Floats) -> float:
    """Inverts a positive definite matrix in place, and returns its log determinant.

    Gauss-Jordan elimination, a panel of rows at a time so that BLAS does most of the work.
    """
    size, log_determinant = len(matrix), 0.0
    width = max(8, size // 16)
    for start in range(0, size, width):
        end = min(start + width, size)
        for k in range(start, end):
            pivot, matrix[k, k] = matrix[k, k], 1.0
            log_determinant += math.log(pivot)
            _scale(matrix, k, 1 / pivot)
            for row in range(start, end):
                if row != k:
                    times, matrix[row, k] = matrix[row, k], 0.0
                    _subtract(matrix, row, k, times)
        columns = np.zeros((size, end - start))
        for row in range(size):
            if not start <= row < end:
                for k in range(start, end):
                    columns[row, k - start], matrix[row, k] = matrix[row, k], 0.0
        update = np.dot(columns, matrix[start:end])
        for row in range(size):
            for k in range(size):
                matrix[row, k] -= update[row, k]
    return log_determinant


@compiled
def solve(eliminated: Blocks, right: Floats, out: Floats) -> float:
    """Puts M⁻¹ right in `out`, and returns right' M⁻¹ right."""
    whitening, across, dense, met = eliminated
    (first, q), size = whitening.shape, len(dense)
    whitened, rest, second = np.zeros(first), right[first:].copy(), out[first:]
    for start in range(0, first, max(q, 1)):
        for row in range(start, start + q):
            value = 0.0
            for b in range(q):
                value += whitening[row, b] * right[start + b]
            whitened[row], out[row] = value, 0.0
            if len(met):
                for c, place in enumerate(met[row // q]):
                    rest[place] -= across[row, c] * value
            else:
                for c in range(size):
                    rest[c] -= across[row, c] * value
    for row in range(size):
        value = 0.0
        for c in range(size):
            value += dense[row, c] * rest[c]
        second[row] = value
    for start in range(0, first, max(q, 1)):
        for row in range(start, start + q):
            value = whitened[row]
            if len(met):
                for c, place in enumerate(met[row // q]):
                    value -= across[row, c] * second[place]
            else:
                for c in range(size):
                    value -= across[row, c] * second[c]
            for b in range(q):
                out[start + b] += whitening[row, b] * value
    total = 0.0
    for row in range(len(out)):
        total += right[row] * out[row]
    return total


@compiled
def inverse_of(eliminated: Blocks) -> Blocks:
    """M⁻¹: the covariance of the effects, given the data."""
    whitening, across, dense, met = eliminated
    first, q = whitening.shape
    own = np.zeros((first, q))
    through = _times(across, met, dense) if len(met) else np.dot(across, dense)
    for start in range(0, first, max(q, 1)):
        for a in range(start, start + q):  # L⁻ᵀ(I + CSC')L⁻¹, for S the dense inverse
            for b in range(start, start + q):
                middle = 1.0 * (a == b)
                for c in range(across.shape[1]):
                    middle += through[a, c] * across[b, c]
                for j in range(q):
                    for k in range(q):
                        own[start + j, k] += whitening[a, j] * middle * whitening[b, k]
        for a in range(q):  # −L⁻ᵀCS
            _scale(through, start + a, -whitening[start + a, a])
            for b in range(a + 1, q):
                _subtract(through, start + a, start + b, whitening[start + b, a])
    return Blocks(own, through, dense, met)


@compiled
def variances_of(z: Floats, effect: Ints, slot: Ints, inverse: Blocks) -> Floats:
    """z'M⁻¹z: the variance of each trial's linear predictor, given the data."""
    own, across, dense, _ = inverse
    first, q = own.shape
    variances = np.empty(len(z))
    for i in range(len(z)):
        total = 0.0
        for a in range(q):
            row = effect[i, a]
            for b in range(q):
                total += z[i, a] * z[i, b] * own[row, b]
            for b in range(q, z.shape[1]):
                total += 2 * z[i, a] * z[i, b] * across[row, slot[i, b]]
        for a in range(q, z.shape[1]):
            row = np.uint32(effect[i, a] - first)
            for b in range(q, z.shape[1]):
                total += z[i, a] * z[i, b] * dense[row, np.uint32(effect[i, b] - first)]
        variances[i] = total
    return variances


@inner
def level_entry(inverse: Blocks, start: int, a: int, b: int) -> float:
    """Entry (a, b) of the block of the level whose effects begin at `start`."""
    first = len(inverse.own)
    if start < first:
        return float(inverse.own[start + a, b])
    return float(inverse.dense[start - first + a, start - first + b])
