"""The options that describe a planned study, checked and turned into a `Study`."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from evisynth.commands.plan import categorical
from evisynth.commands.plan.options import PlanningOptions
from evisynth.commands.plan.values import number_within, parts_of, whole_within
from evisynth.commands.plan.variability import (
    CannotPlanError,
    Variability,
    mixed_variability,
    score_variability,
)
from evisynth.core.components import VarianceComponents
from evisynth.core.errors import EvisynthError
from evisynth.core.estimate import Estimate
from evisynth.core.notes import Note
from evisynth.core.scale import Scale
from evisynth.planning.categorical import Categorical, CategoricalMixed
from evisynth.planning.correlation import Correlation
from evisynth.planning.crossed import Crossed
from evisynth.planning.experiments import Test
from evisynth.planning.layout import FACTORIAL, Layout, make_layout
from evisynth.planning.linear import LinearMixed
from evisynth.planning.precedent import control_risk, design_of, majority, usual_conditions
from evisynth.planning.proportions import TwoProportions
from evisynth.planning.study import Study
from evisynth.planning.t_tests import Paired, TwoGroup
from evisynth.render.numbers import counted

_T_TESTS = {kind.design: kind for kind in (Paired, TwoGroup)}
_SCORE_DESIGNS = {"between": TwoGroup.design, "within": Paired.design}
_CROSSED_ONLY = (
    "conditions",
    "contrast",
    "between",
    "missing",
    "correlated",
    "like",
    "vary_sd",
    "sd_from",
)
_MAX_SD_RATIO = 1000
_UNIT_SD = (VarianceComponents(0, 0, 0, 0, 1.0),)  # for designs that have no SD to give
_TWO_RISKS = ("odds", "risk", "difference")
_EVENTS = Note(
    "For a hazard or rate ratio and an SD of 1, each subject in this plan stands for one event "
    "(Schoenfeld's formula). Divide by the share of subjects who will have the event.",
    kind="caution",
)


@dataclass(frozen=True)
class Literature:
    """The studies whose design and SDs a plan follows."""

    rows: Sequence[Estimate]
    scale: Scale
    is_interaction: bool = False  # their effect is a difference of differences
    risks: tuple[float, float] | None = None  # where the effect was given as two probabilities
    whence: str = ""  # where they come from, if not from the effect itself


def make_study(
    options: PlanningOptions, stored: Literature, effect: float = 0.0
) -> tuple[Study, Variability]:
    """`effect` is the central one."""
    study: Study
    outcome = categorical.categorical_outcome(options, stored.rows, stored.scale)
    design = _design(options, stored.rows, stored.scale, outcome)
    if outcome and design != TwoProportions.design:
        study, variability = _categorical(options, stored, outcome, effect)
        if options.engine == "refit" or "simulations" in options:
            study = replace(study, refits="always")
    elif design == TwoProportions.design:
        study, variability = _proportions(options, stored, effect)
    elif design == Correlation.design:
        study, variability = Correlation(sds=_UNIT_SD), Variability(_UNIT_SD, "")
    elif kind := _T_TESTS.get(design):
        variability = score_variability(kind, options.sd, stored.rows, stored.scale)
        study = kind(sds=variability.sds, standardised=stored.scale.standardised_by == "conditions")
        if stored.scale.is_ratio and stored.scale.counts not in _TWO_RISKS and kind is TwoGroup:
            variability = replace(variability, notes=(_EVENTS,))
        if "design" not in options and stored.scale.standardised_by != "change":
            variability = replace(variability, notes=(_design_note(study, variability),))
    else:
        study, variability = _crossed(options, stored)
    study = replace(study, test=_test(options, effect))
    return _with_shares(study, options.lists) if "lists" in options else study, variability


def _design(
    options: PlanningOptions, rows: Sequence[Estimate], scale: Scale, outcome: str | None
) -> str:
    crossed_options = [name for name in _CROSSED_ONLY if options.given().get(name)]
    sd = options.sd
    lone_sd = isinstance(sd, int | float) or (isinstance(sd, str) and "=" not in sd)
    has_components = not lone_sd and (sd or any(row.components and row.items for row in rows))
    design: str
    if options.design:
        design = options.design
    elif crossed_options or has_components or outcome:
        design = Crossed.design
    elif scale.is_correlation:
        design = Correlation.design
    elif "control_risk" in options or (scale.counts in _TWO_RISKS and not lone_sd):
        design = TwoProportions.design
    elif scale.is_ratio and scale.counts not in _TWO_RISKS and not lone_sd:
        raise CannotPlanError(
            f"An effect in {scale.name} is not planned, since a number of subjects needs times at "
            "risk and event rates.",
            "Its precision depends on the events alone (Schoenfeld), so with `--design two-group "
            "--sd 1`, read the subjects as events in both groups together. Or name no source, "
            "and give the two risks at the end of follow-up, like `--effect 0.3,0.2`.",
        )
    elif scale.standardised_by == "change":
        design = Paired.design
    else:  # reading times without components may borrow some, since their items matter
        has_scores = scale.standardised_by or not (scale.is_known or any(r.items for r in rows))
        usual = majority(design_of(row, scale) for row in rows) if has_scores else None
        otherwise = TwoGroup.design if scale.standardised_by else Crossed.design
        design = _SCORE_DESIGNS.get(usual or "", otherwise)
    if design != Crossed.design and crossed_options:
        raise EvisynthError(
            f"An option for subjects × items does not apply to a {design} design.",
            "Leave out {option} or --design.",
            crossed_options[0],
        )
    has_sd = design not in (Correlation.design, TwoProportions.design)
    idle = ["control_risk"] if design != TwoProportions.design else []
    for name in filter(options.__contains__, idle if has_sd else [*idle, "sd"]):
        raise EvisynthError(
            f"A {design} design has no {name.replace('_', ' ')}.", "Leave out {option}.", name
        )
    if design == Correlation.design and not scale.is_correlation:
        raise EvisynthError(
            "A correlation is planned on Fisher's z.", "Give it like `--effect r=0.3`."
        )
    if design == Crossed.design and lone_sd:
        raise EvisynthError(
            f"The SD is one number, {sd}, which suits a t-test.",
            "Add `--design paired` or `--design two-group`, or give {option} "
            "subject=…,subject_slope=…,item=…,item_slope=…,residual=….",
            "sd",
        )
    return design


def _proportions(
    options: PlanningOptions, stored: Literature, effect: float
) -> tuple[TwoProportions, Variability]:
    measure = stored.scale.counts
    if measure is None or measure not in _TWO_RISKS:
        raise EvisynthError(
            "Two proportions differ by an odds ratio, a risk ratio or a risk difference.",
            "Give {option} as OR=1.5, RR=0.7 or two probabilities, like 0.3,0.2.",
            "effect",
        )
    risks = [risk for row in stored.rows if (risk := control_risk(row)) is not None]
    notes: tuple[Note, ...] = ()
    named = [
        each
        for each in (options.control_risk, options.baseline, stored.risks and stored.risks[1])
        if each is not None
    ]
    if len(set(named)) > 1:
        raise EvisynthError(
            "The control risk is given twice.", "Leave out --control-risk and --baseline."
        )
    if named:
        control = number_within(named[0], "control_risk", 1e-5, 1 - 1e-5, " For 20%, give 0.2.")
    elif risks and 0 < statistics.median(risks) < 1:
        control = statistics.median(risks)
        text = (
            f"The control risk of {control:.3g} is the median of "
            f"{counted(len(risks), 'study', 'studies')}."
        )
        notes = (Note(text, "For another, give {option}.", option="control_risk", kind="assumed"),)
    else:
        raise CannotPlanError(
            "Planning two proportions needs the control group's risk, and the stored studies "
            "have none.",
            "Give {option}; or, for subjects × items, variance components with --sd or --like.",
            "control_risk",
        )
    study = TwoProportions(sds=_UNIT_SD, control=control, measure=measure, central=effect)
    if not 0 < study.risk(effect) < 1:
        raise EvisynthError(
            f"At a control risk of {control:.3g}, this effect gives a risk of "
            f"{study.risk(effect):.3g}.",
            "Check the effect and {option}.",
            "control_risk",
        )
    return study, Variability(_UNIT_SD, "", notes=notes)


def _categorical(
    options: PlanningOptions, stored: Literature, outcome: str, effect: float
) -> tuple[Categorical, Variability]:
    if options.design in categorical.SCORE_DESIGNS:
        cuts = categorical.thresholds(options, outcome, stored.rows, stored.risks)
        return categorical.one_response(options, cuts, effect)
    variability, shared = _crossed_fields(options, stored, needs_residual=False)
    categorical.check_sizes(variability.sds, effect)
    variability = categorical.as_modelled(variability, options)
    shared["sds"] = variability.sds
    cuts = categorical.thresholds(
        options, outcome, variability.studies or stored.rows, stored.risks
    )
    return CategoricalMixed(**shared, thresholds=cuts, central=effect), variability


def _design_note(study: Study, variability: Variability) -> Note:
    count = len(variability.studies)
    origin = f", as in {counted(count, 'stored study', 'stored studies')}" if count else ""
    other = Paired.design if study.has_groups else TwoGroup.design
    text = f"The plan is for {study.design_text}{origin}."
    return Note(text, f"Otherwise give `--design {other}`.", kind="assumed")


def _layout(
    options: PlanningOptions, rows: Sequence[Estimate], is_interaction: bool
) -> tuple[Layout, tuple[Note, ...]]:
    """What the options leave open is as in the stored studies."""
    conditions, between = options.conditions, options.between
    weights = [] if options.contrast is None else parts_of(options.contrast)
    if is_interaction and not weights and str(conditions or FACTORIAL) in (FACTORIAL, "2×2", "4"):
        conditions, weights = FACTORIAL, ["interaction"]
    elif conditions is None and weights:
        conditions = len(weights) if len(weights) > 1 else FACTORIAL
    elif conditions is None and len(parts_of(options.lists)) == 2:
        conditions = 2
    follows = between is None and str(conditions or 2) == "2"
    if follows and majority(row.design for row in rows) == "between":
        between = "subjects"
    usual = (
        None
        if conditions is not None or between in ("subjects", "items")
        else usual_conditions(rows)
    )
    layout = make_layout(
        (usual or 2) if conditions is None else conditions,
        ",".join(map(str, weights)) or None,
        None if between == "none" else between,
    )
    if between and follows:
        text = "The conditions vary between subjects, as in most of the stored studies."
        return layout, (Note(text, "Otherwise give `--between none`.", kind="assumed"),)
    if usual and usual > 2:
        text = (
            f"The items are spread over {usual} conditions, as is usual in the stored studies, and "
            "two of them give the effect."
        )
        remedy = "For another design, give {option}."
        return layout, (Note(text, remedy, option="conditions", kind="assumed"),)
    return layout, ()


def _crossed_fields(
    options: PlanningOptions, stored: Literature, needs_residual: bool
) -> tuple[Variability, dict[str, Any]]:
    missing = number_within(options.missing, "missing", 0, 0.9, " For 10%, give 0.1.")
    variability = mixed_variability(
        options, stored.rows, stored.scale.name, stored.whence, needs_residual
    )
    layout, notes = _layout(options, variability.studies or stored.rows, stored.is_interaction)
    shared = {"layout": layout, "correlated": options.correlated, "missing": missing}
    return replace(variability, notes=notes), shared | {"sds": variability.sds}


def _crossed(options: PlanningOptions, stored: Literature) -> tuple[Crossed, Variability]:
    variability, shared = _crossed_fields(options, stored, needs_residual=True)
    for sd in variability.sds:
        if sd.residual is None:
            raise EvisynthError(
                "These SDs have no residual, which a continuous response needs.",
                "Add it with {option}, or give `--outcome binary` or `--outcome ordinal`.",
                "sd",
            )
        if max(sd.sds.values()) > _MAX_SD_RATIO * sd.noise:
            raise EvisynthError(
                f"One SD is over {_MAX_SD_RATIO:,} times the residual SD of {sd.noise:g}.",
                "Check that all of {option} is on the effect's scale.",
                "sd",
            )
    return LinearMixed(**shared), variability


def _test(options: PlanningOptions, effect: float) -> Test:
    t2, is_one_sided = options.test == "t2", whole_within(options.tails, "tails", 1, 2) == 1
    if t2 and ("alpha" in options or is_one_sided):
        text, option = (
            "The rule |t| > 2 is two-sided and has no level.",
            "tails" if is_one_sided else "alpha",
        )
        raise EvisynthError(text, "Leave out {option}.", option)
    alpha = number_within(
        options.alpha,
        "alpha",
        1e-9,
        0.5 if options.tails == 2 and "equivalence" not in options else 0.4,
    )
    return Test(alpha, t2, (-1 if effect < 0 else 1) if is_one_sided else 0)


def _with_shares(study: Study, lists: object) -> Study:
    shares = tuple(number_within(share, "lists", 1e-3, 1e6) for share in parts_of(lists))
    if len(shares) != study.subject_step or min(shares) < 0.01 * max(shares):
        raise EvisynthError(
            f"This design has {counted(study.subject_step, 'list')}.",
            "Give {option} each one's share of the subjects, like 3,2, with none below a "
            "hundredth of the largest.",
            "lists",
        )
    return replace(study, shares=shares) if len(set(shares)) > 1 else study
