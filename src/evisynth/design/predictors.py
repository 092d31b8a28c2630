"""How each variable is coded as columns, and which of its levels are compared."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evisynth.core.arrays import Floats, Ints
from evisynth.core.errors import EvisynthError, one_of
from evisynth.design.bases import BASES, Basis
from evisynth.design.levels import MAX_LEVELS, Contrast, find_levels, spelt_twice
from evisynth.design.syntax import Node
from evisynth.design.variables import FACTOR_CALLS, Columns, Factor, evaluate


@dataclass(frozen=True)
class Predictor:
    """A factor, a number that codes a contrast, a continuous number or a curve."""

    name: str
    factor: Factor | None  # None if continuous
    coding: Floats  # levels × columns; for a continuous predictor, rows × columns
    labels: tuple[str, ...]  # of the columns
    meanings: tuple[str, ...]  # of their coefficients, in words
    pair: tuple[int, int] | None = None  # the levels compared: the first minus the second
    numeric: bool = False
    chosen: bool = False  # the user named the pair
    basis: Basis | None = None  # of a curve: its columns at any values of its variable
    middle: Floats | None = None  # a curve's columns at the mean of its variable
    shares_level: bool = False  # with another factor, as two of yes and no do

    @property
    def levels(self) -> tuple[str, ...]:
        return self.factor.levels if self.factor else ()

    @property
    def compared(self) -> Contrast | None:
        return self.pair and (self.levels[self.pair[0]], self.levels[self.pair[1]])

    @property
    def columns(self) -> Floats:
        return self.coding[self.factor.codes] if self.factor else self.coding

    @property
    def row_values(self) -> Floats | Ints:
        """Each row's level, or its number."""
        return self.factor.codes if self.factor else self.coding[:, 0]

    @property
    def centre(self) -> Floats:
        """The columns averaged over the levels, or at a continuous predictor's mean."""
        if self.middle is not None:
            return self.middle
        return np.asarray(self.coding.sum(axis=0) / len(self.coding))

    @property
    def width(self) -> float:
        """What turns a slope into a full difference; for a continuous predictor, across 2 SDs."""
        if not self.numeric:
            return 1.0
        return float(np.ptp(self.coding) if self.pair else 2 * self.coding.std(axis=0).mean())

    def label(self, level: int) -> str:
        """A level, with the predictor's name where it would say little alone."""
        text = self.levels[level]
        is_vague = self.numeric or self.shares_level or text[:1].isdigit()
        return f"{self.name}={text}" if is_vague else text

    def by_level(self) -> "Predictor":
        """A factor as one indicator column for each level, which nesting asks for."""
        if self.numeric:
            return self
        labels = tuple(f"{self.name}[{level}]" for level in self.levels)
        return replace(self, coding=np.eye(len(labels)), labels=labels)

    def reversed(self) -> "Predictor":
        """The same columns, with the levels compared the other way round."""
        return replace(self, pair=self.pair and (self.pair[1], self.pair[0]))


def code_predictors(
    variables: Sequence[Node], columns: Columns, contrasts: Sequence[Contrast]
) -> dict[Node, Predictor]:
    """Every variable's coding. Those that a contrast names come first, in its order."""
    names = {v: name for v in variables if (name := _plain_column(v)) is not None}
    pairs: dict[Node, list[tuple[int, int]]] = {}
    for contrast in contrasts:
        name, pair = find_levels(contrast, {n: columns.factor(n).levels for n in names.values()})
        pairs.setdefault(next(v for v in names if names[v] == name), []).append(pair)
    coded = {}
    for variable in dict.fromkeys([*pairs, *variables]):
        if variable in names and (
            variable in pairs or variable.kind == "call" or not columns.is_numeric(names[variable])
        ):
            name = names[variable]
            coded[variable] = _factor(name, columns.factor(name), pairs.get(variable, []))
            if variable.kind == "name":
                _check_spelling(coded[variable], columns)
        else:
            coded[variable] = _numeric(variable, columns)
    counts = Counter(level for p in coded.values() for level in p.levels)
    for variable, p in coded.items():
        if any(counts[level] > 1 for level in p.levels):
            coded[variable] = replace(p, shares_level=True)
    return coded | _nested_contrasts(coded)


def _nested_contrasts(coded: dict[Node, Predictor]) -> dict[Node, Predictor]:
    """Columns of −1/0/+1 or ±0.5/0, each of which compares its + conditions with its − ones."""
    found = {}
    for variable, p in coded.items():
        values = p.coding[:, 0]
        size = values.max()
        is_coded = not (p.factor or p.basis) and size in (0.5, 1) and values.min() == -size
        if is_coded and np.isin(values, (-size, 0, size)).all():
            levels = f"{-size:g}", "0", f"{size:g}"
            found[variable] = replace(
                p,
                factor=Factor(np.sign(values).astype(np.intp) + 1, levels),
                coding=np.array([[-size], [0], [size]]),
                meanings=(f"per unit, with the values {', '.join(levels)} as they are",),
                pair=(2, 0),
            )
    # Sum coding has the same values, but its columns overlap and compare no two conditions.
    for (one, p), (other, q) in itertools.combinations(list(found.items()), 2):
        cells = np.unique(3 * p.row_values + q.row_values)
        if (cells // 3 - 1) @ (cells % 3 - 1):
            found = {v: own for v, own in found.items() if v not in (one, other)}
    return found


def code_moderators(variables: Sequence[Node], columns: Columns) -> dict[Node, Predictor]:
    """As metafor codes them: each category against the first, and numbers as they are."""
    coded = {}
    for variable in variables:
        name = _plain_column(variable)
        if name is None or (variable.kind == "name" and columns.is_numeric(name)):
            coded[variable] = _numeric(variable, columns)
            continue
        factor = columns.factor(name)
        first, *others = factor.levels
        if not others:
            raise _constant(name, first)
        labels = tuple(f"{name}[{level}]" for level in others)
        meanings = tuple(f"{level} minus {first}" for level in others)
        coded[variable] = Predictor(name, factor, np.eye(len(others) + 1)[:, 1:], labels, meanings)
    return coded


def _plain_column(variable: Node) -> str | None:
    is_factor = len(variable.parts) == 1 and variable.word in FACTOR_CALLS
    inner = variable.parts[0] if is_factor else variable
    return inner.word if inner.kind == "name" else None


def _constant(name: str, value: str) -> EvisynthError:
    return EvisynthError(
        f"{name} is '{value}' in every row used, so it has no effect to estimate.",
        "Drop it from the model, or check {option}.",
        "where",
    )


def _curve(variable: Node, columns: Columns) -> Predictor:
    values, size = evaluate(variable.parts[0], columns), variable.order(10)
    if (distinct := len(np.unique(values))) <= size:
        raise EvisynthError(
            f"{variable.text} needs over {size} different values, and there are {distinct}.",
            "Ask for fewer columns.",
        )
    basis = BASES[variable.word](values, size)
    labels = tuple(f"{variable.text}{i + 1 if size > 1 else ''}" for i in range(size))
    meanings = (f"a column of the curve in {variable.parts[0].text}",) * size
    middle = basis(values.mean(keepdims=True))[0]
    curve = Predictor(variable.text, None, basis(values), labels, meanings, numeric=True)
    return replace(curve, basis=basis, middle=middle)


def _numeric(variable: Node, columns: Columns) -> Predictor:
    if variable.kind == "call" and variable.word in BASES:
        return _curve(variable, columns)
    name, values = variable.text, evaluate(variable, columns)
    low, high = values.min(), values.max()
    if low == high:
        raise _constant(name, f"{low:g}")
    if np.any((values > low) & (values < high)):
        return Predictor(name, None, values[:, None], (name,), ("per unit",), numeric=True)
    factor = Factor((values == high).astype(np.intp), (f"{low:g}", f"{high:g}"))
    meaning = f"per unit, with the values {low:g} and {high:g} as they are"
    return Predictor(name, factor, np.array([[low], [high]]), (name,), (meaning,), (1, 0), True)


def _factor(name: str, factor: Factor, pairs: list[tuple[int, int]]) -> Predictor:
    """Codes that make each coefficient a stated comparison, and the intercept the levels' mean."""
    levels, count = factor.levels, len(factor.levels)
    if count == 1:
        raise _constant(name, levels[0])
    if count > MAX_LEVELS:
        raise EvisynthError(
            f"The predictor {name} has {count:,} levels ({one_of(levels, 4)}), and the limit is "
            f"{MAX_LEVELS}. If it is a grouping factor, write (1 | {name})."
        )
    chosen = bool(pairs)
    pairs = pairs or ([(0, 1)] if count == 2 else [])
    unit = np.eye(count)
    rows = [np.full(count, 1 / count), *(unit[a] - unit[b] for a, b in pairs)]
    if len(pairs) > 1 and np.linalg.matrix_rank(rows) < len(rows):
        raise EvisynthError(f"One contrast on {name} follows from the others.", "Leave it out.")
    labels = [f"{levels[a]} - {levels[b]}" for a, b in pairs]
    meanings = [f"{levels[a]} minus {levels[b]}" for a, b in pairs]
    for level in sorted(range(count), key=lambda i: any(i in pair for pair in pairs)):
        deviation = unit[level] - 1 / count  # sum coding, for what the contrasts leave open
        if len(rows) < count and np.linalg.matrix_rank([*rows, deviation]) > len(rows):
            rows.append(deviation)
            labels.append(levels[level])
            meanings.append(f"{levels[level]} minus the mean of all {count} levels (sum coding)")
    if count == 2:
        meanings = [f"{levels[pairs[0][0]]} (+0.5) minus {levels[pairs[0][1]]} (-0.5)"]
    names = (name,) if count == 2 else tuple(f"{name}[{label}]" for label in labels)
    coding = np.linalg.inv(rows)[:, 1:]
    pair = pairs[0] if pairs else None
    return Predictor(name, factor, coding, names, tuple(meanings), pair, chosen=chosen)


def led_by(p: Predictor, weights: Floats) -> Predictor:
    """A factor whose first column is this contrast, and whose others are orthogonal to it."""
    rows = [np.full(len(weights), 1 / len(weights)), weights]
    for row in np.eye(len(weights)):
        for earlier in rows:
            row = row - earlier * (row @ earlier) / (earlier @ earlier)
        if (size := row.clip(0).sum()) > 1e-9:
            rows.append(row / size)
    labels = tuple(f"{p.name}[{n}]" for n in range(1, len(weights)))
    meanings = tuple(
        "the weights "
        + ", ".join(
            f"{level}: {w:.3g}" for level, w in zip(p.levels, row.round(9), strict=True) if w
        )
        for row in rows[1:]
    )
    return replace(p, coding=np.linalg.inv(rows)[:, 1:], labels=labels, meanings=meanings)


def _check_spelling(predictor: Predictor, columns: Columns) -> None:
    """A mistyped level would become a condition of its own, and change every estimate."""
    name, levels, codes = predictor.name, predictor.levels, predictor.row_values.astype(np.intp)
    insist = f"If it is a condition of its own, write factor({name}) in the formula."
    twins, counts = spelt_twice(levels), np.bincount(codes)
    if twins and not (predictor.chosen and set(twins) == set(predictor.compared or ())):
        raise EvisynthError(
            f"{name} has both '{twins[0]}' and '{twins[1]}'.", f"Spell each level one way. {insist}"
        )
    if len(levels) > 2 and counts.min() <= 2 and np.median(counts) >= 20:
        rare = int(counts.argmin())
        raise EvisynthError(
            f"{name} is {levels[rare]!r} in only {counts[rare]} of {len(codes):,} rows (first at "
            f"{columns.place(int(np.argmax(codes == rare)))}).",
            f"Correct it, or drop it with {{option}}. {insist}",
            "where",
        )
