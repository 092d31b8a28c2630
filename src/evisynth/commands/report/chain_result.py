"""The four answers for one effect, and the demo that gives them for the bundled ones."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from evisynth.commands.common.result import Result
from evisynth.commands.plan.assumptions import size_text
from evisynth.commands.plan.plan_result import Plan
from evisynth.commands.synthesis.meta_result import Meta
from evisynth.commands.synthesis.prior_result import Prior
from evisynth.commands.synthesis.rope_result import Rope
from evisynth.core.notes import Note
from evisynth.core.text import as_number
from evisynth.evidence.rope import MEANINGS
from evisynth.render.blocks import Block, Cell, Quantities, Section, Table, Text

_AVERAGED = "This is averaged over selective reporting."


def target_text(target: str) -> str:
    """`assurance=0.68` as "68% assurance"."""
    name, _, value = target.partition("=")
    share = as_number(value) if name in ("power", "assurance") else None
    return f"{100 * share:g}% {name}" if share else "the plan's target"


def verdict_key(letters: Iterable[str | None]) -> list[Text]:
    used = sorted(set(filter(None, letters)))
    return [Text(" ".join(f"Verdict {one} is {MEANINGS[one]}." for one in used))] if used else []


@dataclass(frozen=True)
class Chain:
    meta: Meta
    rope: Rope | None
    plan: Plan | None
    why_no_plan: str | None
    prior: Prior

    def answers(self) -> dict[str, str]:
        """A plain sentence or two for each link. Only the first gives the evidence for bias."""
        averaged = _AVERAGED if self.prior.bias_sentence else ""
        verdict = "There is no prediction to judge."
        if rope := self.rope:
            verdict = replace(rope, adjusted=None).headline
            if rope.adjusted:
                verdict += (
                    f" Averaged over selective reporting, it is {rope.adjusted.mean.verdict}."
                )
        size = f"No plan was made. {Note.of(self.why_no_plan or '').for_page()}"
        if plan := self.plan:
            rests_on = averaged if plan.assumptions.bias_sentence else ""
            assumed = replace(plan.assumptions, bias_sentence=rests_on)
            size = replace(plan, assumptions=assumed).headline
        return {
            "Pooled effect": self.meta.headline,
            "Verdict": verdict,
            "Sample size": size,
            "Prior": replace(self.prior, bias_sentence=averaged).headline,
        }

    def summary(self) -> list[Block]:
        effect = self.meta.effect
        opening = [effect.question, effect.contrast and f"Contrast: {effect.contrast}."]
        lines = [" ".join(filter(None, opening))] if any(opening) else []
        return [
            *map(Text, lines),
            *(Text(f"{link}: {text}") for link, text in self.answers().items()),
        ]


@dataclass(frozen=True, kw_only=True)
class Demo(Result):
    store: str
    index: str
    effects: dict[str, Chain]

    def view(self) -> Section:
        """The first effect in full. The reports have as much for the others."""
        (name, first), *others = self.effects.items()
        rows = [_in_brief(*other) for other in others]
        table = Table("The other effects", ["Effect", "Mean", "Next study"], rows)
        files = Quantities([("Store", self.store), ("Reports", self.index)])
        return Section("", [Section(name, first.summary()), *([table] if rows else []), files])


def _in_brief(name: str, chain: Chain) -> list[Cell]:
    meta, design = chain.meta, chain.plan.chosen if chain.plan else None
    size = size_text(design.subjects, design.items) if design else "no plan"
    return [name, meta.units.phrase(meta.mean), size]
