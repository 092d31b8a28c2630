"""The Bayesian part of a `Fit`, and its view."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from evisynth.core.arrays import Floats
from evisynth.core.plain import NOT_IN_JSON
from evisynth.core.scale import MS
from evisynth.core.summary import Coefficient, Summary
from evisynth.evidence.hypotheses import strength
from evisynth.inference.nuts import Diagnostics
from evisynth.render.blocks import Block, Cell, Detail, Figure, Quantities, Section, Table, Text
from evisynth.render.figures import fits
from evisynth.render.numbers import bayes_factor, fixed, interval, number, percent, span

_EXPLANATION = (
    "The posterior is what the data and the prior together say about the effect. A Bayes factor "
    "(BF10) is how much better the alternative predicted these data than the null did; 10 or more, "
    "or 1/10 or less, counts as strong evidence. It depends on the prior, so read all the rows, "
    "not one. The predictive checks compare the data with data simulated from the priors alone, "
    "which should cover what is plausible, and from the posterior, which should resemble the data."
)


@dataclass(frozen=True)
class Comparison:
    """One Bayes factor, and the effect's posterior under its alternative."""

    prior: str
    null: str
    name: str
    log_bf10: float
    mc_error: float  # of log_bf10, which is the Bayes factor's relative error
    posterior: Summary
    in_ms: Summary | None
    prior_range: tuple[float, float]  # its central 95%, in ms for a log-ms model
    ess: float  # of the weights, the worse of the two hypotheses
    pareto_k: float


@dataclass(frozen=True)
class StatedPrior:
    """A prior with its central 95%, in ms for a log-ms model."""

    parameter: str
    option: str
    prior: str
    lower: float
    upper: float
    unit: str


@dataclass(frozen=True)
class PredictiveCheck:
    """One statistic of the data, and its distribution over simulated data sets."""

    statistic: str
    observed: float
    prior: Summary
    posterior: Summary
    p_above: float  # the share of posterior data sets with a larger value


@dataclass(frozen=True)
class Replicates:
    """Evenly spaced quantiles of the data and of some simulated data sets, on the model's scale."""

    observed: Floats
    prior: Floats
    posterior: Floats
    categories: Sequence[str] = ()  # where the response has them, the arrays hold their shares
    axes: tuple[str, str] = ("", "")  # of the figure of those


@dataclass(frozen=True)
class Bayes:
    """The posterior under the first prior. Slopes and their SDs are full differences."""

    engine: str
    scale: str
    prior: str
    effect: Coefficient
    in_ms: Summary | None  # over the posterior of the baseline too
    natural: Summary | None  # for a typical subject and item, in `natural_unit`
    natural_unit: str | None
    prior_baseline: float | None  # at which the priors are shown in ms
    p_positive: float
    mc_error: float  # of the effect's mean
    draws: int
    ess: float
    pareto_k: float | None
    diagnostics: Diagnostics | None
    parameters: Sequence[Coefficient]
    priors: Sequence[StatedPrior]
    predictive: Sequence[PredictiveCheck]
    effect_draws: Floats = field(metadata=NOT_IN_JSON)  # in ms for a log-ms model
    replicates: Replicates = field(metadata=NOT_IN_JSON)

    @property
    def unit(self) -> str:
        return MS if self.in_ms else self.scale


def bayes_section(bayes: Bayes, comparisons: Sequence[Comparison]) -> Section:
    return Section("Bayesian analysis", list(_blocks(bayes, comparisons)), _EXPLANATION)


def _blocks(bayes: Bayes, comparisons: Sequence[Comparison]) -> Iterator[Block]:
    unit, effect = bayes.unit, bayes.in_ms or bayes.effect
    on_scale = f", or {interval(bayes.effect, bayes.scale)}" if bayes.in_ms else ""
    if bayes.natural:
        on_scale = f", or {interval(bayes.natural)} in {bayes.natural_unit} for a typical subject"
    logs = [comparison.log_bf10 for comparison in comparisons]
    headline = (
        f"Under the prior {bayes.prior}, the effect is {interval(effect, unit)}{on_scale}, and "
        f"positive with probability {percent(bayes.p_positive, 1)}."
    )
    yield Text(
        f"{headline} Across the priors below, the Bayes factor runs from "
        f"{bayes_factor(min(logs))} to {bayes_factor(max(logs))}."
    )
    yield Figure(
        "posterior",
        f"The posterior of the effect ({bayes.effect.name}), with its mean and 95% interval.",
        headline,
        fits.posterior(bayes.effect_draws, effect, unit),
    )
    yield Table(
        "Bayes factors",
        [
            "Alternative",
            f"Implies ({unit})",
            "Null",
            "BF10",
            "MC error",
            "Evidence",
            f"Posterior ({unit})",
        ],
        [
            [
                f"{c.prior}, {c.name}" if c.name else c.prior,
                span(*c.prior_range),
                c.null,
                bayes_factor(c.log_bf10),
                percent(c.mc_error, 1),
                strength(c.log_bf10),
                interval(c.in_ms or c.posterior),
            ]
            for c in comparisons
        ],
    )
    yield Detail(list(_details(bayes, comparisons)))


def _details(bayes: Bayes, comparisons: Sequence[Comparison]) -> Iterator[Block]:
    at = f", at a baseline of {number(bayes.prior_baseline)} ms" if bayes.prior_baseline else ""
    yield Table(
        f"Priors, and the 95% range that each implies{at}",
        ["Parameter", "Prior", "Implies"],
        [[p.parameter, p.prior, f"{span(p.lower, p.upper)} {p.unit}"] for p in bayes.priors],
    )
    yield Table(
        f"Posterior of the other parameters ({bayes.scale}; slopes as full differences)",
        ["Parameter", "Mean [95% interval]"],
        [[parameter.name, interval(parameter)] for parameter in bayes.parameters],
    )
    yield Table(
        "Predictive checks" if bayes.natural else f"Predictive checks ({bayes.unit})",
        ["Statistic", "Data", "Prior, 95%", "Posterior, 95%", "Simulated above the data"],
        [_check_row(check) for check in bayes.predictive],
    )
    shown = bayes.replicates
    arrays = shown.observed, (shown.prior, shown.posterior)
    yield Figure(
        "predictive",
        "The data (dark) among data sets simulated from the priors and from the posterior.",
        "The distribution of the data and of simulated data sets.",
        fits.category_replicates(*arrays, shown.categories, shown.axes)
        if shown.categories
        else fits.replicates(*arrays, bayes.scale),
    )
    yield Quantities(list(_computation(bayes, comparisons)))


def _check_row(check: PredictiveCheck) -> list[Cell]:
    ranges = (span(summary.lower, summary.upper) for summary in (check.prior, check.posterior))
    return [check.statistic, number(check.observed), *ranges, percent(check.p_above)]


def _computation(bayes: Bayes, comparisons: Sequence[Comparison]) -> Iterator[tuple[str, Cell]]:
    if bayes.diagnostics:
        yield "Engine", f"PyMC: {bayes.diagnostics}"
    else:
        yield "Engine", f"importance sampling of the variances, {bayes.draws:,} draws"
    ess, k = min(c.ess for c in comparisons), max(c.pareto_k for c in comparisons)
    yield (
        "Weights",
        f"effective sample size at least {fixed(ess, 0)}, Pareto k at most {fixed(k, 2)}",
    )
    yield "Monte Carlo error", f"{number(bayes.mc_error, 2)} {bayes.scale} in the effect's mean"
