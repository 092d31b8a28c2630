"""The forest plot of a pooled effect, as a journal prints it."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from evisynth.commands.synthesis.pooled import Pooled
from evisynth.commands.synthesis.regression_view import subgroup_difference
from evisynth.core.estimate import Estimate
from evisynth.core.scale import Scale
from evisynth.core.summary import Summary
from evisynth.pooling.counts import group_of
from evisynth.pooling.study_weights import study_weights
from evisynth.pooling.units import Unit
from evisynth.render.blocks import Figure
from evisynth.render.figures import forest
from evisynth.render.figures.rows import row_sheets
from evisynth.render.numbers import counted, interval, number, p_text, percent

if TYPE_CHECKING:
    from evisynth.commands.synthesis.meta_result import Meta

_MAX_NAMED = 4  # of one sample's estimates

type Columns = dict[str, Callable[[Estimate], str]]


def forest_figure(meta: "Meta") -> Figure:
    caption = "Each study's estimate with its 95% interval, and the pooled effect."
    if meta.k > forest.MAX_LABELLED:
        caption = (
            f"The {meta.k:,} estimates in {forest.BINS} bins by rank, as median values and limits."
        )
    draw = row_sheets(lambda: _forest(meta).plot())
    return Figure("forest", caption, f"Forest plot. {meta.headline}", draw)


def _forest(meta: "Meta") -> forest.Forest:
    pooled = meta.pooled
    columns = _size_columns(pooled)
    shrunken = [] if pooled.model.is_common else [s.shrunken.estimate for s in meta.studies]
    groups = list(_subgroups(meta, columns))
    groups = groups or [forest.Group("", _studies(pooled, columns, shrunken), None)]
    at = " and ".join(f"{name} = {value}" for name, value in meta.at.items())
    return forest.Forest(
        groups,
        list(columns),
        f"Mean for {at}" if at else "Mean of all" if meta.subgroups else "Mean",
        meta.mean,
        None if pooled.model.is_common else meta.new_study,
        list(_remarks(meta)),
        " ".join(_key(meta)),
        meta.units,
        meta.predicted,
        meta.axis,
    )


def _subgroups(meta: "Meta", columns: Columns) -> Iterator[forest.Group]:
    for group in meta.subgroups:
        name = f"{group.moderator}: {group.level}"
        yield forest.Group(name, _studies(meta.parts[group.level], columns), group.mean)


def _studies(
    pooled: Pooled, columns: Columns, shrunken: Sequence[float] = ()
) -> list[forest.Study]:
    def sizes(unit: Unit) -> list[str]:
        """A combined row has a size only if its estimates agree on it."""
        found = ({cell(row) for row in unit.members} for cell in columns.values())
        return [texts.pop() if len(texts) == 1 else "" for texts in found]

    model = pooled.model
    weights = [math.nan] * model.data.k
    if model.data.k <= forest.MAX_LABELLED:
        weights = study_weights(model.data, pooled.fit.typical_point()).tolist()
    return [
        forest.Study(
            _label(unit),
            Summary.around(unit.estimate, unit.se),
            shrunken[n] if shrunken else None,
            weight,
            sizes(unit),
        )
        for n, (unit, weight) in enumerate(zip(model.units, weights, strict=True))
    ]


def _label(unit: Unit) -> str:
    if len(unit.members) == 1:
        return unit.label
    names = list(dict.fromkeys(row.study for row in unit.members))
    label = f"{names[0]} and {len(names) - 1} more" if len(names) > _MAX_NAMED else unit.label
    return f"{label}†"


def _size_columns(pooled: Pooled) -> Columns:
    """Events where they were counted, else the groups' sizes, else subjects and items."""
    rows = [unit.members[0] for unit in pooled.model.units]
    is_experimental = Scale.of(pooled.scale).is_experimental or any(row.items for row in rows)
    choices: list[Columns] = [
        {f"Group {n} events/n": _of_group(n, _events) for n in (1, 2)},
        {"Events/n": lambda row: _ratio(row.reported.get("events"), row.reported.get("n"))},
        {f"Group\N{NO-BREAK SPACE}{n} n": _of_group(n, _size) for n in (1, 2)},
        {
            "Subjects" if is_experimental else "n": lambda row: _whole(row.subjects),
            "Items": lambda row: _whole(row.items),
        },
    ]

    def filled(columns: Columns) -> int:
        return sum(any(cell(row) for cell in columns.values()) for row in rows)

    best = max(choices, key=lambda columns: min(filled(columns), (len(rows) + 1) // 2))
    return {name: cell for name, cell in best.items() if any(map(cell, rows))}


def _of_group(place: int, text: Callable[[Estimate, int], str]) -> Callable[[Estimate], str]:
    """The effect is the first group's against the second's, whichever way it was printed."""
    return lambda row: text(row, 3 - place if row.reversed else place)


def _events(row: Estimate, group: int) -> str:
    return _ratio(*(group_of(row, group) or (None, None)))


def _size(row: Estimate, group: int) -> str:
    return _whole(row.reported.get(f"n{group}"))


def _ratio(events: object, n: object) -> str:
    return f"{_whole(events)}/{_whole(n)}" if _whole(events) and _whole(n) else ""


def _whole(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, int | float) else ""


def _remarks(meta: "Meta") -> Iterator[str]:
    yield f"{meta.model[0].upper()}{meta.model[1:]}."
    spread = []
    if not meta.pooled.model.is_common:
        spread += [
            f"tau{f' of {tau.level}' if n else ''} = {interval(tau, meta.scale)}"
            for n, tau in enumerate(meta.taus)
        ]
    if test := meta.heterogeneity:
        spread += [
            f"Q({test.df}) = {number(test.q)}",
            p_text(test.p),
            f"I² = {percent(test.i2 / 100)}",
        ]
        spread[-1] += " (REML)" if meta.method == "bayes" and meta.classical else ""
    if spread:
        whole = (part.replace(" ", "\N{NO-BREAK SPACE}") for part in spread)
        yield f"Heterogeneity: {'; '.join(whole)}."
    if difference := subgroup_difference(meta):
        yield f"Difference between subgroups: {difference}."


def _key(meta: "Meta") -> Iterator[str]:
    model = meta.pooled.model
    if meta.k <= forest.MAX_LABELLED:
        if any(len(unit.members) > 1 for unit in model.units):
            yield "† Combined estimates from the same participants."
        if meta.subgroups:
            yield "Weights are within subgroups."
        elif not model.is_common:
            yield "Circles: shrunken estimates."
    if meta.predicted:
        yield "Shaded: the predicted range."
    if model.empty:
        yield f"Not shown: {counted(len(model.empty), 'trial')} with no events."
