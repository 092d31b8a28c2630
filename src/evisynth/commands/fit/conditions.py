"""Which columns hold the conditions when there is no formula, and which rows are fillers."""

import itertools
import math
import re
from collections.abc import Sequence

import numpy as np

from evisynth.commands.fit.trials import Trials
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.notes import Note
from evisynth.core.text import same_value
from evisynth.design.cells import combined
from evisynth.design.levels import MAX_LEVELS, Contrast, find_levels
from evisynth.design.variables import Factor
from evisynth.intake.cells import name_key
from evisynth.intake.trial_columns import USUAL
from evisynth.mixed.design import varies_within
from evisynth.render.numbers import counted

_FILLER = re.compile(r"(fill(er)?s?|practi[cs]e|warm.?up)(?-i:(?![a-z]))", re.IGNORECASE)
_NO_FACTOR = re.compile(
    r"resp|answer|key|button|correct|expected|question|block|half|session|order"
)


def _free(trials: Trials, response: str, most: int) -> list[str]:
    taken = response, trials.usual("subject"), trials.usual("item")
    return [h for h, c in trials.table.columns.items() if h not in taken and len(c.cells) <= most]


def contrast_column(trials: Trials, contrast: Contrast, response: str) -> str:
    """The usual column if it has both levels, and otherwise the one that does."""
    usual = trials.usual("condition")
    try:
        return find_levels(contrast, {usual: trials.factor(usual).levels} if usual else {})[0]
    except EvisynthError:
        free = _free(trials, response, MAX_LEVELS)
        return find_levels(contrast, {h: trials.factor(h).levels for h in free})[0]


def weighted_columns(trials: Trials, names: Sequence[str], response: str) -> list[str]:
    """Those that hold the levels, or the parts of the cells, that --weights names."""
    levels = {part for name in names for part in name.split(":")}
    free = [trials.usual("condition"), *_free(trials, response, MAX_LEVELS)]
    found: dict[str, str] = {}
    for header in filter(None, free):
        own = trials.factor(header).levels
        held = [level for level in levels if any(same_value(level, one) for one in own)]
        found = dict.fromkeys(held, header) | found
    if lacking := levels - found.keys():
        raise EvisynthError(
            f"No column has the level {one_of(sorted(lacking))}.", "Check {option}.", "weights"
        )
    return [header for header in dict.fromkeys(filter(None, free)) if header in found.values()]


def drop_fillers(trials: Trials, header: str, named: Sequence[str], by_items: bool) -> None:
    """Levels that are called fillers, or share no item with those that are compared."""
    factor, item = trials.factor(header), trials.usual("item")
    wanted = np.array([any(same_value(n, level) for n in named) for level in factor.levels])
    kept = np.array([not _FILLER.match(level) for level in factor.levels])
    if item and by_items and 2 < len(kept) <= MAX_LEVELS:
        items = trials.combined([item])
        seen = np.zeros((len(kept), items.max() + 1))
        seen[factor.codes, items] = kept[factor.codes] | wanted[factor.codes]
        sharing = (seen @ seen.T > 0) & ~np.eye(len(kept), dtype=bool)
        if wanted.any() or sharing.any():
            kept &= sharing[wanted if wanted.any() else kept].any(axis=0)
    kept |= wanted | np.array([not level for level in factor.levels])  # gaps are counted apart
    if kept.sum() >= 2:
        rows, levels = ~kept[factor.codes], itertools.compress(factor.levels, ~kept)
        trials.drop(
            rows,
            f"Left out as fillers, or for sharing no item with the conditions compared: "
            f"{counted(int(rows.sum()), 'row')} ({header} {one_of(levels, 6)}).",
        )


def crossed_factors(trials: Trials, response: str, notes: list[str]) -> list[str]:
    """The columns whose combinations are the conditions, if there are such."""
    usual = trials.usual("condition")
    if usual and not 4 <= len(trials.factor(usual).levels) <= MAX_LEVELS:
        return []
    free = {h: trials.factor(h) for h in sorted(_free(trials, response, 10), key=str.casefold)}
    free = {h: f for h, f in free.items() if len(f.levels) > 1 and h != usual}
    words = [h for h in free if not trials.is_numeric(h)]
    if usual is None:
        groups = [trials.factor(h) for h in map(trials.usual, ("subject", "item")) if h]
        known = {key for keys in USUAL.values() for key in keys}
        found = [
            h
            for h in words
            if name_key(h) not in known
            and not _NO_FACTOR.search(name_key(h))
            and _is_rotated(free[h], groups)
        ]
        if not (0 < len(found) <= 3 and _cross([free[h] for h in found])):
            return []
        text = f"The conditions are taken to be those of {one_of(found)}."
        notes.append(Note(text, "If not, name them with --contrast.", kind="assumed"))
        return found
    cells = trials.factor(usual)
    inside = {h: own for h, f in free.items() if (own := _by_condition(f, cells))}
    for headers in (words, [h for h in inside if h in words or len(inside[h].levels) == 2]):
        headers = [h for h in headers if h in inside][:12]
        for chosen in (c for n in (2, 3, 4) for c in itertools.combinations(headers, n)):
            factors = [inside[h] for h in chosen]
            if math.prod(len(f.levels) for f in factors) == len(cells.levels) and _cross(factors):
                return list(chosen)
    return []


def _by_condition(factor: Factor, cells: Factor) -> Factor | None:
    """Each condition's level, if that settles it. A few stray cells are refused later, by name."""
    counts = np.zeros((len(cells.levels), len(factor.levels)))
    np.add.at(counts, (cells.codes, factor.codes), 1)
    used, codes = np.unique(counts.argmax(axis=1), return_inverse=True)
    if len(used) < 2 or counts.max(axis=1).sum() < 0.98 * counts.sum():
        return None
    return Factor(codes, tuple(factor.levels[i] for i in used))


def _cross(factors: Sequence[Factor]) -> bool:
    cells = int(combined([f.codes for f in factors]).max()) + 1
    return cells == math.prod(len(f.levels) for f in factors)


def _is_rotated(factor: Factor, groups: Sequence[Factor]) -> bool:
    """As in a Latin square: it varies within items, and a subject has each level equally often."""
    if not groups or not all(varies_within(factor.codes, group) for group in groups):
        return False
    counts = np.zeros((len(groups[0].levels), len(factor.levels)))
    np.add.at(counts, (groups[0].codes, factor.codes), 1)
    return bool(np.median(np.ptp(counts, axis=1)) <= 1)
