"""Labelled intervals, one under another, against a reference."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from evisynth.core.summary import Summary
from evisynth.render.blocks import Figure
from evisynth.render.figures import style
from evisynth.render.numbers import interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


def figure(
    name: str,
    caption: str,
    rows: Sequence[tuple[str, Summary]],
    reference: Summary,
    scale: str,
    baseline: float | None,
) -> Figure:
    alt = f"{caption} The table beside this figure has its numbers."
    draw = partial(_draw, rows, reference, scale, baseline)
    size = (7.6, 0.8 + 0.5 * bool(baseline) + 0.22 * (len(rows) + 1))
    return Figure(name, f"{caption} The band is the main analysis's 95% interval.", alt, draw, size)


def _draw(
    rows: Sequence[tuple[str, Summary]],
    reference: Summary,
    scale: str,
    baseline: float | None,
    canvas: "Canvas",
) -> None:
    labels = [style.short_label(label) for label, _ in rows]
    texts = [interval(summary, like=reference).text for _, summary in rows]
    left, ax, right = style.labelled_axes(canvas, labels, texts, 8.5)
    estimate, lower, upper = np.array([(s.estimate, s.lower, s.upper) for _, s in rows]).T
    places = np.arange(len(rows))
    ax.use_sticky_edges = False
    ax.axvspan(reference.lower, reference.upper, color=style.SKY, alpha=0.25, lw=0)
    ax.axvline(reference.estimate, color=style.BLUE, lw=0.8, ls=":")
    ax.hlines(places, lower, upper, color=style.INK, lw=1)
    ax.plot(estimate, places, "o", ms=4, color=style.INK)
    ax.set_ylim(len(rows) - 0.3, -0.7)
    style.effect_axis(ax, scale, baseline)
    style.write_rows(left, right, places, labels, texts, 8.5)
