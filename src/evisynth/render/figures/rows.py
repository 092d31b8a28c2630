"""A table with a plot as one of its columns: forest, ladder and ridge plots are all this."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from evisynth.render.blocks import Sheets
from evisynth.render.drawing import LINE, Drawing, Label, Shape, text_width, wrapped
from evisynth.render.figures.axis import Axis
from evisynth.render.figures.chart import Series, key
from evisynth.render.figures.marks import Mark, Track, rectangle
from evisynth.render.figures.style import GREY, INK
from evisynth.render.numbers import typeset
from evisynth.render.terminal import printable

_MARGIN, _GAP, _PADDING = 4.0, 10.0, 3.0
_MIN_LABEL, _MIN_PLOT, _TICK_SPACE = 105.0, 125.0, 30.0
_MAX_UNSTRIPED = 8


@dataclass(frozen=True)
class Row:
    """A heading runs across all columns."""

    label: str
    marks: Sequence[Mark] = ()
    before: Sequence[str] = ()  # the cells between the label and the plot
    after: Sequence[str] = ()
    kind: Literal["plain", "summary", "heading"] = "plain"
    space: float = 0.0  # above it

    @property
    def is_bold(self) -> bool:
        return self.kind in ("summary", "heading")


@dataclass(frozen=True)
class Band:
    """Behind every row. With no width, it is a dashed line."""

    lower: float
    upper: float
    colour: str


@dataclass(frozen=True)
class RowPlot:
    header: Row
    rows: Sequence[Row]
    axis: Axis
    limits: tuple[float, float]
    bands: Sequence[Band] = ()
    footnote: str = ""
    key: Sequence[Series] = ()

    def sheets(self, width: float, height: float) -> list[Drawing]:
        """As many as it takes, each with the header and the axis. A group keeps its heading."""
        layout = _Layout(self, width)
        frame, last = (layout.sheet([], "Page 1 of 1.", end).height for end in (False, True))
        room, closing = height - frame, last - frame
        pages: list[list[Row]] = [[]]
        used, heading = 0.0, None
        groups = list(_unbroken(self.rows))
        for group in groups:
            needed = sum(map(layout.height, group)) + (closing if group is groups[-1] else 0)
            if pages[-1] and used + needed > room:
                goes_on = heading and group[0].kind == "plain"
                pages.append([heading] if heading and goes_on else [])
                used = sum(map(layout.height, pages[-1]))
            if group[0].kind == "heading":
                heading = replace(group[0], label=f"{group[0].label} (continued)")
            pages[-1] += group
            used += needed
        return [
            layout.sheet(
                rows, f"Page {n} of {len(pages)}." if len(pages) > 1 else "", n == len(pages)
            )
            for n, rows in enumerate(pages, 1)
        ]


def row_sheets(make: Callable[[], RowPlot]) -> Sheets:
    """Made when it is first needed, and once for all widths."""
    plot = functools.cache(make)
    return Sheets(lambda width, height: plot().sheets(width, height))


def _unbroken(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """A heading stays with the row below it, and summaries with the row above."""
    group: list[Row] = []
    for row in rows:
        if group and row.kind in ("plain", "heading") and group[-1].kind != "heading":
            yield group
            group = []
        group.append(row)
    yield group


class _Layout:
    """Where the columns are. If they do not fit side by side, each label goes above its line."""

    def __init__(self, plot: RowPlot, width: float) -> None:
        self.plot, self.width = plot, width
        inner = width - 2 * _MARGIN
        before, after = self._widths("before"), self._widths("after")
        self.widths = [*before, *after]
        rows = [row for row in plot.rows if row.kind != "heading"]
        longest = max(text_width(printable(r.label), r.is_bold) for r in (plot.header, *rows))
        longest = max(longest, text_width(plot.header.label, True))
        free = inner - sum(before) - sum(after) - _GAP
        self.is_stacked = free < _MIN_PLOT + min(longest, _MIN_LABEL)
        if self.is_stacked:
            self.label_width, left = inner - sum(before) - sum(after[:-1]), _MARGIN + _GAP
            self.before = _right_edges(_MARGIN + self.label_width, before)
            self.after = _right_edges(width - _MARGIN - sum(after[:-1]), after[:-1])
            self.after.append(width - _MARGIN)
            right = width - _MARGIN - after[-1]
        else:
            self.label_width = min(longest, max(free / 2, _MIN_LABEL), free - _MIN_PLOT)
            self.before = _right_edges(_MARGIN + self.label_width, before)
            left, right = (
                _MARGIN + self.label_width + sum(before) + _GAP,
                width - _MARGIN - sum(after),
            )
            self.after = _right_edges(right, after)
        self.track = Track(*plot.limits, left, right)
        # Where rows take several lines, stripes show which label goes with which interval.
        self.is_striped = len(rows) > _MAX_UNSTRIPED and (
            self.is_stacked or longest > self.label_width
        )

    def _widths(self, side: str) -> list[float]:
        """A header may wrap between its words."""
        return [
            _GAP
            + max(
                *(text_width(word, True) for word in name.split(" ")),
                *(text_width(typeset(getattr(r, side)[n]), r.is_bold) for r in self._filled(side)),
            )
            for n, name in enumerate(getattr(self.plot.header, side))
        ]

    def _filled(self, side: str) -> list[Row]:
        return [row for row in self.plot.rows if getattr(row, side)]

    def _lines(self, row: Row) -> list[str]:
        width = self.width - 2 * _MARGIN if row.kind == "heading" else self.label_width
        return wrapped(printable(row.label), max(width, 40) + 0.01, row.is_bold)

    def height(self, row: Row) -> float:
        if not row.label:
            return row.space + _PADDING
        lines = len(self._lines(row)) + (self.is_stacked and bool(row.marks))
        return row.space + lines * LINE + _PADDING

    def sheet(self, rows: Sequence[Row], page: str, is_last: bool) -> Drawing:
        drawing, marks = Drawing(self.width), list[Shape]()
        y = self._header(drawing)
        runs = [[y, y]]  # the stretches of the plot that no text crosses
        for place, row in enumerate(rows):
            top, y = y + row.space, y + self.height(row)
            lines = self._lines(row)
            if self.is_striped and place % 2 and row.kind == "plain":
                stripe = rectangle(_MARGIN / 2, self.width - _MARGIN / 2, top, y)
                drawing.shapes.append(Shape(stripe, fill=GREY, opacity=0.09))
            first, last = top + (_PADDING + LINE) / 2, y - (_PADDING + LINE) / 2
            middle = last if self.is_stacked and lines else (top + y) / 2
            for n, line in enumerate(lines):
                drawing.labels.append(Label(_MARGIN, first + n * LINE, line, INK, bold=row.is_bold))
            cells = [*zip(self.before, row.before, strict=False)]
            cells += zip(self.after, row.after, strict=False)
            for n, (x, cell) in enumerate(cells, 1):
                at = first if self.is_stacked and n < len(cells) else middle
                drawing.labels.append(Label(x, at, typeset(cell), INK, "end", row.is_bold))
            marks += (shape for mark in row.marks for shape in mark.shapes(self.track, middle))
            if not row.marks:
                runs.append([y, y])
            elif self.is_stacked and lines:
                runs.append([y - LINE - _PADDING, y])
            runs[-1][1] = y
        runs[-1][1] = y = y + _PADDING
        drawing.shapes += [*self._backdrop(runs), *marks]
        drawing.height = self._foot(
            drawing, y, f"{self.plot.footnote}\n{page}" if is_last else page
        )
        drawing.append(key(self.plot.key, self.width))
        return drawing

    def _header(self, drawing: Drawing) -> float:
        header = self.plot.header
        cells = zip(
            [*self.before, *self.after], [*header.before, *header.after], self.widths, strict=True
        )
        columns = [(x, wrapped(name, width - _GAP + 0.01, True)) for x, name, width in cells]
        # When stacked, the last column has a line of its own, as in the rows.
        below = len(columns[-1][1]) if self.is_stacked and len(columns) > 1 else 0
        upper = columns[:-1] if below else columns
        bottom = _MARGIN + LINE * (max(len(lines) for _, lines in upper) - 0.5)
        drawing.labels.append(Label(_MARGIN, bottom, header.label, INK, bold=True))
        for place, (x, lines) in enumerate(columns, 1):
            end = bottom + (below * LINE if place == len(columns) else 0)
            for n, line in enumerate(reversed(lines)):
                drawing.labels.append(Label(x, end - n * LINE, line, INK, "end", True))
        y = bottom + (below + 0.5) * LINE + _PADDING
        drawing.shapes.append(Shape([(_MARGIN, y), (self.width - _MARGIN, y)], INK, width=0.8))
        return y + _PADDING

    def _backdrop(self, runs: list[list[float]]) -> Iterator[Shape]:
        track, null = self.track, self.plot.axis.null
        for top, bottom in (run for run in runs if run[1] - run[0] > _PADDING):
            for band in self.plot.bands:
                if band.upper < track.low or band.lower > track.high:
                    continue
                left, right = track.x(band.lower), track.x(band.upper)
                if band.lower == band.upper:
                    yield Shape([(left, top), (left, bottom)], band.colour, dashed=True)
                else:
                    corners = rectangle(left, right, top, bottom)
                    yield Shape(corners, fill=band.colour, opacity=0.22)
            if null is not None and track.low <= null <= track.high:
                yield Shape([(track.x(null), top), (track.x(null), bottom)], GREY)

    def _foot(self, drawing: Drawing, y: float, remarks: str) -> float:
        track, axis, inner = self.track, self.plot.axis, self.width - 2 * _MARGIN
        drawing.shapes.append(Shape([(track.left, y), (track.right, y)], INK))
        length = track.right - track.left
        ticks = axis.ticks(track.low, track.high, max(3, min(8, int(length / _TICK_SPACE))))
        widest = max((text_width(axis.label(tick)) for tick in ticks), default=0) + _GAP / 2
        if widest > _TICK_SPACE:
            ticks = axis.ticks(track.low, track.high, max(2, int(length / widest)))
        for x, text in track.placed((tick, axis.label(tick)) for tick in ticks):
            drawing.shapes.append(Shape([(x, y), (x, y + 4)], INK))
            drawing.labels.append(Label(x, y + 12, text, INK, "middle"))
        y += 14
        for line in wrapped(printable(axis.title), inner):
            half, y = text_width(line) / 2 + _MARGIN, y + LINE
            centre = min(max((track.left + track.right) / 2, half), self.width - half)
            drawing.labels.append(Label(centre, y, line, INK, "middle"))
        y += _PADDING
        paragraphs = remarks.splitlines()
        for line in (line for text in paragraphs for line in wrapped(printable(text), inner)):
            y += LINE
            drawing.labels.append(Label(_MARGIN, y, line, INK))
        return y + LINE / 2 + _MARGIN


def _right_edges(start: float, widths: Sequence[float]) -> list[float]:
    return [start + sum(widths[: n + 1]) for n in range(len(widths))]
