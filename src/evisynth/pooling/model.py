"""The meta-analytic model for some estimates."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evisynth.core.arrays import Bools, Floats, Ints
from evisynth.core.errors import EvisynthError
from evisynth.core.estimate import Collection, Estimate
from evisynth.core.progress import Progress
from evisynth.core.scale import Scale
from evisynth.core.summary import Summary
from evisynth.design.formula import Term
from evisynth.design.moderators import Moderators, columns_of, term_name
from evisynth.pooling import bounds, counted, remarks, standardised
from evisynth.pooling.bayes import Bayesian
from evisynth.pooling.classical import COMMON, METHOD_NAMES, Classical, obstacle
from evisynth.pooling.controls import shared_controls
from evisynth.pooling.corrected import Corrected
from evisynth.pooling.data import Data
from evisynth.pooling.dependence import Dependence
from evisynth.pooling.extended import AVERAGED, Extended, too_large, why_not_integrable
from evisynth.pooling.levels import is_nested, levels_of, on_levels, outcomes_of
from evisynth.pooling.literature import Literature
from evisynth.pooling.moderators import Design, build_design
from evisynth.pooling.priors import Priors, normal_or_flat, tau_priors
from evisynth.pooling.propagation import Terms, matched
from evisynth.pooling.sampled import Sampled
from evisynth.pooling.units import Unit, firsts, joined


@dataclass(frozen=True)
class Specification:
    """What is asked for. Columns are named as the estimates have them."""

    method: str
    family: str
    formula: Sequence[Term]
    at: Mapping[str, str]
    levels: Sequence[tuple[str, ...]] | None  # None makes papers one if they hold several samples
    outcomes: str | None
    rho: float | None  # None ignores shared samples
    shared_controls: bool
    as_stated: bool  # every estimate is normal with its stated SE
    by_containment: bool  # as in `Data`
    mean_prior: str | None
    tau_prior: str
    moderator_prior: str | None

    @property
    def moderators(self) -> list[str]:
        return columns_of(self.formula)


@dataclass(frozen=True, eq=False)
class Model:
    method: str
    family: str
    priors: Priors
    units: Sequence[Unit]  # the rows of the data
    stated: Data  # as a classical method takes them
    reweighted: Data  # with no SE that follows its own estimate
    terms: Terms | None  # likelihoods that replace those of some rows
    design: Design
    moderators: Sequence[str]  # the columns in its formula
    at: Mapping[str, str]
    outcomes: str | None  # their column, where each has its own tau
    levels: Sequence[str]  # the names of the data's levels
    papers: Ints | None  # of the rows, where a paper has several samples, be they a level or not
    rho: float | None  # None where no sample is treated as shared
    empty: Sequence[Estimate]  # trials whose counts say nothing about a ratio
    without_moderator: int  # estimates left out for lack of a value
    notes: tuple[str, ...]
    scale: Scale
    as_stated: bool
    favoured: int | None = None  # the sign that selection favours, if not that of the mean

    @functools.cached_property
    def data(self) -> Data:
        """What the method is fitted to."""
        return matched(self.reweighted, self.priors, self.terms) if self.terms else self.reweighted

    def fit(self, data: Data | None = None) -> Bayesian | Classical:
        """`data` may have rows added to the model's own."""
        data = data or self.data
        if self.method != "bayes":
            return Classical(data, self.method)
        return (
            Corrected(data, self.priors, self.terms) if self.terms else Bayesian(data, self.priors)
        )

    @functools.cached_property
    def literature(self) -> Literature:
        return Literature.of(self.with_one_tau())

    def with_one_tau(self) -> "Model":
        """For all outcomes, as selection and heavy tails need. Samples then link their effects."""
        if not (outcomes := self.stated.outcomes):
            return self
        levels = self.stated.levels or (outcomes.study,)
        stated, reweighted = (
            replace(data, outcomes=None, levels=levels) for data in (self.stated, self.reweighted)
        )
        names = self.levels or ("sample",)
        return replace(self, stated=stated, reweighted=reweighted, outcomes=None, levels=names)

    @property
    def _rows(self) -> Literature:
        """A family that has no use for p values takes the normal model's rows."""
        is_selective = self.family in ("selection", AVERAGED)
        return self.literature if is_selective else replace(self.literature, data=self.data)

    @property
    def extended(self) -> Extended | None:
        """The model in its family, unless that is normal or cannot be integrated."""
        if self.family == "normal" or (self.family != AVERAGED and why_not_integrable(self.stated)):
            return None
        return Extended.of(self._rows, self.priors, self.family)

    def integrable(self) -> Extended:
        """The same, or a refusal."""
        if extended := self.extended:
            return extended
        raise EvisynthError(
            f"The family {self.family} cannot be integrated: {why_not_integrable(self.stated)}.",
            "Give {option} fewer levels, or have `meta` sample it with `--engine pymc`.",
            "cluster",
        )

    @property
    def why_no_average(self) -> str | None:
        """Why the model cannot be averaged over bias, if it cannot."""
        if not self.scale.has_null:
            return "a proportion or a rate has no p value to be selected on"
        needed = self.stated.design.shape[1] + 2
        if sum(not any(row.bound for row in unit.members) for unit in self.units) < needed:
            return f"it needs {needed} studies with an exact SE"
        return too_large(self.stated)

    def among(self, kept: Bools) -> "Model | None":
        """With some of the rows and the same priors; None if it cannot be fitted to them."""
        data, terms = self.reweighted.take(kept), self.terms and self.terms.among(kept)
        if np.linalg.matrix_rank(data.design) < data.design.shape[1]:
            return None
        if self.method != "bayes" and obstacle(data, self.method):
            return None
        if (
            terms
            and not terms.bound_the_coefficients(data)
            and counted.weak(self.priors, data, self.scale) != self.priors
        ):
            return None
        units = list(itertools.compress(self.units, kept))
        return replace(
            self,
            units=units,
            stated=self.stated.take(kept),
            reweighted=self.data.take(kept),  # any matching of counts goes on from here
            terms=terms,
            papers=None if self.papers is None else self.papers[kept],
            favoured=self.literature.direction if self.extended else None,
        )

    def sample(self, seed: int, progress: Progress) -> Sampled:
        if self.outcomes:
            raise EvisynthError(
                "Correlated outcomes are never sampled.", "Leave out {option}.", "engine"
            )
        if self.priors.tau.is_none:
            raise EvisynthError(
                "Without heterogeneity there is nothing to sample.",
                "Give a {option}, or leave out --engine and --family.",
                "tau_prior",
            )
        return Sampled(self._rows, self.priors, self.family, seed, progress)

    def mean_after(self, estimate: float, se: float) -> Summary:
        """The pooled mean once one more study is added."""
        if self.method != "mh":
            return self.fit(self.data.with_study(estimate, se)).summary()
        now = self.fit().summary()  # the new study has no counts
        both = Data.independent(np.array([now.estimate, estimate]), np.array([now.sd, se]))
        return Classical(both, "common").summary()

    @property
    def is_common(self) -> bool:
        """Whether all studies are taken to have one true effect."""
        return self.method in COMMON or (self.method == "bayes" and self.priors.tau.is_none)

    @property
    def few_studies(self) -> bool:
        return self.stated.between_df < 2 and not self.is_common

    @property
    def cluster(self) -> str | None:
        """The levels in words."""
        return joined(self.levels) or None

    @property
    def description(self) -> str:
        """A noun phrase that names the estimator and the structure."""
        name = "Bayesian" if self.method == "bayes" else METHOD_NAMES[self.method]
        parts = [name]
        if self.method != "common":
            parts.append("common-effect" if self.is_common else "random-effects")
        if self.moderators:
            parts.append(f"meta-regression on {joined(map(term_name, self.design.formula))}")
        else:
            parts.append("meta-analysis")
        pairs = itertools.pairwise(self.stated.levels)
        relation = "nested in" if all(itertools.starmap(is_nested, pairs)) else "grouped by"
        if self.cluster:
            parts.append(f"with estimates {relation} {self.cluster}")
        if self.outcomes:
            parts.append(f"({self.outcomes} as correlated outcomes, each with its own tau)")
        if self.family == "student-t":
            parts.append("(Student-t study effects, 4 df)")
        if self.family == "selection":
            parts.append("(corrected for selection at one-sided p = .025)")
        if self.family == AVERAGED:
            parts.append("(averaged over nine accounts of selective reporting)")
        return " ".join(parts)


def build_model(collection: Collection, asked: Specification) -> Model:
    if not collection.included:
        raise EvisynthError(
            f"'{collection.effect.name}' has no estimates to pool.",
            "Enter some with `add` or `import`, or bring back excluded ones.",
        )
    scale = Scale.of(collection.effect.scale)
    complete, lacking = _with_values(collection.included, asked.moderators)
    estimates, empty = counted.informative(complete, scale, asked.shared_controls)
    controls = shared_controls(estimates) if asked.shared_controls else []
    dependence = Dependence.of(estimates, asked.rho, controls)
    if not asked.levels:
        dependence = dependence.combined_unless(asked.moderators)
    y, se = np.array([(row.estimate, row.se) for row in estimates]).T.copy()
    units = dependence.units(y, se)
    categorical = [asked.outcomes] if asked.outcomes else []
    columns = Moderators([unit.members[0] for unit in units], "--moderator", categorical)
    try:
        design = build_design(columns, asked.formula, asked.at)
    except EvisynthError as refusal:
        raise remarks.after_losses(refusal, lacking) from None
    if asked.moderators and len(units) <= len(design.terms):
        raise EvisynthError(
            f"{len(units)} estimates cannot inform {len(design.terms)} coefficients and the "
            "heterogeneity.",
            "Give {option} less often, or not at all.",
            "moderator",
        )
    papers = dependence.papers(may_infer=asked.method == "bayes") if asked.levels is None else None
    levels = levels_of(dependence, papers, design.matrix, asked)
    outcomes = outcomes_of(dependence, design, asked.outcomes) if asked.outcomes else None
    if outcomes:
        names = columns.factor(str(asked.outcomes)).levels
        units = [replace(u, outcome=names[i]) for u, i in zip(units, outcomes.codes, strict=True)]
    is_common = asked.method in COMMON or asked.tau_prior == "none"
    has_own_taus = asked.family == "normal" and not is_common

    def data_of(y: Floats, se: Floats) -> Data:
        data = dependence.data(y, se, design.matrix, levels)
        own = outcomes if has_own_taus else None
        return replace(data, outcomes=own, by_containment=asked.by_containment)

    notes = [
        *remarks.on_evidence(collection, empty, asked.as_stated),
        *remarks.on_design(design, lacking, asked.moderators),
        *on_levels(levels),
        *remarks.on_dependence(dependence, units, asked.rho),
        *remarks.on_papers(papers, "paper" in levels, asked.method, estimates),
    ]

    if not asked.as_stated and any(row.bound for row in estimates):
        se = bounds.capped(estimates, se)
    stated = reweighted = data_of(y, se)
    tau, *outer = tau_priors(asked.tau_prior, stated, scale.mild_sd)
    mean = normal_or_flat(asked.mean_prior, "mean_prior")
    slopes = normal_or_flat(asked.moderator_prior, "moderator_prior")
    priors, terms = Priors(tau, mean, slopes, tuple(outer)), None
    if asked.method in counted.METHODS:
        reweighted = counted.for_method(asked.method, stated, dependence, scale)
    elif asked.method == "bayes" and not asked.as_stated:
        if any(parts := [standardised.variance_parts(row, scale) for row in estimates]):
            se = standardised.at_pooled_effect(y, se, design.matrix[dependence.row], parts)
            reweighted = data_of(y, se)
            notes.append(remarks.AT_POOLED_EFFECT)
        elif differences := counted.differences(estimates, scale, y, se):
            reweighted = data_of(*differences)
            notes.append(remarks.AT_POOLED_EFFECT)
        elif terms := counted.terms(dependence, scale):
            notes.append(remarks.COUNTS)
            weak = counted.weak(priors, stated, scale)
            if weak != priors and not terms.bound_the_coefficients(stated):
                priors = weak
                notes.append(remarks.SEPARATED)
    model = Model(
        method=asked.method,
        family=asked.family,
        priors=priors,
        units=units,
        stated=stated,
        reweighted=reweighted,
        terms=terms,
        design=design,
        moderators=asked.moderators,
        at=asked.at,
        outcomes=asked.outcomes if has_own_taus else None,
        levels=tuple(levels),
        papers=None if papers is None else papers[firsts(dependence.row)],
        rho=asked.rho if dependence.same_participants else None,
        empty=empty,
        without_moderator=len(collection.included) - len(complete),
        notes=(),
        scale=scale,
        as_stated=asked.as_stated,
    )
    if outcomes and not (has_own_taus or is_common):
        notes.append(remarks.ONE_TAU)
    if model.few_studies:
        notes.append(remarks.FEW_STUDIES)
    if asked.method == "bayes" and tau.is_none and asked.tau_prior != str(tau):
        notes.append(remarks.ONE_STUDY)
    return replace(model, notes=tuple(notes))


def _with_values(
    estimates: Sequence[Estimate], columns: Sequence[str]
) -> tuple[Sequence[Estimate], dict[str, list[Estimate]]]:
    """Those that have every column, and the rest by the first one that they lack."""
    lacking = {}
    for column in columns:
        if gaps := [row for row in estimates if row.column(column) is None]:
            lacking[column] = gaps
            estimates = [row for row in estimates if row.column(column) is not None]
    if not estimates:
        raise EvisynthError(
            f"No estimate has a value for {' and '.join(columns)}.",
            "Fill some in with `edit`, or change {option}.",
            "moderator",
        )
    return estimates, lacking
