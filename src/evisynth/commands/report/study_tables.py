"""A report's tables of the studies: those used, how they differ, and those left out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evisynth.commands.common.units import Units
from evisynth.commands.synthesis.meta_result import Meta
from evisynth.core.estimate import Collection, Estimate, Value
from evisynth.core.scale import Scale
from evisynth.core.summary import Summary
from evisynth.evidence.risk_of_bias import domains
from evisynth.render.blocks import Block, Cell, Number, Table, Text
from evisynth.render.numbers import count, counted, number, typical


def study_tables(collection: Collection, meta: Meta) -> Iterator[Block]:
    units = meta.units
    pooled = {(row.study, row.estimate) for unit in meta.pooled.model.units for row in unit.members}
    rows = [row for row in collection.included if (row.study, row.estimate) in pooled]
    yield Text(_counts(replace(collection, estimates=tuple(rows)), meta))
    yield _estimates(rows, units)
    yield from _moderators(collection, rows)
    if noted := [[row.study, row.note] for row in collection.estimates if row.note]:
        yield Table("Notes on single studies", ["Study", "Note"], noted)
    left_out: list[list[Cell]] = [
        [
            row.study,
            "" if row.is_incomplete else units.cell(_observed(row)),
            row.excluded or "It lacks events, or a value that this analysis needs.",
        ]
        for row in collection.estimates
        if row.excluded is not None or (row.study, row.estimate) not in pooled
    ]
    columns = ["Study", f"Estimate ({units.header})", "Reason"]
    yield (
        Table("Excluded studies", columns, left_out) if left_out else Text("No study was excluded.")
    )


def _counts(used: Collection, meta: Meta) -> str:
    """Studies are counted as in the PRISMA diagram, which the model may count as fewer."""
    studies = len({row.sample_key for row in used.with_years_apart().estimates})
    text = (
        f"The analysis uses {counted(len(used.estimates), 'estimate')} from "
        f"{counted(studies, 'study', 'studies')}."
    )
    if meta.k >= studies:
        return text
    return (
        f"{text} Studies that share participants, such as a control group, are combined, so the "
        f"results count {meta.k:,}."
    )


def _moderators(collection: Collection, rows: Sequence[Estimate]) -> Iterator[Block]:
    """Ratings of the risk of bias have a section of their own."""
    rated = domains(collection).values()
    names = [name for name in collection.moderator_names if name not in rated]
    columns = {name: [_cell(row.moderators.get(name)) for row in rows] for name in names}
    if differing := [name for name, cells in columns.items() if len(set(cells)) > 1]:
        body = [
            [row.study, *(columns[name][n] for name in differing)] for n, row in enumerate(rows)
        ]
        yield Table("How the studies differ", ["Study", *differing], body, of_studies=True)
    if same := [
        f"{n} = {cells[0]}" for n, cells in columns.items() if n not in differing and cells[0]
    ]:
        yield Text(f"Every estimate has {'; '.join(same)}.")


def _estimates(rows: Sequence[Estimate], units: Units) -> Table:
    like = typical(map(_observed, rows))
    is_experimental = Scale.of(units.scale).is_experimental or any(row.items for row in rows)
    people = "Subjects" if is_experimental else "Participants"

    def cells(row: Estimate) -> dict[str, Cell]:
        flags = {"imputed": row.imputed, "SE is a bound": row.bound, "sign flipped": row.reversed}
        on_scale = {units.scale: number(row.estimate)} if units.converts else {}
        return {
            "Study": row.study,
            f"Estimate ({units.header})": units.cell(_observed(row), like),
            **on_scale,
            f"SE ({units.scale})" if units.converts else "SE": number(row.se),
            people: count(row.subjects) if row.subjects else "",
            "Items": count(row.items) if row.items else "",
            "Baseline (ms)": number(row.baseline) if row.baseline else "",
            "Sample": row.sample or "",
            "Remarks": ", ".join(name for name, is_set in flags.items() if is_set),
        }

    table = [cells(row) for row in rows]
    columns = [name for name in table[0] if any(row[name] != "" for row in table)]
    body = [[row[name] for name in columns] for row in table]
    return Table("Every estimate that was used", columns, body, of_studies=True)


def _observed(row: Estimate) -> Summary:
    return Summary.around(row.estimate, row.se)


def _cell(value: Value | None) -> Cell:
    """A number as it was entered, which sorts as a number."""
    if value is None or isinstance(value, str):
        return value or ""
    return Number(f"{value:.12g}", (value,))
