"""Maximal logistic and cumulative-logit models of two conditions, as `fit` tests them."""

import math
from functools import partial

import numpy as np

from calibration import Cell
from evisynth.core.categories import thresholds_of
from evisynth.core.components import VarianceComponents
from evisynth.core.student import two_sided_p
from evisynth.core.summary import Z
from evisynth.mixed.cross_products import Grouping
from evisynth.mixed.generalised.fit import fit_generalised
from evisynth.planning.categorical import CategoricalMixed
from evisynth.planning.layout import make_layout

RATINGS = (0.05, 0.1, 0.2, 0.3, 0.35)


def run(
    study: CategoricalMixed, size: tuple[int, int], rng: np.random.Generator
) -> dict[str, float]:
    """Tests the true effect. For an effect of 0 that is the p value, and else the interval."""
    trials = study.draw(size, study.central, rng)
    x = study.layout.coding[trials.condition]
    category = np.unique(trials.response, return_inverse=True)[1]
    subjects = Grouping(trials.subject, study.layout.subject_coding[trials.condition])
    items = Grouping(trials.item, study.layout.item_coding[trials.condition])
    fit = fit_generalised(category, x, [subjects, items])
    estimate, se, df = fit.contrast([0, 1])
    profile, weights = fit.profile, fit.profile.search.likelihood.to_given[1]
    if study.central:
        lower, upper = fit.test([0, 1])[4:]
        rejected = not lower < study.central < upper
    else:
        rejected = two_sided_p(profile.t(weights, df), df) < 0.05
    if fit.singular:  # glmer then takes the variances as known
        known = profile.optimum.point.derivatives.information[: len(weights), : len(weights)]
        se = math.sqrt(2 * weights @ np.linalg.solve(known, weights))
    return {
        "Rejects the truth": rejected,
        "With glmer's z": abs(estimate - study.central) > Z * se,
        "Penalised": fit.penalised,
    }


def cell(
    accuracy: float | None, subjects: int, items: int, slope=0.6, effect=0.0, quick=0, between=None
) -> Cell:
    thresholds = thresholds_of(RATINGS if accuracy is None else (1 - accuracy, accuracy))
    sds = (VarianceComponents(0.8, slope, 0.6, slope),)
    layout = make_layout(between=between)
    study = CategoricalMixed(sds=sds, thresholds=tuple(thresholds), central=effect, layout=layout)
    labels = {
        "Response": "5 ratings" if accuracy is None else f"{accuracy:.0%} correct",
        "Subjects × items": f"{subjects} × {items}" + (f", between {between}" if between else ""),
        "Slope SDs": f"{slope:g}",
        "Effect": f"{effect:g}",
    }
    targets = {"Rejects the truth": (0.03, 0.07), "With glmer's z": (0, 1), "Penalised": (0, 1)}
    return Cell(labels, partial(run, study, (subjects, items)), targets, 1500, quick)


CELLS = [
    cell(0.6, 40, 8, quick=80),
    cell(0.8, 40, 8),
    cell(0.95, 40, 8, quick=80),
    cell(0.6, 40, 16),
    cell(0.8, 40, 16),
    cell(0.95, 40, 16),
    cell(0.95, 48, 32),
    cell(0.8, 120, 8),
    cell(0.8, 40, 8, slope=1.0),
    cell(0.8, 40, 8, slope=0.0),
    cell(0.85, 40, 8, effect=1.0),
    cell(0.8, 40, 8, between="items"),
    cell(0.8, 16, 24, between="subjects"),
    cell(None, 40, 8),
    cell(None, 24, 16, effect=1.0),
]
