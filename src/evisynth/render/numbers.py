"""How results are rounded for display. Stored values and JSON are never rounded."""

import math
import re
from collections.abc import Iterable

from evisynth.core.summary import Summary
from evisynth.render.blocks import Number

MISSING = "n/a"
_MINUS = re.compile(r"-(?<![^\s\[(]-)(?=\d)")


def _decimals(size: float, digits: int) -> int:
    if not math.isfinite(size) or size == 0:
        return 0
    return max(0, digits - 1 - math.floor(math.log10(abs(size))))


def _fixed(value: float, decimals: int) -> str:
    if math.isnan(value):
        return MISSING
    return f"{value:z.3g}" if decimals > 7 or abs(value) >= 1e10 else f"{value:z.{decimals}f}"


def number(value: float | None, digits: int = 3) -> Number:
    """A value to some significant digits."""
    value = math.nan if value is None else value
    return Number(_fixed(value, _decimals(value, digits)), (value,))


def fixed(value: float, decimals: int) -> Number:
    return Number(_fixed(value, decimals), (value,))


def count(value: int | None) -> Number:
    return number(None) if value is None else Number(f"{value:,}", (value,))


def span(lower: float, upper: float) -> str:
    """`[lower, upper]`, to three digits of its width."""
    decimals = _decimals(upper - lower, 3)
    return f"[{_fixed(lower, decimals)}, {_fixed(upper, decimals)}]"


def interval(summary: Summary, unit: str = "", like: Summary | None = None) -> Number:
    """`estimate unit [lower, upper]`, to three digits of its width.

    A column lines up when its cells are rounded `like` one interval; each keeps two digits.
    """
    values = (summary.estimate, summary.lower, summary.upper)
    decimals = _decimals(summary.upper - summary.lower or summary.estimate, 3)
    if like:
        decimals = max(decimals - 1, min(decimals + 1, _decimals(like.upper - like.lower, 3)))
    centre, lower, upper = (_fixed(value, decimals) for value in values)
    return Number(" ".join(filter(None, (centre, unit, f"[{lower}, {upper}]"))), values)


def typical(summaries: Iterable[Summary]) -> Summary:
    """The interval of median width, for `like`."""
    ranked = sorted(summaries, key=lambda summary: summary.upper - summary.lower)
    return ranked[len(ranked) // 2]


def percent(share: float | None, decimals: int = 0) -> Number:
    """A probability, which rounding never turns into a certainty."""
    if share is None or math.isnan(share):
        return number(None)
    step = 10.0**-decimals
    if 0 < 100 * share < step:
        return Number(f"<{step:.{decimals}f}%", (share,))
    if 100 - step < 100 * share < 100:
        return Number(f">{100 - step:.{decimals}f}%", (share,))
    return Number(f"{100 * share:.{decimals}f}%", (share,))


def p_value(p: float | None) -> Number:
    return Number("<0.0001", (p,)) if p is not None and p < 1e-4 else number(p, 2)


def p_text(p: float | None) -> str:
    """For a sentence: `p = 0.03` or `p < 0.0001`."""
    return f"p = {p_value(p)}".replace("= <", "< ")


def bayes_factor(log_bf: float) -> Number:
    """A Bayes factor from its natural log, however far beyond a float it lies."""
    power = log_bf / math.log(10)
    if abs(power) < 4:
        return number(math.exp(log_bf))
    exponent = math.floor(power + 0.002)  # so that 9.96 becomes 1.0 of the next power
    value = math.exp(log_bf) if power < 308 else math.inf
    return Number(f"{10 ** (power - exponent):.1f}e{exponent:+d}", (value,))


def typeset(text: object) -> str:
    """The minus of each negative number as a true minus sign, for pages and figures."""
    return _MINUS.sub("−", str(text))


def counted(n: int, singular: str, plural: str = "") -> str:
    """`1 study`, `12 studies`."""
    return f"{n:,} {singular if n == 1 else plural or singular + 's'}"
