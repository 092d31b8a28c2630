"""Blocks as plain text."""

import math
import re
import shutil
import sys
import textwrap
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from evisynth.render.blocks import (
    Block,
    Cell,
    Code,
    Detail,
    Figure,
    Number,
    Quantities,
    Section,
    Table,
    Text,
)

MAX_ROWS = 500
_LABEL_WIDTH = 40
_FOREST_WIDTH = 25
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_INTERVAL = re.compile(r"[\[(]-?[\d.]+, -?[\d.]+[\])]")


def printable(text: object) -> str:
    """One line with no control characters, so that a label cannot steer the terminal."""
    return _CONTROL.sub(" ", str(text))


def terminal_text(block: Block, details: bool = False) -> str:
    """A block as text. Figures have none, and a `Detail` has none unless it is asked for."""
    match block:
        case Section():
            title = printable(block.title)
            heading = f"{title}\n{'─' * cell_len(title)}" if title else ""
            shown = block.in_full if details else block.blocks
            texts = (terminal_text(inner, details) for inner in shown)
            return "\n\n".join(filter(None, [heading, *texts]))
        case Text():
            return _filled(printable(block.text))
        case Quantities():
            width = max((cell_len(label) for label, _ in block.rows), default=0)
            return "\n".join(
                _labelled(set_cell_size(printable(label), width + 2), printable(value))
                for label, value in block.rows
            )
        case Table():
            return _table(block)
        case Code():
            return block.text.rstrip("\n")
    return ""


def _filled(text: str, indent: int = 0) -> str:
    """No line ends inside an interval, a hash or a path."""
    width = min(shutil.get_terminal_size((100, 24)).columns, 100)
    joined = _INTERVAL.sub(lambda found: found[0].replace(" ", "\0"), text)
    lines = textwrap.wrap(
        joined, max(width - indent, 20), break_on_hyphens=False, break_long_words=False
    )
    return f"\n{' ' * indent}".join(lines).replace("\0", " ")


def _labelled(label: str, value: str) -> str:
    """In a file or a pipe, each value stays on one line with its label."""
    return label + (_filled(value, cell_len(label)) if sys.stdout.isatty() else value)


def has_details(block: Block) -> bool:
    if isinstance(block, Detail):
        return not all(isinstance(inner, Figure) for inner in block.blocks)
    return isinstance(block, Section) and any(map(has_details, block.blocks))


def _table(table: Table) -> str:
    rows = [*table.rows[:MAX_ROWS], *table.footer]
    columns = [
        _column(name, [row[i] for row in rows], i == 0) for i, name in enumerate(table.columns)
    ]
    if table.forest is not None:
        lines = _forest([row[table.forest] for row in rows], table)
        columns.insert(table.forest + 1, [" " * _FOREST_WIDTH, *lines])
    lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    if len(table.rows) > MAX_ROWS:
        rest = f"... and {len(table.rows) - MAX_ROWS:,} more rows; --json has them all."
        lines.insert(MAX_ROWS + 1, rest)
    return "\n".join(filter(None, [printable(table.caption), *lines]))


def _column(name: str, cells: Sequence[Cell], first: bool) -> list[str]:
    texts = [printable(cell) for cell in (name, *cells)]
    width = max(map(cell_len, texts))
    if any(isinstance(cell, Number) for cell in cells):
        return [" " * (width - cell_len(text)) + text for text in texts]
    if first and width > _LABEL_WIDTH:  # a long label gets its own line, and widens no other
        width = max(length for length in (0, *map(cell_len, texts)) if length <= _LABEL_WIDTH)
        texts = [text + "\n" + " " * width if cell_len(text) > width else text for text in texts]
    return [text + " " * (width - cell_len(text)) for text in texts]


def _forest(cells: Sequence[Cell], table: Table) -> list[str]:
    """Each interval as a line on a common axis, with no effect marked."""

    def on_axis(value: float) -> float:
        return (math.log(value) if value > 0 else -math.inf) if table.log_axis else value

    found = (list(map(on_axis, cell.values)) if isinstance(cell, Number) else [] for cell in cells)
    intervals = [each if len(each) == 3 and math.isfinite(sum(each)) else [] for each in found]
    nulls = [] if table.null is None else [on_axis(table.null)]
    limits = [*nulls, *(value for values in intervals for value in values)] or [0.0]
    low, width = min(limits), max(limits) - min(limits) or 1.0

    def place(value: float) -> int:
        return round((value - low) / width * (_FOREST_WIDTH - 1))

    lines = []
    for values in intervals:
        line = [" "] * _FOREST_WIDTH
        for null in nulls:
            line[place(null)] = "│"
        if values:
            for position in range(place(values[1]), place(values[2]) + 1):
                line[position] = "┼" if line[position] == "│" else "─"
            line[place(values[0])] = "●"
        lines.append("".join(line))
    return lines
