"""A table of studies as estimates."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import compress, repeat
from typing import Any

from evisynth.core.components import complete_components
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.estimate import OWN_COLUMNS, Collection, Effect, Estimate, Value
from evisynth.core.notes import Note
from evisynth.core.progress import Progress
from evisynth.core.scale import Scale
from evisynth.core.text import folded
from evisynth.intake import ambiguities, combined_cells, fields, habits, headers, table_units
from evisynth.intake.effect_sizes import MissingFiguresError
from evisynth.intake.entry import build_estimate, checked_estimate, incomplete_estimate
from evisynth.intake.exports import with_fields
from evisynth.intake.field_columns import (
    Problems,
    by_row,
    field_column,
    free_column,
    has_decimal_commas,
)
from evisynth.intake.formats import follow_format
from evisynth.intake.groups import uses_medians
from evisynth.intake.headers import FIELD, MODERATOR, REPORTED, SCALE
from evisynth.intake.mapping import match_columns, settled
from evisynth.intake.printed import is_spare
from evisynth.intake.reading import NO_SCALE, Reading
from evisynth.intake.tables import ROW_NAMES

MAX_ESTIMATES = 500_000
_MAX_PROBLEMS = 100


@dataclass(frozen=True)
class TableEstimates:
    estimates: tuple[Estimate, ...]
    scale: str
    notes: tuple[str, ...]  # on how the table was read
    lines: Sequence[int]  # where each estimate is in its file


def bad_rows(name: str, problems: Sequence[str], closing: str = "") -> EvisynthError:
    """One refusal for all the rows that cannot be used."""
    more = len(problems) - _MAX_PROBLEMS
    lines = [*problems[:_MAX_PROBLEMS], *([f"... and {more:,} more."] if more > 0 else [])]
    lines = ["".join(c if c.isprintable() else " " for c in line) for line in lines]
    count = "1 bad row" if len(problems) == 1 else f"{len(problems):,} bad rows"
    text = "\n  ".join([f"{name} has {count}, so none was used:", *lines])
    return EvisynthError(f"{text}\n{closing}" if closing else text)


def read_estimates(
    reading: Reading, analysis: str | None, ratios: bool | None, progress: Progress
) -> TableEstimates:
    """Every row, or a refusal that lists the bad ones among those that are wanted."""
    typed = dict(reading.common)
    _find_columns(reading, analysis, ratios)
    table, mapping = reading.table, reading.mapping
    if "study" not in mapping and not reading.needs_estimates:
        raise EvisynthError(
            f"{table.name} has no column that is known to hold the studies' labels. "
            f"Its columns are {one_of(table.columns, 30)}.",
            "Name it with `--column study=HEADER`.",
        )
    problems: Problems = {}
    columns = {f: field_column(table, f, header, problems) for f, header in mapping.items()}
    columns.setdefault("study", [f"Row {row + 1}" for row in range(len(table))])
    is_stated = {"estimate", "mean1", "difference"} & {*mapping, *reading.choices}
    if "ci_upper" in columns and not is_stated and reading.needs_estimates:
        ambiguities.check_midpoints(table, mapping, columns["ci_lower"], columns["ci_upper"])
    for name in sorted(typed.keys() & columns.keys()):
        if set(columns[name]) - {None, typed[name]}:
            raise EvisynthError(
                f"--{name} disagrees with the column '{mapping[name]}' of {table.name}.",
                f"Leave it out, or ignore the column with `--column {name}=`.",
            )
    taken = {header for field, header in mapping.items() if field not in headers.ALSO_MODERATORS}
    further = {h: list(c) for h, c in table.columns.items() if h.startswith(FIELD) and h != SCALE}
    free = [h for h in table.columns if h not in (*taken, *further, SCALE, ROW_NAMES)]
    commas = has_decimal_commas(table, mapping)
    extra = {header: free_column(table, header, commas, problems) for header in free}
    reported = {h.removeprefix(REPORTED): extra.pop(h) for h in free if h.startswith(REPORTED)}
    moderators = {_moderator_name(h): c for h, c in extra.items() if c.count(None) < len(c)}
    if reported and typed:
        raise EvisynthError(
            f"{table.name} is an export, with its estimates already converted.",
            f"Leave out --{next(iter(typed))}.",
        )
    components = {headers.COMPONENTS[f]: columns.pop(f) for f in mapping if f in headers.COMPONENTS}
    wanted = reading.wanted().tolist()
    may_be_ratios = Scale.of(reading.scale).is_ratio and "estimate" in columns
    if ratios or may_be_ratios or "ci_lower" in columns:
        rows = compress(by_row(columns, len(table)), wanted)
        with nullcontext() if reading.needs_estimates else suppress(EvisynthError):
            table_units.settle_ratios(reading, list(rows), ratios)

    scale, common = reading.scale or NO_SCALE, reading.common
    estimates = []
    bad: dict[int, str] = {}
    lacking: dict[int, str] = {}
    parts = [by_row(columns, len(table)), by_row(moderators, len(table))]
    parts += [
        by_row(p, len(table)) if p else repeat({}, len(table))
        for p in (components, reported, further)
    ]
    for row, (own, described, sd, figures, cells) in enumerate(zip(*parts, strict=True)):
        if row % 1000 == 0:
            progress(row, len(table))
        values, whole = common | own if common else own, None
        try:
            faulty = _spare_faults(problems[row], values) if row in problems else None
            whole = complete_components(sd, None, "the row", False) if sd else None
            estimate = build_estimate(values, scale, described, whole)
            if faulty:
                estimate = replace(estimate, reported={**estimate.reported, **faulty})
        except EvisynthError as problem:
            is_gap = isinstance(problem, MissingFiguresError) and row not in problems
            if not reading.needs_estimates:
                described |= _as_typed(reading, row, problems.get(row, ()))
            elif wanted[row] and "excluded" not in values:
                (lacking if is_gap else bad)[row] = problem.note
            what = problem.lacking if isinstance(problem, MissingFiguresError) else "valid ones"
            estimate = incomplete_estimate({"study": "-"} | values, scale, described, whole, what)
        estimate = _restored(estimate, figures) if figures else estimate
        estimates.append(with_fields(estimate, cells) if cells else estimate)
    if bad or len(lacking) == sum(wanted):
        raise bad_rows(
            table.name,
            [
                f"{table.place(row)} ({str(columns['study'][row] or 'no label')[:60]}), {problem}"
                for row, problem in (bad or lacking).items()
            ],
            f"{_echo(mapping, {})} If one holds something else, ignore it with `--column FIELD=`.",
        )
    chosen = [row for row, used in zip(estimates, wanted, strict=True) if used]
    notes = [_echo(mapping, moderators), *table.notes, *reading.notes]
    if reading.needs_estimates:
        table_units.check_sizes(reading, chosen)
        notes += _row_notes(reading, chosen)
    return TableEstimates(tuple(estimates), scale, tuple(notes), table.lines)


def _as_typed(reading: Reading, row: int, faulty: Iterable[str]) -> dict[str, Value]:
    """The cells that hold no possible value, by their field or header."""
    cells = {name: reading.table.columns[reading.mapping.get(name, name)][row] for name in faulty}
    return {fields.FAULTY + name: fields.moderator_value(c) or c for name, c in cells.items()}


def _find_columns(reading: Reading, analysis: str | None, ratios: bool | None) -> None:
    """Leaves a clean table, its scale if that is known, and the field that each column holds."""
    reading.choices = headers.checked_choices(reading.choices, reading.table)
    follow_format(reading, analysis)
    if ratios is not None and "unit" in reading.common:
        raise EvisynthError("The estimates' unit is known already.", "Leave out --ratios.")
    mapping = match_columns(reading)
    table_units.settle_scale(reading, mapping, ratios)
    reading.mapping = mapping
    habits.drop_summary_rows(reading)
    habits.repeat_dittos(reading)
    habits.fill_down(reading)
    habits.add_years_to_authors(reading)
    habits.name_numbered_studies(reading)
    habits.follow_inclusion(reading)
    limits = (mapping.get(field, "") for field in ("ci_lower", "ci", "estimate"))
    if level := next(filter(None, map(headers.interval_level, limits)), None):
        reading.common.setdefault("level", level)
    combined_cells.split_cells(reading)
    habits.nonsignificant_tests(reading)
    reading.mapping = settled(reading)
    habits.experiments_as_samples(reading)
    table_units.settle_proportions(reading)
    habits.blank_placeholders(reading)
    combined_cells.leading_numbers(reading)
    if reading.needs_estimates:
        table_units.check_unit_columns(reading)
        ambiguities.check_arms(reading)


def _spare_faults(problems: Mapping[str, str], values: Mapping[str, Any]) -> dict[str, str]:
    """What is wrong with figures that the row can do without. Any other fault is refused."""
    if not all(is_spare(field, values) for field in problems):
        raise EvisynthError(" Also ".join(problems.values()))
    return {fields.FAULTY + field: problem for field, problem in problems.items()}


def _restored(estimate: Estimate, figures: dict[str, Any]) -> Estimate:
    """An exported row with the record of how it was printed, which is not applied again."""
    flags = {name: figures.pop(name) for name in ("coding", "reversed") if name in figures}
    record = checked_estimate({"study": "-", "estimate": 0, "se": 1, "reported": figures} | flags)
    return replace(
        estimate, reported=record.reported, coding=record.coding, reversed=record.reversed
    )


def _moderator_name(header: str) -> str:
    name = header.removeprefix(MODERATOR)
    return fields.moderator_name(f"{name}_column" if name in OWN_COLUMNS else name)


def _echo(mapping: Mapping[str, str], moderators: Mapping[str, object]) -> str:
    pairs = [f"{field} = '{header}'" for field, header in mapping.items()]
    rest = f"; moderators: {one_of(moderators, 20)}" if moderators else ""
    return f"Columns read as {', '.join(pairs)}{rest}."


def _row_notes(reading: Reading, rows: Sequence[Estimate]) -> list[str]:
    notes: list[str] = []
    if "study" not in reading.mapping:
        remedy = "Name one with `--column study=HEADER`."
        notes.append(Note("No column holds labels, so the rows are numbered.", remedy))
    recur = len({folded(row.study) for row in rows}) < len(rows)
    apart = Collection(Effect("", ""), tuple(rows)).with_years_apart().estimates if recur else ()
    undeclared = [(row.sample_key, row.study) for row in apart if row.sample is None]
    counts = Counter(key for key, _ in undeclared)
    if repeated := [label for key, label in undeclared if counts[key] > 1]:
        text = (
            f"{len(repeated):,} rows repeat a label ({one_of(dict.fromkeys(repeated), 3)}). "
            "All are kept, and those with one label count as one sample."
        )
        notes.append(Note(text, "A sample column can say otherwise.", kind="assumed"))
    if medians := [row.study for row in rows if row.imputed and uses_medians(row.reported)]:
        text = f"Means and SDs were estimated from medians for {one_of(medians, 5)}."
        notes.append(Note(text, kind="assumed"))
    return notes
