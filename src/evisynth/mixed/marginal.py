"""The likelihood of variance parameters, with random and fixed effects integrated out exactly."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from evisynth.core.arrays import Floats
from evisynth.core.distribution import LOG_2PI
from evisynth.mixed.cross_products import CrossProducts

_BATCH_VALUES = 80_000  # a batch's largest array stays in the processor's cache
_MAX_TABLE_VALUES = 30_000_000
_MAX_PRECISION = 1e7  # beyond this, adding it would round the data away


class Elimination:
    """Integrates the random effects out, for many covariance matrices at once."""

    def __init__(self, products: CrossProducts) -> None:
        self.products = products
        n, q, width = products.full.shape
        # Levels of the first factor with equal Z'Z share all their algebra; often there are few.
        squares = (products.roots.swapaxes(1, 2) @ products.roots).reshape(n, -1)
        _, first, pattern, counts = np.unique(
            squares.round(9) + 0.0, True, return_inverse=True, return_counts=True, axis=0
        )
        self._table: Floats | None = None
        self._pairs = np.triu_indices(q)
        self._roots, self._counts = products.roots, np.ones(n)
        values = len(first) * (q * width) ** 2
        if values <= 4 * _BATCH_VALUES or (values <= _MAX_TABLE_VALUES and len(first) * q <= n):
            self._roots, self._counts = products.roots[first], counts.astype(float)
            turns = (products.roots @ np.linalg.pinv(self._roots)[pattern]).swapaxes(1, 2)
            aligned = (turns @ products.full).reshape(n, -1)
            grams = np.array([(own := aligned[pattern == i]).T @ own for i in range(len(first))])
            blocks = grams.reshape(-1, q, width, q, width).swapaxes(2, 3)
            # The weights are symmetric, so one row serves the entries (i, j) and (j, i).
            i, j = self._pairs
            paired = blocks[:, i, j] + blocks[:, j, i] * (i != j)[:, None, None]
            self._table = np.vstack([paired.reshape(-1, width**2), products.remainder.ravel()])
        each = width * (width + (n * q if self._table is None else 0))
        self.batch = max(
            _BATCH_VALUES // each, 1 if self._table is None else 16 // (1 + width // 500)
        )

    def __call__(self, factors: Floats) -> tuple[Floats, Floats]:
        """log|V| and an upper triangle T with T'T = [X y]'V⁻¹[X y], for each relative factor."""
        products, factors = self.products, self.products.standardised(factors)
        _, q, width = products.full.shape
        scaled = (self._roots.reshape(-1, q) @ factors[:, :q, :q]).reshape(len(factors), -1, q, q)
        weights, log_determinants = _inverses(scaled)
        if self._table is None:
            weighted = (weights @ products.full).reshape(len(factors), -1, width)
            reduced = products.full.reshape(-1, width).T @ weighted
            reduced += products.remainder
        else:
            entries = weights[:, :, *self._pairs].reshape(len(factors), -1)
            entries = np.column_stack([entries, np.ones(len(factors))])  # 1 for the remainder
            reduced = (entries @ self._table).reshape(-1, width, width)
        logs, tails = _without_others(products, factors, reduced)
        return log_determinants @ self._counts + 2 * logs, tails @ products.fixed_scale


def _without_others(
    products: CrossProducts, factors: Floats, reduced: Floats
) -> tuple[Floats, Floats]:
    """½ log|Λ'MΛ + I| over the other factors' effects, and the triangle that is left of M."""
    dense, places = products.dense, products.others
    # |Λ'MΛ + I| = |Λ|² |M + (ΛΛ')⁻¹|, and the sum touches only the diagonal blocks of M.
    inverses = [np.linalg.inv(factors[:, p.span, p.span]) for p in places]
    precisions = [inverse.swapaxes(1, 2) @ inverse for inverse in inverses]
    logs, plain = np.zeros(len(factors)), np.ones(len(factors), dtype=bool)
    for p, inverse, precision in zip(places, inverses, precisions, strict=True):
        logs -= p.levels * np.linalg.slogdet(inverse)[1]
        plain &= precision.max(axis=(1, 2)) <= _MAX_PRECISION
    if not plain.all():  # Λ is close to singular
        logs[~plain], reduced[~plain] = 0, products.penalised(factors[~plain], reduced[~plain])
    for p, precision in zip(places, precisions, strict=True):
        blocks = reduced[:, p.columns, p.columns].reshape(-1, p.levels, p.size, p.levels, p.size)
        np.einsum("niaib->inab", blocks)[...] += precision * plain[:, None, None]
    for matrix in reduced:  # in place, which NumPy's batches cannot be
        if lapack.dpotrf(matrix.T, 1, 0, 1)[1]:
            raise np.linalg.LinAlgError
    logs += np.log(reduced.diagonal(axis1=1, axis2=2)[:, :dense]).sum(axis=1)
    return logs, np.triu(reduced[:, dense:, dense:])


def _inverses(scaled: Floats) -> tuple[Floats, Floats]:
    """The inverse and log determinant of each I + SS'.

    Gauss-Jordan sweeps across the whole batch: LAPACK's overhead would dwarf matrices this small.
    """
    size = scaled.shape[-1]
    entries = np.ascontiguousarray(scaled.transpose(2, 3, 0, 1))
    matrix = np.einsum("ik...,jk...->ij...", entries, entries) + np.eye(size)[:, :, None, None]
    logs = np.zeros(scaled.shape[:2])
    for i in range(size):
        pivot, column = matrix[i, i].copy(), matrix[:, i].copy()
        logs += np.log(pivot)
        row = column / pivot
        matrix -= column[:, None] * row
        matrix[i], matrix[:, i], matrix[i, i] = row, row, -1 / pivot
    return -matrix.transpose(2, 3, 0, 1), logs


@dataclass(frozen=True)
class Conditional:
    """For each draw of the variances, what the data and the other priors say of the fixed effects.

    As a function of the effect, the likelihood is exp(log_mass) × a normal density.
    """

    log_mass: Floats
    upper: Floats  # Cholesky factor of the precision of [other coefficients, effect], then of y

    @staticmethod
    def of(
        rows: int, log_determinants: Floats, tails: Floats, residual: Floats, prior: Floats
    ) -> "Conditional":
        """`prior` adds a row [1/sd at the coefficient, ..., mean/sd] for each other coefficient."""
        stacked = np.broadcast_to(prior, (len(tails), *prior.shape))
        upper = np.linalg.qr(np.hstack([tails / residual[:, None, None], stacked]), mode="r")
        diagonal = np.abs(upper.diagonal(axis1=1, axis2=2))
        deviance = log_determinants + rows * 2 * np.log(residual) + (rows - 1) * LOG_2PI
        deviance += np.square(diagonal[:, -1]) + 2 * np.log(diagonal[:, :-1]).sum(axis=1)
        return Conditional(math.fsum(np.log(prior.diagonal())) - deviance / 2, upper)

    @property
    def estimates(self) -> Floats:
        return np.asarray(self.upper[:, -2, -1] / self.upper[:, -2, -2])

    @property
    def ses(self) -> Floats:
        return np.asarray(1 / np.abs(self.upper[:, -2, -2]))
