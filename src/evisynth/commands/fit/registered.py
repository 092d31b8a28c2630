"""Following the test that a frozen analysis registers, and naming each departure from it."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from evisynth.commands.common.frozen import Departure
from evisynth.commands.fit.model import Model
from evisynth.commands.fit.prior_file import Plan
from evisynth.core.arrays import Floats
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.notes import Note
from evisynth.core.student import two_sided_p
from evisynth.core.summary import Coefficient
from evisynth.design.focus import Focus
from evisynth.design.levels import Contrast
from evisynth.design.predictors import Predictor
from evisynth.mixed.design import Design, varies_within
from evisynth.mixed.focus import focus_of
from evisynth.render.numbers import p_value

_USUAL_ALPHA = 0.05


def _in_planned_order(p: Predictor) -> bool:
    """Whether the levels are named as plans name them: a, b, c; a1, a2; or a1_b1 to a2_b2."""
    lettered = all(re.match(f"{chr(97 + i)}(_|$)", level) for i, level in enumerate(p.levels))
    planned = ("a1", "a2"), ("b1", "b2"), ("a1_b1", "a1_b2", "a2_b1", "a2_b2")
    return lettered or p.levels in planned


def simulated_contrast(design: Design) -> Contrast | None:
    """`simulate` names the two conditions that it compares, and only letters the others."""
    for p in design.predictors:
        is_named = ["_" in level for level in p.levels]
        if is_named[:3] == [True, True, False] and _in_planned_order(p) and not p.chosen:
            return f"{p.name}={p.levels[0]}", p.levels[1]
    return None


def registered_focus(design: Design, plan: Plan) -> Focus:
    """Contrasts put the levels in the plan's order, unless their names do."""
    weights = np.array(plan.weights)
    factors = [p for p in design.predictors if len(p.levels) == 2][:2]
    pairwise = sorted(weights[weights != 0]) == [-1, 1]
    if plan.factorial and len(factors) == 2:
        if all(p.levels in (("a1", "a2"), ("b1", "b2")) for p in factors):
            factors = [replace(p, pair=(0, 1), chosen=True) for p in factors]
            factors.sort(key=lambda p: p.levels)
        elif set(np.abs(weights)) == {0.5} and weights[0] == -weights[3]:
            return focus_of(design, None)  # a main effect: the one that is named first
        focus = _of_two_factors(factors, weights.reshape(2, 2), plan)
    else:
        fitting = (p for p in design.predictors if len(p.levels) == len(weights))
        p = next(filter(_in_planned_order, fitting), None)
        if pairwise and (p is None or p.chosen):
            return focus_of(design, None)
        if p is None:
            raise EvisynthError(
                f"{plan.file} registers the weights {', '.join(f'{w:g}' for w in weights)}, and "
                "nothing says which conditions they belong to.",
                "Name the conditions with {option}, or each factor's levels with --contrast.",
                "weights",
            )
        pair = replace(p, pair=(int(weights.argmax()), int(weights.argmin())), chosen=True)
        focus = Focus.of([pair]) if pairwise else Focus.weighted([p], weights)
    if not design.terms.weights(focus).any():
        raise EvisynthError(
            f"{plan.file} registers {focus.name}, for which the formula has no term.",
            "Add it there.",
        )
    return focus


def _of_two_factors(factors: list[Predictor], weights: Floats, plan: Plan) -> Focus:
    if unordered := [p for p in factors if not (p.chosen or p.numeric)]:
        example = " ".join(f"--contrast {' '.join(p.levels)}" for p in unordered)
        raise EvisynthError(
            f"The sign of the test in {plan.file} depends on which level of "
            f"{one_of(p.name for p in unordered)} comes first.",
            f"Add {example}, or the reverse, as the registration has it.",
        )
    orders = [np.argsort(p.pair or ()) for p in factors]
    focus = Focus.weighted(factors, weights[np.ix_(*orders)])
    first, second = factors
    simple = [Focus.of([first], [(second, i)]) for i in (0, 1)]
    simple += [Focus.of([second], [(first, i)]) for i in (0, 1)]
    usual = [Focus.of(factors), Focus.of([first]), Focus.of([second]), *simple]
    return next((one for one in usual if np.allclose(_spread(one, factors), focus.weights)), focus)


def _spread(focus: Focus, factors: list[Predictor]) -> Floats:
    """The weights on all four cells."""
    weights = focus.weights if focus.weights.ndim == 2 else np.outer(focus.weights, [0.5, 0.5])
    return weights if focus.predictors[0] is factors[0] else weights.T


def registered_tests(effect: Coefficient, plan: Plan) -> Iterator[Note]:
    """Their outcome, where they are not the two-sided test at .05 that every fit shows."""
    if plan.is_sequential:
        yield Note(
            f"{plan.file} registers several looks, whose levels these p values do not allow for.",
            "`evisynth interim` applies its rule.",
            kind="caution",
        )
        return

    def beyond(value: float, side: int) -> float:
        t = side * (effect.estimate - value) / effect.sd
        tail = two_sided_p(t, effect.df or math.inf) / 2
        return tail if t > 0 else 1 - tail

    def outcome(test: str, p: float, alpha: float) -> Note:
        verdict = "significant" if p < alpha else "not significant"
        return Note(f"The registered {test} at {alpha:g} is {verdict} (p: {p_value(p)}).")

    alpha = plan.alpha or _USUAL_ALPHA
    if plan.side:
        test = f"one-sided test for a {'positive' if plan.side > 0 else 'negative'} effect"
        yield outcome(test, beyond(0, plan.side), alpha)
    elif alpha != _USUAL_ALPHA:
        yield outcome("two-sided test", 2 * min(beyond(0, 1), beyond(0, -1)), alpha)
    if plan.equivalence:
        lower, upper = plan.equivalence
        yield outcome("test of equivalence", max(beyond(lower, 1), beyond(upper, -1)), alpha)


def departures(model: Model, focus: Focus, plan: Plan, reml: bool) -> Iterator[Departure]:
    design, planned = model.design, np.array(plan.weights)
    try:
        theirs = design.terms.weights(registered := registered_focus(design, plan))
        ours = design.terms.weights(focus)
        if not (np.allclose(ours, theirs) or np.allclose(ours, -theirs)):
            yield Departure("the effect", registered.name, focus.name)
    except EvisynthError:  # the user has said which conditions are meant, so compare the weights
        ours, theirs = (np.sort(w[w != 0]) for w in (design.grid.cells(focus)[1], planned))
        if len(ours) != len(theirs) or not np.allclose(ours, theirs, atol=1e-3):
            listed = ", ".join(f"{w:g}" for w in planned)
            yield Departure("the effect", f"the weights {listed}", focus.name)
    if (cells := len(design.grid.names)) != len(planned):
        yield Departure("conditions", str(len(planned)), str(cells))
    structure = "correlated" if plan.correlated else "uncorrelated"
    for role, group, size in (
        ("subjects", model.subject, plan.subjects),
        ("items", model.item, plan.items),
    ):
        part = f"the random part for {role}"
        if group is None:
            yield Departure(part, structure, "absent")
            continue
        if size and len(group.factor.levels) != size:
            yield Departure(role, str(size), str(len(group.factor.levels)))
        inside = all(varies_within(p.row_values, group.factor) for p in design.grid.factors)
        if inside == (plan.between == role):
            actual, other = ("within", "between") if inside else ("between", "within")
            yield Departure("the design", f"{other} {role}", f"{actual} {role}")
        if inside and not group.terms.weights(focus).any():
            yield Departure(part, f"{structure}, with slopes", "without the effect's slope")
        elif group.grouping.size > 1 and (max(group.grouping.blocks) > 1) != plan.correlated:
            yield Departure(part, structure, "uncorrelated" if plan.correlated else "correlated")
    if others := [p.name for p in design.predictors if not p.factor]:
        yield Departure("the adjustment", "none", f"for {one_of(others)}")
    if not reml:
        yield Departure("method", "reml", "ml")
