"""Satterthwaite's degrees of freedom for a batch of balanced fits, as lmerTest finds them.

They come from the observed information along the directions in which a fit is free to move. A
variance of zero stays at zero, and a singular covariance keeps its rank.
"""

import numpy as np
from numpy.typing import NDArray

from evisynth.core.arrays import Floats
from evisynth.planning.algebra import Diagonal, Full
from evisynth.planning.reml import Factor, Solution


def satterthwaite(solution: Solution) -> Floats:
    if solution.strata.algebra is Diagonal:
        hessian, slope, free = _along_variances(solution)
    else:
        hessian, slope, free = _along_eigenvectors(solution)
    slope = slope * free
    hessian *= free[:, None] & free
    np.einsum("iin->in", hessian)[...] += ~free
    # Var(variance) = 2 slope′ H⁻¹ slope, which elimination gives one pivot at a time.
    spread = np.zeros(slope.shape[1])
    for k in range(len(slope)):
        multipliers = hessian[k, k + 1 :] / hessian[k, k]
        spread += slope[k] ** 2 / hessian[k, k]
        slope[k + 1 :] -= multipliers * slope[k]
        hessian[k + 1 :, k + 1 :] -= multipliers[:, None] * hessian[k, k + 1 :]
    return solution.variance**2 / spread


def _along_variances(solution: Solution) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    parts, parameters = solution.strata.parts, solution.parameters
    loadings = np.vstack([part.loadings for part in parts])
    df = np.concatenate([np.full(len(part.loadings), part.df) for part in parts])[:, None]
    weight = 1 / (loadings @ parameters)
    curvature = (2 * np.vstack(solution.scatters) * weight - df) * weight * weight
    pairs = np.einsum("kp,kq->pqk", loadings, loadings).reshape(-1, len(loadings))
    return Full.shaped(pairs @ curvature), solution.strata.variance[:, None], parameters > 0


def _directions(factor: Factor, residual: Floats) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """The directions (batch × directions × entries), their own curvature, and which are free."""
    size, variances = len(factor.mean_squares), factor.mean_squares - residual
    if factor.vectors is None:
        i = j = np.arange(size)
        vectors = Full.identity(size)
    else:
        (i, j), vectors = np.triu_indices(size), factor.vectors
    outer = np.einsum("apn,bpn->npab", vectors[:, i], vectors[:, j])
    directions = (outer + outer.mT).reshape(-1, len(i), size * size)
    # Turning an eigenvector towards a singular one adds a variance of second order there, where
    # the criterion has a slope.
    larger, smaller = np.maximum(variances[i], variances[j]), np.minimum(variances[i], variances[j])
    pressure = factor.df * np.maximum(-smaller, 0) / residual**2
    return directions, 2 * pressure / np.where(larger > 0, larger, np.inf), larger > 0


def _along_eigenvectors(solution: Solution) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    strata, parameters = solution.strata, solution.parameters
    count = parameters.shape[1]
    pieces = [_directions(factor, parameters[-1]) for factor in solution.factors]
    pieces.append((np.ones((1, 1, 1)), np.zeros((1, count)), np.ones((1, count), dtype=bool)))
    blocks, bends, frees = zip(*pieces, strict=True)
    bend = np.vstack(bends)
    directions, row, column = np.zeros((len(blocks[0]), len(bend), len(parameters))), 0, 0
    for block in blocks:
        directions[:, row : row + block.shape[1], column : column + block.shape[2]] = block
        row, column = row + block.shape[1], column + block.shape[2]
    flat = directions.reshape(-1, len(parameters))
    hessian = bend.T[:, None] * np.eye(len(bend))
    for part, scatter in zip(strata.parts, solution.scatters, strict=True):
        # For changes D and E in a stratum's covariance, the information is tr(D W E R).
        weight = Full.inverse(Full.shaped(part.loadings @ parameters))
        curvature = 2 * Full.sandwich(weight, scatter) - part.df * weight
        size = len(weight)
        moves = (flat @ part.loadings.T).reshape(len(directions), -1, size)
        left, right = (
            (moves @ np.moveaxis(matrix, -1, 0).copy()).reshape(count, -1, size, size)
            for matrix in (weight, curvature)
        )
        hessian += left.reshape(count, -1, size**2) @ right.mT.reshape(count, -1, size**2).mT
    return np.moveaxis(hessian, 0, -1).copy(), (directions @ strata.variance).T, np.vstack(frees)
