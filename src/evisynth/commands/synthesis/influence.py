"""The `influence` command."""

import functools
import re
from collections.abc import Iterator
from dataclasses import astuple, replace

import numpy as np

from evisynth.commands.common.command import command
from evisynth.commands.synthesis.influence_result import Influence, Step, StudyInfluence
from evisynth.commands.synthesis.options import InfluenceOptions
from evisynth.commands.synthesis.pooled import Pooled, pool
from evisynth.core.errors import EvisynthError, one_of
from evisynth.core.estimate import is_year
from evisynth.core.notes import Note
from evisynth.core.progress import Progress
from evisynth.core.student import two_sided_p
from evisynth.core.summary import Summary
from evisynth.core.text import as_number, find_name
from evisynth.pooling.bayes import Bayesian
from evisynth.pooling.extended import MAX_COEFFICIENTS
from evisynth.pooling.influence import LeftOut, leave_one_out

MIN_STUDIES = 3
MAX_STUDIES = 20_000
MAX_INTEGRATIONS = 200
_MAX_STEPS = 60
_MAX_REFITS = 30


@command(InfluenceOptions)
def influence(options: InfluenceOptions) -> Influence:
    pooled = pool(options.source, options)
    model, notes = pooled.model, list(pooled.notes)
    if not MIN_STUDIES <= model.data.k <= MAX_STUDIES:
        raise EvisynthError(
            f"`influence` takes from {MIN_STUDIES} to {MAX_STUDIES:,} studies, and there are "
            f"{model.data.k:,}.",
            "Use `meta` to see them side by side, or {option} to choose some.",
            "where",
        )
    if not can_leave_out(pooled):
        raise EvisynthError(
            f"Beyond the normal model, `influence` takes up to {MAX_INTEGRATIONS} studies and "
            f"{MAX_COEFFICIENTS} coefficients.",
            "Leave out {option}.",
            "bias" if pooled.is_averaged else "family",
        )
    studies = study_influences(pooled)
    if len(studies) < model.data.k:
        lacking = {unit.label for unit in model.units} - {row.study for row in studies}
        notes.append(f"The model cannot be fitted without {one_of(sorted(lacking))}: not left out.")
    if model.method == "bayes" and not model.is_common:
        notes.append(f"Every fit here keeps the whole analysis's prior on tau, {model.priors.tau}.")
    names = pooled.collection.column_names
    column = (
        find_name(options.order, names, "--order")
        if options.order
        else next(filter(is_year, names), None)
    )
    return Influence(
        scale=pooled.scale,
        baseline=pooled.units.baseline,
        units=pooled.units,
        mean=pooled.mean,
        studies=studies,
        order=column,
        cumulative=tuple(_cumulative(pooled, column, notes)),
        notes=tuple(notes),
        provenance=pooled.provenance("influence", options),
    )


def can_leave_out(pooled: Pooled) -> bool:
    limit = MAX_STUDIES if pooled.model.family == "normal" else MAX_INTEGRATIONS
    return MIN_STUDIES <= pooled.model.data.k <= limit and not pooled.is_sampled


@functools.lru_cache(maxsize=1)  # a report asks twice
def study_influences(pooled: Pooled) -> tuple[StudyInfluence, ...]:
    with pooled.options.progress("Leaving out each study") as progress:
        left_out = leave_one_out(pooled.model.fit(), progress)
        if pooled.model.terms or pooled.model.extended:
            left_out = dict(_with_own_likelihoods(pooled, left_out, progress))
    return tuple(
        StudyInfluence(
            pooled.model.units[row].label,
            row,
            rest.mean,
            rest.tau,
            (rest.mean.estimate - pooled.mean.estimate) / _half_width(pooled),
            rest.studentised_residual,
            two_sided_p(rest.studentised_residual),
        )
        for row, rest in left_out.items()
    )


def _with_own_likelihoods(
    pooled: Pooled, left_out: dict[int, LeftOut], progress: Progress
) -> Iterator[tuple[int, LeftOut]]:
    """The exact deletions are of the normal model. Few counts, or a family, are fitted again."""
    model = pooled.model
    of_normals = Bayesian(model.data, model.priors).summary()
    correction = np.subtract(astuple(pooled.mean), astuple(of_normals))
    for done, (row, found) in enumerate(left_out.items(), 1):
        if model.data.k > _MAX_REFITS and not model.extended:
            yield row, replace(found, mean=Summary(*(astuple(found.mean) + correction).tolist()))
        elif rest := model.among(np.arange(model.data.k) != row):
            fit = (rest.extended or rest).fit()
            yield row, replace(found, mean=fit.summary(), tau=fit.tau().estimate)
        progress(done, len(left_out))


def _position(value: object) -> float | None:
    """A number, or the year in a citation's `1998a`."""
    return as_number(re.sub(r"^(\d{4})[a-z]$", r"\1", str(value)))


def _half_width(pooled: Pooled) -> float:
    return (pooled.mean.upper - pooled.mean.lower) / 2


def _cumulative(pooled: Pooled, column: str | None, notes: list[str]) -> Iterator[Step]:
    if column is None:
        text = "There is no year column to accumulate by."
        notes.append(Note(text, "Name another with {option}.", option="order"))
        return
    model = pooled.model
    values = np.array([_position(unit.members[-1].column(column)) for unit in model.units], float)
    if (unknown := np.isnan(values)).any():
        labels = one_of((model.units[row].label for row in np.flatnonzero(unknown).tolist()), 5)
        notes.append(
            f"The cumulative analysis leaves out {labels}: {column} is not a number there."
        )
    steps = np.unique(values[~unknown])
    chosen = np.linspace(0, len(steps) - 1, min(len(steps), _MAX_STEPS)).round().astype(int)
    for value in steps[chosen].tolist():
        if so_far := model.among(values <= value):
            yield Step(value, so_far.data.k, (so_far.extended or so_far).fit().summary())
