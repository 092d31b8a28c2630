"""What an effect's report holds, in the order in which it is read."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from evisynth.commands.common.frozen import Registration
from evisynth.commands.common.result import Analysis, Result
from evisynth.commands.report import prose
from evisynth.commands.report.chain_result import Chain
from evisynth.commands.report.planner import Planner
from evisynth.commands.report.prisma import flow_of
from evisynth.commands.report.risk_of_bias import rated
from evisynth.commands.report.sensitivity_result import Sensitivity
from evisynth.commands.report.study_tables import study_tables
from evisynth.commands.synthesis.rope_result import Rope
from evisynth.core.estimate import Collection, Effect
from evisynth.core.plain import NOT_IN_JSON
from evisynth.core.scale import Scale
from evisynth.render.blocks import Block, Code, Detail, Quantities, Section, Table, Text
from evisynth.render.prior_code import code_languages

MAX_ROWS = 1000
_PROGRAMS = {"stan": "Stan", "pymc": "PyMC", "bambi": "Bambi"}


@dataclass(frozen=True)
class EffectPage:
    collection: Collection
    chain: Chain
    rival_verdicts: Sequence[Rope]
    planner: Planner | None
    sensitivity: Sensitivity
    further: Sequence[Analysis]
    registration: Registration | None
    csv: str

    @property
    def effect(self) -> Effect:
        return self.collection.effect

    @property
    def csv_address(self) -> str:
        return "data:text/csv;base64," + base64.b64encode(self.csv.encode("utf-8-sig")).decode()

    @property
    def compares(self) -> bool:
        return Scale.of(self.effect.scale).compares

    @property
    def selection(self) -> str:
        return prose.selection(self.chain)

    def answers(self) -> dict[str, str]:
        return self.chain.answers() | {"Robustness": self.sensitivity.headline}

    @property
    def analyses(self) -> list[Analysis]:
        return [self.sensitivity, *self.further]

    def sections(self) -> dict[str, Section]:
        """By their ids on the page."""
        sections = self.titled_sections()
        methods = prose.methods(self.chain, self.analyses)
        sections["methods"] = Section("Methods", list(map(Text, methods)))
        return sections | {"references": self.references([*sections.values()], explained=True)}

    def titled_sections(self, said: Iterable[str] = ()) -> dict[str, Section]:
        """The results. A note stands once, beside the first numbers it affects, unless `said`."""
        seen, sections = set(said), {}
        for name, section in self._sections():
            notes = [note for note in section.notes if note not in seen]
            scoped = self._with_scope(name, section)
            sections[name] = replace(scoped, blocks=list(map(_short, scoped.blocks)), notes=notes)
            seen.update(notes)
        return sections

    def references(self, sections: Sequence[Section], explained: bool) -> Section:
        said = [text.text for section in sections for text in section.find(Text)]
        said += [section.explanation for section in sections if explained]
        works = prose.references(self.collection, " ".join(said))
        return Section("References", list(map(Text, works)))

    def _sections(self) -> Iterator[tuple[str, Section]]:
        chain = self.chain
        yield "pooled", chain.meta.section()
        if chain.rope:
            yield "verdict", chain.rope.section()
        for n, rival in enumerate(self.rival_verdicts, 2):
            yield f"verdict-{n}", replace(rival.section(), title=f"Verdict on {rival.model}")
        if chain.meta.units.null is not None:
            yield "approaches", prose.four_approaches(chain)
        no_plan = Section("Sample size", [Text(chain.answers()["Sample size"])])
        yield "plan", chain.plan.section() if chain.plan else no_plan
        prior = chain.prior.section()
        code = [
            Code(f"Code for {_PROGRAMS.get(name, name)}", chain.prior.code(name), folded=True)
            for name in code_languages(chain.prior.coefficient)
        ]
        yield "prior", replace(prior, blocks=[*prior.blocks, *code])
        for analysis in self.analyses:
            yield analysis.provenance.command, analysis.section()
        if self.effect.flow and not self.selection:  # the counts are those of the whole review
            yield "prisma", flow_of(self.collection).section()
        yield "studies", Section("The studies", list(study_tables(self.collection, chain.meta)))
        if risks := rated(self.collection):
            yield "risk-of-bias", risks.section()

    def _with_scope(self, name: str, section: Section) -> Section:
        """Under --at, says whether a section is about studies of that kind or about all."""
        at = prose.conditions_at(self.chain)
        if not at or name in ("pooled", "risk-of-bias", "prisma", "studies"):
            return section
        scope = f"The mean and the new study in this section are for {at}."
        if name == "bias":
            scope = f"This section is about all the studies together, not only those with {at}."
        return replace(section, blocks=[Text(scope), *section.blocks])


def _short(block: Block) -> Block:
    if isinstance(block, Detail):
        return Detail(list(map(_short, block.blocks)))
    if not isinstance(block, Table):
        return block
    total = len(block.rows)
    cut = f" (the first {MAX_ROWS:,} of {total:,} rows)" if total > MAX_ROWS else ""
    return replace(block, caption=block.caption + cut, rows=block.rows[:MAX_ROWS])


@dataclass(frozen=True)
class WrittenPage:
    effect: Effect
    path: str | None
    chain: Chain | None = field(metadata=NOT_IN_JSON)
    problem: str | None

    @property
    def file_name(self) -> str:
        return Path(self.path or "").name


@dataclass(frozen=True, kw_only=True)
class Report(Result):
    """`path` is the page, or the site's index."""

    path: str
    pages: tuple[WrittenPage, ...]

    frame_key = "pages"

    def view(self) -> Section:
        rows = [(page.effect.name, page.path or "not written") for page in self.pages]
        wrote = Text(f"Wrote {self.path}")
        if len(rows) > 1:
            return Section("", [wrote, Quantities(rows)])
        return Section("", [wrote, *(Text(p.chain.meta.headline) for p in self.pages if p.chain)])
