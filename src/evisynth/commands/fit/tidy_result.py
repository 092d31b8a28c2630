"""The result of `trials`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from evisynth.commands.common.result import Result
from evisynth.core.plain import NOT_IN_JSON
from evisynth.core.spreadsheet import guard_formula
from evisynth.core.text import as_number
from evisynth.intake import tables
from evisynth.render.blocks import Block, Cell, Detail, Quantities, Section, Table, Text
from evisynth.render.numbers import count, counted, number, percent

if TYPE_CHECKING:
    import pandas as pd

_LABELS = ("subject", "item", "condition", "experiment", "word", "file")
_HEADINGS = {"accuracy": "Lost: accuracy", "wrong answer": "Lost: wrong", "limits": "Lost: times"}
_SHOWN = 8  # rows
_BATCH = 10_000
_QUOTED = re.compile('[,"\r\n]')


@dataclass(frozen=True)
class Exclusion:
    rule: str
    unit: str  # what it counts: a trial, or one time of a word or a region
    count: int
    of: int
    by_condition: Mapping[str, int]
    text: str


@dataclass(frozen=True)
class Tally:
    """One condition's or participant's data, before any exclusion."""

    name: str
    trials: int
    accuracy: float | None
    median_rt: float | None
    kept: int  # trials that still have a row


@dataclass(frozen=True, kw_only=True)
class TrialTable(Result):
    """`to_frame()` gives the table, and `fit` takes this result as it is."""

    platform: str | None
    files: Sequence[str]
    rows: int
    trials: int
    subjects: int | None
    items: int | None
    columns: Sequence[str]
    withheld: Sequence[str]
    exclusions: Sequence[Exclusion]
    conditions: Sequence[Tally]
    participants: Sequence[Tally]
    output: Path | None
    table: tables.Table = field(metadata=NOT_IN_JSON)

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        found = {}
        for header, column in self.table.columns.items():
            values = self.table.values(header)
            is_whole = np.isfinite(values).all() and (values == np.round(values)).all()
            # The subjects 01 and 1 are two.
            changes = header in _LABELS and column.texts != [f"{value:.0f}" for value in values]
            if np.isinf(values).any() or changes:
                found[header] = np.array([text or None for text in column.texts], dtype=object)
            else:
                found[header] = values.astype(np.int64) if is_whole else values
            found[header] = found[header][column.codes]
        return pd.DataFrame(found)

    def to_csv(self) -> str:
        def safe(text: str) -> str:
            text = text if as_number(text) is not None else guard_formula(text)
            return '"{}"'.format(text.replace('"', '""')) if _QUOTED.search(text) else text

        columns = self.table.columns  # each distinct cell is quoted once
        parts = [",".join(map(safe, columns))]
        texts = [(np.array([*map(safe, c.texts)], dtype=object), c.codes) for c in columns.values()]
        for start in range(0, self.rows, _BATCH):
            cells = (own[codes[start : start + _BATCH]].tolist() for own, codes in texts)
            parts.append("\n".join(map(",".join, zip(*cells, strict=True))))
        return "\n".join([*parts, ""])

    def view(self) -> Section:
        source = self.files[0] if len(self.files) == 1 else counted(len(self.files), "file")
        sizes = (self.subjects, "participant"), (self.items, "item"), (self.trials, "trial")
        lines: list[tuple[str, Cell]] = [
            ("Read", f"{source} ({self.platform or 'table'})" if self.files else "a data frame"),
            ("Table", ", ".join(counted(n, what) for n, what in (*sizes, (self.rows, "row")) if n)),
            ("Columns", ", ".join(self.columns)),
            *([("Written to", str(self.output))] if self.output else []),
        ]
        first = [
            [column[row] for column in self.table.columns.values()]
            for row in range(min(self.rows, _SHOWN))
        ]
        details: list[Block] = [Table("The first rows", self.columns, first)]
        if self.participants:
            details.insert(0, self._tallies("Participant", self.participants, ()))
        blocks: list[Block] = [
            Quantities(lines),
            self._tallies("Condition", self.conditions, self.exclusions),
            *(Text(rule.text.partition(" (")[0].rstrip(".") + ".") for rule in self.exclusions),
            Detail(details),
        ]
        return Section("Trials", blocks)

    def _tallies(self, name: str, tallies: Sequence[Tally], rules: Sequence[Exclusion]) -> Table:
        columns: dict[str, list[Cell]] = {name: [one.name for one in tallies]}
        columns["Trials"] = [count(one.trials) for one in tallies]
        if any(one.accuracy is not None for one in tallies):
            columns["Correct"] = [percent(one.accuracy) for one in tallies]
        if any(one.median_rt is not None for one in tallies):
            columns["Median rt"] = [number(one.median_rt) for one in tallies]
        for rule in rules:
            columns[_HEADINGS[rule.rule]] = [
                count(rule.by_condition.get(one.name, 0)) for one in tallies
            ]
        if self.exclusions:
            columns["Kept"] = [count(one.kept) for one in tallies]
        return Table(f"{name}s", list(columns), list(zip(*columns.values(), strict=True)))
