"""The meta-analysis given its heterogeneity, where everything is normal and in closed form."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from evisynth.core.arrays import Floats, Ints
from evisynth.core.distribution import LOG_2PI, Distribution
from evisynth.pooling.covariance import Covariance, Runs, Solved
from evisynth.pooling.data import Data
from evisynth.pooling.elimination import Elimination
from evisynth.pooling.layers import Layers, blocks_of
from evisynth.pooling.parameters import Parameters

ZERO = np.zeros(1)
_BATCH = 200_000  # nodes × rows at a time, which bounds memory and stays in the cache


@dataclass(frozen=True)
class Fits:
    """One fit for each node (axis 0) of heterogeneity."""

    points: Floats  # as `Parameters` has them
    taus: Floats  # between estimates, then at each level
    coefficients: Floats
    covariance: Floats
    q: Floats  # the weighted residual sum of squares
    log_maximum: Floats  # the likelihood at the best coefficients
    log_marginal: Floats  # with them integrated out: under flat priors, the restricted likelihood

    @staticmethod
    def joined(parts: Sequence["Fits"]) -> "Fits":
        if len(parts) == 1:
            return parts[0]
        return Fits(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Fits)))

    def take(self, nodes: Any) -> "Fits":
        return Fits(*(getattr(self, field.name)[nodes] for field in fields(self)))

    @property
    def mean(self) -> Floats:
        return self.coefficients[:, 0]

    @property
    def mean_se(self) -> Floats:
        return np.sqrt(self.covariance[:, 0, 0])

    @property
    def heterogeneity(self) -> Floats:
        """The SD of a new study's true effect about the mean."""
        return np.sqrt((self.taus**2).sum(axis=1))

    def mixture(self, masses: Floats, weights: Floats, new_study: bool) -> Distribution:
        """Of a combination of the coefficients, given each node's posterior mass."""
        variance = weights @ self.covariance @ weights + new_study * self.heterogeneity**2
        return Distribution(masses, self.coefficients @ weights, np.sqrt(variance))


@dataclass(frozen=True)
class Deleted:
    """For each row (axis 0) and node: the fit without that row, and the row as it predicts it."""

    mean: Floats
    mean_se: Floats
    residual: Floats
    residual_variance: Floats


def _inverse(information: Floats) -> Floats:
    """With the diagonal scaled to 1 first, since moderators come in any unit."""
    if information.shape[-1] == 1:
        return 1 / information
    root = np.sqrt(np.abs(np.diagonal(information, axis1=-2, axis2=-1)))
    scale = root[..., :, None] * root[..., None, :]
    return np.asarray(np.linalg.inv(information / scale) / scale)


def _combinations(axes: Sequence[Floats]) -> Floats:
    if len(axes) == 1:
        return axes[0][:, None]
    return np.stack(np.broadcast_arrays(*np.ix_(*axes)), axis=-1).reshape(-1, len(axes))


class Likelihood:
    """`priors` maps a column of the design to its normal prior; the others are flat."""

    def __init__(self, data: Data, priors: Mapping[int, Distribution] | None = None) -> None:
        self.data = data
        self.priors = priors or {}
        self.parameters = Parameters.of(data)
        self.has_grid = self.parameters.size <= 2
        keys = [codes for codes in (data.sample, *data.levels) if codes is not None]
        keys = keys if self.has_grid else blocks_of(data)
        self._order = np.lexsort(keys) if keys else np.arange(data.k)
        self._sorted = data.take(self._order) if keys else data

        # A normal prior is one more observation of its coefficient.
        y, design, se = self._sorted.y, self._sorted.design, self._sorted.se
        extra = np.zeros((len(self.priors), design.shape[1] + 1))
        self._constant = -0.5 * (data.residual_df + len(self.priors)) * LOG_2PI
        for row, (column, prior) in zip(extra, self.priors.items(), strict=True):
            row[[column, -1]] = 1 / prior.sd, prior.mean / prior.sd
            self._constant -= math.log(prior.sd)

        # Residuals from the common-effect fit keep the sums of squares free of cancellation.
        whitened = np.vstack([np.column_stack([design, y]) / se[:, None], extra])
        products = whitened.T @ whitened
        self._origin = _inverse(products[:-1, :-1]) @ products[:-1, -1]
        self._columns = np.column_stack([design, y - design @ self._origin])
        extra[:, -1] -= extra[:, :-1] @ self._origin
        self._prior_products = extra.T @ extra

        # Below `finest` the likelihood barely changes with τ, and beyond `reach` it only falls.
        precision = 1 / data.own_variance
        self.finest = [math.sqrt(data.own_variance.min())] * self.parameters.inner
        self.finest += (np.bincount(codes, precision).max() ** -0.5 for codes in data.levels)
        self.reach = float(2 * np.abs(self._columns[:, -1]).max() + 2 * se.min())

    @functools.cached_property
    def _covariance(self) -> Covariance:
        return Covariance(self._sorted)

    @functools.cached_property
    def _layers(self) -> Layers:
        return Layers(self._sorted)

    @functools.cached_property
    def _elimination(self) -> Elimination:
        return Elimination(self._layers, self._columns)

    def on_grid(self, *given: Floats) -> Fits:
        """At every combination of the levels' SDs, the last varying fastest. Any not given is 0."""
        axes = [*given, *[ZERO] * (self.parameters.size - len(given))]
        if not self.has_grid:
            return self.at_points(_combinations(axes))
        taus, *outer = axes
        breadth = math.prod(map(len, outer)) // 8
        if outer:
            breadth = max(breadth, self._columns.shape[1] ** 2 // 16)
        step = max(1, _BATCH // (self.data.k * max(1, breadth)))
        batches = []
        for start in range(0, len(taus), step):
            part = [taus[start : start + step], *outer]
            products, log_det = self._covariance.cross_products(part, self._columns)
            batches.append(self._fits(_combinations(part), products, log_det))
        return Fits.joined(batches)

    def at_points(self, points: Floats) -> Fits:
        """At each row of parameters, in a model with levels or outcomes."""
        return self._fits(points, *self._elimination.cross_products(points))

    def _fits(self, points: Floats, products: Floats, log_det: Floats) -> Fits:
        products = products.reshape(-1, *self._prior_products.shape) + self._prior_products
        information, score = products[:, :-1, :-1], products[:, :-1, -1]
        covariance = _inverse(information)
        shift = (covariance @ score[..., None])[..., 0]
        q = np.maximum(products[:, -1, -1] - (shift * score).sum(axis=1), 0)
        kernel = -0.5 * (log_det.ravel() + q)
        return Fits(
            points,
            self.parameters.taus(points),
            self._origin + shift,
            covariance,
            q,
            kernel - 0.5 * self.data.k * LOG_2PI,
            kernel - 0.5 * np.linalg.slogdet(information)[1] + self._constant,
        )

    def at(self, point: Floats) -> Fits:
        """At one value of each parameter."""
        return self.on_grid(*point[:, None])

    def row_weights(self, point: Floats) -> Floats:
        """The row sums of Σ⁻¹."""
        weights = np.empty(self.data.k)
        for rows, solved in self._solve_in_batches(self.at(point)):
            weights[self._order[rows]] = solved.inverse[0, :, 0]
        return weights

    def true_effects(self, fits: Fits) -> Iterator[tuple[Ints, Floats, Floats]]:
        """Batches of rows, with the mean and SD of each one's true effect at each node."""
        shift = fits.coefficients - self._origin
        for rows, solved in self._solve_in_batches(fits):
            design = self._sorted.design[rows]
            borrowed = design - solved.smoothed[..., :-1]
            mean = solved.smoothed[..., -1] + (borrowed @ shift[..., None])[..., 0]
            variance = solved.remaining_variance + ((borrowed @ fits.covariance) * borrowed).sum(-1)
            yield self._order[rows], (mean + design @ self._origin).T, np.sqrt(variance).T

    def deleted(self, fits: Fits) -> Deleted:
        """Every leave-one-out fit, by the deletion formulas of generalised least squares."""
        shift = fits.coefficients - self._origin
        columns = np.empty((4, self.data.k, len(shift)))
        for rows, solved in self._solve_in_batches(fits):
            weighted = solved.inverse[..., :-1]
            pull = weighted @ fits.covariance
            precision = solved.inverse_diagonal - (pull * weighted).sum(axis=-1)
            total = self._sorted.se[rows] ** 2 + fits.heterogeneity[:, None] ** 2
            variance = 1 / np.maximum(precision, 1e-15 / total)  # 0 for an indispensable row
            residual = (solved.inverse[..., -1] - (weighted @ shift[..., None])[..., 0]) * variance
            mean = fits.mean[:, None] - pull[..., 0] * residual
            mean_se = np.sqrt(fits.mean_se[:, None] ** 2 + pull[..., 0] ** 2 * variance)
            columns[:, self._order[rows]] = mean.T, mean_se.T, residual.T, variance.T
        return Deleted(*columns)

    def draw_true_effects(
        self, fits: Fits, coefficients: Floats, rng: np.random.Generator
    ) -> Floats:
        """One joint draw for each node: a draw from the prior, moved by Matheron's rule."""
        data, parameters = self._sorted, self.parameters
        shape = (len(coefficients), data.k)

        def shared(codes: Ints) -> Floats:
            return rng.standard_normal(shape)[:, np.unique(codes, return_inverse=True)[1]]

        own = parameters.own * fits.points[:, :1]
        effects = coefficients @ data.design.T + own * rng.standard_normal(shape)
        if outcomes := data.outcomes:
            for column in np.moveaxis(parameters.roots(fits.points), -1, 0):
                effects += column[:, outcomes.codes] * shared(outcomes.study)
        for level, codes in enumerate(data.levels, 1):
            effects += fits.taus[:, [level]] * shared(codes)
        errors = np.sqrt(data.own_variance) * rng.standard_normal(shape)
        if data.sample is not None:
            errors += data.loading * shared(data.sample)
        columns = np.stack([np.ones(shape), data.y - effects - errors], axis=-1)
        covariance = self._covariance if self.has_grid else self._layers
        effects += covariance.solve(fits.points, columns).smoothed[..., 1]
        return np.asarray(effects[:, np.argsort(self._order)])

    def _solve_in_batches(self, fits: Fits) -> Iterator[tuple[slice, Solved]]:
        groups = self._sorted.groups if self.has_grid else blocks_of(self._sorted)[-1]
        starts = Runs(groups).starts  # a batch never splits a group
        breadth = len(fits.taus) * max(1, self._columns.shape[1] // 2)
        _, first = np.unique(starts * breadth // _BATCH, return_index=True)
        for start, end in itertools.pairwise([*starts[first], self.data.k]):
            rows = slice(start, end)
            covariance = (Covariance if self.has_grid else Layers)(self._sorted.take(rows))
            yield rows, covariance.solve(fits.points, self._columns[rows])
