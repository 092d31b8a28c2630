"""The `bias` command."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from evisynth.commands.common.command import command
from evisynth.commands.synthesis.bias_result import AccountWeight, Averaged, Bias, Egger, PastStudy
from evisynth.commands.synthesis.evidence_options import BiasOptions
from evisynth.commands.synthesis.pooled import Pooled, pool
from evisynth.core.arrays import Floats
from evisynth.core.errors import one_of
from evisynth.core.notes import Note
from evisynth.core.summary import Z
from evisynth.evidence.retrospect import design_analysis
from evisynth.pooling import asymmetry
from evisynth.pooling.classical import Classical, obstacle
from evisynth.pooling.integrated import Integrated
from evisynth.pooling.literature import Literature
from evisynth.pooling.reporting import ACCOUNTS
from evisynth.pooling.selection import SelectionFit, fit_selection, selection_obstacle

_MIN_FOR_ADJUSTING = 5
_NO_MODERATORS = "it takes no moderators"
_DONE = {
    "standardised": "A standardised difference enters its own SE, so the tests use the SE that "
    "the sample size alone gives.",
    "counts": "Counts set both an estimate and its SE, so the tests use each study's size, and its "
    "score at the pooled effect.",
    "ratios": "An extreme ratio has a larger SE for that reason alone, so the tests use the SE "
    "that each study would have at the pooled effect.",
}


@command(BiasOptions)
def bias(options: BiasOptions) -> Bias:
    pooled = pool(options.source, options)
    is_default = (pooled.model.method, pooled.model.family) == ("bayes", "normal")
    # Evidence that was pooled by default may have been weighed for bias already.
    if not (is_default and pooled is options.source):
        pooled = pooled.varied(method=None, family=None, bias="none")
    if options.direction:
        favoured = 1 if options.direction == "positive" else -1
        pooled = replace(pooled, model=replace(pooled.model, favoured=favoured))
    model = pooled.model
    literature, notes = model.literature, list(pooled.notes)
    if literature.basis in _DONE:
        notes.append(Note(_DONE[literature.basis]))
    if len(literature.accounts) < len(ACCOUNTS) and not model.why_no_average:
        notes.append(
            "The studies are about equally precise, so PET and PEESE are not averaged over."
        )
    exact = with_exact_ses(pooled, literature, notes)
    skipped: dict[str, str] = {}
    egger, adjusted, filled = funnel_methods(exact, skipped)
    plain = exact.data if exact.data.residual_df > 0 else literature.data
    unadjusted = (
        Classical(replace(plain, levels=()), "common")
        if obstacle(plain, "reml")
        else Classical(plain)
    )
    if reason := model.why_no_average:
        skipped["The average over models"] = reason
    averaged, studies = (None, ()) if reason else _averaged(pooled)
    return Bias(
        scale=pooled.scale,
        baseline=pooled.units.baseline,
        k=exact.data.k,
        direction="positive" if literature.direction > 0 else "negative",
        pooled_mean=pooled.mean,
        unadjusted=unadjusted.summary(),
        averaged=averaged,
        egger=egger,
        pet_peese=adjusted,
        trimfill=filled,
        selection=_selection(pooled, literature, skipped),
        studies=studies,
        skipped=skipped,
        points=(literature.data.y, literature.null_se),
        units=pooled.units,
        notes=tuple(notes),
        provenance=pooled.provenance("bias", options),
    )


def with_exact_ses(pooled: Pooled, literature: Literature, notes: list[str]) -> Literature:
    if not literature.is_bound.any():
        return literature
    taus = [pooled.fit.tau(level).estimate for level in range(1 + len(pooled.model.levels))]
    exact, moved = literature.without_bounds(float(np.linalg.norm(taus)))
    labels = one_of(
        (pooled.model.units[i].label for i in literature.is_bound.nonzero()[0].tolist()), 5
    )
    text = (
        f"The funnel's tests leave out {labels}, whose p value is only a bound. The other models "
        "keep such results as significant, with the SE that is to be expected below the bound."
    )
    if moved:
        text += " The tests allow for the significant results that the funnel then lacks."
    notes.append(Note(text))
    return exact


def funnel_methods(
    literature: Literature, skipped: dict[str, str]
) -> tuple[Egger | None, asymmetry.PetPeese | None, asymmetry.TrimFill | None]:
    data, se = literature.data, literature.imprecision
    is_peters = literature.basis == "counts"
    predictor = se**2 if is_peters else se
    if reason := asymmetry.obstacle(data, predictor):
        skipped["Egger's test"] = skipped["PET-PEESE"] = skipped["Trim-and-fill"] = reason
        return None, None, None
    egger = Egger(
        asymmetry.weighted_regression(data, predictor),
        asymmetry.mixed_regression(data, predictor),
        "Peters" if is_peters else "Egger",
    )
    adjusted = filled = None
    if data.k < _MIN_FOR_ADJUSTING:
        skipped["PET-PEESE"] = skipped["Trim-and-fill"] = f"it needs {_MIN_FOR_ADJUSTING} studies"
        return egger, None, None
    if reason := asymmetry.obstacle(data, se if is_peters else se**2):
        skipped["PET-PEESE"] = reason
    else:
        adjusted = asymmetry.pet_peese(data, se, literature.direction)
    if data.design.shape[1] > 1:
        skipped["Trim-and-fill"] = _NO_MODERATORS
    elif not (
        filled := asymmetry.trim_and_fill(data, "right" if egger.mixed.slope < 0 else "left")
    ):
        skipped["Trim-and-fill"] = "the number of missing studies did not settle"
    return egger, adjusted, filled


def _selection(
    pooled: Pooled, literature: Literature, skipped: dict[str, str]
) -> SelectionFit | None:
    reason = selection_obstacle(literature)
    if not pooled.model.scale.has_null:
        reason = pooled.model.why_no_average
    elif pooled.model.moderators:
        reason = _NO_MODERATORS
    if not (found := None if reason else fit_selection(literature)):
        skipped["Selection model"] = reason or "its likelihood has no clear maximum"
    return found


def _averaged(pooled: Pooled) -> tuple[Averaged, tuple[PastStudy, ...]]:
    ensemble, carried = pooled.ensemble, cast("Integrated", pooled.averaged.fit)
    averaged = Averaged(
        log_bf_effect=ensemble.log_bf(ensemble.effect),
        log_bf_heterogeneity=ensemble.log_bf(ensemble.heterogeneous),
        log_bf_bias=ensemble.log_bf(ensemble.biased),
        log_bf_bias_given_effect=ensemble.log_bf(ensemble.biased, among=ensemble.effect),
        shows_bias=ensemble.shows_bias,
        is_skewed=ensemble.is_skewed,
        is_carried=ensemble.calls_for_adjusting,
        mean=ensemble.mean(),
        conditional_mean=ensemble.given(ensemble.effect).summary(),
        adjusted_mean=carried.summary(),
        adjusted_new_study=carried.summary(new_study=True),
        priors=ensemble.priors,
        accounts=tuple(
            AccountWeight(account.name, account.prior, posterior)
            for account, posterior in ensemble.by_account()
        ),
        weights=tuple(ensemble.reporting_chances()),
    )
    effects = pooled.model.literature.fitted if ensemble.is_skewed else carried.fitted()
    return averaged, tuple(_past_studies(pooled, effects))


def _past_studies(pooled: Pooled, effects: Floats) -> Iterator[PastStudy]:
    literature = pooled.model.literature
    found = np.transpose(design_analysis(effects, literature.data.se, literature.null_se)).tolist()
    significant = (np.abs(literature.z) >= Z * (1 - 1e-9)).tolist()
    for unit, passed, (power, type_m, type_s) in zip(
        pooled.model.units, significant, found, strict=True
    ):
        yield PastStudy(unit.label, passed, power, type_m, type_s)
