"""A formula and the trials as design matrices."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evisynth.core.arrays import Floats, Ints
from evisynth.core.errors import EvisynthError, one_of
from evisynth.design.cells import Grid
from evisynth.design.focus import Focus
from evisynth.design.formula import Formula, RandomTerms
from evisynth.design.levels import Contrast
from evisynth.design.predictors import Predictor, code_predictors, led_by
from evisynth.design.syntax import Node
from evisynth.design.terms import Terms, coded_terms, first_dependent
from evisynth.design.variables import Columns, Factor
from evisynth.mixed.cross_products import Grouping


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
    def of(
        formula: Formula,
        response: Floats,
        columns: Columns,
        contrasts: Sequence[Contrast] = (),
        focus: Focus | None = None,
    ) -> "Design":
        """A `focus` on one factor's levels gets a column of its own, and so its own slope."""
        _check_rows(len(columns), 1)
        coded = code_predictors(formula.variables, columns, contrasts)
        if focus:
            name = focus.predictors[0].name
            coded |= {v: led_by(p, focus.weights) for v, p in coded.items() if p.name == name}
        terms = coded_terms(formula.fixed, formula.fixed, coded)
        fixed = terms.matrix(len(columns))
        _check_rows(*fixed.shape)
        _check_rank(fixed, terms.names, "fixed effect")
        groups = tuple(_group(names, formula, columns, coded) for names in formula.groups)
        used = {variable for term in formula.fixed for variable in term}
        predictors = tuple(coded[v] for v in coded if v in used)
        for group in groups:
            _check_confounding(group, fixed, predictors)
        return Design(response, fixed, terms, groups, predictors)

    @functools.cached_property
    def grid(self) -> Grid:
        return Grid(self.terms, [p for p in self.predictors if p.factor])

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


def _group(
    names: tuple[str, ...], formula: Formula, columns: Columns, coded: dict[Node, Predictor]
) -> Group:
    name, rows = ":".join(names), len(columns)
    factor = functools.reduce(Factor.crossed, map(columns.factor, names))
    levels = len(factor.levels)
    if levels < 2:
        raise EvisynthError(
            f"{name} has only one level ('{factor.levels[0]}'), so no variance can be estimated "
            "for it.",
            "Drop it from the formula, or check {option}.",
            "where",
        )
    if any(p.name == name and not p.numeric for p in coded.values()):
        raise EvisynthError(f"{name} is both a predictor and a grouping factor. Use it as one.")
    parts = _without_repeats([p for p in formula.random if p.group == names], formula, coded)
    terms = Terms(tuple(term for _, own in parts for term in own.terms))
    matrix = terms.matrix(rows)
    blocks: list[int] = []
    for correlated, own in parts:
        blocks += [len(own.names)] if correlated else [1] * len(own.names)
    if levels == rows:
        raise EvisynthError(
            f"Each {name} has only one row, so its effect cannot be told from the residual.",
            "Drop it from the formula, or give every trial rather than means.",
        )
    if levels * max(blocks) >= rows:
        raise EvisynthError(
            f"{name} has {levels:,} levels × {max(blocks)} random terms for {rows:,} trials, so "
            "they cannot be told from the residual.",
            "Drop its random slopes, or give every trial rather than means.",
        )
    _check_rank(matrix, terms.names, f"by-{name} random term")
    for term in terms.terms:
        for p in term:
            is_contrast = p.factor and len(p.labels) < len(p.levels) and len(terms.terms) > 1
            if is_contrast and not varies_within(p.row_values, factor):
                raise EvisynthError(
                    f"{p.name} never varies within one {name}, so a by-{name} slope of it cannot "
                    "be estimated.",
                    f"Drop {p.name} from the by-{name} terms.",
                )
    return Group(names, factor, terms, Grouping(factor.codes, matrix, tuple(blocks)))


def _without_repeats(
    parts: Sequence[RandomTerms], formula: Formula, coded: dict[Node, Predictor]
) -> list[tuple[bool, Terms]]:
    """Each part's terms, coded as in lme4, and whether they correlate.

    Beside correlated effects for every cell, as in `(1 + a:b | g)` or `(1 | g) + (0 + a | g)`, an
    intercept adds no freedom to the model. It is left out, so that the optimum is unique.
    """
    # Under ||, a slope is the same contrast as its fixed effect, whatever else has a slope.
    elsewhere = [t for part in parts for t in part.terms] + [t for t in formula.fixed if t]
    each = [coded_terms(p.terms, p.terms if p.correlated else elsewhere, coded) for p in parts]
    found = [(part.correlated, own) for part, own in zip(parts, each, strict=True)]
    for at, (correlated, own) in enumerate(found):
        cells = any(
            term and all(len(p.labels) == len(p.levels) for p in term) for term in own.terms
        )
        if correlated and cells:
            found[at] = True, Terms(tuple(filter(None, own.terms)))
            return [(c, t) for c, t in found if t.terms != ((),)]
    return found


def _check_confounding(group: Group, fixed: Floats, predictors: Sequence[Predictor]) -> None:
    """Where the fixed effects give each level a mean of its own, nothing measures their spread."""
    factor, levels = group.factor, len(group.factor.levels)
    if levels <= fixed.shape[1] and group.terms.weights().any():
        both = np.column_stack([fixed, np.eye(levels)[factor.codes]])
        if np.linalg.matrix_rank(both / np.linalg.norm(both, axis=0)) == fixed.shape[1]:
            between = (p.name for p in predictors if not varies_within(p.row_values, factor))
            raise EvisynthError(
                f"{group.name} is confounded with {one_of(between)}: there is one {group.name} to "
                f"a condition, so the effect cannot be told from a difference between those "
                f"{levels}.",
                f"For a claim about just those, give a formula without (1 | {group.name}).",
            )


def _check_rows(rows: int, coefficients: int) -> None:
    if rows < coefficients + 2:
        raise EvisynthError(
            f"There are too few trials ({rows}) for this model.", "Check {option}.", "where"
        )


def _check_rank(matrix: Floats, names: list[str], kind: str) -> None:
    if found := first_dependent(matrix):
        others = [names[i] for i in found[1]]
        cause = f"follows from {one_of(others)}" if others else "is zero in every row"
        raise EvisynthError(
            f"The design is rank-deficient: the {kind} '{names[found[0]]}' {cause}.",
            "Drop one of these terms, or check that every combination of conditions has trials.",
        )
