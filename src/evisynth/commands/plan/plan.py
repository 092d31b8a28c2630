"""The size of the next study."""

import math
from dataclasses import replace
from typing import Any

from evisynth.commands.common.command import command
from evisynth.commands.plan.context import Answer, cost_of_prior, narrowing
from evisynth.commands.plan.gathering import gather
from evisynth.commands.plan.options import PlanOptions, TargetOptions
from evisynth.commands.plan.plan_result import Fallback, Plan
from evisynth.commands.plan.plan_text import GIVEN
from evisynth.commands.plan.power import analyse, item_sizes, outcome_notes, planned_comparison
from evisynth.commands.plan.setting import Setting
from evisynth.commands.plan.targets import parse_costs, parse_target
from evisynth.commands.plan.values import whole_within
from evisynth.commands.synthesis.pooled import Pooled
from evisynth.core.errors import EvisynthError
from evisynth.core.notes import Note
from evisynth.core.progress import Progress, silent
from evisynth.planning.fallback import MAX_GROWTH, fallback_problem
from evisynth.planning.goals import Held, Planner
from evisynth.planning.outcome import Outcome
from evisynth.planning.search import Costs
from evisynth.planning.study import MAX_SIZE, Size

_UNLIKELY = Note(
    "The earlier studies leave so much doubt about the effect that this study will more likely "
    "than not end without a significant result in the expected direction.",
    "Plan for the smallest effect that would matter, with {option}; or for precision, with "
    "`--target width=W`.",
    option="effect",
    kind="caution",
)


@command(PlanOptions)
def plan(options: PlanOptions) -> Plan:
    setting = gather(options.source, options)
    notes = setting.notes()
    with options.progress("Searching") as advance:
        planner, held, costs = _problem(setting, options, notes, advance)
        return _search(setting, planner, held, costs, notes, options)


def smallest_design(pooled: Pooled, options: TargetOptions) -> tuple[int, int | None] | None:
    """The answer of `plan` under the same options, without its context; None if out of reach."""
    setting = gather(pooled, options)
    planner, held, costs = _problem(setting, options, [], silent)
    size = Answer.of(planner, held, costs).size
    return (size[0], size[1] if setting.study.has_items else None) if size else None


def working_options(pooled: Pooled, options: TargetOptions) -> dict[str, Any]:
    """The target of `plan`; or, where it falls back, the target and items of its fallback."""
    setting = gather(pooled, options)
    planner, held, costs = _problem(setting, options, [], silent)
    _, lower, main = _answers(planner, held, costs, options)
    if main is not lower:
        return {"target": options.target or str(planner.target)}
    items = main.held[1] if planner.study.has_items and held[1] else None
    return {"target": str(main.planner.target), "items": items}


def _answers(
    planner: Planner, held: Held, costs: Costs | None, options: TargetOptions
) -> tuple[Answer, Answer | None, Answer]:
    """That to the target, any fallback, and which of the two is to be run."""
    answer = Answer.of(planner, held, costs)
    instead = fallback_problem(planner, held, "items" not in options)
    if not instead or not (lower := Answer.of(*instead, costs)).size:
        return answer, None, answer
    is_huge = answer.size and math.prod(answer.size) > MAX_GROWTH * math.prod(lower.size)
    return (
        answer,
        lower,
        lower if not answer.size or (is_huge and "target" not in options) else answer,
    )


def _problem(
    setting: Setting, asked: TargetOptions, notes: list[str], progress: Progress
) -> tuple[Planner, Held, Costs | None]:
    goal = parse_target(asked.target, asked.chance, setting, notes)
    costs = parse_costs(asked.subject_cost, asked.item_cost, asked.trial_cost)
    held = _held_sizes(setting, asked.subjects, asked.items, costs, notes)
    threshold = goal.value if goal.name == "bf" else setting.options.bf
    engine = replace(setting.engine, progress=progress)
    comparison = planned_comparison(setting, threshold)
    return (
        Planner(setting.study, setting.expected, goal, engine, comparison, setting.stopping),
        held,
        costs,
    )


def _search(
    setting: Setting,
    planner: Planner,
    held: Held,
    costs: Costs | None,
    notes: list[str],
    asked: TargetOptions,
) -> Plan:
    study = planner.study

    def described(size: Size) -> Outcome:
        return analyse(setting, study, size, planner.comparison, planner.engine.progress)

    searched = "items" if held[0] else "subjects" if held[1] else "cost"
    if asked.subjects and held[1]:
        searched, lower = GIVEN, None
        answer = main = Answer(planner, held, costs, (int(asked.subjects), held[1]))
    else:
        answer, lower, main = _answers(planner, held, costs, asked)
    size, held, fallback, fewest = answer.size, answer.held, None, None
    chosen = design = described(size) if size else None
    if lower and lower.size:
        own = described(lower.size)
        fallback = Fallback(lower.planner.target, own.subjects, own.items, lower.cost, own)
        chosen = own if main is lower else design
    if searched == "subjects" and main.held != held:
        text = (
            f"The stored studies' {held[1]:,} items were raised to {main.held[1]:,}, since "
            "subjects alone would add too little."
        )
        raised = Note(text, "To hold them, give {option}.", option="items", kind="assumed")
        notes = [raised if Note.of(note).option == "items" else note for note in notes]
    if size is None and study.has_items:
        unlimited = (None, MAX_SIZE) if held[0] else (MAX_SIZE, None)
        fewest = planner.guide.without_looks.solve(*unlimited)
    # Files of format 1 hold the context of the target itself, also where it is out of reach.
    shown, centre = (answer, design) if planner.engine.refit else (main, chosen)
    achieved, ceiling = planner.measure(*size) if size else None, planner.ceiling(*held)
    subjects, items = size or held
    designs = shown.curve(setting, centre)
    resolved = setting.resolved()
    if main is lower and chosen and chosen.assurance < 0.5:
        notes.append(_UNLIKELY)
    if planner.target.chance is None and not (size and main is lower):  # typed, it would stand
        resolved["target"] = str(planner.target)
    if searched == "subjects" and study.has_items and not fallback:
        resolved["items"] = items
    return Plan(
        target=planner.target,
        searched=searched,
        reachable=planner.target.surplus(ceiling.value) >= 0 if searched == GIVEN else bool(size),
        subjects=subjects,
        items=items if study.has_items else None,
        achieved=achieved.value if achieved else None,
        mc_error=achieved.mc_error if achieved else None,
        ceiling=ceiling.value,
        ceiling_mc_error=ceiling.mc_error,
        ceiling_formula=planner.by_formula.ceiling(*held).value,
        ceiling_any_design=planner.by_formula.ceiling(None, None).value,
        fewest_items=None if held[0] else fewest,
        fewest_subjects=fewest if held[0] else None,
        cost=answer.cost,
        conventional=main.conventional(planner),
        fallback=fallback,
        falls_back=main is lower,
        without_looks=main.under(main.planner.without_looks) if chosen and chosen.looks else None,
        resolved=resolved,
        design=design,
        designs=designs,
        alternatives=shown.alternatives(fewest),
        zero_slope=shown.zero_slope(),
        narrowing=narrowing(setting, centre) if centre else None,
        prior_cost=cost_of_prior(setting, chosen) if chosen and not chosen.looks else None,
        assumptions=setting.assumptions([chosen] if chosen else designs),
        notes=(*notes, *(outcome_notes(setting, [chosen]) if chosen else ())),
        provenance=setting.provenance(
            "plan", asked.changed(target=asked.target or resolved.get("target"))
        ),
    )


def _held_sizes(
    setting: Setting, subjects: int | None, items: int | None, costs: Costs | None, notes: list[str]
) -> Held:
    """Where the whole size is given, only the items are held, as the context is found for them."""
    study = setting.study
    if subjects is not None:
        subjects = whole_within(subjects, "subjects", 1, MAX_SIZE)
    if subjects and items is None and study.has_items:
        study.check_size(subjects, MAX_SIZE)
        return subjects, None
    if costs and items is None and study.has_items:
        if not costs.trial and not (costs.subject and costs.item):
            raise EvisynthError(
                "With free subjects or free items there is no cheapest design.",
                "Give both --subject-cost and --item-cost, or --trial-cost, or fix --items.",
            )
    else:
        one = None if items is None else whole_within(items, "items", 1, MAX_SIZE)
        [items] = item_sizes(setting, one, notes)
    study.check_size(subjects or MAX_SIZE, items or MAX_SIZE)
    return None, items
