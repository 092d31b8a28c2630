"""The `sensitivity` command."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from evisynth.api import influence
from evisynth.api.bias import bias
from evisynth.api.chain import TargetOptions, beyond_model, prediction_options
from evisynth.api.options import check_names
from evisynth.api.plan import DEFAULT_TARGET, smallest_design
from evisynth.api.pooling import Pooled, pool
from evisynth.api.ranges import predicted_range
from evisynth.api.rope import judge
from evisynth.api.sources import Source
from evisynth.api.study import CannotPlanError
from evisynth.core.distribution import Distribution
from evisynth.core.errors import EvisynthError
from evisynth.core.summary import Summary
from evisynth.evidence.rope import DEFAULT_RATIO
from evisynth.render.progress import progress_bar
from evisynth.results.sensitivity import Scenario, Sensitivity

_STUDENT = "Student-t study effects"
_ADJUSTED = "Bias adjustment"


@dataclass(frozen=True)
class _Variant:
    name: str
    pooled: Pooled
    adjusted: tuple[Summary, float] | None = None  # a mean and tau that replace the pooled ones


def sensitivity(
    source: Source | Pooled, *, no_sampling: bool = False, **options: Unpack[TargetOptions]
) -> Sensitivity:
    """The pooled effect, the verdict and the sample size under each doubtful assumption.

    `no_sampling` leaves out the Student-t row, the only one that needs PyMC. The other arguments
    are those of `plan`.
    """
    check_names(options, TargetOptions)
    if "effect" in options:
        raise EvisynthError("`sensitivity` varies the pooled effect, so leave out --effect.")
    pooled = pool(source, options)
    pooled.unsampled("sensitivity")
    predictions = pooled.collection.predictions
    predicted = predicted_range(
        predictions, pooled.scale, pooled.baseline, prediction_options(options)
    )
    planning = beyond_model(options, TargetOptions)
    skipped: dict[str, str] = {}
    variants = list(_variants(pooled, no_sampling, skipped))
    rows, notes = [], list(pooled.notes)
    can_plan = True
    with progress_bar("Varying assumptions") as advance:
        for done, variant in enumerate(variants, 1):
            mean, of_mean, new_study, effect = _estimates(variant, options)
            size = None
            try:
                # The planned study stays the same, whatever is assumed about its effect.
                size = (
                    smallest_design(pooled, planning | {"effect": effect, "of": None})
                    if can_plan
                    else None
                )
            except CannotPlanError as reason:
                can_plan = False
                notes.append(f"There are no sample sizes. {reason}")
            verdict = judge(of_mean, predicted, DEFAULT_RATIO, mean) if predicted else None
            rows.append(
                Scenario(
                    variant.name,
                    mean,
                    new_study,
                    verdict.verdict if verdict else None,
                    verdict.p_inside if verdict else None,
                    *(size or (None, None)),
                )
            )
            advance(done, len(variants))
    return Sensitivity(
        scale=pooled.scale,
        baseline=pooled.units.baseline,
        planned=can_plan,
        target=str(options.get("target", DEFAULT_TARGET)),
        rows=tuple(rows),
        skipped=skipped,
        notes=tuple(notes),
        provenance=pooled.provenance(
            "sensitivity", planning | {"no_sampling": no_sampling}, pooled.seed
        ),
    )


def _estimates(
    variant: _Variant, options: Mapping[str, Any]
) -> tuple[Summary, Distribution, Summary, Distribution]:
    """The mean with its distribution, a new study, and the distribution to plan for."""
    pooled, of = variant.pooled, options.get("of", "new-study")
    if variant.adjusted is None:
        return pooled.mean, pooled.distribution("mean"), pooled.new_study, pooled.distribution(of)
    mean, tau = variant.adjusted
    of_mean, new = (Distribution.normal(mean.estimate, np.hypot(mean.sd, t)) for t in (0, tau))
    return mean, of_mean, new.summary(), of_mean if of == "mean" else new


def _variants(pooled: Pooled, no_sampling: bool, skipped: dict[str, str]) -> Iterator[_Variant]:
    model = pooled.model
    yield _Variant("Main analysis", pooled)
    changes: dict[str, dict[str, Any]] = {}
    if model.method == "bayes":
        prior = model.priors.tau
        for name, factor in (("halved", 0.5), ("doubled", 2)):
            changes[f"Tau prior {name}"] = {
                "tau_prior": f"{prior.family}({prior.scale * factor!r})"
            }
    else:
        skipped["The tau prior"] = "a classical fit has none"
    if model.cluster:
        changes[f"Not clustered by {model.cluster}"] = {"cluster": None}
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
    if no_sampling:
        skipped[_STUDENT] = "they need sampling, which was not asked for"
    elif model.data.k < influence.LEAST_STUDIES:
        skipped[_STUDENT] = "there are too few studies to tell an outlier"
    else:
        yield _Variant(_STUDENT, pooled.varied(method="bayes", family="student-t"))
    yield from _adjusted(pooled, skipped)


def _without_most_influential(pooled: Pooled, skipped: dict[str, str]) -> Iterator[_Variant]:
    possible = influence.LEAST_STUDIES <= pooled.model.data.k <= influence.MOST_STUDIES
    if not (studies := influence.study_influences(pooled) if possible else ()):
        skipped["Leaving a study out"] = (
            f"it takes {influence.LEAST_STUDIES} to {influence.MOST_STUDIES:,} studies"
        )
        return
    most = max(studies, key=lambda study: abs(study.shift))
    data = pooled.model.data
    rest = replace(pooled.model, data=data.take(np.arange(data.k) != most.row))
    yield _Variant(f"Without {most.study}", replace(pooled, model=rest))


def _adjusted(pooled: Pooled, skipped: dict[str, str]) -> Iterator[_Variant]:
    if pooled.model.at:
        skipped[_ADJUSTED] = "the adjustments take no moderators, so they cannot honour --at"
        return
    found = bias(pooled)
    if step := found.selection:
        yield _Variant("Bias-adjusted (selection model)", pooled, (step.mean, step.tau))
    elif fill := found.trimfill:
        yield _Variant("Bias-adjusted (trim-and-fill)", pooled, (fill.mean, fill.tau))
    else:
        skipped[_ADJUSTED] = found.skipped["Trim-and-fill"]
