"""The trials that a model is fitted to: chosen by --where, complete, and read by column."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from evisynth.core.arrays import Floats, Ints
from evisynth.core.errors import EvisynthError
from evisynth.core.text import as_number
from evisynth.design.cells import combined
from evisynth.design.variables import Factor
from evisynth.design.where import Cells, Condition, Mask, Where, select
from evisynth.intake.cells import cell_text, name_key, refuse_error
from evisynth.intake.tables import Table
from evisynth.intake.trial_columns import USUAL
from evisynth.render.numbers import counted

_LAG = re.compile(r"lag\((.+?)(?:, (\d+))?\)")


@dataclass
class Trials:
    """Some rows of a table. `renamed` maps a formula's names to headers."""

    table: Table
    renamed: Mapping[str, str]
    rows: Ints
    exclusions: list[str] = field(default_factory=list)  # what was left out, in sentences
    files: tuple[Path, ...] = ()
    _cells: dict[str, Cells] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._factors: dict[tuple[str, int], Factor] = {}

    def part(self, kept: Mask | slice = slice(None)) -> "Trials":
        return replace(self, rows=self.rows[kept], exclusions=list(self.exclusions))

    def drop(self, rows: Mask, sentence: str) -> None:
        if rows.any():
            self.rows = self.rows[~rows]
            self.exclusions.append(sentence)

    def __len__(self) -> int:
        return len(self.rows)

    def header(self, name: str, option: str = "--formula") -> str:
        if name in self.renamed:
            return self.table.find(self.renamed[name])
        return self.table.find(name, option)

    def cells(self, name: str, option: str = "--formula") -> Cells:
        if name not in self.table.columns and (lag := _LAG.fullmatch(name)):
            if name not in self._cells:
                self._cells[name] = self._lagged(name, lag[1], int(lag[2] or 1))
            return self._cells[name]
        header = self.header(name, option)
        if header not in self._cells:
            column = self.table.columns[header]

            def text(i: int) -> str:
                return "" if column.blank[i] else cell_text(column.cells[i])

            self._cells[header] = Cells(header, column.codes, self.table.values(header), text)
        return self._cells[header]

    def _lagged(self, name: str, inner: str, steps: int) -> Cells:
        """From the whole table, since --where may leave out the words that come before."""
        whole = replace(self, rows=np.arange(len(self.table)))
        cells, earlier = self.cells(inner), _earlier_rows(whole, steps)
        if whole.is_numeric(inner):
            whole.numbers(inner)  # a typo is refused at its own line
        gap = len(cells.numbers)
        codes, numbers = np.append(cells.codes, gap)[earlier], np.append(cells.numbers, np.nan)
        return Cells(name, codes, numbers, lambda i: "" if i == gap else cells.text(i))

    def usual(self, field: str) -> str | None:
        """The header that --column or custom gives a field."""
        if field in self.renamed:
            return self.header(field) if self.renamed[field] else None
        return next(iter(self.named(USUAL[field])), None)

    def named(self, keys: Sequence[str]) -> list[str]:
        headers = {name_key(header): header for header in reversed(list(self.table.columns))}
        return [headers[key] for key in keys if key in headers]

    def combined(self, names: Sequence[str | None]) -> Ints:
        """A number from 0 for each combination of these columns' values."""
        codes = [self.cells(name).codes[self.rows] for name in names if name]
        return combined(codes) if codes else np.zeros(len(self), dtype=np.intp)

    def _used(self, cells: Cells) -> Ints:
        return np.flatnonzero(np.bincount(cells.codes[self.rows]))

    def place(self, row: int) -> str:
        return self.table.place(int(self.rows[row]))

    def is_numeric(self, name: str) -> bool:
        """Also where a few cells are not, so that a typo is refused and never makes a factor."""
        cells = self.cells(name)
        used = self._used(cells)
        numbers, words = (used[test(cells.numbers[used])] for test in (np.isfinite, np.isinf))
        if len(words) and not len(numbers):  # 1,234 in doubt of its decimal mark is no word
            return all(re.fullmatch(r"-?\d+[.,]\d{3}", cells.text(i)) for i in words)
        return len(numbers) > len(words)

    def numbers(self, name: str, rows: Ints | None = None) -> Floats:
        cells, rows = self.cells(name), self.rows if rows is None else rows
        values = cells.numbers[cells.codes[rows]]
        if np.isinf(values).any():
            # This refuses, naming the line and the cell.
            self.table.numbers(self.header(_LAG.sub(r"\1", cells.name)), rows)
        return values

    def factor(self, name: str) -> Factor:
        """With its levels in numerical, else alphabetical, order: the rows' order never matters."""
        cells = self.cells(name)
        key = cells.name, len(self.rows)  # rows are only ever taken away
        if key not in self._factors:
            texts = {i: cells.text(i) for i in self._used(cells).tolist()}
            for text in texts.values():
                refuse_error(text, f"A cell of {cells.name}")
            levels = {text: n for n, text in enumerate(sorted({*texts.values()}, key=_order))}
            position = np.empty(len(cells.numbers), dtype=np.intp)
            position[list(texts)] = [levels[text] for text in texts.values()]
            self._factors[key] = Factor(position[cells.codes[self.rows]], tuple(levels))
        return self._factors[key]

    def select(self, where: Where) -> None:
        cells_of = partial(self.cells, option="--where")
        self.rows = select(where, len(self.table), cells_of, "row", self._check)

    def _check(self, condition: Condition, rows: Ints) -> None:
        """Neither a misspelt value nor a mistyped number may pass unseen."""
        cells = self.cells(condition.column)
        if condition.is_ordering:
            self.numbers(condition.column, rows)
        for value in condition.absent(cells):
            if condition.relation == "=" or as_number(value) is None:
                raise EvisynthError(
                    f"--where {condition}: no row has '{value}'. "
                    f"{cells.name} has {cells.listed(self.rows)}."
                )

    def drop_missing(self, numeric: Sequence[str], others: Sequence[str]) -> None:
        counts, missing = [], np.zeros(len(self), dtype=bool)
        for name in dict.fromkeys([*numeric, *others]):
            cells = self.cells(name)
            lacking = np.isnan(cells.numbers)
            if name not in numeric:  # "none" is a level like any other
                lacking[lacking] = [not cells.text(i) for i in np.flatnonzero(lacking).tolist()]
            own = lacking[cells.codes[self.rows]]
            missing |= own
            if own.any():
                counts.append(f"{np.count_nonzero(own):,} in {cells.name}")
        if missing.all():
            raise EvisynthError(
                f"Every row has a missing value ({', '.join(counts)}).",
                "Check the columns and --where.",
            )
        left_out = counted(int(missing.sum()), "row")
        self.drop(missing, f"Left out for missing values: {left_out} ({', '.join(counts)}).")


def _order(text: str) -> tuple[float, str, str]:
    number = as_number(text)
    return (np.inf if number is None else number, text.casefold(), text)


def _earlier_rows(trials: Trials, steps: int) -> Ints:
    """For each row, the one so many words or regions earlier in its trial, or −1."""
    ordered = filter(None, map(trials.usual, ("position", "region")))
    if (header := next(filter(trials.is_numeric, ordered), None)) is None:
        raise EvisynthError(
            "lag() needs the order within a trial, and there is no numbered position or region.",
            "Name that column with `--column position=HEADER`.",
        )
    values = trials.cells(header).numbers[trials.cells(header).codes]
    rows = np.flatnonzero(np.isfinite(values))
    places, place = np.unique(values[rows], return_inverse=True)
    names = [*map(trials.usual, ("subject", "item", "condition", "experiment", "measure"))]
    for more in ([], trials.named(("trial", "trialnumber", "trialno", "trialindex", "block"))):
        keys = trials.combined(names + more)[rows] * (len(places) + steps) + place
        if np.diff(keys[order := np.argsort(keys)]).all():
            break
    else:
        raise EvisynthError(
            f"lag() cannot tell the trials apart: a subject has an item's {header} twice.",
            "Add a column named trial.",
        )
    at = order[np.searchsorted(keys[order], keys - steps)]
    earlier = np.full(len(trials), -1)
    earlier[rows] = np.where(keys[at] == keys - steps, rows[at], -1)
    return earlier
