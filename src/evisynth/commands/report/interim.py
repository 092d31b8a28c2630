"""The `interim` command."""

import datetime
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from evisynth.commands.common.command import command
from evisynth.commands.common.frozen import Departure
from evisynth.commands.fit.origin import in_sample
from evisynth.commands.fit.request import stored_collection
from evisynth.commands.plan.gathering import gather
from evisynth.commands.plan.options import PlanningOptions
from evisynth.commands.plan.power import planned_comparison
from evisynth.commands.plan.setting import Setting
from evisynth.commands.records.add import add_estimate
from evisynth.commands.report.chain import beyond_model
from evisynth.commands.report.interim_data import Observed, observe
from evisynth.commands.report.interim_options import InterimOptions
from evisynth.commands.report.interim_record import Record, TakenLook
from evisynth.commands.report.interim_result import Interim
from evisynth.commands.report.options import ChainOptions
from evisynth.commands.report.registration import checked_file
from evisynth.core.errors import EvisynthError
from evisynth.core.estimate import Estimate
from evisynth.core.student import critical_value, two_sided_p
from evisynth.core.summary import Summary
from evisynth.core.threads import one_thread
from evisynth.planning.adjusting import adjusted
from evisynth.planning.outcome import Look, Outcome
from evisynth.planning.stopping import MAX_LOOKS, Fits, Rule, Stopping
from evisynth.render.files import check_path


@command(InterimOptions)
@one_thread()
def interim(options: InterimOptions) -> Interim:
    path = Path(options.file)
    registration, frozen, _ = checked_file(path, options.progress)
    plan = frozen.chain.plan
    planned, stopping = (plan.chosen, plan.assumptions.stopping) if plan else (None, None)
    if not planned or not planned.looks or not stopping:
        raise EvisynthError(
            f"'{path}' registers no interim looks.",
            "Freeze a plan with --looks before the first look; or analyse the whole study "
            "with `fit`.",
        )
    where = Path(options.record or path.with_suffix(".looks.json"))
    check_path(where, (".json",), [path])
    record = Record.read(where, registration.sha256)
    asked = beyond_model(ChainOptions(**frozen.explicit), PlanningOptions)
    setting = gather(frozen.pooled, PlanningOptions(**asked))
    comparison = planned_comparison(setting, None)
    bayes = comparison.tests[0] if comparison and stopping.criterion == "bf" else None
    observed = observe(options, frozen.pooled.collection, setting.study, bayes)

    look = _measured(observed, setting, planned, options.final)
    earlier, kept = _placed(record, look, options, where)
    if kept:  # the same data again spend nothing
        look = kept
    ahead = _later(planned.looks[len(earlier) + 1 : -1], look)
    later = [] if look.is_final else [*ahead, planned.looks[-1]]
    rule = _rule(setting, stopping, [*earlier, look], later)
    if not kept:
        look = _decided(look, len(earlier), rule, observed)
        Record(
            registration.sha256,
            (*earlier, look),
            (*record.withdrawn, *record.looks[len(earlier) :]),
        ).write(where)

    row, half = observed.row, critical_value(observed.df) * observed.row.se
    plain = Summary(row.estimate, row.se, row.estimate - half, row.estimate + half)
    stops = look.is_final or look.reason is not None
    final = adjusted(plain, len(earlier), rule, bayes) if stops else None
    notes, stored = list(observed.notes), None
    if options.add_to and final:
        others = stored_collection(options.add_to, options.db).estimates
        stored = in_sample(_adjusted_row(row, final, len(earlier) + 1), others, notes)
        changed = add_estimate(options.add_to, stored, db=options.db)
        notes += [f"{changed.summary} It is the bias-adjusted estimate.", *changed.notes]
    elif options.add_to:
        notes.append("Nothing was stored, since the study goes on.")
    counts = {}
    if len(earlier) >= len(planned.looks):
        counts["looks"] = len(planned.looks), len(earlier) + 1
    if look.is_final and look.subjects < planned.subjects and look.information < 1:
        counts["subjects"] = planned.subjects, look.subjects
    departures = (Departure(name, str(a), str(b)) for name, (a, b) in counts.items())
    return Interim(
        decision="stop" if stops else "continue",
        reason=look.reason,
        looks=(*earlier, look),
        next_subjects=None if stops else later[0].subjects,
        effect=plain,
        adjusted=final,
        stored=stored,
        record=str(where),
        analysis=observed.analysis,
        planned=planned.looks,
        assumptions=setting.assumptions(),
        about=f"{frozen.chain.meta.provenance.about} The study was registered in {path.name}.",
        notes=tuple(notes),
        registration=registration.departing(*observed.departures, *departures),
    )


def _measured(observed: Observed, setting: Setting, planned: Outcome, final: bool) -> TakenLook:
    """Information is that of the trials in hand under the registered SDs. No response moves it."""
    row, study = observed.row, observed.study
    subjects, test = row.subjects or observed.trials, study.test
    study.check_size(subjects, row.items or 1)
    wanted = setting.study.known_se((planned.subjects, planned.items or 1))
    information = float(
        np.mean(wanted**2) / np.mean(study.known_se((subjects, row.items or 1)) ** 2)
    )
    p = two_sided_p(observed.t, observed.df)
    if test.side:
        p = p / 2 if test.side * observed.t > 0 else 1 - p / 2
    return TakenLook(
        date=datetime.date.today().isoformat(),
        subjects=subjects,
        items=row.items,
        trials=observed.trials,
        information=information,
        estimate=row.estimate,
        se=row.se,
        t=observed.t,
        df=observed.df if math.isfinite(observed.df) else None,
        p=p,
        alpha=None,
        log_bf=observed.log_bf,
        is_final=final or subjects >= planned.subjects or information >= 1,
        reason=None,
    )


def _placed(
    record: Record, look: TakenLook, options: InterimOptions, where: Path
) -> tuple[Sequence[TakenLook], TakenLook | None]:
    """The looks before this one, and this one's own entry if it has been taken already."""
    earlier = record.looks[:-1] if options.redo else record.looks
    for place, taken in enumerate(earlier):
        if taken.has_data_of(look):
            if options.redo or (options.final and not taken.is_final):
                raise EvisynthError(
                    f"These are the data of look {place + 1}, whose test has been made.",
                    "Run it as it was, or add more subjects.",
                )
            return earlier[:place], taken
    remedy = (
        "If that look's data were faulty, add --redo. If it was a rehearsal, name another record "
        "with {option}."
    )
    if earlier and ((last := earlier[-1]).is_final or last.reason not in (None, "futility")):
        raise EvisynthError(
            f"According to '{where}', the study stopped at look {len(earlier)}.", remedy, "record"
        )
    if earlier and look.information <= earlier[-1].information:
        raise EvisynthError(
            f"These data hold no more information than those of look {len(earlier)} in '{where}', "
            f"which had {earlier[-1].subjects:,} subjects.",
            f"Give every trial so far. {remedy}",
            "record",
        )
    if len(earlier) >= MAX_LOOKS - 1 and not look.is_final:
        raise EvisynthError(f"A study has at most {MAX_LOOKS} looks.", "Add {option}.", "final")
    return earlier, None


def _later(planned: Sequence[Look], look: TakenLook) -> list[Look]:
    """Those of these planned looks that have not been passed."""
    return [
        each
        for each in planned
        if each.subjects > look.subjects and each.information > look.information
    ]


def _rule(
    setting: Setting, stopping: Stopping, taken: Sequence[TakenLook], later: Sequence[Look]
) -> Rule:
    fractions = (*(look.information for look in taken), *(look.information for look in later))
    return setting.expected.rule(stopping, fractions, setting.study.test)


def _decided(look: TakenLook, place: int, rule: Rule, observed: Observed) -> TakenLook:
    values = look.estimate, observed.tested_se, observed.df, critical_value(observed.df) * look.se
    estimate, se, df, half_width = (np.array([[value]]) for value in values)
    log_bf = None if look.log_bf is None else np.array([[look.log_bf]])
    found = rule.reasons(rule.decide(place, Fits(estimate, se, df, half_width, log_bf)))
    alpha = float(rule.levels[place]) * rule.test.tails if rule.stopping.spending else None
    return replace(
        look, alpha=alpha, reason=next((name for name in found if found[name].all()), None)
    )


def _adjusted_row(row: Estimate, final: Summary, look: int) -> Estimate:
    """Without its counts or means, from which the unadjusted estimate would be derived again."""
    note = (
        f"{row.note or 'An estimate'}; adjusted from {row.estimate:.4g} for a stop at look {look}"
    )
    return replace(row, estimate=final.estimate, se=final.sd, reported={}, note=note)
