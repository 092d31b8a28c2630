"""Text and shapes at fixed places, which is what every figure is laid out as.

A layout engine takes half a second over a forest plot's labels. Laid out by hand they take
milliseconds, so a page can hold a layout for phones too. Lengths are in CSS pixels, from top left.
"""

import functools
import html
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from rich.cells import cell_len

PIXELS_PER_INCH = 96
FONT = 11.0
LINE = 13.5  # the distance between lines of text
RADIUS = 2.4  # of a small circle
BASELINE = 0.35 * FONT  # below the middle of a line
_BOLD = 1.14  # times as wide
# Widths in ems in DejaVu Sans, which is wider than any font that a browser puts in its place.
_WIDTHS = {
    **dict.fromkeys("ijl'I.,:; /Jf", 0.33),
    **dict.fromkeys("rt()[]-!", 0.41),
    **dict.fromkeys("cszkvxyaeo_", 0.6),
    **dict.fromkeys("ABCDGHKNOQRUVXZ&", 0.75),
    **dict.fromkeys("w−+=<>#~×M", 0.85),
    **dict.fromkeys("mW%@…—", 1.0),
}


@dataclass(frozen=True, slots=True)
class Label:
    """One line, centred on `y`."""

    x: float
    y: float
    text: str
    colour: str
    anchor: Literal["start", "middle", "end"] = "start"
    bold: bool = False


@dataclass(frozen=True, slots=True)
class Shape:
    """A line through the points, or with a fill the polygon. A single point is a small circle."""

    points: Sequence[tuple[float, float]]
    stroke: str | None = None
    fill: str | None = None
    width: float = 1.0
    opacity: float = 1.0  # of the fill
    dashed: bool = False
    name: str = ""


@dataclass
class Drawing:
    width: float
    height: float = 0.0
    shapes: list[Shape] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    def append(self, other: "Drawing") -> None:
        """Puts it below what is there."""
        top, self.height = self.height, self.height + other.height
        self.shapes += (
            replace(s, points=[(x, y + top) for x, y in s.points]) for s in other.shapes
        )
        self.labels += (replace(label, y=label.y + top) for label in other.labels)


@functools.lru_cache(maxsize=8192)
def text_width(text: str, bold: bool = False) -> float:
    ems = sum(_WIDTHS.get(letter) or (0.0, 0.64, 1.0)[cell_len(letter)] for letter in text)
    return ems * FONT * (_BOLD if bold else 1)


def wrapped(text: str, width: float, bold: bool = False) -> list[str]:
    """Lines that fit. A word is broken only if it is longer than a line, and then after a `_`."""
    if text_width(text, bold) <= width:
        return [" ".join(filter(None, text.split(" ")))] if text.strip(" ") else []
    lines: list[str] = []
    for word in filter(None, text.split(" ")):  # not at a no-break space
        if lines and text_width(joined := f"{lines[-1]} {word}", bold) <= width:
            lines[-1] = joined
            continue
        while len(word) > 1 and text_width(word, bold) > width:
            fits = (
                next(n for n in range(1, len(word) + 1) if text_width(word[:n], bold) > width) - 1
            )
            cut = max(word.rfind(mark, 0, fits) for mark in "_-/") + 1 or max(fits, 1)
            lines.append(word[:cut])
            word = word[cut:]
        lines.append(word)
    return lines


def svg(drawing: Drawing) -> str:
    size = f"{drawing.width:.0f} {drawing.height:.0f}"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{drawing.width:.0f}" '
        f'height="{drawing.height:.0f}" viewBox="0 0 {size}" font-size="{FONT:g}" '
        'font-family="DejaVu Sans, Arial, sans-serif">',
        *map(_svg_shape, drawing.shapes),
    ]
    for label in drawing.labels:
        style = "" if label.anchor == "start" else f' text-anchor="{label.anchor}"'
        style += ' font-weight="bold"' if label.bold else ""
        parts.append(
            f'<text x="{label.x:.1f}" y="{label.y + BASELINE:.1f}" fill="{label.colour}"{style}>'
            f"{html.escape(label.text, quote=False)}</text>"
        )
    return "\n".join([*parts, "</svg>"])


def _svg_shape(shape: Shape) -> str:
    style = f'fill="{shape.fill or "none"}"'
    style += f' fill-opacity="{shape.opacity:g}"' if shape.opacity < 1 else ""
    style += f' stroke="{shape.stroke}" stroke-width="{shape.width:g}"' if shape.stroke else ""
    style += ' stroke-dasharray="3 2"' if shape.dashed else ""
    style += f' class="{shape.name}"' if shape.name else ""
    if len(shape.points) == 1:
        ((x, y),) = shape.points
        return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{RADIUS}" {style}/>'
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in shape.points)
    return f'<{"polygon" if shape.fill else "polyline"} points="{points}" {style}/>'
