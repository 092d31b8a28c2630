"""A planned study whose response is binary or ordinal, from options and stored studies."""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit

from evisynth.commands.plan.options import PlanningOptions
from evisynth.commands.plan.values import number_within, parts_of
from evisynth.commands.plan.variability import CannotPlanError, Variability
from evisynth.core.categories import MAX_CATEGORIES, thresholds_of
from evisynth.core.components import CORRELATION_NAMES, VarianceComponents, parse_components
from evisynth.core.errors import EvisynthError
from evisynth.core.estimate import Estimate
from evisynth.core.notes import Note
from evisynth.core.scale import LOG_ODDS, Scale
from evisynth.planning.categorical import OneResponse, PairedResponses, TwoGroupResponses
from evisynth.planning.precedent import majority

SCORE_DESIGNS = {kind.design: kind for kind in (PairedResponses, TwoGroupResponses)}
_MAX_LOG_ODDS = 10.0  # of an effect or an SD


def categorical_outcome(
    options: PlanningOptions, rows: Sequence[Estimate], scale: Scale
) -> str | None:
    """ "binary" or "ordinal": as asked, as stored, or as SDs without a residual imply."""
    outcome: str | None = options.outcome or ("ordinal" if "categories" in options else None)
    if outcome is None and scale.counts == "odds" and options.design != "proportions":
        named = options.sd is not None and "=" in str(options.sd).replace(":", "=")
        if not (named and "residual" in parse_components(options.sd)):  # type: ignore[arg-type]
            own = [row for row in rows if row.components and row.components.residual is None]
            outcome = majority(row.outcome for row in own or rows)
            outcome = outcome or ("binary" if own or named or "sd_from" in options else None)
    if "categories" in options and outcome != "ordinal":
        raise EvisynthError(
            f"A {outcome} outcome has no categories.", "Leave out {option}.", "categories"
        )
    if outcome in (None, "continuous"):
        return None
    if scale.counts != "odds":
        raise EvisynthError(
            f"The effect on a response that is {outcome} is in {LOG_ODDS}, and this one is in "
            f"{scale.name}.",
            f"Plan from an effect in {LOG_ODDS}, or leave out {{option}}.",
            "outcome",
        )
    return outcome


def thresholds(
    options: PlanningOptions,
    outcome: str,
    rows: Sequence[Estimate],
    risks: tuple[float, float] | None,
) -> tuple[float, ...]:
    """For a typical subject and item, midway between the conditions."""
    if outcome == "binary":
        return (-_baseline_logit(options, rows, risks),)
    if risks or "baseline" in options:
        raise EvisynthError(
            "An ordinal response has one effect, and a probability for each category.",
            "Give those with {option}, and the effect in log-odds or like OR=1.5.",
            "categories",
        )
    if "categories" in options:
        shares = [number_within(p, "categories", 1e-4, 1) for p in parts_of(options.categories)]
        if not 3 <= len(shares) <= MAX_CATEGORIES or abs(sum(shares) - 1) > 0.02:
            raise EvisynthError(
                f"These are {len(shares)} probabilities, and their sum is {sum(shares):.3g}.",
                f"Give {{option}} from 3 to {MAX_CATEGORIES} that sum to 1, like .05,.1,.2,.3,.35.",
                "categories",
            )
        return tuple(thresholds_of(shares).tolist())
    if not (stored := [row.thresholds for row in rows if row.thresholds]):
        raise CannotPlanError(
            "Planning for ratings needs the probability of each, and none are stored.",
            "Give {option}, like .05,.1,.2,.3,.35.",
            "categories",
        )
    usual = statistics.mode(sorted(map(len, stored)))
    return tuple(np.mean([own for own in stored if len(own) == usual], axis=0).tolist())


def _baseline_logit(
    options: PlanningOptions, rows: Sequence[Estimate], risks: tuple[float, float] | None
) -> float:
    if risks and "baseline" in options:
        raise EvisynthError(
            "Two probabilities already give the baseline.", "Leave out {option}.", "baseline"
        )
    if "baseline" in options:
        hint = " It is a probability: for 90%, give 0.9."
        return float(logit(number_within(options.baseline, "baseline", 1e-3, 1 - 1e-3, hint)))
    if not (known := risks or [row.probability for row in rows if row.probability]):
        raise CannotPlanError(
            "Power depends on how often the response is a success, and no stored study says.",
            "Give that probability with {option}, or the effect as two, like --effect 0.9,0.85.",
            "baseline",
        )
    return float(np.mean(logit(known)))


def check_sizes(sds: Sequence[VarianceComponents], effect: float) -> None:
    if any(sd.residual is not None for sd in sds):
        raise EvisynthError(
            "A binary or ordinal response has no residual SD, so these SDs are a linear model's.",
            f"Give {{option}} the other four in {LOG_ODDS}, or use --like first-pass-regressions.",
            "sd",
        )
    if (largest := max(abs(effect), *(max(sd.sds.values()) for sd in sds))) > _MAX_LOG_ODDS:
        raise EvisynthError(
            f"An effect or an SD of {largest:g} is too large for {LOG_ODDS}.",
            "Check --effect and --sd.",
        )


def as_modelled(variability: Variability, options: PlanningOptions) -> Variability:
    """Without stored correlations that the planned model lacks.

    A pilot often puts one at ±1 by chance, and off 50% that would shift every simulated estimate.
    """
    sd: Any = options.sd
    untyped = [name for name in CORRELATION_NAMES if not sd or name not in parse_components(sd)]
    stored = any(getattr(own, name) for own in variability.sds for name in untyped)
    if options.correlated or not variability.studies or not stored:
        return variability
    note = Note(
        "The stored correlations of intercepts with slopes are left out, as in the planned model.",
        "For a model that has them, add {option}.",
        option="correlated",
        kind="assumed",
    )
    dropped: dict[str, Any] = dict.fromkeys(untyped)
    sds = tuple(replace(own, **dropped) for own in variability.sds)
    return replace(variability, sds=sds, notes=(*variability.notes, note))


def one_response(
    options: PlanningOptions, cuts: tuple[float, ...], effect: float
) -> tuple[OneResponse, Variability]:
    """One for each subject and condition."""
    kind = SCORE_DESIGNS[str(options.design)]
    hint = f" For paired responses it is one number, the subjects' SD in {LOG_ODDS}."
    if kind is PairedResponses and options.sd is None:
        raise CannotPlanError("Planning needs an SD." + hint, "Give it with {option}.", "sd")
    if kind is TwoGroupResponses and options.sd is not None:
        raise EvisynthError("Two groups' responses have no SD.", "Leave out {option}.", "sd")
    sds = (VarianceComponents(number_within(options.sd or 0, "sd", 0, 1e50, hint), 0, 0, 0),)
    check_sizes(sds, effect)
    return kind(sds=sds, thresholds=cuts, central=effect), Variability(sds, "as given")
