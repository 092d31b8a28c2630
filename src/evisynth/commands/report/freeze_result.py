"""The results of `freeze`, `verify` and `diff`."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evisynth.commands.common.frozen import Registration
from evisynth.commands.common.result import Result
from evisynth.commands.report.chain_result import Chain, verdict_key
from evisynth.commands.report.comparing import Difference
from evisynth.core.estimate import Effect
from evisynth.core.plain import NOT_IN_JSON
from evisynth.render.blocks import Block, Cell, Quantities, Section, Table, Text
from evisynth.render.numbers import count, counted, number

_MAX_SHOWN = 25


@dataclass(frozen=True, kw_only=True)
class Frozen(Result):
    path: str
    sha256: str
    justification: str
    results: Chain

    def view(self) -> Section:
        blocks: list[Block] = [Quantities([("File", self.path), ("SHA-256", self.sha256)])]
        blocks += self.results.summary()
        if self.results.plan:
            blocks.append(Section("Sample-size justification", [Text(self.justification)]))
        return Section("Frozen analysis", blocks, about=self.results.meta.provenance.about)


@dataclass(frozen=True, kw_only=True)
class Verified(Result):
    ok: bool
    effect: Effect
    sha256: str
    frozen_on: str
    compared: int
    altered: tuple[str, ...]
    corrections: tuple[str, ...]
    differences: tuple[Difference, ...]
    about: str = field(metadata=NOT_IN_JSON)

    frame_key = "differences"

    def as_registration(self, path: Path) -> Registration:
        return Registration(path.name, self.sha256, self.frozen_on, self.ok, self.corrections)

    def view(self) -> Section:
        values = counted(self.compared, "value")
        verdict = (
            f"Verified: nothing was altered, and all {values} were reproduced."
            if self.ok
            else f"Not verified: {len(self.differences):,} of {values} differ."
        )
        if self.altered and not self.differences:
            verdict = "Not verified: the file was altered, though no result differs."
        blocks: list[Block] = [Text(verdict)]
        blocks += [Text(f"Altered since it was frozen: {name}.") for name in self.altered]
        blocks += [Text(f"A method has been corrected since: {one}.") for one in self.corrections]
        if self.differences:
            rows = [[d.where, _short(d.frozen), _short(d.recomputed)] for d in self.differences]
            caption = f"The first {_MAX_SHOWN} of {len(rows):,}" if rows[_MAX_SHOWN:] else ""
            blocks.append(Table(caption, ["Value", "In the file", "Recomputed"], rows[:_MAX_SHOWN]))
        blocks.append(Quantities([("Frozen on", self.frozen_on), ("SHA-256", self.sha256)]))
        return Section(
            f"Check of the frozen analysis of {self.effect.name}", blocks, about=self.about
        )


def _short(value: Any) -> str:
    text = f"{value:.9g}" if isinstance(value, float) else str(value)
    return text if len(text) <= 30 else text[:27] + "..."


@dataclass(frozen=True)
class Change:
    study: str
    change: str  # added, removed, changed, excluded or included again
    detail: str


@dataclass(frozen=True, kw_only=True)
class Diffed(Result):
    frozen_on: str
    changes: tuple[Change, ...]
    frozen: Chain
    today: Chain

    frame_key = "changes"

    @property
    def headline(self) -> str:
        if not self.changes:
            return "Nothing has changed."
        kinds = Counter(change.change for change in self.changes)
        listed = ", ".join(f"{n:,} {kind}" for kind, n in kinds.items())
        then, now = (
            chain.meta.units.phrase(chain.meta.mean) for chain in (self.frozen, self.today)
        )
        mean = f"is still {now}" if then == now else f"was {then}, and is now {now}"
        return (
            f"The evidence has {counted(len(self.changes), 'change')} ({listed}). The mean {mean}."
        )

    def view(self) -> Section:
        before, after = _key_figures(self.frozen), _key_figures(self.today)
        rows = [
            [name, before.get(name, "none"), after.get(name, "none")] for name in before | after
        ]
        changes = [[change.study, change.change, change.detail] for change in self.changes]
        blocks: list[Block] = [Text(self.headline), Table("", ["Result", "Frozen", "Today"], rows)]
        ropes = filter(None, (self.frozen.rope, self.today.rope))
        blocks += verdict_key(one.verdict for r in ropes for one in (r.mean, r.new_study))
        if changes:
            blocks.append(Table("What has changed", ["Study", "Change", "Detail"], changes))
        title = f"Changes to {self.frozen.meta.effect.name} since {self.frozen_on}"
        return Section(title, blocks, about=self.frozen.meta.provenance.about)


def _key_figures(chain: Chain) -> dict[str, Cell]:
    meta, units = chain.meta, chain.meta.units
    figures: dict[str, Cell] = {"Studies": count(meta.k).text}
    if units.baseline:
        figures["Baseline"] = f"{number(units.baseline)} ms"
    figures |= {
        "Mean": units.phrase(meta.mean),
        "New study": units.phrase(meta.new_study, meta.mean),
    }
    if rope := chain.rope:
        figures["Verdict (mean, new study)"] = f"{rope.mean.verdict}, {rope.new_study.verdict}"
    figures["Prior, informative part"] = units.phrase(chain.prior.informative, meta.mean)
    figures["Prior's worth in studies"] = number(chain.prior.effective_studies, 2).text
    if plan := chain.plan:
        size = plan.chosen
        text = plan.assumptions.size_text(size.subjects, size.items) if size else "not reachable"
        figures["Sample size"] = text
    return figures
