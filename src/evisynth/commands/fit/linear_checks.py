"""The plain summaries and checks that stand beside a linear model."""

import math

import numpy as np

from evisynth.commands.fit.findings import tested
from evisynth.commands.fit.model import Model
from evisynth.commands.fit.result_parts import ByMeans, Condition, Extremes, Tested, Trimmed
from evisynth.core.arrays import Floats
from evisynth.core.scale import MS
from evisynth.design.focus import Focus
from evisynth.design.variables import Factor
from evisynth.mixed.checks import without, without_extremes
from evisynth.mixed.means import analyse_means, min_f
from evisynth.mixed.reml import LinearFit
from evisynth.render.numbers import counted, number


def observed(model: Model) -> tuple[Floats, str]:
    """The response in the unit that readers think in."""
    response = model.design.response
    return (np.exp(response), MS) if model.is_log_time else (response, model.scale)


def by_means(model: Model, focus: Focus) -> list[ByMeans]:
    """F1, F2 and minF′ on the model's scale and, for log-ms, on the raw times as well."""
    if not focus or focus.is_continuous:
        return []
    design, (values, unit) = model.design, observed(model)
    responses = {model.scale: design.response, unit: values}
    subjects, items = (
        analyse_means(list(responses.values()), group.factor, focus, design.predictors)
        if group
        else [None] * len(responses)
        for group in (model.subject, model.item)
    )
    return [
        ByMeans(scale, f1, f2, min_f(f1, f2) if f1 and f2 else None)
        for scale, f1, f2 in zip(responses, subjects, items, strict=True)
        if f1 or f2
    ]


def trimmed(
    model: Model, fit: LinearFit, focus: Focus, residuals: Floats, reml: bool
) -> Trimmed | None:
    design = model.design
    rows = np.flatnonzero(np.abs(residuals - residuals.mean()) > 3 * residuals.std())
    if not focus or (refit := without(design, fit, residuals, rows, reml)) is None:
        return None
    in_ms = model.outcome.natural(model, refit, *design.grid.cells(focus))
    return Trimmed(len(rows), tested(focus.name, refit, design.terms.weights(focus)), in_ms)


def extremes_of(
    model: Model, fit: LinearFit, focus: Focus, residuals: Floats, reml: bool
) -> Extremes | None:
    weights = model.design.terms.weights(focus)
    if not focus or not (found := without_extremes(model.design, fit, residuals, weights, reml)):
        return None
    rows, refit = found
    places = [model.trials.place(row) for row in rows]
    return Extremes(observed(model)[0][rows].tolist(), places, tested(focus.name, refit, weights))


def conditions(cells: Factor, values: Floats, residuals: Floats) -> list[Condition]:
    found = []
    for i, level in enumerate(cells.levels):
        rows = cells.codes == i
        own, left = np.sort(values[rows]), residuals[rows]
        n, mean = len(own), float(own.mean())
        sd = math.sqrt(np.square(own - mean).sum() / (n - 1)) if n > 1 else math.nan
        median = float(own[(n - 1) // 2] + own[n // 2]) / 2
        found.append(Condition(level, n, mean, median, sd, math.sqrt(left @ left / n)))
    return found


def extremes_note(found: Extremes, effect: Tested, model: Model) -> str:
    listed = ", ".join(
        f"{number(v, 4)} at {p}" for v, p in zip(found.values, found.places, strict=True)
    )

    def phrase(one: Tested) -> str:
        return f"{number(one.estimate)} {model.scale} (SE {number(one.sd)}, t = {number(one.t)})"

    return (
        f"The result leans on {counted(len(found.values), 'extreme value')} ({listed}). "
        f"With the other trials alone, the effect is {phrase(found.without)}, not "
        f"{phrase(effect)}. Nothing was trimmed."
    )
