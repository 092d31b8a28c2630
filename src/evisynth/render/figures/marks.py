"""What is drawn in one row of a `RowPlot`."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from evisynth.core.summary import Summary
from evisynth.render.drawing import Shape, text_width
from evisynth.render.figures.style import BLUE, GREY, INK, VERMILION


@dataclass(frozen=True)
class Track:
    """From values between `low` and `high` to places between `left` and `right`."""

    low: float
    high: float
    left: float
    right: float

    def x(self, value: float) -> float:
        share = min(max((value - self.low) / (self.high - self.low), 0), 1)
        return self.left + share * (self.right - self.left)

    def placed(
        self,
        ticks: Iterable[tuple[float, str]],
        room: Callable[[str], float] = lambda text: text_width(text) + 5,
    ) -> list[tuple[float, str]]:
        """The ticks' places, without any whose label would touch the one before."""
        kept: list[tuple[float, str]] = []
        for place, text in ((self.x(value), text) for value, text in ticks):
            if not kept or abs(place - kept[-1][0]) >= (room(text) + room(kept[-1][1])) / 2:
                kept.append((place, text))
        return kept

    def holds(self, value: float) -> bool:
        return min(self.low, self.high) <= value <= max(self.low, self.high)


@dataclass(frozen=True)
class Interval:
    """An arrow marks an end that runs off the axis. `size` is half the height of its symbol."""

    summary: Summary
    symbol: Literal["square", "dot", "diamond", "bar", "line"] = "dot"
    size: float = 3.0

    def shapes(self, track: Track, y: float) -> Iterator[Shape]:
        summary, size = self.summary, self.size
        left, x, right = map(track.x, (summary.lower, summary.estimate, summary.upper))
        colour = BLUE if self.symbol in ("diamond", "bar") else INK
        if self.symbol == "diamond":
            yield Shape([(left, y), (x, y - size), (right, y), (x, y + size)], fill=colour)
        else:
            yield Shape([(left, y), (right, y)], colour, width=size if self.symbol == "bar" else 1)
        if self.symbol == "square" and track.holds(summary.estimate):
            corners = ((-1, -1), (1, -1), (1, 1), (-1, 1))
            yield Shape([(x + a * size, y + b * size) for a, b in corners], fill=colour)
        if self.symbol == "dot" and track.holds(summary.estimate):
            yield Shape([(x, y)], fill=colour)
        for is_clipped, tip, side, name in (
            (summary.lower < track.low, track.left - 1, 1, "arrow-low"),
            (summary.upper > track.high, track.right + 1, -1, "arrow-high"),
        ):
            if is_clipped:
                back = tip + 6 * side
                yield Shape([(tip, y), (back, y - 3), (back, y + 3)], fill=colour, name=name)


@dataclass(frozen=True)
class Ring:
    value: float

    def shapes(self, track: Track, y: float) -> Iterator[Shape]:
        if track.holds(self.value):
            yield Shape([(track.x(self.value), y)], BLUE, "#ffffff")


@dataclass(frozen=True)
class Diamond:
    value: float

    def shapes(self, track: Track, y: float) -> Iterator[Shape]:
        x = track.x(self.value)
        yield Shape([(x - 4, y), (x, y - 4), (x + 4, y), (x, y + 4)], fill=VERMILION)


@dataclass(frozen=True)
class Hill:
    """A density that stands on the foot of its row. The heights go up to 1."""

    values: Sequence[float]
    heights: Sequence[float]
    colour: str

    def shapes(self, track: Track, y: float) -> Iterator[Shape]:
        foot = y + 7
        top = [(track.x(v), foot - 15 * h) for v, h in zip(self.values, self.heights, strict=True)]
        yield Shape([(top[0][0], foot), *top, (top[-1][0], foot)], INK, self.colour, 0.7, 0.55)


def circle(x: float, y: float, radius: float) -> list[tuple[float, float]]:
    angles = (n * math.pi / 10 for n in range(20))
    return [(x + radius * math.cos(angle), y + radius * math.sin(angle)) for angle in angles]


@dataclass(frozen=True)
class Swarm:
    """Circles with areas up to 1, scattered a little up and down."""

    values: Sequence[float]
    areas: Sequence[float]

    def shapes(self, track: Track, y: float) -> Iterator[Shape]:
        for n, (value, area) in enumerate(zip(self.values, self.areas, strict=True)):
            scatter = 14 * ((0.5 + n * 0.618) % 1 - 0.5)
            outline = circle(track.x(value), y + scatter, max(4.5 * math.sqrt(area), 1))
            yield Shape(outline, fill=GREY, opacity=0.3 if len(self.values) < 50 else 0.15)


class Mark(Protocol):
    def shapes(self, track: Track, y: float) -> Iterator[Shape]: ...


def rectangle(left: float, right: float, top: float, bottom: float) -> list[tuple[float, float]]:
    return [(left, top), (right, top), (right, bottom), (left, bottom)]
