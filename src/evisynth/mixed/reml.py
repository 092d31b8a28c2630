"""Linear mixed models fitted by REML or ML on plain arrays."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, lapack

from evisynth.core.arrays import Floats
from evisynth.core.errors import EvisynthError
from evisynth.core.progress import Progress, silent
from evisynth.mixed.cross_products import CrossProducts, Grouping
from evisynth.mixed.fitted import MixedFit
from evisynth.mixed.search import Optimum, Structure, minimise

__all__ = ["Grouping", "LinearFit", "fit_mixed"]

_SINGULAR = 1e-4  # lme4's limit, on an SD over the residual SD


@dataclass(frozen=True, kw_only=True)
class LinearFit(MixedFit):
    residual_sd: float


def fit_mixed(
    response: Floats,
    fixed: Floats,
    groupings: Sequence[Grouping],
    *,
    reml: bool = True,
    restarts: int = 0,
) -> LinearFit:
    """Fits response ~ fixed + the groupings' random effects. `fixed` must have full column rank.

    `restarts` adds searches from other starting points, and keeps the best.
    """
    if not groupings:
        return _least_squares(response, fixed, reml)
    return fit_products(CrossProducts.of(response, fixed, groupings), reml=reml, restarts=restarts)


def _least_squares(response: Floats, fixed: Floats, reml: bool) -> LinearFit:
    """With no random effects; for two groups, that is Student's t-test."""
    upper = np.linalg.qr(np.column_stack([fixed, response]), mode="r")
    if abs(upper[-1, -1]) <= 1e-13 * math.hypot(*upper[:, -1]):
        raise EvisynthError("The response never varies within a condition. Check its column.")
    df = len(response) - reml * fixed.shape[1]
    inverse, variance = np.linalg.inv(upper[:-1, :-1]), float(upper[-1, -1] ** 2 / df)
    covariance = inverse @ inverse.T * variance
    determinant = 2 * float(np.log(np.abs(upper.diagonal()[:-1])).sum())
    return LinearFit(
        estimates=inverse @ upper[:-1, -1],
        covariance=covariance,
        residual_sd=math.sqrt(variance),
        covariances=(),
        modes=(),
        criterion=df * (1 + math.log(2 * math.pi * variance)) + reml * determinant,
        singular=False,
        converged=True,
        covariance_errors=covariance[None] * math.sqrt(2 / df),
    )


def refit(
    fit: LinearFit, response: Floats, fixed: Floats, groupings: Sequence[Grouping], reml: bool
) -> LinearFit:
    """The same model of slightly different rows, from that fit's covariances and residual SD."""
    if not groupings:
        return _least_squares(response, fixed, reml)
    products = CrossProducts.of(response, fixed, groupings)
    values, vectors = np.linalg.eigh(block_diag(*fit.covariances))
    root = products.standardised(vectors * np.sqrt(values.clip(0)) @ vectors.T / fit.residual_sd)
    found = minimise(products, reml, root @ root.T)
    if found is None or not found.converged or _leaves_no_residual(products, found):
        return fit_products(products, reml=reml)
    return _in_given_units(products, found)


def fit_products(
    products: CrossProducts, *, reml: bool = True, restarts: int = 0, progress: Progress = silent
) -> LinearFit:
    """The same, where the cross-products are already formed."""
    spread, total = abs(products.fixed_scale[-1, -1]), math.hypot(*products.fixed_scale[:, -1])
    start = 0.1 * np.eye(len(products.random_scale))
    best = minimise(products, reml, start, progress=progress) if spread > 1e-13 * total else None
    if best is None or _leaves_no_residual(products, best):
        raise EvisynthError(
            "The model fits the response exactly, so no residual variance is left to estimate. "
            "Check that the response varies from trial to trial, or drop random slopes."
        )
    for start in _other_starts(products, best, restarts):
        other = minimise(products, reml, start, scoring=False)
        better = other and other.evaluation.criterion < best.evaluation.criterion - 1e-7
        if other and better and not _leaves_no_residual(products, other):
            best = other
    return _in_given_units(products, best)


def _leaves_no_residual(products: CrossProducts, found: Optimum) -> bool:
    """Whether the search was on its way to a residual variance of 0."""
    n, q, width = products.projected.shape
    adrift = not found.converged or n * q + width > products.rows  # effects enough for every row
    vanishing = found.evaluation.upper[-1, -1] < 1e-6
    return bool(vanishing or found.variances.max() > (1e7 if adrift else 1e10))


def _other_starts(products: CrossProducts, found: Optimum, count: int) -> Iterator[Floats]:
    if not count:
        return
    structure, size = Structure.of(products.blocks), len(found.variances)
    rng = np.random.default_rng(0)  # fixed, so that a fit depends on its data alone
    for _ in range(count):
        factor = np.diag(rng.normal(size=size))
        for block in structure.blocks:
            factor[block, block] = rng.normal(size=(block.stop - block.start,) * 2)
        factor *= np.exp(rng.normal(-1, 1.5, size))
        yield factor @ factor.T


def _in_given_units(products: CrossProducts, optimum: Optimum) -> LinearFit:
    """Undoes the standardisation of the columns."""
    at, derivatives, given = optimum.evaluation, optimum.derivatives, products.fixed_scale
    tail = at.upper[products.dense :, products.dense :] @ given  # Cholesky of [X y]'V⁻¹[X y]
    inverse = lapack.dtrtri(tail[:-1, :-1])[0]
    residual_sd = abs(tail[-1, -1]) / math.sqrt(at.df)
    root = inverse * residual_sd
    covariance = root @ root.T
    logs = 2 * np.log(np.abs(given.diagonal()))

    # Satterthwaite: the covariance moves with Σ, directly and through the profiled residual
    # variance, and with that variance's own error. Parameters have twice the inverse information.
    moves = np.tensordot(optimum.step.whitened.T, derivatives.fixed_products, 1)
    errors = root @ moves[:, :-1, :-1] @ root.T - moves[:, -1:, -1:] * covariance
    errors = math.sqrt(2) * np.concatenate([errors, covariance[None] / math.sqrt(at.df)])

    factor = products.random_scale @ at.factor
    random = factor @ factor.T * residual_sd**2
    to_modes = at.factor @ factor.T * tail[-1, -1]
    return LinearFit(
        estimates=inverse @ tail[:-1, -1],
        covariance=covariance,
        residual_sd=float(residual_sd),
        covariances=tuple(random[span, span] for span in products.spans),
        modes=tuple(derivatives.scores[s.start] @ to_modes[s, s] for s in products.spans),
        criterion=float(at.criterion + at.df * logs[-1] + (logs[:-1].sum() if at.reml else 0)),
        singular=bool(optimum.variances.min() < _SINGULAR**2),
        converged=optimum.converged,
        covariance_errors=errors,
    )
