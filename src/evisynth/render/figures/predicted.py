"""Rival models' predictions against what was observed, with a panel for each effect."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evisynth.core.summary import Summary
from evisynth.render.blocks import Sheets
from evisynth.render.figures.axis import Axis
from evisynth.render.figures.chart import MARKERS, Chart, Ruler, Series, sheet
from evisynth.render.figures.forest import padded
from evisynth.render.figures.style import GREY, SERIES


@dataclass(frozen=True)
class Point:
    model: str
    subset: str  # empty for a single study
    predicted: tuple[float, float]
    observed: Summary


@dataclass(frozen=True)
class Panel:
    effect: str
    axis: Axis
    points: Sequence[Point]


def predicted_against_observed(panels: Sequence[Panel]) -> Sheets:
    """A colour for each model, and a marker for each subset."""
    points = [point for panel in panels for point in panel.points]
    colours = dict(zip(dict.fromkeys(p.model for p in points), itertools.cycle(SERIES)))
    means = [point for point in points if point.subset]
    subsets = dict.fromkeys(p.subset for p in means)
    markers = dict(zip(subsets, itertools.cycle(MARKERS)))

    def marks(point: Point, step: float) -> Iterator[Series]:
        seen, middle, colour = point.observed, sum(point.predicted) / 2, colours[point.model]
        # Rivals that face the same observation have their bars moved a little apart.
        rivals = [p for p in means if p.observed == seen] if point.subset else [point]
        level = seen.estimate + step * (rivals.index(point) - (len(rivals) - 1) / 2)
        yield Series([middle] * 2, [seen.lower, seen.upper], colour)
        yield Series(point.predicted, [level] * 2, colour, point.model)
        yield Series([middle], [level], colour, "", "points", markers.get(point.subset, "ring"))

    def chart(panel: Panel) -> Chart:
        ends = [x for p in panel.points for x in (*p.predicted, p.observed.lower, p.observed.upper)]
        limits = padded(ends, panel.axis)
        series = [Series(limits, limits, GREY, kind="dashed")]
        series += [mark for p in panel.points for mark in marks(p, (limits[1] - limits[0]) / 70)]
        if len(markers) > 1:
            series += [Series([], [], GREY, name, "points", m) for name, m in markers.items()]
        title = panel.axis.title[:1].lower() + panel.axis.title[1:]
        x, y = (
            Ruler.of(panel.axis, *limits, f"{what} {title}") for what in ("Predicted", "Observed")
        )
        return Chart(x, y, series, panel.effect)

    return sheet(lambda: list(map(chart, panels)), 340)
