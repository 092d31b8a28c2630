"""The axis of an effect: positions on the scale of the analysis, labels in its natural unit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from evisynth.core.scale import Natural, Scale
from evisynth.render.numbers import number, typeset

# The leading digits of round ratios, roundest first.
_ROUND = (1, 5, 2, 3, 7, 1.5)


@dataclass(frozen=True)
class Axis:
    scale: str
    baseline: float | None = None
    unit: str | None = None  # a closer name for the natural unit, such as risk ratio
    name: str = ""  # of what is shown, if that is not an effect

    @property
    def natural(self) -> Natural | None:
        found = Scale.of(self.scale).natural
        return found if found and (self.baseline or not found.needs_baseline) else None

    @property
    def null(self) -> float | None:
        return 0.0 if Scale.of(self.scale).has_null and not self.name else None

    @property
    def title(self) -> str:
        if self.name:
            return self.name
        if self.natural is None:
            return f"Effect ({self.scale})"
        if self.natural.needs_baseline:
            return f"Effect ({self.natural.unit} at a baseline of {number(self.baseline)} ms)"
        name = "correlation" if Scale.of(self.scale).is_correlation else self.natural.unit
        return (self.unit if self.unit and len(self.unit) > 1 else name).capitalize()

    def label(self, position: float) -> str:
        return typeset(f"{self._value(position):z.7g}")

    def ticks(self, low: float, high: float, most: int) -> list[float]:
        """The positions of round values: in even steps where those are about evenly spaced."""
        gap = (high - low) / most
        ends = self._value(low), self._value(high)
        lower, upper = self.natural.limits if self.natural else (-math.inf, math.inf)
        even = [self._position(x) for x in _steps(*ends, most) if lower < x < upper]
        is_curved = lower > -math.inf
        spaces = [b - a for a, b in zip([low, *even], [*even, high], strict=True)]
        if not is_curved or (min(spaces[1:-1], default=0) > 0.7 * gap and max(spaces) < 2.5 * gap):
            return even
        found: list[float] = []
        for position in (self._position(x) for x in _round_values(lower, upper)):
            if low <= position <= high and all(abs(position - x) >= 0.85 * gap for x in found):
                found.append(position)
        return sorted(found) if len(found) > 1 else even

    def _value(self, position: float) -> float:
        return self.natural.of(position, self.baseline or math.nan) if self.natural else position

    def _position(self, value: float) -> float:
        return self.natural.back(value, self.baseline or math.nan) if self.natural else value


def _steps(low: float, high: float, most: int) -> list[float]:
    """At most `most` steps of 1, 2 or 5 times a power of ten."""
    least = (high - low) / most
    if not 0 < least < math.inf:
        return []
    power = 10.0 ** math.floor(math.log10(least))
    step = next(digit * power for digit in (1, 2, 5, 10) if digit * power >= least)
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _round_values(lower: float, upper: float) -> Iterator[float]:
    """Of a ratio, a proportion or a correlation, in the order in which a reader wants them."""
    if upper == math.inf:
        powers = sorted(range(-30, 31), key=abs)
        yield from (digit * 10.0**power for digit in _ROUND for power in powers)
        return
    yield (lower + upper) / 2
    tails = (digit * 10.0**-power for digit in (1, 5) for power in range(1, 7))
    for small in (*tails, 0.2, 0.3, 0.7):
        yield from (1 - small, small) if lower == 0 else (1 - small, small - 1)
