"""Design analysis: what a study of a given size can be expected to show."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

from evisynth.commands.common.command import command
from evisynth.commands.plan.gathering import gather
from evisynth.commands.plan.options import PowerOptions, Sizes
from evisynth.commands.plan.power_result import Power, ZeroSlope
from evisynth.commands.plan.setting import Setting
from evisynth.commands.plan.values import number_within, parts_of, whole_within
from evisynth.core.components import pooled_components
from evisynth.core.distribution import Distribution
from evisynth.core.errors import EvisynthError
from evisynth.core.notes import Note
from evisynth.core.progress import Progress
from evisynth.core.scale import Scale
from evisynth.mixed.priors import Priors
from evisynth.planning.bayes import BayesOutcome, Comparison, bayes_outcomes
from evisynth.planning.experiments import ROWS
from evisynth.planning.outcome import Outcome, describe
from evisynth.planning.sequential import Sequential
from evisynth.planning.study import MAX_SIZE, Size, Study
from evisynth.render.numbers import number

MAX_DESIGNS = 1000
_FEW_SIMULATIONS = 100


@command(PowerOptions)
def power(options: PowerOptions) -> Power:
    """By default, the stored studies' usual items, and 1, 2, 4 and 8 times their subjects."""
    setting = gather(options.source, options)
    study, notes = setting.study, setting.notes()
    if options.subjects is None and (last := last_look(setting)):
        subject_sizes = [last]
    elif options.subjects is None:
        usual, note = setting.usual("subjects")
        subject_sizes = [usual * times for times in (1, 2, 4, 8)]
        text = f"{note.text} So were 2, 4 and 8 times as many."
        notes.append(Note(text, note.remedy, kind=note.kind))
    else:
        subject_sizes = sizes(options.subjects, "subjects")
    designs = list(itertools.product(subject_sizes, item_sizes(setting, options.items, notes)))
    if len(designs) > MAX_DESIGNS:
        raise EvisynthError(f"That is {len(designs):,} designs. Give at most {MAX_DESIGNS:,}.")
    for design in designs:
        study.check_size(*design)
    comparison = planned_comparison(setting, options.bf)
    with options.progress("Simulating") as advance:
        outcomes = [
            analyse(setting, study, design, comparison, _part(advance, place, len(designs)))
            for place, design in enumerate(designs)
        ]
        zero_slope = None
        if changes := study.zero_slopes():
            largest = analyse(setting, study.with_sds(changes), max(designs), None, advance)
            zero_slope = ZeroSlope(changes, largest.subjects, largest.items, largest.power)
    return Power(
        assumptions=setting.assumptions(outcomes),
        designs=tuple(outcomes),
        zero_slope=zero_slope,
        notes=(*notes, *outcome_notes(setting, outcomes)),
        provenance=setting.provenance(
            "power",
            options.changed(
                subjects=None if options.subjects is None else subject_sizes,
                items=None if options.items is None else sizes(options.items, "items"),
            ),
        ),
    )


def _part(advance: Progress, place: int, parts: int) -> Progress:
    return lambda done, total: advance(place * total + done, parts * total)


def sizes(given: Sizes, option: str) -> list[int]:
    found = [whole_within(size, option, 1, MAX_SIZE) for size in parts_of(given) or [""]]
    return list(dict.fromkeys(found))


def last_look(setting: Setting) -> int | None:
    looks = setting.stopping and setting.stopping.looks
    return looks[-1] if isinstance(looks, tuple) else None


def item_sizes(setting: Setting, items: Sizes | None, notes: list[str]) -> list[int]:
    """A t-test has no items, and is given a nominal one."""
    if not setting.study.has_items:
        if items is not None:
            raise EvisynthError(
                f"A {setting.study.design} design has no items.",
                "Leave out {option}, or give variance components with --sd.",
                "items",
            )
        return [1]
    if items is not None:
        return sizes(items, "items")
    usual, note = setting.usual("items")
    notes.append(note)
    return [usual]


def planned_comparison(setting: Setting, threshold: float | None) -> Comparison | None:
    """Giving a prior or a null asks for Bayes factors too, at the usual threshold of 10."""
    options, study = setting.options, setting.study
    if setting.stopping and setting.stopping.criterion == "bf":
        threshold = setting.stopping.value
    if threshold is None and "prior" not in options and "null" not in options:
        return None
    if setting.engine.refit and study.correlated and study.layout.conditions > 4:
        raise EvisynthError(
            "Refitted Bayes factors for the maximal model are limited to 4 conditions.",
            "Leave out {option}.",
            "correlated",
        )
    total = math.hypot(*pooled_components(study.sds).sds.values())
    return Comparison(
        setting.hypotheses(),
        Distribution.parse(options.null, "--null"),
        number_within(10 if threshold is None else threshold, "bf", 1.1, 1e6),
        Priors() if Scale.of(setting.scale).is_log_time else Priors.scaled(0, total),
    )


def analyse(
    setting: Setting,
    study: Study,
    size: Size,
    comparison: Comparison | None,
    progress: Progress,
) -> Outcome:
    engine, expected = replace(setting.engine, progress=progress), setting.expected
    items = size[1] if study.has_items else None
    experiments = study.experiments(size, expected.effect, engine)
    outcome = describe(experiments, expected, size[0], items, engine.seed)
    if setting.stopping:
        sequential = Sequential.of(study, size, setting.stopping, expected, comparison, engine)
        return sequential.describe(outcome)
    if comparison is None:
        return outcome
    evidence = bayes_outcomes(study, size, expected.effect, comparison, engine)
    return replace(outcome, bayes_factors=evidence)


def outcome_notes(setting: Setting, outcomes: Sequence[Outcome]) -> list[str]:
    notes, study = [], setting.study
    if changes := study.zero_slopes():
        names = " and the ".join(f"{name.replace('_', ' ')} SD is 0" for name in changes)
        notes.append(
            f"The {names}. Small studies often estimate 0 where the truth is larger, which makes "
            f"a plan optimistic, so {number(max(changes.values()), 2)} is tried as well."
        )
    by_rows = [outcome for outcome in outcomes if outcome.method == ROWS and study.is_linear]
    if by_rows and not study.missing and study.shares is None:
        notes.append(
            f"Unequal lists were simulated trial by trial. Subjects in multiples of "
            f"{study.layout.lists} and items in multiples of {study.layout.sets} are much faster."
        )
    if setting.engine.refit and any(outcome.bayes_factors for outcome in by_rows):
        notes.append(
            "For the Bayes factors, missing trials and unequal lists were approximated by a "
            "balanced design with more noise."
        )
    runs: list[Outcome | BayesOutcome] = [*outcomes]
    runs += [outcome.bayes_factors[0] for outcome in outcomes if outcome.bayes_factors]
    if failed := sum(run.failed for run in runs):
        notes.append(
            f"{failed:,} of {sum(run.simulations for run in runs):,} fits failed. They are left "
            "out, not counted as non-significant."
        )
    if any(0 < outcome.simulations < _FEW_SIMULATIONS for outcome in outcomes):
        text = "So few simulations give only a rough figure."
        notes.append(Note(text, "Leave out {option}.", option="simulations", kind="caution"))
    return notes
