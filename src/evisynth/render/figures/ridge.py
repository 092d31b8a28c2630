"""Densities stacked against a predicted range, after Figure 5 of Vasishth & Gelman (2021)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from evisynth.core.distribution import Distribution
from evisynth.core.scale import Scale, convert
from evisynth.core.summary import TAILS
from evisynth.render.figures.axis import Axis
from evisynth.render.figures.forest import padded
from evisynth.render.figures.marks import Hill
from evisynth.render.figures.rows import Band, Row, RowPlot
from evisynth.render.figures.style import BLUE, GREY, ORANGE

MAX_RIDGES = 30
_SHARES = ndtr(np.linspace(-3, 3, 41))


@dataclass(frozen=True)
class Ridge:
    label: str
    verdict: str
    distribution: Distribution
    baseline: float | None


@dataclass(frozen=True)
class Ridges:
    """The distributions are on `scale`, and the prediction is in `unit`."""

    studies: Sequence[Ridge]
    pooled: Sequence[Ridge]  # the mean first
    scale: str
    unit: str
    range: tuple[float, float]
    samples: Sequence[float]

    @property
    def drawn_in(self) -> str:
        """Times are converted at each study's own baseline; for the rest the axis converts."""
        return self.unit if Scale.of(self.scale).is_time else self.scale

    def plot(self) -> RowPlot:
        axis = Axis(self.drawn_in, unit=None if self.unit == self.scale else self.unit)
        low, high = (convert(x, self.unit, self.drawn_in, None) for x in self.range)
        rows = [Row(r.label, [self._hill(r, GREY)], after=[r.verdict]) for r in self.studies]
        rows += [
            Row(r.label, [self._hill(r, BLUE)], (), [r.verdict], "summary", 0 if n else 8)
            for n, r in enumerate(self.pooled)
        ]
        rows.append(Row("Prediction", [self._predicted(low, high)], (), [""], "summary"))
        ends = [x for r in (*self.studies, *self.pooled) for x in self._quantiles(r, [0.01, 0.99])]
        limits = [Band(x, x, BLUE) for x in self._quantiles(self.pooled[0], TAILS)]
        header, bands = Row("Study", after=["Verdict"]), [Band(low, high, ORANGE), *limits]
        baselines = (
            {ridge.baseline for ridge in self.studies} if self.drawn_in != self.scale else ()
        )
        footnote = "Each study is converted at its own baseline." if len(baselines) > 1 else ""
        return RowPlot(header, rows, axis, padded([low, high, *ends], axis), bands, footnote)

    def _quantiles(self, ridge: Ridge, shares: Sequence[float]) -> list[float]:
        found = ridge.distribution.quantile(shares).tolist()
        return [convert(x, self.scale, self.drawn_in, ridge.baseline) for x in found]

    def _hill(self, ridge: Ridge, colour: str) -> Hill:
        x = ridge.distribution.quantile(_SHARES)
        shown = [convert(value, self.scale, self.drawn_in, ridge.baseline) for value in x.tolist()]
        density = np.exp(ridge.distribution.log_density(x)) / np.gradient(shown, x)
        return Hill(shown, (density / density.max()).tolist(), colour)

    def _predicted(self, low: float, high: float) -> Hill:
        if not self.samples:
            return Hill([low, high], [0.6, 0.6], ORANGE)
        shown = [convert(x, self.unit, self.drawn_in, None) for x in self.samples]
        counts, edges = np.histogram(shown, 30)
        return Hill(
            edges.repeat(2)[1:-1].tolist(), (counts / counts.max()).repeat(2).tolist(), ORANGE
        )


def evenly_spaced[T](items: Sequence[T]) -> list[T]:
    places = np.linspace(0, len(items) - 1, min(len(items), MAX_RIDGES))
    return [items[round(place)] for place in places]
