"""A table's column. Each distinct cell is kept once, and a typed file's numbers stay numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from evisynth.core.arrays import Ints
from evisynth.intake.cells import MISSING_TEXT, Cell, cell_text


@dataclass(frozen=True, eq=False)
class Column(Sequence[str]):
    """As a sequence, each row's text."""

    cells: list[Cell] | NDArray[Any]  # the distinct ones; an array if all are typed numbers
    codes: Ints  # each row's position among them

    @staticmethod
    def of(cells: Sequence[Cell]) -> "Column":
        position = dict(zip(dict.fromkeys(cells), count()))
        codes = np.fromiter(map(position.__getitem__, cells), np.intp, len(cells))
        return Column(list(position), codes)

    def take(self, rows: Sequence[int] | Ints) -> "Column":
        used, codes = np.unique(self.codes[np.asarray(rows, np.intp)], return_inverse=True)
        if isinstance(self.cells, np.ndarray):
            return Column(self.cells[used], codes)
        return Column([self.cells[i] for i in used.tolist()], codes)

    @cached_property
    def texts(self) -> list[str]:
        """Of the distinct cells."""
        cells = self.cells.tolist() if isinstance(self.cells, np.ndarray) else self.cells
        return list(map(cell_text, cells))

    @cached_property
    def blank(self) -> NDArray[np.bool_]:
        """Which distinct cells hold no value."""
        if isinstance(self.cells, np.ndarray):
            return np.array(np.isnan(self.cells))
        return np.array([cell in MISSING_TEXT for cell in self.cells], dtype=bool)

    def is_filled(self) -> NDArray[np.bool_]:
        """Which rows have anything at all in them."""
        if isinstance(self.cells, np.ndarray):
            return ~self.blank[self.codes]
        return np.array([cell != "" for cell in self.cells], dtype=bool)[self.codes]

    def __len__(self) -> int:
        return len(self.codes)

    def __iter__(self) -> Iterator[str]:
        return map(self.texts.__getitem__, self.codes.tolist())

    @overload
    def __getitem__(self, row: int) -> str: ...
    @overload
    def __getitem__(self, row: slice) -> list[str]: ...
    def __getitem__(self, row: int | slice) -> str | list[str]:
        if isinstance(row, slice):
            return [self.texts[code] for code in self.codes[row].tolist()]
        cell = self.cells[int(self.codes[row])]  # one row should not cost every cell's text
        return cell_text(cell.item() if isinstance(cell, np.generic) else cell)
