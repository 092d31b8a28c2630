"""A model in standardised columns, and its criterion at any parameters."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evisynth.core.arrays import Floats, Ints
from evisynth.mixed import cross_products
from evisynth.mixed.cross_products import Grouping, check_size, standardiser
from evisynth.mixed.generalised.modes import Rows


@dataclass(frozen=True)
class Likelihood:
    """Columns are standardised, so that no unit, origin or coding affects the search.

    Covariance matrices are block-diagonal, starting with the factor that has most effects.
    """

    rows: Rows
    blocks: tuple[int, ...]
    fixed_scale: Floats  # the given fixed columns = the standardised ones @ this
    random_scale: Floats  # the standardised random columns = the given ones @ this
    constant: Floats  # the coefficients that come closest to 1 in every trial
    spans: tuple[slice, ...]  # each given grouping's place in a covariance matrix
    effect_spans: tuple[slice, ...]  # and among the effects

    @staticmethod
    def of(category: Ints, fixed: Floats, groupings: Sequence[Grouping]) -> "Likelihood":
        """`category` counts from 0 and leaves no number out. `fixed` must have full rank."""
        count = len(category)
        order = sorted(
            range(len(groupings)), key=lambda i: -groupings[i].levels * groupings[i].size
        )
        ordered = [groupings[i] for i in order]
        levels, sizes = [g.levels for g in ordered] or [0], [g.size for g in ordered] or [0]
        effects = [n * q for n, q in zip(levels, sizes, strict=True)]
        check_size(effects[0], sum(effects[1:]), fixed.shape[1], max(sizes), sparse=True)
        spans, effect_spans = _spans(sizes), _spans(effects)
        scale, random = np.zeros((sum(sizes),) * 2), np.empty((count, sum(sizes)))
        effect: Any = np.empty(random.shape, np.uint32)  # unsigned indices need no check
        for grouping, span, own in zip(ordered, spans, effect_spans, strict=False):
            scale[span, span] = standardiser(grouping)
            random[:, span] = grouping.columns @ scale[span, span]
            for a, column in enumerate(effect.T[span]):
                column[:] = own.start + grouping.codes * grouping.size + a
        slot, met = _meetings(effect, levels[0], sizes[0], sum(effects[1:]))
        check_size(effects[0], sum(effects[1:]), fixed.shape[1], max(sizes), bool(len(met)))
        orthonormal, upper = np.linalg.qr(fixed)
        standard = np.ascontiguousarray(orthonormal) * math.sqrt(count)
        rows = Rows(
            *_counted(category),
            standard,
            random,
            effect,
            slot,
            met,
            np.array(levels),
            np.array(sizes),
        )
        places = np.argsort(order)
        return Likelihood(
            rows=rows,
            blocks=tuple(size for grouping in ordered for size in grouping.blocks),
            fixed_scale=upper / math.sqrt(count),
            random_scale=scale,
            constant=orthonormal.sum(axis=0) / math.sqrt(count),
            spans=tuple(spans[i] for i in places),
            effect_spans=tuple(effect_spans[i] for i in places),
        )

    def answered(self, category: Ints) -> "Likelihood":
        """The same trials with other responses."""
        codes, counts = _counted(category)
        return replace(self, rows=self.rows._replace(category=codes, counts=counts))

    @property
    def effects(self) -> int:
        return int(self.rows.levels @ self.rows.sizes)

    def location(self, coefficients: Floats, thresholds: Floats) -> Floats:
        """The given columns' coefficients and all thresholds, as the search takes them."""
        first = thresholds[..., :1]
        shifted = coefficients @ self.fixed_scale.T - first * self.constant
        return np.concatenate([shifted, thresholds[..., 1:] - first], axis=-1)

    @functools.cached_property
    def to_given(self) -> Floats:
        """Turns a location into the given columns' coefficients, then thresholds that sum to 0."""
        p, cuts = len(self.constant), len(self.rows.counts) - 1
        inverse, matrix = np.linalg.inv(self.fixed_scale), np.eye(p + cuts, p + cuts - 1, -1)
        matrix[:p, :p], matrix[p, :p] = inverse, 0
        matrix[:p, p:] = -(inverse @ self.constant)[:, None] / cuts
        matrix[p:, p:] -= 1 / cuts
        return matrix

    def standardised(self, factors: Sequence[Floats]) -> Floats:
        """One factor of the whole covariance matrix, from one for each given grouping."""
        whole = np.zeros((*factors[0].shape[:-2], *self.random_scale.shape))
        for span, factor in zip(self.spans, factors, strict=True):
            whole[..., span, span] = factor
        return np.asarray(np.linalg.inv(self.random_scale) @ whole)


def _meetings(effect: Any, levels: int, size: int, others: int) -> tuple[Any, Any]:
    """`Rows.slot` and `Rows.met`."""
    slot, met = effect - np.uint32(levels * size), np.zeros((0, 0), np.uint32)
    if levels * size * others > cross_products.MANY_PRODUCTS:
        keys = (effect[:, :1] // size).astype(np.int64) * others + slot[:, size:]
        pairs, pair = np.unique(keys, return_inverse=True)
        level, other = np.divmod(pairs, others)
        place = np.arange(len(pairs)) - np.searchsorted(pairs, np.arange(levels) * others)[level]
        if 5 * (place.max() + 1) < others:
            met = np.zeros((levels, place.max() + 1), np.uint32)
            met[level, place], slot[:, size:] = other, place[pair]
    return slot, met


def _counted(category: Ints) -> tuple[Ints, Floats]:
    return category.astype(np.uint8), np.bincount(category).astype(float)


def _spans(sizes: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(sizes, initial=0))]
