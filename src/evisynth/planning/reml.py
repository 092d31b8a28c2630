"""REML fits of many balanced experiments at once, from their strata.

Without the cells, the answer is closed: each factor's mean squares, with any eigenvalue below the
residual variance pooled into it. The cells hold a few more degrees of freedom that mix the two
factors; EM shares them out. Boundary fits come out exactly, and no step can leave the model.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evisynth.core.arrays import Floats
from evisynth.planning.algebra import Diagonal, Full, eigen
from evisynth.planning.strata import Strata

_TOLERANCE = 1e-6
_ROUGH_TOLERANCE = 1e-3  # with enough data EM is so fast that this leaves a far smaller error
_UNDAMPED_STEPS = 25
_MAX_STEPS = 2000


@dataclass(frozen=True)
class Factor:
    """One factor's fit. An eigenvalue of `mean_squares` below the residual variance is singular."""

    mean_squares: Floats
    vectors: Floats | None
    df: float  # its own and its share of the cells'


@dataclass(frozen=True)
class Solution:
    strata: Strata
    scatters: Sequence[Floats]
    parameters: Floats
    factors: Sequence[Factor]
    converged: NDArray[np.bool_]

    @property
    def variance(self) -> Floats:
        """The squared SE of the tested contrast."""
        return self.strata.variance @ self.parameters

    @property
    def singular(self) -> NDArray[np.bool_]:
        smallest = np.min([factor.mean_squares.min(axis=0) for factor in self.factors], axis=0)
        return np.asarray(smallest <= self.parameters[-1])


def deviance(strata: Strata, scatters: Sequence[Floats], parameters: Floats) -> Floats:
    """The REML criterion, less the constant (rows − conditions) log 2π + log |X′X|."""
    algebra, total = strata.algebra, np.zeros(parameters.shape[1])
    for part, scatter in zip(strata.parts, scatters, strict=True):
        covariance = algebra.shaped(part.loadings @ parameters)
        trace = (algebra.inverse(covariance) * scatter).reshape(-1, len(total)).sum(axis=0)
        total += part.df * algebra.log_determinant(covariance) + trace
    return total


def _step(
    strata: Strata, scatters: Sequence[Floats], parameters: Floats, correlated: bool
) -> tuple[Floats, list[Factor]]:
    algebra, count, residual = strata.algebra, parameters.shape[1], parameters[-1]
    gradient, cell_df = np.zeros_like(parameters), 0
    for part, scatter in zip(strata.parts[3:], scatters[3:], strict=True):
        weight = algebra.inverse(algebra.shaped(part.loadings @ parameters))
        gradient += part.loadings.T @ (weight - algebra.sandwich(weight, scatter)).reshape(
            -1, count
        )
        cell_df += len(weight)
    # Both factors' shares of the cells include the residual, so it is taken out once.
    squares = scatters[2].reshape(count) + residual**2 * gradient[-1]
    df = np.full(count, float(strata.parts[2].df))
    factors, start = [], 0
    for part, scatter in zip(strata.parts[:2], scatters[:2], strict=True):
        own = algebra.shaped(gradient[start : start + len(part.loadings)])
        start += len(part.loadings)
        covariance, share = algebra.shaped(part.loadings @ parameters), cell_df / len(scatter)
        expected = scatter + share * covariance - algebra.sandwich(covariance, own)
        values, vectors = eigen(expected) if correlated else (algebra.diagonal(expected), None)
        factor = Factor(values / (part.df + share), vectors, part.df + share)
        pooled = factor.mean_squares <= residual
        squares += (pooled * values).sum(axis=0)
        df += factor.df * pooled.sum(axis=0)
        factors.append(factor)
    residual = np.clip(squares / df, residual / 2, residual * 2)
    covariances = [
        algebra.compose(np.maximum(f.mean_squares - residual, 0), f.vectors).reshape(-1, count)
        for f in factors
    ]
    return np.vstack([*covariances, residual]), factors


def solve(
    strata: Strata, scatters: Sequence[Floats], correlated: bool, exact: bool = True
) -> Solution:
    """Fits the maximal model, or the one without correlations, to whole scatter matrices."""
    if not correlated and (strata := strata.uncorrelated(not exact)).algebra is Diagonal:
        scatters = [Full.diagonal(scatter).copy() for scatter in scatters]
    algebra, count = strata.algebra, scatters[0].shape[-1]
    own = [s.reshape(-1, count) / p.df for p, s in zip(strata.parts[:3], scatters[:3], strict=True)]
    parameters = np.vstack(own)
    # The variances of the first three strata, by which a change is judged.
    watched = np.vstack([algebra.diagonal(algebra.shaped(p.loadings)) for p in strata.parts[:3]])
    active, current, data = np.arange(count), parameters, scatters
    converged, tolerance = np.zeros(count, dtype=bool), _TOLERANCE if exact else _ROUGH_TOLERANCE
    for steps in range(_MAX_STEPS):
        previous, (current, _) = current, _step(strata, data, current, correlated)
        if steps > _UNDAMPED_STEPS:  # in a tiny design the two factors can overshoot in turn
            current = (2 * previous + current) / 3
        moving = np.abs(watched @ (current - previous)) > tolerance * (watched @ current)
        done = ~moving.any(axis=0)
        if 2 * done.sum() >= len(active):
            parameters[:, active], converged[active] = current, done
            active, current = active[~done], current.compress(~done, axis=-1)
            data = [scatter.compress(~done, axis=-1) for scatter in data]
            if not len(active):
                break
    else:
        parameters[:, active], converged[active] = current, done
    parameters, factors = _step(strata, scatters, parameters, correlated)
    return Solution(strata, scatters, parameters, factors, converged)
