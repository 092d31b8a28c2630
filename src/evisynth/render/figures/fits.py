"""Figures of a Bayesian fit: the effect's posterior, and predictive checks."""

from collections.abc import Iterator, Sequence

import numpy as np

from evisynth.core.arrays import Floats
from evisynth.core.scale import MS, Scale
from evisynth.core.summary import Summary
from evisynth.render.blocks import Sheets
from evisynth.render.figures.axis import Axis
from evisynth.render.figures.chart import Chart, Ruler, Series, band, sheet, upright
from evisynth.render.figures.forest import padded
from evisynth.render.figures.style import BLUE, INK, SKY
from evisynth.render.numbers import interval

_PANELS = "From the priors", "From the posterior"


def posterior(draws: Floats, summary: Summary, unit: str) -> Sheets:
    def charts() -> list[Chart]:
        counts, edges = np.histogram(draws, 240, tuple(np.quantile(draws, [1e-4, 1 - 1e-4])))
        kernel = np.exp(-0.5 * np.square(np.arange(-15, 16) / 4))
        x, smooth = (edges[1:] + edges[:-1]) / 2, np.convolve(counts, kernel, "same")
        density, axis = smooth / smooth.max(), Axis(unit)
        inside = (x >= summary.lower) & (x <= summary.upper)
        series = [
            band(x, 0 * x, density, BLUE, opacity=0.12),
            band(x[inside], 0 * x[inside], density[inside], BLUE, opacity=0.25),
            Series(x, density, BLUE),
            upright(0),
            Series([summary.lower, summary.upper], [0.05] * 2, INK),
            Series([summary.estimate], [0.05], INK, "", "points", "dot"),
        ]
        shown = axis.natural.unit if axis.natural else unit
        title = f"{axis.title}: {interval(summary.converted(unit, shown, None))}"
        along = Ruler.of(axis, *padded([x[0], x[-1]], axis))
        return [Chart(along, Ruler.marked("Density", 0, 1.03, []), series, title)]

    return sheet(charts, 250)


def replicates(observed: Floats, simulated: Sequence[Floats], scale: str) -> Sheets:
    """From the priors and from the posterior. Each row holds one data set's even quantiles."""

    def charts() -> Iterator[Chart]:
        shares = np.linspace(0, 1, len(observed))
        logged = Scale.of(scale).is_log_time
        axis = Axis("log-ratio" if logged else "", name=f"Response ({MS if logged else scale})")
        for title, rows in zip(_PANELS, simulated, strict=True):
            series = [
                *(Series(row, shares, SKY) for row in rows),
                Series(observed, shares, INK, "data"),
            ]
            series.append(Series([], [], SKY, "simulated"))
            along = Ruler.of(axis, *padded([*observed, rows.min(), rows.max()], axis))
            yield Chart(along, Ruler.plain("Share of trials below", 0, 1.02), series, title)

    return sheet(charts)


def category_replicates(
    observed: Floats, simulated: Sequence[Floats], names: Sequence[str], titles: tuple[str, str]
) -> Sheets:
    """Likewise, where each row holds one data set's share of every category."""

    def charts() -> Iterator[Chart]:
        places = np.arange(len(names), dtype=float)
        along = Ruler.marked(titles[0], -0.5, len(names) - 0.5, enumerate(names))
        up = Ruler.plain(titles[1], 0, 1.03 * np.vstack([observed, *simulated]).max())
        for title, rows in zip(_PANELS, simulated, strict=True):
            series = [Series(places, row, SKY) for row in rows]
            series += (
                Series(places, observed, INK, "data", marker="dot"),
                Series([], [], SKY, "simulated"),
            )
            yield Chart(along, up, series, title)

    return sheet(charts)
