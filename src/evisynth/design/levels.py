"""A factor's levels, as the user names them."""

from collections.abc import Sequence

from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.text import same_value

Contrast = tuple[str, str]  # the first level minus the second

MAX_LEVELS = 100


def find_levels(
    contrast: Contrast, candidates: dict[str, tuple[str, ...]]
) -> tuple[str, tuple[int, int]]:
    """The one column that has both levels, and their positions. The first may be `column=level`."""
    found = {}
    for name, levels in candidates.items():
        plus, minus = (_position(word.removeprefix(f"{name}="), levels) for word in contrast)
        if plus is not None and minus is not None:
            found[name] = (plus, minus)
    exact = {name: pair for name, pair in found.items() if {*contrast} <= {*candidates[name]}}
    found = exact or found
    both = f"the levels '{contrast[0]}' and '{contrast[1]}'"
    if not found:
        have = "; ".join(f"{name} has {one_of(levels, 8)}" for name, levels in candidates.items())
        raise EvisynthError(
            f"No predictor has both {both} ({have or 'there is no factor'}).",
            "Give {option} two levels of one of them.",
            "contrast",
        )
    name, pair = next(iter(found.items()))
    if len(found) > 1:
        raise EvisynthError(
            f"{one_of(found)} all have {both}.",
            f'Say which, like {{option}} "{name}={contrast[0]}" {contrast[1]}.',
            "contrast",
        )
    if pair[0] == pair[1]:
        raise EvisynthError(f"The contrast names one level twice ('{contrast[0]}').", "Name two.")
    return name, pair


def _position(word: str, levels: tuple[str, ...]) -> int | None:
    if word in levels:
        return levels.index(word)
    return next((i for i, level in enumerate(levels[:MAX_LEVELS]) if same_value(word, level)), None)


def spelt_twice(levels: Sequence[str]) -> tuple[str, str] | None:
    """Two labels that differ only in letter case, spaces or leading zeros."""
    seen: dict[str, str] = {}
    for level in levels:
        first = seen.setdefault("".join(level.casefold().split()).lstrip("0"), level)
        if first != level:
            return first, level
    return None
