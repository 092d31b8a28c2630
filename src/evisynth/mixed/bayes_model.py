"""The Bayesian mixed model, as a density of its variance parameters alone."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from evisynth.core.arrays import Floats
from evisynth.core.distribution import Distribution
from evisynth.core.progress import Progress, silent
from evisynth.core.threads import in_threads
from evisynth.design.focus import Focus
from evisynth.mixed.cross_products import CrossProducts
from evisynth.mixed.design import Design
from evisynth.mixed.fitted import MixedFit
from evisynth.mixed.marginal import Conditional, Elimination
from evisynth.mixed.priors import Priors, VarianceSpace, partial_correlations
from evisynth.mixed.reml import LinearFit

CONFLICT = 3.5  # SDs between an estimate and its prior
_LARGE = 100  # random effects, from which a draw's time is spent in BLAS
_LOWEST = -25.0  # below this, an SD underflows


class EffectPrior(Protocol):
    def log_evidence(self, estimate: Floats, se: Floats, /) -> Floats: ...


@dataclass(frozen=True)
class Evaluated:
    """Points of the variance space, with their density under a flat prior on the effect."""

    points: Floats
    log_flat: Floats
    conditional: Conditional

    def log_density(self, effect: EffectPrior) -> Floats:
        return self.log_flat + effect.log_evidence(self.conditional.estimates, self.conditional.ses)


class BayesProblem(ABC):
    """Priors are placed on full differences and on the response at the centre of the design.

    So the fixed effects are handled as `to_basis` @ coefficients: the other slopes, the central
    response and the effect, in that order. The design must have an intercept.
    """

    space: VarianceSpace

    def __init__(self, design: Design, fit: MixedFit, focus: Focus, priors: Priors) -> None:
        self.design, self.fit, self.focus, self.priors = design, fit, focus, priors
        self.progress: Progress = silent
        self._done = self._expected = 0  # evaluations
        self.to_basis, self.others = _basis(design, focus)
        self.from_basis = np.linalg.inv(self.to_basis)
        normals = [priors.slope] * len(self.others) + [priors.intercept]
        self.prior_means, self.prior_sds = np.array([(d.mean, d.sd) for d in normals]).T
        self.widths = np.concatenate([group.terms.widths for group in design.groups])

    @property
    @abstractmethod
    def spreads(self) -> Floats:
        """A guess at each parameter's posterior SD."""

    @abstractmethod
    def starts(self, effect: Distribution) -> Floats:
        """Where modes may lie."""

    @abstractmethod
    def evaluate(self, points: Floats) -> Evaluated: ...

    @abstractmethod
    def own_parameters(self, points: Floats) -> dict[str, Floats]:
        """Those that only this kind of outcome has."""

    @property
    def pairs(self) -> dict[str, tuple[int, int]]:
        """The name of each correlation, with the positions of its two random terms."""
        names = self.design.random_names
        found = partial_correlations(self.space.blocks, self.priors.lkj)
        return {f"{names[j].rpartition(' | ')[0]}, {names[i]}": (i, j) for i, j, _ in found}

    def gaps(self, effect: Distribution) -> Floats:
        """How far each fixed effect lies from its prior, where that is a conflict, and else 0."""
        gaps = self.to_basis @ self.fit.estimates - np.append(self.prior_means, effect.mean)
        variances = (self.to_basis @ self.fit.covariance @ self.to_basis.T).diagonal()
        limits = CONFLICT * np.sqrt(variances + np.square(np.append(self.prior_sds, effect.sd)))
        return np.asarray(gaps * (np.abs(gaps) > limits))

    def absorbing_sds(self, effect: Distribution) -> list[Floats]:
        """The usual SDs, then any with which a grouping's slopes absorb what a prior rules out."""
        found = [self.space.typical]
        if (gaps := self.gaps(effect)).any():
            by_name = dict(zip(self.design.terms.names, self.from_basis @ gaps, strict=True))
            for absorbing in self.design.groups:
                extra = [
                    by_name.get(name, 0.0) if group is absorbing else 0.0
                    for group in self.design.groups
                    for name in group.terms.names
                ]
                found.append(sds := self.space.typical.copy())
                sds[: len(extra)] = np.hypot(sds[: len(extra)], extra * self.widths)
        return found

    def expect(self, evaluations: int) -> None:
        """So that progress runs through all the work, and not through each call of `evaluate`."""
        self._expected = self._done + evaluations

    def _advance(self, evaluations: int) -> None:
        self._done += evaluations
        self.progress(self._done, max(self._expected, self._done))


class BayesModel(BayesProblem):
    """The linear model, whose fixed and random effects are integrated out exactly."""

    fit: LinearFit

    def __init__(
        self, design: Design, products: CrossProducts, fit: LinearFit, focus: Focus, priors: Priors
    ) -> None:
        super().__init__(design, fit, focus, priors)
        self.products = products
        self.space = VarianceSpace(design.blocks, self._typical(), priors)
        self._eliminate = Elimination(products)
        self._prior_rows = np.column_stack(
            [np.diag(1 / self.prior_sds), 0 * self.prior_sds, self.prior_means / self.prior_sds]
        )

    def _typical(self) -> Floats:
        """The fitted SDs, each raised to about the least that the data could tell from 0."""
        fit, rows = self.fit, self.products.rows
        fitted = np.concatenate([covariance.diagonal() for covariance in fit.covariances])
        resolution = np.concatenate(
            [
                math.sqrt(2 * g.levels) / np.square(g.columns).sum(axis=0)
                for g in self.design.groupings
            ]
        )
        sds = np.sqrt(fitted + resolution * fit.residual_sd**2) * self.widths
        residual = min(fit.residual_sd, math.sqrt(rows) * self.priors.residual)
        return np.append(np.minimum(sds, 3 * self.priors.sd), residual)

    @property
    def spreads(self) -> Floats:
        spreads = np.full(self.space.size, 0.4)
        spreads[len(self.widths)] = 1 / math.sqrt(self.products.rows)
        return spreads

    def starts(self, effect: Distribution) -> Floats:
        points = np.array([self.space.point(sds) for sds in self.absorbing_sds(effect)])
        return np.asarray(points[np.isfinite(self.evaluate(points).log_flat)])

    def evaluate(self, points: Floats) -> Evaluated:
        self._expected = max(self._expected, self._done + len(points))
        batches, size = [], self._eliminate.batch
        parts = (points[start : start + size] for start in range(0, len(points), size))
        for batch in in_threads(self._batch, parts, self.products.dense > _LARGE):
            batches.append(batch)
            self._advance(len(batch[0]))
        log_determinants, tails = map(np.concatenate, zip(*batches, strict=True))
        tails[:, :, :-1] = tails[:, :, :-1] @ self.from_basis
        variances = self.space.at(points.clip(_LOWEST))
        possible = points.min(axis=1) > _LOWEST
        residual = np.where(np.isfinite(log_determinants), variances.residual, 1.0)
        conditional = Conditional.of(
            self.products.rows, log_determinants, tails, residual, self._prior_rows
        )
        log_flat = np.where(possible, variances.log_prior + conditional.log_mass, -np.inf)
        return Evaluated(points, log_flat, conditional)

    def own_parameters(self, points: Floats) -> dict[str, Floats]:
        return {"residual": self.space.at(points).residual}

    def _batch(self, points: Floats) -> tuple[Floats, Floats]:
        variances = self.space.at(points.clip(_LOWEST))
        relative = variances.factors / (self.widths[:, None] * variances.residual[:, None, None])
        try:
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                return self._eliminate(relative)
        except (np.linalg.LinAlgError, FloatingPointError):
            if len(points) == 1:  # the residual is lost in rounding, far from any likely value
                return np.array([np.inf]), np.eye(len(self.to_basis) + 1)[None]
            first, second = map(self._batch, np.array_split(points, 2))
            return np.append(first[0], second[0]), np.vstack([first[1], second[1]])


def _basis(design: Design, focus: Focus) -> tuple[Floats, list[str]]:
    """The rows of `to_basis`, and the names of the coefficients that it keeps as they are."""
    terms = design.terms
    rows = [terms.weights(), terms.weights(focus)]
    names: list[str] = []
    scaled = np.diag(terms.widths)
    for i in range(len(scaled) - 1, 0, -1):
        candidate = [scaled[i], *rows]
        if np.linalg.matrix_rank(candidate / terms.widths) == len(candidate):
            rows = candidate
            names.insert(0, terms.names[i])
    return np.array(rows), names
