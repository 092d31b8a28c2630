"""What `meta` adds for moderators, subgroups and outcomes."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from evisynth.commands.common.declaring import listed
from evisynth.commands.synthesis.pooled import Pooled
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.estimate import Estimate
from evisynth.core.notes import Note
from evisynth.core.summary import Summary
from evisynth.core.text import folded
from evisynth.design.estimates import EstimateColumns
from evisynth.design.formula import quoted
from evisynth.pooling.bayes import Bayesian
from evisynth.pooling.classical import Classical, obstacle
from evisynth.pooling.model import Model
from evisynth.pooling.term_tests import ModeratorTest, moderator_tests

UNSTATED = "not stated"


@dataclass(frozen=True)
class SubgroupTest:
    """Cochran's Q among the subgroups' own means, as RevMan and metafor give it."""

    q: float
    df: int
    p: float


@dataclass(frozen=True)
class PooledOutcome:
    outcome: str
    k: int
    mean: Summary
    tau: Summary


@dataclass(frozen=True)
class OutcomeCorrelation:
    """Of the true effects, in the `k` studies that have both. A classical fit gives no interval."""

    outcomes: tuple[str, str]
    k: int
    estimate: float | None
    lower: float | None = None
    upper: float | None = None


def reml_beside(model: Model) -> Classical | None:
    return None if obstacle(model.stated, "reml") else Classical(model.stated)


def subgroups_of(pooled: Pooled, column: str) -> dict[str, Pooled]:
    """Each category pooled on its own, and then the estimates that have none."""
    estimates = [row for unit in pooled.model.units for row in unit.members]
    stated = [row for row in estimates if row.column(column) is not None]
    if not stated:
        raise EvisynthError(f"No estimate has a {column}.", "Change {option}.", "subgroup")
    factor = EstimateColumns(stated, "--subgroup").factor(column)
    groups: dict[str, list[Estimate]] = {level: [] for level in factor.levels}
    for row, code in zip(stated, factor.codes.tolist(), strict=True):
        groups[factor.levels[code]].append(row)
    if unstated := [row for row in estimates if row.column(column) is None]:
        groups.setdefault(UNSTATED, []).extend(unstated)
    parts = {}
    for level, rows in groups.items():
        try:
            parts[level] = pooled.restricted(rows)
            parts[level].mean  # noqa: B018 - a refusal must name its subgroup
        except EvisynthError as refusal:
            if level == UNSTATED:
                parts.pop(level, None)
                continue
            note = refusal.note
            raise EvisynthError(
                f"In the subgroup {column} = {level}: {note.text}", note.remedy, note.option
            ) from None
    return parts


def on_split_studies(pooled: Pooled, column: str, parts: dict[str, Pooled]) -> Iterator[Note]:
    if sum(part.model.data.k for part in parts.values()) > pooled.model.data.k:
        units = pooled.model.units
        split = (u.label for u in units if len({folded(r.column(column)) for r in u.members}) > 1)
        yield Note(
            f"The estimates of {one_of(split, 3)} differ in {column}, and so count as a study "
            "in more than one subgroup."
        )


def subgroup_term(pooled: Pooled, column: str, notes: list[str]) -> Iterator[ModeratorTest]:
    """The column as a moderator, which allows for papers and samples that span the subgroups."""
    if column in pooled.model.moderators or pooled.model.method in ("mh", "peto"):
        return
    try:
        terms = [*listed(pooled.options.moderator), f"factor({quoted(column)})"]
        joint = pooled.varied(moderator=terms, bias=None, family=None).model
        fit = reml_beside(joint) if joint.method == "bayes" else Classical(joint.data, joint.method)
        yield from moderator_tests(joint, fit, only=column)
    except EvisynthError as refusal:
        notes.append(Note(f"The subgroups are not tested under one tau. {refusal.note.text}"))


def subgroup_test(pooled: Pooled, parts: dict[str, Pooled]) -> SubgroupTest | None:
    """For a classical method, where no sample or cluster spans two subgroups."""
    fits = [part.fit for level, part in parts.items() if level != UNSTATED]
    classical = [fit for fit in fits if isinstance(fit, Classical)]
    if len(classical) < 2:
        return None
    model = pooled.model
    place = {id(row): level for level, part in parts.items() for row in part.collection.estimates}
    for groups in (model.stated.groups, *model.stated.levels):
        pairs = zip(groups.tolist(), model.units, strict=True)
        seen = {(group, place.get(id(row))) for group, unit in pairs for row in unit.members}
        if len(seen) > len(np.unique(groups)):
            return None
    means, ses = np.array([(fit.summary().estimate, fit.wald_se()) for fit in classical]).T
    q = float((((means - np.average(means, weights=ses**-2)) / ses) ** 2).sum())
    return SubgroupTest(q, len(means) - 1, float(chdtrc(len(means) - 1, q)))


def pooled_outcomes(pooled: Pooled) -> Iterator[PooledOutcome]:
    model, fit = pooled.model, pooled.fit
    if not (model.outcomes and (outcomes := model.stated.outcomes)):
        return
    for code, name in enumerate(model.design.columns.factor(model.outcomes).levels):
        if (weights := model.design.weights_at({model.outcomes: name})) is not None:
            tau = fit.tau(1 + len(model.levels) + code)
            yield PooledOutcome(
                name, int((outcomes.codes == code).sum()), fit.summary(weights), tau
            )


def outcome_correlations(pooled: Pooled) -> Iterator[OutcomeCorrelation]:
    model, fit = pooled.model, pooled.fit
    if not (model.outcomes and (outcomes := model.stated.outcomes)):
        return
    names = model.design.columns.factor(model.outcomes).levels
    for one, other in itertools.combinations(range(len(names)), 2):
        k = len(np.intersect1d(*(outcomes.study[outcomes.codes == i] for i in (one, other))))
        pair = names[one], names[other]
        if isinstance(fit, Bayesian):
            found = fit.correlation(one, other)
            yield OutcomeCorrelation(pair, k, found.estimate, found.lower, found.upper)
        elif isinstance(fit, Classical):
            value = float(fit.likelihood.parameters.correlations(fit.point[None])[0, one, other])
            yield OutcomeCorrelation(pair, k, value if k and np.isfinite(value) else None)
