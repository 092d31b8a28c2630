"""What a fitted model shows, and the notes that it deserves."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import stdtr, stdtrit

from evisynth.api.fit_model import Model, described
from evisynth.core.arrays import Floats
from evisynth.core.components import VarianceComponents
from evisynth.core.scale import LOG_MS, MS
from evisynth.core.summary import TAILS, Summary
from evisynth.mixed.checks import Residuals, without_extremes
from evisynth.mixed.design import Focus, Group, varies_within
from evisynth.mixed.means import analyse_means, min_f
from evisynth.mixed.predictors import spelt_twice
from evisynth.mixed.reml import MixedFit
from evisynth.mixed.variables import Factor
from evisynth.render.numbers import counted, number
from evisynth.results.fit_parts import ByMeans, Condition, Extremes, RandomEffects, Tested

_MOST_CONDITIONS = 16


def tested(name: str, fit: MixedFit, weights: Floats) -> Tested:
    estimate, se, df = fit.contrast(weights)
    margin, t = float(stdtrit(df, TAILS[1])) * se, estimate / se
    p = float(2 * stdtr(df, -abs(t)))
    return Tested(estimate, se, estimate - margin, estimate + margin, name, df, p, t)


def baseline_of(model: Model, fit: MixedFit) -> float | None:
    """The typical reading time in ms, at the centre of the design."""
    centre = float(model.design.terms.weights() @ fit.estimates)
    if model.scale == LOG_MS:
        return math.exp(centre)
    return centre if model.scale == MS and centre > 0 else None


def observed(model: Model) -> tuple[Floats, str]:
    """The response in the unit that readers think in."""
    response = model.design.response
    return (np.exp(response), MS) if model.scale == LOG_MS else (response, model.scale)


def random_effects(group: Group, covariance: Floats) -> RandomEffects:
    sds, names = np.sqrt(covariance.diagonal()).tolist(), group.terms.names
    block = np.repeat(np.arange(len(group.grouping.blocks)), group.grouping.blocks)
    correlations = [
        [_correlation(covariance, i, j) if block[i] == block[j] else None for j in range(len(sds))]
        for i in range(len(sds))
    ]
    return RandomEffects(group.name, len(group.factor.levels), names, sds, correlations)


def _correlation(covariance: Floats, i: int, j: int) -> float | None:
    product = math.sqrt(covariance[i, i]) * math.sqrt(covariance[j, j])
    return max(-1.0, min(1.0, float(covariance[i, j] / product))) if product else None


def components_of(
    model: Model, focus: Focus, covariances: tuple[Floats, ...], residual: float
) -> VarianceComponents | None:
    """As under ±0.5 coding, whatever the model's own. A term that it lacks is 0."""
    if model.subject is None or not focus:
        return None
    found: list[tuple[float, float, float | None]] = []
    for role in (model.subject, model.item):
        own = np.zeros((2, 2))
        for group, covariance in zip(model.design.groups, covariances, strict=True):
            if group is role:
                rows = np.array([group.terms.weights(), group.terms.weights(focus)])
                own = rows @ covariance @ rows.T
        np.fill_diagonal(own, own.diagonal().clip(0))
        correlation = _correlation(own, 0, 1) if abs(own[0, 1]) > 1e-12 * own.max() else None
        found.append((math.sqrt(own[0, 0]), math.sqrt(own[1, 1]), correlation))
    subject, item = found
    return VarianceComponents(*subject[:2], *item[:2], residual, subject[2], item[2])


def condition_factor(model: Model) -> Factor:
    """The cells of the design's factors, as far as they stay few enough to show."""
    cells = None
    for p in model.design.predictors:
        if p.factor:
            own = (
                Factor(p.factor.codes, tuple(f"{p.name}={v}" for v in p.levels))
                if p.numeric
                else p.factor
            )
            if cells and len(cells.levels) * len(own.levels) > _MOST_CONDITIONS:
                break
            cells = cells.crossed(own) if cells else own
    return cells or Factor(np.zeros(len(model.trials), dtype=np.intp), ("all trials",))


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


def by_means(model: Model, focus: Focus) -> list[ByMeans]:
    """F1, F2 and minF′ on the model's scale and, for log-ms, on the raw times as well."""
    if not focus or not all(p.pair for p in focus):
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


def extremes(
    model: Model, fit: MixedFit, focus: Focus, residuals: Floats, reml: bool
) -> Extremes | None:
    weights = model.design.terms.weights(focus)
    if not focus or not (found := without_extremes(model.design, fit, residuals, weights, reml)):
        return None
    rows, refit = found
    places = [model.trials.place(row) for row in rows]
    return Extremes(
        observed(model)[0][rows].tolist(), places, tested(described(focus), refit, weights)
    )


def extremes_note(found: Extremes, effect: Tested, model: Model) -> str:
    listed = ", ".join(
        f"{number(v, 4)} at {p}" for v, p in zip(found.values, found.places, strict=True)
    )

    def phrase(one: Tested) -> str:
        return f"{number(one.estimate)} (SE {number(one.sd)}, t = {number(one.t)})"

    return (
        f"The result leans on {counted(len(found.values), 'extreme value')} ({listed}). Without, the "
        f"effect is {phrase(found.without)} {model.scale} instead of {phrase(effect)}. "
        "Nothing was trimmed."
    )


def design_notes(model: Model, focus: Focus) -> Iterator[str]:
    """What the user may not have meant."""
    design = model.design
    for p in design.predictors:
        if (
            p.factor is None
            and np.array_equal(p.coding, p.coding.round())
            and p.name.lower().startswith("cond")
        ):
            yield f"{p.name} is used as a number. If its values are labels, write factor({p.name})."
    for group in design.groups:
        if twins := spelt_twice(group.factor.levels):
            yield f"{group.name} has both '{twins[0]}' and '{twins[1]}', which count as two levels."
        for p in {p.name: p for term in group.terms.terms for p in term}.values():
            if not varies_within(p.row_values, group.factor):
                yield (
                    f"{p.name} never varies within one {group.name}, so its by-{group.name} slope "
                    "cannot be told from the intercept. Drop that slope."
                )
        sloped = not focus or group.terms.weights(focus).any()
        if not sloped and all(varies_within(p.row_values, group.factor) for p in focus):
            yield (
                f"The model has no by-{group.name} slope for the effect. If the effect differs from "
                f"one {group.name} to the next, the interval is too narrow."
            )
    if model.subject and model.item:
        cells = model.subject.factor.codes * len(model.item.factor.levels) + model.item.factor.codes
        for p in design.predictors[:4]:
            cells = cells * len(p.levels) + p.factor.codes if p.factor else cells
        repeats = np.count_nonzero(np.diff(np.sort(cells)) == 0)
        if repeats > len(cells) / 4:
            yield (
                f"{repeats:,} of {len(cells):,} rows repeat a subject, item and condition, and are "
                "taken as independent trials. If they are the regions or words of one trial, "
                "choose one with --where."
            )


def fit_notes(model: Model, fit: MixedFit, shape: Residuals) -> Iterator[str]:
    response = model.design.response
    if not fit.converged:
        yield "The search for the best fit did not converge. Simplify the random effects."
    if not np.any((response > response.min()) & (response < response.max())):
        yield "The response has only two values. This model is linear and normal, not logistic."
    elif model.scale == MS and shape.skewness > 1:
        yield (
            f"The residuals are skewed ({number(shape.skewness, 2)}), as raw times usually are, so "
            f"the largest values weigh heavily. Consider log({model.formula.response.text})."
        )


def summary_of(values: Floats) -> Summary:
    """Of equally weighted draws."""
    return Summary(float(values.mean()), float(values.std()), *np.quantile(values, TAILS).tolist())
