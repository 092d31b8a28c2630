"""A plan in words: its headline, and its justification for a preregistration."""

from typing import TYPE_CHECKING

from evisynth.commands.plan import looks_result, power_result
from evisynth.commands.plan.assumptions import size_text, with_error
from evisynth.core.notes import Note
from evisynth.core.version import VERSION
from evisynth.planning.fallback import SHARE
from evisynth.planning.outcome import Outcome
from evisynth.render.numbers import counted, number, percent

if TYPE_CHECKING:
    from evisynth.commands.plan.plan_result import Plan

GIVEN = "nothing"  # what is searched where the whole size is given
_ROUNDING = 0.015  # of an aim to whole percent, and of a simulated ceiling
_SUCCESS = "of a significant result in the expected direction (assurance)"


def headline(plan: "Plan") -> str:
    """The design to run comes first."""
    first, last = (_instead, _why_not) if plan.falls_back else (_answer, _modest)
    parts = (first, _looks_text, _conventional_text, last)
    return " ".join(filter(None, [*(part(plan) for part in parts), *plan.assumptions.provisos]))


def _answer(plan: "Plan") -> str:
    assumed = plan.assumptions
    if plan.searched == GIVEN and plan.subjects:
        size = assumed.size_text(plan.subjects, plan.items)
        return f"The study has {'up to ' if assumed.stopping else ''}{size}. {_achieves(plan)}"
    if plan.reachable and plan.subjects:
        bound = "up to " if assumed.stopping else "at least " if assumed.optimistic else ""
        cost = f", at a cost of {number(plan.cost)}" if plan.cost else ""
        size = assumed.size_text(plan.subjects, plan.items)
        return f"For {_aim(plan)}, a new study needs {bound}{size}{cost}."
    name = "subject" if plan.searched == "items" else "item"
    fewest, held = plan.fewest_subjects or plan.fewest_items, plan.subjects or plan.items
    if not fewest or not held:
        return (
            f"Not reachable with any design: the target is {_aim(plan)}, and the ceiling is "
            f"{value_text(plan, plan.ceiling_any_design)}."
        )
    return (
        f"Not reachable with {counted(held, name)}: even with unlimited {plan.searched}, the "
        f"ceiling is {value_text(plan, plan.ceiling)}, and {_aim(plan)} needs at least "
        f"{counted(fewest, name)}."
    )


def _achieves(plan: "Plan") -> str:
    achieved = value_text(plan, plan.achieved or 0, plan.mc_error)
    return f"Against a target of {_aim(plan)}, it achieves {achieved}."


def _instead(plan: "Plan") -> str | None:
    if (lower := plan.fallback) is None:
        return None
    size = plan.assumptions.size_text(lower.subjects, lower.items)
    cost = f", at a cost of {number(lower.cost)}" if lower.cost else ""
    why = ""
    if lower.target.name == "assurance" and (aim := lower.target.value) < plan.target.value:
        why = ", and a larger study would add little"
        if abs(aim - SHARE * plan.ceiling) < _ROUNDING and plan.searched != "cost":
            why = f", about four fifths of what any number of {plan.searched} could give"
        elif abs(aim - SHARE * plan.ceiling_any_design) < _ROUNDING:
            why = ", about four fifths of what any number of subjects and items could give"
    return (
        f"Plan for {'up to ' if lower.design.looks else ''}{size}{cost}. That gives "
        f"{_a_chance(percent(lower.design.assurance).text)} {_SUCCESS}{why}."
    )


def _why_not(plan: "Plan") -> str:
    wanted, ceiling = _a_chance(f"{100 * plan.target.value:g}%").capitalize(), percent(plan.ceiling)
    if plan.reachable and plan.subjects:
        size = size_text(plan.subjects, plan.items)
        return f"{wanted} would take {size}, since it is near the ceiling of {ceiling}."
    if not (plan.fewest_items or plan.fewest_subjects) or plan.searched == "cost":
        return (
            f"{wanted} is not reachable with any design: the effect may be near zero or of the "
            f"other sign, which caps the chance at {percent(plan.ceiling_any_design)}."
        )
    held = counted(plan.items, "item") if plan.items else counted(plan.subjects or 0, "subject")
    return f"{wanted} is not reachable with {held}: even unlimited {plan.searched} give {ceiling}."


def _modest(plan: "Plan") -> str | None:
    if (lower := plan.fallback) is None:
        return None
    return (
        f"The target is near the ceiling of {percent(plan.ceiling)}, where size adds little: "
        f"{size_text(lower.subjects, lower.items)} give {percent(lower.design.assurance)}."
    )


def _a_chance(share: str) -> str:
    return f"{'an' if share.startswith(('8', '11', '18')) else 'a'} {share} chance"


def _looks_text(plan: "Plan") -> str | None:
    if not plan.chosen or not plan.chosen.looks:
        return None
    text = (
        f"With {counted(len(plan.chosen.looks), 'look')}, it takes "
        f"{plan.chosen.expected_subjects:,.0f} subjects on average"
    )
    once = plan.without_looks
    if once and once.subjects and plan.searched not in ("items", GIVEN):
        text += f", against {once.subjects:,} with one"
    return text + "."


def _conventional_text(plan: "Plan") -> str | None:
    if plan.target.name == "power" and plan.design and plan.assumptions.effect.sd:
        return (
            "The effect is uncertain, so the real chance of a significant result in the "
            f"expected direction is {percent(plan.design.assurance)}."
        )
    if (usual := plan.conventional) is None:
        return None
    if plan.falls_back and plan.fallback and plan.fallback.target.name == "power":
        return "It is also the conventional size, for 80% power at the mean effect."
    if usual.assurance is None:
        return "The conventional 80% power at the mean effect is out of reach."
    size = counted(usual.subjects or 0, "subject")
    if plan.searched == "items":
        size = counted(usual.items or 0, "item")
    return (
        f"The conventional size, for 80% power at the mean effect, is {size}; its real "
        f"chance is {percent(usual.assurance)}."
    )


def justification(plan: "Plan") -> str:
    assumed, design = plan.assumptions, plan.chosen
    simulations = design.simulations if design else 0
    if design and design.bayes_factors and plan.target.name == "bf":
        simulations = design.bayes_factors[0].simulations
    natural = assumed.units.natural
    lead = "" if natural and natural.lead else "an effect of "
    interval = "; brackets give 95% intervals" if assumed.effect.sd else ""
    sentences = [
        _decision(plan),
        f"The design is {assumed.design_text()}, analysed with {assumed.analysis_text()}.",
        *(looks_result.registered(assumed, design) if design and design.looks else ()),
        f"We assumed {lead}{assumed.effect_text()} ({assumed.effect_origin}{interval}).",
        *assumed.provisos,
        *(
            [f"The standard deviations were {assumed.sd_text()} ({assumed.sd_origin})."]
            if assumed.sd
            else ()
        ),
        f"We computed this with evisynth {VERSION}, by {assumed.method_text(simulations)}.",
        *(_properties(plan, design) if design else ()),
        *consequences(plan),
    ]
    if assumed.optimistic:
        sentences.append(
            "The assumed effect is a single study's estimate, so these figures are an "
            "optimistic bound."
        )
    return " ".join(sentences)


def _aim(plan: "Plan") -> str:
    target = plan.target
    share = f"{100 * (target.chance or target.value):g}%"
    chance = _a_chance(share)
    if target.name == "width":
        width = plan.assumptions.width_text(target.value, target.in_ms)
        if target.chance == 0.5:
            return f"a 95% interval with a median width of {width}"
        return f"{chance} of a 95% interval no wider than {width}"
    if target.name == "verdict":
        return f"{chance} of a clear verdict on the prediction"
    if target.name == "equivalence":
        return f"{chance} of showing equivalence"
    if target.name == "bf":
        return f"{chance} of a Bayes factor of {target.value:g} or more for the effect"
    if target.name == "assurance":
        return f"{chance} {_SUCCESS}"
    return f"{share} {target.name}"


def value_text(plan: "Plan", value: float, mc_error: float | None = None) -> str:
    if plan.target.name != "width":
        return with_error(value, mc_error)
    error = f" (Monte Carlo error {number(mc_error, 1)})" if mc_error else ""
    return f"a width of {number(value)} {plan.assumptions.scale or ''}".strip() + error


def _decision(plan: "Plan") -> str:
    if (design := plan.chosen) is None:
        return _answer(plan)
    least = "cheapest design" if plan.searched == "cost" else f"smallest number of {plan.searched}"
    size = plan.assumptions.size_text(design.subjects, design.items)
    size = f"up to {size}" if design.looks else size
    if plan.searched == GIVEN:
        return f"We will test {size}. This size was fixed in advance. {_achieves(plan)}"
    if plan.falls_back and plan.fallback:
        aim = plan.fallback.target
        lower = (
            f"{percent(aim.value)} power at the mean effect"
            if aim.name == "power"
            else f"an assurance of {percent(aim.value)}"
        )
        limit = f" with {counted(plan.items, 'item')}" if plan.items else ""
        achieved = value_text(plan, design.assurance, design.mc_errors["assurance"])
        return (
            f"We will test {size}. We aimed for {_aim(plan)}, but its ceiling is "
            f"{value_text(plan, plan.ceiling)}{limit}. This is the {least} that gives "
            f"{lower}; its real chance is {achieved}."
        )
    return (
        f"We will test {size}. This is the {least} that gives {_aim(plan)}; it achieves "
        f"{value_text(plan, plan.achieved or 0, plan.mc_error)}."
    )


def _properties(plan: "Plan", design: Outcome) -> list[str]:
    assumed, spread = plan.assumptions, design.power_distribution
    text = f"At the central effect, power is {percent(design.power)}"
    if assumed.effect.estimate:
        times = f"{number(design.type_m)} times the true effect"
        text += f", and a significant estimate is expected to be {times} (Type M)"
    sentences = [text + "."]
    if assumed.uncertain:
        sentences.append(
            f"Given the uncertainty in these assumptions, power lies between "
            f"{percent(spread.lower)} and {percent(spread.upper)}, and the chance of a "
            f"significant result in the expected direction is {percent(design.assurance)}."
        )
    width = assumed.width_text(design.width, design.width_in_ms)
    sentences.append(f"The median width of the 95% interval is {width}.")
    if assumed.predicted_range:
        sentences.append(
            f"The chance that it lies wholly inside or wholly outside the predicted range of "
            f"{assumed.range_text(assumed.predicted_range)} (a clear verdict) is "
            f"{percent(design.decisive)}."
        )
    for each in (design.bayes_factors or ())[:1]:
        sentences.append(
            f"With the prior {each.prior} against a null of {each.null}, a Bayes factor beyond "
            f"{each.threshold:g} favours a real effect with a chance of "
            f"{percent(each.if_real.strong)} and a true null with a chance of "
            f"{percent(each.if_null.strong)}; the chances of misleading evidence are "
            f"{percent(each.if_real.misleading)} and {percent(each.if_null.misleading)}."
        )
    return sentences


def consequences(plan: "Plan") -> list[str]:
    sentences, assumed = [], plan.assumptions
    if (row := plan.zero_slope) and row.sd:
        needs = "no number is enough"
        if row.subjects and row.items:
            needs = f"it takes {size_text(row.subjects, row.items)}"
        sentences.append(f"With {power_result.slopes_text(row.sd)}, {needs}.")
    if cost := plan.prior_cost:
        sentences.append(
            f"The default meta-analytic prior would take the chance that the 95% interval "
            f"excludes zero on the expected side from {percent(cost.power_without)} to "
            f"{percent(cost.power)}, and the false positive rate from 5% to "
            f"{percent(cost.false_positive, 1)}."
        )
    if change := plan.narrowing:
        sentences.append(
            f"The study is expected to take the width of the pooled mean's interval from "
            f"{assumed.width_text(change.now, change.now_in_ms)} to "
            f"{assumed.width_text(change.expected, change.expected_in_ms)}."
        )
    return sentences


def ceiling_text(plan: "Plan") -> str:
    if not plan.reachable and not (plan.fewest_items or plan.fewest_subjects):
        return Note(
            "The limit lies in the assumed effect, not in the design: it may be near zero or "
            "of the other sign.",
            "A plan for precision, with `--target width=W`, does not depend on that. "
            "--moderator with --at may explain some of the heterogeneity, and `--of mean` "
            "leaves it out.",
        )
    name = "items" if plan.searched == "items" else "subjects"
    ceiling = value_text(plan, plan.ceiling, plan.ceiling_mc_error)
    text = f"With any number of {name}, the ceiling is {ceiling}"
    if not plan.reachable and plan.assumptions.engine != "formula":
        text += f"; with known variances it would be {value_text(plan, plan.ceiling_formula)}"
    return text + "."
