"""Figures of trial data: conditions, each subject's and item's effect, and residuals."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from evisynth.core.arrays import Floats, Ints
from evisynth.render.blocks import Sheets
from evisynth.render.drawing import Shape
from evisynth.render.figures.axis import Axis
from evisynth.render.figures.chart import Chart, Ruler, Series, across, band, sheet, upright
from evisynth.render.figures.forest import padded
from evisynth.render.figures.marks import Diamond, Track, rectangle
from evisynth.render.figures.rows import Row, RowPlot, row_sheets
from evisynth.render.figures.style import BLUE, GREY, INK, VERMILION
from evisynth.render.numbers import number

_MAX_POINTS = 1000  # for one panel, so that a page stays small


def _thinned(count: int, most: int = _MAX_POINTS) -> Ints:
    """Positions in sorted values: all of the most extreme, and an even share of the rest."""
    ends = np.arange(min(most // 8, count))
    middle = np.linspace(0, count - 1, min(count, most - most // 4)).round().astype(np.intp)
    return np.unique(np.concatenate([ends, middle, count - 1 - ends]))


@dataclass(frozen=True)
class _Box:
    """Tukey's: a whisker ends at the last value within 1.5 times the box's length."""

    values: Floats

    def shapes(self, track: Track, y: float) -> Iterator[Shape]:
        lower, median, upper = np.quantile(self.values, [0.25, 0.5, 0.75]).tolist()
        is_near = np.abs(self.values - (lower + upper) / 2) <= 2 * (upper - lower)
        near, far = self.values[is_near], np.sort(self.values[~is_near])
        for edge, end in ((lower, near.min(initial=lower)), (upper, near.max(initial=upper))):
            yield Shape([(track.x(edge), y), (track.x(end), y)], BLUE)
        yield Shape(rectangle(track.x(lower), track.x(upper), y - 7, y + 7), BLUE, BLUE, 1, 0.25)
        yield Shape([(track.x(median), y - 7), (track.x(median), y + 7)], INK, width=1.5)
        for value in far[_thinned(len(far), 200)].tolist():
            yield Shape([(track.x(value), y)], fill=BLUE, opacity=0.4)


def boxes(values: Floats, codes: Ints, labels: Sequence[str], unit: str) -> Sheets:
    def plot() -> RowPlot:
        axis = Axis("", name=f"Response ({unit})")
        cells = ((label, values[codes == n]) for n, label in enumerate(labels))
        rows = [
            Row(label, [_Box(own), Diamond(own.mean())], after=[number(own.mean()).text], space=8)
            for label, own in cells
        ]
        limits = padded([values.min(), values.max()], axis)
        return RowPlot(Row("Condition", after=["Mean"]), rows, axis, limits)

    return row_sheets(plot)


def own_effects(effects: Mapping[str, Sequence[float]], unit: str) -> Sheets:
    def charts() -> Iterator[Chart]:
        edges = np.histogram_bin_edges([x for own in effects.values() for x in own], 24)
        along = Ruler.around(f"Effect ({unit})", np.append(edges, 0))
        for name, own in effects.items():
            counts = np.histogram(own, edges)[0].repeat(2).astype(float)
            series = [
                band(edges.repeat(2)[1:-1], 0 * counts, counts, BLUE, opacity=0.35),
                upright(0),
                upright(float(np.mean(own)), VERMILION, "mean"),
                upright(float(np.median(own)), INK, "median"),
            ]
            up = Ruler.whole(f"{name.capitalize()}s", 0, 1.05 * counts.max())
            yield Chart(along, up, series, f"By {name}")

    return sheet(charts, 250)


def residual_plots(fitted: Floats, residuals: Floats, scale: str) -> Sheets:
    def cloud(x: Floats, y: Floats) -> Series:
        return Series(x, y, BLUE, "", "points", "dot", 0.35)

    def charts() -> list[Chart]:
        ranks = _thinned(len(residuals))
        normal = ndtri((ranks + 0.5) / len(residuals))
        up = Ruler.around(f"Residual ({scale})", np.append(residuals, normal * residuals.std()))
        line = Series(normal[[0, -1]], normal[[0, -1]] * residuals.std(), GREY)
        # The cloud takes every trial with equal chance: more of the extremes would draw bands.
        shown = np.random.default_rng(0).permutation(len(residuals))[:_MAX_POINTS]
        sample = f": a random {len(shown):,} of {len(residuals):,}"
        return [
            Chart(
                Ruler.around("Normal quantile", normal),
                up,
                [cloud(normal, np.sort(residuals)[ranks]), line],
                "Against a normal distribution",
            ),
            Chart(
                Ruler.around(f"Fitted value ({scale})", fitted),
                up,
                [cloud(fitted[shown], residuals[shown]), across(0, INK)],
                f"Against the fit{sample if len(shown) < len(residuals) else ''}",
            ),
        ]

    return sheet(charts)
