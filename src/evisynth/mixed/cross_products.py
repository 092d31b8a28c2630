"""A mixed model's cross-products, formed once. No later step touches the rows.

The grouping factor with most random effects ("first") is eliminated level by level. What is left
is dense, with columns W = [Z of the other factors, X, y] (Bates et al. 2015, J. Stat. Softw. 67).
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import lapack

from evisynth.core.arrays import Floats, Ints
from evisynth.core.errors import EvisynthError

if TYPE_CHECKING:
    from evisynth.mixed.sparse import SparseLevels

MAX_DENSE = 4_000  # random effects of the other factors
MAX_PRODUCTS = 50_000_000  # those of the first factor × the columns of W
MANY_PRODUCTS = 4_000_000  # from here on, only those that can differ from 0 are kept, if few do
MAX_COLUMNS = 32  # random columns of one factor


@dataclass(frozen=True)
class Grouping:
    """The random effects of one grouping factor.

    `codes` numbers each row's level from 0, and `columns` is rows × random terms. `correlated`
    may also give the sizes of consecutive runs of columns that correlate among themselves.
    """

    codes: Ints
    columns: Floats
    correlated: bool | tuple[int, ...] = True

    @cached_property
    def levels(self) -> int:
        return int(self.codes.max(initial=-1)) + 1

    @property
    def size(self) -> int:
        return int(self.columns.shape[1])

    @property
    def blocks(self) -> tuple[int, ...]:
        if isinstance(self.correlated, tuple):
            return self.correlated
        return (self.size,) if self.correlated else (1,) * self.size


@dataclass(frozen=True)
class Place:
    """Where a grouping factor other than the first has its terms and its effects."""

    levels: int
    size: int
    span: slice  # in a covariance matrix
    columns: slice  # of W, level by level

    @cached_property
    def positions(self) -> Ints:
        return np.arange(self.columns.start, self.columns.stop).reshape(self.levels, self.size)


@dataclass(frozen=True)
class CrossProducts:
    """Cross-products of standardised columns, so that no unit or origin affects the search.

    Covariance matrices hold the first factor's columns and then the others', block-diagonally.
    """

    rows: int
    roots: Floats  # R with R'R = Z'Z, for each level of the first factor
    projected: "Floats | SparseLevels"  # C with R'C = Z'W, for each such level
    remainder: Floats  # W'W − ΣC'C
    others: tuple[Place, ...]
    blocks: tuple[int, ...]
    random_scale: Floats  # standardised random columns = the given ones @ this
    fixed_scale: Floats  # the given [X y] = standardised ones @ this upper triangle
    spans: tuple[slice, ...]  # each given grouping's place in a covariance matrix

    @staticmethod
    def of(response: Floats, fixed: Floats, groupings: Sequence[Grouping]) -> "CrossProducts":
        """`fixed` and each correlated block must have full rank."""
        order = sorted(range(len(groupings)), key=lambda i: -_effects(groupings[i]))
        first, *others = ranked = [groupings[i] for i in order]
        spans, n, q = _runs(g.size for g in ranked), first.levels, first.size
        runs = zip(others, spans[1:], _runs(map(_effects, others)), strict=True)
        places = tuple(Place(g.levels, g.size, span, columns) for g, span, columns in runs)
        dense = sum(map(_effects, others))
        width = dense + fixed.shape[1] + 1
        filled = len(response) * sum(g.size for g in others) + n * (width - dense)
        sparse = n * q * width > MANY_PRODUCTS and 5 * filled < n * width
        check_size(n * q, dense, fixed.shape[1], max(g.size for g in ranked), sparse)

        orthonormal, fixed_scale = np.linalg.qr(np.column_stack([fixed, response]))
        rest = np.ascontiguousarray(orthonormal.T)
        scale = np.zeros((spans[-1].stop,) * 2)
        for grouping, span in zip(ranked, spans, strict=True):
            scale[span, span] = standardiser(grouping)
        z_first, *z = (scale[s, s].T @ g.columns.T for g, s in zip(ranked, spans, strict=True))

        whole = np.eye(width)
        for i, (g, place) in enumerate(zip(others, places, strict=True)):
            own = place.positions
            whole[own[:, :, None], own[:, None, :]] = _sums(g.codes, g.levels, z[i], z[i])
            beside = [_crossed(g, z[i], h, z[j]) for j, h in enumerate(others) if j > i]
            row = np.concatenate([*beside, _sums(g.codes, g.levels, z[i], rest)], axis=2)
            whole[place.columns, place.columns.stop :] = row = row.reshape(own.size, -1)
            whole[place.columns.stop :, place.columns] = row.T

        across: Floats | SparseLevels
        tail = _sums(first.codes, n, z_first, rest)
        if sparse:
            from evisynth.mixed.sparse import SparseLevels as Sparse

            cells = [(np.arange(n), np.arange(dense, width)[None], tail)]
            for g, place, own_z in zip(others, places, z, strict=True):
                met, codes = np.unique(first.codes * g.levels + g.codes, return_inverse=True)
                sums = _sums(codes, len(met), z_first, own_z)
                cells.append((met // g.levels, place.positions[met % g.levels], sums))
            across = Sparse.of(cells, n, width)
        else:
            beside = [
                _crossed(first, z_first, g, own_z) for g, own_z in zip(others, z, strict=True)
            ]
            across = np.concatenate([*beside, tail], axis=2)
            del beside  # as large as the data

        # A level seen in one condition only has a singular Z'Z, hence eigenvalues and no Cholesky.
        values, vectors = np.linalg.eigh(_sums(first.codes, n, z_first, z_first))
        kept = values > 1e-13 * values[:, -1:]
        root, axes = np.sqrt(np.where(kept, values, 1.0))[:, :, None], vectors.swapaxes(1, 2)
        axes = axes * kept[:, :, None]
        projected = by_level(axes / root, across)
        return CrossProducts(
            rows=len(response),
            roots=axes * root,
            projected=projected,
            remainder=whole - gram(projected),
            others=places,
            blocks=tuple(size for g in ranked for size in g.blocks),
            random_scale=scale,
            fixed_scale=fixed_scale,
            spans=tuple(spans[order.index(i)] for i in range(len(order))),
        )

    @property
    def dense(self) -> int:
        """The number of the other factors' random effects."""
        return int(self.others[-1].columns.stop) if self.others else 0

    @cached_property
    def full(self) -> Floats:
        """`projected` with its zeros, for work on many covariance matrices."""
        if isinstance(self.projected, np.ndarray):
            return self.projected
        n, q, width = self.projected.shape
        check_size(n * q, self.dense, width - self.dense - 1, q)
        return self.projected.times(np.eye(width))

    def standardised(self, factors: Floats) -> Floats:
        """Covariance factors for the given columns, in the groupings' order, as factors here."""
        inverse, order = self._from_given
        return np.asarray(inverse @ factors[..., order[:, None], order])

    @cached_property
    def _from_given(self) -> tuple[Floats, Ints]:
        return np.linalg.inv(self.random_scale), np.argsort(np.r_[self.spans])

    def first_covariances(self, factor: Floats) -> Floats:
        """I + RΣR' for each level of the first factor, where Σ = factor @ factor'."""
        q = self.roots.shape[1]
        scaled = self.roots @ factor[:q, :q]
        return np.asarray(scaled @ scaled.swapaxes(1, 2) + np.eye(q))

    def through_others(self, factor: Floats, matrix: Floats) -> Floats:
        """`matrix` with the other factors' rows multiplied by their `factor`; both may stack."""
        result, (*stack, _, width) = matrix.copy(), matrix.shape
        for place in self.others:
            rows = matrix[..., place.columns, :].reshape(*stack, place.levels, place.size, width)
            rows = factor[..., None, place.span, place.span] @ rows
            result[..., place.columns, :] = rows.reshape(*stack, -1, width)
        return result

    def penalised(self, factor: Floats, reduced: Floats) -> Floats:
        """Λ'MΛ + I over the other factors' effects, for M = W'V⁻¹W under the first alone."""
        turned = factor.swapaxes(-1, -2)
        result = self.through_others(turned, self.through_others(turned, reduced).swapaxes(-1, -2))
        np.einsum("...ii->...i", result)[..., : self.dense] += 1
        return result


def by_level(matrices: Floats, levels: "Floats | SparseLevels") -> "Floats | SparseLevels":
    """Each level's rows, multiplied by its own matrix."""
    return matrices @ levels if isinstance(levels, np.ndarray) else levels.turned(matrices)


def gram(levels: "Floats | SparseLevels") -> Floats:
    """The sum of every level's C'C."""
    if not isinstance(levels, np.ndarray):
        return levels.gram()
    flat = levels.reshape(-1, levels.shape[2])
    return flat.T @ flat


def _runs(sizes: Iterable[int]) -> list[slice]:
    return [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(sizes, initial=0))]


def _crossed(one: Grouping, left: Floats, other: Grouping, right: Floats) -> Floats:
    """Z'Z of two factors, as the first one's levels × its terms × the other's effects."""
    n, m = one.levels, other.levels
    cells = _sums(one.codes * m + other.codes, n * m, left, right)
    return cells.reshape(n, m, len(left), -1).swapaxes(1, 2).reshape(n, len(left), -1)


def _effects(grouping: Grouping) -> int:
    return grouping.levels * grouping.size


def check_size(first: int, second: int, fixed: int, columns: int, sparse: bool = False) -> None:
    if columns > MAX_COLUMNS:
        raise EvisynthError(
            f"One grouping factor has {columns} random terms, and the limit is {MAX_COLUMNS}. "
            "Drop random slopes from the formula."
        )
    if second + fixed > MAX_DENSE or (first * (second + fixed) > MAX_PRODUCTS and not sparse):
        raise EvisynthError(
            f"The model has {first:,} and {second:,} random effects (levels × terms) for its "
            f"largest grouping factor and the rest. The limits are {MAX_DENSE:,} for the second "
            f"number and {MAX_PRODUCTS:,} for their product.",
            "Drop random slopes, or check that the grouping columns are the ones you mean.",
        )


def standardiser(grouping: Grouping) -> Floats:
    """Makes the columns of each correlated block orthogonal, with a mean square of 1."""
    block = np.repeat(np.arange(len(grouping.blocks)), grouping.blocks)
    squares = grouping.columns.T @ grouping.columns / len(grouping.codes)
    upper, failed = lapack.dpotrf(squares * (block[:, None] == block))
    if failed:
        raise EvisynthError("A random term is zero or repeats another. Drop it from the formula.")
    return np.asarray(lapack.dtrtri(upper)[0])


def _sums(codes: Ints, levels: int, left: Floats, right: Floats) -> Floats:
    """For each level, the sum over its rows of every product of a left and a right column."""
    sums = np.empty((levels, len(left), len(right)))
    for i, one in enumerate(left):
        for j, other in enumerate(right):
            mirrored = left is right and j < i
            sums[:, i, j] = sums[:, j, i] if mirrored else np.bincount(codes, one * other, levels)
    return sums
