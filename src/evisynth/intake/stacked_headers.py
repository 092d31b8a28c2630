"""A header of several rows, in which a heading such as "Treatment" stands over "Mean, SD, n"."""

import re
from collections import Counter
from collections.abc import Sequence

from evisynth.intake.cells import NUMBER, is_unreported, name_key

MAX_HEADER_ROWS = 4
_FIGURE = re.compile(rf"[(\[<]?{NUMBER}(?![\d.,]*%? ?[^\W\d])")  # 23 (4.5), but not 95% CI
_LEVEL = re.compile(r"\d+\s*%")


def joined_header(
    rows: Sequence[Sequence[str]], position: int, keys: set[str]
) -> tuple[list[str], int]:
    """One name for each column, and the header's last row. `position` is any of its rows."""
    width = max(map(len, rows))
    grid = [[cell.strip() for cell in row] + [""] * (width - len(row)) for row in rows]
    last = position
    while last < position + MAX_HEADER_ROWS - 1 and _continues(grid[last], grid[last + 1 :]):
        last += 1
    names = grid[last]
    for above in range(last - 1, max(last - MAX_HEADER_ROWS, -1), -1):
        names = _under(grid[above], names, keys, is_header=above >= position)
    return names[: max(map(len, rows[position : last + 1]))], last


def _continues(upper: list[str], below: Sequence[list[str]]) -> bool:
    """Whether the next row has only words, and names columns of figures that share a heading."""
    if len(below) < 2 or any(map(_FIGURE.match, below[0])):
        return False
    return any(
        upper[j] in ("", upper[j - 1])
        and not is_unreported(below[0][j])
        and any(_FIGURE.match(row[j]) for row in below[1:])
        for j in range(1, len(upper))
    )


def _under(upper: list[str], names: list[str], keys: set[str], is_header: bool) -> list[str]:
    """A heading goes before a name only where the name needs it. A title changes nothing."""
    headings, heading = [], ""
    for above, name in zip(upper, names, strict=True):
        stands_alone = bool(above) and name in ("", above)
        heading = "" if stands_alone else above or heading
        headings.append(heading)
    counts = Counter(name.casefold() for name in names)

    def is_needed(heading: str, name: str) -> bool:
        is_field = name_key(f"{_LEVEL.sub('', heading)} {name}") in keys
        return bool(heading and name) and (counts[name.casefold()] > 1 or is_field)

    needed = list(map(is_needed, headings, names))
    lone = [above for above, name in zip(upper, names, strict=True) if not name]
    is_title = not any(upper[1:])
    if not is_header and (is_title or not (any(needed) or keys & set(map(name_key, lone)))):
        return names
    return [
        f"{heading} {name}" if is_joined else name or above
        for above, heading, name, is_joined in zip(upper, headings, names, needed, strict=True)
    ]
