"""Figures for planning a study."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evisynth.core.arrays import Floats
from evisynth.core.summary import Summary
from evisynth.render.blocks import Sheets
from evisynth.render.figures.axis import Axis
from evisynth.render.figures.chart import MARKERS, Chart, Ruler, Series, across, band, sheet
from evisynth.render.figures.style import BLUE, GREY, INK, SERIES, SKY, VERMILION
from evisynth.render.numbers import percent

_POWER = Ruler.marked("Power", 0, 1.02, [(n / 100, f"{n}%") for n in range(0, 101, 20)])


@dataclass(frozen=True)
class Point:
    subjects: int
    items: int | None
    power: float
    assurance: float
    spread: Summary
    powers: Floats


@dataclass(frozen=True)
class Panel:
    title: str
    estimates: Floats
    half_widths: Floats
    thresholds: Floats


def _sizes(title: str, places: Sequence[float], sizes: Sequence[object], margin: float) -> Ruler:
    ticks = zip(places, (f"{n:,}" if isinstance(n, int) else str(n) for n in sizes), strict=True)
    return Ruler.marked(title, places[0] - margin, places[-1] + margin, ticks)


def curves(points: Sequence[Point], uncertain: bool, goal: float | None) -> Sheets:
    """Against subjects, with a line for each number of items; or against items alone."""

    def charts() -> list[Chart]:
        along, held = "subjects", "items"
        if len({point.subjects for point in points}) == 1:
            along, held = held, along
        sizes = sorted({getattr(point, along) for point in points})
        places = (np.log(sizes) if sizes[-1] > 15 * sizes[0] else np.array(sizes)).tolist()
        levels = sorted({getattr(point, held) or 0 for point in points})
        shown = np.unique(np.linspace(0, len(levels) - 1, len(MARKERS)).round().astype(int))
        series = [replace(across(goal or 0.8), label="Target" if goal else "")]
        for n, colour, marker in zip(shown, SERIES, MARKERS, strict=False):
            line = [point for point in points if (getattr(point, held) or 0) == levels[n]]
            line.sort(key=lambda point: getattr(point, along))
            x = [places[sizes.index(getattr(point, along))] for point in line]
            label = f"{levels[n]:,} {held}" if levels[n] else "Power"
            series.append(Series(x, [p.power for p in line], colour, label, marker=marker))
            if uncertain and (len(shown) <= 2 or n == shown[len(shown) // 2]):
                lower, upper = [p.spread.lower for p in line], [p.spread.upper for p in line]
                series.append(band(x, lower, upper, colour, "its 95% range", 0.13))
            if uncertain and len(shown) == 1:
                chances = [p.assurance for p in line]
                series.append(Series(x, chances, VERMILION, "Assurance", "dashed"))
        margin = 0.03 * (places[-1] - places[0]) or 1
        return [Chart(_sizes(along.capitalize(), places, sizes, margin), _POWER, series)]

    return sheet(charts)


def power_map(points: Sequence[Point]) -> Sheets:
    def charts() -> list[Chart]:
        subjects = sorted({point.subjects for point in points})
        items = sorted({point.items or 0 for point in points})
        cells = [(subjects.index(p.subjects), items.index(p.items or 0), p.power) for p in points]
        series = [
            band([x - 0.5, x + 0.5], [y - 0.5] * 2, [y + 0.5] * 2, SKY, opacity=power)
            for x, y, power in cells
        ]
        series += (band([], [], [], SKY, f"{n}%", n / 100) for n in (20, 50, 80, 100))
        across_, up = (
            _sizes(title, range(len(sizes)), sizes, 0.5)
            for title, sizes in (("Subjects", subjects), ("Items", items))
        )
        texts = [(x, y, percent(power).text.removesuffix("%")) for x, y, power in cells]
        return [Chart(across_, up, series, texts=texts)]

    return sheet(charts)


def distributions(points: Sequence[Point]) -> Sheets:
    """A mirrored histogram for each design: power piles up at its limits, which smoothing hides."""

    def charts() -> list[Chart]:
        edges, series = np.linspace(0, 1, 26), [across(0.8)]
        steps = edges.repeat(2)[1:-1]
        for place, point in enumerate(points):
            shares = np.arange(0.5, len(point.powers)) / len(point.powers)
            heights = np.diff([0, *np.interp(edges[1:-1], point.powers, shares, 0, 1), 1])
            half = 0.42 * (heights / heights.max()).repeat(2)
            outline = [*place - half, *place + half[::-1]], [*steps, *steps[::-1]]
            series.append(Series(*outline, BLUE, kind="area", opacity=0.45))
            series.append(Series([place], [point.spread.estimate], INK, "", "points", "dot"))
        items = {point.items for point in points}
        labels = [f"{p.subjects:,}" + (f"×{p.items:,}" if len(items) > 1 else "") for p in points]
        title = "Subjects × items" if len(items) > 1 else "Subjects"
        return [Chart(_sizes(title, range(len(points)), labels, 0.6), _POWER, series)]

    return sheet(charts)


def repetitions(panels: Sequence[Panel], effect: float, axis: Axis) -> Sheets:
    """Low against high power, after Vasishth & Gelman (2021, Figure 3)."""

    def studies(panel: Panel) -> Iterator[Series]:
        place = np.arange(1.0, len(panel.estimates) + 1)
        significant = np.abs(panel.estimates) > panel.thresholds
        for chosen, label, colour, marker in (
            (significant, "Significant", VERMILION, "dot"),
            (~significant, "Not significant", GREY, "ring"),
        ):
            x, y, half = place[chosen], panel.estimates[chosen], panel.half_widths[chosen]
            yield from (
                Series([a, a], [b - h, b + h], colour) for a, b, h in zip(x, y, half, strict=True)
            )
            yield Series(x, y, colour, label, "points", marker)
        yield from (across(effect, INK, "True effect"), across(0, INK))

    def charts() -> list[Chart]:
        # One interval with hardly any degrees of freedom should not set the scale.
        reach = 2.6 * max(float(np.median(panel.half_widths)) for panel in panels)
        estimates = Ruler.of(axis, min(0, effect - reach), max(0, effect + reach))
        order = Ruler.plain("Simulated study", 0, len(panels[0].estimates) + 1)
        return [Chart(order, estimates, list(studies(panel)), panel.title) for panel in panels]

    return sheet(charts)


def _around(title: str, values: Floats) -> Ruler:
    return Ruler.around(title, np.append(values, 0))


def boundaries_and_stops(
    subjects: Sequence[int],
    bounds: Mapping[str, Sequence[float | None]],
    stops: Mapping[str, Sequence[float]],
) -> Sheets:
    """Any boundaries, beside the chance of ending at each look for each reason."""

    def charts() -> list[Chart]:
        half = 0.35 * float(np.diff([0, *subjects]).min())
        looks, found = _sizes("Subjects", subjects, subjects, 1.4 * half), []
        lines = {name: np.array(z, dtype=float) for name, z in bounds.items() if z[0] is not None}
        if lines:
            styles = zip(lines.items(), SERIES, MARKERS, strict=False)
            series = [
                Series(subjects, z, colour, name, marker=m) for (name, z), colour, m in styles
            ]
            z_values = _around("Boundary (z)", np.array(list(lines.values())))
            found.append(Chart(looks, z_values, [across(0), *series]))
        base, bars = np.zeros(len(subjects)), list[Series]()
        colours = [*SERIES[len(lines) : len(lines) + len(stops) - 1], GREY]
        for (name, chances), colour in zip(stops.items(), colours, strict=True):
            top = base + 100 * np.array(chances)
            for n, low, high in zip(subjects, base, top, strict=True):
                bars.append(band([n - half, n + half], [low] * 2, [high] * 2, colour, name, 1))
            base = top
        shares = Ruler.plain("Chance of ending here (%)", 0, 1.05 * base.max())
        return [*found, Chart(looks, shares, bars)]

    return sheet(charts)


def looks_so_far(
    taken: Sequence[tuple[float, float]],
    planned: Sequence[tuple[float, float | None, float | None]],
) -> Sheets:
    """Against information: each look's statistic; and the bounds for significance and futility."""

    def charts() -> list[Chart]:
        fractions, *bounds = np.array(planned, dtype=float).T
        reached, t = np.array(taken).T
        series = [
            Series(100 * fractions, z, colour, name, "dashed", "square")
            for name, z, colour in zip(("Significance", "Futility"), bounds, SERIES, strict=False)
            if np.isfinite(z[0])
        ]
        series += across(0), Series(100 * reached, t, INK, "This study", marker="dot")
        information = Ruler.plain("Information (%)", 0, 104 * max(1, reached[-1]))
        statistic = _around("Statistic, in the expected direction", np.concatenate([t, *bounds]))
        return [Chart(information, statistic, series)]

    return sheet(charts)
