"""The `prisma` command: the flow of a systematic review, from its search to the store."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from evisynth.commands.common.command import command
from evisynth.commands.common.options import LoadingOptions
from evisynth.commands.common.result import Result
from evisynth.commands.common.sources import load_whole
from evisynth.commands.records.transaction import write
from evisynth.commands.report.options import FlowOptions, PrismaOptions, assignments
from evisynth.core.errors import EvisynthError
from evisynth.core.estimate import Collection, Estimate
from evisynth.core.text import as_number, folded
from evisynth.render.blocks import Block, Cell, Figure, Section, Sheets, Table, Text
from evisynth.render.figures.flow import Step, flow_sheets
from evisynth.render.numbers import count, counted

_REASON = "excluded: "  # starts the name of a stored count of reports that were excluded


@dataclass(frozen=True, kw_only=True)
class Prisma(Result):
    """`excluded` has the reports that are excluded in the store, and those never stored."""

    effect: str
    ok: bool
    problems: tuple[str, ...]
    databases: int
    registers: int
    duplicates: int
    removed: int
    screened: int
    screened_out: int
    other: int
    sought: int
    not_retrieved: int
    assessed: int
    excluded: dict[str, int]
    reports: int
    studies: int
    studies_without_figures: int

    def _steps(self) -> list[Step]:
        def box(title: str, n: int, parts: Mapping[str, int] = {}) -> list[tuple[str, int]]:
            return [(title, n), *(part for part in parts.items() if part[1])]

        found = {"Databases": self.databases, "Registers": self.registers}
        removed = {"Duplicates": self.duplicates, "Other reasons": self.removed}
        other = {"Of these, found by other methods": self.other}
        included = {
            "Reports of included studies": self.reports,
            "Studies lacking figures to pool": self.studies_without_figures,
        }
        return [
            Step(
                "Identification",
                box("Records identified", sum(found.values()), found),
                box("Records removed before screening", sum(removed.values()), removed),
            ),
            Step(
                "Screening",
                box("Records screened", self.screened),
                box("Records excluded", self.screened_out),
            ),
            Step(
                "",
                box("Reports sought for retrieval", self.sought, other),
                box("Reports not retrieved", self.not_retrieved),
            ),
            Step(
                "",
                box("Reports assessed for eligibility", self.assessed),
                box("Reports excluded", sum(self.excluded.values()), self.excluded),
            ),
            Step("Included", box("Studies included in review", self.studies, included), []),
        ]

    def view(self) -> Section:
        steps = self._steps()
        headline = (
            f"Of {counted(self.databases + self.registers, 'record')}, {self.assessed:,} were "
            f"assessed as reports, and {self.reports:,} were included, with "
            f"{counted(self.studies, 'study', 'studies')}."
        )
        rows: list[list[Cell]] = [
            [f"– {name}" if place else name, count(n)]
            for step in steps
            for box in (step.kept, step.lost)
            for place, (name, n) in enumerate(box)
        ]
        diagram = Sheets(partial(flow_sheets, steps, " ".join(self.problems)), is_paged=False)
        blocks: list[Block] = [
            *(Text(problem, is_warning=True) for problem in self.problems),
            Text(headline),
            Figure("prisma", "The flow of records and reports (PRISMA 2020).", headline, diagram),
            Table("", ["Stage", "Number"], rows),
        ]
        return Section("Selection of studies", blocks, about=f"Effect: {self.effect}.")


@command(PrismaOptions)
def prisma(options: PrismaOptions) -> Prisma:
    """The result's `ok` says whether the counts add up."""
    if counts := _typed_counts(options):
        with write(options.db) as store:
            key, effect = store.effect(options.effect)
            flow = {name: n for name, n in {**effect.flow, **counts}.items() if n}
            if flow != effect.flow:
                change = store.change("prisma", key, "Changed the counts of the search.")
                change.put_effect(replace(effect, flow=flow))
    collection = load_whole(options.effect, options.only(LoadingOptions)).collection
    if not collection.effect.flow:
        raise EvisynthError(
            f"'{collection.effect.name}' has no counts of its search.",
            "Give them, starting with {option}.",
            "databases",
        )
    return flow_of(collection)


def _typed_counts(options: PrismaOptions) -> dict[str, int]:
    typed: dict[str, object] = options.only(FlowOptions).given()
    typed |= {_REASON + k: n for k, n in assignments(options.excluded, "excluded").items()}
    counts = {name: as_number(value) for name, value in typed.items()}
    for name, n in counts.items():
        if n is None or n % 1 or not 0 <= n < 1e9:
            raise EvisynthError(f"{name}: '{typed[name]}' is no count.", "Give a whole number.")
    return {name: int(n or 0) for name, n in counts.items()}


def flow_of(collection: Collection) -> Prisma:
    """Totals follow from what was lost at each stage. Any that were stated are checked."""
    stated = Counter(collection.effect.flow)
    reports: dict[tuple[str, ...], list[Estimate]] = {}
    for row in collection.with_years_apart().estimates:
        reports.setdefault((folded(row.paper),) if row.paper else row.sample_key, []).append(row)
    kept = [[r for r in rows if not r.excluded or r.is_incomplete] for rows in reports.values()]
    excluded = Counter({k.removeprefix(_REASON): n for k, n in stated.items() if _REASON in k})
    spellings = {folded(reason): reason for reason in excluded}
    for rows, left in zip(reports.values(), kept, strict=True):
        if not left:
            reason = str(rows[0].excluded)
            excluded[spellings.setdefault(folded(reason), reason)] += 1
    screened = stated["databases"] + stated["registers"] - stated["duplicates"] - stated["removed"]
    sought = screened - stated["screened_out"] + stated["other"]
    totals = {"screened": screened, "sought": sought, "assessed": sought - stated["not_retrieved"]}
    studies = {row.sample_key for rows in kept for row in rows}
    pooled = {row.sample_key for rows in kept for row in rows if not row.is_incomplete}
    included = sum(map(bool, kept))
    problems = tuple(_problems(stated, totals, excluded.total(), included))
    losses = {name: stated[name] for name in FlowOptions.declared if name not in totals}
    return Prisma(
        effect=collection.effect.name,
        ok=not problems,
        problems=problems,
        excluded=dict(excluded),
        reports=included,
        studies=len(studies),
        studies_without_figures=len(studies - pooled),
        **losses,  # type: ignore[arg-type]
        **totals,  # type: ignore[arg-type]
    )


def _problems(
    stated: Mapping[str, int], totals: Mapping[str, int], excluded: int, included: int
) -> Iterator[str]:
    for name, total in totals.items():
        if stated[name] not in (0, total) or total < 0:
            given = f", not the {stated[name]:,} that are stated" if stated[name] else ""
            yield f"The counts do not add up: they leave {total:,} to be {name}{given}."
            return
    if (left := totals["assessed"] - excluded) != included:
        yield (
            f"The counts do not add up: {totals['assessed']:,} reports assessed less {excluded:,} "
            f"excluded leave {left:,}, but the store includes {included:,}."
        )
