"""The smallest or cheapest design that meets a target."""

import functools
import heapq
import math
from collections.abc import Callable
from dataclasses import dataclass

from evisynth.planning.study import MAX_SIZE

# How far a design (subjects, items) is past the target; it rises with both.
Surplus = Callable[[int, int], float]

_CLOSE_ENOUGH = 0.002  # a saving that is not worth searching for, as a share of the cost
_CLOSE_ITEMS = 1.08  # so near the best number of items, the cost is all but flat


def smallest(
    surplus: Callable[[int], float],
    step: int,
    guess: int,
    least: int = 0,
    most: int = MAX_SIZE,
    stride: float = 1.12,
) -> int:
    """The smallest multiple of `step` with a surplus of 0 or more; `most` is known to have one.

    `stride` is the factor by which the guess is likely to be off.
    """
    low, high = max(2, least // step) - 1, most // step  # the answer is in (low, high]
    at_low, at_high, previous = math.nan, math.nan, math.inf
    trial = guess // step
    while high - low > 1:
        trial = min(max(trial, low + 1), high - 1)
        value = surplus(trial * step)
        if value >= 0:
            high, at_high = trial, value
        else:
            low, at_low = trial, value
        if math.isnan(at_low + at_high):  # widen the steps until the answer is bracketed
            trial = math.floor(trial / stride) if value >= 0 else math.ceil(trial * stride)
            stride *= stride
        else:  # interpolate in the log of the size, but bisect if that made little progress
            share = at_low / (at_low - at_high) if high - low <= previous / 2 else 0.5
            trial, previous = math.ceil(low * (high / low) ** share), high - low
    return high * step


@dataclass(frozen=True)
class Costs:
    subject: float
    item: float
    trial: float

    def total(self, subjects: int, items: int) -> float:
        return subjects * self.subject + items * self.item + subjects * items * self.trial


def cheapest(
    surplus: Surplus, costs: Costs, steps: tuple[int, int], fewest_items: int
) -> tuple[int, int]:
    """Branch and bound over the items, given that more items never need more subjects."""
    subject_step, item_step = steps
    needed: dict[int, int] = {}

    def solve(items: int, least: int, most: int) -> float:
        guess = round(math.sqrt(max(least, 1) * most))
        needed[items] = smallest(lambda n: surplus(n, items), subject_step, guess, least, most)
        return costs.total(needed[items], items)

    most_items = MAX_SIZE // item_step * item_step
    best = min((solve(items, 0, MAX_SIZE), items) for items in (fewest_items, most_items))
    spans = [(0.0, fewest_items, most_items)]
    while spans and spans[0][0] < best[0] * (1 - _CLOSE_ENOUGH):
        _, few, many = heapq.heappop(spans)
        if many - few <= item_step:
            continue
        middle = max(few + item_step, int(math.sqrt(few * many)) // item_step * item_step)
        best = min(best, (solve(middle, *sorted((needed[many], needed[few]))), middle))
        for start, end in ((few, middle), (middle, many)):
            heapq.heappush(spans, (costs.total(needed[end], start + item_step), start, end))
    return needed[best[1]], best[1]


def nearly_cheapest(
    solve: Callable[[int | None, int | None], int | None],
    costs: Costs,
    steps: tuple[int, int],
    fewest_items: int,
) -> tuple[int, int]:
    """Downhill over the items, in a tenth of the trials. `solve` gives the size that is None."""
    subject_step, item_step = steps

    @functools.cache
    def priced(subjects: int | None, items: int | None) -> tuple[float, int, int]:
        found = solve(subjects, items)
        size = subjects or found or 0, items or found or 0
        return costs.total(*size) if found else math.inf, *size

    def near(items: float) -> tuple[float, int, int]:
        whole = min(round(items / item_step), MAX_SIZE // item_step) * item_step
        return priced(None, max(whole, fewest_items))

    best, factor = near(2 * fewest_items), 2.0
    while factor > _CLOSE_ITEMS:
        others = (near(best[2] * factor**power) for power in (1, -1))
        better = next((other for other in others if other < best), None)
        best, factor = (better, factor) if better else (best, math.sqrt(factor))
    # Subjects come in whole lists, and a list that is only just needed leaves items to spare.
    best = min(best, priced(best[1], None))
    for move in (-subject_step, subject_step):
        while 2 * subject_step <= (n := best[1] + move) <= MAX_SIZE and priced(n, None) < best:
            best = priced(n, None)
    return best[1:]
