"""An effect, or the conditions' means, region by region or measure by measure."""

import itertools
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from evisynth.core.summary import Summary
from evisynth.render.blocks import Sheets
from evisynth.render.drawing import Drawing, text_width
from evisynth.render.figures.axis import Axis
from evisynth.render.figures.chart import MARKERS, Chart, Ruler, Series, across, sheet
from evisynth.render.figures.forest import ESTIMATE
from evisynth.render.figures.marks import Interval, Mark, Ring
from evisynth.render.figures.rows import Band, Row, RowPlot
from evisynth.render.figures.style import GREY, SERIES
from evisynth.render.numbers import interval, typical
from evisynth.render.terminal import printable

_HEIGHT, _MIN_HEIGHT, _INDENT = 250.0, 170.0, 70.0


@dataclass(frozen=True)
class Point:
    place: str
    series: str
    value: Summary
    filled: bool


@dataclass(frozen=True)
class Panel:
    title: str
    unit: str
    points: Sequence[Point]


def panels_figure(panels: Sequence[Panel], along: str, places: list[str], has_zero: bool) -> Sheets:
    """One panel under another. `along` is the column, if any, whose `places` run along each."""
    return Sheets(partial(_laid_out, panels, along, places, has_zero))


def _laid_out(
    panels: Sequence[Panel],
    along: str,
    places: list[str],
    has_zero: bool,
    width: float,
    height: float,
) -> list[Drawing]:
    # Numbered places may lose some of their labels. Names that do not fit get a row each.
    fits = all(
        place.isdigit() or text_width(place) + 6 <= (width - _INDENT) / len(places)
        for place in places
    )
    each = _HEIGHT if math.isinf(height) else min(max(height / len(panels), _MIN_HEIGHT), _HEIGHT)
    sheets: list[Drawing] = []
    for panel in panels:
        if along and fits:
            chart = _chart(panel, places, along, has_zero)
            parts = sheet(partial(list, [chart])).laid_out(width, each)
        else:
            parts = _rows(panel, has_zero).sheets(width, height)
        for part in parts:
            if not sheets or sheets[-1].height + part.height > height + 1:
                sheets.append(Drawing(width))
            sheets[-1].append(part)
    return sheets


def _title(panel: Panel, has_zero: bool) -> str:
    return f"{'Effect' if has_zero else 'Mean'} ({panel.unit})"


def _chart(panel: Panel, places: list[str], along: str, has_zero: bool) -> Chart:
    names = list(dict.fromkeys(point.series for point in panel.points))
    low, high = _limits(panel, has_zero)
    series = [across(0)] if has_zero else []
    for n, (name, colour, marker) in enumerate(
        zip(names, itertools.cycle(SERIES), itertools.cycle(MARKERS))
    ):
        own = [point for point in panel.points if point.series == name]
        x = [places.index(point.place) + 0.6 * ((n + 0.5) / len(names) - 0.5) for point in own]
        series.append(Series(x, [point.value.estimate for point in own], colour))
        series.append(Series([], [], colour, name, "points", marker))
        for at, point in zip(x, own, strict=True):
            value = point.value
            series.append(Series([at, at], [value.lower, value.upper], colour))
            marks = [(value.estimate, marker if point.filled else "ring")]
            marks += [(low, "wedge")] if value.lower < low else []
            marks += [(high, "triangle")] if value.upper > high else []
            series += (Series([at], [y], colour, "", "points", shape) for y, shape in marks)
    ruler = Ruler.marked(along, -0.5, len(places) - 0.5, enumerate(map(printable, places)))
    return Chart(ruler, Ruler.plain(_title(panel, has_zero), low, high), series, panel.title)


def _rows(panel: Panel, has_zero: bool) -> RowPlot:
    like = typical(point.value for point in panel.points)

    def rows() -> Iterator[Row]:
        if panel.title:
            yield Row(panel.title, kind="heading")
        for point in panel.points:
            marks: list[Mark] = [Interval(point.value)]
            marks += [] if point.filled else [Ring(point.value.estimate)]
            label = ": ".join(filter(None, [point.place, point.series]))
            yield Row(label, marks, after=[interval(point.value, like=like).text])

    axis, zero = Axis("", name=_title(panel, has_zero)), [Band(0, 0, GREY)] if has_zero else []
    return RowPlot(Row("", after=[ESTIMATE]), list(rows()), axis, _limits(panel, has_zero), zero)


def _limits(panel: Panel, has_zero: bool) -> tuple[float, float]:
    """A region that few items reach must not flatten the rest, so its interval gets arrows."""
    values = [point.value for point in panel.points]
    widest = 3 * statistics.median(value.upper - value.lower for value in values)
    ends = [0.0] if has_zero else []
    for value in values:
        is_narrow = value.upper - value.lower <= widest
        ends += [value.lower, value.upper] if is_narrow else [value.estimate]
    margin = 0.08 * (max(ends) - min(ends)) or 1.0
    return min(ends) - margin, max(ends) + margin
