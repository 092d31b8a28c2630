"""Estimates as flat tables for other programs, in which users' text stays text."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any, get_args

from evisynth.core.estimate import Estimate
from evisynth.core.spreadsheet import guard_formula
from evisynth.core.structure import annotations, further_fields, sparse, with_further
from evisynth.core.text import find_name
from evisynth.intake.cells import MISSING_TEXT
from evisynth.intake.fields import looks_like_number
from evisynth.intake.headers import COMPONENTS, FIELD, MODERATOR, REPORTED, SCALE, is_known
from evisynth.intake.reading import NO_SCALE

Columns = dict[str, list[Any]]  # None is an empty cell

SHEET = "estimates"

_DETAILS = ("paper", "sample", "subjects", "items", "baseline")
_RECORD = ("excluded", "imputed", "bound", "citation", "location", "note")


def _names(mappings: Iterable[Iterable[str]]) -> Iterable[str]:
    return dict.fromkeys(name for mapping in mappings for name in mapping)


def _fields(rows: Sequence[Estimate], names: Iterable[str]) -> Columns:
    return {name: [getattr(row, name) or None for row in rows] for name in names}


def _moderators(rows: Sequence[Estimate]) -> Columns:
    """A prefix keeps a moderator from being read back as a field, or its text as a number."""
    columns = {}
    for name in _names(row.moderators for row in rows):
        cells = [row.moderators.get(name) for row in rows]
        numberlike = any(isinstance(cell, str) and looks_like_number(cell) for cell in set(cells))
        numberlike |= {str, float} <= set(map(type, cells))
        plain = not (is_known(name) or numberlike or ":" in name or name.startswith("("))
        columns[name if plain else MODERATOR + name] = cells
    return columns


def _further(rows: Sequence[Estimate]) -> Columns:
    """A field that is more than one number or text is written as JSON."""

    def cell(value: Any) -> Any:
        if not value and value != 0:
            return None
        is_single = type(value) in (str, int, float)
        return value if is_single else json.dumps(sparse(value), ensure_ascii=False)

    columns = {FIELD + name: list(map(attrgetter(name), rows)) for name in further_fields(Estimate)}
    return {
        h: list(map(cell, values)) for h, values in columns.items() if any(values) or 0 in values
    }


def with_fields(row: Estimate, cells: Mapping[str, str]) -> Estimate:
    """With what an export holds in its `field:` columns, by header."""
    data = {}
    for header, cell in cells.items():
        name = find_name(header.removeprefix(FIELD), further_fields(Estimate), header, "field")
        if cell not in MISSING_TEXT:
            data[name] = cell
            with suppress(ValueError):
                if str not in get_args(annotations(Estimate)[name]):
                    data[name] = json.loads(cell)
    return with_further(row, data)


def _filled(columns: Columns) -> Columns:
    return {name: cells for name, cells in columns.items() if cells.count(None) < len(cells)}


def full_table(rows: Sequence[Estimate], scale: str = NO_SCALE) -> Columns:
    """Every field, under headers that `import` reads back."""
    main: Columns = {"study": [row.study for row in rows]}
    for name in ("estimate", "se"):
        main[name] = [None if row.is_incomplete else getattr(row, name) for row in rows]
    components = {
        header: [row.components and getattr(row.components, name) for row in rows]
        for header, name in COMPONENTS.items()
    }
    reported: Columns = {
        REPORTED + name: [row.reported.get(name) for row in rows]
        for name in _names(row.reported for row in rows)
    }
    reported[REPORTED + "coding"] = [None if row.coding == 0.5 else row.coding for row in rows]
    reported[REPORTED + "reversed"] = [row.reversed or None for row in rows]
    described = _fields(rows, _DETAILS) | _moderators(rows) | _fields(rows, _RECORD)
    if any(described["paper"]):  # an empty cell would be read as the paper above it
        described["paper"] = [paper or "NA" for paper in described["paper"]]
    scales = {SCALE: [None if scale == NO_SCALE else scale] * len(rows)}
    return main | _filled(described | components | reported | _further(rows) | scales)


def metafor_table(rows: Sequence[Estimate]) -> Columns:
    """For `rma(yi, vi, slab = slab)`. `sample` is a number that is unique across papers."""
    samples = {key: n for n, key in enumerate(dict.fromkeys(row.sample_key for row in rows), 1)}
    main: Columns = {
        "slab": [row.study for row in rows],
        "yi": [row.estimate for row in rows],
        "vi": [row.se**2 for row in rows],
        "sei": [row.se for row in rows],
    }
    details = _fields(rows, _DETAILS) | {"sample": [samples[row.sample_key] for row in rows]}
    return main | _filled(details | _moderators(rows))


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    return "yes" if cell is True else str(cell).removesuffix(".0")


def csv_text(columns: Columns, missing: str = "") -> str:
    def text(cell: Any) -> str:
        if isinstance(cell, str):
            return guard_formula(cell)
        return missing if cell is None else _text(cell)

    def texts(cells: list[Any]) -> Iterable[str]:
        """Each distinct cell is worded once."""
        return map({cell: text(cell) for cell in set(cells)}.__getitem__, cells)

    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(map(guard_formula, columns))
    writer.writerows(zip(*map(texts, columns.values()), strict=True))
    return output.getvalue()


class _AllDigits(float):
    """XlsxWriter formats a number to 16 digits, and some floats need 17."""

    def __format__(self, spec: str) -> str:
        return float.__repr__(self)


def workbook_bytes(columns: Columns) -> bytes:
    import xlsxwriter

    output = io.BytesIO()
    with xlsxwriter.Workbook(output, {"in_memory": True}) as book:
        sheet, bold = book.add_worksheet(SHEET), book.add_format({"bold": True})
        sheet.freeze_panes(1, 1)
        for column, (header, cells) in enumerate(columns.items()):
            sheet.write_string(0, column, header, bold)
            widths = (len(cell) for cell in (header, *cells[:200]) if isinstance(cell, str))
            sheet.set_column(column, column, min(max(*widths, 10) + 2, 40))
            for row, cell in enumerate(cells, 1):
                if isinstance(cell, str) or cell is True:
                    sheet.write_string(row, column, "yes" if cell is True else cell)
                elif cell is not None:
                    sheet.write_number(row, column, _AllDigits(cell))
    return output.getvalue()
