"""From files, a data frame or a result to trials, with conditions split and regions joined."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from evisynth.commands.common.declaring import listed
from evisynth.commands.common.result import Result
from evisynth.commands.common.sources import open_table
from evisynth.commands.fit.raw_options import RawOptions, TrialSource
from evisynth.commands.fit.tidy_result import TrialTable
from evisynth.commands.fit.trials import Trials
from evisynth.core.arrays import Ints
from evisynth.core.errors import EvisynthError, one_of
from evisynth.design.cells import combined, first_rows
from evisynth.intake.column import Column
from evisynth.intake.platforms.margins import without_margins
from evisynth.intake.platforms.opening import Opened, Opener, paths_of
from evisynth.intake.platforms.sessions import Reading
from evisynth.intake.tables import Table, TableSource, column_choices
from evisynth.intake.trial_columns import USUAL

_MAX_NAMED = 3
_PARTS = re.compile(r"[_.+:/\s-]+")
MAIN = [name for role in ("subject", "item", "condition", "rt", "response") for name in USUAL[role]]


def named_paths(source: TrialSource) -> list[str]:
    """For a page's command line: a pattern where one will do, as files may have people's names."""
    names = [os.fspath(one) for one in listed(source) if isinstance(one, str | os.PathLike)]
    if len(names) > _MAX_NAMED:
        first = Path(names[0])
        pattern = f"*{first.suffix}"
        if set(first.parent.glob(pattern)) == set(map(Path, names)):
            return [os.fspath(first.parent / pattern)]
    return names


def open_trials(
    source: TrialSource,
    options: RawOptions,
    names: Sequence[str] = MAIN,
    keep: Collection[str] = ("all",),
    is_plain: Callable[[Table], bool] = lambda _: False,
) -> tuple[Trials, Sequence[str]]:
    """Every row, and the names of the personal details that the table leaves out."""
    chosen = column_choices(options.column)
    reading, paths, exclusions = Reading(chosen), list[Path](), list[str]()
    given = listed(source)

    def table_of(one: TableSource) -> Table:
        return without_margins(open_table(one, [*names, "trial_type", "participant"], options))

    if all(isinstance(one, str | os.PathLike) for one in given):
        paths = paths_of(given)
        opener = Opener(
            table_of,
            reading,
            options.encoding,
            options.labels,
            keep,
            lambda table: options.platform == "none" or (len(paths) == 1 and is_plain(table)),
        )
        with options.progress("Reading files") as advance:
            opened = opener.open(paths, advance)
    elif len(given) > 1:
        raise EvisynthError("Several sources must all be paths.", "Join data frames into one.")
    elif isinstance(one := given[0], TrialTable):
        opened, exclusions = Opened(one.table), [rule.text for rule in one.exclusions]
    else:
        opened = Opened(table_of(one.to_frame() if isinstance(one, Result) else one))
    table = replace(opened.table, notes=tuple(dict.fromkeys([*opened.table.notes, *reading.notes])))
    # A column that took on a role has that role's name by now.
    renamed = {role: role if role in reading.used else name for role, name in chosen.items()}
    renamed = {r: n for r, n in renamed.items() if r not in reading.used or n in table.columns}
    trials = Trials(table, renamed, np.arange(len(table)), exclusions, files=tuple(paths))
    return _split(trials, names_in(options.split)), opened.withheld


def names_in(given: object) -> list[str]:
    """Column names, repeated or joined by commas."""
    names = (name.strip() for text in listed(given) for name in str(text).split(","))
    return list(dict.fromkeys(filter(None, names)))


def _split(trials: Trials, names: Sequence[str]) -> Trials:
    """A label with another number of parts, such as a filler's, keeps what it has."""
    if not names:
        return trials
    header = trials.usual("condition") or trials.header("condition", "--split")
    column, columns = trials.table.columns[header], dict(trials.table.columns)
    parts = [_PARTS.split(text) for text in column.texts]
    fits = np.array([len(own) == len(names) for own in parts])
    if not fits.any():
        raise EvisynthError(
            f"No condition has {len(names)} parts between _ - . + : / or spaces: there are "
            f"{one_of(column.texts)}.",
            "Give {option} one name for each part.",
            "split",
        )
    for i, name in enumerate(names):
        target = (name in USUAL and trials.usual(name)) or name
        old = columns.get(target) or [""] * len(column)
        rows = zip(column.codes.tolist(), fits[column.codes].tolist(), old, strict=True)
        columns[target] = Column.of([parts[code][i] if fit else own for code, fit, own in rows])
    return replace(trials, table=replace(trials.table, columns=columns), _cells={})


def trial_codes(trials: Trials) -> Ints:
    """A number for each row's trial. Without words or regions, each row is one."""
    if not any(map(trials.usual, ("position", "region", "measure"))):
        return np.arange(len(trials))
    roles = map(trials.usual, ("subject", "item", "condition", "experiment"))
    return trials.combined([*roles, *trials.named(("trial", "trialnumber", "trialno", "file"))])


def by_trial(trials: Trials, names: Sequence[str]) -> Trials | None:
    """One row for each trial, if its words or regions only repeat these columns, as an answer."""
    if not any(map(trials.usual, ("position", "region", "measure"))):
        return None
    codes, rows = trial_codes(trials), np.arange(len(trials))
    first = first_rows(codes)
    cells = (trials.cells(name).codes[trials.rows] for name in names)
    if len(first) > 0.75 * len(rows) or any((own[first[codes]] != own).any() for own in cells):
        return None
    found, note = trials.part(first[codes] == rows), "Each trial counts once, whatever its length."
    return replace(found, table=replace(found.table, notes=(*found.table.notes, note)))


def by_region(trials: Trials, how: str) -> tuple[Trials, Ints]:
    """With one row for each region of a trial, and for each old row its new one."""
    region, rt = (trials.usual(role) or trials.header(role, "--words") for role in ("region", "rt"))
    table, own = trials.table, trials.table.columns[region]
    apart = np.where(own.blank[own.codes], np.arange(len(table)) + 1, 0)
    codes = combined([trial_codes(trials), own.codes, apart])
    first = first_rows(codes)
    if len(first) == len(table):
        return trials, np.arange(len(table))
    codes = np.argsort(np.argsort(first))[codes]
    sizes, times = np.bincount(codes), np.bincount(codes, trials.numbers(rt))
    joined = table.take(np.sort(first).tolist())
    columns = dict(joined.columns)
    columns[rt] = Column(*np.unique(times / sizes if how == "mean" else times, return_inverse=True))
    columns["words"] = Column(*np.unique(sizes.astype(np.float64), return_inverse=True))
    if "word" in columns:
        texts: list[list[str]] = [[] for _ in sizes]
        for code, word in zip(codes.tolist(), table.columns["word"], strict=True):
            texts[code].append(word)
        columns["word"] = Column.of([" ".join(words) for words in texts])
    columns.pop(trials.usual("position") or "", None)
    notes = (*table.notes, f"A region of several words has the {how} of their times.")
    renamed = {role: name for role, name in trials.renamed.items() if role != "position"}
    joined = replace(joined, columns=columns, notes=notes)
    return replace(
        trials, table=joined, renamed=renamed, rows=np.arange(len(first)), _cells={}
    ), codes
