"""The designs that a report's reader can try, each with the figures that `power` gives."""

from dataclasses import dataclass
from typing import Any

from evisynth.commands.plan.options import PlanningOptions, TargetOptions
from evisynth.commands.plan.plan import smallest_design
from evisynth.commands.plan.plan_result import Plan
from evisynth.commands.plan.power import power
from evisynth.commands.report.chain import beyond_model
from evisynth.commands.report.chain_result import target_text
from evisynth.commands.synthesis.pooled import Pooled
from evisynth.core.plain import plain
from evisynth.evidence.rope import MEANINGS
from evisynth.planning.outcome import Outcome
from evisynth.render.numbers import counted, number, percent

_CONVENTIONAL = "power=0.8"


@dataclass(frozen=True)
class Design:
    subjects: int
    cells: list[str]  # finished text, so that the page only looks it up


@dataclass(frozen=True)
class Choice:
    """One number of items. Its designs include the sizes that it needs."""

    items: int | None
    needed: str
    designs: list[Design]


@dataclass(frozen=True)
class Planner:
    labels: list[str]
    choices: list[Choice]
    start_choice: int
    start_design: int
    command: str

    def data(self) -> dict[str, Any]:
        return {"choices": plain(self.choices)}


def planner(pooled: Pooled, plan: Plan | None, options: TargetOptions) -> Planner | None:
    """There is none where designs are so slow to simulate that the plan shows only one."""
    if plan is None or len(plan.designs) < 2:
        return None
    start = plan.chosen or plan.designs[len(plan.designs) // 2]
    spread = {one.subjects for one in (start, *plan.designs)}
    if plan.searched == "items":
        spread |= {other.subjects for other in plan.alternatives if other.subjects}
    counts = {start.items, *(one.items for one in plan.designs)}
    counts |= {other.items for other in plan.alternatives if other.items}
    asked: Any = beyond_model(options.changed(bf=None, prior=None, null=None), PlanningOptions)
    choices, everyone = [], set()
    for items in sorted(counts, key=lambda n: n or 0):
        needed = _needed(pooled, plan, options, items)
        # Other items are simulated anew, so they get every second size.
        usual = list(spread) if items == start.items else sorted(spread)[::-2]
        usual = [n for n in usual if _is_quick(plan, n, items)]
        if not (sizes := sorted({*usual, *filter(None, needed.values())})):
            continue
        found = power(pooled, subjects=sizes, items=items, **asked)
        designs = [Design(one.subjects, list(_cells(one).values())) for one in found.designs]
        choices.append(Choice(items, _sentence(items, needed), designs))
        everyone.update(sizes)
    whole = {"subjects": sorted(everyone), "items": [one.items for one in choices if one.items]}
    record = found.provenance.with_options(**{k: v for k, v in whole.items() if v})
    place = [choice.items for choice in choices].index(start.items)
    return Planner(
        list(_cells(found.designs[0])),
        choices,
        place,
        [design.subjects for design in choices[place].designs].index(start.subjects),
        record.command_line(),
    )


def _is_quick(plan: Plan, subjects: int, items: int | None) -> bool:
    """A categorical design with few rare responses would be refitted trial by trial."""
    assumed = plan.assumptions
    return True not in assumed.approximated or assumed.study.is_quick((subjects, items or 1))


def _needed(
    pooled: Pooled, plan: Plan, options: TargetOptions, items: int | None
) -> dict[str, int | None]:
    """The subjects that `plan` gives for these items, by what they achieve."""
    fixed = options.changed(items=items, subjects=None)
    goals = {target_text(str(plan.target)): fixed}
    if plan.fallback and plan.fallback.target.name == "assurance":
        lower = str(plan.fallback.target)
        goals[target_text(lower)] = fixed.changed(target=lower)
    if plan.target.name == "assurance":
        goals["80% power at the mean effect"] = fixed.changed(target=_CONVENTIONAL)
    sizes = {aim: smallest_design(pooled, goal) for aim, goal in goals.items()}
    return {aim: size and size[0] for aim, size in sizes.items()}


def _sentence(items: int | None, needed: dict[str, int | None]) -> str:
    text = "; ".join(
        f"{aim} takes {counted(n, 'subject')}" if n else f"{aim} is out of reach"
        for aim, n in needed.items()
    )
    return f"With {counted(items, 'item')}, {text}." if items else f"{text[0].upper()}{text[1:]}."


def _cells(design: Outcome) -> dict[str, str]:
    cells = {
        "Power": percent(design.power, 1).text,
        "Assurance": percent(design.assurance, 1).text,
        "Type M": number(design.type_m).text,
    }
    for letter, chance in (design.verdicts or {}).items():
        cells[f"Verdict {letter}: {MEANINGS[letter].partition(': ')[2]}"] = percent(chance).text
    return cells
