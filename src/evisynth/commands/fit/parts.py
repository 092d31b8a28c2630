"""Splitting an experiment into its regions, measures or other parts, which get a fit each."""

from collections.abc import Iterator
from dataclasses import replace

from evisynth.commands.fit.default_model import response_header
from evisynth.commands.fit.fits_result import labels
from evisynth.commands.fit.request import Request
from evisynth.commands.fit.sources import by_trial, names_in
from evisynth.commands.fit.trials import Trials
from evisynth.core.arrays import Ints
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.estimate import OWN_COLUMNS
from evisynth.core.notes import Note
from evisynth.design.cells import combined, first_rows
from evisynth.intake.cells import name_key
from evisynth.intake.entry import typed_moderators

MAX_FITS = 200
_REPETITIONS = (
    "trial",
    "block",
    "session",
    "rep",
    "run",
    "order",
    "presentation",
    "day",
    "time",
    "rownames",
)


def split_columns(request: Request, trials: Trials, notes: list[str]) -> list[str]:
    """Those of --by, and any region or measure column that still repeats each trial."""
    typed = names_in(request.options.by)
    if [name.casefold() for name in typed] == ["none"]:
        return []
    columns = [trials.header(name, "--by") for name in typed]
    formula, units = request.formula, [trials.usual("subject"), trials.usual("item")]
    if formula:
        units += [name for group in formula.groups for name in group]
        held = [name for variable in formula.variables for name in variable.names()]
    else:
        held = [*filter(None, [trials.usual("condition")])]
    levels = {level.rpartition("=")[2] for pair in request.contrasts for level in pair}
    if not formula:  # a region may itself be what is compared
        few = (h for h, column in trials.table.columns.items() if len(column.cells) <= 100)
        held += [h for h in few if levels and levels & set(trials.table.columns[h].texts)]
        held += [trials.header(name, "--within") for name in request.within]

    def codes() -> Iterator[Ints]:
        trials.drop_missing([], columns)  # as are the words between a sentence's regions
        return (trials.combined([*units, *columns, *more]) for more in ([], held))

    trial, cell = codes()
    has_items = trials.usual("item") is not None

    def explains(header: str) -> bool:
        """It multiplies the rows of a trial, and nothing in the model tells those rows apart."""
        own = trials.combined([header])
        trials_times, cells_times = (
            (combined([c, own]).max() + 1) / (c.max() + 1) for c in (trial, cell)
        )
        return bool(cells_times >= max(1.3, 0.9 * trials_times))

    fields = ("region", "position", "measure") if has_items else ("region", "measure")
    for header in filter(None, map(trials.usual, fields)):
        if _repeats(cell) and explains(header):
            if request.target:
                raise EvisynthError(
                    f"Each trial has a row for every {header}, and these are no further trials.",
                    f"Choose the one to store with --where, or store each with `--by {header}`.",
                )
            text = f"Each trial has a row for every {header}, so each {header} is fitted by itself."
            notes.append(Note(text, "Choose one with --where."))
            columns.append(header)
            trial, cell = codes()
    if has_items and _repeats(cell):
        _refuse_unknown_regions(
            request,
            trials,
            cell,
            [
                h
                for h in trials.table.columns
                if 1 < len(trials.table.columns[h].cells) <= 60 and explains(h)
            ],
        )
    return columns


def _repeats(cells: Ints) -> bool:
    return bool(cells.max() + 1 < 0.75 * len(cells))


def _refuse_unknown_regions(
    request: Request, trials: Trials, cell: Ints, headers: list[str]
) -> None:
    """A column under another name may number regions or repetitions. Only the user knows."""
    formula = request.formula
    responses = request.measures or (
        formula.response.names() if formula else [response_header(trials, request.scale)]
    )
    own = {trials.header(name) for name in responses}
    exact = [
        h
        for h in headers
        if h not in own and combined([cell, trials.combined([h])]).max() + 1 == len(cell)
    ]
    if exact and not any(name_key(h).startswith(_REPETITIONS) for h in exact):
        raise EvisynthError(
            f"A subject has several rows for one item, and {one_of(exact)} tells them apart.",
            f"For regions or measures, fit each with `--by {exact[0]}` or choose one with --where. "
            "For repeated trials, add `--by none`. For a factor, name its levels with --contrast.",
        )


def parts(
    request: Request, trials: Trials, columns: list[str]
) -> Iterator[tuple[dict[str, str], Request, Trials]]:
    measures = [trials.header(name, "--measure") for name in request.measures]
    if (count := (trials.combined(columns).max() + 1) * max(len(measures), 1)) > MAX_FITS:
        raise EvisynthError(
            f"That would be {count:,} fits, and the limit is {MAX_FITS}.",
            "Choose some with --where.",
        )
    outer = [c for c in columns if c not in map(trials.usual, ("region", "position"))]
    for measure in measures or list[str | None]([None]):
        whole = by_trial(trials, [measure]) if measure else None  # an answer has no regions
        for by, rows in _split(whole, outer) if whole else _split(trials, columns):
            details = dict(request.details)
            if details["study"]:
                marks = by | ({"measure": str(measure)} if measure and len(measures) > 1 else {})
                details["study"] += "".join(f", {label}" for label in labels(marks))
                details["moderators"] = (
                    typed_moderators({k: v for k, v in marks.items() if k not in OWN_COLUMNS})
                    | details["moderators"]
                )
            yield by, replace(request, measure=measure, is_part=True, details=details), rows


def _split(trials: Trials, columns: list[str]) -> Iterator[tuple[dict[str, str], Trials]]:
    """Numbers come in their order, and words in that of the file."""
    codes, factors = trials.combined(columns), [trials.factor(column) for column in columns]
    first = first_rows(codes).tolist()
    ranks = [
        f.codes if trials.is_numeric(c) else first_rows(f.codes)[f.codes]
        for c, f in zip(columns, factors, strict=True)
    ]
    for row in sorted(first, key=lambda i: [rank[i] for rank in ranks]):
        by = {c: f.levels[f.codes[row]] for c, f in zip(columns, factors, strict=True)}
        yield by, trials.part(codes == codes[row])
