"""What figures share: colours, labels and the axis of an effect."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.cells import cell_len, set_cell_size

from evisynth.core.scale import to_log_ms, to_ms
from evisynth.render.numbers import number, typeset
from evisynth.render.terminal import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

# Okabe and Ito's palette, safe for colour-blind readers.
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
VERMILION = "#d55e00"
SKY = "#56b4e9"
PURPLE = "#cc79a7"
INK = "#1f2933"
GREY = "#7b8794"
SERIES = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK)


def short_label(text: str, most: int = 38) -> str:
    """A user's label on one line, cut in the middle where it would crowd a figure."""
    text = " ".join(printable(text).split())
    if cell_len(text) <= most:
        return text
    parts = [part.split() for part in text.split(" + ")]  # the studies of one sample
    if len(parts) > 1 and (shared := os.path.commonprefix(parts)):  # noqa: RUF071 (words)
        return short_label(f"{' '.join(shared)} ({len(parts)} combined)", most)
    tail = set_cell_size(text[::-1], most // 3)[::-1].strip()
    return f"{set_cell_size(text, most - 1 - cell_len(tail)).strip()}…{tail}"


def effect_axis(ax: "Axes", scale: str, baseline: float | None = None) -> None:
    """Labels x as the effect and marks zero; with a baseline, log-ms gets an ms axis on top."""
    ax.set_xlabel(f"Effect ({short_label(scale)})")
    ax.axvline(0, color=GREY, lw=0.8, zorder=1)
    ax.locator_params(axis="x", nbins=7)
    if baseline:
        functions = (
            np.vectorize(partial(f, baseline=baseline), [float]) for f in (to_ms, to_log_ms)
        )
        top = ax.secondary_xaxis("top", functions=(next(functions), next(functions)))
        top.set_xlabel(f"ms at a baseline of {number(baseline)} ms")
        top.locator_params(axis="x", nbins=7)


def labelled_axes(
    canvas: "Canvas", left: Sequence[str], right: Sequence[str], font: float
) -> tuple["Axes", "Axes", "Axes"]:
    """A plot between two columns of text, sized by character cells so that any script fits."""
    widths = [
        (max(map(cell_len, texts), default=0) + 1.5) * font * 0.6 / 72 for texts in (left, right)
    ]
    ratios = [widths[0], canvas.get_figwidth() - sum(widths), widths[1]]
    first, ax, last = canvas.subplots(1, 3, sharey=True, width_ratios=ratios)
    first.set_axis_off()
    last.set_axis_off()
    ax.set_yticks([])
    ax.spines["left"].set_visible(False)
    return first, ax, last


def write_rows(
    left: "Axes",
    right: "Axes",
    rows: Iterable[float],
    labels: Sequence[str],
    values: Sequence[str],
    font: float,
    weight: str = "normal",
) -> None:
    """Fills the columns of `labelled_axes`."""
    text: dict[str, Any] = {"va": "center", "size": font, "weight": weight, "in_layout": False}
    for row, label, value in zip(rows, labels, values, strict=False):
        left.text(0, row, label, **text)
        right.text(1, row, typeset(value), ha="right", **text)
