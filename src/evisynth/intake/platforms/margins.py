"""The rows that people add around a table of trials: units under the header, totals at the end."""

import re
from dataclasses import replace

import numpy as np

from evisynth.intake.tables import Table

_SUMMARY = re.compile(r"(grand )?(totals?|sums?|means?|averages?|medians?|sds?):?", re.IGNORECASE)
_LAST = 5  # rows


def without_margins(table: Table) -> Table:
    if len(table) <= _LAST:
        return table
    first, end = int(_holds_units(table)), len(table)
    while end > len(table) - _LAST and _is_summary(table, end - 1):
        end -= 1
    if not (left := [*range(first), *range(end, len(table))]):
        return table
    note = f"Left out as a row of units or totals: {', '.join(map(table.place, left))}."
    return replace(table.take(range(first, end)), notes=(*table.notes, note))


def _holds_units(table: Table) -> bool:
    """The first row has text and no number, and its text stands only above numbers."""
    filled = [header for header, column in table.columns.items() if column[0]]
    if any(table.columns[header][0][-1].isdigit() for header in filled):
        return False
    return all(np.isfinite(table.values(header)).any() for header in filled)


def _is_summary(table: Table, row: int) -> bool:
    """A word such as Total that no trial has there, beside a gap or under numbers.

    Neither holds where it is a sentence's last word.
    """
    for header, column in table.columns.items():
        if _SUMMARY.fullmatch(column[row]) and (column.codes == column.codes[row]).sum() == 1:
            others = [own for own in table.columns.values() if own is not column]
            has_gap = any(not own[row] and own.is_filled()[1:-_LAST].all() for own in others)
            return has_gap or bool(np.isfinite(table.row_values(header)[1:-_LAST]).all())
    return False
