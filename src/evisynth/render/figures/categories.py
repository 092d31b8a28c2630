"""Figures of binary and ordinal responses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evisynth.core.arrays import Floats
from evisynth.render.blocks import Sheets
from evisynth.render.drawing import Shape
from evisynth.render.figures.axis import Axis
from evisynth.render.figures.chart import Chart, Ruler, Series, band, sheet
from evisynth.render.figures.marks import Diamond, Track, circle, rectangle
from evisynth.render.figures.rows import Row, RowPlot, row_sheets
from evisynth.render.figures.style import BLUE, GREY
from evisynth.render.numbers import number

# Along cividis, whose lightness rises evenly, also for colour-blind readers.
_RAMP = np.array([(0, 34, 78), (67, 78, 108), (125, 124, 120), (188, 174, 108), (254, 232, 56)])


@dataclass(frozen=True)
class _Circles:
    values: Floats
    radii: Floats

    def shapes(self, track: Track, y: float) -> Iterator[Shape]:
        for value, radius in zip(self.values.tolist(), self.radii.tolist(), strict=True):
            yield Shape(circle(track.x(value), y, radius), BLUE, BLUE, 0.7, 0.3)


@dataclass(frozen=True)
class _Stack:
    """Shares side by side, between two distances below the middle of the row."""

    shares: Floats
    colours: Sequence[str]
    top: float
    bottom: float

    def shapes(self, track: Track, y: float) -> Iterator[Shape]:
        edges = [track.x(edge) for edge in np.cumsum([0, *self.shares]).tolist()]
        for left, right, colour in zip(edges, edges[1:], self.colours, strict=False):
            yield Shape(
                rectangle(left, right, y + self.top, y + self.bottom), "#ffffff", colour, 0.5
            )


def proportions(
    by_subject: Sequence[Floats], overall: Sequence[float], labels: Sequence[str], meaning: str
) -> Sheets:
    """A circle's area counts the subjects who share a proportion."""

    def plot() -> RowPlot:
        found = [np.unique((own * 48).round() / 48, return_counts=True) for own in by_subject]
        unit = min(9 / np.sqrt(max(counts.max(initial=1) for _, counts in found)), 3)
        rows = [
            Row(
                label,
                [_Circles(shares, unit * np.sqrt(counts)), Diamond(mean)],
                after=[number(mean).text],
                space=10,
            )
            for label, (shares, counts), mean in zip(labels, found, overall, strict=True)
        ]
        axis = Axis("", name=f"Share of trials in which {meaning}")
        header = Row("Condition", after=["Mean"])
        return RowPlot(header, rows, axis, (-0.05, 1.05))

    return row_sheets(plot)


def ratings(
    observed: Floats,
    model: Floats,
    means: Sequence[float],
    labels: Sequence[str],
    names: Sequence[str],
) -> Sheets:
    """Each of the two arrays is conditions × categories."""

    def plot() -> RowPlot:
        places = np.linspace(0, len(_RAMP) - 1, len(names))
        channels = [np.interp(places, range(len(_RAMP)), one).astype(int) for one in _RAMP.T]
        colours = ["#{:02x}{:02x}{:02x}".format(*rgb) for rgb in zip(*channels, strict=True)]
        rows = [
            Row(
                label,
                [_Stack(seen, colours, -7, 4), _Stack(fitted, colours, 5, 9)],
                after=[number(mean).text],
                space=10,
            )
            for label, seen, fitted, mean in zip(labels, observed, model, means, strict=True)
        ]
        key = [band([], [], [], *named, 1) for named in zip(colours, names, strict=True)]
        header, axis = Row("Condition", after=["Mean"]), Axis("", name="Share of trials")
        return RowPlot(header, rows, axis, (0, 1), key=key)

    return row_sheets(plot)


def calibration(predicted: Floats, observed: Floats, margins: Floats, unit: str) -> Sheets:
    def charts() -> list[Chart]:
        lower, upper = predicted - margins, predicted + margins
        series = [
            band(predicted, lower, upper, GREY),
            Series(predicted, predicted, GREY),
            Series(predicted, observed, BLUE, "", "points", "dot"),
        ]
        up = Ruler.around(f"Observed {unit}", np.concatenate([lower, upper, observed]))
        return [Chart(Ruler.around(f"Predicted {unit}", predicted), up, series)]

    return sheet(charts)
