"""The size of the next study."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Unpack

import numpy as np

from evisynth.api.assumptions import Setting, gather
from evisynth.api.options import check_names, choice, given
from evisynth.api.pooling import Pooled
from evisynth.api.power import analyse, item_sizes, outcome_notes, planned_comparison
from evisynth.api.sources import Source
from evisynth.api.study import PlanningOptions, number_within, whole_within
from evisynth.core.distribution import Distribution
from evisynth.core.errors import EvisynthError
from evisynth.core.scale import LOG_MS, MS, convert, scale_name
from evisynth.planning.goals import TARGETS, Planner, Target
from evisynth.planning.outcome import Outcome
from evisynth.planning.search import Costs
from evisynth.planning.study import MIXED, MOST
from evisynth.planning.variances import with_sds, zero_slopes
from evisynth.render.progress import progress_bar
from evisynth.results.plan import Alternative, Narrowing, Plan

_SIZES = (0.25, 0.5, 0.75, 1, 1.5, 2, 3)  # of the curve, as multiples of the answer


def plan(
    source: Source | Pooled | None = None,
    *,
    target: str | Mapping[str, float] = "power=0.8",
    chance: float | None = None,
    subjects: int | None = None,
    items: int | None = None,
    subject_cost: float | None = None,
    item_cost: float | None = None,
    trial_cost: float | None = None,
    **options: Unpack[PlanningOptions],
) -> Plan:
    """The smallest or cheapest design that meets a target, or the ceiling if none does.

    target: `"power=0.8"` at the central effect; `"assurance=0.8"`; `"verdict=0.8"`, the chance of
        verdict A, B or E; `"bf=10"`; or `"width=27"` for the 95% interval. A width is in `unit`;
        without one, on log-ms, a width of 1 or more is in ms. `"width"` is the predicted range's.
    chance: with which to reach a width (by default 0.5) or a Bayes factor (0.8).
    items: held fixed while the subjects are found; by default the stored studies' median.
    subjects: give these instead, to find the items.
    subject_cost, item_cost, trial_cost: with neither size given, find the cheapest design.

    The other arguments are those of `power`.
    """
    check_names(options, PlanningOptions)
    setting = gather(source, options)
    study, notes = setting.study, setting.notes()
    goal = _target(target, chance, setting, notes)
    costs = _costs(subject_cost, item_cost, trial_cost)
    record = given(target=target, chance=chance, subjects=subjects, items=items)
    record |= given(subject_cost=subject_cost, item_cost=item_cost, trial_cost=trial_cost)
    subjects, items = _fixed_sizes(setting, subjects, items, costs, notes)
    comparison = planned_comparison(setting, goal.value if goal.name == "bf" else options.get("bf"))
    with progress_bar("Searching") as advance:
        engine = replace(setting.engine, progress=advance)
        planner = Planner(study, setting.expected, goal, engine, comparison)
        searched = "items" if subjects else "subjects" if items or not costs else "cost"
        if costs and searched == "cost":
            items = planner.cheapest_items(costs)
        size = _solved(planner, subjects, items)
        ceiling = planner.ceiling(subjects, items)
        design = size and analyse(setting, study, size, comparison, advance)
        achieved = size and planner.measure(*size)
        quick = goal.name != "bf" and study.balanced(*(size or (subjects or 0, items or 0)))
        curve = [
            analyse(setting, study, each, None, advance)
            for each in (_around(setting, size, subjects, items) if quick else ())
        ]
        changes, zero_slope = zero_slopes(study), None
        if changes and size:
            cautious = replace(planner, study=with_sds(study, changes))
            zero_slope = _alternative(cautious, subjects, items, costs, changes)
        fewest = None
        if size is None and study.design == MIXED:
            fewest = planner.balanced().solve(*((None, MOST) if subjects else (MOST, None)))
        others = (
            _other_sizes(planner, subjects, items, fewest) if quick and (size or fewest) else []
        )
        if size:
            subjects, items = size
        return Plan(
            target=goal,
            searched=searched,
            reachable=size is not None,
            subjects=subjects,
            items=items if study.design == MIXED else None,
            achieved=achieved.value if achieved else None,
            mc_error=achieved.mc_error if achieved else None,
            ceiling=ceiling.value,
            ceiling_mc_error=ceiling.mc_error,
            ceiling_formula=planner.by_formula().ceiling(*_held(searched, subjects, items)).value,
            ceiling_any_design=planner.by_formula().ceiling(None, None).value,
            fewest_items=None if searched == "items" else fewest,
            fewest_subjects=fewest if searched == "items" else None,
            cost=costs.total(*size) if costs and size else None,
            design=design,
            designs=tuple(curve or filter(None, [design])),
            alternatives=tuple(_alternative(planner, *other, costs) for other in others),
            zero_slope=zero_slope,
            narrowing=_narrowing(setting, design) if design else None,
            assumptions=setting.assumptions(),
            notes=(*notes, *(outcome_notes(setting, [design]) if design else ())),
            provenance=setting.provenance("plan", **record),
        )


def _held(searched: str, subjects: int | None, items: int | None) -> tuple[int | None, int | None]:
    return (subjects, None) if searched == "items" else (None, items)


def _solved(planner: Planner, subjects: int | None, items: int | None) -> tuple[int, int] | None:
    found = planner.solve(subjects, items) if subjects or items else None
    return (subjects or found, items or found) if found else None


def _alternative(
    planner: Planner,
    subjects: int | None,
    items: int | None,
    costs: Costs | None,
    sd: Mapping[str, float] | None = None,
) -> Alternative:
    size = _solved(planner, subjects, items)
    return Alternative(
        *(size or (subjects, items)), costs.total(*size) if costs and size else None, sd
    )


def _multiples(size: int, step: int, factors: tuple[float, ...]) -> list[int]:
    sizes = (step * max(2, round(size * factor / step)) for factor in factors)
    return sorted({size for size in sizes if size <= MOST})


def _around(
    setting: Setting, size: tuple[int, int] | None, subjects: int | None, items: int | None
) -> list[tuple[int, int]]:
    """Designs on both sides of the answer; with no answer, a long way towards the ceiling."""
    study, factors = setting.study, _SIZES if size else (1, 2, 4, 8, 16, 32)
    if subjects:
        return [
            (subjects, m) for m in _multiples(size[1] if size else 16, study.layout.sets, factors)
        ]
    return [
        (n, items)
        for n in _multiples(size[0] if size else 24, study.subject_step, factors)
        if items and n >= study.fewest_subjects
    ]


def _other_sizes(
    planner: Planner, subjects: int | None, items: int | None, fewest: int | None
) -> list[tuple[int | None, int | None]]:
    """Other values of the size that was held, to show what it trades against."""
    study, factors = planner.study, (1, 1.5, 2, 3) if fewest else (0.5, 1.5, 2)
    if study.design != MIXED:
        return []
    if subjects:
        return [(n, None) for n in _multiples(fewest or subjects, study.subject_step, factors)]
    return [(None, m) for m in _multiples(fewest or items or 0, study.layout.sets, factors)]


def _narrowing(setting: Setting, design: Outcome) -> Narrowing | None:
    """The pooled mean's interval, averaged over the estimates that the study may give."""
    if setting.pooled is None:
        return None
    effect, now = setting.expected.effect, setting.pooled.mean
    predictive = Distribution(effect.weights, effect.means, np.hypot(effect.sds, design.se))
    estimates = predictive.quantile((np.arange(9) + 0.5) / 9).tolist()
    after = [setting.pooled.mean_after(estimate, design.se) for estimate in estimates]
    width = sum(mean.upper - mean.lower for mean in after) / len(after)
    before = now.upper - now.lower
    in_ms = setting.expected.width_in_ms
    return Narrowing(before, width, 1 - width / before, in_ms(before), in_ms(width))


def _costs(subject: float | None, item: float | None, trial: float | None) -> Costs | None:
    named = {"--subject-cost": subject, "--item-cost": item, "--trial-cost": trial}
    if all(cost is None for cost in named.values()):
        return None
    return Costs(*(number_within(cost or 0, option, 0, 1e12) for option, cost in named.items()))


def _fixed_sizes(
    setting: Setting, subjects: int | None, items: int | None, costs: Costs | None, notes: list[str]
) -> tuple[int | None, int | None]:
    study = setting.study
    if subjects is not None and (items is not None or study.design != MIXED):
        raise EvisynthError(
            "The design's size is already given, so there is nothing to find. Leave out "
            "--subjects, or use `evisynth power` for a design of known size."
        )
    if subjects is not None:
        subjects = whole_within(subjects, "--subjects", 1, MOST)
    elif costs and items is None and study.design == MIXED:
        if not costs.trial and not (costs.subject and costs.item):
            raise EvisynthError(
                "With free subjects or free items there is no cheapest design. Give both "
                "--subject-cost and --item-cost, or --trial-cost, or fix --items."
            )
    else:
        one = None if items is None else whole_within(items, "--items", 1, MOST)
        [items] = item_sizes(setting, one, notes)
    study.check_size(subjects or MOST, items or MOST)
    return subjects, items


def _target(
    target: str | Mapping[str, float], chance: float | None, setting: Setting, notes: list[str]
) -> Target:
    text = (
        ",".join(f"{k}={v}" for k, v in target.items()) if isinstance(target, Mapping) else target
    )
    name, _, value = (part.strip() for part in str(text).partition("="))
    name = choice(name, "--target", TARGETS)
    option = f"--target {name}"
    if chance is not None:
        if name not in ("width", "bf"):
            raise EvisynthError(
                f"--chance goes with a width or bf target. Write {option}={chance}."
            )
        chance = number_within(chance, "--chance", 0.01, 0.99)
    if name == "width":
        width = _width(value, setting, notes)
        return Target(name, width, chance or 0.5, setting.expected.width_in_ms(width))
    if name == "bf":
        return Target(name, number_within(value or 10, option, 1.1, 1e6), chance or 0.8)
    if name == "verdict" and setting.expected.predicted is None:
        raise EvisynthError(
            f"{option} needs a predicted range. Give --range, or store a prediction."
        )
    return Target(name, number_within(value or 0.8, option, 0.01, 0.999, " For 80%, give 0.8."))


def _width(text: str, setting: Setting, notes: list[str]) -> float:
    """On the effect's scale."""
    expected, scale = setting.expected, setting.scale
    if not text:
        if expected.predicted is None:
            raise EvisynthError("--target width needs a number, or a predicted range from --range.")
        return expected.predicted[1] - expected.predicted[0]
    parts = re.fullmatch(r"(.*?[\d.])\s*((?:log.?)?ms)", text, re.IGNORECASE)
    width = number_within(parts[1] if parts else text, "--target width", 1e-50, 1e50)
    named = parts[2] if parts else setting.options.get("unit")
    # One log-ms would be an interval whose ends differ almost threefold in reading time.
    unit = scale_name(named) if named else MS if scale == LOG_MS and width >= 1 else scale
    if scale == LOG_MS and not named:
        notes.append(f"The width {width:g} was read as {unit}; --unit says otherwise.")
    if (unit, scale) == (MS, LOG_MS) and expected.baseline:  # the inverse of `width_in_ms`
        return 4 * math.asinh(width / (4 * expected.baseline * math.cosh(expected.effect.mean / 2)))
    if unit and unit != scale and scale is None:
        raise EvisynthError(f"The width is in {unit}. Name the effect's own unit with --scale.")
    return convert(width, unit or "", scale or "", expected.baseline)
