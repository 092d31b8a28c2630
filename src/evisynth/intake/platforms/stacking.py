"""Several files' rows as one table, in which each row still knows its file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from evisynth.core.arrays import Ints
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.notes import Note
from evisynth.intake.cells import AmbiguousNumberError, cell_text, name_key, tidy
from evisynth.intake.column import Column
from evisynth.intake.tables import Table

FILE = "file"


@dataclass(frozen=True)
class Stacked(Table):
    files: Column | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)  # the headers that ours replaced

    def find(self, name: str, option: str = "--column") -> str:
        return super().find(name if name in self.columns else self.aliases.get(name, name), option)

    def take(self, rows: Sequence[int]) -> "Stacked":
        taken = super().take(rows)
        files = self.files and self.files.take(rows)
        return replace(self, columns=taken.columns, lines=taken.lines, files=files)

    def place(self, row: int) -> str:
        return f"{super().place(row)} of '{self.files[row]}'" if self.files else super().place(row)


def repeated(texts: Sequence[str], counts: Ints) -> Column:
    return replace(column := tidied(texts), codes=np.repeat(column.codes, counts))


def _whole(text: str) -> str:
    """Item 4 is written 4.0 in any file where its column has a gap."""
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text


def tidied(texts: Sequence[str]) -> Column:
    column = Column.of(texts)
    clean = Column.of([_whole(tidy(text)) for text in column.texts])
    return Column(clean.cells, clean.codes[column.codes])


def with_points(table: Table, header: str) -> Column:
    """Numbers with a decimal point and no thousands mark, whatever the file's own habit."""
    column = table.columns[header]
    marks = "," if table.delimiter == "," and table.decimal != "," else ",."
    if isinstance(column.cells, np.ndarray) or not any(m in "".join(column.texts) for m in marks):
        return column
    values, problems = table.parse(header)
    for i, problem in problems.items():
        if isinstance(problem, AmbiguousNumberError):
            table.numbers(header, np.flatnonzero(column.codes == i))
    if 2 * len(problems) > len(values):
        return column
    texts = [
        cell_text(value) if np.isfinite(value) and ("," in text or "." in text) else text
        for text, value in zip(column.texts, values.tolist(), strict=True)
    ]
    clean = Column.of(texts)
    return Column(clean.cells, clean.codes[column.codes])


def stacked(tables: Mapping[str, Table], notes: list[str]) -> Stacked:
    """Columns are matched by name. One that a file lacks is empty in its rows."""
    headers: dict[str, dict[str, str]] = {}
    spellings: dict[str, str] = {}
    for file, table in tables.items():
        for header in table.columns:
            name = spellings.setdefault(name_key(header), header)
            name = header if name in table.columns else name
            headers.setdefault(name, {})[file] = header
    if not any(len(own) == len(tables) for own in headers.values()):
        first, *_, last = tables
        raise EvisynthError(
            f"The files from '{first}' to '{last}' have no column in common.",
            "Give only the files of results, each with its header.",
        )
    columns = {}
    for name, own in headers.items():
        known: dict[str, int] = {}
        codes = []
        for file, table in tables.items():
            column = with_points(table, own[file]) if file in own else Column.of([""] * len(table))
            places = [known.setdefault(_whole(text), len(known)) for text in column.texts]
            codes.append(np.array(places)[column.codes])
        columns[name] = Column(list(known), np.concatenate(codes))
        if lacking := [file for file in tables if file not in own]:
            text = f"{len(lacking)} of {len(tables)} files lack the column {name}."
            notes.append(Note(text, f"It is empty in the rows of {one_of(lacking, 3)}."))
    files = repeated(list(tables), np.array([len(table) for table in tables.values()]))
    lines = [line for table in tables.values() for line in table.lines]
    return Stacked(f"The {len(tables)} files", columns, lines, ",", ".", files=files)
