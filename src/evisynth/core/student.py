"""Student's t; with infinite degrees of freedom, the normal. SciPy loads only when it is needed."""

import math

from evisynth.core.summary import TAILS


def critical_value(df: float = math.inf, tail: float = TAILS[0]) -> float:
    """The t that has this probability above it."""
    from scipy import special

    return -float(special.ndtri(tail) if math.isinf(df) else special.stdtrit(df, tail))


def two_sided_p(statistic: float, df: float = math.inf) -> float:
    from scipy import special

    below = -abs(statistic)
    return 2 * float(special.ndtr(below) if math.isinf(df) else special.stdtr(df, below))
