"""The `risk-of-bias` command."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from evisynth.commands.common.command import command
from evisynth.commands.common.result import Result
from evisynth.commands.common.sources import load
from evisynth.commands.report.options import RiskOfBiasOptions
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.estimate import Collection
from evisynth.core.notes import Note
from evisynth.core.plain import NOT_IN_JSON
from evisynth.design.where import where_text
from evisynth.evidence.risk_of_bias import RATINGS, Rating, domains, rating, ratings_of
from evisynth.render.blocks import Block, Cell, Detail, Figure, Section, Sheets, Table, Text
from evisynth.render.figures.lights import light_sheets
from evisynth.render.numbers import count, counted


@dataclass(frozen=True)
class Rated:
    study: str
    ratings: dict[str, Rating]  # by domain, and last "Overall"


@dataclass(frozen=True, kw_only=True)
class RiskOfBias(Result):
    effect: str
    studies: tuple[Rated, ...]
    where: str = field(default="", metadata=NOT_IN_JSON)

    frame_key = "studies"

    def view(self) -> Section:
        names = list(self.studies[0].ratings)
        tallies = {name: Counter(one.ratings[name] for one in self.studies) for name in names}
        used = [one for one in RATINGS if any(tally[one] for tally in tallies.values())]
        overall = ", ".join(f"{one} for {n:,}" for one in used if (n := tallies["Overall"][one]))
        headline = (
            f"Of {counted(len(self.studies), 'study', 'studies')}, the overall rating is {overall}."
        )
        totals: list[list[Cell]] = [[n, *(count(tallies[n][one]) for one in used)] for n in names]
        rows = [[one.study, *one.ratings.values()] for one in self.studies]
        blocks: list[Block] = [
            Text(headline),
            Table("Studies by their risk of bias", ["Domain", *map(str.capitalize, used)], totals),
            Figure(
                "risk-of-bias",
                "Each study's risk of bias, by domain.",
                headline,
                Sheets(partial(light_sheets, names, rows)),
            ),
            Detail([Table("Each study's ratings", ["Study", *names], rows, of_studies=True)]),
        ]
        chosen = f" Only estimates with: {self.where}." if self.where else ""
        return Section("Risk of bias", blocks, about=f"Effect: {self.effect}.{chosen}")


@command(RiskOfBiasOptions)
def risk_of_bias(options: RiskOfBiasOptions) -> RiskOfBias:
    collection = load(options.source, options).collection
    if (found := rated(collection)) is None:
        raise EvisynthError(
            f"'{collection.effect.name}' has no ratings of the risk of bias.",
            "Give each domain as a column or moderator, such as rob_blinding, with the values low, "
            "some concerns and high.",
        )
    return replace(found, where=where_text(options.where)) if options.where else found


def rated(collection: Collection) -> RiskOfBias | None:
    """A study is a sample of participants, as in the PRISMA diagram."""
    columns, included = domains(collection), collection.with_years_apart().included
    if not columns or not included:
        return None
    samples: dict[tuple[str, ...], list[Rated]] = {}
    for row in included:
        samples.setdefault(row.sample_key, []).append(Rated(row.study, ratings_of(row, columns)))
    values = (row.moderators.get(column) for row in included for column in columns.values())
    notes = []
    if unknown := dict.fromkeys(v for v in values if v is not None and not rating(v)):
        text = f"These are no ratings, and count as no information: {one_of(unknown)}."
        notes.append(Note(text, "Correct them with `edit`.", kind="caution"))
    if "Overall" not in columns:
        notes.append(Note("Each study's overall rating is the worst of its domains'."))
    if mixed := [
        own[0].study for own in samples.values() if any(o.ratings != own[0].ratings for o in own)
    ]:
        text = f"The estimates of {one_of(mixed)} are rated differently, and the worst is shown."
        notes.append(Note(text))
    studies = tuple(map(_worst, samples.values()))
    return RiskOfBias(effect=collection.effect.name, studies=studies, notes=tuple(notes))


def _worst(estimates: Sequence[Rated]) -> Rated:
    first, *others = dict.fromkeys(one.study for one in estimates)
    label = " + ".join([first, *others]) if len(others) < 2 else f"{first} and {len(others)} more"
    order = list(RATINGS)
    return Rated(
        label,
        {
            domain: max((one.ratings[domain] for one in estimates), key=order.index)
            for domain in estimates[0].ratings
        },
    )
