"""The result of `meta`."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from evisynth.commands.common.result import Analysis
from evisynth.commands.common.units import Units
from evisynth.commands.synthesis.meta_view import meta_view
from evisynth.commands.synthesis.pooled import Pooled
from evisynth.commands.synthesis.regression import OutcomeCorrelation, PooledOutcome, SubgroupTest
from evisynth.commands.synthesis.regression_view import findings
from evisynth.core.estimate import Effect
from evisynth.core.plain import NOT_IN_JSON, plain
from evisynth.core.summary import Coefficient, Summary
from evisynth.inference.nuts import Diagnostics
from evisynth.pooling.classical import Heterogeneity
from evisynth.pooling.sampled import LooComparison
from evisynth.pooling.term_tests import ModeratorTest
from evisynth.pooling.units import joined
from evisynth.render.blocks import Section
from evisynth.render.numbers import bayes_factor, counted


@dataclass(frozen=True, slots=True)
class PooledStudy:
    study: str
    estimate: float
    se: float
    observed: Summary  # the same, with its interval
    shrunken: Summary


@dataclass(frozen=True, slots=True)
class LevelTau(Summary):
    """The SD of true effects at one level: "estimate", or a column such as "paper"."""

    level: str

    @property
    def summary(self) -> Summary:
        return Summary(self.estimate, self.sd, self.lower, self.upper)


@dataclass(frozen=True)
class InMs:
    baseline: float
    mean: Summary
    new_study: Summary


@dataclass(frozen=True)
class Natural:
    """As a ratio, a correlation, a proportion or a rate."""

    unit: str
    mean: Summary
    new_study: Summary


@dataclass(frozen=True)
class ClassicalSummary:
    """The chosen classical fit, or REML beside a Bayesian one. `r2` is in per cent."""

    method: str
    mean: Summary
    wald_se: float
    df: float
    p: float
    tau: Summary
    tau_cluster: Summary | None
    taus: tuple[LevelTau, ...]
    new_study: Summary
    log_likelihood: float | None
    moderator_chi_square: float | None
    r2: float | None


@dataclass(frozen=True)
class Group:
    """The mean in one category. Pooled on its own, it has its own tau and baseline too."""

    moderator: str
    level: str
    k: int
    mean: Summary
    tau: Summary | None = None
    baseline: float | None = None


@dataclass(frozen=True)
class Adjusted:
    """Averaged over selective reporting, where the evidence for that calls for it."""

    log_bf_bias: float
    mean: Summary
    new_study: Summary


@dataclass(frozen=True)
class TauVariant:
    tau_prior: str
    mean: Summary
    new_study: Summary


@dataclass(frozen=True, kw_only=True)
class Meta(Analysis):
    effect: Effect
    scale: str
    k: int
    n_estimates: int
    n_papers: int | None  # where one of them has several samples
    n_incomplete: int  # rows that were left out for lack of figures
    n_without_moderator: int  # for lack of a moderator's value
    n_without_events: int  # and trials, for lack of events
    method: str
    model: str
    interval_rule: str
    priors: dict[str, str]
    at: dict[str, str]
    mean: Summary
    tau: Summary
    tau_cluster: Summary | None
    taus: tuple[LevelTau, ...]
    new_study: Summary
    p_negative: float | None
    in_ms: InMs | None
    natural: Natural | None
    heterogeneity: Heterogeneity | None
    classical: ClassicalSummary | None
    studies: tuple[PooledStudy, ...]
    coefficients: tuple[Coefficient, ...]
    tests: tuple[ModeratorTest, ...]
    levels: tuple[Group, ...]
    subgroups: tuple[Group, ...]
    subgroup_test: SubgroupTest | None
    outcomes: tuple[PooledOutcome, ...]
    correlations: tuple[OutcomeCorrelation, ...]
    robust: tuple[Coefficient, ...]
    mean_with_papers: Summary | None  # by REML, where the method has no level for them
    tau_sensitivity: tuple[TauVariant, ...]
    diagnostics: Diagnostics | None
    loo: LooComparison | None
    delta: Summary | None
    predicted: tuple[float, float] | None = field(metadata=NOT_IN_JSON)
    axis: tuple[float, float] | None = field(metadata=NOT_IN_JSON)
    pooled: Pooled = field(metadata=NOT_IN_JSON, compare=False)
    parts: dict[str, Pooled] = field(metadata=NOT_IN_JSON, compare=False)  # by subgroup

    frame_key = "studies"

    def pooled_evidence(self) -> Pooled:
        return self.pooled

    @cached_property
    def adjusted(self) -> Adjusted | None:
        """Found only when it is asked for, since that takes longer than the fit."""
        found = self.pooled.adjusted
        return Adjusted(found.log_bf_bias or 0.0, found.mean, found.new_study) if found else None

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"adjusted": plain(self.adjusted)}

    @property
    def units(self) -> Units:
        return self.pooled.units

    @property
    def headline(self) -> str:
        units, model = self.units, self.pooled.model
        are_studies = model.stated.sample is None
        rows = counted(self.k, "study", "studies") if are_studies else counted(self.k, "estimate")
        if self.n_papers:
            rows += f" in {counted(self.n_papers, 'paper')}"
        unused = {
            "lacking figures": self.n_incomplete,
            "lacking a moderator": self.n_without_moderator,
            "without events": self.n_without_events,
        }
        if reasons := [f"{n:,} {reason}" for reason, n in unused.items() if n]:
            rows += f" (leaving out {' and '.join(reasons)})"
        values = [f"{name} = {value}" for name, value in self.at.items()]
        if rest := [name for name in model.moderators if name not in self.at]:
            values.append(f"the average {joined(rest)}")
        where = f", at {joined(values)}" if values else ""
        mean = f"{units.phrase(self.mean)}{units.at_baseline}{where}"
        effect = "" if self.natural else " effect"  # a ratio or a proportion names itself
        if self.k == 1 and model.is_common:
            return f"From {rows}, the estimate is {mean}. That is the study's own interval."
        sentences = [f"From {rows}, the mean{effect} is {mean}."]
        if model.is_common:
            sentences.append("That takes all studies to have the same true effect.")
        else:
            new_study = units.phrase(self.new_study, self.mean)
            expected = new_study if self.natural else f"a true effect of {new_study}"
            sentences.append(f"A new study should expect {expected}.")
        sentences += findings(self)
        if self.pooled.is_averaged:
            sentences.append(self.pooled.bias_sentence)
        if found := self.adjusted:
            sentences.append(
                f"Selective reporting has a Bayes factor of {bayes_factor(found.log_bf_bias)}; "
                f"averaged over it, the mean is {units.phrase(found.mean, self.mean)}."
            )
        if self.mean_with_papers:
            sentences.append(
                "This method treats a paper's studies as independent; with papers as a level, by "
                f"REML, the mean is {units.phrase(self.mean_with_papers, self.mean)}."
            )
        if self.tau_sensitivity:
            sentences.append("With so few studies, these widths rest mostly on the prior.")
        return " ".join(sentences)

    def view(self) -> Section:
        return meta_view(self)
