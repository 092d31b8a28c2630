"""The `bf` command."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evisynth.commands.common.command import command
from evisynth.commands.common.declaring import listed
from evisynth.commands.common.units import Units
from evisynth.commands.synthesis.bf_result import (
    BayesFactors,
    Comparison,
    CurvePoint,
    ModelEvidence,
)
from evisynth.commands.synthesis.evidence_options import BfOptions
from evisynth.commands.synthesis.pooled import Pooled, pool
from evisynth.commands.synthesis.ranges import (
    as_hypothesis,
    chosen_prediction,
    is_partial,
    on_scale,
)
from evisynth.commands.synthesis.rope import without_tuning_studies
from evisynth.core.distribution import Distribution
from evisynth.core.errors import EvisynthError
from evisynth.core.estimate import Prediction
from evisynth.core.notes import Note
from evisynth.core.scale import convert, convert_sd, scale_name
from evisynth.evidence.hypotheses import (
    Hypothesis,
    Interval,
    OneSided,
    Stated,
    mild_sd,
    named_priors,
    parse_hypothesis,
)
from evisynth.pooling.bayes import log_bf_heterogeneity, log_marginals
from evisynth.pooling.corrected import Corrected
from evisynth.store.frozen import is_frozen_file

_CURVE = np.geomspace(1 / 30, 30, 31)  # times the mildly informative SD


@command(BfOptions)
def bf(options: BfOptions) -> BayesFactors:
    notes: list[str] = []
    pooled = pool(options.source, options)
    asked = [_stated(text, "--prior", pooled, options) for text in listed(options.prior)]
    nulls = [_stated(text, "--null", pooled, options) for text in listed(options.null)]
    if "mean_prior" in pooled.options and (registered := pooled.model.priors.mean):
        asked.append(registered)
    pooled = _for_hypotheses(pooled, options, notes)
    centre, mild = _usual_prior(pooled, options, asked, nulls, notes)
    nulls = nulls or [Distribution.point(0)]
    sign = options.direction and {"negative": -1, "positive": 1}[options.direction]

    def sided(hypothesis: Stated) -> Hypothesis:
        if sign and isinstance(hypothesis, Distribution) and not hypothesis.is_point:
            return OneSided(hypothesis, sign)
        return hypothesis

    predictions = _predictions(pooled, options)
    named = [("as given", hypothesis) for hypothesis in asked]
    if pooled.model.scale.mild_sd or pooled.model.data.k > 1:
        usual = named_priors(mild, (sign,) if sign else _predicted_signs(pooled, predictions))
        named += [(name, Distribution.normal(centre + p.mean, p.sd)) for name, p in usual]
    curve = [Distribution.normal(centre, mild * factor) for factor in _CURVE]
    sides = [OneSided(Distribution.normal(0, mild), side) for side in (-1, 1)]
    of_nulls, of_named, of_curve, (negative, positive) = _evidence(
        pooled, [nulls, [sided(p) for _, p in named], list(map(sided, curve)), sides]
    )
    directional = (
        Comparison(str(sides[0]), str(nulls[0]), negative - of_nulls[0], "negative effect"),
        Comparison(str(sides[1]), str(nulls[0]), positive - of_nulls[0], "positive effect"),
        Comparison(str(sides[0]), str(sides[1]), negative - positive, "negative against positive"),
    )
    widenings = () if pooled.model.is_common else (1, 0.25, 4)
    return BayesFactors(
        scale=pooled.scale,
        tau_prior=str(pooled.model.priors.tau),
        comparisons=tuple(
            Comparison(
                str(sided(alternative)),
                str(null),
                evidence - null_evidence,
                name,
                alternative.sd if isinstance(alternative, Distribution) else None,
                _natural_range(sided(alternative), pooled.units),
            )
            for (name, alternative), evidence in zip(named, of_named, strict=True)
            for null, null_evidence in zip(nulls, of_nulls, strict=True)
        ),
        curve=tuple(
            CurvePoint(p.sd, e - of_nulls[0]) for p, e in zip(curve, of_curve, strict=True)
        ),
        directional=directional if pooled.model.scale.has_null else (),
        heterogeneity=tuple(_heterogeneity(pooled, factor) for factor in widenings),
        models=_rival_models(pooled, predictions, nulls[0], notes),
        bias_sentence=pooled.bias_sentence,
        notes=(*pooled.notes, *notes),
        provenance=pooled.provenance(
            "bf",
            options.changed(prior=tuple(listed(options.prior)), null=tuple(listed(options.null))),
        ),
    )


def _stated(text: str | float, option: str, pooled: Pooled, options: BfOptions) -> Stated:
    """On the effect's scale. The unit belongs to the range, where there is one."""
    found = parse_hypothesis(text, option)
    if options.range or not options.unit or is_frozen_file(options.source):
        return found
    units = scale_name(options.unit), pooled.scale, pooled.baseline
    if isinstance(found, Interval):
        return Interval(convert(found.lower, *units), convert(found.upper, *units))
    return Distribution.normal(
        convert(found.mean, *units), convert_sd(found.sd, found.mean, *units)
    )


def _for_hypotheses(pooled: Pooled, options: BfOptions, notes: list[str]) -> Pooled:
    """The Bayesian model. One study's hypotheses are about its own effect."""
    if pooled.model.method != "bayes":
        if "method" in options and not is_frozen_file(options.source):
            raise EvisynthError(
                "A Bayes factor needs the Bayesian fit.", "Leave out {option}.", "method"
            )
        notes.append(Note(f"The Bayesian fit takes the place of the {pooled.model.description}."))
        pooled = pooled.varied(method=None, tau_prior="none" if pooled.model.is_common else None)
    if pooled.is_sampled:
        raise EvisynthError(
            "A Bayes factor needs a model that is integrated, and this one is sampled.",
            "Leave out {option}.",
            "family",
        )
    if pooled.model.data.k == 1 and pooled.options.tau_prior == "plausible":
        return pooled.varied(tau_prior="none")
    return pooled


def _usual_prior(
    pooled: Pooled,
    options: BfOptions,
    asked: Sequence[Stated],
    nulls: Sequence[Stated],
    notes: list[str],
) -> tuple[float, float]:
    """The centre and SD of the mildly informative prior."""
    scale, data = pooled.model.scale, pooled.model.data
    given = [h.as_mixture() if isinstance(h, Interval) else h for h in (*asked, *nulls)]
    if not scale.has_null and (not nulls or options.direction):
        raise EvisynthError(
            f"On the scale {scale.name}, 0 does not stand for no effect.",
            "Give the value to test with {option}, and no --direction.",
            "null",
        )
    if not scale.mild_sd and data.k == 1:
        if not asked:
            raise EvisynthError(
                f"No usual effect size is known for '{pooled.scale}', and one study suggests none.",
                "Name a known --scale, or state the alternative with {option}.",
                "prior",
            )
        return 0.0, math.hypot(given[0].mean, given[0].sd) or float(data.se[0])
    if not scale.mild_sd:
        text = f"No usual effect size is known for '{pooled.scale}', so the named priors are scaled"
        remedy = "Give priors that suit your field with {option}."
        notes.append(Note(f"{text} to the median SE.", remedy, option="prior", kind="assumed"))
    centre = 0.0 if scale.has_null else given[len(asked)].mean
    return centre, mild_sd(pooled.scale, 20 * float(np.median(data.se)))  # of 400 responses


def _natural_range(alternative: Hypothesis, units: Units) -> str:
    if not (isinstance(alternative, Distribution) and units.converts) or units.baseline:
        return ""
    summary = alternative.summary()
    return units.ends(summary.lower, summary.upper)


def _heterogeneity(pooled: Pooled, widening: float) -> Comparison:
    model = pooled.model
    priors = (model.extended or model).priors.widened(widening)
    if model.extended:
        log_bf = replace(model.extended, priors=priors).log_bf_heterogeneity()
    else:
        log_bf = log_bf_heterogeneity(model.data, priors)
    return Comparison(f"tau ~ {priors.tau}", "tau = 0", log_bf, "heterogeneity")


def _evidence(pooled: Pooled, groups: Sequence[Sequence[Hypothesis]]) -> list[list[float]]:
    """The log marginal likelihoods, grouped as the hypotheses are, from one integration."""
    model, flat = pooled.model, [each.log_evidence for group in groups for each in group]
    if model.family != "normal":
        with pooled.options.progress("Integrating") as progress:
            found = replace(model.integrable(), progress=progress).log_marginals(flat)
    else:
        found = log_marginals(model.data, model.priors, flat)
        if model.terms:
            counted = Corrected(model.data, replace(model.priors, mean=None), model.terms)
            found = found + counted.log_corrections(flat)
    values = iter(found.tolist())
    return [[next(values) for _ in group] for group in groups]


def _predictions(pooled: Pooled, options: BfOptions) -> list[Prediction]:
    """The stored predictions and the given range, or the one model that is named."""
    stored = [p for p in pooled.predictions if not is_partial(p)]
    chosen = chosen_prediction(pooled.predictions, pooled.scale, options)
    if chosen and "range" in options:
        return [chosen, *stored]
    return [chosen] if chosen and "model" in options else stored


def _predicted_signs(pooled: Pooled, predictions: Sequence[Prediction]) -> tuple[int, ...]:
    """Enthusiasm takes its side from theory, never from the data."""
    ranges = (on_scale(prediction, pooled.scale, 1.0) for prediction in predictions)
    signs = {int(math.copysign(1, found.lower + found.upper)) for found in ranges}
    return tuple(sorted(signs)) if signs and pooled.model.scale.has_null else (-1, 1)


def _rival_models(
    pooled: Pooled, predictions: list[Prediction], null: Hypothesis, notes: list[str]
) -> tuple[ModelEvidence, ...]:
    """All models face the same studies: those that none of them was tuned on."""
    test = without_tuning_studies(pooled, predictions, notes) if predictions else None
    if test is None:
        return ()
    try:
        hypotheses = [as_hypothesis(p, pooled.scale, pooled.baseline) for p in predictions]
    except EvisynthError as refusal:
        left_out = f"The predictions are left out. {refusal.note.text}"
        notes.append(Note(left_out, refusal.note.remedy, kind="caution"))
        return ()
    (of_null,), of_models = _evidence(test, [[null], hypotheses])
    models = []
    for prediction, evidence in zip(predictions, of_models, strict=True):
        data = test.mean.converted(pooled.scale, prediction.unit, pooled.baseline)
        models.append(
            ModelEvidence(
                model=prediction.model,
                form="samples" if prediction.samples else "uniform",
                k=test.model.data.k,
                log_bf10=evidence - of_null,
                log_bf_best=evidence - max(of_models),
                unit=prediction.unit,
                baseline=None if prediction.unit == pooled.scale else pooled.units.baseline,
                prediction_width=prediction.upper - prediction.lower,
                data_width=data.upper - data.lower,
            )
        )
    return tuple(models)
