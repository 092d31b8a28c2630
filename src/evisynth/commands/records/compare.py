"""Double coding: two coders' tables of the same papers, field by field."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from evisynth.commands.common.command import command
from evisynth.commands.common.options import Source, TableOptions
from evisynth.commands.common.result import Result
from evisynth.commands.common.sources import Loaded, is_collection_file, load_whole, stored_name
from evisynth.commands.records.options import CompareOptions
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.estimate import Value
from evisynth.intake.agreement import (
    agree,
    category,
    codings_of,
    cohens_kappa,
    intraclass_correlation,
    paired,
)
from evisynth.intake.reading import NO_SCALE
from evisynth.render.blocks import Block, Section, Table, Text
from evisynth.render.numbers import count, counted, fixed, percent

_CODES = set(range(-1, 10))  # numbers that may stand for categories


@dataclass(frozen=True, slots=True)
class FieldAgreement:
    field: str
    rows: int  # in which either coder gave a value
    agreeing: int
    share: float
    kappa: float | None  # for categories, with a blank as one of them
    icc: float | None  # for numbers, where both coders gave one


@dataclass(frozen=True, slots=True)
class Disagreement:
    study: str
    field: str
    first: Value | None
    second: Value | None
    first_row: int  # its line or row in the file, or its id in the store
    second_row: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(Result):
    """Two codings of `k` rows that both have, and the labels of those that only one has."""

    k: int
    only_first: tuple[str, ...]
    only_second: tuple[str, ...]
    fields: tuple[FieldAgreement, ...]
    disagreements: tuple[Disagreement, ...]

    frame_key = "disagreements"

    def view(self) -> Section:
        return Section("Double coding", list(self._blocks()))

    def _blocks(self) -> Iterator[Block]:
        rows = len({d.first_row for d in self.disagreements})
        found = f"{counted(len(self.disagreements), 'disagreement')} in {rows:,} of them"
        yield Text(
            f"Both coded {counted(self.k, 'row')}, with {found if rows else 'full agreement'}."
        )
        for coder, labels in (("first", self.only_first), ("second", self.only_second)):
            if labels:
                names = one_of(dict.fromkeys(labels))
                yield Text(f"Only the {coder} has {counted(len(labels), 'row')}: {names}.")
        yield Table(
            "Agreement by field",
            ("Field", "Rows", "Agree", "Kappa", "ICC"),
            [
                (
                    f.field,
                    count(f.rows),
                    percent(f.share),
                    *("" if x is None else fixed(x, 3) for x in (f.kappa, f.icc)),
                )
                for f in self.fields
            ],
        )
        if self.disagreements:
            cells = [
                (
                    d.study,
                    f"{d.first_row}, {d.second_row}",
                    d.field,
                    _cell(d.first),
                    _cell(d.second),
                )
                for d in self.disagreements
            ]
            columns = ("Study", "Rows", "Field", "First", "Second")
            yield Table("To settle", columns, cells, of_studies=True)


def _cell(value: Value | None) -> str:
    return "(blank)" if value is None else value if isinstance(value, str) else f"{value:.10g}"


@command(CompareOptions)
def compare(options: CompareOptions) -> Comparison:
    if not 0 <= options.tolerance < 1:
        raise EvisynthError(
            f"A tolerance of {options.tolerance:g} is no share of a value.",
            "Give {option} a number from 0 to below 1, such as 0.01.",
            "tolerance",
        )
    of_second = options.changed(sheet=options.second_sheet) if options.second_sheet else options
    loaded = [_coding(options.first, options), _coding(options.second, of_second)]
    first, second = (one.collection for one in loaded)
    scales = {one.collection.effect.scale for one in loaded} - {NO_SCALE}
    if len(scales) > 1:
        raise EvisynthError(f"The two are on different scales: {one_of(sorted(scales))}.")
    ones, others = sides = codings_of(first.estimates, second.estimates)
    pairs = paired(first.estimates, second.estimates, sides)
    if not pairs:
        raise EvisynthError(
            "The two have no study's label in common.",
            "Agree on the labels, or name their column with `--column study=HEADER`.",
        )
    codings = [(ones[i], others[j]) for i, j in pairs]
    names = [dict.fromkeys(name for row in side for name in row) for side in sides]
    # A column that one coder lacks altogether is a difference of form, not of coding.
    columns = {n: [(a.get(n), b.get(n)) for a, b in codings] for n in names[0] if n in names[1]}
    columns = {
        n: cells for n, cells in columns.items() if set(cells) - {("no", "no"), (None, None)}
    }
    notes = list(dict.fromkeys(note for one in loaded for note in one.notes))
    if alone := [
        name for name in names[0] | names[1] if not (name in names[0] and name in names[1])
    ]:
        notes.append(f"Not compared, since only one coder has them: {one_of(alone, 30)}.")
    places = [one.lines or one.ids or range(1, len(one.collection.estimates) + 1) for one in loaded]
    disagreements = (
        Disagreement(first.estimates[i].study, name, *columns[name][n], places[0][i], places[1][j])
        for n, (i, j) in enumerate(pairs)
        for name in _causes([k for k, c in columns.items() if not agree(*c[n], options.tolerance)])
    )
    only_first, only_second = (
        tuple(row.study for n, row in enumerate(side.estimates) if n not in taken)
        for side, taken in zip((first, second), map(set, zip(*pairs, strict=True)), strict=True)
    )
    return Comparison(
        k=len(pairs),
        only_first=only_first,
        only_second=only_second,
        fields=tuple(_agreement(name, cells, options.tolerance) for name, cells in columns.items()),
        disagreements=tuple(disagreements),
        notes=tuple(notes),
    )


def _coding(source: Source, options: CompareOptions) -> Loaded:
    """The options for reading a table are for whichever of the two is one."""
    is_table = not (stored_name(source, options.db) or is_collection_file(source))
    own = options if is_table else options.changed(**dict.fromkeys(TableOptions.declared))
    return load_whole(source, own, needs_estimates=False)


def _causes(differing: list[str]) -> list[str]:
    """Where printed figures differ, what is derived from them is nothing more to settle."""
    if any(name.startswith("reported ") or name == "reversed" for name in differing):
        return [name for name in differing if name not in ("estimate", "se")]
    return differing


def _agreement(name: str, cells: Sequence[tuple[Any, Any]], tolerance: float) -> FieldAgreement:
    filled = [pair for pair in cells if pair != (None, None)]
    agreeing = sum(agree(*pair, tolerance) for pair in filled)
    values = {value for pair in filled for value in pair} - {None}
    kappa = icc = None
    numbers = [pair for pair in filled if None not in pair and str not in map(type, pair)]
    is_text = not name.startswith("reported ") and str in map(type, values)
    if is_text or values <= _CODES:
        kappa = cohens_kappa([(category(a), category(b)) for a, b in filled])
    if not (is_text or values <= {0, 1}):
        icc = intraclass_correlation(numbers)
    return FieldAgreement(name, len(filled), agreeing, agreeing / len(filled), kappa, icc)
