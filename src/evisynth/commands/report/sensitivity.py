"""The `sensitivity` command."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from evisynth.commands.common.command import command
from evisynth.commands.plan.plan import smallest_design, working_options
from evisynth.commands.plan.variability import CannotPlanError
from evisynth.commands.report.chain import prediction_options
from evisynth.commands.report.options import SensitivityOptions
from evisynth.commands.report.sensitivity_result import Scenario, Sensitivity
from evisynth.commands.synthesis import influence
from evisynth.commands.synthesis.pooled import Pooled, pool
from evisynth.commands.synthesis.ranges import PredictedRange, predicted_range
from evisynth.commands.synthesis.rope import judge, without_tuning_studies
from evisynth.core.conventions import UNINFORMATIVE_RATIO
from evisynth.core.errors import EvisynthError
from evisynth.core.notes import Note
from evisynth.evidence.risk_of_bias import domains, ratings_of
from evisynth.pooling.extended import why_not_integrable
from evisynth.pooling.model import Model
from evisynth.pooling.skewness import log_bf_skewed

_STUDENT = "Student-t study effects"
_MAX_QUICK = {"student-t": 1000, "selection": 5000}  # studies; each level counts fivefold
_ADJUSTED = "Bias adjustment"


class _Variant(NamedTuple):
    name: str
    pooled: Pooled


@command(SensitivityOptions)
def sensitivity(options: SensitivityOptions) -> Sensitivity:
    pooled = pool(options.source, options)
    if pooled.model.family in ("student-t", "selection"):
        raise EvisynthError(
            "`sensitivity` varies the family itself.", "Leave out {option}.", "family"
        )
    predicted = predicted_range(
        pooled.predictions, pooled.scale, pooled.baseline, prediction_options(options)
    )
    skipped: dict[str, str] = {}
    variants = list(_variants(pooled, options.no_sampling, skipped))
    untuned = without_tuning_studies(pooled, [predicted.prediction], []) if predicted else None
    if untuned and untuned is not pooled:
        variants.append(_Variant("Without the model's tuning studies", untuned))
    rows, notes = [], list(pooled.notes)
    can_plan = "effect" not in options
    if not can_plan:
        notes.append("There are no sample sizes here: a stated effect fixes them all.")
    try:
        working = options.changed(**working_options(pooled, options)) if can_plan else options
    except CannotPlanError as reason:
        working, can_plan = options, False
        notes.append(Note(f"There are no sample sizes. {reason.note.text}", reason.note.remedy))
    with options.progress("Varying assumptions") as advance:
        for done, variant in enumerate(variants, 1):
            # The planned study stays the same, whatever is assumed about its effect.
            planning = working.changed(effect=variant.pooled.distribution(options.of), of=None)
            size = smallest_design(pooled, planning) if can_plan else None
            rows.append(_scenario(variant, predicted, *(size or (None, None))))
            advance(done, len(variants))
    return Sensitivity(
        scale=pooled.scale,
        baseline=pooled.units.baseline,
        planned=can_plan,
        target=str(working.target or ""),
        rows=tuple(rows),
        skipped=skipped,
        units=pooled.units,
        notes=tuple(notes),
        provenance=pooled.provenance("sensitivity", options, pooled.seed),
    )


def _scenario(
    variant: _Variant, predicted: PredictedRange | None, subjects: int | None, items: int | None
) -> Scenario:
    mean = variant.pooled.mean
    judged = predicted and judge(
        variant.pooled.distribution("mean"), predicted, UNINFORMATIVE_RATIO, mean
    )
    verdict, inside = (judged.verdict, judged.p_inside) if judged else (None, None)
    return Scenario(variant.name, mean, variant.pooled.new_study, verdict, inside, subjects, items)


def _variants(pooled: Pooled, no_sampling: bool, skipped: dict[str, str]) -> Iterator[_Variant]:
    model = pooled.model
    yield _Variant("Main analysis", pooled)
    changes: dict[str, dict[str, Any]] = {}
    if model.method == "bayes" and not model.is_common:
        for name, factor in (("halved", 0.5), ("doubled", 2)):
            yield _Variant(f"Tau prior {name}", pooled.with_priors(model.priors.widened(factor)))
    else:
        skipped["The tau prior"] = "this fit has none"
    if model.levels and model.cluster != "sample":
        changes[f"Not clustered by {model.cluster}"] = {"cluster": "none"}
    elif any(row.paper for row in pooled.collection.included):
        changes["Clustered by paper"] = {"cluster": "paper"}
    else:
        skipped["Clustering"] = "no estimate names its paper"
    if model.rho is None:
        skipped["Rho"] = "no sample is treated as shared"
    else:
        changes |= {
            f"Rho {rho} in shared samples": {"rho": rho} for rho in (0.2, 0.8) if rho != model.rho
        }
    for name, change in changes.items():
        try:
            varied = pooled.varied(**change)
            _ = varied.mean
        except EvisynthError:
            skipped[name] = "these estimates are too few, or too simply grouped, for it"
        else:
            yield _Variant(name, varied)
    yield from _without_most_influential(pooled, skipped)
    yield from _without_high_risk(pooled, skipped)
    student = pooled.varied(method=None, family="student-t", bias="none")
    if reason := _why_not_tried(student.model, no_sampling):
        skipped[_STUDENT] = reason
    elif model.data.k < influence.MIN_STUDIES:
        skipped[_STUDENT] = "there are too few studies to tell an outlier"
    elif model.method == "bayes" and model.is_common:
        skipped[_STUDENT] = "this fit has no heterogeneity"
    else:
        yield _Variant(_STUDENT, student)
    yield from _adjusted(pooled, no_sampling, skipped)


def _why_not_tried(model: Model, must_be_quick: bool) -> str | None:
    data = model.stated
    work = data.k * 5 ** (len(data.levels) + (data.sample is not None))
    if must_be_quick and work > _MAX_QUICK[model.family]:
        return "that is slow with so many studies or levels, and was not asked for"
    return why_not_integrable(data)


def _without_most_influential(pooled: Pooled, skipped: dict[str, str]) -> Iterator[_Variant]:
    possible = influence.can_leave_out(pooled)
    if not (studies := influence.study_influences(pooled) if possible else ()):
        skipped["Leaving a study out"] = "there are too few or too many studies"
        return
    most = max(studies, key=lambda study: abs(study.shift))
    if rest := pooled.model.among(np.arange(pooled.model.data.k) != most.row):
        yield _Variant(f"Without {most.study}", replace(pooled, model=rest))


def _without_high_risk(pooled: Pooled, skipped: dict[str, str]) -> Iterator[_Variant]:
    if not (columns := domains(pooled.collection)):
        return
    rows = pooled.collection.included
    kept = [row for row in rows if ratings_of(row, columns)["Overall"] not in ("high", "critical")]
    if len(kept) == len(rows):
        skipped["Risk of bias"] = "no study is at high risk"
        return
    try:
        rest = pooled.restricted(kept)
        _ = rest.mean
    except EvisynthError:
        skipped["Risk of bias"] = "too few studies are not at high risk"
    else:
        yield _Variant("Without studies at high risk of bias", rest)


def _is_skewed(pooled: Pooled) -> bool:
    """The quick test first, which spares most literatures the 36 models."""
    return log_bf_skewed(pooled.model.literature) > 0 and pooled.ensemble.is_skewed


def _adjusted(pooled: Pooled, no_sampling: bool, skipped: dict[str, str]) -> Iterator[_Variant]:
    if reason := pooled.model.why_no_average:
        skipped[_ADJUSTED] = reason
        return
    plain = pooled.varied(method=None, bias="none")
    bayesian = pooled if pooled.model.method == "bayes" else plain
    if pooled.is_averaged:
        yield _Variant("Not adjusted for bias", plain)
    elif not pooled.adjusted and _is_skewed(bayesian):
        skipped[_ADJUSTED] = "the true effects are skewed, which it would mistake for selection"
        return
    else:
        name = "Averaged over bias, as in the plan" if pooled.adjusted else "Averaged over bias"
        yield _Variant(name, bayesian.averaged)
    # Where the mean's sign is in doubt, so is the side that a literature would favour.
    for side, sign, end in (
        ("negative", -1, pooled.mean.lower),
        ("positive", 1, pooled.mean.upper),
    ):
        model = replace(plain.model, family="selection", favoured=sign)
        if sign * end <= 0:
            continue
        if reason := _why_not_tried(model, no_sampling):
            skipped["One step of selection"] = reason
        else:
            yield _Variant(f"Bias-adjusted (selection for {side})", replace(plain, model=model))
