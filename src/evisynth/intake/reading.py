"""A table on its way to estimates: what each step has learnt about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evisynth.design.where import Cells, Mask, Where, parse_where
from evisynth.intake.cells import MISSING_TEXT, name_key
from evisynth.intake.tables import Table

NO_SCALE = "units"


@dataclass
class Reading:
    table: Table
    choices: dict[str, str]  # {field: header}, by the user or by the file's format
    scale: str | None
    common: dict[str, Any]  # typed fields that hold for every row
    where: Where = ()
    needs_estimates: bool = True  # or else it is read for what was coded, with any faults
    mapping: dict[str, str] = field(default_factory=dict)  # {field: header}, once it is settled
    notes: list[str] = field(default_factory=list)

    def header(self, *keys: str) -> str | None:
        """The column with the first of these names, as `name_key` spells them."""
        by_key = {name_key(header): header for header in reversed(list(self.table.columns))}
        return next((by_key[key] for key in keys if key in by_key), None)

    def texts(self, *keys: str) -> list[str]:
        """That column's cells, with those that are missing empty. Without it, all are."""
        header = self.header(*keys)
        cells = self.table.columns[header] if header else [""] * len(self.table)
        return ["" if cell in MISSING_TEXT else cell for cell in cells]

    def prefer(self, choices: Mapping[str, str | None]) -> None:
        """A format's own columns, where the user has named no other."""
        taken = set(map(name_key, filter(None, self.choices.values())))
        for name, header in choices.items():
            if not header or name_key(header) not in taken:
                self.choices.setdefault(name, header or "")

    def wanted(self) -> Mask:
        """The rows that may meet `where`. What is still to be derived rules none out."""
        passing = np.ones(len(self.table), dtype=bool)
        for clause in parse_where(self.where):
            either = np.zeros_like(passing)
            for conditions in clause:
                tests = [c.passes(cells) for c in conditions if (cells := self._cells(c.column))]
                either |= np.all([passing, *tests], axis=0)
            passing = either
        return passing if passing.any() else ~passing

    def _cells(self, name: str) -> Cells | None:
        key = name_key(name)
        header = self.mapping.get(key) or (name if name in self.table.columns else self.header(key))
        if header is None or key in ("estimate", "se"):
            return None
        column = self.table.columns[header]
        values = self.table.values(header)
        texts = ["" if text in MISSING_TEXT else text for text in column.texts]
        return Cells(header, column.codes, values, texts.__getitem__)
