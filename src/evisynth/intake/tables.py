"""The one reader for every table that a user gives: estimates, trials or samples."""

import math
import os
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from evisynth.core.arrays import Floats, Ints
from evisynth.core.errors import EvisynthError
from evisynth.core.notes import Note
from evisynth.core.spreadsheet import unguard_formula
from evisynth.core.text import find_name
from evisynth.intake import files, frames, workbooks
from evisynth.intake.cells import Cell, cell_text, decimal_marks, name_key, parse_number, tidy
from evisynth.intake.column import Column
from evisynth.intake.layout import MAX_COLUMNS, Rows, footnotes_from, sheet_rows, text_rows

if TYPE_CHECKING:
    import pandas as pd

type TableSource = str | os.PathLike[str] | pd.DataFrame

ROW_NAMES = "(row names)"
_BATCH = 500  # rows


@dataclass(frozen=True)
class Table:
    """Cells by column, with stray spaces and empty rows gone."""

    name: str  # for messages
    columns: Mapping[str, Column]
    lines: Sequence[int]  # where each row is in its file
    delimiter: str | None = None  # None where the file has typed cells
    decimal: str | None = None  # as the user declared it
    notes: tuple[str, ...] = ()  # on how it was read
    is_frame: bool = False  # its names cannot be a row of values

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Sequence[int]) -> "Table":
        columns = {header: column.take(rows) for header, column in self.columns.items()}
        return replace(self, columns=columns, lines=[self.lines[row] for row in rows])

    def with_columns(self, columns: Mapping[str, Sequence[Cell] | None]) -> "Table":
        """With these columns added or replaced, and those given as None dropped."""
        made = {header: Column.of(cells) for header, cells in columns.items() if cells is not None}
        kept = {h: c for h, c in self.columns.items() if columns.get(h, c) is not None}
        return replace(self, columns=kept | made)

    def row_values(self, column: str) -> Floats:
        """`values` for each row."""
        return self.values(column)[self.columns[column].codes]

    def place(self, row: int) -> str:
        return f"{'line' if self.delimiter else 'row'} {self.lines[row]}"

    def find(self, name: str, option: str = "--column") -> str:
        """The header that the user means by a name."""
        if name not in self.columns:
            matches = [header for header in self.columns if name_key(header) == name_key(name)]
            if len(matches) == 1:
                return matches[0]
        return find_name(name, self.columns, option)

    def parse(self, column: str) -> tuple[Floats, dict[int, EvisynthError]]:
        """`values`, and by position among the distinct cells why some have no number."""
        cells, problems = self.columns[column].cells, {}
        if isinstance(cells, np.ndarray) and not np.isinf(cells).any():
            return cells.astype(np.float64), {}
        texts = [cell for cell in cells if isinstance(cell, str)]
        decimal = self._decimal_mark(texts)
        if decimal == "." and "_" not in "".join(texts):
            with suppress(ValueError):  # most columns hold nothing but plain numbers
                plain = np.array([float(cell) if cell != "" else 0.0 for cell in cells])
                if np.isfinite(plain).all():
                    return np.where([cell == "" for cell in cells], np.nan, plain), {}
        values: list[float | None] = []
        for i, cell in enumerate(cells):
            try:
                if isinstance(cell, str) or not math.isfinite(cell):
                    text = cell_text(cell)
                    mark = decimal if self.delimiter or "," in text else "."
                    values.append(parse_number(text, mark))
                else:
                    values.append(cell)
            except EvisynthError as problem:
                problems[i] = problem.with_traceback(None)
                values.append(math.inf)
        return np.array(values, dtype=np.float64), problems

    def values(self, column: str) -> Floats:
        """Each distinct cell's number: NaN if it is missing, and infinite if it is other text."""
        return self.parse(column)[0]

    def numbers(self, column: str, rows: Sequence[int] | Ints | None = None) -> Floats:
        """A column, or some rows of it, with NaN for missing. Any other text is refused."""
        values, problems = self.parse(column)
        chosen = np.arange(len(self)) if rows is None else np.asarray(rows, np.intp)
        codes = self.columns[column].codes[chosen]
        if len(bad := np.flatnonzero(np.isinf(values[codes]))):
            more = f" The same holds for {len(bad) - 1:,} more rows." if len(bad) > 1 else ""
            place, problem = self.place(chosen[bad[0]]), problems[codes[bad[0]]]
            raise EvisynthError(f"{self.name}, {place}, {column}: {problem.note}{more}")
        return values[codes]

    def _decimal_mark(self, cells: list[str]) -> str | None:
        """What the column shows, or else the table; None where 1.234 or 1,234 stays in doubt."""
        if self.decimal:
            return self.decimal
        if marks := decimal_marks(cells):
            return marks if len(marks) == 1 else None
        text = "".join(cells)
        if "," not in text and ("." not in text or self.delimiter == ","):
            return "."
        if len(self._marks) == 1:
            return self._marks if self._marks in text or self._marks == "." else None
        return None if "," in text or self.delimiter == ";" else "."

    @cached_property
    def _marks(self) -> str:
        return decimal_marks(text for column in self.columns.values() for text in column.texts)


def column_choices(column: str | Sequence[str] | Mapping[str, str] | None) -> dict[str, str]:
    """`--column FIELD=HEADER`, once or several times, as {field: header}."""
    if isinstance(column, Mapping):
        return {str(field): str(header or "") for field, header in column.items()}
    choices = {}
    for text in [column] if isinstance(column, str) else column or ():
        field, equals, header = text.partition("=")
        if not equals or field.strip() in choices:
            raise EvisynthError(f"--column '{text}': name each field once, like se=SE_diff.")
        choices[field.strip()] = header.strip()
    return choices


def read_table(
    source: TableSource,
    names: Iterable[str] = (),
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    max_rows: int = files.MAX_ROWS,
) -> Table:
    """A file or data frame. Its header is the early row that holds the most of `names`."""
    if decimal not in (None, ".", ","):
        raise EvisynthError(f"'{decimal}' is not a decimal mark.", "Give --decimal . or ,")
    if not isinstance(source, str | os.PathLike):
        return _from_frame("The data frame", source, decimal, max_rows)
    path, keys = Path(source), {name_key(name) for name in names}
    name, suffix = f"'{path}'", path.suffix.lower()
    files.check_file(path)
    if suffix in frames.ENDINGS:
        return _from_frame(name, frames.data_frame(path, sheet, encoding), decimal, max_rows)
    if suffix in workbooks.ENDINGS:
        rows = sheet_rows(name, workbooks.workbook_sheets(path, sheet, max_rows), keys)
        return _collect(name, rows, keys, max_rows, None, decimal)
    if sheet is not None:
        raise EvisynthError(f"{name} has no sheets.", "Leave out --sheet.")
    try:
        text = files.text_of(path, encoding, max_rows)
        delimiter, rows = text_rows(name, text, keys, decimal)
        table = _collect(name, rows, keys, max_rows, delimiter, decimal)
        if encoding is None and not (guess := text().encoding).lower().startswith("utf"):
            cells = chain(table.columns, *(column.texts for column in table.columns.values()))
            if not all(map(str.isascii, cells)):
                remedy = "If its letters look wrong, name another with --encoding."
                note = Note(f"The file was read as {guess}.", remedy, kind="assumed")
                return replace(table, notes=(note, *table.notes))
        return table
    except UnicodeError as failure:
        raise EvisynthError(
            f"{name} cannot be decoded ({failure}).", "Name its encoding with --encoding."
        ) from None


def _from_frame(name: str, frame: "pd.DataFrame", decimal: str | None, max_rows: int) -> Table:
    if not hasattr(frame, "reset_index") or not hasattr(frame, "columns"):
        raise EvisynthError(f"A {type(frame).__name__} is no table. Give a path or a DataFrame.")
    if len(frame) > max_rows:
        raise files.too_many_rows(name, max_rows)
    found = frames.frame_columns(frame)
    cells = [column for _, column in found]
    kept = np.flatnonzero(np.any([column.is_filled() for column in cells], axis=0))
    if len(kept) < len(frame):
        cells = [column.take(kept) for column in cells]
    columns = _named(name, [tidy(header) for header, _ in found], cells)
    return Table(
        name,
        columns,
        array("q", (kept + 1).astype(np.int64).tobytes()),
        None,
        decimal,
        is_frame=True,
    )


class _Coder:
    """Numbers a column's distinct cells as they come, so that each is cleaned only once."""

    def __init__(self) -> None:
        self.numbers: dict[Cell, int] = defaultdict(count().__next__)
        self.codes = array("i")

    def extend(self, cells: Iterable[Cell]) -> None:
        self.codes.extend(map(self.numbers.__getitem__, cells))

    def column(self, guarded: bool) -> Column:
        """Only text files are `guarded`: they hide formulas behind an apostrophe."""
        cells: list[Any] = list(self.numbers)
        if {*map(type, cells)} == {str} and (text := "".join(cells)).isascii() and "'" not in text:
            clean = Column.of(list(map(str.strip, cells)))
        else:
            clean = Column.of([_cleaned(c, guarded) if isinstance(c, str) else c for c in cells])
        return Column(clean.cells, clean.codes[np.array(self.codes, np.intp)])


def _cleaned(cell: str, guarded: bool) -> str:
    text = tidy(cell)
    return unguard_formula(text) if text[:1] == "'" and guarded else text


def _collect(
    name: str, rows: Rows, keys: set[str], max_rows: int, delimiter: str | None, decimal: str | None
) -> Table:
    header = [_cleaned(cell_text(cell), bool(delimiter)) for cell in next(rows, (0, []))[1]]
    if len(header) > MAX_COLUMNS:
        raise EvisynthError(f"{name} is over the limit of {MAX_COLUMNS:,} columns. Drop some.")
    width = len(header)
    coders = [_Coder() for _ in header]
    lines = array("l")
    notes: list[str] = []
    following = list(islice(rows, _BATCH))
    while batch := following:
        following = list(islice(rows, _BATCH))
        if len(following) < _BATCH:
            batch, following = batch + following, []
            if (end := footnotes_from(batch, width)) < len(batch):
                place = f"{'line' if delimiter else 'row'} {batch[end][0]}"
                notes.append(f"The text under the table, from {place} on, was left out.")
                del batch[end:]
        kept = []
        for line, row in batch:
            if row and (str(row[0]).strip() or "".join(map(str, row)).strip()):
                kept.append(row if len(row) == width else _fit(name, line, row, header, delimiter))
                lines.append(line)
        for coder, cells in zip(coders, zip(*kept, strict=True), strict=False):
            coder.extend(cells)
        if len(lines) > max_rows:
            raise files.too_many_rows(name, max_rows)
    columns = _named(name, header, [coder.column(bool(delimiter)) for coder in coders], keys)
    return Table(name, columns, lines, delimiter, decimal, tuple(notes))


def _fit(
    name: str, line: int, row: Sequence[Cell], header: list[str], delimiter: str | None
) -> list[Cell]:
    width = len(header)
    short = delimiter == " " and any(header[len(row) :])  # spaces cannot show an empty cell
    if short or "".join(map(str, row[width:])).strip():
        raise EvisynthError(
            f"{name}, line {line} has {len(row)} cells, and the header {width}. Put quotation "
            f"marks around a cell that holds {delimiter!r}, and write NA in an empty one."
        )
    return [*row, *[""] * width][:width]


def _named(
    name: str, header: list[str], columns: list[Column], keys: set[str] | None = None
) -> dict[str, Column]:
    """Different columns with one name are refused if it is among the keys, or else numbered."""
    if not columns or not columns[0]:
        raise EvisynthError(f"{name} has no rows. Give a header, and the values below it.")
    named: dict[str, Column] = {}
    first = dict(zip(reversed(header), reversed(columns), strict=True))
    pairs = zip(header, columns, strict=True)
    repeated = {t for t, cells in pairs if t and first[t] is not cells and [*first[t]] != [*cells]}
    for position, (title, cells) in enumerate(zip(header, columns, strict=True), 1):
        if not title and not cells.is_filled().any():
            continue
        if title in repeated:
            if keys is None or name_key(title) in keys:
                text = f"{name} has two different columns named '{title}'."
                raise EvisynthError(text, "Rename one.")
            title = f"{title} (column {position})"
        named.setdefault(title or (f"column {position}" if named else ROW_NAMES), cells)
    return named
