"""A design's cells, and any effect as a weighted sum of them.

An effect in a natural unit, such as ms, is that sum of the back-transformed cells.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evisynth.core.arrays import Floats, Ints
from evisynth.design.focus import Focus
from evisynth.design.predictors import Predictor
from evisynth.design.terms import Terms

_MAX_CROSSED = 1000  # cells


@dataclass(frozen=True)
class Grid:
    """Every combination of the factors' levels, with continuous predictors at their means."""

    terms: Terms
    factors: Sequence[Predictor]

    @cached_property
    def levels(self) -> dict[str, Ints]:
        """Contrasts that were coded by hand do not cross, so only combinations that occur count."""
        sizes = [len(p.levels) for p in self.factors]
        by_hand = len(sizes) > 1 and any(p.numeric for p in self.factors)
        if not by_hand and math.prod(sizes) <= _MAX_CROSSED:
            crossed = (axis.ravel() for axis in np.indices(sizes))
            return dict(zip((p.name for p in self.factors), crossed, strict=True))
        codes = [p.factor.codes for p in self.factors if p.factor]
        rows = first_rows(combined(codes))
        return {p.name: own[rows] for p, own in zip(self.factors, codes, strict=True)}

    @property
    def names(self) -> list[str]:
        labels = ([p.label(i) for i in self.levels[p.name].tolist()] for p in self.factors)
        return [":".join(cell) for cell in zip(*labels, strict=True)]

    def _with(self, predictors: Sequence[Predictor]) -> dict[str, Ints]:
        levels = self.levels
        for p in predictors:
            if not p.factor:
                count = max(map(len, levels.values()), default=1)
                levels = {name: np.tile(own, 2) for name, own in levels.items()}
                levels[p.name] = np.repeat([0, 1], count)
        return levels

    def cells(self, focus: Focus) -> tuple[Floats, Floats]:
        """The model matrix's rows for the cells that make an effect, and their weights."""
        levels, target = self._with(focus.predictors), self.terms.weights(focus)
        own = np.ravel_multi_index([levels[p.name] for p in focus.predictors], focus.weights.shape)
        rows, weights = self.terms.at(levels), focus.weights.ravel()[own] / np.bincount(own)[own]
        if not _gives(rows, weights, target):
            weights = np.linalg.lstsq(rows.T, target)[0]
        return _used(rows, weights)

    def coefficient_cells(self) -> dict[str, tuple[Floats, Floats]]:
        """The same for each slope that is a sum of cells. One at a covariate's zero is not."""
        found, unit = {}, np.eye(len(self.terms.names))
        for term in self.terms.terms:
            if term and not any(p.basis for p in term):
                rows = self.terms.at(self._with(term))
                inverse = np.linalg.pinv(rows)
                for name in Terms((term,)).names:
                    at = self.terms.names.index(name)
                    if _gives(rows, inverse[at], unit[at]) and abs(inverse[at].sum()) < 1e-6:
                        found[name] = _used(rows, inverse[at])
        return found


def combined(codes: Sequence[Ints]) -> Ints:
    """A number from 0 for each combination of codes that occurs."""
    found, count = codes[0], int(codes[0].max()) + 1
    for own in codes[1:]:
        size = int(own.max()) + 1
        if count * size > 4 * len(found) and count > size:
            found = _renumbered(found, count)
            count = int(found.max()) + 1
        found, count = found * size + own, count * size
    return _renumbered(found, count)


def _renumbered(codes: Ints, count: int) -> Ints:
    if count > 8 * len(codes):
        return np.unique(codes, return_inverse=True)[1]
    seen = np.zeros(count, dtype=bool)  # marking is quicker than sorting
    seen[codes] = True
    return np.asarray(np.cumsum(seen)[codes] - 1)


def first_rows(codes: Ints) -> Ints:
    """Where each code that occurs first does so, in the codes' order."""
    first = np.full(codes.max(initial=0) + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first[first < len(codes)]


def _gives(rows: Floats, weights: Floats, target: Floats) -> bool:
    return bool((np.abs(weights @ rows - target) <= 1e-7 * (1 + np.abs(rows).max(axis=0))).all())


def _used(rows: Floats, weights: Floats) -> tuple[Floats, Floats]:
    used = np.abs(weights) > 1e-9 * np.abs(weights).max()
    return rows[used], weights[used]
