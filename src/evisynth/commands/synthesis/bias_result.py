"""The result of `bias`."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field

from evisynth.commands.common.result import Analysis
from evisynth.commands.common.units import Units
from evisynth.core.arrays import Floats
from evisynth.core.plain import NOT_IN_JSON
from evisynth.core.summary import Summary
from evisynth.evidence.hypotheses import strength
from evisynth.pooling.asymmetry import EggerTest, PetPeese, TrimFill
from evisynth.pooling.averaging import ReportingChance
from evisynth.pooling.selection import SelectionFit
from evisynth.render.blocks import Block, Cell, Detail, Figure, Rows, Section, Table, Text
from evisynth.render.figures.forest import axis_of
from evisynth.render.figures.funnel import MAX_POINTS, funnel, reporting
from evisynth.render.numbers import bayes_factor, count, counted, number, p_text, p_value, percent

_BARELY_ALPHA = 0.06
_EXPLANATION = (
    "If results are reported more readily when they pass a significance threshold, too many will "
    "lie just past it, and imprecise studies will show larger effects than precise ones. No single "
    "correction works in every literature, so 36 models are weighed by how well they predict the "
    "estimates: an effect or none, heterogeneity or none, and nine accounts of bias (Bartoš et al. "
    "2023). Of the single methods, PET-PEESE extrapolates to a study of infinite precision, "
    "trim-and-fill mirrors the unmatched studies, and the selection model estimates how much less "
    "often other results were reported (delta). Real differences between small and large studies "
    "mimic bias; a moderator that explains them removes that."
)


@dataclass(frozen=True)
class Egger:
    classic: EggerTest
    mixed: EggerTest
    name: str  # Egger, or Peters where the predictor is 1/n


@dataclass(frozen=True)
class AccountWeight:
    account: str
    prior: float
    posterior: float


@dataclass(frozen=True)
class Averaged:
    log_bf_effect: float
    log_bf_heterogeneity: float
    log_bf_bias: float
    log_bf_bias_given_effect: float
    shows_bias: bool
    is_skewed: bool  # true effects with a long tail explain the estimates as well as bias does
    is_carried: bool  # by default, into plans and priors
    mean: Summary  # over all 36 models
    conditional_mean: Summary  # over those with an effect
    adjusted_mean: Summary  # the main analysis, with its own priors, over the nine accounts
    adjusted_new_study: Summary
    priors: dict[str, str]
    accounts: tuple[AccountWeight, ...]
    weights: tuple[ReportingChance, ...]


@dataclass(frozen=True, slots=True)
class PastStudy:
    """What a study could expect at the adjusted mean; at the plain one if effects are skewed."""

    study: str
    significant: bool
    power: float
    type_m: float
    type_s: float


@dataclass(frozen=True, kw_only=True)
class Bias(Analysis):
    scale: str
    baseline: float | None
    k: int  # the studies with an exact SE
    direction: str
    pooled_mean: Summary  # by the Bayesian fit
    unadjusted: Summary  # REML, on the rows and SEs that the single methods take
    averaged: Averaged | None
    egger: Egger | None
    pet_peese: PetPeese | None
    trimfill: TrimFill | None
    selection: SelectionFit | None
    studies: tuple[PastStudy, ...]
    skipped: dict[str, str]  # each method that gives no number, with the reason
    points: tuple[Floats, Floats] = field(metadata=NOT_IN_JSON)
    units: Units = field(metadata=NOT_IN_JSON)

    @property
    def headline(self) -> str:
        studies = counted(len(self.points[0]), "study", "studies")
        if not (found := self.averaged):
            return f"From {studies}, the mean is {self.units.phrase(self.pooled_mean)}."
        if found.is_skewed:
            return (
                f"The {studies} cannot tell selective reporting from true effects with a long tail "
                f"of {self.direction} values, which every method below can mistake for bias. So "
                "plans and priors are not adjusted, and the mean stays "
                f"{self.units.phrase(self.pooled_mean)}{self.units.at_baseline}."
            )
        finding = "do not show selective reporting"
        if found.shows_bias:
            finding = f"show selective reporting of {self.direction} results"
        elif found.is_carried:
            finding = "cannot tell a real effect from one that selective reporting made"
        return (
            f"The {studies} {finding}: the Bayes factor for bias is "
            f"{bayes_factor(found.log_bf_bias)}, and "
            f"{bayes_factor(found.log_bf_bias_given_effect)} "
            f"if there is an effect. Averaged over bias, the mean is "
            f"{self.units.phrase(found.adjusted_mean)}{self.units.at_baseline}."
        )

    def view(self) -> Section:
        blocks: list[Block] = [Text(self.headline)]
        details: list[Block] = []
        if self.averaged:
            blocks += [self._bayes_factors(self.averaged), Text(self._power_sentence())]
        means: list[list[Cell]] = [
            [name, self.units.cell(mean, self.pooled_mean), how]
            for name, mean, how in self._means()
        ]
        caption = "The mean, as each method would adjust it"
        blocks.append(Table(caption, ["Method", self.units.header, "Detail"], means))
        if self.egger:
            test = self.egger.mixed
            blocks.append(
                Text(
                    f"{self.egger.name}'s test of the funnel's slope: t({test.df}) = "
                    f"{number(test.statistic)}, {p_text(test.p)}.".replace("s's", "s'")
                )
            )
            details.append(self._regressions(self.egger))
        blocks += [Text(f"{method} is left out: {why}.") for method, why in self.skipped.items()]
        blocks.append(self._funnel())
        if self.averaged:
            blocks.append(_reporting_figure(self.averaged, self.direction))
            details += [_accounts(self.averaged), self._past_studies()]
        return Section("Selective reporting", [*blocks, Detail(details)], _EXPLANATION)

    def _bayes_factors(self, found: Averaged) -> Table:
        bias = "bias or a long tail" if found.is_skewed else "bias"
        rows: list[list[Cell]] = [
            [name.capitalize() + given, bayes_factor(log_bf), strength(log_bf, (name, "none"))]
            for name, given, log_bf in (
                ("an effect", "", found.log_bf_effect),
                ("heterogeneity", "", found.log_bf_heterogeneity),
                (bias, "", found.log_bf_bias),
                (bias, ", given an effect", found.log_bf_bias_given_effect),
            )
        ]
        return Table("Averaged over 36 models", ["For", "Bayes factor", "Evidence"], rows)

    @property
    def _true_mean(self) -> str:
        return "the mean" if self.averaged and self.averaged.is_skewed else "the adjusted mean"

    def _power_sentence(self) -> str:
        power = statistics.median(study.power for study in self.studies)
        type_m = statistics.median(study.type_m for study in self.studies)
        opening = f"At {self._true_mean}, the median study had {percent(power)} power"
        if power < _BARELY_ALPHA:  # Type M then grows without limit
            return f"{opening}, so a significant result would be little more than chance."
        return f"{opening}, and would overstate the effect {number(type_m, 2)}-fold if significant."

    def _past_studies(self) -> Table:
        def row(study: PastStudy) -> list[Cell]:
            risks = [percent(study.power), number(study.type_m, 2), percent(study.type_s)]
            return [study.study, "yes" if study.significant else "no", *risks]

        columns = ["Study", "Significant", "Power", "Type M", "Type S"]
        return Table(f"Each study at {self._true_mean}", columns, Rows(self.studies, row))

    def _regressions(self, egger: Egger) -> Table:
        rows: list[list[Cell]] = [
            [
                name,
                number(t.slope),
                number(t.statistic),
                count(t.df),
                p_value(t.p),
                self.units.cell(t.limit),
            ]
            for name, t in (("Mixed model", egger.mixed), ("Weighted regression", egger.classic))
        ]
        columns = ["Test", "Slope", "t", "df", "p", f"Limit ({self.units.plain_unit})"]
        return Table("The funnel's slope", columns, rows)

    def _funnel(self) -> Figure:
        filled, k = self.trimfill.filled if self.trimfill else (), len(self.points[0])
        caption = "Funnel plot. Shading marks where a study's own two-sided p value would fall."
        if k > MAX_POINTS:
            caption += " Darker cells hold more studies."
        draw = funnel(*self.points, filled, self.unadjusted.estimate, axis_of(self.units))
        alt = f"Funnel plot of {counted(k, 'estimate')} against their standard errors."
        return Figure("funnel", caption, alt, draw)

    def _means(self) -> Iterator[tuple[str, Summary, str]]:
        yield "Unadjusted", self.pooled_mean, "the Bayesian fit"
        if found := self.averaged:
            use = "used" if found.is_carried else "not used"
            yield "Averaged over bias", found.adjusted_mean, f"{use} in default plans and priors"
            yield "All 36 models", found.mean, "half of them have no effect"
            yield "The 18 with an effect", found.conditional_mean, ""
        if self.egger:
            yield "Unadjusted REML", self.unadjusted, "with the SEs that the methods below take"
        if both := self.pet_peese:
            for name, mean in (("PET", both.pet), ("PEESE", both.peese)):
                yield name, mean, "chosen by the PET-PEESE rule" if name == both.chosen else ""
        if fill := self.trimfill:
            yield "Trim-and-fill", fill.mean, f"{fill.k0} filled in on the {fill.side}"
        if step := self.selection:
            detail = f"delta {number(step.delta, 2)}, tau {number(step.tau)}"
            yield "Selection model", step.mean, detail


def _accounts(found: Averaged) -> Table:
    priors = "; ".join(f"{name}: {prior}" for name, prior in found.priors.items())
    rows: list[list[Cell]] = [
        [row.account, percent(row.prior, 1), percent(row.posterior, 1)] for row in found.accounts
    ]
    return Table(f"Accounts of bias ({priors})", ["Account", "Prior", "Posterior"], rows)


def _reporting_figure(found: Averaged, direction: str) -> Figure:
    caption = (
        "The chance that a result was reported, relative to a significant one in the favoured "
        "direction, averaged over the 36 models, with its 95% interval."
    )
    lowest = min(step.chance.estimate for step in found.weights)
    alt = f"Selection weights by p value, which fall from 1 to {number(lowest, 2)}."
    steps = [(step.p_from, step.p_to, step.chance) for step in found.weights]
    return Figure("selection", caption, alt, reporting(steps, direction))
