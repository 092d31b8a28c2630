"""Bubble and category plots of a meta-regression. A circle's area is its estimate's weight."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evisynth.core.arrays import Floats
from evisynth.core.summary import Summary
from evisynth.render.drawing import Shape
from evisynth.render.figures.axis import Axis
from evisynth.render.figures.chart import Chart, Ruler, Series, across, band
from evisynth.render.figures.forest import Units, axis_of, estimate_header, padded
from evisynth.render.figures.marks import Interval, Swarm, circle
from evisynth.render.figures.rows import Row, RowPlot
from evisynth.render.figures.style import SERIES

MAX_POINTS = 1000


@dataclass(frozen=True)
class Points:
    """Weights go up to 1."""

    y: Floats
    weights: Floats


@dataclass(frozen=True)
class Curve:
    """The estimates of one category, and their fitted mean at `places`."""

    label: str
    x: Floats
    points: Points
    places: Floats
    means: Sequence[Summary]


@dataclass(frozen=True)
class _Bubbles(Series):
    radii: Sequence[float] = ()

    def shapes(self, points: Sequence[tuple[float, float]]) -> Iterator[Shape]:
        for (x, y), radius in zip(points, self.radii, strict=True):
            yield Shape(circle(x, y, radius), self.colour, self.colour, 0.6, 0.25)


def bubbles(moderator: str, curves: Sequence[Curve], axis: Axis) -> Chart:
    series: list[Series] = [] if axis.null is None else [across(axis.null)]
    largest = 11 if sum(len(curve.x) for curve in curves) < 40 else 7
    for n, curve in enumerate(curves):
        colour = SERIES[n % len(SERIES)]
        mean, lower, upper = np.transpose([(s.estimate, s.lower, s.upper) for s in curve.means])
        radii = np.maximum(largest * np.sqrt(curve.points.weights), 1.2).tolist()
        series += [
            band(curve.places, lower, upper, colour, opacity=0.14),
            _Bubbles(curve.x, curve.points.y, colour, kind="points", radii=radii),
            Series(curve.places, mean, colour, curve.label),
        ]
    series.sort(key=lambda one: one.kind == "line")  # nothing covers a curve
    x, y = np.concatenate([(curve.x, curve.points.y) for curve in curves], axis=1)
    up = 0.08 * (np.ptp(y) or 1)
    return Chart(Ruler.around(moderator, x), Ruler.of(axis, y.min() - up, y.max() + up), series)


def categories(
    moderator: str, cells: Sequence[tuple[str, int, Points, Summary]], units: Units
) -> RowPlot:
    like = cells[0][-1]
    rows = [
        Row(
            name,
            [Swarm(points.y.tolist(), points.weights.tolist()), Interval(mean, "diamond", 5)],
            [f"{k:,}"],
            [units.cell(mean, like).text],
            space=9,
        )
        for name, k, points, mean in cells
    ]
    ends = [x for *_, points, mean in cells for x in (*points.y, mean.lower, mean.upper)]
    header = Row(moderator, before=["k"], after=[estimate_header(units)])
    return RowPlot(header, rows, axis_of(units), padded(ends, axis_of(units)))
