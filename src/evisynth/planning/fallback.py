"""What to run when a target of assurance is out of reach, or only just within it.

Assurance cannot pass the chance that the effect has the expected sign. Four fifths of that ceiling
is a mean power of 80% over the effects that have it, which some design always reaches. Caution
about the effect should not shrink a study, so that size is raised to the conventional one, but at
most doubled.
"""

import itertools
import math

from evisynth.planning.goals import Held, Planner
from evisynth.planning.study import MAX_SIZE

CONVENTIONAL_POWER = 0.8
MAX_GROWTH = 3  # more than this times the fallback's size buys too little to be a default
_MAX_RAISE = 2  # of that size, towards the conventional one
SHARE = 0.8  # of a ceiling
_NEAR = 0.04  # a target this close to its ceiling takes several times the size
_AT_EASE = 0.9  # a target below this share of the ceiling need not be lowered
_MORE_ITEMS = (1, 1.5, 2, 3)


def fallback_problem(
    planner: Planner, held: Held, may_add_items: bool
) -> tuple[Planner, Held] | None:
    """The target and the held size to plan for instead; None where there is no need."""
    if (found := _within_reach(planner, held, may_add_items)) is None or not any(found[1]):
        return found
    lower, held = found
    usual = planner.aiming_at("power", CONVENTIONAL_POWER)
    size, conventional = (each.without_looks.solve(*held) or math.inf for each in (lower, usual))
    if conventional <= size:
        return found
    if conventional <= (most := int(min(_MAX_RAISE * size, MAX_SIZE))):
        return usual, held
    reached = lower.without_looks.measure(held[0] or most, held[1] or most).value
    aim = min(math.floor(100 * reached) / 100, planner.target.value)
    return (planner.aiming_at("assurance", aim), held) if aim > lower.target.value else found


def _within_reach(planner: Planner, held: Held, may_add_items: bool) -> tuple[Planner, Held] | None:
    if planner.target.name != "assurance" or planner.expected.effect.is_point:
        return None
    ceiling, wanted = planner.ceiling(*held).value, planner.target.value
    if ceiling - wanted >= _NEAR:
        return None
    if may_add_items and planner.study.has_items and (items := held[1]):
        best, step = planner.ceiling(None, None).value, planner.study.layout.sets
        options = [min(step * round(items * factor / step), MAX_SIZE) for factor in _MORE_ITEMS]
        aims = [wanted, _lowered(best)] if wanted <= _AT_EASE * best else [_lowered(best)]
        for aim, more in itertools.product(aims, options):
            ceiling, held = planner.ceiling(None, more).value, (None, more)
            if ceiling >= aim + (best - aim) / 3:  # with room to spare
                return planner.aiming_at("assurance", aim), held
    aim = _lowered(ceiling)
    return (planner.aiming_at("assurance", aim), held) if aim else None


def _lowered(ceiling: float) -> float:
    """In whole percent, so that it can be typed."""
    return math.floor(100 * SHARE * ceiling) / 100
