"""A table's cells as the values of fields and moderators."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from evisynth.core.errors import EvisynthError
from evisynth.intake import fields, headers
from evisynth.intake.cells import (
    MISSING_TEXT,
    AmbiguousNumberError,
    decimal_marks,
    is_unreported,
    name_key,
    refuse_error,
    unreported_among,
)
from evisynth.intake.column import Column
from evisynth.intake.tables import Table

type Problems = dict[int, dict[str, str]]  # by row and then by field or header

_COUNT = re.compile("(n|events|nonevents)[12]?|subjects|items")  # in which 1,234 is whole


def by_row(columns: Mapping[str, Sequence[Any]], rows: int) -> Iterator[dict[str, Any]]:
    """Each row's values, leaving out the missing ones."""
    if not columns:
        return map(dict, repeat((), rows))
    names, cells = tuple(columns), zip(*columns.values(), strict=True)
    if not any(None in column for column in columns.values()):
        return map(dict, map(zip, repeat(names), cells))
    return ({k: v for k, v in zip(names, row, strict=True) if v is not None} for row in cells)


def _converted(
    key: str, name: str, column: Column, convert: Callable[[int], Any], problems: Problems
) -> list[Any]:
    """Converts each distinct cell once. `convert` takes its position among them."""
    values, bad = [], {}
    for i, cell in enumerate(column.cells):
        try:
            if isinstance(cell, str) and cell.startswith(("#", "Err")):
                refuse_error(cell)
            values.append(convert(i))
        except EvisynthError as problem:
            values.append(None)
            bad[i] = f"{name}: {problem.note}"
    codes = column.codes.tolist()
    for row, code in enumerate(codes) if bad else ():
        if code in bad:
            problems.setdefault(row, {})[key] = bad[code]
    return list(map(values.__getitem__, codes))


def field_column(table: Table, field: str, header: str, problems: Problems) -> list[Any]:
    column = table.columns[header]
    name = field if name_key(header) == name_key(field) else f"{field} ('{header}')"

    def worded(i: int) -> Any:
        return fields.field_value(field, column.texts[i])

    if field == "design":  # it is a moderator too, and may name other designs
        return _converted(field, name, column, worded, {})
    if field == "coding" or (field in fields.FIELDS and field not in fields.NUMBERS):
        return _converted(field, name, column, worded, problems)
    values, unreadable = table.parse(header)
    missing = np.isnan(values)
    is_clean = field in fields.NUMBERS and not unreadable
    if is_clean and fields.are_plain(field, values[~missing].tolist()):
        return list(np.where(missing, np.array(None), values + 0.0)[column.codes])
    numbers = values.tolist()

    def number(i: int) -> Any:
        if isinstance(unreadable.get(i), AmbiguousNumberError) and _COUNT.fullmatch(field):
            return fields.field_value(field, re.sub("[.,]", "", column.texts[i]))
        if i in unreadable:
            raise unreadable[i]
        if math.isnan(value := numbers[i]):
            return None
        return value if field in headers.COMPONENTS else fields.field_value(field, value)

    return _converted(field, name, column, number, problems)


def has_decimal_commas(table: Table, mapping: Mapping[str, str]) -> bool:
    """Whether `1,2` in a moderator's column is a number, and not a list."""
    figures = (
        table.columns[header] for field, header in mapping.items() if field in fields.NUMBERS
    )
    marks = table.decimal or decimal_marks(cell for cells in figures for cell in cells[:1000])
    return "," in marks or (not marks and table.delimiter not in (",", None))


def free_column(table: Table, header: str, commas: bool, problems: Problems) -> list[Any]:
    """Numbers where the cells are numbers. In a column of words, `1,234` is text."""
    column = table.columns[header]
    texts = column.texts
    if header.startswith(headers.PREFIXES) or not any(map(fields.looks_like_number, texts)):
        blank = set() if headers.is_export(table) else unreported_among(texts)

        def word(i: int) -> Any:
            return None if texts[i] in blank else fields.moderator_value(texts[i])

        return _converted(header, header, column, word, problems)
    values, unreadable = table.parse(header)
    numbers = values.tolist()
    numeric = all(isinstance(problem, AmbiguousNumberError) for problem in unreadable.values())
    # `none` beside 1 and 2 may be a category; `NR` is not.
    gaps = {text for text in texts if is_unreported(text)} if numeric else MISSING_TEXT

    def value(i: int) -> Any:
        cell, number = texts[i], numbers[i]
        listed = not commas and "," in cell and decimal_marks([cell]) == ","
        if math.isfinite(number) and not listed and fields.is_quantity(cell, number):
            return number + 0.0
        if numeric and i in unreadable:
            raise unreadable[i]
        return None if cell in gaps else fields.text_value(cell)

    return _converted(header, header, column, value, problems)
