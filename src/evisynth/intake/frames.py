"""Data frames, and the R, SPSS and Stata files that hold one, as typed columns."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.text import find_name
from evisynth.intake.cells import cell_text, is_unreported, tidy
from evisynth.intake.column import Column
from evisynth.intake.files import reading

if TYPE_CHECKING:
    import pandas as pd

ENDINGS = (".rds", ".rda", ".rdata", ".sav", ".dta")


def data_frame(path: Path, sheet: str | None, encoding: str | None) -> "pd.DataFrame":
    """The table in an R, SPSS or Stata file."""
    with reading(path):
        if path.suffix.lower() in (".sav", ".dta"):
            return _labelled_frame(path, encoding)
        tables = _r_frames(path, encoding)
    if sheet is not None:
        return tables[find_name(sheet, tables, "--sheet", "table")]
    if len(tables) != 1:
        remedy = "Name one with --sheet." if tables else "Save a data frame in it."
        raise EvisynthError(f"'{path}' holds these tables: {one_of(tables)}.", remedy)
    return next(iter(tables.values()))


def _labelled_frame(path: Path, encoding: str | None) -> "pd.DataFrame":
    """Value labels name categories. On a rating they only explain the numbers, which stay."""
    import pyreadstat

    read = pyreadstat.read_sav if path.suffix.lower() == ".sav" else pyreadstat.read_dta
    frame: pd.DataFrame
    frame, described = read(path, encoding=encoding)
    for name, labels in described.variable_value_labels.items():
        column = frame[name].mask(frame[name].isin([v for v in labels if is_unreported(labels[v])]))
        used = set(column.dropna())
        is_rating = len(used) > 2 and (
            described.variable_measure.get(name) == "ordinal"
            or all(labels.get(value, "").startswith(cell_text(value)) for value in used)
        )
        frame[name] = column.map(labels) if used <= labels.keys() and not is_rating else column
    return frame


def _r_frames(path: Path, encoding: str | None) -> dict[str, "pd.DataFrame"]:
    import pandas as pd
    import rdata

    def flat_frame(columns: Mapping[str, Any], attributes: Mapping[str, Any]) -> Any:
        """A matrix, such as `scale()` returns, gives a column for each of its own."""
        flat: dict[str, Any] = {}
        for name, values in columns.items():
            parts = list(np.asarray(values).T) if getattr(values, "ndim", 1) == 2 else [values]
            flat |= {name if len(parts) == 1 else f"{name}.{i}": p for i, p in enumerate(parts, 1)}
        return rdata.conversion.dataframe_constructor(flat, attributes)

    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "data.frame": flat_frame}
    content = rdata.read_rds(path, default_encoding=encoding or "utf-8", constructor_dict=classes)
    tables = {}
    for name, value in (content if isinstance(content, dict) else {"value": content}).items():
        if isinstance(value, pd.DataFrame):
            tables[str(name)] = value
        elif getattr(value, "ndim", 0) == 1:  # a bare vector, such as a model's samples
            tables[str(name)] = pd.DataFrame({str(name): value})
    return tables


def frame_columns(frame: "pd.DataFrame") -> list[tuple[str, Column]]:
    """Each column's name and tidied cells. An index that holds labels comes first."""
    index = frame.index
    if any(index.names) or index.dtype.kind not in "iu":
        names = [str(name or "") for name in index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    return [(str(name), _frame_column(column)) for name, column in frame.items()]


def _frame_column(column: "pd.Series") -> Column:
    if column.dtype == np.int32:  # reticulate passes R's integer NA as the smallest such number
        column = column.mask(column == np.iinfo(np.int32).min)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        codes, numbers = column.factorize(use_na_sentinel=False)
        return Column(np.asarray(numbers), codes)
    try:
        codes, values = column.factorize()
    except TypeError:  # cells that hold lists
        codes, values = column.map(str).factorize()
    cells = [c if type(c) is float else tidy(cell_text(c)) for c in values.tolist()]
    tidied = Column.of([*cells, ""] if (codes < 0).any() else cells)  # a missing cell's code is -1
    return Column(tidied.cells, tidied.codes[codes])
