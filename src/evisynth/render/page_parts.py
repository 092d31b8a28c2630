"""What the templates need of figures and tables, so that they fit a phone and a printed page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from markupsafe import Markup

from evisynth.render import drawing
from evisynth.render.blocks import Cell, Figure, Number, Table

DOI_LINK = r"(https://doi\.org/10\.\S*[^\s.,;])"
_WIDE, _NARROW, _SHEET_HEIGHT = 720, 350, 940  # pixels
_SMALLEST_TEXT = 10.1  # pixels
_PRINTED_CHARACTERS = 112  # across A4, with room for each column's padding
_PADDING = 2


@dataclass(frozen=True)
class Picture:
    svg: Markup
    layout: str  # wide or narrow, of which a page shows one
    min_width: int  # below this its text would be too small, so it scrolls instead


def pictures(figure: Figure) -> list[Picture]:
    tallest = _SHEET_HEIGHT if figure.draw.is_paged else math.inf
    layouts = {"wide": (_WIDE, tallest), "narrow": (_NARROW, math.inf)}
    return [
        Picture(Markup(drawing.svg(sheet)), name, round(width * _SMALLEST_TEXT / drawing.FONT))
        for name, (width, height) in layouts.items()
        for sheet in figure.draw.laid_out(width, height)
    ]


def printed_parts(table: Table, characters: int = _PRINTED_CHARACTERS) -> list[Table]:
    """A table that is too wide for paper as several, each with the first column. Else none."""
    widths = least_widths(table)
    if (parts := len(_groups(widths, characters))) < 2:
        return []
    # The narrowest page that needs no more parts makes them about equally wide.
    groups = next(g for n in range(characters + 1) if len(g := _groups(widths, n)) == parts)

    def columns[T](row: Sequence[T], group: Sequence[int]) -> list[T]:
        return [row[n] for n in (0, *group)]

    return [
        replace(
            table,
            caption=f"{table.caption} (part {n} of {len(groups)})".strip(),
            columns=columns(table.columns, group),
            rows=[columns(row, group) for row in table.rows],
            footer=[columns(row, group) for row in table.footer],
            of_studies=False,
        )
        for n, group in enumerate(groups, 1)
    ]


def least_widths(table: Table) -> list[int]:
    """Of its columns, in characters. The first holds the labels, which need more than a word."""
    columns = zip(table.columns, *table.rows, *table.footer, strict=True)
    return [
        _PADDING + max(_least_width(cell, 12 if n else 24) for cell in set(column))
        for n, column in enumerate(columns)
    ]


def _least_width(cell: Cell, line: int) -> int:
    """Numbers stay on one line, and text wraps between its words."""
    if isinstance(cell, Number):
        return len(cell.text)
    return min(max(min(len(cell), line), *map(len, cell.split()), 0), 32)


def _groups(widths: Sequence[int], characters: int) -> list[list[int]]:
    groups: list[list[int]] = []
    used = math.inf
    for n, width in enumerate(widths[1:], 1):
        if used + width > characters:
            groups.append([])
            used = widths[0]
        groups[-1].append(n)
        used += width
    return groups
