"""A flow diagram: a column of boxes, each with what is lost from it to its right."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from evisynth.render.drawing import LINE, Drawing, Label, Shape, wrapped
from evisynth.render.figures.marks import rectangle
from evisynth.render.figures.style import INK, SKY, VERMILION
from evisynth.render.terminal import printable

type Box = Sequence[tuple[str, int]]  # a total, and then its parts

_MARGIN, _PADDING, _ARROW = 4.0, 7.0, 22.0
_SPACE = "\N{NO-BREAK SPACE}"


@dataclass(frozen=True)
class Step:
    phase: str  # that starts here
    kept: Box
    lost: Box


def flow_sheets(steps: Sequence[Step], warning: str, width: float, height: float) -> list[Drawing]:
    drawing, y = Drawing(width), _MARGIN
    box = (width - 2 * _MARGIN - _ARROW) / 2
    right, centre, bottom = _MARGIN + box + _ARROW, _MARGIN + box * 0.75, math.nan
    for step in steps:
        if step.phase:
            band = rectangle(_MARGIN, width - _MARGIN, y, y + LINE + 6)
            drawing.shapes.append(Shape(band, fill=SKY, opacity=0.3))
            drawing.labels.append(
                Label(_MARGIN + _PADDING, y + LINE / 2 + 3, step.phase, INK, bold=True)
            )
            y += LINE + 6 + _PADDING
        if not math.isnan(bottom):
            drawing.shapes += _arrow((centre, bottom), (centre, y))
        bottom = _box(drawing, step.kept, _MARGIN, y, box)
        lowest = _box(drawing, step.lost, right, y, box) if step.lost else bottom
        if step.lost:
            middle = (y + min(bottom, lowest)) / 2
            drawing.shapes += _arrow((_MARGIN + box, middle), (right, middle))
        y = max(bottom, lowest) + _ARROW
    y -= _ARROW - _MARGIN
    for line in wrapped(warning, width - 2 * _MARGIN, True):
        drawing.labels.append(Label(_MARGIN, y + LINE / 2, line, VERMILION, bold=True))
        y += LINE
    drawing.height = y
    return [drawing]


def _box(drawing: Drawing, box: Box, left: float, top: float, width: float) -> float:
    """Draws it, and gives its lower edge."""
    y = top + _PADDING
    for place, (name, n) in enumerate(box):
        indent = _PADDING * (2 if place else 1)
        for line in wrapped(
            f"{printable(name)} (n{_SPACE}={_SPACE}{n:,})", width - indent - _PADDING
        ):
            drawing.labels.append(Label(left + indent, y + LINE / 2, line, INK))
            y += LINE
    outline = rectangle(left, left + width, top, y + _PADDING)
    drawing.shapes.append(Shape([*outline, outline[0]], INK))
    return y + _PADDING


def _arrow(start: tuple[float, float], end: tuple[float, float]) -> list[Shape]:
    x, y = end
    barbs = (
        [(x - 3.5, y - 7), (x + 3.5, y - 7)]
        if start[0] == x
        else [(x - 7, y - 3.5), (x - 7, y + 3.5)]
    )
    return [Shape([start, end], INK), Shape([end, *barbs], fill=INK)]
