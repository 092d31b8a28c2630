"""Lines, areas and points between two axes, laid out by hand for any width."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

import numpy as np

from evisynth.core.arrays import Floats
from evisynth.render.blocks import Sheets
from evisynth.render.drawing import LINE, Drawing, Label, Shape, text_width, wrapped
from evisynth.render.figures.axis import Axis
from evisynth.render.figures.marks import Track, rectangle
from evisynth.render.figures.style import GREY, INK
from evisynth.render.numbers import typeset
from evisynth.render.terminal import printable

type Numbers = Sequence[float] | Floats
type Ticks = Callable[[int], list[tuple[float, str]]]  # at most about so many

_MARGIN, _KEY, _MIN_PANEL = 6.0, 24.0, 270.0
_CORNERS = {
    "square": ((-1, -1), (1, -1), (1, 1), (-1, 1)),
    "triangle": ((0, -1.3), (1.2, 1), (-1.2, 1)),
    "diamond": ((0, -1.4), (1.3, 0), (0, 1.4), (-1.3, 0)),
    "wedge": ((0, 1.3), (1.2, -1), (-1.2, -1)),
}
MARKERS = ("dot", *_CORNERS)


@dataclass(frozen=True)
class Ruler:
    """An axis from `start` to `end`, which is the right or the top."""

    title: str
    start: float
    end: float
    ticks: Ticks

    @staticmethod
    def of(axis: Axis, start: float, end: float, title: str = "") -> "Ruler":
        def ticks(most: int) -> list[tuple[float, str]]:
            return [(x, axis.label(x)) for x in axis.ticks(min(start, end), max(start, end), most)]

        return Ruler(title or axis.title, start, end, ticks)

    @staticmethod
    def plain(title: str, start: float, end: float) -> "Ruler":
        return Ruler.of(Axis(""), start, end, title)

    @staticmethod
    def around(title: str, values: Numbers) -> "Ruler":
        """With a margin on both sides."""
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        margin = 0.05 * (high - low) or 1.0
        return Ruler.plain(title, low - margin, high + margin)

    @staticmethod
    def whole(title: str, start: float, end: float) -> "Ruler":
        """For counts."""
        ticks = Ruler.plain(title, start, end).ticks
        return Ruler(title, start, end, lambda most: [t for t in ticks(most) if t[0] % 1 == 0])

    @staticmethod
    def marked(title: str, start: float, end: float, ticks: Iterable[tuple[float, str]]) -> "Ruler":
        fixed = list(ticks)
        return Ruler(title, start, end, lambda _: fixed)


@dataclass(frozen=True)
class Series:
    """With a label it has a place in the key. What lies beyond the axes is held at their ends."""

    x: Numbers
    y: Numbers
    colour: str
    label: str = ""
    kind: Literal["line", "dashed", "area", "points"] = "line"
    marker: str = ""  # one of MARKERS, or "ring"
    opacity: float = 1.0  # of an area or a marker

    def shapes(self, points: Sequence[tuple[float, float]]) -> Iterator[Shape]:
        if self.kind == "area" and len(points) > 2:
            yield Shape(points, fill=self.colour, opacity=self.opacity)
        elif self.kind in ("line", "dashed") and len(points) > 1:
            is_thin = self.kind == "dashed" or not self.label
            yield Shape(
                points, self.colour, width=1 if is_thin else 1.8, dashed=self.kind == "dashed"
            )
        for x, y in points if self.marker else ():
            if self.marker == "ring":
                yield Shape([(x, y)], self.colour, "#ffffff")
            else:
                corners = [(x + 3 * a, y + 3 * b) for a, b in _CORNERS.get(self.marker, [(0, 0)])]
                yield Shape(corners, fill=self.colour, opacity=self.opacity)


def across(y: float, colour: str = GREY, label: str = "") -> Series:
    return Series([-math.inf, math.inf], [y, y], colour, label, "line" if label else "dashed")


def upright(x: float, colour: str = GREY, label: str = "") -> Series:
    return Series([x, x], [-math.inf, math.inf], colour, label, "dashed" if label else "line")


def band(
    x: Numbers, lower: Numbers, upper: Numbers, colour: str, label: str = "", opacity: float = 0.2
) -> Series:
    return Series([*x, *x[::-1]], [*lower, *upper[::-1]], colour, label, "area", opacity=opacity)


@dataclass(frozen=True)
class Chart:
    x: Ruler
    y: Ruler
    series: Sequence[Series]
    title: str = ""
    texts: Sequence[tuple[float, float, str]] = ()  # those that fit are written


def sheet(charts: Callable[[], Iterable[Chart]], height: float = 290) -> Sheets:
    """Side by side where they fit, each `height` pixels high, with one key below them."""
    return Sheets(partial(_laid_out, cache(lambda: list(charts())), height), is_paged=False)


def _laid_out(
    make: Callable[[], Sequence[Chart]], natural: float, width: float, height: float
) -> list[Drawing]:
    charts = make()
    columns = len(charts) if width / len(charts) >= _MIN_PANEL else 1
    rows = len(charts) // columns
    legend = key([series for chart in charts for series in chart.series], width)
    each = natural * min(1, 0.5 + width / 1000)
    each = each if math.isinf(height) else (height - legend.height) / rows
    drawing = Drawing(width, rows * each)
    for n, chart in enumerate(charts):
        left, top = n % columns * width / columns, n // columns * each
        _panel(drawing, chart, left, top, width / columns, each)
    drawing.append(legend)
    return [drawing]


def key(series: Iterable[Series], width: float) -> Drawing:
    """Each labelled series once."""
    drawing, x = Drawing(width), math.inf
    for one in {(one.label, one.colour): one for one in series if one.label}.values():
        lines = wrapped(typeset(printable(one.label)), width - _KEY - 2 * _MARGIN)
        length = _KEY + max(map(text_width, lines), default=0) + 14
        if x + length > width + 8 or len(lines) > 1:
            x, y = _MARGIN, drawing.height + (LINE + 3) / 2
            drawing.height += LINE * len(lines) + 3
        if one.kind != "points":
            box = rectangle(x, x + 18, y - 4, y + 4)
            drawing.shapes += [*one.shapes(box if one.kind == "area" else [(x, y), (x + 18, y)])][
                :1
            ]
        drawing.shapes += one.shapes([(x + 9, y)]) if one.marker else ()
        drawing.labels += (Label(x + _KEY, y + n * LINE, line, INK) for n, line in enumerate(lines))
        x += length if len(lines) == 1 else math.inf
    drawing.height += _MARGIN if drawing.labels else 0
    return drawing


def _panel(
    drawing: Drawing, chart: Chart, left: float, top: float, width: float, height: float
) -> None:
    labels, inner = drawing.labels, width - 2 * _MARGIN
    for text, bold in ((chart.title, True), (chart.y.title, False)):
        for line in wrapped(typeset(printable(text)), inner, bold):
            labels.append(Label(left + _MARGIN, top + _MARGIN + LINE / 2, line, INK, bold=bold))
            top, height = top + LINE, height - LINE
    titles = wrapped(printable(chart.x.title), inner)
    bottom, top = top + height - _MARGIN - 20 - LINE * len(titles), top + 2.5 * _MARGIN
    up = Track(chart.y.start, chart.y.end, bottom, top)
    y_ticks = up.placed(chart.y.ticks(max(3, int((bottom - top) / 24))), lambda _: LINE)
    indent = left + _MARGIN + 7 + max((text_width(text) for _, text in y_ticks), default=0)
    along = Track(chart.x.start, chart.x.end, indent, left + width - 3 * _MARGIN)
    for series in chart.series:
        drawing.shapes += series.shapes(list(_places(series, along, up)))
    drawing.shapes.append(Shape([(indent, top), (indent, bottom), (along.right, bottom)], INK))
    for y, text in y_ticks:
        drawing.shapes.append(Shape([(indent - 4, y), (indent, y)], INK))
        labels.append(Label(indent - 7, y, text, INK, "end"))
    most = max(3, min(9, int((along.right - indent) / 45)))
    for x, text in along.placed(chart.x.ticks(most)):
        drawing.shapes.append(Shape([(x, bottom), (x, bottom + 4)], INK))
        labels.append(
            Label(min(x, left + width - text_width(text) / 2), bottom + 12, text, INK, "middle")
        )
    for n, line in enumerate(titles):
        centre = min((indent + along.right) / 2, left + width - _MARGIN - text_width(line) / 2)
        labels.append(Label(centre, bottom + 27 + n * LINE, line, INK, "middle"))
    columns = len({x for x, _, _ in chart.texts})
    lines = len({y for _, y, _ in chart.texts})
    if columns * 24 <= along.right - indent and lines * LINE <= bottom - top:
        labels += (Label(along.x(x), up.x(y), text, INK, "middle") for x, y, text in chart.texts)


def _places(series: Series, along: Track, up: Track) -> Iterator[tuple[float, float]]:
    for x, y in np.column_stack([series.x, series.y]).astype(float).tolist():
        if not (math.isnan(x) or math.isnan(y)) and (series.kind != "points" or up.holds(y)):
            yield along.x(x), up.x(y)
