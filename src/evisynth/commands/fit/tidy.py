"""The `trials` command."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from evisynth.commands.common.command import command
from evisynth.commands.fit import excluding
from evisynth.commands.fit.raw_options import TrialsOptions
from evisynth.commands.fit.sources import names_in, open_trials, trial_codes
from evisynth.commands.fit.tidy_result import Tally, TrialTable
from evisynth.commands.fit.trials import Trials
from evisynth.core.arrays import Floats, Ints
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.notes import Note
from evisynth.design.cells import first_rows
from evisynth.design.variables import Factor
from evisynth.intake.cells import name_key
from evisynth.intake.column import Column
from evisynth.intake.platforms.opening import platform_of
from evisynth.intake.platforms.stacking import FILE, with_points
from evisynth.intake.platforms.tabulating import describes_trials
from evisynth.intake.tables import Table
from evisynth.intake.trial_columns import USUAL
from evisynth.render.files import check_path, write_file

_RENAMED = ("subject", "item", "condition", "position", "region", "rt", "correct")


@command(TrialsOptions)
def trials(options: TrialsOptions) -> TrialTable:
    rules, keep = excluding.Rules(options), names_in(options.keep)
    found, withheld = open_trials(options.files, options, keep=keep)
    if options.output:
        check_path(Path(options.output), inputs=found.files)
    if not platform_of(found.table) and options.platform != "none" and "all" not in keep:
        withheld = _details(found, keep)
    _check_names(found, keep, list(withheld))
    found = rules.selected(found, options.words, rules.usual_time(found))
    before = found.part()
    rules.apply(found)
    subject, item = found.usual("subject"), found.usual("item")
    notes = list(found.table.notes)
    if withheld:
        text = f"Left out as details of the participants: {one_of(withheld, 20)}."
        notes.append(Note(text, "To include any, name it with {option}.", option="keep"))
    for role in ("item", "condition"):
        if not found.usual(role):
            remedy = f"If one is, name it with `--column {role}=HEADER`."
            notes.append(Note(f"No column is recognised as the {role}.", remedy))

    def accuracy(rows: Trials) -> Floats:
        """As --min-accuracy judges it, whatever --where chooses."""
        whole = replace(rows, rows=np.arange(len(rows.table)))
        return excluding.accuracies(whole, options.labels)[rows.rows]

    table, conditions = _tidy(found, withheld), excluding.conditions_of(before)
    result = TrialTable(
        platform=platform_of(table),
        files=[path.name for path in found.files],
        rows=len(table),
        trials=int(trial_codes(found).max()) + 1,
        subjects=len(found.factor(subject).levels) if subject else None,
        items=int(found.combined([item, *found.named(("experiment",))]).max()) + 1
        if item
        else None,
        columns=list(table.columns),
        withheld=withheld,
        exclusions=rules.found,
        conditions=_tallies(before, conditions, found.rows, excluding.scores),
        participants=_tallies(before, before.factor(subject), found.rows, accuracy)
        if subject
        else [],
        output=Path(options.output) if options.output else None,
        table=table,
        notes=tuple(notes),
    )
    if result.output:
        write_file(result.output, result.to_csv().encode(), overwrite=options.overwrite)
    return result


def _details(found: Trials, keep: list[str]) -> list[str]:
    """An ordinary table may be the results of a platform that we do not know."""
    people, columns = found.combined([found.usual("subject")]), found.table.columns
    roles, asked = {*map(found.usual, USUAL), "word", FILE}, set(map(name_key, keep))

    def varies(column: Column) -> bool:
        filled = ~column.blank[column.codes]
        one = np.zeros(people.max() + 1, dtype=np.intp)
        one[people[filled]] = column.codes[filled]
        return bool((one[people] != column.codes)[filled].any())

    has_trials = people.max() + 1 < len(people)  # and not one row for each participant
    return [
        header
        for header, column in columns.items()
        if header not in roles
        and name_key(header) not in asked
        and not describes_trials(header, varies(column) or not has_trials)
    ]


def _check_names(found: Trials, keep: list[str], withheld: list[str]) -> None:
    if unknown := found.renamed.keys() - USUAL.keys():
        raise EvisynthError(
            f"{one_of(sorted(unknown))} is not one of {one_of(USUAL)}, nor a platform's column of "
            "right answers that are written as the responses are.",
            "Write it like `--column rt=TotalTime`.",
        )
    known = {"all", *(name_key(h.removeprefix("logged_")) for h in found.table.columns)}
    if unknown := {name for name in keep if name_key(name) not in known}:
        raise EvisynthError(
            f"Nothing is called {one_of(sorted(unknown))}. Left out are {one_of(withheld, 30)}.",
            "Check {option}.",
            "keep",
        )


def _tidy(found: Trials, withheld: Collection[str]) -> Table:
    """The rows that are left, with the main columns under their usual names."""
    names: dict[str, str] = {}
    for role in dict.fromkeys([*found.renamed, *_RENAMED]):
        if header := found.usual(role):
            names.setdefault(header, role)
    for header in found.table.columns.keys() - names.keys():
        if name_key(header) in names.values():
            names[header] = f"other_{header}"
    table = found.table if len(found) == len(found.table) else found.table.take(found.rows.tolist())
    shown = (header for header in table.columns if header not in withheld)
    columns = {names.get(header, header): with_points(table, header) for header in shown}
    return replace(table, columns=columns, delimiter=",", decimal=".", notes=())


def _tallies(
    before: Trials, groups: Factor, kept: Ints, scores: Callable[[Trials], Floats]
) -> list[Tally]:
    codes, size = groups.codes, len(groups.levels)
    shares, medians = np.full(size, np.nan), np.full(size, np.nan)
    with suppress(EvisynthError):  # there is no column of scores
        shares = excluding.mean_by(codes, scores(before), excluding.trial_weights(before))
    if rt := before.usual("rt"):
        small = codes.astype(np.min_scalar_type(size))  # which sorts by counting
        times, order = before.numbers(rt), np.argsort(small, kind="stable")
        for i, part in enumerate(np.split(times[order], np.cumsum(np.bincount(codes))[:-1])):
            if len(part := part[np.isfinite(part)]):
                medians[i] = np.median(part)
    units = trial_codes(before)
    counts = (
        np.bincount(codes[rows][first_rows(units[rows])], minlength=size)
        for rows in (slice(None), np.isin(before.rows, kept, kind="table"))
    )
    return [
        Tally(name, int(n), _known(share), _known(median), int(left))
        for name, share, median, n, left in zip(
            groups.levels, shares, medians, *counts, strict=True
        )
    ]


def _known(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
