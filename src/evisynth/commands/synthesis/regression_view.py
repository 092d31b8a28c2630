"""The tables and figures of a meta-regression."""

import itertools
import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from evisynth.commands.synthesis.pooled import Pooled
from evisynth.core.arrays import Floats, Ints
from evisynth.pooling.term_tests import ModeratorTest
from evisynth.pooling.units import joined
from evisynth.render.blocks import Cell, Figure, Sheets, Table
from evisynth.render.drawing import Drawing
from evisynth.render.figures import moderators
from evisynth.render.figures.chart import Chart, sheet
from evisynth.render.figures.forest import axis_of
from evisynth.render.figures.style import SERIES
from evisynth.render.numbers import bayes_factor, count, interval, number, p_text, p_value

if TYPE_CHECKING:
    from evisynth.commands.synthesis.meta_result import Meta

_PLACES = 30


def _figures_of(test: ModeratorTest) -> str:
    parts = []
    if test.p is not None and test.df2 == math.inf:
        parts.append(f"χ²({test.df1}) = {number(test.chi_square)}, {p_text(test.p)}")
    elif test.p is not None:
        parts.append(f"F({test.df1}, {test.df2:g}) = {number(test.f)}, {p_text(test.p)}")
    if test.log_bf is not None:
        parts.append(f"Bayes factor {bayes_factor(test.log_bf)}")
    return "; ".join(parts)


def subgroup_difference(meta: "Meta") -> str:
    """The test of the column as a moderator, as Cochran's Q rejects too often in small groups."""
    columns = {group.moderator for group in meta.subgroups}
    own = (_figures_of(test) for test in meta.tests if test.term in columns)
    return next(own, "") or cochrans_test(meta)


def cochrans_test(meta: "Meta") -> str:
    test = meta.subgroup_test
    return f"Q({test.df}) = {number(test.q)}, {p_text(test.p)}" if test else ""


def findings(meta: "Meta") -> Iterator[str]:
    """For the headline: each outcome's mean, and which terms the studies show to matter."""
    if meta.outcomes and meta.pooled.model.outcomes not in meta.at:
        each = (f"{meta.units.phrase(o.mean, meta.mean)} for {o.outcome}" for o in meta.outcomes)
        yield f"The mean is {joined(each)}."
    terms: dict[bool, list[str]] = {True: [], False: []}
    for test in meta.tests:
        if test.log_bf is not None:
            evidence = f"Bayes factor {bayes_factor(test.log_bf)}"
            terms[test.log_bf > math.log(3)].append(f"{test.term} ({evidence})")
        elif test.p is not None:
            terms[test.p < 0.05].append(f"{test.term} ({p_text(test.p)})")
    if terms[True]:
        yield f"The studies show a difference by {joined(terms[True])}."
    if terms[False]:
        lead = "They do not show one" if terms[True] else "The studies do not show a difference"
        yield f"{lead} by {joined(terms[False], 'or')}."


def tests_table(meta: "Meta") -> Table:
    columns: dict[str, list[Cell]] = {"Term": [test.term for test in meta.tests]}
    columns["df"] = [count(test.df1) for test in meta.tests]
    if any(test.df2 == math.inf for test in meta.tests):
        columns["χ²"] = [number(test.chi_square) for test in meta.tests]
    elif any(test.df2 for test in meta.tests):
        columns["Error df"] = [f"{test.df2:g}" if test.df2 else "" for test in meta.tests]
        columns["F"] = [number(test.f) for test in meta.tests]
    if len(columns) > 2:
        columns["p (REML)" if meta.method == "bayes" else "p"] = [p_value(t.p) for t in meta.tests]
    caption = "Test of each term"
    if meta.method == "bayes":
        columns["Bayes factor"] = [bayes_factor(test.log_bf or 0) for test in meta.tests]
        caption += f", with {meta.tests[0].prior} {meta.scale} on a difference"
    if meta.pooled.model.family != "normal":
        caption += ", in the plain normal model"
    return Table(caption, list(columns), list(map(list, zip(*columns.values(), strict=True))))


def outcome_tables(meta: "Meta") -> Iterator[Table]:
    if not meta.outcomes:
        return
    units = meta.units
    yield Table(
        "Each outcome, with its own tau",
        ["Outcome", "Estimates", *units.headers(), "Tau"],
        [
            [o.outcome, count(o.k), *units.cells(o.mean, meta.mean), interval(o.tau, like=o.mean)]
            for o in meta.outcomes
        ],
    )
    rows: list[list[Cell]] = []
    for pair in meta.correlations:
        text = "not estimable" if pair.estimate is None else f"{pair.estimate:z.2f}"
        if pair.lower is not None:
            text += f" [{pair.lower:z.2f}, {pair.upper:z.2f}]"
        rows.append([" and ".join(pair.outcomes), count(pair.k), text])
    yield Table("Correlations of the true effects", ["Outcomes", "Studies", "Correlation"], rows)


def regression_figures(pooled: Pooled) -> Iterator[Figure]:
    design = pooled.model.design
    key = "A circle's area is its estimate's weight."
    if len(design.matrix) > moderators.MAX_POINTS:
        key += f" About {moderators.MAX_POINTS:,} evenly chosen estimates are drawn."
    if len(pooled.model.moderators) > 1:
        key += " The estimates are as reported; the fit holds any other moderators fixed."
    for n, column in enumerate(design.continuous):
        text = f"The effect against {column}, with the fitted mean and its 95% interval."
        drawn = sheet(partial(_bubbles, pooled, column), 340)
        yield Figure(f"bubble-{n + 1}", f"{text} {key}", f"Bubble plot. {text}", drawn)
    for n, name in enumerate(dict.fromkeys(level.moderator for level in design.levels)):
        text = f"The estimates by {name}, with each mean and its 95% interval as a diamond."
        drawn = Sheets(partial(_categories, pooled, name))
        yield Figure(f"categories-{n + 1}", f"{text} {key}", f"Category plot. {text}", drawn)


def _shown(pooled: Pooled, rows: Ints) -> Ints:
    return rows[:: math.ceil(pooled.model.stated.k / moderators.MAX_POINTS)]


def _weights(pooled: Pooled) -> Floats:
    variance = pooled.model.stated.se**2 + max(pooled.new_study.sd**2 - pooled.mean.sd**2, 0)
    if not np.isfinite(variance).all():
        variance = pooled.model.stated.se**2
    return np.asarray(variance.min() / variance)


def _bubbles(pooled: Pooled, column: str) -> list[Chart]:
    """A curve for each combination of the categories that the column interacts with."""
    design, y, weights = pooled.model.design, pooled.model.stated.y, _weights(pooled)
    terms = [term for term in design.formula if any(column in v.names() for v in term)]
    partners = [design.coded[v] for v in dict.fromkeys(itertools.chain(*terms))]
    cells = list(design.cells([p for p in partners if not p.numeric]))
    x, curves = design.columns.numbers(column), []
    for values, rows in cells if len(cells) <= len(SERIES) else design.cells([]):
        places = np.linspace(x[rows].min(), x[rows].max(), _PLACES)
        each = {v: design.weights_at(values | {column: repr(v)}) for v in places.tolist()}
        means = {v: pooled.fit.summary(w) for v, w in each.items() if w is not None}
        shown = _shown(pooled, rows)
        points = moderators.Points(y[shown], weights[shown])
        label = ", ".join(values.values()) or "fitted mean"
        if means:
            fitted = np.array(list(means)), list(means.values())
            curves.append(moderators.Curve(label, x[shown], points, *fitted))
    return [moderators.bubbles(column, curves, axis_of(pooled.units))]


def _categories(pooled: Pooled, name: str, width: float, height: float) -> list[Drawing]:
    y, weights, cells = pooled.model.stated.y, _weights(pooled), []
    for level in pooled.model.design.levels:
        if level.moderator == name:
            shown = _shown(pooled, level.rows)
            points = moderators.Points(y[shown], weights[shown])
            cells.append((level.name, len(level.rows), points, pooled.fit.summary(level.weights)))
    return moderators.categories(name, cells, pooled.units).sheets(width, height)
