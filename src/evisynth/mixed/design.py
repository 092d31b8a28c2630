"""A formula and the trials as design matrices."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evisynth.core.arrays import Floats, Ints
from evisynth.core.errors import EvisynthError, one_of
from evisynth.mixed.formula import Formula, Term
from evisynth.mixed.predictors import Contrast, Predictor, code_predictors
from evisynth.mixed.products import Grouping
from evisynth.mixed.syntax import Node
from evisynth.mixed.variables import Columns, Factor, evaluate

INTERCEPT = "(Intercept)"
MOST_FIXED = 200
MOST_CELLS = 40_000_000  # rows × columns of one design matrix

# The predictors whose difference (or difference of differences) is "the effect".
Focus = tuple[Predictor, ...]


@dataclass(frozen=True)
class Terms:
    """Each term as the coded predictors whose products are its columns."""

    terms: tuple[tuple[Predictor, ...], ...]

    @functools.cached_property
    def names(self) -> list[str]:
        labels = (itertools.product(*(p.labels for p in term)) for term in self.terms)
        return [":".join(parts) or INTERCEPT for term in labels for parts in term]

    @property
    def widths(self) -> Floats:
        """What turns each coefficient into a full difference."""
        widths = [math.prod(p.width for p in term) for term in self.terms]
        return np.repeat(widths, [_size(term) for term in self.terms])

    def matrix(self, rows: int) -> Floats:
        size = sum(map(_size, self.terms))
        if size > MOST_FIXED or size * rows > MOST_CELLS:
            raise EvisynthError(
                f"The formula asks for {size:,} columns on {rows:,} rows. The limits are "
                f"{MOST_FIXED} columns and {MOST_CELLS:,} values. Drop terms."
            )
        blocks = []
        for term in self.terms:
            block = np.ones((rows, 1))
            for predictor in term:
                block = (block[:, :, None] * predictor.columns[:, None, :]).reshape(rows, -1)
            blocks.append(block)
        return np.hstack(blocks)

    def weights(self, focus: Focus = ()) -> Floats:
        """The coefficients' weights in an effect, with every other predictor at its centre.

        With no focus, that is the response at the centre of the design. Neither depends on coding.
        """
        pairs = {predictor.name: predictor.pair for predictor in focus}
        blocks = []
        for term in self.terms:
            block = np.array([float(pairs.keys() <= {p.name for p in term})])
            for p in term:
                part = replace(p, pair=pairs[p.name]).change if p.name in pairs else p.centre
                block = np.outer(block, part).ravel()
            blocks.append(block)
        return np.concatenate(blocks)


@dataclass(frozen=True)
class Group:
    """One grouping factor with its random terms."""

    columns: tuple[str, ...]  # of the table: several where the factor is their combination
    factor: Factor
    terms: Terms
    grouping: Grouping

    @property
    def name(self) -> str:
        return ":".join(self.columns)


@dataclass(frozen=True)
class Design:
    response: Floats
    fixed: Floats
    terms: Terms
    groups: tuple[Group, ...]
    predictors: tuple[Predictor, ...]  # those with fixed effects; named in a contrast first

    @staticmethod
    def of(formula: Formula, columns: Columns, contrasts: Sequence[Contrast] = ()) -> "Design":
        _check_rows(len(columns), 1)
        response = evaluate(formula.response, columns)
        coded = code_predictors(formula.variables, columns, contrasts)
        terms = _coded_terms(formula.fixed, formula.fixed, coded)
        fixed = terms.matrix(len(columns))
        _check_rows(*fixed.shape)
        _check_rank(fixed, terms.names, "fixed effect")
        groups = tuple(_group(names, formula, columns, coded) for names in formula.groups)
        used = {variable for term in formula.fixed for variable in term}
        return Design(response, fixed, terms, groups, tuple(coded[v] for v in coded if v in used))

    @property
    def groupings(self) -> list[Grouping]:
        return [group.grouping for group in self.groups]

    @property
    def random_spans(self) -> list[slice]:
        """Each group's place among all the random terms."""
        ends = itertools.accumulate((g.size for g in self.groupings), initial=0)
        return [slice(start, end) for start, end in itertools.pairwise(ends)]

    @property
    def random_names(self) -> list[str]:
        return [f"{term} | {group.name}" for group in self.groups for term in group.terms.names]

    @property
    def blocks(self) -> tuple[int, ...]:
        return tuple(size for grouping in self.groupings for size in grouping.blocks)

    def predicted(self, coefficients: Floats, effects: Sequence[Floats]) -> Floats:
        """Each row's mean, given the fixed effects and each group's levels × random terms."""
        mean = self.fixed @ coefficients
        for grouping, own in zip(self.groupings, effects, strict=True):
            mean += np.einsum("ij,ij->i", grouping.columns, own[grouping.codes])
        return mean


def varies_within(values: Floats | Ints, group: Factor) -> bool:
    """Whether a predictor differs between the rows of any one level."""
    last = np.empty(len(group.levels))
    last[group.codes] = values
    return bool((last[group.codes] != values).any())


def _size(term: tuple[Predictor, ...]) -> int:
    return math.prod(len(predictor.labels) for predictor in term)


def _coded_terms(
    terms: Sequence[Term], present: Sequence[Term], coded: dict[Node, Predictor]
) -> Terms:
    """As in R, a factor gets one column for each level where the term without it is absent."""
    known = {frozenset(term) for term in present}
    result = []
    for term in terms:
        result.append(
            tuple(coded[v] if frozenset(term) - {v} in known else coded[v].by_level() for v in term)
        )
        if len(term) == 1 and not coded[term[0]].numeric:
            known.add(frozenset())  # a factor's levels add up to an intercept
    return Terms(tuple(result))


def _group(
    names: tuple[str, ...], formula: Formula, columns: Columns, coded: dict[Node, Predictor]
) -> Group:
    name, rows = ":".join(names), len(columns)
    factor = functools.reduce(Factor.crossed, map(columns.factor, names))
    levels = len(factor.levels)
    if levels < 2:
        raise EvisynthError(
            f"{name} has only one level ('{factor.levels[0]}'), so no variance can be estimated "
            "for it. Drop it from the formula, or check --where."
        )
    if any(p.name == name and not p.numeric for p in coded.values()):
        raise EvisynthError(f"{name} is both a predictor and a grouping factor. Use it as one.")
    parts = [part for part in formula.random if part.group == names]
    # A slope means the same contrast as its fixed effect, even where lower terms have no slope.
    present = [term for part in parts for term in part.terms] + [t for t in formula.fixed if t]
    each = [_coded_terms(part.terms, present, coded) for part in parts]
    terms = Terms(tuple(term for own in each for term in own.terms))
    matrix = terms.matrix(rows)
    blocks: list[int] = []
    for part, own in zip(parts, each, strict=True):
        blocks += [len(own.names)] if part.correlated else [1] * len(own.names)
    if levels * max(blocks) >= rows:
        raise EvisynthError(
            f"{name} has {levels:,} levels × {max(blocks)} random terms for {rows:,} trials, so "
            "they cannot be told from the residual. Drop its random slopes, or give every trial "
            "rather than means."
        )
    _check_rank(matrix, terms.names, f"by-{name} random term")
    return Group(names, factor, terms, Grouping(factor.codes, matrix, tuple(blocks)))


def _check_rows(rows: int, coefficients: int) -> None:
    if rows < coefficients + 2:
        raise EvisynthError(f"There are too few trials ({rows}) for this model. Check --where.")


def _check_rank(matrix: Floats, names: list[str], kind: str) -> None:
    upper = np.linalg.qr(matrix, mode="r")
    sizes = np.sqrt(np.square(upper).sum(axis=0))
    own = np.pad(np.abs(upper.diagonal()), (0, len(sizes) - len(upper)))
    if not len(dependent := np.flatnonzero(own <= 1e-9 * sizes)):
        return
    at = int(dependent[0])
    shares = np.linalg.solve(upper[:at, :at], upper[:at, at]) * sizes[:at]
    others = [n for n, share in zip(names, shares, strict=False) if abs(share) > 1e-6 * sizes[at]]
    cause = f"follows from {one_of(others)}" if others else "is zero in every row"
    raise EvisynthError(
        f"The design is rank-deficient: the {kind} '{names[at]}' {cause}. "
        "Drop one of these terms, or check that every combination of conditions has trials."
    )
