"""One model of one set of trials, from its fit to the estimate that is ready for the store."""

import hashlib
import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from evisynth.commands.common.declaring import listed
from evisynth.commands.common.result import Provenance
from evisynth.commands.fit import priors, storing
from evisynth.commands.fit.findings import shared_fields
from evisynth.commands.fit.fit_result import Fit
from evisynth.commands.fit.lme4_script import save_lme4_script
from evisynth.commands.fit.model import Model
from evisynth.commands.fit.notes import design_notes
from evisynth.commands.fit.options import FitOptions
from evisynth.commands.fit.origin import origin
from evisynth.commands.fit.reading import read_model, rival_formula
from evisynth.commands.fit.registered import departures, registered_focus, simulated_contrast
from evisynth.commands.fit.request import Request
from evisynth.commands.fit.scores import standardised
from evisynth.commands.fit.sources import named_paths
from evisynth.commands.fit.trials import Trials
from evisynth.core.errors import EvisynthError
from evisynth.core.notes import Note
from evisynth.design.focus import Focus
from evisynth.mixed.design import Design
from evisynth.mixed.fitted import MixedFit
from evisynth.mixed.focus import focus_of, no_focus, weighted_focus
from evisynth.mixed.likelihood_ratio import LikelihoodRatio, larger_first, likelihood_ratio

_MAX_CORRELATED = 4  # random terms


def analysed(request: Request, trials: Trials) -> tuple[Fit, str]:
    """The result, and in words what its `stored` is. Nothing is stored."""
    options, target, notes = request.options, request.target, list[str]()
    model = read_model(request, trials.part(), notes)
    implied = storing.implied_contrast(request.stated, model.design)
    if not (request.stated or request.contrasts or request.names_effect or request.plan or target):
        implied = simulated_contrast(model.design)
    if implied:
        model = read_model(request, trials.part(), notes := [], implied)
    model = model.recoded(model.formula, _focus(request, model.design))
    focus = _focus(request, model.design)
    model = standardised(model, focus, notes)
    design, outcome = model.design, model.outcome
    named = request.names_effect or bool(request.plan and focus.kind != "effect")
    stored_focus = target and storing.stored_focus(model, focus, target, named, notes)
    if request.bayes:
        _check_bayes(design, bool(focus))
    reml = options.method == "reml"
    fitted = by_reml = outcome.fit(design, reml, options.progress)
    if not reml and (request.bayes or target):
        by_reml = outcome.fit(design, True, options.progress)
    notes += design_notes(model, focus)
    if not fitted.converged:
        text = "The search for the best fit did not converge."
        notes.append(Note(text, "Simplify the random effects.", kind="caution"))
    shared = shared_fields(model, fitted, focus)
    shared |= {"method": outcome.method(reml), "provenance": _provenance(request, model)}
    if registration := request.registration:
        found = departures(model, focus, request.plan, reml) if request.plan and focus else ()
        shared["registration"] = registration.departing(*found)
    if options.compare is not None:
        shared["likelihood_ratio"] = _compared(model, options)
    result, what = outcome.result(model, fitted, focus, shared, notes), ""

    details = {
        **request.details,
        "fitted": origin(request, model) if target or request.source else None,
    }
    if request.bayes:
        own = storing.estimate_of(model, by_reml, focus, details)
        asked = priors.asked_priors(request, model, focus, own, named, notes)
        nulls = [priors.hypothesis(one, "--null", model) for one in listed(options.null) or [0]]
        sampled, start = _for_sampling(request, model, by_reml, focus, notes)
        added = outcome.bayes(sampled, start, focus, asked, nulls, options, notes)
        result = replace(result, **added)
    if target and stored_focus:
        scale = target.effect.scale
        row, what = storing.stored_row(model, by_reml, stored_focus, scale, details)
        result = replace(result, stored=row, stored_scale=scale)
    if options.script:
        save_lme4_script(model, fitted, reml, Path(options.script), options.overwrite)
    return replace(result, notes=tuple(dict.fromkeys(notes))), what


def _focus(request: Request, design: Design) -> Focus:
    if request.weights:
        return weighted_focus(design, request.weights)
    if request.plan and not request.names_effect:
        return registered_focus(design, request.plan)
    return focus_of(design, request.options.coefficient, request.within)


def _compared(model: Model, options: FitOptions) -> LikelihoodRatio:
    rival = rival_formula(model.formula, options.compare) or model.formula
    # Coding matters under ||, so a factor that both models have keeps its contrasts.
    shared = [p for p in model.design.predictors if p.name in rival.columns and p.chosen]
    contrasts = [c for c in model.contrasts if any(c[1] in p.levels for p in shared)]
    designs = {
        model.formula.text: model.design,
        rival.text: Design.of(rival, model.design.response, model.trials, contrasts),
    }
    fits = {
        n: model.outcome.fit(designs[n], False, options.progress) for n in larger_first(designs)
    }
    return likelihood_ratio(designs, {name: fit.criterion for name, fit in fits.items()})


def _for_sampling(
    request: Request, model: Model, fit: MixedFit, focus: Focus, notes: list[str]
) -> tuple[Model, MixedFit]:
    """The default model of many conditions has more correlations than can be sampled or learnt."""
    if request.formula or max(model.design.blocks) <= _MAX_CORRELATED:
        return model, fit
    random = tuple(replace(part, correlated=False) for part in model.formula.random)
    sampled = model.recoded(replace(model.formula, random=random), focus)
    count = sum(math.comb(size, 2) for size in model.design.blocks)
    text = f"The Bayesian model leaves out the {count} correlations among the random effects."
    notes.append(Note(text, "To keep them, give the model with --formula, and expect a long wait."))
    return sampled, model.outcome.fit(sampled.design, True, request.options.progress)


def _check_bayes(design: Design, has_focus: bool) -> None:
    if not design.groups:
        raise EvisynthError(
            "Each subject has one row, and the Bayesian model needs random effects.",
            "Leave out --bayes and the priors, store the estimate with --add-to EFFECT --study "
            "LABEL, and get Bayes factors from `evisynth bf EFFECT --where study=LABEL`.",
        )
    if not has_focus:
        raise no_focus(design)
    if design.terms.terms[0]:
        raise EvisynthError(
            "The Bayesian model needs an intercept.", "Drop the 0 or -1 from the fixed effects."
        )


def _provenance(request: Request, model: Model) -> Provenance:
    options, design = request.options, model.design
    contrasts = list(model.contrasts)
    # An implied contrast, typed by itself, would drop the design's other factors.
    if contrasts and not (request.contrasts or request.formula):
        others = (p for p in design.predictors if not p.chosen and p.name not in request.within)
        contrasts += [(f"{p.name}={p.levels[0]}", p.levels[1]) for p in others]
    recorded = options.changed(
        contrast=tuple(contrasts),
        bayes=request.bayes,
        prior=tuple(map(str, listed(options.prior))),
        null=tuple(listed(options.null)),
        **({} if request.source else dict.fromkeys(("study", "paper", "sample"))),
    ).recorded()
    digest = hashlib.sha256()
    codes = (grouping.codes.astype(np.int64) for grouping in design.groupings)
    for array in (design.response, design.fixed, *codes):
        digest.update(np.ascontiguousarray(array).data)
    name, *more = named_paths(options.trials) or [""]
    seed = options.seed if request.bayes else None
    db = options.db if options.prior_from else None
    return Provenance(
        "fit", name or None, recorded, digest.hexdigest(), seed, more_sources=(*more,), db=db
    )
